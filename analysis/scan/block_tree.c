/* Adds frames and nodes to a block's call tree, and restores its order. */
#include "analysis/scan/block_tree.h"

#include "analysis/scan/preorder.h"

struct stz_error *stz_block_tree_reset(struct stz_block_tree *tree, struct stz_pool *pool,
                                       stz_call_node_vector *nodes, size_t stored_frame_count)
{
    tree->pool = pool;
    tree->nodes = nodes;
    tree->stored_node_count = nodes->count;
    tree->stored_frame_count = stored_frame_count;
    stz_map_clear(&tree->added_nodes);
    stz_map_clear(&tree->added_frames);
    STZ_TRY(STZ_RESIZE(pool, &tree->frames, stored_frame_count));
    tree->frames.items[0] = (struct stz_resolved_frame){.key.kind = STZ_FRAME_KEY_ROOT};
    return NULL;
}

void stz_block_tree_clear_nodes(struct stz_block_tree *tree)
{
    stz_map_clear(&tree->added_nodes);
    tree->stored_node_count = tree->nodes->count = 1;
}

struct stz_error *stz_block_tree_intern_frame(struct stz_block_tree *tree,
                                              const struct stz_resolved_frame *frame,
                                              uint32_t *frame_index)
{
    STZ_TRY(STZ_INTERN(tree->pool, &tree->added_frames, frame, frame_index));
    *frame_index += (uint32_t)tree->stored_frame_count;
    return *frame_index == tree->frames.count ? STZ_PUSH(tree->pool, &tree->frames, *frame) : NULL;
}

struct stz_error *stz_block_tree_intern_child(struct stz_block_tree *tree, uint32_t *node,
                                              uint32_t frame_index)
{
    struct stz_call_node child = {*node, frame_index};
    STZ_TRY(STZ_INTERN(tree->pool, &tree->added_nodes, &child, node));
    *node += (uint32_t)tree->stored_node_count;
    return *node == tree->nodes->count ? STZ_PUSH(tree->pool, tree->nodes, child) : NULL;
}

struct stz_error *stz_block_tree_sort_nodes(struct stz_block_tree *tree,
                                            struct stz_sample_selection *selection)
{
    if (!tree->added_nodes.count)
        return NULL;
    /* The stored nodes need not move, unless one other than the root has an added child. */
    const struct stz_call_node *nodes = tree->nodes->items;
    size_t first_moved = tree->stored_node_count;
    for (size_t node = first_moved; node < tree->nodes->count; node++)
        if (nodes[node].parent && nodes[node].parent < first_moved)
            first_moved = 1;
    stz_u32_vector *new_indices = &tree->sorted_node_indices;
    STZ_TRY(stz_call_tree_sort_in_preorder(tree->pool, tree->nodes, first_moved, new_indices));
    STZ_EACH (sample, &selection->samples)
        if (sample->leaf >= first_moved)
            sample->leaf = new_indices->items[sample->leaf - first_moved];
    return NULL;
}
