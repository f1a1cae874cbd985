/* Links the nodes of a decoded profile into a tree, and writes its samples. */
#include "convert/v8/output.h"
#include "util/sort.h"

#include <inttypes.h>

/* A prime, so that its multiples modulo a smaller count visit each remainder once per cycle. */
#define LINE_STRIDE UINT64_C(2654435761)

/* What a stack walk needs of a node. It is small, so that the tree stays in cache. */
struct tree_node {
    uint64_t address; /* 0 until its first use */
    uint32_t parent;  /* an index, or STZ_NO_INDEX */
    uint32_t sample_count;
};

struct sample_writer {
    struct stz_pool pool;
    struct stz_v8_output *output;
    struct stz_v8_profile *profile;
    uint64_t thread;
    struct tree_node *tree; /* by node index */
    /* Node indices plus 1. Ids are usually consecutive, so only large ones need the map. */
    stz_u32_vector small_id_nodes; /* by id */
    struct stz_map large_ids;
    stz_u32_vector large_id_nodes; /* by index in `large_ids` */
    uint32_t root_name, idle_name; /* string ids; 0 if the file does not have the string */
    stz_id cpu_type, wall_type;
    stz_u64_vector stack; /* leaf first */
};

static void sample_writer_deinit(struct sample_writer *writer)
{
    stz_pool_deinit(&writer->pool);
}

/* Returns the index of the node `id`, or STZ_NO_INDEX. */
static uint32_t find_node(const struct sample_writer *writer, uint32_t id)
{
    if (id < writer->small_id_nodes.count)
        return writer->small_id_nodes.items[id] - 1;
    uint32_t index = STZ_FIND(&writer->large_ids, &id);
    return index == STZ_NO_INDEX ? index : writer->large_id_nodes.items[index] - 1;
}

/* Of several nodes with one id, the first applies. */
static struct stz_error *add_node_id(struct sample_writer *writer, uint32_t id, uint32_t node_index)
{
    if (find_node(writer, id) != STZ_NO_INDEX)
        return NULL;
    if (id < writer->small_id_nodes.count) {
        writer->small_id_nodes.items[id] = node_index + 1;
        return NULL;
    }
    STZ_TRY(STZ_INTERN(&writer->pool, &writer->large_ids, &id, &(uint32_t){0}));
    return STZ_PUSH(&writer->pool, &writer->large_id_nodes, node_index + 1);
}

/* Returns whether the node at `index` is V8's own, with the string id `name`. */
static bool is_special_node(const struct sample_writer *writer, uint32_t index, uint32_t name)
{
    const struct stz_v8_frame *frames =
        STZ_KEYS(&writer->output->tables->frames, struct stz_v8_frame);
    uint32_t frame = writer->profile->nodes.items[index].frame;
    return name && frame != STZ_NO_INDEX && frames[frame].name == name && !frames[frame].url;
}

static struct stz_error *link_nodes(struct sample_writer *writer)
{
    const struct stz_v8_profile *profile = writer->profile;
    STZ_TRY(STZ_NEW(&writer->pool, writer->tree, profile->nodes.count));
    STZ_TRY(STZ_EXTEND(&writer->pool, &writer->small_id_nodes, 2 * profile->nodes.count));
    for (uint32_t i = 0; i < profile->nodes.count; i++) {
        writer->tree[i].parent = profile->nodes.items[i].parent_index;
        STZ_TRY(add_node_id(writer, profile->nodes.items[i].id, i));
    }
    STZ_EACH (edge, &profile->edges) {
        uint32_t child = find_node(writer, edge->child_id);
        if (child != STZ_NO_INDEX)
            writer->tree[child].parent = find_node(writer, edge->parent_id);
    }
    return NULL;
}

/* Sets the stack of `writer` to that of the node at `index`. Adds to the sample `*flags`. */
static struct stz_error *build_stack(struct sample_writer *writer, uint32_t index, uint32_t *flags)
{
    const struct stz_v8_node *nodes = writer->profile->nodes.items;
    for (uint32_t leaf = index;; index = writer->tree[index].parent) {
        struct tree_node *node = &writer->tree[index];
        if (node->parent == STZ_NO_INDEX && is_special_node(writer, index, writer->root_name))
            return NULL;
        if (writer->stack.count == STZ_MAX_STACK_DEPTH)
            return stz_error_add_context(stz_error_from_limit("stack depth", STZ_MAX_STACK_DEPTH),
                                         "node %" PRIu32 " is too deep or in a cycle",
                                         nodes[leaf].id);
        if (!node->address)
            STZ_TRY(
                stz_v8_output_intern_frame(writer->output, nodes[index].frame, 0, &node->address));
        STZ_TRY(STZ_PUSH(&writer->pool, &writer->stack, node->address));
        if (node->parent == STZ_NO_INDEX) {
            *flags |= index ? STZ_SAMPLE_TRUNCATED : 0;
            return NULL;
        }
    }
}

/* Writes `sample` for the node at `index`, which may be STZ_NO_INDEX, and its `line` or 0. */
static struct stz_error *write_sample(struct sample_writer *writer, uint32_t index, uint32_t line,
                                      struct stz_sample *sample)
{
    struct stz_v8_output *output = writer->output;
    writer->stack.count = 0;
    if (index == STZ_NO_INDEX) {
        STZ_TRY(STZ_RESIZE(&writer->pool, &writer->stack, 1));
        STZ_TRY(stz_v8_output_intern_frame(output, STZ_NO_INDEX, 0, writer->stack.items));
    } else {
        STZ_TRY(build_stack(writer, index, &sample->context.flags));
        if (line && writer->stack.count)
            STZ_TRY(stz_v8_output_intern_frame(output, writer->profile->nodes.items[index].frame,
                                               line, writer->stack.items));
    }
    sample->context.thread = writer->thread;
    output->sample_count++;
    return stz_stack_builder_add_sample(&output->builder, writer->stack.items, writer->stack.count,
                                        sample);
}

/*
 * Returns the line of the next sample of the node at `index`, or 0. "positionTicks" has only a
 * count for each line, so the lines are interleaved in those proportions.
 */
static uint32_t select_line(struct sample_writer *writer, uint32_t index)
{
    const struct stz_v8_node *node = &writer->profile->nodes.items[index];
    if (!node->line_count)
        return 0;
    const struct stz_v8_line_ticks *lines =
        writer->output->tables->line_ticks.items + node->first_line;
    uint64_t tick = writer->tree[index].sample_count++ * LINE_STRIDE %
                    lines[node->line_count - 1].cumulative_count;
    return lines[STZ_SEARCH(i, 0, node->line_count, lines[i].cumulative_count <= tick)].line;
}

static struct stz_error *add_time_types(struct sample_writer *writer)
{
    STZ_TRY(stz_v8_output_add_value_type(writer->output, "cpu", "nanoseconds", &writer->cpu_type));
    return stz_v8_output_add_value_type(writer->output, "wall", "nanoseconds", &writer->wall_type);
}

/* Stores the values for `duration` in the node at `index` in `values`. Returns their count. */
static size_t set_time_values(const struct sample_writer *writer, uint32_t index, int64_t duration,
                              struct stz_value values[2])
{
    values[0] = (struct stz_value){writer->wall_type, duration};
    values[1] = (struct stz_value){writer->cpu_type, duration};
    return index != STZ_NO_INDEX && is_special_node(writer, index, writer->idle_name) ? 1 : 2;
}

/* Makes the times absolute. If they are not ascending, lists the samples by time in `order`. */
static struct stz_error *compute_times(struct sample_writer *writer, stz_sort_entry_vector *order)
{
    struct stz_v8_profile *profile = writer->profile;
    int64_t *times = profile->times.items, previous_time = profile->start_time;
    bool is_sorted = true;
    for (size_t i = 0; i < profile->times.count; i++) {
        times[i] += previous_time;
        if (times[i] < 0 || times[i] > STZ_MAX_TIME)
            return STZ_MALFORMED("the time of sample %zu is %" PRId64 " ns: expected 0 to %" PRId64,
                                 i, times[i], STZ_MAX_TIME);
        is_sorted &= i == 0 || times[i] >= previous_time;
        previous_time = times[i];
    }
    for (size_t i = 0; !is_sorted && i < profile->times.count; i++)
        STZ_TRY(STZ_PUSH(&writer->pool, order, {(uint64_t)times[i], i}));
    return stz_radix_sort_entries(&writer->pool, order);
}

/*
 * Returns the time from which the first sample is weighted: at most one mean interval before it.
 * V8 takes no samples while its profiler starts, which can last hundreds of intervals.
 */
static int64_t compute_start_time(const struct stz_v8_profile *profile,
                                  const stz_sort_entry_vector *order)
{
    size_t count = profile->times.count;
    if (count < 2)
        return profile->start_time;
    int64_t first_time = profile->times.items[order->count ? order->items->item : 0];
    int64_t last_time = profile->times.items[order->count ? STZ_LAST(order).item : count - 1];
    int64_t mean_interval = (last_time - first_time) / (int64_t)(count - 1);
    return STZ_MAX(profile->start_time, first_time - mean_interval);
}

/* The weight of a sample is the time since the previous one. */
static struct stz_error *write_timed_samples(struct sample_writer *writer)
{
    struct stz_v8_profile *profile = writer->profile;
    profile->times.count = STZ_MIN(profile->times.count, profile->samples.count);
    stz_sort_entry_vector order = {0};
    STZ_TRY(compute_times(writer, &order));
    STZ_TRY(add_time_types(writer));
    int64_t previous_time = compute_start_time(profile, &order);
    for (size_t rank = 0; rank < profile->times.count; rank++) {
        size_t i = order.count ? order.items[rank].item : rank;
        uint32_t index = find_node(writer, profile->samples.items[i]), line = 0;
        if (i < profile->lines.count)
            line = (uint32_t)STZ_MIN(STZ_MAX(profile->lines.items[i], 0), INT32_MAX);
        if (index == STZ_NO_INDEX)
            writer->output->unknown_node_count++;
        else if (!line)
            line = select_line(writer, index);
        struct stz_value values[2];
        struct stz_sample sample = {.time = profile->times.items[i], .values = values};
        sample.value_count =
            set_time_values(writer, index, STZ_MAX(sample.time - previous_time, 0), values);
        previous_time = sample.time;
        STZ_TRY(write_sample(writer, index, line, &sample));
    }
    return NULL;
}

/*
 * Stores the number of samples of each node in `counts`, followed by that of undefined nodes.
 * Returns their sum.
 */
static uint64_t count_samples(struct sample_writer *writer, int64_t *counts)
{
    const struct stz_v8_profile *profile = writer->profile;
    STZ_EACH (id, &profile->samples) {
        uint32_t index = find_node(writer, *id);
        counts[STZ_MIN(index, profile->nodes.count)]++;
    }
    writer->output->unknown_node_count += (uint64_t)counts[profile->nodes.count];
    uint64_t total_count = profile->samples.count;
    for (size_t i = 0; !profile->samples.count && i < profile->nodes.count; i++) {
        int64_t weight = profile->nodes.items[i].self_weight;
        counts[i] = profile->is_heap ? weight > 0 : weight;
        total_count += (uint64_t)counts[i];
    }
    return total_count;
}

/* Returns the mean sampling interval of `sample_count` samples, or 0 if it is unknown. */
static int64_t get_mean_interval(const struct stz_v8_profile *profile, uint64_t sample_count)
{
    int64_t duration = profile->end_time - profile->start_time;
    int64_t scale = profile->is_nested ? 1000000 : 1; /* that shape has these times in seconds */
    if (profile->is_heap || profile->is_incomplete || !sample_count || duration <= 0 ||
        duration > STZ_MAX_TIME / scale)
        return 0;
    return (int64_t)((uint64_t)(duration * scale) / sample_count);
}

/* Writes one record for each node that has a weight. */
static struct stz_error *write_node_totals(struct sample_writer *writer)
{
    const struct stz_v8_profile *profile = writer->profile;
    int64_t *counts;
    STZ_TRY(STZ_NEW(&writer->pool, counts, profile->nodes.count + 1));
    int64_t interval = get_mean_interval(profile, count_samples(writer, counts));
    stz_id space_type = 0, count_type;
    if (profile->is_heap)
        STZ_TRY(stz_v8_output_add_value_type(writer->output, "inuse_space", "bytes", &space_type));
    else if (interval)
        STZ_TRY(add_time_types(writer));
    STZ_TRY(stz_v8_output_add_value_type(writer->output, "samples", "count", &count_type));
    for (uint32_t i = 0; i <= profile->nodes.count; i++) {
        uint32_t index = i < profile->nodes.count ? i : STZ_NO_INDEX;
        int64_t size = space_type && index == i ? profile->nodes.items[i].self_weight : 0;
        struct stz_value values[3] = {{count_type, counts[i]}, {space_type, size}};
        struct stz_sample sample = {
            .context.flags = STZ_SAMPLE_NO_TIME, .values = values, .value_count = size ? 2 : 1};
        if (interval)
            sample.value_count += set_time_values(writer, index, counts[i] * interval, values + 1);
        if (counts[i] || size)
            STZ_TRY(write_sample(writer, index, 0, &sample));
    }
    return NULL;
}

static uint32_t find_string_id(const struct stz_v8_tables *tables, const char *text)
{
    return stz_map_find_bytes(&tables->strings, text, strlen(text) + 1) + 1;
}

struct stz_error *stz_v8_output_write_profile(struct stz_v8_output *output,
                                              struct stz_v8_profile *profile, uint64_t thread)
{
    STZ_SCOPED(sample_writer) writer = {.output = output,
                                        .profile = profile,
                                        .thread = thread,
                                        .root_name = find_string_id(output->tables, "(root)"),
                                        .idle_name = find_string_id(output->tables, "(idle)")};
    STZ_TRY(link_nodes(&writer));
    return profile->times.count && profile->samples.count ? write_timed_samples(&writer)
                                                          : write_node_totals(&writer);
}
