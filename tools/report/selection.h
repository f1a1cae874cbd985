/* The filter options that every report accepts, and the profile of the samples that they select. */
#ifndef STZ_TOOLS_REPORT_SELECTION_H
#define STZ_TOOLS_REPORT_SELECTION_H

#include "tools/report/option_values.h"
#include "util/text/regex.h"

#include <sampletrie/table.h>
#include <sampletrie/trie.h>

/* The flag --live. */
extern const struct stz_option stz_option_live;

/* NULL-terminated array of the filter options: --from, --to, --value, --thread, --focus... */
extern const struct stz_option *const stz_filter_options[];
extern const struct stz_option stz_option_from, stz_option_to;

/* Receives the progress of a scan, in blocks. */
struct stz_progress_callback {
    void (*report)(void *context, uint64_t done_count, uint64_t total_count); /* may be NULL */
    void *context;
};

/* A profile, together with the query and the compiled patterns that it was created from. */
struct stz_selection {
    struct stz_profile *profile;
    struct stz_query query;
    struct stz_regex *focus, *ignore, *hide; /* NULL if the option is absent */
    struct stz_pool pool;                    /* owns the arrays that `query` points to */
};

/*
 * Initializes `selection` with the samples of `reader` that match the filter options in `values`.
 * `reader` and `values` must outlive it. Scans of the profile report to `progress`. Fails if a
 * pattern or the time window is invalid, or if stz_profile_create does; deinitialize `selection`
 * even then.
 */
STZ_MUST_USE struct stz_error *stz_selection_init(struct stz_selection *selection,
                                                  struct stz_reader *reader,
                                                  const struct stz_option_values *values,
                                                  struct stz_progress_callback progress);

/* Like stz_selection_init, but leaves `selection->profile` NULL for the caller to create. */
STZ_MUST_USE struct stz_error *stz_selection_init_query(struct stz_selection *selection,
                                                        const struct stz_option_values *values,
                                                        struct stz_progress_callback progress);

/* Frees the contents of `selection`, which may also be zero-initialized. */
void stz_selection_deinit(struct stz_selection *selection);

/*
 * Fails if a pattern of `selection` exceeded the regex match limit, in which case the results are
 * wrong. Call it after computing a report.
 */
STZ_MUST_USE struct stz_error *
stz_selection_check_match_limits(const struct stz_selection *selection);

/* Scans `profile` without symbolizing it, and stores its `*totals`. Fails if the scan does. */
STZ_MUST_USE struct stz_error *stz_profile_compute_totals(struct stz_profile *profile,
                                                          struct stz_totals *totals);

/* Returns whether `profile`, which a report with these `totals` has scanned, has a negative weight.
 */
static inline bool stz_profile_has_negative_weights(const struct stz_profile *profile,
                                                    const struct stz_totals *totals)
{
    return stz_profile_get_absolute_weight(profile) != totals->weight;
}

/* Calls stz_table_create for `profile` with the dimension `by`. The caller destroys `*table`. */
STZ_MUST_USE struct stz_error *stz_profile_create_table(struct stz_profile *profile,
                                                        enum stz_dimension by,
                                                        struct stz_table **table);

/* Returns whether `values` contains any of stz_filter_options. */
bool stz_option_values_has_filters(const struct stz_option_values *values);

/* Fails if `values` contains --hide, which an output of raw samples cannot apply. */
STZ_MUST_USE struct stz_error *
stz_option_values_reject_frame_filters(const struct stz_option_values *values);

/*
 * Fails if `values` contains an option that has no effect when the output is a capture: --hide, or
 * else --no-inline, --no-fixup or --show-invisible without a --focus or --ignore for it to affect.
 */
STZ_MUST_USE struct stz_error *
stz_option_values_reject_frame_options(const struct stz_option_values *values);

#endif
