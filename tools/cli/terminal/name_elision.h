/* Prints symbol names, shortened to the available width. A name that fits is printed unchanged. */
#ifndef STZ_TOOLS_CLI_TERMINAL_NAME_ELISION_H
#define STZ_TOOLS_CLI_TERMINAL_NAME_ELISION_H

#include "tools/cli/terminal/terminal.h"

/*
 * Prints `name` in `style` within `max_width` columns (or 12, if that is more). Elides template and
 * function arguments, deepest first; then leading qualifiers; and as a last resort the middle.
 */
void stz_terminal_print_name(struct stz_terminal *terminal, enum stz_terminal_style style,
                             const char *name, size_t max_width);

/*
 * Completes the current line with the name of `symbol` in `style`, "(inlined)" if `is_inlined`,
 * "(guessed)" if the name is ambiguous, and its source file if that fits.
 */
void stz_terminal_print_symbol(struct stz_terminal *terminal, enum stz_terminal_style style,
                               const struct stz_symbol *symbol, bool is_inlined);

#endif
