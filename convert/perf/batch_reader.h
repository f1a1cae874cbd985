/*
 * Returns the records of a recording in batches. While the caller processes one batch, a worker
 * thread reads the next (data_files.h) and sorts it (ordered_events.h). Batch boundaries depend
 * only on the recording, never on thread timing.
 */
#ifndef STZ_CONVERT_PERF_BATCH_READER_H
#define STZ_CONVERT_PERF_BATCH_READER_H

#include "convert/perf/data_files.h"
#include "convert/perf_records/ordered_events.h"
#include "util/worker_thread.h"

#include <stdalign.h>

enum { STZ_PERF_CACHE_LINE_SIZE = 64 };

/* The worker thread uses all fields. The caller may read `file_set` after the last batch. */
struct stz_perf_batch_reader {
    /* Aligned to avoid false sharing with data that the calling thread writes. */
    alignas(STZ_PERF_CACHE_LINE_SIZE) struct stz_perf_file_set file_set;
    struct stz_perf_queue queue;
    struct stz_worker worker;

    struct stz_perf_data_file *unordered_file; /* reading stopped at this file's current record */
    bool is_at_end;                            /* reading stopped at the end of all files */
};

/*
 * Initializes `reader` for the recording `input`, whose `path` may be NULL. Takes ownership of
 * `input`, even on failure; `header` must outlive `reader`. Fails if a data file cannot be opened.
 * Call stz_perf_batch_reader_deinit even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_perf_batch_reader_init(struct stz_perf_batch_reader *reader,
                                                          struct stz_input input, const char *path,
                                                          struct stz_perf_header *header);

/* Waits for the worker thread, closes the files and frees the memory. `reader` may be zeroed. */
void stz_perf_batch_reader_deinit(struct stz_perf_batch_reader *reader);

/* Either one unordered record, or a batch. */
struct stz_perf_read_result {
    /*
     * If not NULL, the other fields are zero, and this file's current record cannot be ordered by
     * time: it is malformed, or perf itself wrote it, not the kernel. The worker thread is idle
     * until the next read, so the caller may modify the header.
     */
    struct stz_perf_data_file *unordered_file;
    struct stz_perf_batch batch;
    uint64_t bytes_read, total_size; /* progress through the files */
    bool is_last;
};

/*
 * Stores the next batch or unordered record of `reader` in `result`. `*result` is valid until the
 * next call. Fails if reading the files fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_perf_batch_reader_read_batch(struct stz_perf_batch_reader *reader,
                                 struct stz_perf_read_result *result);

#endif
