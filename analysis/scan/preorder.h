/* Sorts a call tree whose parents precede their children into preorder, without recursion. */
#ifndef STZ_ANALYSIS_SCAN_PREORDER_H
#define STZ_ANALYSIS_SCAN_PREORDER_H

#include "format/block.h"

/*
 * Sorts the items of `nodes` from index `first_node`, which is at least 1. The parent of each must
 * be the root or one of them. Fills `new_indices`, in `pool`, so that old node `first_node + i` is
 * now at `new_indices->items[i]`. Fails when out of memory, and `nodes` is then unchanged.
 */
STZ_MUST_USE struct stz_error *stz_call_tree_sort_in_preorder(struct stz_pool *pool,
                                                              stz_call_node_vector *nodes,
                                                              size_t first_node,
                                                              stz_u32_vector *new_indices);

#endif
