/*
 * The stacks report: interns the stacks of all blocks by location, and sums the values of each
 * distinct pair of a stack and a context. Stacks are stored as a call tree, and expanded to arrays
 * one at a time.
 */
#include "analysis/aggregate/stack_interner.h"
#include "analysis/scan/preorder.h"
#include "analysis/scan/scan.h"
#include "util/sort.h"

enum {
    /* The pipeline can add [Truncated], a recovered caller, and an exit node or [No stack]. */
    MAX_DEPTH = STZ_MAX_STACK_DEPTH + 3,
    PREFETCH_DISTANCE = 16, /* in stacks */
    MAX_INITIAL_SUM_COUNT = 2 << 20,
    BATCH_SIZE = 64, /* in samples */
};

struct stack_key {
    uint32_t leaf;          /* a node of the interner */
    uint32_t context_index; /* in stz_stacks.contexts */
};

/* The stack that was returned last, leaf first, from `start` to index MAX_DEPTH of each array. */
struct expanded_stack {
    uint32_t *location_indices;
    uint32_t *nodes; /* has the root, 0, at index MAX_DEPTH */
    size_t start;
};

struct stz_stacks {
    struct stz_pool pool;
    struct stz_stacks_options options;
    struct stz_totals totals;

    /* A node's `frame` is a location ID during the scan, and then an index into `locations`. */
    struct stz_stack_interner interner;
    STZ_VECTOR(struct stz_location) locations;
    struct stz_map contexts; /* of stz_context */
    struct stz_map keys;     /* of stack_key */
    size_t value_count;      /* 0 without `all_values` */
    /* For each key: its weight, `value_count` values, and with `live_values` as many live ones. */
    stz_i64_vector sums;
    int64_t absolute_value_sums[STZ_MAX_VALUE_TYPES + 1]; /* by value; for overflow checks */
    /* With `list_samples`. A `stack_index` is the index of a key until the stacks are sorted. */
    STZ_VECTOR(struct stz_stack_sample) samples;
    stz_i64_vector sample_values; /* with `list_samples`: `value_count` amounts for each sample */

    stz_u32_vector key_order; /* the indices of the keys, in the preorder of their leaves */
    struct expanded_stack current_stack;
};

/* Describes the thread's current block. */
struct thread_state {
    struct stz_hashed_block hashed_block;
    stz_u32_vector context_indices; /* by block context: its index in stz_stacks.contexts */
    STZ_VECTOR(struct stz_value_reader) value_readers; /* by block context, then by value */
};

static size_t get_sums_per_stack(const struct stz_stacks *stacks)
{
    return 1 + stacks->value_count * (stacks->options.live_values ? 2 : 1);
}

static struct stz_error *process_block(const void *context, const struct stz_scan_thread *thread,
                                       const struct stz_block_result *result)
{
    const struct stz_stacks *stacks = context;
    struct thread_state *state = thread->state;
    state->value_readers.count = 0;
    STZ_EACH (block_context, &result->block->contexts) {
        for (size_t i = 0; i < stacks->value_count; i++) {
            struct stz_value_reader reader =
                stz_value_table_find_reader(result->input->value_table, i, result->block,
                                            result->value_type_ids, block_context);
            STZ_TRY(STZ_PUSH(thread->workspace->pool, &state->value_readers, reader));
        }
    }
    return stz_stack_interner_hash_block(&stacks->interner, result, result->location_ids,
                                         thread->workspace, &state->hashed_block);
}

/* Fills `context_indices`, which grows in `thread_pool`, for the selected contexts of `result`. */
static struct stz_error *intern_contexts(struct stz_stacks *stacks,
                                         const struct stz_block_result *result,
                                         struct stz_pool *thread_pool,
                                         stz_u32_vector *context_indices)
{
    STZ_TRY(STZ_RESIZE(thread_pool, context_indices, result->block->contexts.count));
    for (size_t i = 0; i < context_indices->count; i++) {
        struct stz_context context = {0};
        if (stacks->options.by_context)
            context = result->block->contexts.items[i].context;
        if (result->context_matches[i].is_selected)
            STZ_TRY(
                STZ_INTERN(&stacks->pool, &stacks->contexts, &context, &context_indices->items[i]));
    }
    return NULL;
}

/* Adds each value of `sample` to `value_sums`, and to the live sums after them if it is live. */
static struct stz_error *add_sample_values(struct stz_stacks *stacks,
                                           const struct thread_state *state,
                                           const struct stz_block_result *result,
                                           const struct stz_selected_sample *sample,
                                           int64_t *value_sums)
{
    size_t value_count = stacks->value_count;
    size_t first_reader = stz_block_result_get_context_index(result, sample) * value_count;
    uint64_t serial =
        stz_block_get_column_value(result->block, STZ_COLUMN_ALLOCATION_SERIAL, sample->index);
    bool is_live = stacks->options.live_values && serial &&
                   stz_live_set_contains_allocation(
                       result->input->live_set,
                       stz_scan_get_sample_context(result->block, sample->index)->process, serial);
    for (size_t i = 0; i < value_count; i++) {
        int64_t amount;
        STZ_TRY(stz_value_reader_compute_weight(state->value_readers.items[first_reader + i],
                                                sample->index, &amount));
        STZ_TRY(stz_weight_add_absolute_value(&stacks->absolute_value_sums[i], amount));
        if (stacks->options.list_samples)
            STZ_TRY(STZ_PUSH(&stacks->pool, &stacks->sample_values, amount));
        value_sums[i] += amount;
        if (is_live)
            value_sums[value_count + i] += amount;
    }
    return NULL;
}

/*
 * Interns up to BATCH_SIZE keys. Each step runs for all keys before the next, so that their cache
 * misses overlap. New memory costs more than longer probe sequences do, so the map is filled to
 * 3/4.
 */
static struct stz_error *intern_keys(struct stz_stacks *stacks, const struct stack_key *keys,
                                     size_t key_count, uint32_t *key_indices)
{
    struct stz_map *map = &stacks->keys;
    uint32_t hashes[BATCH_SIZE];
    while (map->count + key_count > map->mask / 4 * 3)
        STZ_TRY(stz_map_grow(&stacks->pool, map));
    for (size_t i = 0; i < key_count; i++) {
        hashes[i] = stz_map_hash_key(map, &keys[i], sizeof *keys);
        stz_map_prefetch_slot(map, hashes[i]);
    }
    for (size_t i = 0; i < key_count; i++)
        stz_map_prefetch_key(map, hashes[i], sizeof *keys);
    for (size_t i = 0; i < key_count; i++)
        STZ_TRY(stz_map_intern_hashed(&stacks->pool, map, &keys[i], sizeof *keys, false, hashes[i],
                                      &key_indices[i]));
    return NULL;
}

static struct stz_error *append_samples(struct stz_stacks *stacks,
                                        const struct stz_block_result *result,
                                        const struct stz_selected_sample *samples,
                                        size_t sample_count, const uint32_t *key_indices)
{
    for (size_t i = 0; i < sample_count; i++) {
        uint32_t flags = stz_scan_get_sample_context(result->block, samples[i].index)->flags;
        struct stz_stack_sample sample = {.weight =
                                              stz_block_result_get_weight(result, &samples[i]),
                                          .stack_index = key_indices[i]};
        if (!(flags & STZ_SAMPLE_NO_TIME))
            sample.time = stz_scan_get_sample_time(result->block, samples[i].index);
        STZ_TRY(STZ_PUSH(&stacks->pool, &stacks->samples, sample));
    }
    return NULL;
}

static struct stz_error *add_sample_batch(struct stz_stacks *stacks,
                                          const struct thread_state *state,
                                          const struct stz_block_result *result,
                                          const struct stz_selected_sample *samples,
                                          size_t sample_count)
{
    struct stack_key keys[BATCH_SIZE];
    uint32_t key_indices[BATCH_SIZE];
    size_t stride = get_sums_per_stack(stacks);
    for (size_t i = 0; i < sample_count; i++)
        keys[i] = (struct stack_key){
            state->hashed_block.interned_nodes[samples[i].leaf],
            state->context_indices.items[stz_block_result_get_context_index(result, &samples[i])]};
    STZ_TRY(intern_keys(stacks, keys, sample_count, key_indices));
    STZ_TRY(STZ_EXTEND(&stacks->pool, &stacks->sums, stacks->keys.count * stride));
    int64_t *sums = stacks->sums.items;
    for (size_t i = 0; i < sample_count; i++)
        sums[key_indices[i] * stride] += stz_block_result_get_weight(result, &samples[i]);
    for (size_t i = 0; i < sample_count; i++)
        STZ_TRY(add_sample_values(stacks, state, result, &samples[i],
                                  &sums[key_indices[i] * stride + 1]));
    return stacks->options.list_samples
               ? append_samples(stacks, result, samples, sample_count, key_indices)
               : NULL;
}

static struct stz_error *merge_block(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result)
{
    struct stz_stacks *stacks = context;
    struct thread_state *state = thread->state;
    STZ_TRY(stz_stack_interner_add_block(&stacks->interner, result, &state->hashed_block));
    STZ_TRY(intern_contexts(stacks, result, thread->workspace->pool, &state->context_indices));
    /* Reserved pages cost nothing until touched, whereas growing leaves touched pages behind. */
    uint64_t max_sum_count = result->input->total_sample_count * get_sums_per_stack(stacks);
    STZ_TRY(
        STZ_RESERVE(&stacks->pool, &stacks->sums, STZ_MIN(max_sum_count, MAX_INITIAL_SUM_COUNT)));
    for (size_t first = 0; first < result->sample_count; first += BATCH_SIZE)
        STZ_TRY(add_sample_batch(stacks, state, result, result->samples + first,
                                 STZ_MIN(result->sample_count - first, BATCH_SIZE)));
    stz_hashed_block_release_scratch(&state->hashed_block);
    return NULL;
}

/* Fills `stacks->locations`, and replaces each node's location ID with an index into it. */
static struct stz_error *collect_locations(struct stz_stacks *stacks,
                                           struct stz_location_table *table)
{
    struct stz_call_node *nodes = stacks->interner.nodes.items;
    uint32_t *index_by_id; /* the index plus 1; 0 until the location is added */
    STZ_TRY(STZ_NEW(&stacks->pool, index_by_id, table->records.count));
    for (size_t node = 1; node < stacks->interner.nodes.count; node++) {
        uint32_t id = nodes[node].frame;
        if (!index_by_id[id]) {
            struct stz_location location;
            STZ_TRY(stz_location_table_describe_location(table, id, &stacks->pool, &location));
            STZ_TRY(STZ_PUSH(&stacks->pool, &stacks->locations, location));
            index_by_id[id] = (uint32_t)stacks->locations.count;
        }
        nodes[node].frame = index_by_id[id] - 1;
    }
    return NULL;
}

/* Renumbers the keys' leaves with `new_node_indices`, which starts at node 1, and sorts by them. */
static struct stz_error *sort_keys_by_leaf(struct stz_stacks *stacks,
                                           const uint32_t *new_node_indices)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = stacks->pool.allocator};
    struct stack_key *keys = (void *)stacks->keys.keys.items;
    stz_u32_vector leaves = {0};
    STZ_TRY(STZ_RESIZE(&temporary_pool, &leaves, stacks->keys.count));
    for (size_t i = 0; i < leaves.count; i++)
        leaves.items[i] = keys[i].leaf = new_node_indices[keys[i].leaf - 1];
    return stz_counting_sort_indices(&stacks->pool, &leaves, stacks->interner.nodes.count,
                                     &stacks->key_order);
}

/* Replaces the key index of each listed sample with the index of its sorted stack. */
static struct stz_error *renumber_samples(struct stz_stacks *stacks)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = stacks->pool.allocator};
    stz_u32_vector stack_indices = {0}; /* by key index */
    STZ_TRY(STZ_RESIZE(&temporary_pool, &stack_indices, stacks->key_order.count));
    for (size_t i = 0; i < stack_indices.count; i++)
        stack_indices.items[stacks->key_order.items[i]] = (uint32_t)i;
    STZ_EACH (sample, &stacks->samples)
        sample->stack_index = stack_indices.items[sample->stack_index];
    return NULL;
}

/*
 * Sorts the stacks in preorder. Consecutive stacks then share most of their frames, which makes
 * them fast to expand and to compress. Both hash indexes are freed first, to lower the peak memory.
 */
static struct stz_error *sort_stacks(struct stz_stacks *stacks)
{
    struct stz_pool *pool = &stacks->pool;
    stz_stack_interner_free_index(&stacks->interner);
    stz_pool_free(pool, STZ_MOVE(stacks->keys.slots));
    stz_u32_vector new_node_indices = {0};
    STZ_TRY(stz_call_tree_sort_in_preorder(pool, &stacks->interner.nodes, 1, &new_node_indices));
    STZ_TRY(sort_keys_by_leaf(stacks, new_node_indices.items));
    stz_pool_free(pool, new_node_indices.items);
    return stacks->samples.count ? renumber_samples(stacks) : NULL;
}

/* The arrays are not zeroed, so that only the pages of the deepest stack are touched. */
static struct stz_error *init_expanded_stack(struct expanded_stack *stack, struct stz_pool *pool)
{
    uint32_t *arrays = stz_pool_resize(pool, NULL, 2 * MAX_DEPTH + 1, sizeof *arrays);
    STZ_TRY(stz_check_allocation(arrays));
    *stack = (struct expanded_stack){arrays, arrays + MAX_DEPTH, .start = MAX_DEPTH};
    stack->nodes[MAX_DEPTH] = 0;
    return NULL;
}

void stz_stacks_destroy(struct stz_stacks *stacks)
{
    if (stacks)
        stz_pool_deinit(&stacks->pool);
}

struct stz_error *stz_stacks_create(struct stz_profile *profile,
                                    const struct stz_stacks_options *user_options,
                                    struct stz_stacks **created_stacks)
{
    STZ_AUTO(stz_stacks) *stacks = STZ_CREATE_OWNER(profile->pool.allocator, struct stz_stacks);
    STZ_TRY(stz_check_allocation(stacks));
    const struct stz_stacks_options *options = &stacks->options;
    STZ_TRY(stz_options_copy_sized(user_options, &stacks->options, sizeof stacks->options));
    if (options->live_values && !options->all_values)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "stz_stacks_options.live_values needs all values, but all_values is false");
    if (options->live_values)
        STZ_TRY(stz_live_set_build_once(&profile->pool, profile->reader, profile->window.last,
                                        &profile->live_set));
    stacks->value_count = options->all_values ? profile->value_table.count : 0;
    STZ_TRY(stz_stack_interner_init(&stacks->interner, &stacks->pool));

    struct stz_scan scan = {
        .options = {.needs_times = options->list_samples,
                    .keep_samples_without_value = options->all_values,
                    .drop_zero_weight = !options->all_values,
                    .distinct_addresses = true},
        .context = stacks,
        .thread_state_size = sizeof(struct thread_state),
        .process_block = process_block,
        .merge_block = merge_block,
    };
    STZ_TRY(stz_scan_blocks(profile, &scan, &stacks->totals));
    STZ_TRY(collect_locations(stacks, &profile->location_table));
    STZ_TRY(sort_stacks(stacks));
    STZ_TRY(init_expanded_stack(&stacks->current_stack, &stacks->pool));
    *created_stacks = STZ_MOVE(stacks);
    return NULL;
}

const struct stz_totals *stz_stacks_totals(const struct stz_stacks *stacks)
{
    return &stacks->totals;
}

size_t stz_stacks_locations(const struct stz_stacks *stacks, const struct stz_location **locations)
{
    *locations = stacks->locations.items;
    return stacks->locations.count;
}

size_t stz_stacks_get_samples(const struct stz_stacks *stacks,
                              const struct stz_stack_sample **samples)
{
    *samples = stacks->samples.items;
    return stacks->samples.count;
}

const int64_t *stz_stacks_get_sample_values(const struct stz_stacks *stacks, size_t index)
{
    return stacks->value_count ? stacks->sample_values.items + index * stacks->value_count : NULL;
}

size_t stz_stacks_count(const struct stz_stacks *stacks)
{
    return stacks->keys.count;
}

/*
 * Replaces `stack` with the stack of `leaf` in `tree`. Rewrites only the frames below the common
 * ancestor of the two, and returns the depth of that ancestor.
 */
static size_t expand_stack(struct expanded_stack *stack, const struct stz_call_node *tree,
                           uint32_t leaf)
{
    /* A parent's index is less than its child's, so move up the side that has the larger index. */
    size_t shared_start = stack->start, new_frame_count = 0;
    for (uint32_t node = leaf; node != stack->nodes[shared_start];) {
        if (node < stack->nodes[shared_start]) {
            shared_start++;
        } else {
            node = tree[node].parent;
            new_frame_count++;
        }
    }
    stack->start = shared_start - new_frame_count;
    uint32_t node = leaf;
    for (size_t i = stack->start; i < shared_start; i++, node = tree[node].parent) {
        stack->nodes[i] = node;
        stack->location_indices[i] = tree[node].frame;
    }
    return MAX_DEPTH - shared_start;
}

struct stz_stack stz_stacks_get(struct stz_stacks *stacks, size_t index)
{
    const struct stack_key *keys = STZ_KEYS(&stacks->keys, struct stack_key);
    size_t stride = get_sums_per_stack(stacks);
    if (index + PREFETCH_DISTANCE < stacks->key_order.count) {
        size_t later_key_index = stacks->key_order.items[index + PREFETCH_DISTANCE];
        __builtin_prefetch(&keys[later_key_index]);
        __builtin_prefetch(&stacks->sums.items[later_key_index * stride]);
    }
    size_t key_index = stacks->key_order.items[index];
    struct stack_key key = keys[key_index];
    struct expanded_stack *stack = &stacks->current_stack;
    size_t shared_depth = expand_stack(stack, stacks->interner.nodes.items, key.leaf);
    const int64_t *sums = &stacks->sums.items[key_index * stride];
    return (struct stz_stack){
        .locations = stack->location_indices + stack->start,
        .depth = MAX_DEPTH - stack->start,
        .shared_depth = index ? shared_depth : 0,
        .context = &STZ_KEYS(&stacks->contexts, struct stz_context)[key.context_index],
        .context_index = key.context_index,
        .weight = sums[0],
        .values = stacks->options.all_values ? sums + 1 : NULL,
        .live_values = stacks->options.live_values ? sums + 1 + stacks->value_count : NULL,
    };
}
