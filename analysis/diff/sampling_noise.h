/*
 * Derives the sampling noise of a side from its records.
 *
 * The dispersion of a record is its variance divided by its weight. It is the weight of one sample
 * for a timer or counter, less for an allocation that was likely to be sampled, and 0 for exact
 * data. A table does not record which records a function received, so it is assumed to have those
 * with the largest dispersions that fit in its weight: exact for equal ones, otherwise
 * conservative.
 */
#ifndef STZ_ANALYSIS_DIFF_SAMPLING_NOISE_H
#define STZ_ANALYSIS_DIFF_SAMPLING_NOISE_H

#include "util/error.h"

#include <sampletrie/diff.h>

enum { STZ_DISPERSION_BUCKET_COUNT = 96 };

/* Sums over the records of one bucket. */
struct stz_dispersion_bucket {
    double weight_sum, variance_sum;
};

/* A histogram of the dispersions of the records that are not exact. It is initially zero. */
struct stz_sampling_noise {
    struct stz_dispersion_bucket buckets[STZ_DISPERSION_BUCKET_COUNT]; /* by base-2 logarithm */
    int first_bucket, end_bucket; /* the range of the nonempty buckets; both 0 if there is none */
    bool is_unknown;              /* the number of samples in some record is unknown */
};

/*
 * Stores the unsorted table of `profile` for `options` in `*table`, which the caller destroys, and
 * adds its records to `noise` in the same scan. `scale` converts integer weights to the unit of
 * `noise`. Fails as stz_table_create does.
 */
STZ_MUST_USE struct stz_error *
stz_sampling_noise_scan_profile(struct stz_sampling_noise *noise, struct stz_profile *profile,
                                const struct stz_diff_options *options, double scale,
                                struct stz_table **table);

/* Returns the dispersion of a row of `noise` that has `weight`; that of all records for 0. */
double stz_sampling_noise_estimate_dispersion(const struct stz_sampling_noise *noise,
                                              double weight);

/* Returns the number of independent samples in `noise`, or 0 if it is unknown or exact. */
double stz_sampling_noise_count_samples(const struct stz_sampling_noise *noise);

#endif
