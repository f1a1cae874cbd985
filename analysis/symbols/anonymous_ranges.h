/*
 * An anonymous range is generated native code that has neither a name nor a function. Adjacent ones
 * are merged into one symbol, and named code takes precedence over them.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_ANONYMOUS_RANGES_H
#define STZ_ANALYSIS_SYMBOLS_ANONYMOUS_RANGES_H

#include "analysis/symbols/range_index.h"

/*
 * Merges `anonymous_ranges` into the empty vector `merged_ranges`, which grows in `pool`.
 *
 * The ranges of each space are processed in order of ID. Each is clipped to the gap between the
 * adjacent `named_ranges` and earlier anonymous ranges. If it then touches an anonymous range, it
 * extends that range, or the lower one if it touches two. The resulting ranges are disjoint, have
 * time 0, and have their index plus 1 as their ID.
 *
 * Fails when out of memory, or if a space would have more than STZ_MAX_NAMELESS_RANGES.
 */
STZ_MUST_USE struct stz_error *stz_address_map_merge_anonymous_ranges(
    struct stz_pool *pool, const stz_indexed_range_vector *anonymous_ranges,
    const stz_indexed_range_vector *named_ranges, stz_indexed_range_vector *merged_ranges);

#endif
