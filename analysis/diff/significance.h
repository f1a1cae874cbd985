/*
 * The one significance test of all diffs.
 *
 * A change must exceed sampling noise in a likelihood-ratio test, which stays valid for rare
 * functions and sides of unequal size: of two proportions for shares, and otherwise of two Poisson
 * rates. With several runs it must also pass Student's t-test on the runs' values.
 *
 * The error rate is divided among the tested weights in proportion to their size (a weighted
 * Bonferroni correction). So thousands of rare functions do not hide a change in a hot one, and a
 * result depends only on the weights, whether they belong to a row or to a trie node.
 */
#ifndef STZ_ANALYSIS_DIFF_SIGNIFICANCE_H
#define STZ_ANALYSIS_DIFF_SIGNIFICANCE_H

#include "analysis/diff/sampling_noise.h"
#include "analysis/diff/symbol_matching.h"

/* Sums of a quantity over the runs of a side. */
struct stz_moments {
    double sum, squared_sum;
};

/* One weight, summed over the runs of a side. It is initially zero. */
struct stz_weight_sums {
    int64_t first_run_weight; /* unscaled */
    struct stz_moments amount, share;
};

/* One weight on both sides. */
struct stz_measurement {
    struct stz_weight_sums sides[STZ_SIDE_COUNT];
};

struct stz_test_side {
    struct stz_sampling_noise noise;
    double run_count;
    double unit;      /* the amount that an integer weight of 1 in a stz_shift represents */
    bool is_unscaled; /* it is one run, whose weights a stz_shift has unchanged */
};

struct stz_significance_test {
    struct stz_test_side sides[STZ_SIDE_COUNT];
    bool compares_shares;
    bool has_negative_weights;
    struct stz_measurement total;
    struct stz_measurement absolute_total;   /* the sum of the absolute weights, which is 100% */
    double tested_size;                      /* the sum of the sizes of the tested weights */
    double self_variance_sum, self_mean_sum; /* between runs, of the self weights of all rows */
};

/* Returns the weight of a stz_shift for `sums`, which belong to `side`. */
int64_t stz_test_side_compute_integer_weight(const struct stz_test_side *side,
                                             const struct stz_weight_sums *sums);

/* Returns the stz_noise_model of `test`. */
enum stz_noise_model
stz_significance_test_get_noise_model(const struct stz_significance_test *test);

/*
 * Adds the `self` and `total` weight of a row to the sums in `test`. Call it for all rows, and
 * with NULL for the overall total, before the functions below.
 */
void stz_significance_test_add_row(struct stz_significance_test *test,
                                   const struct stz_measurement *self,
                                   const struct stz_measurement *total);

/* Runs `test` on `measurement`, and sets all members of `shift` and `delta`. */
void stz_significance_test_evaluate(const struct stz_significance_test *test,
                                    const struct stz_measurement *measurement,
                                    struct stz_shift *shift, struct stz_delta *delta);

/*
 * Returns the smallest growth of `measurement` that is significant in `test`, in the unit of
 * stz_diff.resolution, or `min_resolution` if that is larger. A NULL `measurement` selects the
 * weight with the most sampling noise.
 */
double stz_significance_test_compute_resolution(const struct stz_significance_test *test,
                                                const struct stz_measurement *measurement,
                                                double min_resolution);

/* Implements stz_diff_estimate_required_factor for `measurement` in `test`. */
double stz_significance_test_estimate_required_factor(const struct stz_significance_test *test,
                                                      const struct stz_measurement *measurement);

#endif
