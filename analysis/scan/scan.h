/*
 * A scan runs every block in a profile's time window through the block pipeline, on several
 * threads, and passes each result to a report's callbacks. Shared state is modified only in the
 * order of the blocks, so no result depends on the number of threads.
 */
#ifndef STZ_ANALYSIS_SCAN_SCAN_H
#define STZ_ANALYSIS_SCAN_SCAN_H

#include "analysis/profile_internal.h"
#include "analysis/scan/block_result.h"

/* One thread of a scan, as a report's callbacks see it. */
struct stz_scan_thread {
    void *state; /* `thread_state_size` bytes for the report, initially zero */
    /*
     * Memory for that state. The scratch buffer is free when `process_block` is called. It must be
     * released again by the time that the last callback for the block returns successfully.
     */
    const struct stz_scan_workspace *workspace;
    struct stz_block_pipeline *pipeline; /* opaque to reports */
};

/*
 * Describes a scan. Each callback is optional, and an error from one ends the scan. Blocks without
 * selected samples are not passed to them. No sum of the weights that they see can overflow.
 */
struct stz_scan {
    struct stz_scan_options options;
    /* Maps locations to symbols. NULL is a temporary projection by function. */
    struct stz_frame_projection *projection;
    bool is_single_threaded; /* run entirely on the calling thread */
    void *context;           /* passed to the callbacks */
    size_t thread_state_size;

    /* Runs concurrently with other blocks, so it may modify only what belongs to `thread`. */
    struct stz_error *(*process_block)(const void *context, const struct stz_scan_thread *thread,
                                       const struct stz_block_result *result);
    /* Runs next, on the same thread, for one block at a time and in the order of the blocks. */
    struct stz_error *(*merge_block)(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result);
    /* Runs on the calling thread after the last block, once for the state of each thread. */
    struct stz_error *(*merge_thread_state)(void *context, const void *thread_state);
};

/*
 * Runs `scan` over `profile`, and stores the totals of the selected samples in `*totals`. Skips
 * malformed blocks and records them as damage in the reader. Returns any other error.
 */
STZ_MUST_USE struct stz_error *stz_scan_blocks(struct stz_profile *profile,
                                               const struct stz_scan *scan,
                                               struct stz_totals *totals);

/*
 * Returns the complete record of the sample at `sample_index` in the current block of `thread`.
 * Requires STZ_SCAN_RECORDS. Its arrays are valid until the next call.
 */
struct stz_sample stz_scan_thread_read_record(const struct stz_scan_thread *thread,
                                              size_t sample_index);

#endif
