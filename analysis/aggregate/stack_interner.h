/*
 * Merges the selected stacks of many blocks into one call tree in which no two stacks are equal.
 *
 * The index finds a node by a hash of its entire stack. Unlike the index of its parent in the
 * merged tree, that hash can be computed in advance and in parallel, so lookups can be prefetched
 * and none waits for another. The index needs a quarter of the memory of a stz_map.
 */
#ifndef STZ_ANALYSIS_AGGREGATE_STACK_INTERNER_H
#define STZ_ANALYSIS_AGGREGATE_STACK_INTERNER_H

#include "analysis/scan/block_result.h"

struct stz_stack_interner {
    struct stz_pool *pool;
    /* In order of first occurrence, after the root. A node's `frame` is one of the `frame_ids`. */
    stz_call_node_vector nodes;
    /*
     * An open-addressing table whose size is a power of 2. The low bits of a slot, as many as index
     * the table, are a node index, and the high bits are those of the node's hash. 0 is empty.
     */
    stz_u32_vector slots;
    uint64_t hash_seed;
};

/* One block on its way into an interner. The arrays are by block node, in the scratch buffer. */
struct stz_hashed_block {
    struct stz_scratch *scratch;
    const uint32_t *frame_ids; /* STZ_NO_INDEX for a node that is omitted */
    /* The hash of the node's stack, until it is replaced with its index in the interner. */
    union {
        uint32_t *hashes;
        uint32_t *interned_nodes;
    };
};

/* Initializes `interner` with only a root. It allocates in `pool`, and fails if that fails. */
STZ_MUST_USE struct stz_error *stz_stack_interner_init(struct stz_stack_interner *interner,
                                                       struct stz_pool *pool);

/*
 * Hashes the stacks of `result` into `*block`. It may run concurrently with any call on `interner`.
 * `frame_ids` gives the identity of each frame of `result`. Nodes that have no symbols, or are in
 * no selected stack, are omitted. On success the scratch buffer of `workspace` stays acquired until
 * stz_hashed_block_release_scratch. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_stack_interner_hash_block(const struct stz_stack_interner *interner,
                              const struct stz_block_result *result, const uint32_t *frame_ids,
                              const struct stz_scan_workspace *workspace,
                              struct stz_hashed_block *block);

/*
 * Adds the stacks of `block`, which was hashed from `result`, to `interner`, and fills
 * `block->interned_nodes`. An omitted node gets the index of its parent. Fails only when out of
 * memory.
 */
STZ_MUST_USE struct stz_error *stz_stack_interner_add_block(struct stz_stack_interner *interner,
                                                            const struct stz_block_result *result,
                                                            struct stz_hashed_block *block);

/* Releases the scratch buffer that holds the arrays of `block`. */
void stz_hashed_block_release_scratch(struct stz_hashed_block *block);

/* Frees the index of `interner` after the last block, and keeps its nodes. */
void stz_stack_interner_free_index(struct stz_stack_interner *interner);

#endif
