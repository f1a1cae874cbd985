/*
 * A frame projection maps each location to its symbol sequence: the symbols that it contributes to
 * a stack in the dimension of one report. By function, that is each visible function of its inline
 * stack; by code, one symbol; and for a hidden frame, none. Sequences are computed once and cached.
 * Only one thread at a time may use a projection.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_FRAME_PROJECTION_H
#define STZ_ANALYSIS_SYMBOLS_FRAME_PROJECTION_H

#include "analysis/symbols/location_table.h"

#include <sampletrie/table.h>

/* How a dimension derives symbols from a sample. */
enum stz_dimension_class {
    STZ_DIMENSION_INVALID,
    STZ_DIMENSION_PER_INLINE_FRAME, /* one symbol for each visible function at an address */
    STZ_DIMENSION_PER_LOCATION,     /* one symbol for each address */
    STZ_DIMENSION_PER_CONTEXT,      /* symbols come from a context field, and not from the stack */
};

/* Returns the class of `dimension`, or STZ_DIMENSION_INVALID if it is not a stz_dimension value. */
enum stz_dimension_class stz_dimension_get_class(uint32_t dimension);

/* A symbol entry is a uint32_t: a stz_symbol.index shifted left, and these flags. */
enum {
    STZ_ENTRY_IS_INLINED = 1 << 0,
    STZ_ENTRY_IS_MARKER = 1 << 1,   /* a code transition */
    STZ_ENTRY_HAS_ADDRESS = 1 << 2, /* a function or code of a recorded frame */
    STZ_ENTRY_IS_MATCH = 1 << 3,    /* the projection's `matcher` matches the symbol */
    STZ_ENTRY_INDEX_SHIFT = 4,
};

/* Returns the stz_symbol.index in the symbol entry `entry`. */
static inline uint32_t stz_entry_get_symbol_index(uint32_t entry)
{
    return entry >> STZ_ENTRY_INDEX_SHIFT;
}

enum stz_sequence_flag {
    /* A function at the location, visible or not, matches the query's `focus` or `ignore`. */
    STZ_SEQUENCE_MATCHES_FOCUS = STZ_MATCHES_FOCUS,
    STZ_SEQUENCE_MATCHES_IGNORE = STZ_MATCHES_IGNORE,
    STZ_SEQUENCE_HAS_VISIBLE_SYMBOL = 1 << 2, /* an entry that is not a marker */
    /* The last such entry represents the location's innermost function. */
    STZ_SEQUENCE_HAS_INNERMOST_SYMBOL = 1 << 3,
    /* The location has a visible function, in any dimension. Valid if the query has a matcher. */
    STZ_SEQUENCE_HAS_VISIBLE_FUNCTION = 1 << 4,
    STZ_SEQUENCE_HAS_MATCH = 1 << 5,       /* some entry has STZ_ENTRY_IS_MATCH */
    STZ_SEQUENCE_ENDS_WITH_MATCH = 1 << 6, /* the last entry has it */
};

/* The symbol entries of one location, outermost first. */
struct stz_symbol_sequence {
    uint32_t first_entry; /* an index into stz_frame_projection.entries */
    uint16_t entry_count;
    uint16_t flags; /* stz_sequence_flag */
};

struct stz_projection_options {
    enum stz_dimension dimension;
    bool add_transitions;       /* add the markers of stz_trie_options.transitions */
    bool deduplicate_sequences; /* equal sequences get the same ID */
    struct stz_matcher matcher; /* optional: sets STZ_ENTRY_IS_MATCH */
};

struct stz_frame_projection {
    /* Its own pool, because one thread projects a block while another merges an earlier one. */
    struct stz_pool pool;
    struct stz_projection_options options;
    enum stz_dimension_class dimension_class;

    stz_u32_vector sequence_by_location; /* the sequence ID plus 1; 0 until projected */
    STZ_VECTOR(struct stz_symbol_sequence) sequences; /* by sequence ID */
    struct stz_map sequence_keys; /* with `deduplicate_sequences`: entries and flags -> ID */
    stz_u32_vector entries;       /* of all sequences; existing ones never change */
    stz_byte_vector match_state_by_symbol; /* the cached results of `options.matcher` */
};

/* Returns an empty projection with `options`, whose dimension must be valid, and `allocator`. */
struct stz_frame_projection
stz_frame_projection_from_options(struct stz_allocator allocator,
                                  struct stz_projection_options options);

/* Frees the memory of `projection`, which may also be all zero. */
void stz_frame_projection_deinit(struct stz_frame_projection *projection);

/*
 * Stores in `*sequence_id` the sequence of `location_id`, a location of `table`. May add symbols to
 * `table`. Fails when out of memory, or if a symbol index does not fit in an entry.
 */
STZ_MUST_USE struct stz_error *
stz_frame_projection_project_location(struct stz_frame_projection *projection,
                                      struct stz_location_table *table, uint32_t location_id,
                                      uint32_t *sequence_id);

#endif
