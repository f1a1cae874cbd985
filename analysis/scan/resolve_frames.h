/*
 * The stages that resolve a block's stored pcs to module or code offsets. All frames are first
 * resolved for the block's last time. If a load changed one of them during the block, the samples
 * from before that change are stale, and get new nodes with the frames of their own time.
 */
#ifndef STZ_ANALYSIS_SCAN_RESOLVE_FRAMES_H
#define STZ_ANALYSIS_SCAN_RESOLVE_FRAMES_H

#include "analysis/scan/block_tree.h"
#include "util/sort.h"

/* Private to stz_block_tree_reresolve_stale_samples, and reused for each block. Initially zero. */
struct stz_reresolve_buffers {
    STZ_VECTOR(struct stz_time_interval) frame_times; /* by stored frame: when it is valid */
    stz_sort_entry_vector stale_samples; /* the key is a time, the item an index in the selection */
    stz_u32_vector ancestor_stack;
};

/*
 * Initializes the stored frames of `tree` by resolving those of `block`. `header` is the block's,
 * on the catalog's clock. Returns whether any sample may be stale.
 */
bool stz_block_tree_resolve_frames(const struct stz_scan_input *input,
                                   const struct stz_block *block,
                                   const struct stz_chunk_header *header,
                                   struct stz_block_tree *tree);

/*
 * Moves the leaf of each stale sample in `selection` to a stack in `tree` that is resolved for the
 * sample's time. `tree` must have no added nodes yet, and the times of `block` must be decoded.
 * Fails when out of memory, or if more than STZ_MAX_RETRACED_FRAMES frames are re-resolved.
 */
STZ_MUST_USE struct stz_error *stz_block_tree_reresolve_stale_samples(
    const struct stz_scan_input *input, const struct stz_block *block,
    const struct stz_chunk_header *header, const struct stz_scan_workspace *workspace,
    struct stz_reresolve_buffers *buffers, struct stz_block_tree *tree,
    struct stz_sample_selection *selection);

#endif
