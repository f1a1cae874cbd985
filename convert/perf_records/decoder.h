/*
 * Converts the kernel's perf records, in time order, to writer calls. Both the perf.data importer
 * and the recorder feed it. A sample gets its process from tasks.h, its stack from stack.h and its
 * values from values.h and thread_times.h. The writer calls jit.h to symbolize each block.
 *
 * Functions fail if the writer fails, or when out of memory.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_DECODER_H
#define STZ_CONVERT_PERF_RECORDS_DECODER_H

#include "convert/perf_records/deferred.h"
#include "convert/perf_records/jit.h"
#include "convert/perf_records/ordered_events.h"
#include "convert/perf_records/stack.h"
#include "convert/perf_records/values.h"

/* The records of one data file that were skipped. */
struct stz_perf_malformed_records {
    uint64_t count;
    uint64_t first_offset; /* the lowest file offset among them */
};

struct stz_perf_decoder {
    struct stz_perf_session session;
    struct stz_perf_tasks tasks;
    struct stz_perf_stack_builder stack_builder;
    struct stz_perf_values values;
    struct stz_perf_jit jit;
    struct stz_perf_deferred deferred;
    struct stz_perf_thread_times thread_times;
    stz_u64_vector postponed_indexes; /* of samples in the current batch; see handle_sample */
    bool is_batch_complete;           /* only the postponed samples remain */
    struct stz_sample zeroed_sample;  /* copying this is faster than zeroing a sample */
    int64_t last_time;                /* of any record; kept only if `thread_times` is enabled */
    size_t unswept_record_count;      /* records since the waits were last swept */
    struct {
        uint64_t total, truncated;
    } stack_counts[STZ_PERF_ROLE_COUNT]; /* kept only if `thread_times` is enabled */

    /* Samples lost to a full ring buffer are reported twice, so only the larger count is used. */
    uint64_t kernel_lost_count;  /* from LOST records, which the kernel writes at each overflow */
    uint64_t summary_lost_count; /* from LOST_SAMPLES without a time, which perf writes at exit */

    uint64_t hardware_lost_count; /* from LOST_SAMPLES with a time: dropped by the hardware */
    uint64_t throttle_count;
    STZ_VECTOR(struct stz_perf_malformed_records) malformed_by_file; /* by file index */
};

/*
 * Initializes `decoder`, which must not move, and installs it as the symbolizer callback of
 * `writer`. `writer` and the members of `origin` must outlive it. The caller then fills in
 * `session.header`. Call stz_perf_decoder_deinit even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_perf_decoder_init(struct stz_perf_decoder *decoder,
                                                     struct stz_writer *writer,
                                                     struct stz_perf_origin origin);

/* Frees the memory of `decoder`, which may be zeroed, and removes the symbolizer callback. */
void stz_perf_decoder_deinit(struct stz_perf_decoder *decoder);

/*
 * Handles the records of `batch`. Unless the caller has set `session.source_id`, the first call
 * adds the source of `decoder`, and enables `thread_times` if there are context-switch records.
 */
STZ_MUST_USE struct stz_error *stz_perf_decoder_handle_batch(struct stz_perf_decoder *decoder,
                                                             const struct stz_perf_batch *batch);

/* Counts `record` in the `malformed_by_file` of `decoder`. */
STZ_MUST_USE struct stz_error *
stz_perf_decoder_count_malformed_record(struct stz_perf_decoder *decoder,
                                        const struct stz_perf_record *record);

/* Writes the samples that `decoder` still holds, after the last batch. */
STZ_MUST_USE struct stz_error *stz_perf_decoder_flush_samples(struct stz_perf_decoder *decoder);

/* Ends the current block, and adds the notes of `decoder`: losses, warnings and the default value.
 */
STZ_MUST_USE struct stz_error *stz_perf_decoder_add_notes(struct stz_perf_decoder *decoder);

#endif
