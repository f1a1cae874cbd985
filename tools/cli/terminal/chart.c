/* Draws bars and the activity chart. A character cell can be filled in steps of one eighth. */
#include "tools/cli/terminal/chart.h"

#include "tools/cli/terminal/name_elision.h"
#include "tools/report/time_buckets.h"
#include "util/text/number_format.h"

#include <math.h>

enum { LABEL_WIDTH = 20, CHART_HEIGHT = 4, MIN_AXIS_LABEL_SPACING = 9, EIGHTHS = 8 };

static const char *const vertical_blocks[EIGHTHS + 1] = {" ", "▁", "▂", "▃", "▄",
                                                         "▅", "▆", "▇", "█"};
static const char *const horizontal_blocks[EIGHTHS + 1] = {" ", "▏", "▎", "▍", "▌",
                                                           "▋", "▊", "▉", "█"};

size_t stz_terminal_get_chart_bucket_count(const struct stz_terminal *terminal)
{
    return terminal->width - LABEL_WIDTH - 1;
}

/*
 * Returns how many eighths of cell `cell` are filled, in a bar of `cell_count` cells that is filled
 * to the absolute value of `fraction`. It is at least one eighth unless `fraction` is 0.
 */
static size_t compute_cell_fill(size_t cell, size_t cell_count, double fraction)
{
    double eighths = fmax(round(fabs(fraction) * (double)(cell_count * EIGHTHS)), fraction != 0);
    return (size_t)fmin(fmax(eighths - (double)(cell * EIGHTHS), 0), EIGHTHS);
}

void stz_terminal_print_bar(struct stz_terminal *terminal, size_t width, double fraction)
{
    for (size_t i = 0; i < width; i++)
        stz_terminal_print(terminal, fraction < 0 ? STZ_STYLE_RED : STZ_STYLE_GREEN,
                           horizontal_blocks[compute_cell_fill(i, width, fraction)]);
}

static int64_t find_max_weight(const struct stz_lane *lanes, size_t lane_count, size_t bucket_count)
{
    int64_t max_weight = 1;
    for (size_t lane = 0; lane < lane_count; lane++)
        for (size_t i = 0; i < bucket_count; i++)
            max_weight = STZ_MAX(max_weight, llabs(lanes[lane].buckets[i]));
    return max_weight;
}

/* Prints `lane` as `height` lines of vertical bars. `max_weight` is full; negative is red. */
static void print_lane(struct stz_terminal *terminal, const struct stz_lane *lane,
                       size_t bucket_count, int64_t max_weight, size_t height)
{
    enum stz_terminal_style style = lane->thread ? STZ_STYLE_CYAN : STZ_STYLE_GREEN;
    for (size_t row = height; row-- > 0;) {
        stz_terminal_pad_to_column(terminal, 2);
        if (row == 0)
            stz_terminal_print_name(terminal, STZ_STYLE_NONE,
                                    lane->thread ? lane->thread->name : "all threads",
                                    LABEL_WIDTH - 3);
        stz_terminal_pad_to_column(terminal, LABEL_WIDTH);
        for (size_t i = 0; i < bucket_count; i++)
            stz_terminal_print(terminal, lane->buckets[i] < 0 ? STZ_STYLE_RED : style,
                               vertical_blocks[compute_cell_fill(
                                   row, height, (double)lane->buckets[i] / (double)max_weight)]);
        stz_terminal_end_line(terminal);
    }
}

static void print_axis(struct stz_terminal *terminal, const struct stz_timeline *timeline)
{
    int64_t bucket_width = STZ_MAX(timeline->bucket_width, 1),
            step = stz_time_step_round_up(bucket_width * MIN_AXIS_LABEL_SPACING);
    int64_t end = timeline->start + bucket_width * (int64_t)timeline->bucket_count;
    for (int64_t time = (timeline->start + step - 1) / step * step; time < end; time += step) {
        size_t column = LABEL_WIDTH + (size_t)((time - timeline->start) / bucket_width);
        struct stz_formatted_number label = stz_number_format_timestamp(time, step);
        if (column <= terminal->column || column + 1 + strlen(label.text) > terminal->width)
            continue;
        stz_terminal_pad_to_column(terminal, column);
        stz_terminal_print_format(terminal, STZ_STYLE_FAINT, "╵%s", label.text);
    }
    stz_terminal_end_line(terminal);
}

void stz_terminal_print_chart(struct stz_terminal *terminal, const struct stz_timeline *timeline)
{
    size_t bucket_count = timeline->bucket_count;
    print_lane(terminal, &timeline->all, bucket_count,
               find_max_weight(&timeline->all, 1, bucket_count), CHART_HEIGHT);
    print_axis(terminal, timeline);
    int64_t max_weight = find_max_weight(timeline->lanes, timeline->lane_count, bucket_count);
    for (size_t i = 0; timeline->lane_count > 1 && i < timeline->lane_count; i++)
        print_lane(terminal, &timeline->lanes[i], bucket_count, max_weight, 1);
}
