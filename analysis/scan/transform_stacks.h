/*
 * The stages that turn symbolized stacks into the stacks that a report displays: they apply `focus`
 * and `ignore`, attach the synthetic frames, and bypass the frames that have no symbols.
 */
#ifndef STZ_ANALYSIS_SCAN_TRANSFORM_STACKS_H
#define STZ_ANALYSIS_SCAN_TRANSFORM_STACKS_H

#include "analysis/scan/context_frames.h"
#include "analysis/scan/symbolize_frames.h"

/* Private to stz_block_tree_transform_stacks, and reused for each block. Initially zero. */
struct stz_transform_buffers {
    stz_byte_vector stack_flags; /* by node: the union of the sequence flags up to the root */
    stz_u32_vector ancestor_stack;
};

/*
 * Removes from `selection` the samples of `block` that the stack filters exclude. For
 * STZ_SCAN_STACKS, then moves each leaf to a stack in `tree` that has the sample's tags,
 * [Truncated], and exit node or [No stack]; in a context dimension, to a stack of only its group.
 * Every such stack has a visible symbol, and `tree` is left in preorder. Fails only when out of
 * memory.
 */
STZ_MUST_USE struct stz_error *stz_block_tree_transform_stacks(
    const struct stz_scan_input *input, const struct stz_block *block,
    const struct stz_block_symbols *symbols, const struct stz_context_frames *context_frames,
    const struct stz_scan_workspace *workspace, struct stz_transform_buffers *buffers,
    struct stz_block_tree *tree, struct stz_sample_selection *selection);

/*
 * Replaces each parent in `tree` and each leaf in `selection` whose sequence in `symbols` is empty
 * with its nearest ancestor that has symbols, or with the root. The bypassed nodes remain, without
 * children, so `tree` stays in preorder.
 */
void stz_block_tree_collapse_empty_frames(const struct stz_block_symbols *symbols,
                                          struct stz_block_tree *tree,
                                          struct stz_sample_selection *selection);

#endif
