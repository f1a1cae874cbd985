/* The merged call tree: the distinct selected stacks of all blocks, with their samples' sums. */
#ifndef STZ_ANALYSIS_AGGREGATE_MERGED_TREE_H
#define STZ_ANALYSIS_AGGREGATE_MERGED_TREE_H

#include "analysis/scan/scan.h"

struct stz_merged_tree {
    /* Parents precede children. A node's `frame` is the ID of a sequence that is not empty. */
    stz_call_node_vector nodes;
    stz_byte_vector is_leaf; /* by node: the stack of a sample with a nonzero weight ends here */
    stz_i64_vector weights;  /* by node: the weight of those samples */
    stz_i64_vector bytes;    /* by node: their allocation sizes; empty if `total_bytes` is 0 */
    /* By node: the absolute sum of its negative weights; empty if `total_negative_weight` is 0. */
    stz_i64_vector negative_weights;
    int64_t total_bytes, total_negative_weight;
    struct stz_totals totals;
};

/*
 * Scans `profile` and builds `tree` in `pool`. Its sequence IDs are those of `projection`, which
 * must deduplicate sequences. `tag_order` and `tags_at_leaf` are as in stz_scan_options. Fails if
 * the scan fails, or if the sum of the allocation sizes overflows.
 */
STZ_MUST_USE struct stz_error *
stz_merged_tree_init(struct stz_merged_tree *tree, struct stz_pool *pool,
                     struct stz_profile *profile, struct stz_frame_projection *projection,
                     enum stz_tag_order tag_order, bool tags_at_leaf);

#endif
