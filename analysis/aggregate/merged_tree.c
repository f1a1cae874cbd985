/* Builds the merged call tree with a stack interner. A thread's state is a stz_hashed_block. */
#include "analysis/aggregate/merged_tree.h"

#include "analysis/aggregate/stack_interner.h"

struct tree_builder {
    struct stz_pool *pool;
    struct stz_merged_tree *tree;
    struct stz_stack_interner interner;
};

/* Extends the per-node arrays of the tree, with zeros, to the interner's node count. */
static struct stz_error *extend_node_arrays(const struct tree_builder *builder)
{
    struct stz_merged_tree *tree = builder->tree;
    size_t node_count = builder->interner.nodes.count;
    STZ_TRY(STZ_EXTEND(builder->pool, &tree->is_leaf, node_count));
    STZ_TRY(STZ_EXTEND(builder->pool, &tree->weights, node_count));
    if (tree->total_negative_weight)
        STZ_TRY(STZ_EXTEND(builder->pool, &tree->negative_weights, node_count));
    return tree->total_bytes ? STZ_EXTEND(builder->pool, &tree->bytes, node_count) : NULL;
}

static struct stz_error *add_allocation(const struct tree_builder *builder, uint32_t node,
                                        uint64_t size)
{
    if (size > INT64_MAX)
        return stz_weight_create_overflow_error();
    STZ_TRY(stz_weight_add_absolute_value(&builder->tree->total_bytes, (int64_t)size));
    STZ_TRY(extend_node_arrays(builder)); /* the first allocation creates `bytes` */
    builder->tree->bytes.items[node] += (int64_t)size;
    return NULL;
}

static struct stz_error *add_negative_weights(const struct tree_builder *builder,
                                              const struct stz_block_result *result,
                                              const uint32_t *interned_nodes)
{
    struct stz_merged_tree *tree = builder->tree;
    STZ_TRY(STZ_EXTEND(builder->pool, &tree->negative_weights, builder->interner.nodes.count));
    for (size_t i = 0; i < result->sample_count; i++) {
        int64_t weight = STZ_MIN(stz_block_result_get_weight(result, &result->samples[i]), 0);
        tree->negative_weights.items[interned_nodes[result->samples[i].leaf]] -= weight;
        tree->total_negative_weight -= weight;
    }
    return NULL;
}

static struct stz_error *add_samples(const struct tree_builder *builder,
                                     const struct stz_block_result *result,
                                     const uint32_t *interned_nodes)
{
    const struct stz_selected_sample *samples = result->samples;
    size_t sample_count = result->sample_count;
    uint8_t *is_leaf = builder->tree->is_leaf.items;
    int64_t *weights = builder->tree->weights.items;
    for (size_t i = 0; i < sample_count; i++) {
        uint32_t node = interned_nodes[samples[i].leaf];
        weights[node] += stz_block_result_get_weight(result, &samples[i]);
        is_leaf[node] = true;
    }
    const stz_u64_vector *sizes = &result->block->columns[STZ_COLUMN_ALLOCATION_SIZE];
    for (size_t i = 0; sizes->count && i < sample_count; i++) {
        uint64_t size = sizes->items[samples[i].index];
        if (size)
            STZ_TRY(add_allocation(builder, interned_nodes[samples[i].leaf], size));
    }
    return NULL;
}

static struct stz_error *hash_block(const void *context, const struct stz_scan_thread *thread,
                                    const struct stz_block_result *result)
{
    const struct tree_builder *builder = context;
    return stz_stack_interner_hash_block(&builder->interner, result, result->sequence_ids,
                                         thread->workspace, thread->state);
}

static struct stz_error *merge_block(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result)
{
    struct tree_builder *builder = context;
    struct stz_hashed_block *hashed_block = thread->state;
    STZ_TRY(stz_stack_interner_add_block(&builder->interner, result, hashed_block));
    /* The interner's capacity is its estimate of the final node count. */
    STZ_TRY(STZ_RESERVE(builder->pool, &builder->tree->weights, builder->interner.nodes.capacity));
    STZ_TRY(extend_node_arrays(builder));
    STZ_TRY(add_samples(builder, result, hashed_block->interned_nodes));
    if (result->has_negative_weights)
        STZ_TRY(add_negative_weights(builder, result, hashed_block->interned_nodes));
    stz_hashed_block_release_scratch(hashed_block);
    return NULL;
}

struct stz_error *stz_merged_tree_init(struct stz_merged_tree *tree, struct stz_pool *pool,
                                       struct stz_profile *profile,
                                       struct stz_frame_projection *projection,
                                       enum stz_tag_order tag_order, bool tags_at_leaf)
{
    assert(projection->options.deduplicate_sequences);
    *tree = (struct stz_merged_tree){0};
    struct tree_builder builder = {.pool = pool, .tree = tree};
    STZ_TRY(stz_stack_interner_init(&builder.interner, pool));
    STZ_TRY(extend_node_arrays(&builder));
    struct stz_scan scan = {
        .options = {.drop_zero_weight = true, .tag_order = tag_order, .tags_at_leaf = tags_at_leaf},
        .projection = projection,
        .context = &builder,
        .thread_state_size = sizeof(struct stz_hashed_block),
        .process_block = hash_block,
        .merge_block = merge_block,
    };
    STZ_TRY(stz_scan_blocks(profile, &scan, &tree->totals));
    stz_stack_interner_free_index(&builder.interner);
    tree->nodes = builder.interner.nodes;
    return NULL;
}
