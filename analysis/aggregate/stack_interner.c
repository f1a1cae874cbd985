/* Hashes the stacks of a block, and inserts them into the interner's open-addressing index. */
#include "analysis/aggregate/stack_interner.h"

enum {
    PREFETCH_DISTANCE = 24, /* in nodes */
    MIN_SLOT_COUNT = 1024,
    /* The first block reserves memory for the entire scan, up to these limits. */
    MAX_INITIAL_NODE_COUNT = 1 << 22,
    MAX_INITIAL_SLOT_COUNT = 1 << 19,
    BLOCK_NODES_PER_INITIAL_SLOT = 3, /* many block nodes turn out to be duplicates */
};

struct stz_error *stz_stack_interner_init(struct stz_stack_interner *interner,
                                          struct stz_pool *pool)
{
    *interner = (struct stz_stack_interner){.pool = pool, .hash_seed = stz_hash_generate_seed()};
    return STZ_PUSH(pool, &interner->nodes, {0, STZ_NO_INDEX});
}

void stz_stack_interner_free_index(struct stz_stack_interner *interner)
{
    stz_pool_free(interner->pool, interner->slots.items);
    interner->slots = (stz_u32_vector){0};
}

/* It is a bijection of `parent_hash`; otherwise a deep recursion could enter a short cycle. */
static inline uint32_t extend_hash(uint64_t seed, uint32_t parent_hash, uint32_t frame_id)
{
    uint32_t product =
        (parent_hash ^ (uint32_t)stz_hash_mix_word(seed, frame_id)) * UINT32_C(0x9e3779b1);
    return product ^ product >> 16;
}

/* Sets `is_used`, by node, to whether the node is in the stack of a selected sample. */
static void mark_used_nodes(const struct stz_block_result *result, uint32_t *is_used)
{
    const struct stz_call_node *nodes = result->nodes;
    memset(is_used, 0, result->node_count * sizeof *is_used);
    for (size_t i = 0; i < result->sample_count; i++)
        is_used[result->samples[i].leaf] = true;
    for (size_t node = result->node_count; node-- > 1;)
        is_used[nodes[node].parent] |= is_used[node];
}

struct stz_error *stz_stack_interner_hash_block(const struct stz_stack_interner *interner,
                                                const struct stz_block_result *result,
                                                const uint32_t *frame_ids,
                                                const struct stz_scan_workspace *workspace,
                                                struct stz_hashed_block *block)
{
    /* The hashes are padded with zeros, so that prefetching needs no bounds check. */
    size_t node_count = result->node_count, padding_count = 2 * PREFETCH_DISTANCE;
    uint32_t *node_frame_ids;
    STZ_TRY(STZ_WORKSPACE_ACQUIRE_ARRAY(workspace, node_frame_ids, 2 * node_count + padding_count));
    uint32_t *hashes = node_frame_ids + node_count;
    memset(hashes + node_count, 0, padding_count * sizeof *hashes);
    *block = (struct stz_hashed_block){workspace->scratch, node_frame_ids, {hashes}};

    /* Each flag is read just before the node's frame ID overwrites it. */
    uint32_t *is_used = node_frame_ids;
    mark_used_nodes(result, is_used);

    const struct stz_call_node *nodes = result->nodes;
    const struct stz_symbol_sequence *sequences = result->sequences;
    uint64_t seed = interner->hash_seed;
    hashes[0] = 0;
    for (size_t node = 1; node < node_count; node++) {
        uint32_t frame_index = nodes[node].frame, frame_id = frame_ids[frame_index];
        uint32_t parent_hash = hashes[nodes[node].parent];
        bool is_included = is_used[node] && sequences[frame_index].entry_count;
        node_frame_ids[node] = is_included ? frame_id : STZ_NO_INDEX;
        hashes[node] = is_included ? extend_hash(seed, parent_hash, frame_id) : parent_hash;
    }
    return NULL;
}

void stz_hashed_block_release_scratch(struct stz_hashed_block *block)
{
    stz_scratch_release(block->scratch);
    *block = (struct stz_hashed_block){0};
}

/* Replaces the index with one of `slot_count` slots. Hashes are not stored, so it rehashes. */
static struct stz_error *rebuild_index(struct stz_stack_interner *interner, size_t slot_count)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = interner->pool->allocator};
    stz_stack_interner_free_index(interner);
    STZ_TRY(STZ_RESET(interner->pool, &interner->slots, slot_count));
    uint32_t *hashes, *slots = interner->slots.items, mask = (uint32_t)slot_count - 1;
    STZ_TRY(STZ_NEW(&temporary_pool, hashes, interner->nodes.count));
    const struct stz_call_node *nodes = interner->nodes.items;
    for (size_t node = 1; node < interner->nodes.count; node++)
        hashes[node] =
            extend_hash(interner->hash_seed, hashes[nodes[node].parent], nodes[node].frame);
    for (uint32_t node = 1; node < interner->nodes.count; node++) {
        uint32_t slot_index = hashes[node] & mask;
        while (slots[slot_index])
            slot_index = (slot_index + 1) & mask;
        slots[slot_index] = (hashes[node] & ~mask) | node;
    }
    return NULL;
}

/* Keeps the index at most 3/4 full, and at most 7/8 full even if every node of `result` is new. */
static struct stz_error *reserve_for_block(struct stz_stack_interner *interner,
                                           const struct stz_block_result *result)
{
    size_t node_capacity = interner->nodes.count + result->node_count;
    size_t min_slot_count = STZ_MAX(interner->nodes.count / 3 * 4, node_capacity / 7 * 8);
    if (!interner->slots.count) {
        /* Growing copies the arrays and fragments the heap, so extrapolate from the first block. */
        uint64_t estimated_node_count = result->node_count * result->input->total_sample_count /
                                        result->chunk->header.row_count;
        node_capacity =
            STZ_MAX(node_capacity, STZ_MIN(estimated_node_count, MAX_INITIAL_NODE_COUNT));
        min_slot_count =
            STZ_MAX(min_slot_count, STZ_MIN(estimated_node_count / BLOCK_NODES_PER_INITIAL_SLOT,
                                            MAX_INITIAL_SLOT_COUNT));
    }
    size_t slot_count = STZ_MAX(interner->slots.count, MIN_SLOT_COUNT);
    while (slot_count < min_slot_count)
        slot_count *= 2;
    if (slot_count > UINT32_MAX)
        return stz_error_get_out_of_memory();
    STZ_TRY(STZ_RESERVE(interner->pool, &interner->nodes, node_capacity));
    return slot_count > interner->slots.count ? rebuild_index(interner, slot_count) : NULL;
}

struct stz_error *stz_stack_interner_add_block(struct stz_stack_interner *interner,
                                               const struct stz_block_result *result,
                                               struct stz_hashed_block *block)
{
    STZ_TRY(reserve_for_block(interner, result));
    const struct stz_call_node *block_nodes = result->nodes;
    const uint32_t *frame_ids = block->frame_ids;
    /* One array: the items before `i` are node indices, and the others are still hashes. */
    const uint32_t *hashes = block->hashes;
    uint32_t *interned_nodes = block->interned_nodes;
    struct stz_call_node *nodes = interner->nodes.items;
    uint32_t *slots = interner->slots.items, mask = (uint32_t)interner->slots.count - 1;
    uint32_t node_count = (uint32_t)interner->nodes.count;
    for (size_t i = 1, end = result->node_count; i < end; i++) {
        __builtin_prefetch(&slots[hashes[i + 2 * PREFETCH_DISTANCE] & mask]);
        __builtin_prefetch(&nodes[slots[hashes[i + PREFETCH_DISTANCE] & mask] & mask]);
        struct stz_call_node node = {interned_nodes[block_nodes[i].parent], frame_ids[i]};
        if (node.frame == STZ_NO_INDEX) {
            interned_nodes[i] = node.parent;
            continue;
        }
        uint32_t slot_index = hashes[i] & mask, high_bits = hashes[i] & ~mask, slot;
        while ((slot = slots[slot_index]) &&
               ((slot ^ high_bits) > mask || memcmp(&nodes[slot & mask], &node, sizeof node) != 0))
            slot_index = (slot_index + 1) & mask;
        if (!slot) {
            slots[slot_index] = slot = high_bits | node_count;
            nodes[node_count++] = node;
        }
        interned_nodes[i] = slot & mask;
    }
    interner->nodes.count = node_count;
    return NULL;
}
