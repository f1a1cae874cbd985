/* Computes each time bucket from a temporary profile that is restricted to the bucket's window. */
#include "tools/report/time_buckets.h"

#include "tools/report/json_reports.h"

#include <inttypes.h>

enum { DEFAULT_BUCKET_LIMIT = 30, MAX_BUCKET_COUNT = 10000 };

const struct stz_option stz_option_step = {
    "step", STZ_OPTION_TIME, "T",
    "the length of a time bucket; the default is a round number that gives up to --limit buckets"};

int64_t stz_time_step_round_up(int64_t min_step)
{
    static const int64_t leading_digits[] = {1, 2, 5};
    for (int64_t power = 1;; power *= 10)
        for (size_t i = 0; i < STZ_COUNT_OF(leading_digits); i++)
            if (leading_digits[i] * power >= min_step)
                return leading_digits[i] * power;
}

/*
 * Replaces `*symbol` with a copy in `pool`, so that its profile can be destroyed before the next
 * one is created.
 */
static struct stz_error *copy_symbol(struct stz_pool *pool, const struct stz_symbol **symbol)
{
    struct stz_symbol *copy;
    STZ_TRY(STZ_NEW(pool, copy, 1));
    *copy = **symbol;
    const char **strings[] = {&copy->name, &copy->plain_name, &copy->raw_name, &copy->file};
    for (size_t i = 0; i < STZ_COUNT_OF(strings); i++)
        STZ_TRY(stz_check_allocation(*strings[i] = stz_pool_duplicate_string(pool, *strings[i])));
    *symbol = copy;
    return NULL;
}

static struct stz_error *add_bucket(struct stz_time_buckets *timeline,
                                    const struct stz_selection *selection,
                                    const struct stz_option_values *values, int64_t start_ns)
{
    struct stz_query query = selection->query;
    int64_t last_ns = start_ns + timeline->step_ns - 1;
    query.from = query.has_from ? STZ_MAX(query.from, start_ns) : start_ns;
    query.to = query.has_to ? STZ_MIN(query.to, last_ns) : last_ns;
    query.has_from = query.has_to = true;
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_TRY(stz_profile_create(stz_profile_reader(selection->profile), &query, &profile));
    STZ_SCOPED(stz_sorted_table) sorted = {0};
    STZ_TRY(stz_sorted_table_init(&sorted, profile, values));

    struct stz_time_bucket bucket = {start_ns, sorted.table->totals.weight,
                                     stz_profile_get_reference_weight(profile)};
    if (sorted.table->count) {
        bucket.top_row = sorted.rows[0];
        STZ_TRY(copy_symbol(&timeline->pool, &bucket.top_row.symbol));
    }
    timeline->untimed_count -= sorted.table->totals.samples;
    timeline->max_weight = STZ_MAX(timeline->max_weight, llabs(bucket.weight));
    return STZ_PUSH(&timeline->pool, &timeline->buckets, bucket);
}

/* Returns --step, or else the smallest round step with which the times fit in --limit buckets. */
static int64_t choose_step(const struct stz_option_values *values, int64_t first_ns,
                           int64_t last_ns)
{
    int64_t step_ns = stz_option_values_get_integer(values, &stz_option_step, 0);
    if (step_ns)
        return step_ns;
    int64_t limit = stz_option_values_get_integer(values, &stz_option_limit, 0);
    limit = limit ? STZ_MIN(limit, MAX_BUCKET_COUNT) : DEFAULT_BUCKET_LIMIT;
    for (step_ns = 1; last_ns / step_ns - first_ns / step_ns >= limit;)
        step_ns = stz_time_step_round_up(step_ns + 1);
    return step_ns;
}

struct stz_error *stz_time_buckets_init(struct stz_time_buckets *timeline,
                                        const struct stz_selection *selection,
                                        const struct stz_option_values *values)
{
    *timeline = (struct stz_time_buckets){0};
    if (selection->query.live)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "timeline does not support --live, which depends on the end of the "
            "window; 'sampletrie info --live' charts live allocations over time");
    STZ_TRY(stz_profile_compute_totals(selection->profile, &timeline->totals));
    if (!timeline->totals.samples)
        return NULL;
    if (!timeline->totals.has_times)
        return stz_error_create(STZ_ERROR_NOT_FOUND, "the samples have no timestamps");
    int64_t origin = stz_reader_catalog(stz_profile_reader(selection->profile))->time_origin;
    int64_t first_ns = timeline->totals.first_time - origin;
    int64_t last_ns = timeline->totals.last_time - origin;
    timeline->step_ns = choose_step(values, first_ns, last_ns);
    int64_t first_index = first_ns / timeline->step_ns, last_index = last_ns / timeline->step_ns;
    if (last_index - first_index >= MAX_BUCKET_COUNT)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "--step gives %" PRId64 " time buckets, expected at most %d",
                                last_index - first_index + 1, MAX_BUCKET_COUNT);
    timeline->untimed_count = timeline->totals.samples;
    for (int64_t index = first_index; index <= last_index; index++)
        STZ_TRY(add_bucket(timeline, selection, values, index * timeline->step_ns));
    return NULL;
}

void stz_time_buckets_deinit(struct stz_time_buckets *timeline)
{
    stz_pool_deinit(&timeline->pool);
}

void stz_json_write_timeline_report(struct stz_json *json, const struct stz_profile *profile,
                                    const struct stz_time_buckets *timeline)
{
    stz_json_write_selection_header(json, profile, &timeline->totals);
    stz_json_write_weight(json, "total", profile, timeline->totals.weight);
    stz_json_write_signed(json, "step_ns", timeline->step_ns);
    if (timeline->untimed_count)
        stz_json_write_omitted_count(json, "records", timeline->untimed_count);
    stz_json_begin_array(json, "slices");
    STZ_EACH (bucket, &timeline->buckets) {
        stz_json_begin_object(json, NULL);
        stz_json_write_signed(json, "start_ns", bucket->start_ns);
        stz_json_write_weight(json, "total", profile, bucket->weight);
        if (bucket->reference_weight != bucket->weight)
            stz_json_write_weight(json, "reference_total", profile, bucket->reference_weight);
        if (bucket->top_row.symbol) {
            stz_json_begin_object(json, "leader");
            stz_json_write_row(json, profile, &bucket->top_row);
            stz_json_write_linkage(json, profile, bucket->top_row.symbol);
            stz_json_end_object(json);
        }
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}
