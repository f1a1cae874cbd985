/*
 * Writes each report as one CSV table with a header row. docs/export.md lists the columns. In every
 * function, `profile` is the one that the report was computed from.
 */
#ifndef STZ_TOOLS_REPORT_CSV_REPORTS_H
#define STZ_TOOLS_REPORT_CSV_REPORTS_H

#include "tools/report/annotated_source.h"
#include "tools/report/callers_callees.h"
#include "tools/report/time_buckets.h"
#include "util/text/csv_writer.h"

#include <sampletrie/diff.h>

/* Computes `top` with the options in `values`, and writes it to `csv`. Fails if the scan does. */
STZ_MUST_USE struct stz_error *stz_csv_write_top_report(struct stz_csv *csv,
                                                        struct stz_profile *profile,
                                                        const struct stz_option_values *values);

/* Like stz_csv_write_top_report, for `tree`. */
STZ_MUST_USE struct stz_error *stz_csv_write_tree_report(struct stz_csv *csv,
                                                         struct stz_profile *profile,
                                                         const struct stz_option_values *values);

/* Writes the first `function_count` functions of `report` to `csv`. */
void stz_csv_write_callers_report(struct stz_csv *csv, const struct stz_profile *profile,
                                  const struct stz_callers_callees *report, size_t function_count);

/* Writes the first `function_count` functions of `source` to `csv`. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_csv_write_source_report(struct stz_csv *csv,
                                                           const struct stz_profile *profile,
                                                           struct stz_annotated_source *source,
                                                           size_t function_count);

/* Writes the buckets of `timeline` to `csv`. */
void stz_csv_write_timeline_report(struct stz_csv *csv, const struct stz_profile *profile,
                                   const struct stz_time_buckets *timeline);

/* Writes the first `row_count` rows of `diff`, which compares the two profiles, to `csv`. */
void stz_csv_write_diff_report(struct stz_csv *csv, const struct stz_profile *old_profile,
                               const struct stz_profile *new_profile, const struct stz_diff *diff,
                               size_t row_count);

#endif
