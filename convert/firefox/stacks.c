/* Consecutive samples share most of their stacks, so only the frames that differ are replaced. */
#include "convert/firefox/stacks.h"

#include <inttypes.h>

void stz_firefox_stacks_deinit(struct stz_firefox_stacks *stacks)
{
    stz_pool_deinit(&stacks->pool);
}

/* Replaces `*row` with its parent, or with STZ_NO_INDEX at a root. Fails unless that precedes it.
 */
static struct stz_error *move_to_parent(const struct stz_firefox_tables *tables, uint32_t *row)
{
    uint32_t parent = stz_firefox_tables_get_integer(tables, STZ_FIREFOX_STACK_PREFIX, *row);
    uint32_t distance =
        stz_firefox_tables_get_integer(tables, STZ_FIREFOX_STACK_PREFIX_OFFSET, *row);
    if (distance != STZ_NO_INDEX && distance > *row)
        return STZ_MALFORMED("the \"prefixOffset\" of stack %" PRIu32 " is %" PRIu32
                             ": expected at most %" PRIu32,
                             *row, distance, *row);
    if (distance != STZ_NO_INDEX)
        parent = distance ? *row - distance : STZ_NO_INDEX;
    if (parent != STZ_NO_INDEX && parent >= *row)
        return STZ_MALFORMED("the \"prefix\" of stack %" PRIu32 " is %" PRIu32
                             ": expected an earlier stack",
                             *row, parent);
    *row = parent;
    return NULL;
}

/* Fills `stacks->nodes` with the rows of `tables` that have both a frame and a parent. */
static struct stz_error *read_nodes(struct stz_firefox_stacks *stacks,
                                    const struct stz_firefox_tables *tables)
{
    const stz_u32_vector *columns = tables->integers;
    size_t count = STZ_MIN(columns[STZ_FIREFOX_STACK_FRAME].count,
                           STZ_MAX(columns[STZ_FIREFOX_STACK_PREFIX].count,
                                   columns[STZ_FIREFOX_STACK_PREFIX_OFFSET].count));
    STZ_TRY(STZ_RESIZE(&stacks->pool, &stacks->nodes, count));
    for (size_t row = 0; row < count; row++) {
        struct stz_firefox_stack_node *node = &stacks->nodes.items[row];
        *node = (struct stz_firefox_stack_node){(uint32_t)row,
                                                columns[STZ_FIREFOX_STACK_FRAME].items[row]};
        STZ_TRY(move_to_parent(tables, &node->parent));
    }
    return NULL;
}

struct stz_error *stz_firefox_stacks_begin_thread(struct stz_firefox_stacks *stacks,
                                                  const struct stz_firefox_frames *frames)
{
    struct stz_pool *pool = &stacks->pool;
    if (!stacks->rows) {
        stacks->addresses = stz_pool_resize(pool, NULL, STZ_MAX_STACK_DEPTH, sizeof(uint64_t));
        STZ_TRY(stz_check_allocation(stacks->addresses));
        stacks->rows =
            stz_pool_resize(pool, NULL, (size_t)2 * STZ_MAX_STACK_DEPTH, sizeof(uint32_t));
        STZ_TRY(stz_check_allocation(stacks->rows));
        stacks->new_rows = stacks->rows + STZ_MAX_STACK_DEPTH;
    }
    if (frames->tables != stacks->frames.tables)
        STZ_TRY(read_nodes(stacks, frames->tables));
    stacks->generation +=
        frames->tables != stacks->frames.tables || frames->builder->process != stacks->process;
    stacks->frames = *frames;
    stacks->process = frames->builder->process;
    stacks->start = STZ_MAX_STACK_DEPTH;
    const stz_u32_vector *columns = frames->tables->integers;
    return STZ_EXTEND(pool, &stacks->cached_frames,
                      STZ_MAX(columns[STZ_FIREFOX_FRAME_LOCATION].count,
                              columns[STZ_FIREFOX_FRAME_FUNCTION].count));
}

/* Stores the address of `frame` in `*address` and in the cache. */
static struct stz_error *cache_frame(struct stz_firefox_stacks *stacks, uint32_t frame,
                                     bool is_caller, uint64_t *address)
{
    STZ_TRY(stz_firefox_frames_intern_frame(&stacks->frames, frame, is_caller, address));
    if (frame >= stacks->cached_frames.count)
        return NULL;
    struct stz_firefox_cached_frame *cached = &stacks->cached_frames.items[frame];
    if (cached->generation != stacks->generation)
        *cached = (struct stz_firefox_cached_frame){stacks->generation};
    cached->addresses[is_caller] = *address;
    return NULL;
}

/* Sets the addresses of the latest stack from its leaf up to the index `end`. */
static struct stz_error *set_addresses(struct stz_firefox_stacks *stacks, size_t end)
{
    const struct stz_firefox_cached_frame *cache = stacks->cached_frames.items;
    const struct stz_firefox_stack_node *nodes = stacks->nodes.items;
    const uint32_t *rows = stacks->rows, generation = stacks->generation;
    const size_t start = stacks->start, frame_count = stacks->cached_frames.count;
    uint64_t *addresses = stacks->addresses;
    for (size_t i = start; i < end; i++) {
        uint32_t frame = nodes[rows[i]].frame;
        bool is_cached = frame < frame_count && cache[frame].generation == generation;
        addresses[i] = is_cached ? cache[frame].addresses[i > start] : 0;
        if (!addresses[i])
            STZ_TRY(cache_frame(stacks, frame, i > start, &addresses[i]));
    }
    return NULL;
}

/* Replaces the latest stack with the one at `row`. */
static struct stz_error *expand_stack(struct stz_firefox_stacks *stacks, uint32_t row)
{
    const struct stz_firefox_stack_node *nodes = stacks->nodes.items;
    uint32_t *rows = stacks->rows, *new_rows = stacks->new_rows;
    size_t shared_start = stacks->start, new_count = 0;
    /* A parent precedes its children, so move up the side that has the larger index. */
    for (; row != STZ_NO_INDEX; row = nodes[row].parent) {
        while (shared_start < STZ_MAX_STACK_DEPTH && rows[shared_start] > row)
            shared_start++;
        if (shared_start < STZ_MAX_STACK_DEPTH && rows[shared_start] == row)
            break;
        if (new_count == STZ_MAX_STACK_DEPTH)
            return stz_error_from_limit("stack depth", STZ_MAX_STACK_DEPTH);
        new_rows[new_count++] = row;
    }
    if (row == STZ_NO_INDEX)
        shared_start = STZ_MAX_STACK_DEPTH;
    if (new_count > shared_start)
        return stz_error_from_limit("stack depth", STZ_MAX_STACK_DEPTH);
    stacks->start = shared_start - new_count;
    memcpy(rows + stacks->start, new_rows, new_count * sizeof *rows);
    /* The innermost shared frame may have changed between a leaf and a caller. */
    return set_addresses(stacks, STZ_MIN(shared_start + 1, (size_t)STZ_MAX_STACK_DEPTH));
}

struct stz_error *stz_firefox_stacks_add_sample(struct stz_firefox_stacks *stacks, uint32_t row,
                                                struct stz_sample *sample)
{
    size_t row_count = stacks->nodes.count;
    sample->context.flags &= ~(uint32_t)STZ_SAMPLE_TRUNCATED;
    if (row != STZ_NO_INDEX && row >= row_count) {
        STZ_TRY(stz_firefox_frames_check_index(&stacks->frames, "a sample's \"stack\"", row,
                                               row_count));
        sample->context.flags |= STZ_SAMPLE_TRUNCATED;
        row = STZ_NO_INDEX;
    }
    STZ_TRY(expand_stack(stacks, row));
    return stz_stack_builder_add_sample(stacks->frames.builder, stacks->addresses + stacks->start,
                                        STZ_MAX_STACK_DEPTH - stacks->start, sample);
}
