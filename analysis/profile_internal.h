/*
 * The definition of a profile: a validated query (query/), and the tables that symbolize its frames
 * (symbols/). During a scan, only `location_table` and `pool` change, in one thread at a time.
 */
#ifndef STZ_ANALYSIS_PROFILE_INTERNAL_H
#define STZ_ANALYSIS_PROFILE_INTERNAL_H

#include "analysis/query/live_allocations.h"
#include "analysis/query/value_types.h"
#include "analysis/symbols/location_table.h"
#include "reader/reader_internal.h"

struct stz_profile {
    struct stz_pool pool; /* owns the profile and all that it contains */
    struct stz_reader *reader;
    const struct stz_catalog *catalog; /* the reader's */
    struct stz_query query;            /* a deep copy, except that `value` and `unit` are NULL */
    bool has_explicit_value;           /* the caller's query named a value */
    struct stz_time_interval window;   /* on the catalog's clock */
    struct stz_value_table value_table;
    struct stz_value_exclusions value_exclusions; /* of the last scan that required the value */
    struct stz_live_set live_set;                 /* built only if the query or a report needs it */
    struct stz_address_map address_map;
    struct stz_location_table location_table;
    int64_t absolute_weight, reference_weight; /* stored at the end of each scan that has weights */
    /* The results of stz_profile_locate by location ID; `code` is NULL in those not computed. */
    STZ_VECTOR(struct stz_location) cached_locations;
};

/* Returns the number of symbols that `profile` has created so far. */
static inline size_t stz_profile_get_symbol_count(const struct stz_profile *profile)
{
    return profile->location_table.symbol_table.symbols.count;
}

/* Returns the symbol of `profile` whose stz_symbol.index is `index`. */
static inline const struct stz_symbol *stz_profile_get_symbol(const struct stz_profile *profile,
                                                              size_t index)
{
    return profile->location_table.symbol_table.symbols.items[index];
}

/* Returns whether `chunk`, of samples or frees, may have a record in the window of `profile`. */
bool stz_profile_overlaps_chunk(const struct stz_profile *profile, const struct stz_chunk *chunk);

#endif
