/* The weight and percentage columns of a text report, and the line of totals above them. */
#ifndef STZ_TOOLS_CLI_TERMINAL_WEIGHT_COLUMNS_H
#define STZ_TOOLS_CLI_TERMINAL_WEIGHT_COLUMNS_H

#include "tools/cli/terminal/terminal.h"
#include "util/text/number_format.h"

/* The width of a table column of percentages, including at least one leading space. */
#define STZ_PERCENT_WIDTH 7

/* What is needed to format a weight. */
struct stz_weight_scale {
    const struct stz_value_type *type;
    int64_t total; /* the weight that is 100% */
};

/* Prints a column with `weight` as a percentage of `total`, colored by magnitude; blank for 0. */
void stz_terminal_print_percent(struct stz_terminal *terminal, int64_t weight, int64_t total);

/* Prints `weight` as an amount and a percentage of `scale`. A narrow terminal omits the amount. */
void stz_terminal_print_weight(struct stz_terminal *terminal, struct stz_weight_scale scale,
                               int64_t weight);

/* Returns the number of character columns that stz_terminal_print_weight uses on `terminal`. */
size_t stz_terminal_get_weight_width(const struct stz_terminal *terminal);

/* Prints `title` as the heading of the columns of stz_terminal_print_weight. */
void stz_terminal_print_weight_title(struct stz_terminal *terminal, const char *title);

/* Prints `amount` and the name of its `type` in `style`: "3 samples", "1.20s cpu". */
void stz_terminal_print_value(struct stz_terminal *terminal, enum stz_terminal_style style,
                              int64_t amount, const struct stz_value_type *type);

/* Prints ", from 0.00s to 4.50s" for `totals` of `profile`. `totals->has_times` must be true. */
void stz_terminal_print_time_range(struct stz_terminal *terminal, const struct stz_profile *profile,
                                   const struct stz_totals *totals);

/* Prints `totals` of `profile`, without a newline: "12.3s cpu in 12,300 samples, from 0s to 5s". */
void stz_terminal_print_totals(struct stz_terminal *terminal, const struct stz_profile *profile,
                               const struct stz_totals *totals);

/*
 * Prints `totals` of `profile` as the first line of a report, and a blank line unless there are no
 * samples. Returns the scale for the report's rows.
 */
struct stz_weight_scale stz_terminal_print_heading(struct stz_terminal *terminal,
                                                   const struct stz_profile *profile,
                                                   const struct stz_totals *totals);

#endif
