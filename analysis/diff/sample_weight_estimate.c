/* Infers a sampling period from the common divisor of the weights, and checks its plausibility. */
#include "analysis/diff/sample_weight_estimate.h"

#include "util/divisor.h"

#include <math.h>
#include <stdbool.h>

/* More than a day of CPU time at 1 kHz. */
#define IMPLAUSIBLE_SAMPLE_COUNT 1e8
/* A profile with this many samples has many rare stacks, so a low mean count for each record. */
#define LARGE_SAMPLE_COUNT 1e7
#define IMPLAUSIBLE_MEAN_COUNT 1e5

void stz_weight_statistics_add_record(struct stz_weight_statistics *statistics, uint64_t weight)
{
    statistics->record_count++;
    statistics->weight_sum += (double)weight;
    if (statistics->common_divisor != 1)
        statistics->common_divisor = stz_integer_compute_gcd(statistics->common_divisor, weight);
    if (statistics->distinct_count == STZ_MIN_DISTINCT_WEIGHTS)
        return;
    for (size_t i = 0; i < statistics->distinct_count; i++)
        if (statistics->distinct_weights[i] == weight)
            return;
    statistics->distinct_weights[statistics->distinct_count++] = weight;
}

static bool is_plausible(const struct stz_weight_statistics *statistics, double sample_weight)
{
    double sample_count = statistics->weight_sum / sample_weight;
    return sample_count < LARGE_SAMPLE_COUNT ||
           (sample_count < IMPLAUSIBLE_SAMPLE_COUNT &&
            sample_count / (double)statistics->record_count < IMPLAUSIBLE_MEAN_COUNT);
}

double stz_weight_statistics_estimate_sample_weight(const struct stz_weight_statistics *statistics,
                                                    uint32_t decimals)
{
    double divisor = (double)statistics->common_divisor, unit_weight = pow(10, decimals);
    if (statistics->distinct_count == STZ_MIN_DISTINCT_WEIGHTS && divisor > 1)
        return is_plausible(statistics, divisor) ? divisor : 0;
    bool are_integers = fmod(divisor, unit_weight) == 0;
    return are_integers && is_plausible(statistics, unit_weight) ? unit_weight : 0;
}
