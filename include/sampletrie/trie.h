/*
 * The call trees (tries) of a profile: by function or by code, and top-down or bottom-up. A node's
 * children are built when they are first requested, so showing only the branches with large weights
 * is fast even for a large capture.
 */
#ifndef SAMPLETRIE_TRIE_H
#define SAMPLETRIE_TRIE_H

#include <sampletrie/profile.h>

struct stz_trie;

/* Which of a sample's tags become nodes between the root and its stack, in order from the root. */
enum stz_tag_order {
    STZ_TAGS_NONE,
    STZ_TAGS_USER,    /* the user tag */
    STZ_TAGS_USER_VM, /* the user tag, then the VM tag */
    STZ_TAGS_VM,      /* the VM tag */
    STZ_TAGS_VM_USER  /* the VM tag, then the user tag */
};

struct stz_trie_options {
    size_t size;       /* sizeof(struct stz_trie_options) */
    bool by_code;      /* a node is a body of machine code instead of a source function */
    bool bottom_up;    /* a node's children are its callers instead of its callees */
    uint32_t tags;     /* stz_tag_order */
    bool transitions;  /* add markers where the kind of code changes, and around inlined frames */
    bool chain_totals; /* compute stz_node.total in a bottom-up trie, which is slower */
};

/* A node of a trie. It is valid until the trie is destroyed. */
struct stz_node {
    const struct stz_symbol *symbol;
    const struct stz_node *parent; /* NULL for the root */
    uint32_t depth;                /* 0 for the root */
    bool inlined;                  /* it is inlined in every sample that reaches this node */
    int64_t weight;                /* of the samples that reach this node from the root */
    /*
     * Top-down, `self` is the weight of the samples whose leaf is this node, and `total` equals
     * `weight`. Bottom-up, a node represents the call chain between it and the root: `self` equals
     * `weight`, that of the stacks that end with the chain, and `total` (with `chain_totals`) is
     * the weight of the stacks that contain the chain anywhere, each once. The root's `self` is 0.
     */
    int64_t self, total;
    uint64_t inclusive_bytes; /* the size of the native allocations that reach this node */
    uint64_t exclusive_bytes; /* the size of those whose innermost frame is this node */
};

/*
 * Scans `profile`, which must outlive the trie, and stores the trie in `*trie`. NULL `options`
 * gives a top-down trie by function. Fails with STZ_ERROR_ARGUMENT if `options` is invalid, or as
 * profile.h describes.
 */
STZ_FALLIBLE stz_trie_create(struct stz_profile *profile, const struct stz_trie_options *options,
                             struct stz_trie **trie);
/* Frees `trie`, which may be NULL, and its nodes. */
STZ_API void stz_trie_destroy(struct stz_trie *trie);
STZ_DEFINE_AUTO(stz_trie)

/* Returns the root of `trie`. It is named "Root", and its weight is that of the selection. */
STZ_API const struct stz_node *stz_trie_root(const struct stz_trie *trie);
/* Returns the totals of the samples in `trie`, which owns them. */
STZ_API const struct stz_totals *stz_trie_totals(const struct stz_trie *trie);

/*
 * Builds the children of `node`, a node of `trie`, unless they exist, and stores their number in
 * `*child_count`. They are sorted by descending stz_node_get_absolute_weight, then name. Fails only
 * when out of memory; the existing nodes then stay valid, but every later attempt to build children
 * fails too.
 */
STZ_FALLIBLE stz_trie_count_children(struct stz_trie *trie, const struct stz_node *node,
                                     size_t *child_count);
/*
 * Returns the child of `node` at `index`. Returns NULL if `index` is out of range, or if
 * stz_trie_count_children has not built the children yet.
 */
STZ_API const struct stz_node *stz_node_child(const struct stz_node *node, size_t index);

/*
 * Returns the sum of the absolute weights of the samples that reach `node`. It equals `weight`
 * unless one is negative. Prune by this sum: no descendant exceeds it, whereas a `weight` of 0 can
 * be the sum of large positive and negative weights.
 */
STZ_API int64_t stz_node_get_absolute_weight(const struct stz_node *node);

/*
 * Advances `*node`, a node of `trie`, to the next node in preorder, or to NULL after the last. With
 * `skip_children`, it skips the descendants of `*node` without building them. Fails as
 * stz_trie_count_children does, and `*node` is then unchanged.
 */
STZ_FALLIBLE stz_trie_step(struct stz_trie *trie, bool skip_children, const struct stz_node **node);

#endif
