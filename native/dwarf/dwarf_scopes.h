/*
 * Indexes the functions and inlined calls of a compilation unit on demand.
 *
 * libdw's own lookups traverse much of a unit for every address. Here one shallow traversal finds
 * the debugging information entries (DIEs) at namespace level, and only the functions and types
 * that a lookup needs are traversed in depth. Results are cached in, and owned by, `units`.
 * Functions fail only when out of memory.
 */
#ifndef STZ_NATIVE_DWARF_DWARF_SCOPES_H
#define STZ_NATIVE_DWARF_DWARF_SCOPES_H

#include "native/dwarf/dwarf_unit.h"

/* A function, an inlined call, or a namespace or type that may enclose a function. */
struct stz_dwarf_scope {
    Dwarf_Die die;
    const void *subtree_end; /* the last byte of the DIE's descendants in .debug_info */
    uint32_t parent;         /* an index in the same tree; STZ_NO_INDEX at the top level */
    uint16_t tag;            /* a DW_TAG_* value */
    bool has_code;           /* it is a function with machine code, or a call inlined into one */
};

/* The scopes that one traversal found. */
struct stz_dwarf_scope_tree {
    STZ_VECTOR(struct stz_dwarf_scope) scopes; /* in preorder, which is file order */
    stz_interval_set code_ranges;              /* address -> the index of the innermost scope */
};

/*
 * Stores in `*tree` the scopes of the function of `unit` that contains `address`. If there is no
 * such function, no range of the tree contains the address. Narrows `*valid_range` to the addresses
 * that have the same result.
 */
STZ_MUST_USE struct stz_error *
stz_dwarf_find_function_scopes(struct stz_dwarf_units *units, const struct stz_dwarf_unit *unit,
                               uint64_t address, struct stz_address_interval *valid_range,
                               const struct stz_dwarf_scope_tree **tree);

/* Stores in `*tree` the scopes of `unit` that are at namespace level. */
STZ_MUST_USE struct stz_error *
stz_dwarf_get_top_level_scopes(struct stz_dwarf_units *units, const struct stz_dwarf_unit *unit,
                               const struct stz_dwarf_scope_tree **tree);

/* Stores in `*scope` the innermost namespace, type or function that encloses `die`, or NULL. */
STZ_MUST_USE struct stz_error *stz_dwarf_find_enclosing_scope(struct stz_dwarf_units *units,
                                                              const Dwarf_Die *die,
                                                              const struct stz_dwarf_scope **scope);

#endif
