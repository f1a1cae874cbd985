/* Shortens C++, Rust and Go names by their bracket structure, without fully parsing them. */
#include "tools/cli/terminal/name_elision.h"

#include "util/text/number_format.h"

#include <ctype.h>

#define ELLIPSIS "…"
#define OPERATOR "operator"

enum {
    MIN_NAME_WIDTH = 12,
    UNBOUNDED_NAME_WIDTH = 100, /* the limit in a file or pipe */
    MAX_ARGUMENT_DEPTH = 3,     /* nesting levels of arguments that a shortened name may retain */
};

/* Returns the length of an operator at `cursor`, such as "operator<<" or "->", or else 0. */
static size_t get_operator_length(const char *cursor)
{
    if (*cursor == 'o' && strncmp(cursor, OPERATOR, strlen(OPERATOR)) == 0) {
        const char *sign = cursor + strlen(OPERATOR);
        return strlen(OPERATOR) + (strncmp(sign, "()", 2) == 0 ? 2 : strspn(sign, "<>=-"));
    }
    return strncmp(cursor, "->", 2) == 0 ? 2 : 0;
}

/*
 * Returns whether the bracket at `cursor` starts an argument list, which always follows a name.
 * Other brackets are part of the name, as in "(*T).f" and "<T as Trait>::f".
 */
static bool opens_arguments(const char *name, const char *cursor)
{
    return cursor > name && (isalnum((unsigned char)cursor[-1]) || strchr("_<>=)]", cursor[-1]));
}

/* Copies `name` to `copy`, with an ellipsis for arguments nested deeper than `max_depth`. */
static void elide_arguments(const char *name, size_t max_depth, char *copy)
{
    size_t depth = 0;
    for (const char *cursor = name; *cursor;) {
        size_t operator_length = get_operator_length(cursor), size = STZ_MAX(operator_length, 1);
        bool is_opening =
            !operator_length && strchr("<(", *cursor) && (depth || opens_arguments(name, cursor));
        depth -= !operator_length && depth && strchr(">)", *cursor);
        if (depth <= max_depth)
            copy = mempcpy(copy, cursor, size);
        if (is_opening && depth++ == max_depth && !strchr(">)", cursor[1]))
            copy = stpcpy(copy, ELLIPSIS);
        cursor += size;
    }
    *copy = '\0';
}

/* Returns the longest suffix of `name` that starts at "::" or "/" and fits `max_width`, or NULL. */
static const char *strip_qualifiers(const char *name, size_t max_width)
{
    const char *cursor =
        name + stz_terminal_fit_prefix(name, stz_terminal_measure_width(name) - max_width);
    for (; *cursor && *cursor != '('; cursor++)
        if (*cursor == '/' || strncmp(cursor, "::", 2) == 0)
            return stz_terminal_measure_width(cursor) <= max_width ? cursor : NULL;
    return NULL;
}

/* The end of a name is more specific than its start, so it gets two thirds of `max_width`. */
static void print_without_middle(struct stz_terminal *terminal, enum stz_terminal_style style,
                                 const char *name, size_t max_width)
{
    size_t head_width = max_width / 3, tail_width = max_width - head_width - 1;
    const char *end =
        name + stz_terminal_fit_prefix(name, stz_terminal_measure_width(name) - tail_width);
    struct stz_character skipped;
    if (stz_terminal_measure_width(end) > tail_width)
        end = stz_utf8_read_character(end, &skipped);
    stz_terminal_print_prefix(terminal, style, name, stz_terminal_fit_prefix(name, head_width));
    stz_terminal_print(terminal, STZ_STYLE_FAINT, ELLIPSIS);
    stz_terminal_print(terminal, style, end);
}

void stz_terminal_print_name(struct stz_terminal *terminal, enum stz_terminal_style style,
                             const char *name, size_t max_width)
{
    max_width = STZ_MAX(max_width, MIN_NAME_WIDTH);
    if (terminal->shows_full_names || stz_terminal_measure_width(name) <= max_width) {
        stz_terminal_print(terminal, style, name);
        return;
    }
    char *copy = calloc(strlen(name) + 1, sizeof ELLIPSIS);
    stz_terminal_check_allocation(terminal, copy);
    if (!copy)
        return;
    bool fits = false;
    for (size_t max_depth = MAX_ARGUMENT_DEPTH + 1; !fits && max_depth-- > 0;) {
        elide_arguments(name, max_depth, copy);
        fits = stz_terminal_measure_width(copy) <= max_width;
    }
    const char *suffix = fits ? copy : strip_qualifiers(copy, max_width - 1);
    if (suffix) {
        stz_terminal_print(terminal, STZ_STYLE_FAINT, fits ? "" : ELLIPSIS);
        stz_terminal_print(terminal, style, suffix);
    } else {
        print_without_middle(terminal, style, copy, max_width);
    }
    free(copy);
}

/*
 * The name of a source line's symbol is "FUNCTION PATH:LINE". Returns the length of FUNCTION, and
 * points `*location` at the base name of PATH. For other symbols, returns the full length and
 * sets `*location` to NULL.
 */
static size_t split_source_location(const struct stz_symbol *symbol, const char **location)
{
    *location = NULL;
    for (const char *cursor = symbol->name;
         symbol->position && symbol->line && (cursor = strchr(cursor, ' ')); cursor++) {
        size_t size = strlen(symbol->file);
        if (strncmp(cursor + 1, symbol->file, size) == 0 && cursor[1 + size] == ':') {
            *location = cursor + 1 + (basename(symbol->file) - symbol->file);
            return (size_t)(cursor - symbol->name);
        }
    }
    return strlen(symbol->name);
}

/* Prints the base name and line of the file of `symbol`, unless it is redundant or too long. */
static void print_source_file(struct stz_terminal *terminal, const struct stz_symbol *symbol)
{
    const char *file = basename(symbol->file);
    if (!*file || strstr(symbol->name, file))
        return;
    size_t file_width = strlen("  :") + stz_terminal_measure_width(file) +
                        strlen(stz_number_format_count(symbol->line).text);
    if (!terminal->is_bounded || file_width <= stz_terminal_get_remaining_columns(terminal))
        stz_terminal_print_format(terminal, STZ_STYLE_FAINT, symbol->line ? "  %s:%u" : "  %s",
                                  file, symbol->line);
}

void stz_terminal_print_symbol(struct stz_terminal *terminal, enum stz_terminal_style style,
                               const struct stz_symbol *symbol, bool is_inlined)
{
    const char *location = NULL;
    char *name =
        strndup(symbol->name,
                terminal->shows_full_names ? SIZE_MAX : split_source_location(symbol, &location));
    stz_terminal_check_allocation(terminal, name);
    if (location) {
        stz_terminal_print_name(terminal, STZ_STYLE_CYAN, location,
                                stz_terminal_get_remaining_columns(terminal) / 2);
        stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
    }
    const char *inline_mark = is_inlined ? " (inlined)" : "";
    const char *guess_mark = symbol->guessed ? " (guessed)" : "";
    size_t available_width = stz_terminal_get_remaining_columns(terminal),
           marks_width = strlen(inline_mark) + strlen(guess_mark);
    if (style == STZ_STYLE_NONE &&
        (symbol->kind == STZ_SYMBOL_TAG || symbol->kind == STZ_SYMBOL_MARKER))
        style = STZ_STYLE_CYAN;
    stz_terminal_print_name(terminal, style, name ? name : "",
                            terminal->is_bounded
                                ? available_width - STZ_MIN(available_width, marks_width)
                                : UNBOUNDED_NAME_WIDTH);
    free(name);
    stz_terminal_print(terminal, STZ_STYLE_FAINT, inline_mark);
    stz_terminal_print(terminal, STZ_STYLE_YELLOW, guess_mark);
    print_source_file(terminal, symbol);
    stz_terminal_end_line(terminal);
}
