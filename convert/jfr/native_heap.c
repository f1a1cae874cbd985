/* Sorts heap events by address and time, so that each allocation precedes its free. */
#include "convert/jfr/native_heap.h"

void stz_jfr_native_heap_deinit(struct stz_jfr_native_heap *heap)
{
    stz_pool_deinit(&heap->pool);
}

struct stz_error *stz_jfr_native_heap_add_event(struct stz_jfr_native_heap *heap, uint64_t address,
                                                int64_t time, bool is_free, uint64_t *serial)
{
    *serial = heap->events.count + 1;
    return STZ_PUSH(&heap->pool, &heap->events, {address, time, *serial, is_free});
}

static int compare_events(const void *left, const void *right)
{
    const struct stz_jfr_heap_event *a = left, *b = right;
    if (a->address != b->address)
        return STZ_COMPARE(a->address, b->address);
    return a->time != b->time ? STZ_COMPARE(a->time, b->time) : STZ_COMPARE(a->serial, b->serial);
}

struct stz_error *stz_jfr_native_heap_write_frees(struct stz_jfr_native_heap *heap,
                                                  struct stz_writer *writer, stz_id process)
{
    STZ_QSORT(&heap->events, compare_events);
    size_t count = heap->events.count;
    heap->events.count = 0;
    for (size_t i = 1; i < count; i++) {
        /* A second allocation at an address implies that the first was freed by then. */
        const struct stz_jfr_heap_event *event = &heap->events.items[i], *previous = event - 1;
        if (!previous->is_free && previous->address == event->address)
            STZ_TRY(stz_writer_add_free(
                writer, &(struct stz_free){process, event->time, previous->serial}));
    }
    return NULL;
}
