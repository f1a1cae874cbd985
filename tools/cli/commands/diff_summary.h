/* The sentences and cells that the text and Markdown outputs of `diff` share, and those outputs. */
#ifndef STZ_TOOLS_CLI_COMMANDS_DIFF_SUMMARY_H
#define STZ_TOOLS_CLI_COMMANDS_DIFF_SUMMARY_H

#include "tools/cli/report.h"
#include "tools/report/comparison.h"
#include "tools/report/regressions.h"

/* A diff in words. The strings are not escaped, and `pool` or the diff owns them. */
struct stz_diff_summary {
    struct stz_pool pool;
    const struct stz_diff *diff;
    const struct stz_value_type *old_type, *new_type;
    size_t significant_count; /* of the rows, which are sorted first */

    const char *headline;            /* the change of the total, and the kind of comparison */
    const char *old_side, *new_side; /* the total, samples, runs and duration of each */
    const char *conclusion;          /* the number of changes, and the smallest detectable one */
    stz_caveat_vector caveats;
    bool has_lost_records; /* set by the caller; only Markdown, which has no standard error, shows
                              it */

    /* Set by stz_diff_summary_apply_threshold; otherwise `gate_message` is NULL. */
    struct stz_regression regression;
    const char *gate_subject; /* the name that `gate_message` is about; NULL if it passed */
    const char *gate_message; /* follows that name and a space */
};

/*
 * Initializes `summary`, which must be zero, for `diff`, whose first runs are `old_profile` and
 * `new_profile`. All three must outlive it. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_diff_summary_init(struct stz_diff_summary *summary,
                                                     const struct stz_diff *diff,
                                                     const struct stz_profile *old_profile,
                                                     const struct stz_profile *new_profile);

/* Frees the contents of `summary`. */
void stz_diff_summary_deinit(struct stz_diff_summary *summary);

/* Sets the gate status of `summary` for `threshold_percent`. Fails only when out of memory. */
STZ_MUST_USE struct stz_error *stz_diff_summary_apply_threshold(struct stz_diff_summary *summary,
                                                                double threshold_percent);

/* The cells of one weight. Those of an unchanged weight are empty. */
struct stz_diff_cells {
    struct stz_formatted_number before, after; /* amounts, or percentages for shares */
    struct stz_formatted_number change;        /* empty for shares */
    struct stz_formatted_number percent;       /* starts with ~ unless it is significant */
};

/* Formats `shift` and its `delta`, which belong to the diff of `summary`. */
struct stz_diff_cells stz_diff_summary_format_cells(const struct stz_diff_summary *summary,
                                                    const struct stz_shift *shift,
                                                    struct stz_delta delta);

/* Prints `summary` and its rows, without the caveats and the gate status, to `report->terminal`. */
void stz_diff_summary_print_text(const struct stz_diff_summary *summary,
                                 const struct stz_cli_report *report);

/* Writes all of `summary` and its first rows as Markdown, to the standard output of `report`. */
void stz_diff_summary_write_markdown(const struct stz_diff_summary *summary,
                                     const struct stz_cli_report *report);

#endif
