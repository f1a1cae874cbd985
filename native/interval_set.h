/*
 * Maps an address to the interval that contains it. Push intervals, resolve the overlaps once, and
 * then query. Where intervals overlap, the one that was pushed last takes precedence.
 */
#ifndef STZ_NATIVE_INTERVAL_SET_H
#define STZ_NATIVE_INTERVAL_SET_H

#include "util/map.h"

struct stz_address_interval {
    uint64_t start, end;  /* `end` is exclusive */
    uint32_t owner_index; /* the caller's index of the symbol, scope or unit that it belongs to */
};

typedef STZ_VECTOR(struct stz_address_interval) stz_interval_set;

/*
 * Replaces the contents of `intervals` with disjoint intervals in address order. `pool` must be the
 * pool that owns `intervals`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_interval_set_resolve_overlaps(struct stz_pool *pool,
                                                                 stz_interval_set *intervals);

/*
 * Returns the member of `intervals`, which must be disjoint and sorted, that contains `address`. If
 * there is none, returns the surrounding gap, with `owner_index` STZ_NO_INDEX.
 */
struct stz_address_interval stz_interval_set_find_interval(const stz_interval_set *intervals,
                                                           uint64_t address);

/* Narrows `interval` to its intersection with `bounds`. If that is empty, start >= end. */
static inline void stz_address_interval_intersect(struct stz_address_interval *interval,
                                                  struct stz_address_interval bounds)
{
    interval->start = STZ_MAX(interval->start, bounds.start);
    interval->end = STZ_MIN(interval->end, bounds.end);
}

#endif
