/*
 * The weight of every subtree of a block's call tree. In preorder a subtree is a contiguous range
 * of nodes, so its weight is the difference of two suffix sums.
 *
 * The same ranges handle recursion. A symbol's total must include each sample once, so a node adds
 * its subtree's weight unless it lies inside the last subtree that was added for that symbol.
 */
#ifndef STZ_ANALYSIS_AGGREGATE_SUBTREE_WEIGHTS_H
#define STZ_ANALYSIS_AGGREGATE_SUBTREE_WEIGHTS_H

#include "analysis/scan/block_result.h"

/*
 * The weights of one block that have one sign. So a subtree's weight is 0 only if it contains no
 * sample with a nonzero weight of that sign.
 */
struct stz_subtree_weights {
    /* Added to a node index, gives a position that increases across all blocks of a thread. */
    uint64_t base_position;
    const int64_t *suffix_sums;   /* by node, and one more: the weight of it and all later leaves */
    const uint32_t *subtree_ends; /* by node: the index after its last descendant */
};

/* The sums of one symbol or call edge. It is initially zero. */
struct stz_weight_accumulator {
    int64_t self, total;
    uint64_t covered_until;     /* the end position of the last subtree that is in `total` */
    uint32_t complemented_bits; /* the union of the complements of its entries; 0 if it had none */
};

typedef STZ_VECTOR(struct stz_weight_accumulator) stz_weight_accumulator_vector;

/* Adds the nodes of `result`, in preorder, to the accumulators in `context`. */
typedef struct stz_error *stz_subtree_weights_callback(void *context,
                                                       const struct stz_subtree_weights *weights,
                                                       const struct stz_block_result *result);

/*
 * Calls `callback` with `context` and the positive weights of `result`, and again with the negative
 * ones if there are any. The arrays are in the scratch buffer of `workspace`. `*next_position` is
 * the thread's next base position, initially 0, and is advanced. Returns the callback's error, or
 * fails when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_subtree_weights_visit_block(const struct stz_block_result *result,
                                const struct stz_scan_workspace *workspace, uint64_t *next_position,
                                stz_subtree_weights_callback *callback, void *context);

/* Returns the part of `weights` whose leaves are the nodes from `first_node` up to `end_node`. */
static inline int64_t stz_subtree_weights_sum_range(const struct stz_subtree_weights *weights,
                                                    size_t first_node, size_t end_node)
{
    return weights->suffix_sums[first_node] - weights->suffix_sums[end_node];
}

/* Returns the part of `weights` whose stacks contain `node`. */
static inline int64_t stz_subtree_weights_get_total(const struct stz_subtree_weights *weights,
                                                    size_t node)
{
    return stz_subtree_weights_sum_range(weights, node, weights->subtree_ends[node]);
}

/*
 * Records that the symbol entry `entry` occurs at `node`, and adds the node's total in `weights` to
 * `accumulator` unless that already includes it. Nodes must be added in preorder.
 */
static inline void stz_accumulator_add_subtree(struct stz_weight_accumulator *accumulator,
                                               uint32_t entry,
                                               const struct stz_subtree_weights *weights,
                                               size_t node)
{
    uint64_t covered_until = accumulator->covered_until;
    uint64_t end_position = weights->base_position + weights->subtree_ends[node];
    /* A mask instead of a branch, which would be unpredictable. */
    accumulator->total +=
        stz_subtree_weights_get_total(weights, node) & -(int64_t)(end_position > covered_until);
    accumulator->covered_until = STZ_MAX(covered_until, end_position);
    accumulator->complemented_bits |= ~entry;
}

/* Adds `addend`, which comes from other blocks, to `sum`. */
static inline void stz_accumulator_merge_sums(struct stz_weight_accumulator *sum,
                                              const struct stz_weight_accumulator *addend)
{
    sum->self += addend->self;
    sum->total += addend->total;
    sum->complemented_bits |= addend->complemented_bits;
}

/* Returns whether any entry was added to `accumulator`. No valid entry has all bits set. */
static inline bool stz_accumulator_has_entries(const struct stz_weight_accumulator *accumulator)
{
    return accumulator->complemented_bits != 0;
}

/* Returns whether every entry that was added to `accumulator` had STZ_ENTRY_IS_INLINED. */
static inline bool
stz_accumulator_is_always_inlined(const struct stz_weight_accumulator *accumulator)
{
    return !(accumulator->complemented_bits & STZ_ENTRY_IS_INLINED);
}

#endif
