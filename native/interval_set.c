/*
 * Resolves overlaps with a sweep line over the interval starts. A max-heap contains the indices of
 * the intervals that have started, so its top is the one that was added last.
 */
#include "native/interval_set.h"

#include "util/sort.h"

/* The caller must have reserved capacity in `heap`. */
static void push_heap(stz_u32_vector *heap, uint32_t index)
{
    size_t position = heap->count++;
    for (; position > 0 && heap->items[(position - 1) / 2] < index; position = (position - 1) / 2)
        heap->items[position] = heap->items[(position - 1) / 2];
    heap->items[position] = index;
}

static void pop_heap(stz_u32_vector *heap)
{
    uint32_t index = heap->items[--heap->count];
    size_t position = 0;
    for (size_t child = 1; child < heap->count; position = child, child = 2 * position + 1) {
        child += child + 1 < heap->count && heap->items[child + 1] > heap->items[child];
        if (heap->items[child] < index)
            break;
        heap->items[position] = heap->items[child];
    }
    heap->items[position] = index;
}

/* Appends `interval`, or extends the last one if that is adjacent and has the same owner. */
static struct stz_error *append_merged(struct stz_pool *pool, stz_interval_set *disjoint,
                                       struct stz_address_interval interval)
{
    if (!disjoint->count || STZ_LAST(disjoint).end != interval.start ||
        STZ_LAST(disjoint).owner_index != interval.owner_index)
        return STZ_PUSH(pool, disjoint, interval);
    STZ_LAST(disjoint).end = interval.end;
    return NULL;
}

struct stz_error *stz_interval_set_resolve_overlaps(struct stz_pool *pool,
                                                    stz_interval_set *intervals)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_sort_entry_vector starts = {0};
    stz_u32_vector heap = {0};
    STZ_TRY(STZ_RESIZE(&scratch, &starts, intervals->count));
    STZ_TRY(STZ_RESERVE(&scratch, &heap, intervals->count));
    for (size_t i = 0; i < intervals->count; i++)
        starts.items[i] = (struct stz_sort_entry){intervals->items[i].start, i};
    STZ_TRY(stz_radix_sort_entries(&scratch, &starts));

    stz_interval_set disjoint = {0};
    for (size_t i = 0; i < starts.count; i++) {
        push_heap(&heap, (uint32_t)starts.items[i].item);
        uint64_t next_start = i + 1 < starts.count ? starts.items[i + 1].key : UINT64_MAX;
        for (uint64_t address = starts.items[i].key; heap.count && address < next_start;) {
            struct stz_address_interval top_interval = intervals->items[heap.items[0]];
            if (top_interval.end <= address) {
                pop_heap(&heap);
                continue;
            }
            stz_address_interval_intersect(&top_interval,
                                           (struct stz_address_interval){address, next_start});
            STZ_TRY(append_merged(pool, &disjoint, top_interval));
            address = top_interval.end;
        }
    }
    stz_pool_free(pool, intervals->items);
    *intervals = disjoint;
    return NULL;
}

struct stz_address_interval stz_interval_set_find_interval(const stz_interval_set *intervals,
                                                           uint64_t address)
{
    size_t index = STZ_SEARCH(i, 0, intervals->count, intervals->items[i].end <= address);
    uint64_t next_start = index < intervals->count ? intervals->items[index].start : UINT64_MAX;
    if (index < intervals->count && next_start <= address)
        return intervals->items[index];
    return (struct stz_address_interval){index ? intervals->items[index - 1].end : 0, next_start,
                                         STZ_NO_INDEX};
}
