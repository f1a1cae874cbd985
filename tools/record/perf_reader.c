/* The reader thread. Each pass over the ring buffers is one round of the queue. */
#include "tools/record/perf_reader.h"

#include "util/clock.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Beyond this many queued bytes, records stay in the buffers, and the kernel counts the loss.
     */
    MAX_QUEUED_SIZE = 256 << 20,
    THREAD_NICE_VALUE = -10,
};

struct stz_error *stz_perf_reader_init(struct stz_perf_reader *reader,
                                       const struct stz_perf_header *header,
                                       uint64_t preferred_buffer_size)
{
    *reader = (struct stz_perf_reader){.header = header, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return stz_ring_buffers_init(&reader->buffers, preferred_buffer_size);
}

void stz_perf_reader_deinit(struct stz_perf_reader *reader)
{
    stz_perf_reader_stop_thread(reader);
    if (reader->poll_fds.count)
        close(reader->poll_fds.items[0].fd);
    stz_error_destroy(reader->thread_error);
    stz_perf_queue_deinit(&reader->queue);
    stz_wait_sampler_deinit(&reader->wait_sampler);
    stz_ring_buffers_deinit(&reader->buffers);
    stz_pool_deinit(&reader->pool);
}

/*
 * A sample reserves the maximum size for its stack copy, which is its last field. If most of that
 * is unused, points `record` at a copy without the unused part.
 */
static struct stz_error *trim_sample(struct stz_perf_reader *reader, struct stz_perf_record *record,
                                     uint32_t event_index)
{
    struct stz_perf_sample sample;
    stz_perf_record_decode_sample(reader->header, event_index, record, &sample);
    if (!sample.stack.size || sample.stack.size > record->body.size / 2)
        return NULL;
    uint64_t stack_size = sample.stack.size;
    size_t stack_offset = (size_t)(sample.stack.bytes - record->body.bytes);
    stz_byte_vector *copy = &reader->trimmed_sample;
    copy->count = 0;
    STZ_TRY(STZ_APPEND(&reader->pool, copy, record->body.bytes, stack_offset + sample.stack.size));
    memcpy(copy->items + stack_offset - sizeof stack_size, &stack_size, sizeof stack_size);
    STZ_TRY(STZ_APPEND(&reader->pool, copy, &stack_size, sizeof stack_size));
    record->body = stz_cursor_from_bytes(copy->items, copy->count, 0);
    return NULL;
}

static struct stz_error *queue_record(void *context, struct stz_perf_record *record)
{
    struct stz_perf_reader *reader = context;
    struct stz_perf_sort_key key = stz_perf_record_get_sort_key(reader->header, record);
    if (key.event_index == STZ_NO_INDEX)
        return NULL;
    if (record->type == PERF_RECORD_SAMPLE) {
        STZ_TRY(trim_sample(reader, record, key.event_index));
    } else if (record->type == PERF_RECORD_SWITCH) {
        struct stz_perf_thread_id id =
            stz_perf_record_get_thread_id(&reader->header->events.items[key.event_index], record);
        bool is_blocked = record->misc & PERF_RECORD_MISC_SWITCH_OUT &&
                          !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
        STZ_TRY(stz_wait_sampler_set_blocked(&reader->wait_sampler, id, is_blocked, key.time));
    } else if (record->type == PERF_RECORD_FORK && !reader->has_thread) {
        uint32_t tid = stz_perf_record_get_subject_thread(record).tid, index;
        STZ_TRY(STZ_INTERN(&reader->pool, &reader->forked_tids, &tid, &index));
    }
    return stz_perf_queue_add_record(&reader->queue, record, key);
}

struct stz_error *stz_perf_reader_queue_records(struct stz_perf_reader *reader)
{
    return stz_ring_buffers_drain_records(&reader->buffers, queue_record, reader);
}

/* Runs one round. Stores the time until the wait sampler's next pass in `*timeout_ns`. */
static struct stz_error *run_round(struct stz_perf_reader *reader, int64_t *timeout_ns)
{
    struct stz_perf_queue *queue = &reader->queue;
    *timeout_ns = 10 * STZ_NS_PER_MS;
    if (queue->buffers[queue->buffer_index].count > MAX_QUEUED_SIZE)
        return NULL;
    STZ_TRY(stz_perf_reader_queue_records(reader));
    STZ_TRY(stz_wait_sampler_take_snapshots(&reader->wait_sampler, queue));
    *timeout_ns = reader->wait_sampler.period
                      ? reader->wait_sampler.next_pass_time - stz_clock_read_ns(CLOCK_MONOTONIC)
                      : STZ_NS_PER_SECOND;
    return stz_perf_queue_end_round(queue);
}

static void *run_thread(void *context)
{
    struct stz_perf_reader *reader = context;
    /* If permitted, so that a program that saturates the CPUs does not overflow the buffers. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), THREAD_NICE_VALUE);
    for (bool has_failed = false; !has_failed && !reader->poll_fds.items[0].revents;) {
        int64_t timeout_ns;
        pthread_mutex_lock(&reader->mutex);
        reader->thread_error = run_round(reader, &timeout_ns);
        has_failed = reader->thread_error != NULL;
        pthread_mutex_unlock(&reader->mutex);
        struct timespec timeout = stz_timespec_from_ns(STZ_MAX(timeout_ns, 0));
        ppoll(reader->poll_fds.items, reader->poll_fds.count, &timeout, NULL);
    }
    return NULL;
}

struct stz_error *stz_perf_reader_start_thread(struct stz_perf_reader *reader)
{
    STZ_TRY(STZ_RESET(&reader->pool, &reader->poll_fds, 1));
    reader->poll_fds.items[0] = (struct pollfd){eventfd(0, EFD_CLOEXEC), POLLIN};
    if (reader->poll_fds.items[0].fd < 0)
        return stz_error_from_errno("cannot create an eventfd");
    STZ_EACH (buffer, &reader->buffers.list)
        STZ_TRY(STZ_PUSH(&reader->pool, &reader->poll_fds, {buffer->fd, POLLIN}));
    reader->has_thread = true;
    errno = pthread_create(&reader->thread, NULL, run_thread, reader);
    if (!errno)
        return NULL;
    reader->has_thread = false;
    return stz_error_from_errno("cannot create the thread that reads perf records");
}

void stz_perf_reader_stop_thread(struct stz_perf_reader *reader)
{
    if (!reader->has_thread)
        return;
    eventfd_write(reader->poll_fds.items[0].fd, 1);
    pthread_join(reader->thread, NULL);
    reader->has_thread = false;
}

static struct stz_error *take_batch_locked(struct stz_perf_reader *reader, bool is_final,
                                           struct stz_perf_batch *batch)
{
    STZ_TRY(STZ_MOVE(reader->thread_error));
    STZ_TRY(stz_perf_reader_queue_records(reader));
    STZ_TRY(is_final ? stz_perf_queue_flush_records(&reader->queue)
                     : stz_perf_queue_end_round(&reader->queue));
    *batch = stz_perf_queue_take_batch(&reader->queue);
    return NULL;
}

struct stz_error *stz_perf_reader_take_batch(struct stz_perf_reader *reader, bool is_final,
                                             struct stz_perf_batch *batch)
{
    pthread_mutex_lock(&reader->mutex);
    struct stz_error *error = take_batch_locked(reader, is_final, batch);
    pthread_mutex_unlock(&reader->mutex);
    return error;
}
