/* The reference for the value type and the sampling period is the first run after. */
#include "analysis/diff/runs.h"

#include "analysis/profile_internal.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>

/* What one sample of a profile represents. */
struct sampling_period {
    double length; /* 0 if unknown; NAN if the sources disagree */
    const char *unit;
    const char *value_name; /* of the value that `length` is an amount of */
};

/* Returns "name (unit), ..." for the values of `profile`, or NULL if out of memory. */
static const char *format_value_list(struct stz_pool *pool, const struct stz_profile *profile)
{
    const struct stz_value_type *types;
    size_t type_count = stz_profile_values(profile, &types);
    const char *list = types[0].name;
    for (size_t i = 1; list && i < type_count; i++)
        list = stz_pool_format_string(pool, "%s, %s (%s)", list, types[i].name, types[i].unit);
    return list;
}

static struct stz_error *check_value_type(struct stz_pool *pool, const struct stz_profile *profile,
                                          enum stz_diff_side side,
                                          const struct stz_profile *reference)
{
    const struct stz_value_type *value = stz_profile_value(profile);
    const struct stz_value_type *expected = stz_profile_value(reference);
    if (strcmp(value->unit, expected->unit) == 0 &&
        (strcmp(value->name, expected->name) == 0 || strcmp(value->unit, "nanoseconds") == 0))
        return NULL;
    const char *list = format_value_list(pool, profile);
    const char *reference_list = format_value_list(pool, reference);
    STZ_TRY(stz_check_allocation(list));
    STZ_TRY(stz_check_allocation(reference_list));
    return stz_error_create(
        STZ_ERROR_NOT_FOUND, "cannot compare %s with %s: %s has the values %s; the new side has %s",
        value->name, expected->name, side == STZ_SIDE_BEFORE ? "the old side" : "a later new run",
        list, reference_list);
}

/* Only a count of samples depends on the period. Other values have a unit of their own. */
static struct sampling_period get_sampling_period(const struct stz_profile *profile)
{
    struct sampling_period period = {0, "", ""};
    if (strcmp(stz_profile_value(profile)->name, "samples") != 0)
        return period;
    for (size_t id = 1; id <= profile->catalog->sources.count; id++) {
        const struct stz_source *source = &profile->catalog->sources.rows[id];
        struct sampling_period source_period = {0, "", ""};
        if (source->period > 0)
            source_period = (struct sampling_period){(double)source->period, source->period_unit,
                                                     source->period_type};
        if (id > 1 &&
            (source_period.length != period.length || strcmp(source_period.unit, period.unit) != 0))
            return (struct sampling_period){NAN, "", ""};
        period = source_period;
    }
    return period;
}

/*
 * Replaces the length of `period`, the stated one of `profile`, with the mean of its timed samples,
 * if they measure it. A timer can be several times slower than was requested.
 */
static struct stz_error *measure_period(const struct stz_profile *profile,
                                        struct sampling_period *period)
{
    const struct stz_value_type *types;
    size_t type_count = stz_profile_values(profile, &types);
    for (size_t i = 1; profile->catalog->has_times && i < type_count; i++) {
        if (strcmp(types[i].name, period->value_name) != 0 ||
            strcmp(types[i].unit, period->unit) != 0)
            continue;
        struct stz_query query = {.size = sizeof query, .value = types[i].name};
        STZ_AUTO(stz_profile) *measured_profile = NULL;
        STZ_TRY(stz_profile_create(profile->reader, &query, &measured_profile));
        struct stz_totals totals;
        uint32_t used_dimensions;
        STZ_TRY(stz_profile_groupings(measured_profile, &used_dimensions, &totals));
        if (totals.weight > 0)
            period->length =
                (double)totals.weight / pow(10, types[i].decimals) / (double)totals.samples;
    }
    return NULL;
}

/*
 * Sets `*ratio` to the factor that converts weights of `profile` to the scale of `reference`, or to
 * NAN if there is none. If `requested` is STZ_COMPARISON_SHARES, the stated periods suffice.
 */
static struct stz_error *compute_scale_ratio(const struct stz_profile *profile,
                                             const struct stz_profile *reference,
                                             uint32_t requested, double *ratio)
{
    *ratio = NAN;
    const struct stz_value_type *value = stz_profile_value(profile);
    const struct stz_value_type *expected_value = stz_profile_value(reference);
    if (!stz_values_are_equivalent(value->name, value->unit, expected_value->name,
                                   expected_value->unit))
        return NULL;
    struct sampling_period period = get_sampling_period(profile);
    struct sampling_period expected = get_sampling_period(reference);
    bool has_same_unit = strcmp(period.unit, expected.unit) == 0;
    if (profile->reader == reference->reader ||
        (has_same_unit && period.length == expected.length)) {
        *ratio = 1;
    } else if (has_same_unit && period.length > 0 && expected.length > 0) {
        if (requested != STZ_COMPARISON_SHARES) {
            STZ_TRY(measure_period(profile, &period));
            STZ_TRY(measure_period(reference, &expected));
        }
        *ratio = period.length / expected.length;
    }
    return NULL;
}

static struct stz_error *check_arguments(const struct stz_runs sides[STZ_SIDE_COUNT],
                                         const struct stz_diff_options *options)
{
    if (!sides[STZ_SIDE_BEFORE].count || !sides[STZ_SIDE_AFTER].count)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "the sides have %zu and %zu runs, expected at least 1 each",
                                sides[STZ_SIDE_BEFORE].count, sides[STZ_SIDE_AFTER].count);
    if (options->comparison > STZ_COMPARISON_AUTOMATIC)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid stz_diff_options.comparison %" PRIu32
                                ": expected a stz_comparison value",
                                options->comparison);
    if (!(options->sample_weight >= 0 && options->sample_weight <= (double)INT64_MAX))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid stz_diff_options.sample_weight %g: expected 0 to 2^63",
                                options->sample_weight);
    return NULL;
}

static struct stz_error *select_comparison(const struct stz_profile *before,
                                           const struct stz_profile *after, uint32_t requested,
                                           struct stz_diff *diff)
{
    if (requested == STZ_COMPARISON_ABSOLUTE && !diff->has_common_scale)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "cannot compare absolute amounts of %s and %s: expected equivalent values, and "
            "sampling periods in one unit on both sides or on neither",
            stz_profile_value(before)->name, stz_profile_value(after)->name);
    bool are_windows =
        before->reader == after->reader &&
        (before->window.first != after->window.first || before->window.last != after->window.last);
    diff->comparison = requested != STZ_COMPARISON_AUTOMATIC    ? requested
                       : diff->has_common_scale && !are_windows ? STZ_COMPARISON_ABSOLUTE
                                                                : STZ_COMPARISON_SHARES;
    return NULL;
}

struct stz_error *stz_runs_prepare(struct stz_pool *pool,
                                   const struct stz_runs sides[STZ_SIDE_COUNT],
                                   const struct stz_diff_options *options, struct stz_diff *diff,
                                   struct stz_run *runs[STZ_SIDE_COUNT])
{
    STZ_TRY(check_arguments(sides, options));
    const struct stz_profile *first_before = sides[STZ_SIDE_BEFORE].profiles[0];
    const struct stz_profile *reference = sides[STZ_SIDE_AFTER].profiles[0];
    diff->has_common_scale = true;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        STZ_TRY(STZ_NEW(pool, runs[side], sides[side].count));
        for (size_t i = 0; i < sides[side].count; i++) {
            struct stz_run *run = &runs[side][i];
            *run = (struct stz_run){sides[side].profiles[i], .is_first = i == 0};
            STZ_TRY(check_value_type(pool, run->profile, side, reference));
            STZ_TRY(compute_scale_ratio(run->profile, reference, options->comparison, &run->scale));
            diff->has_common_scale &= !isnan(run->scale);
        }
    }
    STZ_TRY(select_comparison(first_before, reference, options->comparison, diff));
    bool is_absolute = diff->comparison == STZ_COMPARISON_ABSOLUTE;
    diff->before_scale = is_absolute ? runs[STZ_SIDE_BEFORE][0].scale : 1;
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++)
        for (struct stz_run *run = runs[side]; run < runs[side] + sides[side].count; run++)
            run->scale =
                (is_absolute ? run->scale : 1) / pow(10, stz_profile_value(run->profile)->decimals);
    return NULL;
}

static void add_to_moments(struct stz_moments *moments, double value)
{
    moments->sum += value;
    moments->squared_sum += value * value;
}

void stz_run_add_weight(const struct stz_run *run, int64_t weight, struct stz_weight_sums *sums)
{
    if (run->is_first)
        sums->first_run_weight = weight;
    add_to_moments(&sums->amount, (double)weight * run->scale);
    add_to_moments(&sums->share,
                   run->absolute_weight ? (double)weight / (double)run->absolute_weight : 0);
}

double stz_run_compute_duration(const struct stz_run *run, const struct stz_totals *totals)
{
    if (totals->has_times)
        return (double)totals->last_time - (double)totals->first_time;
    const struct stz_catalog *catalog = run->profile->catalog;
    double duration = 0;
    for (size_t id = 1; id <= catalog->notes.count; id++)
        if (catalog->notes.rows[id].kind == STZ_NOTE_DURATION)
            duration += (double)catalog->notes.rows[id].count;
    return duration;
}
