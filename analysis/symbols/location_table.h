/*
 * Interns the frame keys that a profile has seen as locations with dense IDs, and expands a
 * location to its inline stack. All reports of a profile share the table. Only one thread at a time
 * may use it.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_LOCATION_TABLE_H
#define STZ_ANALYSIS_SYMBOLS_LOCATION_TABLE_H

#include "analysis/symbols/code_symbols.h"

#include <sampletrie/stacks.h>

/* Which of the query's matchers match a function. */
enum stz_match_flag {
    STZ_MATCHES_FOCUS = 1 << 0,
    STZ_MATCHES_IGNORE = 1 << 1,
    STZ_MATCHES_HIDE = 1 << 2,
    STZ_MATCHES_EVALUATED = 1 << 3, /* distinguishes a cached result from an empty cache entry */
};

/* One function of a location's inline stack. */
struct stz_inline_frame {
    struct stz_line line;
    stz_id position;
    bool is_visible;     /* not removed by `hide`, `no_inline` or STZ_FUNCTION_INVISIBLE */
    uint8_t match_flags; /* stz_match_flag */
};

struct stz_location_table {
    struct stz_symbol_table symbol_table; /* its pool also owns the arrays below */
    const struct stz_query *query;
    struct stz_map frame_keys;                      /* the index of a key is its location ID */
    STZ_VECTOR(struct stz_location_record) records; /* by location ID */
    /*
     * By location ID: the number of addresses, starting at the location's, that have the same named
     * code and position, and can share the location. 0 if it is not in named code.
     */
    stz_u32_vector extent_sizes;
    struct stz_range_index inline_ranges; /* (code, offset) -> ID of a stz_interval row */
    bool has_symbol_indexes, has_inline_ranges;
    stz_byte_vector match_flags_by_symbol;            /* stz_match_flag; 0 until evaluated */
    STZ_VECTOR(struct stz_inline_frame) inline_stack; /* of the last location that was expanded */
};

/* Initializes an empty `table`. `pool`, `reader`, `address_map` and `query` must outlive it. */
void stz_location_table_init(struct stz_location_table *table, struct stz_pool *pool,
                             const struct stz_reader *reader,
                             const struct stz_address_map *address_map,
                             const struct stz_query *query);

/*
 * Builds the indexes of `table` that do not exist yet. It must succeed before the functions below
 * are called, and with `needs_addresses` before a frame with an address is interned. The first call
 * is slow, so a scan overlaps it with decoding its first blocks. Fails as stz_display_names_init
 * does.
 */
STZ_MUST_USE struct stz_error *stz_location_table_build_indexes(struct stz_location_table *table,
                                                                bool needs_addresses);

/*
 * Stores in `*location_id` the location of the key of `frame`, which is added to `table` if it is
 * new. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_location_table_intern_frame(struct stz_location_table *table,
                                const struct stz_resolved_frame *frame, uint32_t *location_id);

/*
 * Replaces `table->inline_stack` with the functions at `location_id`, outermost first. There is at
 * least one. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_location_table_expand_location(struct stz_location_table *table,
                                                                  uint32_t location_id);

/*
 * Stores the public form of `location_id` in `*location`, with its visible functions allocated in
 * `pool`. Overwrites `table->inline_stack`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_location_table_describe_location(struct stz_location_table *table, uint32_t location_id,
                                     struct stz_pool *pool, struct stz_location *location);

/* Returns whether `matcher` is set and matches `symbol`. */
static inline bool stz_matcher_matches_symbol(struct stz_matcher matcher,
                                              const struct stz_symbol *symbol)
{
    return matcher.matches && matcher.matches(matcher.context, symbol);
}

#endif
