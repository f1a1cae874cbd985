/* What every command that compares profiles shares: its options, value types and caveats. */
#ifndef STZ_TOOLS_REPORT_COMPARISON_H
#define STZ_TOOLS_REPORT_COMPARISON_H

#include "tools/report/selection.h"

#include <sampletrie/diff.h>

extern const struct stz_option stz_option_normalize, stz_option_absolute, stz_option_sample_weight;

/* Fills `*options` from those options and --by in `values`. Fails if they conflict. */
STZ_MUST_USE struct stz_error *
stz_option_values_get_diff_options(const struct stz_option_values *values,
                                   struct stz_diff_options *options);

/* Like stz_selection_init, but a --value for CPU time selects the name that `reader` has for it. */
STZ_MUST_USE struct stz_error *
stz_selection_init_for_comparison(struct stz_selection *selection, struct stz_reader *reader,
                                  const struct stz_option_values *values,
                                  struct stz_progress_callback progress);

/* Fails if `reader`, of the file `path`, has no samples: a failed recording is not a speedup. */
STZ_MUST_USE struct stz_error *stz_reader_require_samples(const struct stz_reader *reader,
                                                          const char *path);

/* Fails if a side of `diff` has no weight. */
STZ_MUST_USE struct stz_error *stz_diff_require_weights(const struct stz_diff *diff);

/*
 * Prepares the `count` `selections`, the old ones first, for a diff. If their default value types
 * differ, recreates their profiles with a type that all have, if one is suitable, and in a common
 * unit. Fails if that recreation does.
 */
STZ_MUST_USE struct stz_error *
stz_selections_unify_value_types(struct stz_selection *const *selections, size_t count);

/* Returns whether `profile` has a value type called `name`, or an equivalent one. */
bool stz_profile_has_value(const struct stz_profile *profile, const char *name);

/* Returns "absolute" or "shares": the name of the comparison of `diff` in JSON. */
const char *stz_diff_get_comparison_name(const struct stz_diff *diff);

/* Returns the name of the noise model of `diff` in JSON. */
const char *stz_diff_get_noise_name(const struct stz_diff *diff);

typedef STZ_VECTOR(const char *) stz_caveat_vector;

/*
 * Appends to `caveats` a sentence for each reason why `diff` may mislead. They are allocated in
 * `pool`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_diff_collect_caveats(const struct stz_diff *diff,
                                                        struct stz_pool *pool,
                                                        stz_caveat_vector *caveats);

/* Returns whether no weight of `diff` is a mean or was scaled, so that stz_shift has it exactly. */
static inline bool stz_diff_has_integer_weights(const struct stz_diff *diff)
{
    return diff->noise_model != STZ_NOISE_RUNS && diff->before_scale == 1;
}

#endif
