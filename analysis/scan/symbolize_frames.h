/*
 * The stage that maps each frame of a block tree to a location and a symbol sequence. It is the
 * only stage that modifies shared state, so it runs in an ordered section. That also makes location
 * IDs and symbol indices independent of the number of threads.
 */
#ifndef STZ_ANALYSIS_SCAN_SYMBOLIZE_FRAMES_H
#define STZ_ANALYSIS_SCAN_SYMBOLIZE_FRAMES_H

#include "analysis/scan/block_tree.h"
#include "analysis/symbols/frame_projection.h"

/* This many entries may be read from the start of any sequence, even beyond the last entry. */
enum { STZ_ENTRY_READ_WIDTH = 4 };

/*
 * A thread's copy of the symbols of its block, since other threads modify the projection meanwhile.
 * It is initially zero, and must be reused for all blocks that the thread processes in one scan.
 */
struct stz_block_symbols {
    stz_u32_vector location_ids;                      /* by frame index */
    stz_u32_vector sequence_ids;                      /* by frame index */
    STZ_VECTOR(struct stz_symbol_sequence) sequences; /* by frame index; they index `entries` */
    stz_u32_vector entries; /* all entries of the projection, copied incrementally */
    size_t symbol_count;    /* exceeds every symbol index in `entries` */
};

/*
 * Fills `symbols`, in `pool`, for the frames of `tree`. Adds new locations to `locations` and new
 * sequences to `projection`. Fails as stz_frame_projection_project_location does.
 */
STZ_MUST_USE struct stz_error *stz_block_symbolize_frames(const struct stz_scan_input *input,
                                                          const struct stz_block_tree *tree,
                                                          struct stz_location_table *locations,
                                                          struct stz_frame_projection *projection,
                                                          struct stz_pool *pool,
                                                          struct stz_block_symbols *symbols);

#endif
