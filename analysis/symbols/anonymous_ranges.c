/* Clips and merges anonymous ranges, one address space at a time, with a treap of the results. */
#include "analysis/symbols/anonymous_ranges.h"

#include "util/map.h"

/* Part of an array of ranges. */
struct range_slice {
    struct stz_indexed_range *items;
    size_t count;
};

/* The merged ranges of one space. A node is the index of its range plus 1; 0 is no node. */
struct range_treap {
    struct stz_indexed_range *ranges; /* in order of insertion */
    size_t count;
    uint32_t root;
    uint32_t (*children)[2]; /* by node: the subtrees of lower and of higher addresses */
};

/* The last range that ends before a new range ends, and its successor. Either may be NULL. */
struct adjacent_ranges {
    struct stz_indexed_range *lower, *upper;
};

static int compare_by_space_and_start(const void *first, const void *second)
{
    const struct stz_indexed_range *a = first, *b = second;
    return a->space != b->space ? STZ_COMPARE(a->space, b->space) : STZ_COMPARE(a->start, b->start);
}

static int compare_by_space_and_id(const void *first, const void *second)
{
    const struct stz_indexed_range *a = first, *b = second;
    return a->space != b->space ? STZ_COMPARE(a->space, b->space) : STZ_COMPARE(a->id, b->id);
}

/*
 * Removes the ranges up to and including those of `space` from the front of `remaining`, which is
 * sorted by space and start. Returns those of `space`, with overlapping ones coalesced in place.
 */
static struct range_slice consume_space(struct range_slice *remaining, stz_id space)
{
    struct range_slice disjoint = {remaining->items, 0};
    for (; remaining->count && remaining->items->space <= space;
         remaining->items++, remaining->count--) {
        struct stz_indexed_range range = *remaining->items;
        struct stz_indexed_range *last =
            disjoint.count ? &disjoint.items[disjoint.count - 1] : NULL;
        if (range.space < space)
            continue;
        if (last && range.start < stz_indexed_range_get_end(last)) {
            uint64_t end =
                STZ_MAX(stz_indexed_range_get_end(last), stz_indexed_range_get_end(&range));
            last->size = end - last->start;
        } else {
            disjoint.items[disjoint.count++] = range;
        }
    }
    return disjoint;
}

static struct adjacent_ranges find_adjacent_in_slice(struct range_slice slice, uint64_t end)
{
    size_t upper = STZ_SEARCH(i, 0, slice.count, stz_indexed_range_get_end(&slice.items[i]) < end);
    return (struct adjacent_ranges){upper ? &slice.items[upper - 1] : NULL,
                                    upper < slice.count ? &slice.items[upper] : NULL};
}

static struct adjacent_ranges find_adjacent_in_treap(const struct range_treap *treap, uint64_t end)
{
    struct adjacent_ranges adjacent = {0};
    for (uint32_t node = treap->root; node;) {
        bool is_lower = stz_indexed_range_get_end(&treap->ranges[node - 1]) < end;
        *(is_lower ? &adjacent.lower : &adjacent.upper) = &treap->ranges[node - 1];
        node = treap->children[node][is_lower];
    }
    return adjacent;
}

static void clip_range(struct stz_indexed_range *range, struct adjacent_ranges adjacent)
{
    uint64_t min_start = adjacent.lower ? stz_indexed_range_get_end(adjacent.lower) : 0;
    uint64_t max_end = adjacent.upper ? adjacent.upper->start : UINT64_MAX;
    uint64_t end = STZ_MIN(stz_indexed_range_get_end(range), max_end);
    range->start = STZ_MAX(range->start, min_start);
    range->size = end > range->start ? end - range->start : 0;
}

/*
 * The seed is the address of `treap`, which an input cannot predict, so no input can unbalance the
 * tree. Priorities affect only its shape, and never the result.
 */
static uint64_t compute_priority(const struct range_treap *treap, uint32_t node)
{
    return stz_hash_mix_word(stz_hash_mix_word((uintptr_t)treap, node), node);
}

static void insert_node(struct range_treap *treap, struct stz_indexed_range range)
{
    treap->ranges[treap->count++] = range;
    uint32_t new_node = (uint32_t)treap->count, *link = &treap->root;
    while (*link && compute_priority(treap, *link) > compute_priority(treap, new_node))
        link = &treap->children[*link][treap->ranges[*link - 1].start < range.start];

    /* Split the subtree at `link` into the two children of the new node. */
    uint32_t *split_links[] = {&treap->children[new_node][0], &treap->children[new_node][1]};
    for (uint32_t node = *link; node;) {
        bool is_higher = treap->ranges[node - 1].start > range.start;
        *split_links[is_higher] = node;
        split_links[is_higher] = &treap->children[node][!is_higher];
        node = *split_links[is_higher];
    }
    *split_links[0] = *split_links[1] = 0;
    *link = new_node;
}

static void merge_range(struct range_treap *treap, struct range_slice named_ranges,
                        struct stz_indexed_range range)
{
    clip_range(&range, find_adjacent_in_slice(named_ranges, stz_indexed_range_get_end(&range)));
    struct adjacent_ranges adjacent =
        find_adjacent_in_treap(treap, stz_indexed_range_get_end(&range));
    clip_range(&range, adjacent);
    if (!range.size)
        return;
    if (adjacent.lower && stz_indexed_range_get_end(adjacent.lower) == range.start) {
        adjacent.lower->size += range.size;
    } else if (adjacent.upper && adjacent.upper->start == stz_indexed_range_get_end(&range)) {
        adjacent.upper->start = range.start;
        adjacent.upper->size += range.size;
    } else {
        insert_node(treap, range);
    }
}

struct stz_error *stz_address_map_merge_anonymous_ranges(
    struct stz_pool *pool, const stz_indexed_range_vector *anonymous_ranges,
    const stz_indexed_range_vector *named_ranges, stz_indexed_range_vector *merged_ranges)
{
    if (!anonymous_ranges->count)
        return NULL;
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = pool->allocator};
    stz_indexed_range_vector sorted_anonymous = {0}, sorted_named = {0};
    STZ_TRY(STZ_APPEND(&temporary_pool, &sorted_anonymous, anonymous_ranges->items,
                       anonymous_ranges->count));
    STZ_TRY(STZ_APPEND(&temporary_pool, &sorted_named, named_ranges->items, named_ranges->count));
    STZ_TRY(STZ_RESERVE(pool, merged_ranges, sorted_anonymous.count));
    uint32_t(*children)[2];
    STZ_TRY(STZ_NEW(&temporary_pool, children, sorted_anonymous.count + 1));
    STZ_QSORT(&sorted_anonymous, compare_by_space_and_id);
    STZ_QSORT(&sorted_named, compare_by_space_and_start);

    struct range_slice remaining_named = {sorted_named.items, sorted_named.count};
    for (size_t i = 0; i < sorted_anonymous.count;) {
        stz_id space = sorted_anonymous.items[i].space;
        struct range_slice named_in_space = consume_space(&remaining_named, space);
        struct range_treap treap = {.ranges = merged_ranges->items + merged_ranges->count,
                                    .children = children};
        for (; i < sorted_anonymous.count && sorted_anonymous.items[i].space == space; i++) {
            merge_range(&treap, named_in_space, sorted_anonymous.items[i]);
            if (treap.count > STZ_MAX_NAMELESS_RANGES)
                return stz_error_from_limit("the number of anonymous ranges",
                                            STZ_MAX_NAMELESS_RANGES);
        }
        merged_ranges->count += treap.count;
    }
    for (size_t i = 0; i < merged_ranges->count; i++) {
        merged_ranges->items[i].id = (stz_id)i + 1;
        merged_ranges->items[i].time = 0;
    }
    return NULL;
}
