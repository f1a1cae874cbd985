/* The timeline report: the weight of each profiled thread in each time bucket. */
#include "analysis/scan/scan.h"

#include <inttypes.h>

struct cell_key {
    uint32_t thread_symbol_index;
    uint32_t bucket_index;
};

/* The allocation behind a public stz_timeline. */
struct timeline_report {
    struct stz_pool pool;
    struct stz_timeline timeline;
    int64_t first_time; /* the start of bucket 0, on the catalog's clock */
    /* A sparse matrix, because in a capture with very many threads most are short-lived. */
    struct stz_map cell_keys;
    stz_i64_vector cell_weights; /* indexed like `cell_keys` */
};

static struct stz_error *merge_block(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result)
{
    (void)thread;
    struct timeline_report *report = context;
    struct cell_key previous_key = {STZ_NO_INDEX};
    uint32_t cell_index = 0;
    for (size_t i = 0; i < result->sample_count; i++) {
        const struct stz_selected_sample *sample = &result->samples[i];
        if (stz_scan_get_sample_context(result->block, sample->index)->flags & STZ_SAMPLE_NO_TIME)
            continue;
        /* By thread, a stack has one frame, and its only symbol is the thread. */
        struct stz_symbol_sequence sequence = result->sequences[result->nodes[sample->leaf].frame];
        int64_t elapsed =
            stz_scan_get_sample_time(result->block, sample->index) - report->first_time;
        struct cell_key key = {stz_entry_get_symbol_index(result->entries[sequence.first_entry]),
                               (uint32_t)(elapsed / report->timeline.bucket_width)};
        if (key.thread_symbol_index != previous_key.thread_symbol_index ||
            key.bucket_index != previous_key.bucket_index) {
            STZ_TRY(STZ_INTERN(&report->pool, &report->cell_keys, &key, &cell_index));
            STZ_TRY(STZ_EXTEND(&report->pool, &report->cell_weights, report->cell_keys.count));
            previous_key = key;
        }
        report->cell_weights.items[cell_index] += stz_block_result_get_weight(result, sample);
    }
    return NULL;
}

struct ranked_lane {
    struct stz_lane lane;
    int64_t absolute_weight; /* the sum of the absolute values of its buckets */
};

/* Orders by descending absolute weight, then name. Unused lanes, without a thread, come last. */
static int compare_lanes(const void *first, const void *second)
{
    const struct ranked_lane *a = first, *b = second;
    if (!a->lane.thread || !b->lane.thread)
        return STZ_COMPARE(!a->lane.thread, !b->lane.thread);
    int order = STZ_COMPARE(b->absolute_weight, a->absolute_weight);
    return order ? order : stz_symbol_compare_names(a->lane.thread, b->lane.thread);
}

/* Expands the cells into the lane of all threads, and the lanes of the `max_lanes` largest. */
static struct stz_error *build_lanes(struct timeline_report *report,
                                     const struct stz_profile *profile, size_t max_lanes)
{
    struct stz_timeline *timeline = &report->timeline;
    const struct cell_key *keys = STZ_KEYS(&report->cell_keys, struct cell_key);
    const int64_t *cell_weights = report->cell_weights.items;
    STZ_VECTOR(struct ranked_lane) lanes = {0}; /* by symbol index, until it is sorted */
    STZ_TRY(STZ_RESET(&report->pool, &lanes, stz_profile_get_symbol_count(profile)));
    for (size_t i = 0; i < report->cell_weights.count; i++) {
        struct ranked_lane *ranked = &lanes.items[keys[i].thread_symbol_index];
        ranked->lane.thread = stz_profile_get_symbol(profile, keys[i].thread_symbol_index);
        ranked->lane.weight += cell_weights[i];
        ranked->absolute_weight += llabs(cell_weights[i]);
    }
    STZ_QSORT(&lanes, compare_lanes);

    int64_t *total_buckets, **buckets_by_symbol;
    STZ_TRY(STZ_NEW(&report->pool, total_buckets, timeline->bucket_count));
    STZ_TRY(STZ_NEW(&report->pool, buckets_by_symbol, lanes.count));
    struct stz_lane *shown_lanes;
    STZ_TRY(STZ_NEW(&report->pool, shown_lanes, STZ_MIN(lanes.count, max_lanes)));
    STZ_EACH (ranked, &lanes) {
        struct stz_lane *lane = &ranked->lane;
        if (!lane->thread || timeline->lane_count == max_lanes)
            break;
        STZ_TRY(
            STZ_NEW(&report->pool, buckets_by_symbol[lane->thread->index], timeline->bucket_count));
        lane->buckets = buckets_by_symbol[lane->thread->index];
        shown_lanes[timeline->lane_count++] = *lane;
    }
    for (size_t i = 0; i < report->cell_weights.count; i++) {
        int64_t *thread_buckets = buckets_by_symbol[keys[i].thread_symbol_index];
        timeline->all.weight += cell_weights[i];
        total_buckets[keys[i].bucket_index] += cell_weights[i];
        if (thread_buckets)
            thread_buckets[keys[i].bucket_index] = cell_weights[i];
    }
    timeline->all.buckets = total_buckets;
    timeline->lanes = shown_lanes;
    return NULL;
}

void stz_timeline_destroy(struct stz_timeline *timeline)
{
    if (timeline)
        stz_pool_deinit(&STZ_CONTAINER_OF(timeline, struct timeline_report, timeline)->pool);
}

struct stz_error *stz_timeline_create(struct stz_profile *profile, size_t bucket_count,
                                      size_t max_lanes, struct stz_timeline **created_timeline)
{
    if (bucket_count == 0 || bucket_count > UINT32_MAX)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid bucket_count %zu: expected from 1 to %" PRIu32 " buckets",
                                bucket_count, UINT32_MAX);
    struct timeline_report *report =
        STZ_CREATE_OWNER(profile->pool.allocator, struct timeline_report);
    STZ_TRY(stz_check_allocation(report));
    STZ_AUTO(stz_timeline) *timeline = &report->timeline;
    const struct stz_catalog *catalog = profile->catalog;
    report->first_time = STZ_MAX(profile->window.first, catalog->time_origin);
    int64_t last_time =
        STZ_MAX(STZ_MIN(profile->window.last, catalog->last_time), report->first_time);
    timeline->start = report->first_time - catalog->time_origin;
    timeline->bucket_width = (last_time - report->first_time) / (int64_t)bucket_count + 1;
    timeline->bucket_count = bucket_count;

    STZ_SCOPED(stz_frame_projection) projection = stz_frame_projection_from_options(
        profile->pool.allocator, (struct stz_projection_options){.dimension = STZ_BY_THREAD});
    struct stz_scan scan = {
        .options = {.needs_times = true},
        .projection = &projection,
        .context = report,
        .merge_block = merge_block,
    };
    STZ_TRY(stz_scan_blocks(profile, &scan, &(struct stz_totals){0}));
    STZ_TRY(build_lanes(report, profile, max_lanes));
    *created_timeline = STZ_MOVE(timeline);
    return NULL;
}
