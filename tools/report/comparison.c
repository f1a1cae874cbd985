/* Defines the options of a comparison, selects its value type, and describes its limitations. */
#include "tools/report/comparison.h"

#include "tools/report/options.h"
#include "util/units.h"

#include <math.h>

#define MIN_UNMATCHED_PERCENT 1
/* Two runs were probably stopped by a timer if they are this long, and their durations this close.
 */
#define MIN_FIXED_DURATION_NS 9e8
#define MAX_RELATIVE_DURATION_DIFFERENCE 0.01
#define MAX_STOP_DELAY_NS 2.5e8 /* of a profiler that states the duration, such as Go's */

const struct stz_option stz_option_normalize = {
    "normalize", STZ_OPTION_FLAG, NULL,
    "compare shares of the total, for runs that did different amounts of work"};
const struct stz_option stz_option_absolute = {
    "absolute", STZ_OPTION_FLAG, NULL, "compare absolute amounts, even of two time windows"};
const struct stz_option stz_option_sample_weight = {
    "sample-weight", STZ_OPTION_COUNT, "N",
    "the weight of one sample in inputs without sample counts; 0 if they are exact"};

struct stz_error *stz_option_values_get_diff_options(const struct stz_option_values *values,
                                                     struct stz_diff_options *options)
{
    bool is_normalized = stz_option_values_contains(values, &stz_option_normalize);
    bool is_absolute = stz_option_values_contains(values, &stz_option_absolute);
    if (is_normalized && is_absolute)
        return stz_error_create(STZ_ERROR_ARGUMENT, "--normalize conflicts with --absolute");
    *options = (struct stz_diff_options){
        .size = sizeof *options,
        .by = (uint32_t)stz_option_values_get_integer(values, &stz_option_by, STZ_BY_FUNCTION),
        .sample_weight =
            (double)stz_option_values_get_integer(values, &stz_option_sample_weight, 0),
        .has_sample_weight = stz_option_values_contains(values, &stz_option_sample_weight),
        .comparison = is_normalized ? STZ_COMPARISON_SHARES
                      : is_absolute ? STZ_COMPARISON_ABSOLUTE
                                    : STZ_COMPARISON_AUTOMATIC,
    };
    return NULL;
}

/* ---- Value types ---- */

static bool is_sample_count(const struct stz_value_type *type)
{
    return strcmp(type->name, "samples") == 0;
}

/* Returns the name of the value of `profile` that measures the same as `expected`, or NULL. */
static const char *find_equivalent_value(const struct stz_profile *profile,
                                         const struct stz_value_type *expected)
{
    const struct stz_value_type *types;
    size_t type_count = stz_profile_values(profile, &types);
    const char *name = NULL;
    for (size_t i = 0; i < type_count; i++) {
        if (strcmp(types[i].name, expected->name) == 0)
            return types[i].name;
        if (!name &&
            stz_values_are_equivalent(types[i].name, types[i].unit, expected->name, expected->unit))
            name = types[i].name;
    }
    return name;
}

/* `name` is the argument of --value, which has no unit. */
static const char *find_value_by_option(const struct stz_profile *profile, const char *name)
{
    return find_equivalent_value(profile, &(struct stz_value_type){name, "nanoseconds"});
}

bool stz_profile_has_value(const struct stz_profile *profile, const char *name)
{
    return find_value_by_option(profile, name) != NULL;
}

struct stz_error *stz_selection_init_for_comparison(struct stz_selection *selection,
                                                    struct stz_reader *reader,
                                                    const struct stz_option_values *values,
                                                    struct stz_progress_callback progress)
{
    STZ_TRY(stz_selection_init_query(selection, values, progress));
    struct stz_query *query = &selection->query;
    if (query->value && stz_value_is_cpu_time(query->value, "nanoseconds")) {
        STZ_AUTO(stz_profile) *profile = NULL;
        STZ_TRY(stz_profile_create(reader, &(struct stz_query){.size = sizeof *query}, &profile));
        const char *name = find_value_by_option(profile, query->value);
        query->value = stz_pool_duplicate_string(&selection->pool, name ? name : query->value);
        STZ_TRY(stz_check_allocation(query->value));
    }
    return stz_profile_create(reader, query, &selection->profile);
}

struct stz_error *stz_reader_require_samples(const struct stz_reader *reader, const char *path)
{
    if (stz_reader_catalog(reader)->sample_count)
        return NULL;
    return stz_error_create(STZ_ERROR_NOT_FOUND, "%s has no samples, so it cannot be compared",
                            path);
}

struct stz_error *stz_diff_require_weights(const struct stz_diff *diff)
{
    if (diff->before_info.absolute_weight && diff->after_info.absolute_weight)
        return NULL;
    return stz_error_create(STZ_ERROR_NOT_FOUND,
                            "the total weight of %s is 0, so it cannot be compared",
                            diff->before_info.absolute_weight ? "NEW" : "OLD");
}

/* Returns the default of one of the selections that all of them have, other than "samples". */
static const struct stz_value_type *find_common_default(struct stz_selection *const *selections,
                                                        size_t count)
{
    const struct stz_value_type *common_type = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct stz_value_type *type = stz_profile_value(selections[i]->profile);
        bool is_common = !is_sample_count(type);
        for (size_t j = 0; is_common && j < count; j++)
            is_common = find_equivalent_value(selections[j]->profile, type) != NULL;
        /* The last run decides, but memory in use is preferred whichever side defaults to it. */
        if (is_common && (!common_type || strcmp(common_type->name, "inuse_space") != 0))
            common_type = type;
    }
    return common_type;
}

/* Returns whether the defaults differ, but the sample counts measure CPU time in all selections. */
static bool can_fall_back_to_samples(struct stz_selection *const *selections, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct stz_value_type *type = stz_profile_value(selections[i]->profile);
        if (!is_sample_count(type) && !stz_value_is_cpu_time(type->name, type->unit) &&
            !strstr(type->name, "cycles"))
            return false;
    }
    return true;
}

static struct stz_error *recreate_profile(struct stz_selection *selection)
{
    struct stz_reader *reader = stz_profile_reader(selection->profile);
    stz_profile_destroy(STZ_MOVE(selection->profile));
    return stz_profile_create(reader, &selection->query, &selection->profile);
}

static struct stz_error *unify_value_names(struct stz_selection *const *selections, size_t count)
{
    if (selections[0]->query.value)
        return NULL;
    const struct stz_value_type *type = find_common_default(selections, count);
    if (!type && can_fall_back_to_samples(selections, count))
        stz_profile_values(selections[0]->profile, &type);
    if (!type)
        return NULL;
    /* `type` belongs to a profile, so all names are selected before any profile is destroyed. */
    for (size_t i = 0; i < count; i++) {
        struct stz_selection *selection = selections[i];
        const char *name = find_equivalent_value(selection->profile, type);
        if (strcmp(name, stz_profile_value(selection->profile)->name) == 0)
            continue;
        selection->query.value = stz_pool_duplicate_string(&selection->pool, name);
        STZ_TRY(stz_check_allocation(selection->query.value));
    }
    for (size_t i = 0; i < count; i++)
        if (selections[i]->query.value)
            STZ_TRY(recreate_profile(selections[i]));
    return NULL;
}

/* Converts all values to the smallest of their units, if those are convertible. */
static struct stz_error *unify_units(struct stz_selection *const *selections, size_t count)
{
    const char *unit = stz_profile_value(selections[0]->profile)->unit;
    bool units_differ = false;
    for (size_t i = 1; i < count; i++)
        units_differ |= strcmp(stz_profile_value(selections[i]->profile)->unit, unit) != 0;
    for (size_t i = 0; unit && i < count; i++)
        unit = stz_unit_find_common(unit, stz_profile_value(selections[i]->profile)->unit);
    for (size_t i = 0; units_differ && unit && i < count; i++) {
        selections[i]->query.unit = unit;
        STZ_TRY(recreate_profile(selections[i]));
    }
    return NULL;
}

struct stz_error *stz_selections_unify_value_types(struct stz_selection *const *selections,
                                                   size_t count)
{
    STZ_TRY(unify_value_names(selections, count));
    return unify_units(selections, count);
}

/* ---- Descriptions ---- */

const char *stz_diff_get_comparison_name(const struct stz_diff *diff)
{
    return diff->comparison == STZ_COMPARISON_SHARES ? "shares" : "absolute";
}

const char *stz_diff_get_noise_name(const struct stz_diff *diff)
{
    static const char *const names[] = {
        [STZ_NOISE_SAMPLING] = "sampling",
        [STZ_NOISE_NONE] = "none",
        [STZ_NOISE_RUNS] = "runs",
        [STZ_NOISE_UNKNOWN] = "unknown",
    };
    return names[diff->noise_model];
}

static bool has_fixed_duration(const struct stz_diff *diff)
{
    double before = (double)diff->before_info.duration, after = (double)diff->after_info.duration;
    double tolerance = fmax(MAX_RELATIVE_DURATION_DIFFERENCE * before,
                            diff->before.has_times ? 0 : MAX_STOP_DELAY_NS);
    return fmin(before, after) >= MIN_FIXED_DURATION_NS && fabs(after - before) <= tolerance;
}

/* Returns the share of a side's self weight that is in unsymbolized rows that are not comparable.
 */
static double compute_unmatched_percent(const struct stz_diff *diff, bool is_new_side)
{
    double unmatched_amount = 0, amount = 0;
    for (size_t i = 0; i < diff->count; i++) {
        struct stz_delta self = diff->deltas[i].self;
        double row_amount = fabs(is_new_side ? self.after : self.before);
        uint32_t kind = diff->changes[i].comparable ? 0 : diff->changes[i].symbol->kind;
        amount += row_amount;
        if (kind == STZ_SYMBOL_UNNAMED || kind == STZ_SYMBOL_COLLECTED)
            unmatched_amount += row_amount;
    }
    return amount > 0 ? 100 * unmatched_amount / amount : 0;
}

struct stz_error *stz_diff_collect_caveats(const struct stz_diff *diff, struct stz_pool *pool,
                                           stz_caveat_vector *caveats)
{
    for (int is_new_side = 0; is_new_side <= 1; is_new_side++) {
        double percent = compute_unmatched_percent(diff, is_new_side);
        if (percent < MIN_UNMATCHED_PERCENT)
            continue;
        const char *text = stz_pool_format_string(
            pool,
            "%.1f%% of the %s is in unnamed code that cannot be matched with the other side; "
            "compare --by module, or supply symbols with --debug-dir.",
            percent, is_new_side ? "new profile" : "old profile (the base)");
        STZ_TRY(stz_check_allocation(text));
        STZ_TRY(STZ_PUSH(pool, caveats, text));
    }
    if (diff->comparison == STZ_COMPARISON_ABSOLUTE && has_fixed_duration(diff))
        STZ_TRY(STZ_PUSH(pool, caveats,
                         "Both sides have the same duration. Absolute amounts assume equal work; "
                         "for profiles of a fixed duration, use --normalize."));
    if (diff->noise_model == STZ_NOISE_UNKNOWN)
        STZ_TRY(STZ_PUSH(pool, caveats,
                         "The weights are not sample counts, so no change can be distinguished "
                         "from noise; specify --sample-weight, or diff several runs."));
    return NULL;
}
