/*
 * Maps an address to its source line and inline stack through one libdw handle, and caches what it
 * reads from each debugging information entry (DIE). One thread at a time may use a lookup object.
 * Functions fail only when out of memory.
 */
#ifndef STZ_NATIVE_DWARF_DWARF_LOOKUP_H
#define STZ_NATIVE_DWARF_DWARF_LOOKUP_H

#include "native/dwarf/dwarf_function.h"

/* One function of an inline stack, and the position within it. */
struct stz_source_frame {
    struct stz_source_function *function; /* NULL if there is only a line, as in assembly code */
    const char *file;                     /* "" if unknown */
    uint32_t line, column;                /* 0 if unknown */
};

struct stz_source_location {
    struct stz_address_interval valid_range; /* the addresses that have these same frames */
    /* The outermost function's contiguous range around the address; zeroed if unknown. */
    struct stz_address_interval function_range;
    const struct stz_source_frame *frames; /* innermost first; valid until the next lookup */
    size_t depth;                  /* the number of frames; 0 if DWARF does not cover the address */
    const char *incomplete_reason; /* why inline frames may be missing; otherwise NULL */
};

/* The cached attributes of a subprogram or inlined subroutine DIE. */
struct stz_source_call {
    struct stz_source_function *function; /* the callee */
    struct stz_source_frame call_site;    /* its `function` is not set */
};

/* All memory belongs to `units.pool`. The owner must deinitialize `units`. */
struct stz_dwarf_lookup {
    struct stz_dwarf_units units;
    struct stz_map function_dies; /* abstract origin DIE -> an index into `functions` */
    STZ_VECTOR(struct stz_source_function *) functions;
    struct stz_map call_dies; /* scope DIE -> an index into `calls` */
    STZ_VECTOR(struct stz_source_call) calls;
    STZ_VECTOR(struct stz_source_frame) frames; /* the result of the last lookup */
};

/* Initializes `lookup` with empty caches. It takes over `units`; do not use the original. */
void stz_dwarf_lookup_init(struct stz_dwarf_lookup *lookup, struct stz_dwarf_units units);

/*
 * Stores in `*location` the inline stack at `address`. `unit_range` is the interval of
 * `lookup->units.code_ranges` that contains the address, and must not be a gap.
 */
STZ_MUST_USE struct stz_error *
stz_dwarf_lookup_find_location(struct stz_dwarf_lookup *lookup,
                               struct stz_address_interval unit_range, uint64_t address,
                               struct stz_source_location *location);

/*
 * Fills the caches of `lookup` for `address`. On entry, `*range` is the `unit_range` described
 * above. It is narrowed to the addresses for which another call is unnecessary.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_lookup_preload_address(struct stz_dwarf_lookup *lookup,
                                                                struct stz_address_interval *range,
                                                                uint64_t address);

#endif
