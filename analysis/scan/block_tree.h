/*
 * The call tree of one block while the pipeline processes it. It starts as the stored tree. A stage
 * changes a sample's stack by adding nodes and moving the sample's leaf, and leaves the stored
 * nodes to the other samples, so most blocks need no new nodes.
 *
 * Node 0 is the root, a parent precedes its children, and a node's `frame` is an index into
 * `frames`. The nodes are in preorder, except between adding nodes and stz_block_tree_sort_nodes.
 */
#ifndef STZ_ANALYSIS_SCAN_BLOCK_TREE_H
#define STZ_ANALYSIS_SCAN_BLOCK_TREE_H

#include "analysis/scan/select_samples.h"

/* Before its first reset, a tree must be zeroed. Its memory is reused from block to block. */
struct stz_block_tree {
    struct stz_pool *pool;
    /* The decoded block's own vector. It is modified in place, since a copy would cost too much. */
    stz_call_node_vector *nodes;
    /* Frame 0 is the root's. The stored frames keep their indices, and added ones follow. */
    STZ_VECTOR(struct stz_resolved_frame) frames;
    size_t stored_node_count, stored_frame_count;
    /* These intern only what was added: key i is at the stored count plus i. */
    struct stz_map added_nodes, added_frames;
    stz_u32_vector sorted_node_indices; /* temporary, for stz_block_tree_sort_nodes */
};

/*
 * Starts `tree` on a new block whose stored nodes are `nodes`, in `pool`. Allocates
 * `stored_frame_count` frames, at least 1, and initializes only the root's. Fails only when out of
 * memory, as do all the functions below.
 */
STZ_MUST_USE struct stz_error *stz_block_tree_reset(struct stz_block_tree *tree,
                                                    struct stz_pool *pool,
                                                    stz_call_node_vector *nodes,
                                                    size_t stored_frame_count);

/* Removes all nodes of `tree` except the root, and keeps its frames. */
void stz_block_tree_clear_nodes(struct stz_block_tree *tree);

/* Finds or adds `frame` among the added frames of `tree`, and stores its index in `*frame_index`.
 */
STZ_MUST_USE struct stz_error *stz_block_tree_intern_frame(struct stz_block_tree *tree,
                                                           const struct stz_resolved_frame *frame,
                                                           uint32_t *frame_index);

/*
 * Finds or adds, among the added nodes of `tree`, the child of `*node` that has `frame_index`, and
 * replaces `*node` with it. It may duplicate a stored child.
 */
STZ_MUST_USE struct stz_error *stz_block_tree_intern_child(struct stz_block_tree *tree,
                                                           uint32_t *node, uint32_t frame_index);

/*
 * Restores the preorder of `tree` if nodes were added, and updates the leaves in `selection`. No
 * node may be added afterwards.
 */
STZ_MUST_USE struct stz_error *stz_block_tree_sort_nodes(struct stz_block_tree *tree,
                                                         struct stz_sample_selection *selection);

#endif
