/*
 * One decoder reads all three shapes of the call tree: a list of nodes that name their children or
 * their parent, nested nodes of a CPU profile, and nested nodes of a heap profile.
 */
#include "convert/v8/profile.h"

#include <inttypes.h>

#define NO_ID UINT32_MAX /* of a node without "id" */

/* A node whose closing brace has not been read. */
struct open_node {
    uint32_t index;
    struct stz_v8_frame frame;
    size_t first_child;  /* an index into `child_ids` */
    uint32_t parent_id;  /* from "parent", or NO_ID */
    bool has_call_frame; /* a complete "callFrame" */
    bool has_children;   /* the array "children" has started */
    bool is_in_children; /* and has not ended */
};

struct decoder {
    struct stz_pool pool;
    struct stz_json_reader *json;
    struct stz_v8_tables *tables;
    struct stz_v8_profile *profile;
    STZ_VECTOR(struct open_node) open_nodes; /* outermost first */
    stz_u32_vector child_ids;                /* of the open nodes */
};

static void decoder_deinit(struct decoder *decoder)
{
    stz_pool_deinit(&decoder->pool);
}

void stz_v8_tables_deinit(struct stz_v8_tables *tables)
{
    stz_pool_deinit(&tables->pool);
}

uint32_t stz_v8_tables_read_string(struct stz_v8_tables *tables, struct stz_json_reader *json)
{
    const char *text = stz_json_read_string(json);
    uint32_t index = STZ_NO_INDEX;
    if (*text)
        stz_json_set_error(json, stz_map_intern_bytes(&tables->pool, &tables->strings, text,
                                                      strlen(text) + 1, &index));
    return index + 1;
}

const char *stz_v8_tables_get_string(const struct stz_v8_tables *tables, uint32_t id)
{
    return id ? stz_map_get_key_bytes(&tables->strings, id - 1, &(size_t){0}) : "";
}

uint32_t stz_v8_tables_intern_frame(struct stz_v8_tables *tables, struct stz_json_reader *json,
                                    struct stz_v8_frame frame)
{
    uint32_t index = STZ_NO_INDEX;
    stz_json_set_error(json, STZ_INTERN(&tables->pool, &tables->frames, &frame, &index));
    return index;
}

int64_t stz_v8_read_time(struct stz_json_reader *json)
{
    return stz_json_read_scaled(json, STZ_V8_NANOSECONDS_PER_TICK, STZ_MAX_SPAN_TIME);
}

void stz_v8_read_times(struct stz_json_reader *json, struct stz_v8_tables *tables,
                       stz_i64_vector *times)
{
    stz_json_read_scaled_array(json, STZ_V8_NANOSECONDS_PER_TICK, STZ_MAX_SPAN_TIME, &tables->pool,
                               times);
}

static uint32_t read_id(struct stz_json_reader *json)
{
    return (uint32_t)stz_json_read_integer(json, 0, NO_ID - 1);
}

/* Reads a line or column, and returns it plus `increment`, or 0 if it is negative. */
static uint32_t read_position(struct stz_json_reader *json, uint32_t increment)
{
    int64_t number = stz_json_read_integer(json, INT32_MIN, INT32_MAX);
    return number < 0 ? 0 : (uint32_t)number + increment;
}

static void read_frame_member(struct decoder *decoder, struct stz_v8_frame *frame)
{
    struct stz_json_reader *json = decoder->json;
    if (stz_json_is_key(json, "functionName"))
        frame->name = stz_v8_tables_read_string(decoder->tables, json);
    else if (stz_json_is_key(json, "url"))
        frame->url = stz_v8_tables_read_string(decoder->tables, json);
    else if (stz_json_is_key(json, "lineNumber"))
        frame->line = read_position(json, 1);
    else if (stz_json_is_key(json, "columnNumber"))
        frame->column = read_position(json, 1);
}

static void read_line_ticks(struct decoder *decoder, struct stz_v8_node *node)
{
    struct stz_json_reader *json = decoder->json;
    struct stz_v8_tables *tables = decoder->tables;
    node->first_line = tables->line_ticks.count;
    uint64_t total_count = 0;
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        uint32_t line = 0;
        for (stz_json_enter_object(json); stz_json_next_member(json);) {
            if (stz_json_is_key(json, "line"))
                line = read_position(json, 0);
            else if (stz_json_is_key(json, "ticks"))
                total_count += (uint64_t)stz_json_read_integer(json, 0, INT32_MAX);
        }
        if (total_count)
            stz_json_set_error(json,
                               STZ_PUSH(&tables->pool, &tables->line_ticks, {line, total_count}));
    }
    node->line_count = (uint32_t)(tables->line_ticks.count - node->first_line);
}

/* Enters an array, and appends its leading integers to `ids`, which is in `pool`. */
static void enter_id_array(struct stz_json_reader *json, struct stz_pool *pool, stz_u32_vector *ids)
{
    size_t count;
    const uint32_t *integers = stz_json_enter_number_array(json, &count);
    if (integers)
        stz_json_set_error(json, STZ_APPEND(pool, ids, integers, count));
}

static void read_node_member(struct decoder *decoder, struct open_node *open_node)
{
    struct stz_json_reader *json = decoder->json;
    struct stz_v8_node *node = &decoder->profile->nodes.items[open_node->index];
    if (stz_json_is_key(json, "id")) {
        node->id = read_id(json);
    } else if (stz_json_is_key(json, "callFrame")) {
        for (stz_json_enter_object(json); stz_json_next_member(json);)
            read_frame_member(decoder, &open_node->frame);
        open_node->has_call_frame = !json->has_failed;
    } else if (stz_json_is_key(json, "hitCount")) {
        node->self_weight = stz_json_read_integer(json, 0, UINT32_MAX);
    } else if (stz_json_is_key(json, "children")) {
        enter_id_array(json, &decoder->pool, &decoder->child_ids);
        open_node->has_children = open_node->is_in_children = true;
    } else if (stz_json_is_key(json, "positionTicks")) {
        read_line_ticks(decoder, node);
    } else if (stz_json_is_key(json, "parent")) {
        open_node->parent_id = read_id(json);
    } else if (stz_json_is_key(json, "selfSize")) {
        node->self_weight = stz_json_read_integer(json, 0, INT64_MAX);
        decoder->profile->is_heap = true;
    } else {
        read_frame_member(decoder, &open_node->frame);
    }
}

static struct stz_error *begin_node(struct decoder *decoder)
{
    struct stz_v8_profile *profile = decoder->profile;
    if (profile->nodes.count == STZ_MAX_ID)
        return stz_error_from_limit("the number of nodes", STZ_MAX_ID);
    stz_json_enter_object(decoder->json);
    struct open_node open_node = {(uint32_t)profile->nodes.count, .parent_id = NO_ID,
                                  .first_child = decoder->child_ids.count};
    uint32_t parent_index =
        decoder->open_nodes.count ? STZ_LAST(&decoder->open_nodes).index : STZ_NO_INDEX;
    STZ_TRY(STZ_PUSH(&decoder->tables->pool, &profile->nodes, {NO_ID, STZ_NO_INDEX, parent_index}));
    return STZ_PUSH(&decoder->pool, &decoder->open_nodes, open_node);
}

static struct stz_error *end_node(struct decoder *decoder)
{
    struct stz_v8_tables *tables = decoder->tables;
    struct stz_v8_profile *profile = decoder->profile;
    const struct open_node *open_node = &decoder->open_nodes.items[--decoder->open_nodes.count];
    struct stz_v8_node *node = &profile->nodes.items[open_node->index];
    if (!decoder->json->has_failed || open_node->has_call_frame || open_node->has_children)
        node->frame = stz_v8_tables_intern_frame(tables, decoder->json, open_node->frame);
    /* The root has no line. That is written as 0 if lines count from 1, and otherwise as -1. */
    if (open_node->index == 0 && !open_node->has_call_frame && open_node->frame.line == 1)
        tables->has_one_based_lines = true;
    if (open_node->parent_id != NO_ID)
        STZ_TRY(STZ_PUSH(&tables->pool, &profile->edges, {open_node->parent_id, node->id}));
    for (size_t i = open_node->first_child; i < decoder->child_ids.count; i++)
        STZ_TRY(STZ_PUSH(&tables->pool, &profile->edges, {node->id, decoder->child_ids.items[i]}));
    decoder->child_ids.count = open_node->first_child;
    return NULL;
}

/* Reads a node, and the nodes that are nested in it. */
static void read_subtree(struct decoder *decoder)
{
    struct stz_json_reader *json = decoder->json;
    stz_json_set_error(json, begin_node(decoder));
    while (decoder->open_nodes.count) {
        struct open_node *open_node = &STZ_LAST(&decoder->open_nodes);
        if (!open_node->is_in_children) {
            if (stz_json_next_member(json))
                read_node_member(decoder, open_node);
            else
                stz_json_set_error(json, end_node(decoder));
        } else if (!stz_json_next_element(json)) {
            open_node->is_in_children = false;
        } else if (stz_json_peek_kind(json) == STZ_JSON_OBJECT) {
            stz_json_set_error(json, begin_node(decoder));
        } else {
            uint32_t id = read_id(json);
            if (!json->has_failed)
                stz_json_set_error(json, STZ_PUSH(&decoder->pool, &decoder->child_ids, id));
        }
    }
}

/* Reads a sample, which is a node id, or in a heap profile an object that has one. */
static uint32_t read_sample(struct stz_json_reader *json)
{
    if (stz_json_peek_kind(json) != STZ_JSON_OBJECT)
        return read_id(json);
    uint32_t id = NO_ID;
    for (stz_json_enter_object(json); stz_json_next_member(json);)
        if (stz_json_is_key(json, "nodeId"))
            id = read_id(json);
    return id;
}

static void read_samples(struct stz_json_reader *json, struct stz_pool *pool,
                         stz_u32_vector *samples)
{
    for (enter_id_array(json, pool, samples); stz_json_next_element(json);) {
        uint32_t id = read_sample(json);
        if (!json->has_failed)
            stz_json_set_error(json, STZ_PUSH(pool, samples, id));
    }
}

/*
 * The first timestamp is the only precise start time. If there is one more timestamp than samples,
 * each sample has an interval; otherwise the first has none.
 */
static void convert_timestamps_to_deltas(struct stz_v8_profile *profile)
{
    int64_t *times = profile->times.items, previous_time = times[0];
    size_t skipped_count = profile->times.count == profile->samples.count + 1;
    profile->start_time = previous_time;
    profile->times.count -= skipped_count;
    for (size_t i = 0; i < profile->times.count; i++) {
        times[i] = times[i + skipped_count] - previous_time;
        previous_time += times[i];
    }
}

void stz_v8_profile_read(struct stz_v8_profile *profile, struct stz_v8_tables *tables,
                         struct stz_json_reader *json)
{
    STZ_SCOPED(decoder) decoder = {.json = json, .tables = tables, .profile = profile};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "nodes")) {
            for (stz_json_enter_array(json); stz_json_next_element(json);)
                read_subtree(&decoder);
        } else if (stz_json_is_key(json, "head")) {
            profile->is_nested = true;
            read_subtree(&decoder);
        } else if (stz_json_is_key(json, "samples")) {
            read_samples(json, &tables->pool, &profile->samples);
        } else if (stz_json_is_key(json, "timeDeltas") || stz_json_is_key(json, "timestamps")) {
            profile->has_timestamps = stz_json_is_key(json, "timestamps");
            profile->times.count = 0;
            stz_v8_read_times(json, tables, &profile->times);
        } else if (stz_json_is_key(json, "startTime")) {
            profile->start_time = stz_v8_read_time(json);
        } else if (stz_json_is_key(json, "endTime")) {
            profile->end_time = stz_v8_read_time(json);
        }
    }
    if (profile->has_timestamps && profile->times.count)
        convert_timestamps_to_deltas(profile);
    profile->is_incomplete = json->has_failed;
}

struct stz_error *stz_v8_profile_check_times(const struct stz_v8_profile *profile, uint64_t offset)
{
    if (!profile->times.count || profile->times.count == profile->samples.count)
        return NULL;
    return STZ_MALFORMED("at byte %" PRIu64 ": the length of \"%s\" is %zu: expected %zu, the "
                         "length of \"samples\"",
                         offset, profile->has_timestamps ? "timestamps" : "timeDeltas",
                         profile->times.count, profile->samples.count);
}

struct stz_error *stz_v8_profile_append_chunk(struct stz_v8_profile *profile,
                                              struct stz_v8_tables *tables,
                                              const struct stz_v8_profile *chunk)
{
    struct stz_pool *pool = &tables->pool;
    uint32_t first_index = (uint32_t)profile->nodes.count;
    STZ_EACH (node, &chunk->nodes) {
        STZ_TRY(STZ_PUSH(pool, &profile->nodes, *node));
        if (node->parent_index != STZ_NO_INDEX)
            STZ_LAST(&profile->nodes).parent_index += first_index;
    }
    STZ_TRY(STZ_APPEND(pool, &profile->edges, chunk->edges.items, chunk->edges.count));
    STZ_TRY(STZ_EXTEND(pool, &profile->lines, profile->samples.count));
    STZ_TRY(STZ_APPEND(pool, &profile->lines, chunk->lines.items,
                       STZ_MIN(chunk->lines.count, chunk->samples.count)));
    STZ_TRY(STZ_APPEND(pool, &profile->samples, chunk->samples.items, chunk->samples.count));
    STZ_TRY(STZ_APPEND(pool, &profile->times, chunk->times.items, chunk->times.count));
    return STZ_EXTEND(pool, &profile->times, profile->samples.count);
}
