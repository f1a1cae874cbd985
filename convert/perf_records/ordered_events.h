/*
 * A queue that sorts records by time.
 *
 * perf writes the ring buffer of each CPU in turn, and ends each such round with a FINISHED_ROUND
 * record. Every record after round N is later than all records of round N - 1. So at the end of
 * round N, the records up to the latest time of round N - 1 are ready, and no record is pending for
 * more than two rounds.
 *
 * Complete rounds are copied into the current buffer until it is large enough for a batch. The
 * records that are ready by then are in that buffer and the previous one. A third buffer is filled
 * while the batch is in use.
 *
 * A round that exceeds a size limit is ended early. That bounds memory, but a record may then be
 * returned out of order.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_ORDERED_EVENTS_H
#define STZ_CONVERT_PERF_RECORDS_ORDERED_EVENTS_H

#include "convert/perf_records/fields.h"
#include "util/sort.h"

enum { STZ_PERF_QUEUE_BUFFER_COUNT = 3 };

/* A zeroed queue is empty. */
struct stz_perf_queue {
    struct stz_pool pool;
    stz_byte_vector buffers[STZ_PERF_QUEUE_BUFFER_COUNT];
    unsigned buffer_index; /* of the current buffer */
    size_t round_offset;   /* where the current round starts in that buffer */

    /* An entry's key is a time. Its item is offset * STZ_PERF_QUEUE_BUFFER_COUNT + buffer index. */
    stz_sort_entry_vector pending_entries; /* an earlier record may still arrive */
    stz_sort_entry_vector ready_entries;   /* sorted; the next batch */
    stz_sort_entry_vector batch_entries;   /* the batch that is in use */

    int64_t max_time;   /* of all records so far */
    int64_t flush_time; /* `max_time` at the start of the current round */
    bool last_had_time; /* the last added record had a time */
    bool is_full;       /* the buffer is large enough for a batch */
};

/* Frees the memory of `queue`, which invalidates its batch. */
void stz_perf_queue_deinit(struct stz_perf_queue *queue);

/*
 * Copies `record` into `queue`. Records with equal times keep their order.
 * If `sort_key` has no time, the record is ordered directly after all records so far, or at the
 * start of the round with `skips_ordering`. Fails only when out of memory, as do the next two
 * functions.
 */
STZ_MUST_USE struct stz_error *stz_perf_queue_add_record(struct stz_perf_queue *queue,
                                                         const struct stz_perf_record *record,
                                                         struct stz_perf_sort_key sort_key);

/* Handles the end of a round. `queue` may become full. */
STZ_MUST_USE struct stz_error *stz_perf_queue_end_round(struct stz_perf_queue *queue);

/* Handles the end of the input: makes all records of `queue` ready, and marks it as full. */
STZ_MUST_USE struct stz_error *stz_perf_queue_flush_records(struct stz_perf_queue *queue);

/* Records in time order. Borrows the memory of a queue. */
struct stz_perf_batch {
    const uint8_t *buffers[STZ_PERF_QUEUE_BUFFER_COUNT];
    const struct stz_sort_entry *entries;
    size_t record_count;
};

/*
 * Removes and returns the ready records of `queue`, directly after the end of a round. The batch is
 * valid until the next call. Another thread may add records to `queue` while the batch is in use.
 */
struct stz_perf_batch stz_perf_queue_take_batch(struct stz_perf_queue *queue);

/* Stores record `index` of `batch` in `record` and `sort_key`. Its body is 8-byte aligned. */
void stz_perf_batch_get_record(const struct stz_perf_batch *batch, size_t index,
                               struct stz_perf_record *record, struct stz_perf_sort_key *sort_key);

#endif
