/* Writes styled text, and tracks the current column. */
#include "tools/cli/terminal/terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 100, MIN_WIDTH = 40, MIN_FULL_TABLE_WIDTH = 62, MAX_WIDTH = 1000 };
enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

static const struct stz_option_choice color_choices[] = {
    {"auto", COLOR_AUTO}, {"always", COLOR_ALWAYS}, {"never", COLOR_NEVER}, {0}};

const struct stz_option stz_cli_option_color = {
    "color", STZ_OPTION_CHOICE, "WHEN",
    "when to use color (auto: on a terminal, unless NO_COLOR is set)", color_choices};
const struct stz_option stz_cli_option_width = {
    "width", STZ_OPTION_COUNT, "N", "fit text into N columns; the default is the terminal's width"};
const struct stz_option stz_cli_option_full_names = {"full-names", STZ_OPTION_FLAG, NULL,
                                                     "do not shorten long names"};

static const char *const style_escapes[] = {
    [STZ_STYLE_NONE] = "\33[m",   [STZ_STYLE_BOLD] = "\33[1m",    [STZ_STYLE_FAINT] = "\33[2m",
    [STZ_STYLE_RED] = "\33[31m",  [STZ_STYLE_YELLOW] = "\33[33m", [STZ_STYLE_GREEN] = "\33[32m",
    [STZ_STYLE_CYAN] = "\33[36m",
};

bool stz_terminal_supports_escapes(int fd)
{
    const char *term = getenv("TERM");
    return isatty(fd) && !(term && strcmp(term, "dumb") == 0);
}

static bool is_color_enabled_by_default(void)
{
    const char *no_color = getenv("NO_COLOR");
    return stz_terminal_supports_escapes(STDOUT_FILENO) && !(no_color && *no_color);
}

void stz_terminal_init(struct stz_terminal *terminal, struct stz_output *output,
                       const struct stz_option_values *options)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    size_t width =
        (size_t)stz_option_values_get_integer(options, &stz_cli_option_width, window.ws_col);
    int64_t color = stz_option_values_get_integer(options, &stz_cli_option_color, COLOR_AUTO);
    *terminal = (struct stz_terminal){
        .output = output,
        .width = width ? STZ_MIN(STZ_MAX(width, MIN_WIDTH), MAX_WIDTH) : DEFAULT_WIDTH,
        .is_bounded = width > 0,
        .is_narrow = width > 0 && width < MIN_FULL_TABLE_WIDTH,
        .uses_color = color == COLOR_AUTO ? is_color_enabled_by_default() : color == COLOR_ALWAYS,
        .shows_full_names = stz_option_values_contains(options, &stz_cli_option_full_names),
    };
}

void stz_terminal_print(struct stz_terminal *terminal, enum stz_terminal_style style,
                        const char *text)
{
    bool is_styled = terminal->uses_color && style != STZ_STYLE_NONE && *text;
    if (is_styled)
        stz_output_write_string(terminal->output, style_escapes[style]);
    stz_output_write_escaped(terminal->output, text);
    if (is_styled)
        stz_output_write_string(terminal->output, style_escapes[STZ_STYLE_NONE]);
    terminal->column += stz_terminal_measure_width(text);
}

void stz_terminal_check_allocation(struct stz_terminal *terminal, const void *allocation)
{
    if (!terminal->output->error)
        terminal->output->error = stz_check_allocation(allocation);
}

__attribute__((format(printf, 2, 0))) static char *
format_text(struct stz_terminal *terminal, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    stz_terminal_check_allocation(terminal, text);
    return text;
}

void stz_terminal_print_format(struct stz_terminal *terminal, enum stz_terminal_style style,
                               const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(terminal, format, arguments);
    va_end(arguments);
    stz_terminal_print(terminal, style, text ? text : "");
    free(text);
}

void stz_terminal_print_prefix(struct stz_terminal *terminal, enum stz_terminal_style style,
                               const char *text, size_t size)
{
    stz_terminal_print_format(terminal, style, "%.*s", (int)size, text);
}

void stz_terminal_end_line(struct stz_terminal *terminal)
{
    stz_output_write_char(terminal->output, '\n');
    terminal->column = 0;
}

void stz_terminal_pad_to_column(struct stz_terminal *terminal, size_t column)
{
    for (; terminal->column < column; terminal->column++)
        stz_output_write_char(terminal->output, ' ');
}

void stz_terminal_print_cell(struct stz_terminal *terminal, enum stz_terminal_style style,
                             size_t width, const char *text)
{
    size_t text_width = stz_terminal_measure_width(text);
    stz_terminal_pad_to_column(terminal,
                               terminal->column + (width > text_width ? width - text_width : 1));
    stz_terminal_print(terminal, style, text);
}

size_t stz_terminal_get_remaining_columns(const struct stz_terminal *terminal)
{
    return terminal->width - STZ_MIN(terminal->width, terminal->column);
}

void stz_terminal_print_wrapped(struct stz_terminal *terminal, enum stz_terminal_style style,
                                size_t indent, const char *text)
{
    for (;;) {
        stz_terminal_pad_to_column(terminal, indent);
        size_t size = stz_terminal_fit_prefix(text, stz_terminal_get_remaining_columns(terminal));
        if (text[size]) {
            /* Breaks at the last space that fits, or else after the overlong word. */
            const char *space = memrchr(text, ' ', size + 1);
            size = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        stz_terminal_print_prefix(terminal, style, text, size);
        text += size + strspn(text + size, " ");
        if (!*text)
            return;
        stz_terminal_end_line(terminal);
    }
}

void stz_terminal_print_paragraph(struct stz_terminal *terminal, enum stz_terminal_style style,
                                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(terminal, format, arguments);
    va_end(arguments);
    stz_terminal_print_wrapped(terminal, style, terminal->column, text ? text : "");
    stz_terminal_end_line(terminal);
    free(text);
}
