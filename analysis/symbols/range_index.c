/* Builds and searches the segment tree of a range index. */
#include "analysis/symbols/range_index.h"

#include "util/sort.h"

/* Endpoint 2 * i is the start of range i, and endpoint 2 * i + 1 is its end. */
static uint64_t get_endpoint_address(const stz_indexed_range_vector *ranges, size_t endpoint)
{
    const struct stz_indexed_range *range = &ranges->items[endpoint / 2];
    return endpoint % 2 ? stz_indexed_range_get_end(range) : range->start;
}

/* Fills the bounds of `index`, and stores each endpoint's index among them in `bound_indices`. */
static struct stz_error *build_bounds(struct stz_pool *pool, struct stz_pool *temporary_pool,
                                      const stz_indexed_range_vector *ranges,
                                      struct stz_range_index *index, uint32_t *bound_indices)
{
    /* The sort is stable, so sorting by address and then by space orders by space first. */
    stz_sort_entry_vector endpoints = {0};
    STZ_TRY(STZ_RESIZE(temporary_pool, &endpoints, 2 * ranges->count));
    for (size_t i = 0; i < endpoints.count; i++)
        endpoints.items[i] = (struct stz_sort_entry){get_endpoint_address(ranges, i), i};
    STZ_TRY(stz_radix_sort_entries(temporary_pool, &endpoints));
    STZ_EACH (endpoint, &endpoints)
        endpoint->key = ranges->items[endpoint->item / 2].space;
    STZ_TRY(stz_radix_sort_entries(temporary_pool, &endpoints));

    stz_u64_vector *bounds = &index->bounds;
    stz_u32_vector *first_bounds = &index->first_bound_by_space;
    STZ_TRY(STZ_RESERVE(pool, bounds, endpoints.count));
    STZ_TRY(STZ_RESERVE(pool, first_bounds, STZ_LAST(&endpoints).key + 2));
    STZ_EACH (endpoint, &endpoints) {
        uint64_t space = endpoint->key, address = get_endpoint_address(ranges, endpoint->item);
        bool is_new_bound = first_bounds->count <= space || STZ_LAST(bounds) != address;
        while (first_bounds->count <= space)
            first_bounds->items[first_bounds->count++] = (uint32_t)bounds->count;
        if (is_new_bound)
            bounds->items[bounds->count++] = address;
        bound_indices[endpoint->item] = (uint32_t)bounds->count - 1;
    }
    first_bounds->items[first_bounds->count++] = (uint32_t)bounds->count;
    return NULL;
}

/*
 * Visits the minimal set of nodes that covers the segments between two bounds, for one pass of a
 * counting sort. With a NULL `entry`, increments each node's slot of `first_entry_by_node`.
 * Otherwise decrements that slot, and stores `entry` at the resulting index.
 */
static void add_to_covering_nodes(struct stz_range_index *index, const uint32_t bound_indices[2],
                                  const struct stz_range_index_entry *entry)
{
    uint32_t *first_entries = index->first_entry_by_node.items;
    size_t low = index->bounds.count + bound_indices[0];
    size_t high = index->bounds.count + bound_indices[1];
    for (int height = 1; low < high; low = (low + 1) / 2, high /= 2, height++) {
        /* The nodes at either edge whose parents extend beyond the range; 0 is none. */
        size_t edge_nodes[] = {low % 2 ? low : 0, high % 2 ? high - 1 : 0};
        for (size_t i = 0; i < STZ_COUNT_OF(edge_nodes); i++) {
            if (edge_nodes[i] && entry)
                index->entries.items[--first_entries[edge_nodes[i]]] = *entry;
            else if (edge_nodes[i])
                first_entries[edge_nodes[i]]++;
        }
        index->height = STZ_MAX(index->height, height);
    }
}

struct stz_error *stz_range_index_init(struct stz_range_index *index, struct stz_pool *pool,
                                       const stz_indexed_range_vector *ranges)
{
    *index = (struct stz_range_index){0};
    if (!ranges->count)
        return NULL;
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = pool->allocator};
    struct stz_range_index new_index = {0};
    uint32_t *bound_indices;
    STZ_TRY(STZ_NEW(&temporary_pool, bound_indices, 2 * ranges->count));
    STZ_TRY(build_bounds(pool, &temporary_pool, ranges, &new_index, bound_indices));

    /* Count the entries of each node, and turn the counts into end indices. */
    STZ_TRY(STZ_RESET(pool, &new_index.first_entry_by_node, 2 * new_index.bounds.count + 1));
    for (size_t i = 0; i < ranges->count; i++)
        add_to_covering_nodes(&new_index, &bound_indices[2 * i], NULL);
    size_t entry_count = 0;
    STZ_EACH (slot, &new_index.first_entry_by_node)
        *slot = (uint32_t)(entry_count += *slot);
    if (entry_count > UINT32_MAX)
        return stz_error_get_out_of_memory();

    /* Fill each node from its end, latest range first, which leaves the start indices. */
    stz_sort_entry_vector time_order = {0};
    STZ_TRY(STZ_RESIZE(&temporary_pool, &time_order, ranges->count));
    for (size_t i = 0; i < ranges->count; i++)
        time_order.items[i] = (struct stz_sort_entry){(uint64_t)ranges->items[i].time, i};
    STZ_TRY(stz_radix_sort_entries(&temporary_pool, &time_order));
    STZ_TRY(STZ_RESIZE(pool, &new_index.entries, entry_count));
    for (size_t i = time_order.count; i-- > 0;) {
        size_t range_index = time_order.items[i].item;
        const struct stz_indexed_range *range = &ranges->items[range_index];
        add_to_covering_nodes(&new_index, &bound_indices[2 * range_index],
                              &(struct stz_range_index_entry){range->time, range->id});
    }
    *index = new_index;
    return NULL;
}

/* Returns the leaf of the segment that contains `address`, or 0. Narrows `validity->size`. */
static size_t find_leaf(const struct stz_range_index *index, stz_id space, uint64_t address,
                        struct stz_validity_range *validity)
{
    validity->size = STZ_MIN(validity->size, UINT64_MAX - address); /* it must not wrap around */
    if ((size_t)space + 1 >= index->first_bound_by_space.count)
        return 0;
    const uint64_t *bounds = index->bounds.items;
    size_t low = index->first_bound_by_space.items[space];
    size_t end = index->first_bound_by_space.items[space + 1];
    if (low == end || address >= bounds[end - 1])
        return 0;
    bool is_below_first_bound = address < bounds[low];
    /* A branch-free binary search for the last bound that is not above `address`. */
    for (size_t count = is_below_first_bound ? 0 : end - low; count > 1; count -= count / 2)
        low += bounds[low + count / 2] <= address ? count / 2 : 0;
    validity->size = STZ_MIN(validity->size, bounds[low + !is_below_first_bound] - address);
    return is_below_first_bound ? 0 : index->bounds.count + low;
}

stz_id stz_range_index_find_range(const struct stz_range_index *index, stz_id space,
                                  uint64_t address, int64_t time,
                                  struct stz_validity_range *validity)
{
    const struct stz_range_index_entry *entries = index->entries.items;
    struct stz_range_index_entry best = {0};
    size_t node = find_leaf(index, space, address, validity);
    for (int height = 0; node && height < index->height; node /= 2, height++) {
        size_t start = index->first_entry_by_node.items[node];
        size_t end = index->first_entry_by_node.items[node + 1];
        size_t first_later = STZ_SEARCH(i, start, end, entries[i].time <= time);
        if (first_later < end)
            validity->times.last = STZ_MIN(validity->times.last, entries[first_later].time - 1);
        if (first_later == start)
            continue;
        struct stz_range_index_entry latest = entries[first_later - 1];
        if (latest.time > best.time || (latest.time == best.time && latest.id > best.id))
            best = latest;
    }
    validity->times.first = STZ_MAX(validity->times.first, best.time);
    return best.id;
}
