/*
 * The `timeline` endpoint: the weight in each time bucket, in total and for the heaviest threads.
 */
#include "tools/view/request.h"

#define BUCKET_COUNT 400
#define MAX_THREAD_LANES 24

static void write_lane(struct stz_request *request, const struct stz_lane *lane,
                       size_t bucket_count)
{
    struct stz_json *json = request->json;
    stz_json_begin_object(json, NULL);
    stz_json_write_string(json, "name", lane->thread ? lane->thread->name : "All threads");
    if (lane->thread)
        stz_request_write_filter_value(request, STZ_BY_THREAD, lane->thread);
    stz_json_begin_array(json, "buckets");
    for (size_t i = 0; i < bucket_count; i++)
        stz_json_write_signed(json, NULL, lane->buckets[i]);
    stz_json_end_array(json);
    stz_json_end_object(json);
}

struct stz_error *stz_request_write_timeline(struct stz_request *request)
{
    struct stz_json *json = request->json;
    if (!stz_reader_catalog(request->viewer->reader)->has_times)
        return NULL;
    /* A lane is also a thread filter, which would not apply to a base capture. */
    size_t max_lanes = request->viewer->base_reader ? 0 : MAX_THREAD_LANES;
    STZ_AUTO(stz_timeline) *timeline = NULL;
    STZ_TRY(stz_timeline_create(request->profile, BUCKET_COUNT, max_lanes, &timeline));
    stz_request_write_time_window(request);
    stz_json_write_quoted_amount(json, "start", timeline->start, 0);
    stz_json_write_quoted_amount(json, "bucketWidth", timeline->bucket_width, 0);
    stz_json_begin_array(json, "lanes");
    write_lane(request, &timeline->all, timeline->bucket_count);
    for (size_t i = 0; i < timeline->lane_count; i++)
        write_lane(request, &timeline->lanes[i], timeline->bucket_count);
    stz_json_end_array(json);
    return NULL;
}
