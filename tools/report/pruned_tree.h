/*
 * The heaviest nodes of a trie or diff trie, as an array in preorder. The shown children of a node
 * are always its first ones, so each node needs only a count to identify the omitted ones.
 */
#ifndef STZ_TOOLS_REPORT_PRUNED_TREE_H
#define STZ_TOOLS_REPORT_PRUNED_TREE_H

#include "tools/report/adapters.h"
#include "util/vector.h"

/* Bounds on a pruned tree, relative to its root. 0 disables a bound. */
struct stz_pruning_options {
    size_t limit;       /* maximum number of nodes, not counting the root */
    uint32_t max_depth; /* maximum number of levels below the root */
    double min_percent; /* minimum absolute weight of a node, as a percentage of the root's */
};

/* A node that is shown. */
struct stz_pruned_node {
    const void *node; /* a stz_node or a stz_diff_node; see stz_trie_adapter */
    uint32_t depth;   /* 0 for the root of the pruned tree */
    uint32_t shown_child_count;
    uint32_t child_count; /* in the trie */
};

struct stz_pruned_tree {
    STZ_VECTOR(struct stz_pruned_node) nodes; /* in preorder, so the root is first */
    struct stz_pool pool;
};

/* The sum of the weights of a node's omitted children. */
struct stz_omitted_weight {
    int64_t weight;
    int64_t absolute_weight; /* see stz_node_get_absolute_weight; 0 in a diff trie */
    int64_t base_weight;     /* on the "before" side of a diff trie; otherwise 0 */
};

/*
 * Initializes `tree` with the subtree of `adapter` at `root`, which may be any node, pruned as
 * `options` specifies. `adapter` must outlive `tree`. Fails if building a level of the trie does,
 * or if out of memory; deinitialize `tree` even then.
 */
STZ_MUST_USE struct stz_error *stz_pruned_tree_init(struct stz_pruned_tree *tree,
                                                    const struct stz_trie_adapter *adapter,
                                                    const void *root,
                                                    struct stz_pruning_options options);

/* Frees the contents of `tree`, which may also be zero-initialized. */
void stz_pruned_tree_deinit(struct stz_pruned_tree *tree);

/* Returns the weight of the omitted children of `node`, which belongs to `adapter`. */
struct stz_omitted_weight stz_pruned_node_sum_omitted(const struct stz_pruned_node *node,
                                                      const struct stz_trie_adapter *adapter);

/* Returns `a` + `b` modulo 2^64. Weights of mixed sign may overflow before their sum fits again. */
static inline int64_t stz_weight_add_wrapping(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

#endif
