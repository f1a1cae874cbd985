/* Marks the rows that a range of samples uses, and renumbers them in their original order. */
#include "writer/block_slice.h"

#include "writer/chunk_writer.h"

/* Copies the nodes and frames that the samples of `slice` use, and updates their node indices. */
static struct stz_error *copy_call_tree(struct stz_block_slice *slice,
                                        const struct stz_block *original)
{
    struct stz_block *block = &slice->block;
    const struct stz_call_node *nodes = original->nodes.items;
    /* By original index: first 1 if the row is used, then its new index. The root stays 0. */
    uint32_t *node_indices, *frame_indices;
    STZ_TRY(STZ_NEW(&slice->pool, node_indices, original->nodes.count));
    STZ_TRY(STZ_NEW(&slice->pool, frame_indices, original->frames.count));
    STZ_EACH (sample, &block->samples)
        for (uint32_t node = sample->node; node && !node_indices[node]; node = nodes[node].parent)
            node_indices[node] = frame_indices[nodes[node].frame] = 1;

    STZ_TRY(STZ_RESET(&slice->pool, &block->frames, 1));
    for (size_t i = 1; i < original->frames.count; i++) {
        if (!frame_indices[i])
            continue;
        frame_indices[i] = (uint32_t)block->frames.count;
        STZ_TRY(STZ_PUSH(&slice->pool, &block->frames, original->frames.items[i]));
    }
    STZ_TRY(STZ_RESET(&slice->pool, &block->nodes, 1));
    for (size_t i = 1; i < original->nodes.count; i++) {
        if (!node_indices[i])
            continue;
        node_indices[i] = (uint32_t)block->nodes.count;
        STZ_TRY(STZ_PUSH(&slice->pool, &block->nodes, nodes[i]));
    }
    STZ_EACH (node, &block->nodes)
        *node = (struct stz_call_node){node_indices[node->parent], frame_indices[node->frame]};
    STZ_EACH (sample, &block->samples)
        sample->node = node_indices[sample->node];
    return NULL;
}

/* Copies the contexts that the samples of `slice` use, and updates their context indices. */
static struct stz_error *copy_contexts(struct stz_block_slice *slice,
                                       const struct stz_block *original)
{
    struct stz_block *block = &slice->block;
    uint32_t *context_ids; /* by original index: the new index plus 1, or 0 */
    STZ_TRY(STZ_NEW(&slice->pool, context_ids, original->contexts.count));
    STZ_EACH (sample, &block->samples) {
        uint32_t *id = &context_ids[sample->context];
        if (!*id) {
            STZ_TRY(STZ_PUSH(&slice->pool, &block->contexts,
                             original->contexts.items[sample->context]));
            *id = (uint32_t)block->contexts.count;
        }
        sample->context = *id - 1;
    }
    return NULL;
}

static struct stz_chunk_header compute_header(const struct stz_block *block)
{
    struct stz_chunk_header header = stz_chunk_header_from_kind(STZ_CHUNK_SAMPLES);
    header.row_count = (uint32_t)block->samples.count;
    for (size_t i = 0; i < block->samples.count; i++) {
        if (stz_block_get_sample_context(block, i)->context.flags & STZ_SAMPLE_NO_TIME)
            header.flags |= STZ_CHUNK_HAS_UNTIMED_SAMPLES;
        else
            stz_chunk_header_include_time(
                &header, (int64_t)stz_block_get_column_value(block, STZ_COLUMN_TIME, i));
    }
    return header;
}

struct stz_error *stz_block_slice_create(struct stz_allocator allocator,
                                         const struct stz_block *original, size_t start,
                                         size_t count, struct stz_block_slice **slice)
{
    STZ_AUTO(stz_block_slice) *new_slice = STZ_CREATE_OWNER(allocator, struct stz_block_slice);
    STZ_TRY(stz_check_allocation(new_slice));
    struct stz_pool *pool = &new_slice->pool;
    struct stz_block *block = &new_slice->block;
    STZ_TRY(STZ_APPEND(pool, &block->value_types, original->value_types.items,
                       original->value_types.count));
    for (size_t column = 0; column < STZ_COLUMN_COUNT; column++) {
        const stz_u64_vector *values = &original->columns[column];
        if (values->count > start)
            STZ_TRY(STZ_APPEND(pool, &block->columns[column], values->items + start,
                               STZ_MIN(values->count - start, count)));
    }
    STZ_TRY(STZ_APPEND(pool, &block->samples, original->samples.items + start, count));
    STZ_TRY(copy_call_tree(new_slice, original));
    STZ_TRY(copy_contexts(new_slice, original));
    new_slice->header = compute_header(block);
    *slice = STZ_MOVE(new_slice);
    return NULL;
}

void stz_block_slice_destroy(struct stz_block_slice *slice)
{
    if (slice)
        stz_pool_deinit(&slice->pool);
}
