/*
 * Moves perf records from the ring buffers to a queue that orders them by time. A thread does this
 * whenever a buffer fills, so that no record is lost while the main thread loads symbols. It also
 * runs the wait sampler.
 */
#ifndef STZ_TOOLS_RECORD_PERF_READER_H
#define STZ_TOOLS_RECORD_PERF_READER_H

#include "tools/record/ring_buffers.h"
#include "tools/record/wait_sampler.h"

#include <poll.h>
#include <pthread.h>

/* While the thread runs, use only stz_perf_reader_take_batch and stz_perf_reader_stop_thread. */
struct stz_perf_reader {
    const struct stz_perf_header *header; /* borrowed */
    struct stz_ring_buffers buffers;
    struct stz_wait_sampler wait_sampler;
    struct stz_perf_queue queue;

    struct stz_pool pool;
    stz_byte_vector trimmed_sample;
    struct stz_map forked_tids; /* from the FORK records that were read before the thread started */

    bool has_thread;
    pthread_t thread;
    pthread_mutex_t mutex;
    STZ_VECTOR(struct pollfd) poll_fds; /* an eventfd that stops the thread, and the buffers */
    struct stz_error *thread_error;
};

/*
 * Initializes `reader`, which must not move, for the events in `header`. See stz_ring_buffers_init
 * for `preferred_buffer_size` and failures. Call stz_perf_reader_deinit even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_perf_reader_init(struct stz_perf_reader *reader,
                                                    const struct stz_perf_header *header,
                                                    uint64_t preferred_buffer_size);

/* Stops the thread of `reader`, unmaps its buffers and frees its memory. */
void stz_perf_reader_deinit(struct stz_perf_reader *reader);

/* Queues the records of `reader`, whose thread must not be running. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_perf_reader_queue_records(struct stz_perf_reader *reader);

/* Starts the thread of `reader`. Its header must not change afterwards. Fails if it cannot. */
STZ_MUST_USE struct stz_error *stz_perf_reader_start_thread(struct stz_perf_reader *reader);

/* Stops and joins the thread of `reader`, if it is running. */
void stz_perf_reader_stop_thread(struct stz_perf_reader *reader);

/*
 * Stores in `*batch` the next records of `reader`: at least those from before the previous call,
 * and with `is_final` all. The batch is valid until the next call. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_reader_take_batch(struct stz_perf_reader *reader,
                                                          bool is_final,
                                                          struct stz_perf_batch *batch);

#endif
