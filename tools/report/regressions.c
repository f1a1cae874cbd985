/* Finds the weights of a diff that exceed a regression threshold. */
#include "tools/report/regressions.h"

#include "util/error.h"

#include <math.h>

/* Added to the threshold, so that rounding cannot make an equal increase exceed it. */
#define TOLERANCE_PERCENT 1e-9
/* A caller with this share of both totals only repeats the overall total. */
#define MIN_ROOT_SHARE 0.95
#define OVERALL_TOTAL_NAME "[total]"

static struct stz_regression check_weight(const struct stz_symbol *symbol,
                                          const struct stz_shift *shift, struct stz_delta delta,
                                          double threshold_percent)
{
    if (delta.percent <= threshold_percent + TOLERANCE_PERCENT)
        return (struct stz_regression){STZ_GATE_PASSED};
    return (struct stz_regression){shift->significant ? STZ_GATE_FAILED : STZ_GATE_UNDECIDED,
                                   symbol, shift, delta.percent};
}

/* Returns `a` in a tie. */
static struct stz_regression select_worse(struct stz_regression a, struct stz_regression b)
{
    if (a.status != b.status)
        return a.status > b.status ? a : b;
    return b.percent > a.percent + TOLERANCE_PERCENT ? b : a;
}

static struct stz_regression check_overall_total(const struct stz_diff *diff,
                                                 double threshold_percent)
{
    if (diff->comparison == STZ_COMPARISON_SHARES)
        return (struct stz_regression){STZ_GATE_PASSED};
    return check_weight(NULL, &diff->total, diff->total_delta, threshold_percent);
}

static struct stz_regression check_row(const struct stz_diff *diff, size_t index,
                                       double threshold_percent)
{
    const struct stz_change *change = &diff->changes[index];
    const struct stz_change_deltas *deltas = &diff->deltas[index];
    struct stz_regression result = {STZ_GATE_PASSED};
    /* A node such as [Truncated] gains weight from other rows without any growth of the program. */
    bool is_placeholder = change->symbol->kind == STZ_SYMBOL_TAG && change->symbol->name[0] == '[';
    if (!change->comparable || is_placeholder)
        return result;
    if (change->before && change->after)
        result = check_weight(change->symbol, &change->total, deltas->total, threshold_percent);
    if (diff->comparison == STZ_COMPARISON_ABSOLUTE)
        return result;
    return select_worse(
        check_weight(change->symbol, &change->self, deltas->self, threshold_percent), result);
}

static bool repeats_overall_total(const struct stz_diff *diff, size_t index)
{
    const struct stz_change_deltas *deltas = &diff->deltas[index];
    return diff->comparison == STZ_COMPARISON_ABSOLUTE &&
           deltas->total.before >= MIN_ROOT_SHARE * diff->total_delta.before &&
           deltas->total.after >= MIN_ROOT_SHARE * diff->total_delta.after &&
           deltas->self.after < MIN_ROOT_SHARE * deltas->total.after;
}

struct stz_regression stz_diff_find_regression(const struct stz_diff *diff,
                                               double threshold_percent)
{
    struct stz_regression overall = check_overall_total(diff, threshold_percent);
    struct stz_regression worst = {STZ_GATE_PASSED};
    for (size_t i = 0; i < diff->count; i++) {
        struct stz_regression result = check_row(diff, i, threshold_percent);
        if (!repeats_overall_total(diff, i))
            worst = select_worse(worst, result);
        else if (result.status > overall.status)
            overall = result;
    }
    return overall.status > worst.status ? overall : worst;
}

uint64_t stz_regression_count_required_data(struct stz_regression regression,
                                            const struct stz_diff *diff)
{
    const struct stz_diff_side_info *before = &diff->before_info, *after = &diff->after_info;
    double count = diff->noise_model == STZ_NOISE_RUNS
                       ? (double)(before->run_count + after->run_count) / 2
                       : fmax(before->sample_count, after->sample_count);
    count = ceil(count * stz_diff_estimate_required_factor(diff, regression.shift));
    return count < (double)INT64_MAX ? (uint64_t)count : 0;
}

static void write_names(struct stz_json *json, const char *key, const struct stz_diff *diff,
                        double threshold_percent, enum stz_gate_status status)
{
    stz_json_begin_array(json, key);
    for (size_t i = 0; i < diff->count; i++)
        if (check_row(diff, i, threshold_percent).status == status)
            stz_json_write_string(json, NULL, diff->changes[i].symbol->name);
    if (check_overall_total(diff, threshold_percent).status == status)
        stz_json_write_string(json, NULL, OVERALL_TOTAL_NAME);
    stz_json_end_array(json);
}

void stz_json_write_regressions(struct stz_json *json, const struct stz_diff *diff,
                                double threshold_percent)
{
    static const char *const status_names[] = {
        [STZ_GATE_PASSED] = "passed",
        [STZ_GATE_UNDECIDED] = "undecided",
        [STZ_GATE_FAILED] = "failed",
    };
    struct stz_regression regression = stz_diff_find_regression(diff, threshold_percent);
    stz_json_write_string(json, "gate_status", status_names[regression.status]);
    write_names(json, "over_limit", diff, threshold_percent, STZ_GATE_FAILED);
    write_names(json, "undecided", diff, threshold_percent, STZ_GATE_UNDECIDED);
    if (regression.status != STZ_GATE_UNDECIDED)
        return;
    uint64_t count = stz_regression_count_required_data(regression, diff);
    if (count)
        stz_json_write_unsigned(
            json, diff->noise_model == STZ_NOISE_RUNS ? "runs_needed" : "samples_needed", count);
}
