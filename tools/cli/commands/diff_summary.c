/* Formats the sentences and table cells of `diff`. */
#include "tools/cli/commands/diff_summary.h"

#include <math.h>
#include <stdio.h>

/* A passing gate warns if its resolution exceeds both this and the threshold. */
#define COARSE_RESOLUTION_PERCENT 5
#define MIN_EXPONENT_PERCENT 1e4

static bool compares_shares(const struct stz_diff *diff)
{
    return diff->comparison == STZ_COMPARISON_SHARES;
}

static const char *get_percent_suffix(const struct stz_diff *diff)
{
    return compares_shares(diff) ? " percentage points" : "% of the old total";
}

static struct stz_formatted_number format_change(const struct stz_diff_summary *summary,
                                                 struct stz_delta delta)
{
    const struct stz_value_type *type = summary->new_type->decimals >= summary->old_type->decimals
                                            ? summary->new_type
                                            : summary->old_type;
    double change = (delta.after - delta.before) * pow(10, type->decimals);
    int64_t magnitude = fabs(change) < (double)INT64_MAX ? llround(fabs(change)) : INT64_MAX;
    struct stz_formatted_number number;
    snprintf(number.text, sizeof number.text, "%c%.40s", change < 0 ? '-' : '+',
             stz_number_format_amount(magnitude, type).text);
    return number;
}

static struct stz_formatted_number format_percent(const struct stz_diff *diff,
                                                  const struct stz_shift *shift, double percent)
{
    struct stz_formatted_number number;
    const char *prefix = shift->significant || percent == 0 ? "" : "~";
    const char *suffix = compares_shares(diff) ? "" : "%";
    if (isinf(percent))
        snprintf(number.text, sizeof number.text, "%sfrom 0", prefix);
    else if (fabs(percent) < MIN_EXPONENT_PERCENT)
        snprintf(number.text, sizeof number.text, "%s%+.1f%s", prefix, percent, suffix);
    else
        snprintf(number.text, sizeof number.text, "%s%+.0e%s", prefix, percent, suffix);
    return number;
}

struct stz_diff_cells stz_diff_summary_format_cells(const struct stz_diff_summary *summary,
                                                    const struct stz_shift *shift,
                                                    struct stz_delta delta)
{
    const struct stz_diff *diff = summary->diff;
    struct stz_diff_cells cells = {{"·"}, {"·"}, {""}, {""}};
    if (delta.before != 0)
        cells.before =
            compares_shares(diff)
                ? stz_number_format_percent(shift->before, diff->before_info.absolute_weight)
                : stz_number_format_amount(shift->before, summary->old_type);
    if (delta.after != 0)
        cells.after =
            compares_shares(diff)
                ? stz_number_format_percent(shift->after, diff->after_info.absolute_weight)
                : stz_number_format_amount(shift->after, summary->new_type);
    if (delta.percent != 0)
        cells.percent = format_percent(diff, shift, delta.percent);
    if (delta.percent != 0 && !compares_shares(diff))
        cells.change = format_change(summary, delta);
    return cells;
}

static const char *format_headline(struct stz_diff_summary *summary)
{
    const struct stz_diff *diff = summary->diff;
    if (!diff->has_common_scale)
        return "Comparing shares of the total, because the weights have no common scale";
    if (compares_shares(diff))
        return "Comparing shares of the total";
    return stz_pool_format_string(
        &summary->pool, "%s %s (%s) in total, comparing absolute amounts",
        format_change(summary, diff->total_delta).text, summary->new_type->name,
        format_percent(diff, &diff->total, diff->total_delta.percent).text);
}

static const char *format_side(struct stz_pool *pool, const struct stz_value_type *type,
                               const struct stz_totals *totals,
                               const struct stz_diff_side_info *info, double scale)
{
    const char *text = stz_pool_format_string(
        pool, "%s %s", stz_number_format_amount(totals->weight, type).text, type->name);
    /* A record without a timestamp is probably an aggregate, so it is not counted as a sample. */
    if (text && totals->has_times && strcmp(type->name, "samples") != 0)
        text = stz_pool_format_string(
            pool, "%s in %s", text,
            stz_number_format_with_noun(totals->samples / info->run_count, "sample", "samples")
                .text);
    if (text && scale != 1)
        text = stz_pool_format_string(pool, "%s (scaled by %.4g to the new sampling period)", text,
                                      scale);
    if (text)
        text = stz_pool_format_string(
            pool, "%s, duration %s", text,
            info->duration ? stz_number_format_duration(info->duration).text : "unknown");
    if (text && info->run_count > 1)
        text = stz_pool_format_string(pool, "%s, mean of %zu runs", text, info->run_count);
    return text;
}

static const char *format_conclusion(struct stz_diff_summary *summary)
{
    const struct stz_diff *diff = summary->diff;
    struct stz_formatted_number subject = {"No row changed"};
    if (summary->significant_count)
        subject =
            stz_number_format_with_noun(summary->significant_count, "row changed", "rows changed");
    if (diff->noise_model == STZ_NOISE_UNKNOWN)
        return "The noise is unknown, so every change is undecided (~).";
    if (diff->noise_model == STZ_NOISE_NONE)
        return stz_pool_format_string(&summary->pool, "%s. The data is exact, so it has no noise.",
                                      subject.text);
    const char *noise =
        diff->noise_model == STZ_NOISE_RUNS ? "the noise between runs" : "sampling noise";
    if (isinf(diff->resolution))
        return stz_pool_format_string(&summary->pool, "%s beyond %s (~).", subject.text, noise);
    return stz_pool_format_string(&summary->pool,
                                  "%s beyond %s (~). The smallest detectable change is %.1f%s.",
                                  subject.text, noise, diff->resolution, get_percent_suffix(diff));
}

struct stz_error *stz_diff_summary_init(struct stz_diff_summary *summary,
                                        const struct stz_diff *diff,
                                        const struct stz_profile *old_profile,
                                        const struct stz_profile *new_profile)
{
    struct stz_pool *pool = &summary->pool;
    summary->diff = diff;
    summary->old_type = stz_profile_value(old_profile);
    summary->new_type = stz_profile_value(new_profile);
    for (size_t i = 0; i < diff->count; i++)
        summary->significant_count +=
            diff->changes[i].self.significant || diff->changes[i].total.significant;
    summary->old_side =
        format_side(pool, summary->old_type, &diff->before, &diff->before_info, diff->before_scale);
    summary->new_side = format_side(pool, summary->new_type, &diff->after, &diff->after_info, 1);
    STZ_TRY(stz_check_allocation(summary->old_side));
    STZ_TRY(stz_check_allocation(summary->new_side));
    STZ_TRY(stz_check_allocation(summary->headline = format_headline(summary)));
    STZ_TRY(stz_check_allocation(summary->conclusion = format_conclusion(summary)));
    return stz_diff_collect_caveats(diff, pool, &summary->caveats);
}

void stz_diff_summary_deinit(struct stz_diff_summary *summary)
{
    stz_pool_deinit(&summary->pool);
}

/* Returns the end of the sentence about an undecided growth, or NULL if out of memory. */
static const char *format_remedy(struct stz_diff_summary *summary)
{
    const struct stz_diff *diff = summary->diff;
    if (diff->noise_model == STZ_NOISE_UNKNOWN)
        return ", but the noise is unknown; --sample-weight or several runs would decide it";
    uint64_t count = stz_regression_count_required_data(summary->regression, diff);
    if (!count)
        return ", but within noise";
    return stz_pool_format_string(&summary->pool,
                                  ", but within noise; about %s %s on each side would decide it",
                                  stz_number_format_count(count).text,
                                  diff->noise_model == STZ_NOISE_RUNS ? "runs" : "samples");
}

struct stz_error *stz_diff_summary_apply_threshold(struct stz_diff_summary *summary,
                                                   double threshold_percent)
{
    struct stz_pool *pool = &summary->pool;
    const struct stz_diff *diff = summary->diff;
    const char *suffix = get_percent_suffix(diff);
    struct stz_regression regression = stz_diff_find_regression(diff, threshold_percent);
    summary->regression = regression;
    if (regression.status == STZ_GATE_PASSED) {
        summary->gate_message = stz_pool_format_string(pool, "nothing increased by more than %g%s",
                                                       threshold_percent, suffix);
        STZ_TRY(stz_check_allocation(summary->gate_message));
        if (diff->noise_model == STZ_NOISE_UNKNOWN || isinf(diff->resolution) ||
            diff->resolution <= fmax(threshold_percent, COARSE_RESOLUTION_PERCENT))
            return NULL;
        const char *caveat = stz_pool_format_string(
            pool, "There are too few %s to detect an increase of up to %.0f%s.",
            diff->noise_model == STZ_NOISE_RUNS ? "runs or samples" : "samples", diff->resolution,
            suffix);
        STZ_TRY(stz_check_allocation(caveat));
        return STZ_PUSH(pool, &summary->caveats, caveat);
    }
    const char *remedy = regression.status == STZ_GATE_UNDECIDED ? format_remedy(summary) : "";
    const char *growth =
        isinf(regression.percent)
            ? "from an old total of 0"
            : stz_pool_format_string(pool, "by %.1f%s", regression.percent, suffix);
    STZ_TRY(stz_check_allocation(remedy));
    STZ_TRY(stz_check_allocation(growth));
    summary->gate_subject = regression.symbol ? regression.symbol->name : "the total";
    summary->gate_message = stz_pool_format_string(
        pool, "increased %s, above the threshold of %g%s", growth, threshold_percent, remedy);
    return stz_check_allocation(summary->gate_message);
}
