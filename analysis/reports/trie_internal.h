/*
 * The definition of a trie. It is derived lazily from the merged call tree, whose nodes are frames
 * with a sequence of symbols each; a trie node has one symbol. Here "tree node" always means a node
 * of the merged tree.
 *
 * A trie node that is not yet expanded owns a list of cursors: positions in the merged tree that
 * have all consumed the symbols on the path from the trie's root to that node. Expanding the node
 * advances each cursor by one symbol, toward the leaves (top-down) or the root (bottom-up), and
 * moves it to the child for that symbol.
 */
#ifndef STZ_ANALYSIS_REPORTS_TRIE_INTERNAL_H
#define STZ_ANALYSIS_REPORTS_TRIE_INTERNAL_H

#include "analysis/aggregate/merged_tree.h"

struct stz_trie_cursor {
    uint32_t tree_node;
    uint32_t start_node;     /* bottom-up: the tree node at which it started */
    uint32_t next_cursor;    /* the index of the next in its list; 0 at the end */
    uint16_t consumed_count; /* the number of entries of `tree_node` that it has consumed */
    bool starts_at_leaf;     /* bottom-up: it started at the innermost symbol of some sample */
};

struct stz_trie_node {
    struct stz_node node;    /* the public part; it must be first */
    int64_t negative_weight; /* the absolute sum of the negative weights in `node.weight` */
    struct stz_trie_node *children;
    uint32_t child_count;
    uint32_t
        first_cursor;    /* meaningless after expansion, which moves the cursors to the children */
    uint8_t last_marker; /* the stz_builtin_symbol of the last marker on the path from the root */
    bool path_has_address; /* bottom-up: the path from the root includes a recorded frame */
    bool is_expanded;
};

/* Implements stz_node_get_absolute_weight. The order of the additions avoids an overflow. */
static inline int64_t stz_trie_node_get_absolute_weight(const struct stz_trie_node *trie_node)
{
    return trie_node->node.weight + trie_node->negative_weight + trie_node->negative_weight;
}

/* A child that is being accumulated during an expansion. */
struct stz_pending_child {
    struct stz_trie_node trie_node;
    uint32_t last_cursor;   /* the end of its list */
    uint32_t covered_until; /* for chain totals: the preorder end of the last subtree in `total` */
    bool has_samples;       /* false if only cursors for chain totals reached it; it is dropped */
};

/* Sums by tree node. Each vector is empty if it is not needed or would be all zeros. */
struct stz_tree_node_sums {
    stz_i64_vector inclusive; /* of the node and its descendants */
    stz_i64_vector exclusive; /* what is attributed to the node's innermost symbol */
};

/* The links of a tree node. 0 is none. */
struct stz_tree_node_links {
    uint32_t first_child, next_sibling;
};

/* The subtree of a tree node, as a range of positions in preorder. */
struct stz_preorder_range {
    uint32_t start, count;
};

struct stz_trie {
    struct stz_pool pool;
    const struct stz_profile *profile;
    struct stz_trie_options options;
    struct stz_frame_projection projection;
    struct stz_merged_tree tree;
    struct stz_tree_node_links *links;   /* by tree node; NULL if bottom-up without chain totals */
    struct stz_preorder_range *subtrees; /* by tree node; NULL unless chain totals are computed */
    struct stz_tree_node_sums weights, negative_weights, bytes;
    struct stz_trie_node root;
    STZ_VECTOR(struct stz_trie_cursor) cursors; /* of all lists; index 0 is unused */
    bool is_invalid; /* an allocation failed during an expansion, so the lists are inconsistent */

    /* The state of the current or last expansion. */
    STZ_VECTOR(struct stz_pending_child) pending_children;
    stz_u32_vector pending_child_by_symbol; /* an index into those plus 1; 0 is none */
};

/*
 * Returns whether the sequence of `tree_node`, which is not the root, has an entry at `first_index`
 * or later whose flags under `mask` equal `expected_flags`.
 */
bool stz_trie_has_entry_with_flags(const struct stz_trie *trie, uint32_t tree_node,
                                   size_t first_index, uint32_t mask, uint32_t expected_flags);

/*
 * Returns the tree node that follows `tree_node` in preorder, or with `skip_children` the one that
 * follows its subtree. Returns 0 at the end of the subtree of `subtree_root`. Needs `trie->links`.
 */
static inline uint32_t stz_trie_find_next_tree_node(const struct stz_trie *trie,
                                                    uint32_t subtree_root, uint32_t tree_node,
                                                    bool skip_children)
{
    if (!skip_children && trie->links[tree_node].first_child)
        return trie->links[tree_node].first_child;
    while (tree_node != subtree_root && !trie->links[tree_node].next_sibling)
        tree_node = trie->tree.nodes.items[tree_node].parent;
    return tree_node == subtree_root ? 0 : trie->links[tree_node].next_sibling;
}

/*
 * Builds the children of `node`, an unexpanded node of `trie`. Fails when out of memory, and every
 * later call then fails too.
 */
STZ_MUST_USE struct stz_error *stz_trie_expand_node(struct stz_trie *trie,
                                                    struct stz_trie_node *node);

#endif
