/*
 * The stage that creates the synthetic frames of each context of a block: its tags, its exit tag,
 * or the frames of its group in a context dimension. They exist before symbolization so that they
 * get symbols too; transform_stacks.h attaches them to the stacks.
 */
#ifndef STZ_ANALYSIS_SCAN_CONTEXT_FRAMES_H
#define STZ_ANALYSIS_SCAN_CONTEXT_FRAMES_H

#include "analysis/scan/block_tree.h"

/* The synthetic frames of one context. All zero for a context that is not selected. */
struct stz_synthetic_frames {
    /* Its tags or group, outermost first: a range of stz_context_frames.tag_frames. */
    uint32_t first_tag_index, tag_count;
    /*
     * The frame of its VM tag if that names work outside managed code, or 0. It is not part of the
     * stack, but receives self weight under `vm_ticks`.
     */
    uint32_t exit_tag_frame;
    /* `exit_tag_frame` if the context has STZ_SAMPLE_EXIT_FRAME, or 0. It becomes the new leaf. */
    uint32_t exit_node_frame;
    bool is_truncated;
    bool changes_every_stack; /* it has tags or an exit node, or is truncated */
};

/* Frames are indices into stz_block_tree.frames. Initially zero, and reused for each block. */
struct stz_context_frames {
    STZ_VECTOR(struct stz_synthetic_frames) by_context;
    stz_u32_vector tag_frames;
    uint32_t truncated_frame, no_stack_frame; /* [Truncated] and [No stack] */
};

/*
 * Adds to `tree` the synthetic frames of the contexts of `block` that `selection` selects, and
 * lists them in `context_frames`, which grows in the tree's pool. `input` supplies the catalog and
 * the scan's tag order and dimension. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_block_tree_add_context_frames(const struct stz_scan_input *input, const struct stz_block *block,
                                  const struct stz_sample_selection *selection,
                                  struct stz_block_tree *tree,
                                  struct stz_context_frames *context_frames);

#endif
