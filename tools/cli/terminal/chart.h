/* Bar charts of weight over time, drawn with Unicode block characters. */
#ifndef STZ_TOOLS_CLI_TERMINAL_CHART_H
#define STZ_TOOLS_CLI_TERMINAL_CHART_H

#include "tools/cli/terminal/terminal.h"

#include <sampletrie/table.h>

/* Returns the number of time buckets with which a chart fills the width of `terminal`. */
size_t stz_terminal_get_chart_bucket_count(const struct stz_terminal *terminal);

/*
 * Prints the sum of all threads of `timeline`, a time axis whose labels are valid for --from and
 * --to, and a line for each lane if there are several.
 */
void stz_terminal_print_chart(struct stz_terminal *terminal, const struct stz_timeline *timeline);

/* Prints a bar that fills `fraction` (-1 to 1; red if negative) of `width` columns, with padding.
 */
void stz_terminal_print_bar(struct stz_terminal *terminal, size_t width, double fraction);

#endif
