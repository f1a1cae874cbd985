/* Stable linear-time sorts by integer key, for inputs on which qsort is too slow. */
#ifndef STZ_UTIL_SORT_H
#define STZ_UTIL_SORT_H

#include "util/vector.h"

struct stz_sort_entry {
    uint64_t key;
    uint64_t item; /* the payload, usually an index */
};

typedef STZ_VECTOR(struct stz_sort_entry) stz_sort_entry_vector;

/*
 * Sorts `entries`, a vector in `pool`, by ascending key; its items may move. To sort by several
 * keys, sort by the least significant first. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_radix_sort_entries(struct stz_pool *pool,
                                                      stz_sort_entry_vector *entries);

/*
 * Fills `indices`, a vector in `pool`, with the indices of `keys` by ascending key. Every key must
 * be below `bound`, and memory use is proportional to `bound`. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_counting_sort_indices(struct stz_pool *pool,
                                                         const stz_u32_vector *keys, size_t bound,
                                                         stz_u32_vector *indices);

#endif
