/*
 * The set of native allocations that were not yet freed at one time. An allocation is identified by
 * its process and serial number. Producers assign consecutive serials, so the set stores bitmaps of
 * 64 adjacent serials, which keeps its lookups in the CPU cache.
 */
#ifndef STZ_ANALYSIS_QUERY_LIVE_ALLOCATIONS_H
#define STZ_ANALYSIS_QUERY_LIVE_ALLOCATIONS_H

#include "util/map.h"

#include <sampletrie/reader.h>

/* Bitmaps over one group of adjacent serials. No bit is set in both. */
struct stz_unmatched_serials {
    uint64_t allocations; /* allocated, and no free has been read */
    uint64_t frees;       /* freed, and no allocation has been read */
};

/* A zeroed set is empty and not built. */
struct stz_live_set {
    struct stz_map groups; /* only the groups that have an unmatched serial */
    STZ_VECTOR(struct stz_unmatched_serials) unmatched; /* indexed like `groups` */
    bool is_built;
    /* False only if there are no frees, and every block was read and had no serials. */
    bool may_track_frees;
};

/*
 * Fills `set` with the allocations in `reader` that are live at `time`, on the catalog's clock.
 * Does nothing if `set` is already built. Its memory, in `pool`, is proportional to the peak number
 * of live allocations. Records malformed chunks as damage in `reader`, and returns other errors.
 */
STZ_MUST_USE struct stz_error *stz_live_set_build_once(struct stz_pool *pool,
                                                       struct stz_reader *reader, int64_t time,
                                                       struct stz_live_set *set);

/* Returns whether the allocation `serial` of `process` is in `set`. */
bool stz_live_set_contains_allocation(const struct stz_live_set *set, stz_id process,
                                      uint64_t serial);

#endif
