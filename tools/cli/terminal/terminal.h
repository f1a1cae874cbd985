/*
 * Human-readable output with color, alignment and word wrapping. All strings are escaped, so a name
 * in a capture cannot inject control sequences. Printing never returns an error: the first one is
 * stored in the stz_output, and returned when that is flushed.
 */
#ifndef STZ_TOOLS_CLI_TERMINAL_TERMINAL_H
#define STZ_TOOLS_CLI_TERMINAL_TERMINAL_H

#include "tools/report/option_values.h"
#include "util/text/unicode.h"

extern const struct stz_option stz_cli_option_color, stz_cli_option_width,
    stz_cli_option_full_names;

struct stz_terminal {
    struct stz_output *output;
    size_t width;    /* in columns, for charts and wrapped text */
    bool is_bounded; /* no line may exceed `width`; false for a file or pipe without --width */
    bool is_narrow;  /* tables omit some columns to leave space for names */
    bool uses_color;
    bool shows_full_names; /* disables name elision */
    size_t column;         /* of the next character, from 0 */
};

enum stz_terminal_style {
    STZ_STYLE_NONE,
    STZ_STYLE_BOLD,
    STZ_STYLE_FAINT,
    STZ_STYLE_RED,
    STZ_STYLE_YELLOW,
    STZ_STYLE_GREEN,
    STZ_STYLE_CYAN
};

/* Returns whether `fd` is a terminal that interprets escape sequences. */
bool stz_terminal_supports_escapes(int fd);

/*
 * Initializes `terminal` to print to `output`, which must write to standard output. --width,
 * --color and --full-names in `options` override the properties of that descriptor.
 */
void stz_terminal_init(struct stz_terminal *terminal, struct stz_output *output,
                       const struct stz_option_values *options);

/* Prints `text`, which may contain any bytes, in `style`. */
void stz_terminal_print(struct stz_terminal *terminal, enum stz_terminal_style style,
                        const char *text);

/* Prints the printf-style `format` in `style`. */
void stz_terminal_print_format(struct stz_terminal *terminal, enum stz_terminal_style style,
                               const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Prints the first `size` bytes of `text` in `style`. */
void stz_terminal_print_prefix(struct stz_terminal *terminal, enum stz_terminal_style style,
                               const char *text, size_t size);

/* Prints a newline. */
void stz_terminal_end_line(struct stz_terminal *terminal);

/* Prints spaces up to `column`, or nothing if the line is already that long. */
void stz_terminal_pad_to_column(struct stz_terminal *terminal, size_t column);

/* Prints `text` in `style`, right-aligned in `width` columns and after at least one space. */
void stz_terminal_print_cell(struct stz_terminal *terminal, enum stz_terminal_style style,
                             size_t width, const char *text);

/* Returns the number of unused columns on the current line. */
size_t stz_terminal_get_remaining_columns(const struct stz_terminal *terminal);

/* Prints `text` in `style`, wrapped at spaces. Lines start at column `indent`. No final newline. */
void stz_terminal_print_wrapped(struct stz_terminal *terminal, enum stz_terminal_style style,
                                size_t indent, const char *text);

/* Prints the printf-style `format`, wrapped with the current column as indent, and a newline. */
void stz_terminal_print_paragraph(struct stz_terminal *terminal, enum stz_terminal_style style,
                                  const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Stores an out-of-memory error in the output of `terminal` if `allocation` is NULL. */
void stz_terminal_check_allocation(struct stz_terminal *terminal, const void *allocation);

#endif
