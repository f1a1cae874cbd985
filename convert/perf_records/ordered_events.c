/* Sorts records by time, one round at a time. ordered_events.h describes the algorithm. */
#include "convert/perf_records/ordered_events.h"

#include <stdalign.h>

enum { MIN_BATCH_SIZE = 1 << 20, MAX_ROUND_SIZE = 32 << 20 }; /* in bytes of a buffer */

/* The layout of a record in a buffer. The time is in its sort entry. */
struct buffered_record {
    uint64_t file_offset;
    uint32_t event_index;
    uint8_t type;
    bool has_time;
    uint16_t misc, body_size;
    uint32_t file_index;
    alignas(uint64_t) uint8_t body[];
};

void stz_perf_queue_deinit(struct stz_perf_queue *queue)
{
    stz_pool_deinit(&queue->pool);
}

struct stz_error *stz_perf_queue_add_record(struct stz_perf_queue *queue,
                                            const struct stz_perf_record *record,
                                            struct stz_perf_sort_key sort_key)
{
    /* Consecutive records without a time all get the same one: 1 ns after the latest real time. */
    int64_t time = sort_key.has_time
                       ? sort_key.time
                       : STZ_MIN(queue->max_time + queue->last_had_time, STZ_MAX_TIME);
    if (sort_key.skips_ordering)
        time = queue->flush_time;
    queue->max_time = STZ_MAX(queue->max_time, time);
    queue->last_had_time = sort_key.has_time;

    stz_byte_vector *buffer = &queue->buffers[queue->buffer_index];
    size_t offset = buffer->count, padding = -record->body.size % alignof(struct buffered_record);
    STZ_TRY(STZ_RESIZE(&queue->pool, buffer,
                       offset + sizeof(struct buffered_record) + record->body.size + padding));
    struct buffered_record *copy = (void *)(buffer->items + offset);
    *copy = (struct buffered_record){
        .file_offset = record->offset,
        .event_index = sort_key.event_index,
        .type = (uint8_t)record->type,
        .has_time = sort_key.has_time,
        .misc = record->misc,
        .file_index = record->file_index,
        .body_size = (uint16_t)record->body.size,
    };
    memcpy(copy->body, record->body.bytes, record->body.size);
    STZ_TRY(STZ_PUSH(&queue->pool, &queue->pending_entries,
                     {(uint64_t)time, offset * STZ_PERF_QUEUE_BUFFER_COUNT + queue->buffer_index}));
    size_t round_size = buffer->count - queue->round_offset;
    return round_size > MAX_ROUND_SIZE ? stz_perf_queue_end_round(queue) : NULL;
}

struct stz_error *stz_perf_queue_end_round(struct stz_perf_queue *queue)
{
    stz_sort_entry_vector *pending = &queue->pending_entries;
    STZ_TRY(stz_radix_sort_entries(&queue->pool, pending));
    size_t ready_count =
        STZ_SEARCH(i, 0, pending->count, pending->items[i].key <= (uint64_t)queue->flush_time);
    STZ_TRY(STZ_APPEND(&queue->pool, &queue->ready_entries, pending->items, ready_count));
    pending->count -= ready_count;
    if (ready_count)
        memmove(pending->items, pending->items + ready_count,
                pending->count * sizeof *pending->items);

    queue->flush_time = queue->max_time;
    queue->round_offset = queue->buffers[queue->buffer_index].count;
    queue->is_full = queue->round_offset >= MIN_BATCH_SIZE;
    return NULL;
}

struct stz_error *stz_perf_queue_flush_records(struct stz_perf_queue *queue)
{
    queue->flush_time = queue->max_time;
    STZ_TRY(stz_perf_queue_end_round(queue));
    queue->is_full = true;
    return NULL;
}

struct stz_perf_batch stz_perf_queue_take_batch(struct stz_perf_queue *queue)
{
    struct stz_perf_batch batch = {.entries = queue->ready_entries.items,
                                   .record_count = queue->ready_entries.count};
    for (size_t i = 0; i < STZ_PERF_QUEUE_BUFFER_COUNT; i++)
        batch.buffers[i] = queue->buffers[i].items;
    STZ_SWAP(queue->ready_entries, queue->batch_entries);
    queue->ready_entries.count = 0;
    queue->buffer_index = (queue->buffer_index + 1) % STZ_PERF_QUEUE_BUFFER_COUNT;
    queue->buffers[queue->buffer_index].count = queue->round_offset = 0;
    queue->is_full = false;
    return batch;
}

void stz_perf_batch_get_record(const struct stz_perf_batch *batch, size_t index,
                               struct stz_perf_record *record, struct stz_perf_sort_key *sort_key)
{
    const struct stz_sort_entry *entry = &batch->entries[index];
    const uint8_t *buffer = batch->buffers[entry->item % STZ_PERF_QUEUE_BUFFER_COUNT];
    const struct buffered_record *copy =
        (const void *)(buffer + entry->item / STZ_PERF_QUEUE_BUFFER_COUNT);
    record->type = copy->type;
    record->misc = copy->misc;
    record->body = stz_cursor_from_bytes(copy->body, copy->body_size, 0);
    record->offset = copy->file_offset;
    record->file_index = copy->file_index;
    *sort_key =
        (struct stz_perf_sort_key){copy->event_index, copy->has_time, .time = (int64_t)entry->key};
}
