/* Runs the likelihood-ratio test and the t-test, and inverts them by bisection. */
#include "analysis/diff/significance.h"

#include <math.h>

/* The probability of any false positive among all comparisons of one diff. */
#define FAMILYWISE_ERROR_RATE 0.01
#define BISECTION_STEP_COUNT 50
#define MAX_RELATIVE_GROWTH 1e6
#define MAX_REQUIRED_FACTOR 1e9
/* With exactly the data that makes a change significant, half of the repetitions would miss it. */
#define POWER_MARGIN 2
/* The t-test uses at most this many degrees of freedom, which bounds its cost. */
#define MAX_DEGREES_OF_FREEDOM 200
/* Relative differences below this are rounding errors. */
#define RELATIVE_TOLERANCE 1e-14

/* The input of the test: means of shares or of amounts. */
struct observed_change {
    double before, after;
    double run_variance; /* pooled over both sides */
    double data_factor;  /* the test assumes this multiple of the actual samples or runs */
};

static double get_total_amount(const struct stz_significance_test *test, enum stz_diff_side side)
{
    return test->absolute_total.sides[side].amount.sum;
}

static double count_runs(const struct stz_significance_test *test)
{
    return test->sides[STZ_SIDE_BEFORE].run_count + test->sides[STZ_SIDE_AFTER].run_count;
}

static bool has_repeated_runs(const struct stz_significance_test *test)
{
    return count_runs(test) > STZ_SIDE_COUNT;
}

static bool has_unknown_noise(const struct stz_significance_test *test)
{
    return test->sides[STZ_SIDE_BEFORE].noise.is_unknown ||
           test->sides[STZ_SIDE_AFTER].noise.is_unknown;
}

enum stz_noise_model stz_significance_test_get_noise_model(const struct stz_significance_test *test)
{
    if (has_repeated_runs(test))
        return STZ_NOISE_RUNS;
    if (has_unknown_noise(test))
        return STZ_NOISE_UNKNOWN;
    bool is_sampled = test->sides[STZ_SIDE_BEFORE].noise.end_bucket ||
                      test->sides[STZ_SIDE_AFTER].noise.end_bucket;
    return is_sampled ? STZ_NOISE_SAMPLING : STZ_NOISE_NONE;
}

static struct observed_change summarize_runs(const struct stz_significance_test *test,
                                             const struct stz_measurement *measurement)
{
    double means[STZ_SIDE_COUNT], squared_deviation_sum = 0;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        const struct stz_weight_sums *sums = &measurement->sides[side];
        struct stz_moments moments = test->compares_shares ? sums->share : sums->amount;
        means[side] = moments.sum / test->sides[side].run_count;
        squared_deviation_sum += moments.squared_sum - moments.sum * means[side];
    }
    double run_variance = has_repeated_runs(test) && squared_deviation_sum > 0
                              ? squared_deviation_sum / (count_runs(test) - STZ_SIDE_COUNT)
                              : 0;
    return (struct observed_change){means[STZ_SIDE_BEFORE], means[STZ_SIDE_AFTER], run_variance, 1};
}

/* The size is the sum over all runs, which is independent of the change if there is no true one. */
static double compute_size(const struct stz_significance_test *test, struct observed_change change)
{
    double before_factor = test->compares_shares ? get_total_amount(test, STZ_SIDE_BEFORE)
                                                 : test->sides[STZ_SIDE_BEFORE].run_count;
    double after_factor = test->compares_shares ? get_total_amount(test, STZ_SIDE_AFTER)
                                                : test->sides[STZ_SIDE_AFTER].run_count;
    return fabs(change.before) * before_factor + fabs(change.after) * after_factor;
}

static double compute_mean_magnitude(struct observed_change change)
{
    return (fabs(change.before) + fabs(change.after)) / 2;
}

static bool have_equal_amounts(const struct stz_measurement *a, const struct stz_measurement *b)
{
    return a->sides[STZ_SIDE_BEFORE].amount.sum == b->sides[STZ_SIDE_BEFORE].amount.sum &&
           a->sides[STZ_SIDE_AFTER].amount.sum == b->sides[STZ_SIDE_AFTER].amount.sum;
}

void stz_significance_test_add_row(struct stz_significance_test *test,
                                   const struct stz_measurement *self,
                                   const struct stz_measurement *total)
{
    /* Equal weights are one test, and the share of the overall total cannot change. */
    if (!self) {
        if (!test->compares_shares)
            test->tested_size += compute_size(test, summarize_runs(test, &test->total));
        return;
    }
    struct observed_change self_change = summarize_runs(test, self);
    test->self_variance_sum += self_change.run_variance;
    test->self_mean_sum += compute_mean_magnitude(self_change);
    if (!have_equal_amounts(self, &test->total))
        test->tested_size += compute_size(test, self_change);
    if (!have_equal_amounts(total, &test->total) && !have_equal_amounts(total, self))
        test->tested_size += compute_size(test, summarize_runs(test, total));
}

/* The log-likelihood ratio of the Poisson count `observed` against the mean `expected`. */
static double compute_deviance(double observed, double expected)
{
    return (observed > 0 ? observed * log(observed / expected) : 0) - observed + expected;
}

/* Returns the log-likelihood ratio of two Poisson rates. It is infinite for exact data. */
static double compare_amounts(const struct stz_significance_test *test, double before, double after)
{
    double amounts[STZ_SIDE_COUNT] = {before, after}, pooled_amount = 0;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++)
        pooled_amount += amounts[side] * test->sides[side].run_count / count_runs(test);
    double deviance = 0, dispersion = 0;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        const struct stz_test_side *data = &test->sides[side];
        deviance += data->run_count * compute_deviance(amounts[side], pooled_amount);
        /* One side may have missed a large sample of the other by chance, so use the larger. */
        double weight = data->run_count * (amounts[side] > 0 ? amounts[side] : pooled_amount);
        dispersion = fmax(dispersion, stz_sampling_noise_estimate_dispersion(&data->noise, weight));
    }
    return dispersion > 0 ? deviance / dispersion : INFINITY;
}

/* Returns the log-likelihood ratio of two proportions. It is infinite for exact data. */
static double compare_shares(const struct stz_significance_test *test, double before, double after)
{
    double shares[STZ_SIDE_COUNT] = {fmin(before, 1), fmin(after, 1)}; /* against rounding errors */
    double totals[STZ_SIDE_COUNT] = {get_total_amount(test, STZ_SIDE_BEFORE),
                                     get_total_amount(test, STZ_SIDE_AFTER)};
    if (totals[STZ_SIDE_BEFORE] == 0 || totals[STZ_SIDE_AFTER] == 0)
        return 0;
    double pooled_share = (shares[0] * totals[0] + shares[1] * totals[1]) / (totals[0] + totals[1]);
    double deviance = 0, dispersion = 0;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        const struct stz_sampling_noise *noise = &test->sides[side].noise;
        double share = shares[side], total = totals[side];
        deviance += total * (compute_deviance(share, pooled_share) +
                             compute_deviance(1 - share, 1 - pooled_share));
        dispersion =
            fmax(dispersion,
                 (1 - share) * stz_sampling_noise_estimate_dispersion(noise, share * total) +
                     share * stz_sampling_noise_estimate_dispersion(noise, (1 - share) * total));
    }
    return dispersion > 0 ? deviance / dispersion : INFINITY;
}

/*
 * Returns the log-likelihood ratio of two normal means. Signed weights can cancel in a row, so its
 * variance is bounded only by that of all records. It is infinite for exact data.
 */
static double compare_signed_weights(const struct stz_significance_test *test, double before,
                                     double after)
{
    double variance = 0;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        const struct stz_test_side *data = &test->sides[side];
        double total = get_total_amount(test, side);
        double divisor = test->compares_shares ? total : data->run_count;
        if (total > 0)
            variance += stz_sampling_noise_estimate_dispersion(&data->noise, 0) * total /
                        (divisor * divisor);
    }
    return variance > 0 ? (after - before) * (after - before) / (2 * variance) : INFINITY;
}

static double compute_log_likelihood_ratio(const struct stz_significance_test *test,
                                           struct observed_change change)
{
    if (test->has_negative_weights)
        return compare_signed_weights(test, change.before, change.after);
    return test->compares_shares ? compare_shares(test, change.before, change.after)
                                 : compare_amounts(test, change.before, change.after);
}

/* Returns the probability that |T| exceeds `t`, by the finite series for Student's distribution. */
static double compute_t_tail(double t, int degrees_of_freedom)
{
    double angle = atan(t / sqrt(degrees_of_freedom)), cosine = cos(angle);
    bool is_odd = degrees_of_freedom % 2;
    double sum = 0, term = is_odd ? cosine : 1;
    for (int power = is_odd; power < degrees_of_freedom - 1; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return 1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

static bool exceeds_run_variance(const struct stz_significance_test *test,
                                 struct observed_change change, double error_rate)
{
    double variance =
        change.run_variance / change.data_factor *
        (1 / test->sides[STZ_SIDE_BEFORE].run_count + 1 / test->sides[STZ_SIDE_AFTER].run_count);
    double degrees_of_freedom =
        fmin(count_runs(test) * change.data_factor - STZ_SIDE_COUNT, MAX_DEGREES_OF_FREEDOM);
    return variance == 0 || compute_t_tail(fabs(change.after - change.before) / sqrt(variance),
                                           (int)degrees_of_freedom) < error_rate;
}

static bool is_significant(const struct stz_significance_test *test, struct observed_change change)
{
    if (fabs(change.after - change.before) <= RELATIVE_TOLERANCE * fabs(change.before))
        return false;
    double size = compute_size(test, change);
    double error_rate = FAMILYWISE_ERROR_RATE * size / fmax(test->tested_size, size);
    if (has_unknown_noise(test)) {
        /* A rare row's runs can agree by chance, so it gets at least the dispersion of all rows. */
        double dispersion =
            test->self_mean_sum > 0 ? test->self_variance_sum / test->self_mean_sum : 0;
        change.run_variance =
            fmax(change.run_variance, dispersion * compute_mean_magnitude(change));
        return has_repeated_runs(test) && exceeds_run_variance(test, change, error_rate);
    }
    double log_likelihood_ratio = change.data_factor * compute_log_likelihood_ratio(test, change);
    /* Twice the ratio is chi-squared with one degree of freedom. */
    return log_likelihood_ratio > 1 && erfc(sqrt(log_likelihood_ratio)) < error_rate &&
           exceeds_run_variance(test, change, error_rate);
}

int64_t stz_test_side_compute_integer_weight(const struct stz_test_side *side,
                                             const struct stz_weight_sums *sums)
{
    if (side->is_unscaled)
        return sums->first_run_weight;
    double weight = sums->amount.sum / side->run_count / side->unit;
    return fabs(weight) < (double)INT64_MAX ? llround(weight) : weight > 0 ? INT64_MAX : -INT64_MAX;
}

static double get_mean_total_before(const struct stz_significance_test *test)
{
    return get_total_amount(test, STZ_SIDE_BEFORE) / test->sides[STZ_SIDE_BEFORE].run_count;
}

void stz_significance_test_evaluate(const struct stz_significance_test *test,
                                    const struct stz_measurement *measurement,
                                    struct stz_shift *shift, struct stz_delta *delta)
{
    const struct stz_test_side *old_side = &test->sides[STZ_SIDE_BEFORE];
    const struct stz_test_side *new_side = &test->sides[STZ_SIDE_AFTER];
    const struct stz_weight_sums *before = &measurement->sides[STZ_SIDE_BEFORE];
    const struct stz_weight_sums *after = &measurement->sides[STZ_SIDE_AFTER];
    *shift = (struct stz_shift){
        .before = stz_test_side_compute_integer_weight(old_side, before),
        .after = stz_test_side_compute_integer_weight(new_side, after),
        .points = 100 * (after->share.sum / new_side->run_count -
                         before->share.sum / old_side->run_count),
        .significant = is_significant(test, summarize_runs(test, measurement)),
    };
    *delta = (struct stz_delta){before->amount.sum / old_side->run_count,
                                after->amount.sum / new_side->run_count, shift->points};
    if (test->compares_shares)
        return;
    double growth = delta->after - delta->before, total = get_mean_total_before(test);
    delta->percent = growth == 0 ? 0
                     : total > 0 ? 100 * growth / total
                                 : copysign(INFINITY, growth);
}

/* Returns whether `change` would be significant if it were a growth by `percent`. */
static bool is_growth_significant(const struct stz_significance_test *test,
                                  struct observed_change change, double percent)
{
    double growth = percent / 100;
    if (test->compares_shares) {
        change.before = fmax(fmin((change.before + change.after - growth) / 2, 1 - growth), 0);
        change.after = change.before + growth;
    } else {
        change.after = change.before + growth * get_mean_total_before(test);
    }
    return is_significant(test, change);
}

double stz_significance_test_compute_resolution(const struct stz_significance_test *test,
                                                const struct stz_measurement *measurement,
                                                double min_resolution)
{
    if (stz_significance_test_get_noise_model(test) == STZ_NOISE_NONE)
        return 0;
    struct observed_change change = summarize_runs(test, measurement ? measurement : &test->total);
    if (!measurement && test->compares_shares)
        change = (struct observed_change){.before = 0.5, .after = 0.5, .data_factor = 1};
    if (isinf(min_resolution) || is_growth_significant(test, change, min_resolution))
        return min_resolution;
    double low = min_resolution, high = test->compares_shares ? 100 : 100 * MAX_RELATIVE_GROWTH;
    if (!is_growth_significant(test, change, high))
        return test->compares_shares ? high : INFINITY;
    for (int i = 0; i < BISECTION_STEP_COUNT; i++) {
        double middle = (low + high) / 2;
        *(is_growth_significant(test, change, middle) ? &high : &low) = middle;
    }
    return high;
}

double stz_significance_test_estimate_required_factor(const struct stz_significance_test *test,
                                                      const struct stz_measurement *measurement)
{
    struct observed_change change = summarize_runs(test, measurement);
    double low = 1, high = change.data_factor = MAX_REQUIRED_FACTOR;
    if (!is_significant(test, change))
        return INFINITY;
    for (int i = 0; i < BISECTION_STEP_COUNT; i++) {
        change.data_factor = (low + high) / 2;
        *(is_significant(test, change) ? &high : &low) = change.data_factor;
    }
    return POWER_MARGIN * high;
}
