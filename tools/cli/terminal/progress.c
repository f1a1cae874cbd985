/* Draws the progress line, at a limited rate, by overwriting it in place. */
#include "tools/cli/terminal/progress.h"

#include "tools/cli/terminal/terminal.h"
#include "util/text/number_format.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\33[K"
#define INITIAL_DELAY_SECONDS 1.0
#define REDRAW_SECONDS 0.1

/* The state is global because standard error is. */
static double next_draw_time; /* in monotonic seconds; 0 until the first callback is created */
static bool is_visible;

static double get_monotonic_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void draw_progress(void *label, uint64_t done, uint64_t total)
{
    if (get_monotonic_seconds() < next_draw_time)
        return;
    next_draw_time = get_monotonic_seconds() + REDRAW_SECONDS;
    is_visible = true;
    /* `total` is 0 only when reading a pipe, where `done` is in bytes. */
    fprintf(stderr, ERASE_LINE "%s… %s", (const char *)label,
            total ? stz_number_format_percent((int64_t)done, (int64_t)total).text
                  : stz_number_format_bytes(done).text);
}

struct stz_progress_callback stz_progress_create_callback(const char *label)
{
    if (next_draw_time == 0)
        next_draw_time = get_monotonic_seconds() + INITIAL_DELAY_SECONDS;
    return (struct stz_progress_callback){
        stz_terminal_supports_escapes(STDERR_FILENO) ? draw_progress : NULL, (void *)label};
}

void stz_progress_clear_line(void)
{
    if (is_visible)
        fputs(ERASE_LINE, stderr);
    is_visible = false;
}
