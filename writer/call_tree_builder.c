/*
 * Builds a call tree from fingerprints. Prefetching has two stages: a stack's map slots when it is
 * queued, and the keys that those slots refer to when the queue is flushed.
 */
#include "writer/call_tree_builder.h"

#include "util/sort.h"

/* The queue is flushed when it reaches either size. */
enum { MAX_QUEUED_STACKS = 48, MAX_QUEUED_PCS = 2048 };

/* The frames of one queued stack, leaf first. */
struct stack_frames {
    const uint64_t *pcs;
    const uint8_t *pc_kinds;
    size_t depth;
};

static stz_fingerprint generate_random_factor(struct stz_call_tree_builder *builder)
{
    stz_fingerprint factor = 0;
    for (int half = 0; half < 2; half++) {
        uint64_t mixed_counter = stz_hash_mix_word(builder->seed, ++builder->random_counter);
        factor = factor << 64 | stz_hash_mix_word(builder->seed, mixed_counter);
    }
    return factor;
}

void stz_call_tree_builder_init(struct stz_call_tree_builder *builder, struct stz_pool *pool,
                                struct stz_block *block)
{
    memset(builder, 0, sizeof *builder);
    builder->pool = pool;
    builder->block = block;
    builder->seed = stz_hash_generate_seed();
    builder->depth_factor = generate_random_factor(builder);
    builder->process_factor = generate_random_factor(builder);
}

struct stz_error *stz_call_tree_builder_reset_tree(struct stz_call_tree_builder *builder)
{
    stz_map_clear(&builder->frames);
    stz_map_clear(&builder->fingerprints);
    return STZ_RESET(builder->pool, &builder->block->nodes, 1);
}

static uint32_t hash_fingerprint(stz_fingerprint fingerprint)
{
    return (uint32_t)stz_hash_mix_word((uint64_t)fingerprint, (uint64_t)(fingerprint >> 64));
}

static stz_fingerprint compute_fingerprint(const struct stz_call_tree_builder *builder,
                                           stz_id process, struct stack_frames frames)
{
    stz_fingerprint fingerprint =
        builder->process_factor * process + builder->depth_factor * frames.depth;
    for (size_t i = 0; i < frames.depth; i++) {
        const struct stz_depth_factors *factors = &builder->factors.items[frames.depth - 1 - i];
        fingerprint += factors->pc * frames.pcs[i];
        if (__builtin_expect(frames.pc_kinds[i] != STZ_PC_RETURN, false))
            fingerprint += factors->exact;
    }
    return fingerprint;
}

/* Given the `fingerprint` of the node for `frames.pcs[index]`, returns that of its parent. */
static inline stz_fingerprint
compute_parent_fingerprint(const struct stz_call_tree_builder *builder, stz_fingerprint fingerprint,
                           struct stack_frames frames, size_t index)
{
    const struct stz_depth_factors *factors = &builder->factors.items[frames.depth - 1 - index];
    fingerprint -= factors->pc * frames.pcs[index] + builder->depth_factor;
    return frames.pc_kinds[index] == STZ_PC_RETURN ? fingerprint : fingerprint - factors->exact;
}

/* Appends a node for `frame`, whose parent is initially the root. */
static struct stz_error *append_node(struct stz_call_tree_builder *builder, struct stz_frame frame)
{
    uint32_t *frame_index = &builder->frame_hints[frame.pc % STZ_COUNT_OF(builder->frame_hints)];
    STZ_TRY(STZ_INTERN_WITH_HINT(builder->pool, &builder->frames, &frame, frame_index));
    return STZ_PUSH(builder->pool, &builder->block->nodes, {.frame = *frame_index + 1});
}

/* Adds nodes from the leaf of `stack` up to the first existing one, and sets `*leaf_node`. */
static struct stz_error *insert_stack(struct stz_call_tree_builder *builder,
                                      const struct stz_queued_stack *stack,
                                      struct stack_frames frames, uint32_t *leaf_node)
{
    struct stz_map *fingerprints = &builder->fingerprints;
    stz_call_node_vector *nodes = &builder->block->nodes;
    stz_fingerprint fingerprint = stack->fingerprint;
    /* Where the next node's index goes. It will point into `nodes`, so those must not move. */
    uint32_t *link = leaf_node;
    STZ_TRY(STZ_RESERVE(builder->pool, nodes, nodes->count + frames.depth));
    for (size_t i = 0; i < frames.depth; i++) {
        uint32_t map_index;
        STZ_TRY(stz_map_reserve_slot(builder->pool, fingerprints));
        STZ_TRY(stz_map_intern_hashed(builder->pool, fingerprints, &fingerprint, sizeof fingerprint,
                                      false, hash_fingerprint(fingerprint), &map_index));
        *link = map_index + 1;
        if (map_index + 1 < nodes->count)
            break;
        struct stz_frame frame = {frames.pcs[i], stack->process,
                                  frames.pc_kinds[i] != STZ_PC_RETURN};
        STZ_TRY(append_node(builder, frame));
        link = &STZ_LAST(nodes).parent;
        fingerprint = compute_parent_fingerprint(builder, fingerprint, frames, i);
    }
    return NULL;
}

/* Inserts all queued stacks, and sets the leaf nodes of their samples. */
static struct stz_error *flush_queue(struct stz_call_tree_builder *builder)
{
    STZ_EACH (stack, &builder->queued_stacks)
        for (size_t i = 0; i < STZ_PREFETCHED_NODE_COUNT; i++)
            stz_map_prefetch_key(&builder->fingerprints, stack->hashes[i],
                                 sizeof stack->fingerprint);
    struct stack_frames frames = {builder->queued_pcs.items, builder->queued_pc_kinds.items};
    size_t sample_index = builder->block->samples.count - builder->queued_stacks.count;
    STZ_EACH (stack, &builder->queued_stacks) {
        frames.depth = stack->depth;
        STZ_TRY(insert_stack(builder, stack, frames,
                             &builder->block->samples.items[sample_index++].node));
        frames.pcs += frames.depth;
        frames.pc_kinds += frames.depth;
    }
    builder->queued_pcs.count = builder->queued_pc_kinds.count = builder->queued_stacks.count = 0;
    return NULL;
}

/* Copies the pcs of `sample` and their explicit or default kinds into the queue, as `*frames`. */
static struct stz_error *enqueue_frames(struct stz_call_tree_builder *builder,
                                        const struct stz_sample *sample,
                                        struct stack_frames *frames)
{
    stz_u64_vector *pcs = &builder->queued_pcs;
    stz_byte_vector *pc_kinds = &builder->queued_pc_kinds;
    size_t start = pcs->count;
    STZ_TRY(STZ_APPEND(builder->pool, pcs, sample->pcs, sample->depth));
    if (sample->pc_kinds) {
        STZ_TRY(STZ_APPEND(builder->pool, pc_kinds, sample->pc_kinds, sample->depth));
    } else {
        STZ_TRY(STZ_EXTEND(builder->pool, pc_kinds, pcs->count)); /* 0 is STZ_PC_RETURN */
        if (sample->depth &&
            !(sample->context.flags & (STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_ALLOCATION)))
            pc_kinds->items[start] = STZ_PC_EXACT;
    }
    *frames = (struct stack_frames){pcs->items + start, pc_kinds->items + start, sample->depth};
    return NULL;
}

struct stz_error *stz_call_tree_builder_add_stack(struct stz_call_tree_builder *builder,
                                                  const struct stz_sample *sample)
{
    while (builder->factors.count < sample->depth) {
        stz_fingerprint pc_factor = generate_random_factor(builder);
        STZ_TRY(STZ_PUSH(builder->pool, &builder->factors,
                         {pc_factor, generate_random_factor(builder)}));
    }
    struct stack_frames frames;
    STZ_TRY(enqueue_frames(builder, sample, &frames));
    STZ_TRY(STZ_RESIZE(builder->pool, &builder->queued_stacks, builder->queued_stacks.count + 1));
    stz_id process = sample->context.process;
    stz_fingerprint fingerprint = compute_fingerprint(builder, process, frames);
    struct stz_queued_stack *stack = &STZ_LAST(&builder->queued_stacks);
    *stack = (struct stz_queued_stack){fingerprint, {0}, (uint32_t)frames.depth, process};
    for (size_t i = 0; i < STZ_MIN(frames.depth, STZ_PREFETCHED_NODE_COUNT); i++) {
        stack->hashes[i] = hash_fingerprint(fingerprint);
        stz_map_prefetch_slot(&builder->fingerprints, stack->hashes[i]);
        fingerprint = compute_parent_fingerprint(builder, fingerprint, frames, i);
    }
    bool is_queue_full = builder->queued_stacks.count == MAX_QUEUED_STACKS ||
                         builder->queued_pcs.count >= MAX_QUEUED_PCS;
    return is_queue_full ? flush_queue(builder) : NULL;
}

struct stz_error *stz_call_tree_builder_finish_tree(struct stz_call_tree_builder *builder)
{
    STZ_TRY(flush_queue(builder));
    STZ_SCOPED(stz_pool) pool = {.allocator = builder->pool->allocator};
    const struct stz_frame *frames = STZ_KEYS(&builder->frames, struct stz_frame);
    stz_sort_entry_vector sorted = {0};
    STZ_TRY(STZ_RESIZE(&pool, &sorted, builder->frames.count));
    for (size_t i = 0; i < sorted.count; i++)
        sorted.items[i] = (struct stz_sort_entry){frames[i].pc, i};
    STZ_TRY(stz_radix_sort_entries(&pool, &sorted));
    STZ_EACH (entry, &sorted)
        entry->key = frames[entry->item].process;
    STZ_TRY(stz_radix_sort_entries(&pool, &sorted));

    struct stz_block *block = builder->block;
    uint32_t *sorted_indices; /* by the frame index that the nodes have so far */
    STZ_TRY(STZ_NEW(&pool, sorted_indices, sorted.count + 1));
    STZ_TRY(STZ_RESET(builder->pool, &block->frames, sorted.count + 1));
    for (uint32_t i = 0; i < sorted.count; i++) {
        block->frames.items[i + 1] = frames[sorted.items[i].item];
        sorted_indices[sorted.items[i].item + 1] = i + 1;
    }
    STZ_EACH (node, &block->nodes)
        node->frame = sorted_indices[node->frame];
    return NULL;
}
