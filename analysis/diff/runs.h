/* Checks that the runs of a diff measure the same thing, and puts their weights on one scale. */
#ifndef STZ_ANALYSIS_DIFF_RUNS_H
#define STZ_ANALYSIS_DIFF_RUNS_H

#include "analysis/diff/significance.h"

/* One profile of a diff. */
struct stz_run {
    struct stz_profile *profile;
    bool is_first;           /* of its side */
    double scale;            /* converts an integer weight to an amount in the diff's unit */
    int64_t absolute_weight; /* of all its samples; set after the scan */
};

/*
 * Validates `sides` and `options`, and sets `comparison`, `has_common_scale` and `before_scale` in
 * `diff`. Stores an array for each side, allocated in `pool`, in `runs`. Fails as
 * stz_diff_create_from_runs describes.
 */
STZ_MUST_USE struct stz_error *stz_runs_prepare(struct stz_pool *pool,
                                                const struct stz_runs sides[STZ_SIDE_COUNT],
                                                const struct stz_diff_options *options,
                                                struct stz_diff *diff,
                                                struct stz_run *runs[STZ_SIDE_COUNT]);

/* Adds `weight`, an integer weight of `run`, to `sums`. */
void stz_run_add_weight(const struct stz_run *run, int64_t weight, struct stz_weight_sums *sums);

/* Returns the duration in nanoseconds of `run`, whose samples have `totals`, or 0 if unknown. */
double stz_run_compute_duration(const struct stz_run *run, const struct stz_totals *totals);

#endif
