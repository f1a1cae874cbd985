/*
 * Estimates the weight of one sample in an input that has only sums. Folded stacks have no unit,
 * and many tools write nanoseconds or cycles in place of a sample count. Treating each unit as an
 * independent sample would make almost every difference significant.
 */
#ifndef STZ_ANALYSIS_DIFF_SAMPLE_WEIGHT_ESTIMATE_H
#define STZ_ANALYSIS_DIFF_SAMPLE_WEIGHT_ESTIMATE_H

#include <stddef.h>
#include <stdint.h>

/* A divisor that this many distinct weights share is not a coincidence. */
enum { STZ_MIN_DISTINCT_WEIGHTS = 5 };

/* Statistics of integer weights. It is initially zero. */
struct stz_weight_statistics {
    uint64_t record_count;
    double weight_sum;
    uint64_t common_divisor;
    uint64_t distinct_weights[STZ_MIN_DISTINCT_WEIGHTS]; /* the first ones */
    size_t distinct_count;
};

/* Adds a record with the nonzero `weight` to `statistics`. */
void stz_weight_statistics_add_record(struct stz_weight_statistics *statistics, uint64_t weight);

/*
 * Returns the integer weight of one sample, or 0 if the weights cannot plausibly be multiples of
 * one. `statistics` must have a record. `decimals` is that of the weights' value type.
 */
double stz_weight_statistics_estimate_sample_weight(const struct stz_weight_statistics *statistics,
                                                    uint32_t decimals);

#endif
