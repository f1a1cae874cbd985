/*
 * Inserts stacks into a block's call tree.
 *
 * Descending from the root would cost one cache miss per frame. Instead, a hash map finds a node
 * directly by the fingerprint of its entire stack, and insertion proceeds from the leaf up to the
 * first existing node. Stacks wait in a short queue while their map entries are prefetched.
 */
#ifndef STZ_WRITER_CALL_TREE_BUILDER_H
#define STZ_WRITER_CALL_TREE_BUILDER_H

#include "format/block.h"
#include "util/map.h"

/*
 * The number of nodes per stack whose map entries are prefetched: the leaf and its nearest
 * ancestors. A stack rarely adds more than two new nodes.
 */
enum { STZ_PREFETCHED_NODE_COUNT = 3 };

/*
 * A 128-bit linear hash of a stack: the sum of each pc times a random factor for its depth, plus
 * similar terms for the exact pcs, the stack's depth and its process. The terms are independent, so
 * they are computed in parallel, and the parent's fingerprint takes one subtraction.
 *
 * Stacks with equal fingerprints are treated as equal. With independent factors, two different
 * stacks would collide with probability 2^(n - 128), where 2^n divides all their differences. The
 * actual factors derive from one 64-bit seed. The bytes written do not depend on the factors.
 */
__extension__ typedef unsigned __int128 stz_fingerprint;

/* The random factors for the frame at one depth. */
struct stz_depth_factors {
    stz_fingerprint pc;    /* multiplied by the pc */
    stz_fingerprint exact; /* added if the pc is exact */
};

struct stz_queued_stack {
    stz_fingerprint fingerprint;
    uint32_t hashes[STZ_PREFETCHED_NODE_COUNT]; /* map hashes of the leaf and its ancestors */
    uint32_t depth;
    stz_id process;
};

struct stz_call_tree_builder {
    struct stz_pool *pool;         /* owns all its memory */
    struct stz_block *block;       /* receives the frames, the nodes and each sample's leaf node */
    uint64_t seed, random_counter; /* the state of the generator of the factors */
    stz_fingerprint depth_factor, process_factor;
    STZ_VECTOR(struct stz_depth_factors) factors; /* by depth, starting at the outermost frame */
    struct stz_map frames;                        /* the distinct stz_frame values */
    struct stz_map fingerprints;                  /* index i is that of node i + 1 */
    uint32_t frame_hints[1 << 14]; /* by the low bits of a pc: its probable index in `frames` */

    /* The stacks of the block's last samples, not yet inserted. The pcs are each leaf first. */
    STZ_VECTOR(struct stz_queued_stack) queued_stacks;
    stz_u64_vector queued_pcs;
    stz_byte_vector queued_pc_kinds;
};

/*
 * Initializes `builder` to build into `block` with memory from `pool`. Both must outlive it. Call
 * stz_call_tree_builder_reset_tree before adding stacks.
 */
void stz_call_tree_builder_init(struct stz_call_tree_builder *builder, struct stz_pool *pool,
                                struct stz_block *block);

/* Resets the tree of `builder`, whose queue must be empty, to a root. Fails if out of memory. */
STZ_MUST_USE struct stz_error *
stz_call_tree_builder_reset_tree(struct stz_call_tree_builder *builder);

/*
 * Queues the stack of `sample`, which must have just been appended to the block. The block sample's
 * `node` is set by a later call. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_call_tree_builder_add_stack(struct stz_call_tree_builder *builder,
                                const struct stz_sample *sample);

/*
 * Inserts the queued stacks of `builder`, and sets the block's frames, sorted by process and pc.
 * Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_call_tree_builder_finish_tree(struct stz_call_tree_builder *builder);

#endif
