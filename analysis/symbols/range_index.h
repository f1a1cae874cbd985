/*
 * An index that finds which of many overlapping address ranges contains an address at a time. Among
 * the ranges that contain the address and whose time is not later, the latest wins, and then the
 * highest ID. It is a segment tree, so a lookup takes logarithmic time even if many ranges overlap.
 * A built index is immutable, and any number of threads may read it.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_RANGE_INDEX_H
#define STZ_ANALYSIS_SYMBOLS_RANGE_INDEX_H

#include "util/vector.h"

#include <sampletrie/model.h>

/* A half-open range of addresses or offsets. */
struct stz_indexed_range {
    stz_id space; /* its address space: a process, module or code. Spaces are independent */
    stz_id id;    /* the result of a lookup that finds it; not 0 */
    uint64_t start, size;
    int64_t time; /* when it takes effect; 0 is from the start */
};

typedef STZ_VECTOR(struct stz_indexed_range) stz_indexed_range_vector;

/* Returns the exclusive end of `range`, saturating at UINT64_MAX. */
static inline uint64_t stz_indexed_range_get_end(const struct stz_indexed_range *range)
{
    return range->start + STZ_MIN(range->size, UINT64_MAX - range->start);
}

/* A time range in nanoseconds that includes both ends. It is empty if `last` < `first`. */
struct stz_time_interval {
    int64_t first, last;
};

#define STZ_ALL_TIMES ((struct stz_time_interval){0, INT64_MAX})

/* Returns whether `time` is in `interval`. */
static inline bool stz_interval_contains_time(struct stz_time_interval interval, int64_t time)
{
    return interval.first <= time && time <= interval.last;
}

/* The other lookups that have the same result as one lookup, which lets callers cache it. */
struct stz_validity_range {
    struct stz_time_interval times;
    uint64_t size; /* the number of addresses, starting at the one that was looked up */
};

/* The initial value of a validity range, which lookups then narrow. */
#define STZ_UNLIMITED_VALIDITY ((struct stz_validity_range){STZ_ALL_TIMES, UINT64_MAX})

/* A range that covers all segments under a node of the tree. */
struct stz_range_index_entry {
    int64_t time;
    stz_id id;
};

/*
 * A segment is the addresses between two adjacent `bounds`. The tree is implicit: the parent of
 * node n is n / 2, and segment i is the leaf `bounds.count + i`. A zeroed index is empty.
 */
struct stz_range_index {
    stz_u32_vector first_bound_by_space; /* indices into `bounds`, and a final end index */
    stz_u64_vector bounds;               /* the distinct starts and ends, sorted in each space */
    stz_u32_vector first_entry_by_node;  /* indices into `entries`, and a final end index */
    STZ_VECTOR(struct stz_range_index_entry) entries; /* sorted by time, then ID, in each node */
    int height; /* the number of levels, from the leaves up, that may have entries */
};

/*
 * Builds `index`, in `pool`, from `ranges`, which must be in ascending order of ID and are not
 * needed afterwards. Fails when out of memory, and `index` is then empty.
 */
STZ_MUST_USE struct stz_error *stz_range_index_init(struct stz_range_index *index,
                                                    struct stz_pool *pool,
                                                    const stz_indexed_range_vector *ranges);

/*
 * Returns the ID of the range of `index` that contains `address` in `space` at `time`, or 0.
 * Narrows `*validity` to addresses and times that have the same result.
 */
stz_id stz_range_index_find_range(const struct stz_range_index *index, stz_id space,
                                  uint64_t address, int64_t time,
                                  struct stz_validity_range *validity);

/* Like stz_range_index_find_range, for an `index` whose ranges all have time 0. */
static inline stz_id stz_range_index_find_untimed_range(const struct stz_range_index *index,
                                                        stz_id space, uint64_t address)
{
    return stz_range_index_find_range(index, space, address, 0, &STZ_UNLIMITED_VALIDITY);
}

#endif
