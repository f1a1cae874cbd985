/*
 * Turns one stored block into a stz_block_result. Each thread of a scan has one pipeline, which
 * owns the output and the buffers of every stage and reuses them from block to block.
 *
 *   step       stage              header              output
 *   prepare    decode             chunk_loader.h      block
 *              select samples     select_samples.h    selection
 *              resolve frames     resolve_frames.h    tree; the selection's leaves
 *              recover callers    recover_callers.h   tree; the selection's leaves
 *              add context frames context_frames.h    context frames; the tree's frames
 *   symbolize  symbolize frames   symbolize_frames.h  symbols; the shared location table
 *   finish     transform stacks   transform_stacks.h  tree; selection
 *              compute totals     select_samples.h    the selection's totals
 *
 * Only the symbolize step modifies shared state. The others run concurrently with other blocks.
 */
#ifndef STZ_ANALYSIS_SCAN_BLOCK_PIPELINE_H
#define STZ_ANALYSIS_SCAN_BLOCK_PIPELINE_H

#include "analysis/scan/block_result.h"
#include "analysis/scan/recover_callers.h"
#include "analysis/scan/resolve_frames.h"
#include "analysis/scan/transform_stacks.h"
#include "reader/chunk_loader.h"

struct stz_block_pipeline {
    const struct stz_scan_input *input;
    struct stz_chunk_loader loader;
    struct stz_scan_workspace workspace; /* the pool and scratch buffer of the loader's decoder */
    const struct stz_chunk *chunk;       /* the current block */
    struct stz_chunk_header header;      /* its header, on the catalog's clock */

    /* The outputs of the stages. */
    struct stz_sample_selection selection;
    struct stz_block_tree tree;
    struct stz_context_frames context_frames;
    struct stz_block_symbols symbols;

    /* The private state of the stages. */
    struct stz_reresolve_buffers reresolve_buffers;
    struct stz_recovery_cache recovery_cache;
    struct stz_transform_buffers transform_buffers;
};

/* Initializes `pipeline`, which must not move afterwards. `input` must outlive it. */
void stz_block_pipeline_init(struct stz_block_pipeline *pipeline,
                             const struct stz_scan_input *input);

/* Frees the memory of `pipeline`, including all that was allocated in its workspace. */
void stz_block_pipeline_deinit(struct stz_block_pipeline *pipeline);

/*
 * Loads the block in `chunk` and runs the stages before symbolization. Pass an error to
 * stz_reader_handle_chunk_error. The other two steps may follow only if this one succeeds and
 * `pipeline->selection` has samples.
 */
STZ_MUST_USE struct stz_error *stz_block_pipeline_prepare_block(struct stz_block_pipeline *pipeline,
                                                                const struct stz_chunk *chunk);

/*
 * Symbolizes the current block of `pipeline`. The caller must have exclusive access to `locations`
 * and `projection`. Fails as stz_block_symbolize_frames does.
 */
STZ_MUST_USE struct stz_error *
stz_block_pipeline_symbolize_block(struct stz_block_pipeline *pipeline,
                                   struct stz_location_table *locations,
                                   struct stz_frame_projection *projection);

/*
 * Runs the remaining stages of `pipeline`, and stores a view of the outputs in `*result`, which may
 * have no samples left. Fails when out of memory, or if the sum of the weights overflows.
 */
STZ_MUST_USE struct stz_error *stz_block_pipeline_finish_block(struct stz_block_pipeline *pipeline,
                                                               struct stz_block_result *result);

#endif
