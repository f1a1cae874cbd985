/*
 * Derives a function's name and declaration from its debugging information entry (DIE). All inlined
 * and out-of-line instances of a function get the same description.
 */
#ifndef STZ_NATIVE_DWARF_DWARF_FUNCTION_H
#define STZ_NATIVE_DWARF_DWARF_FUNCTION_H

#include "native/dwarf/dwarf_unit.h"

#include <sampletrie/model.h>

struct stz_source_function {
    struct stz_function function;
    stz_id id; /* 0 until the caller writes the function to a capture and stores its ID here */
    bool is_unqualified; /* its DIE has neither a linkage name nor an enclosing scope */
};

/*
 * Stores in `*source` the names, file and line of `die`, a subprogram or inlined subroutine.
 * Unknown strings are "". The strings are valid as long as `units` is. Fails only when out of
 * memory.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_describe_function(struct stz_dwarf_units *units,
                                                           Dwarf_Die die,
                                                           struct stz_source_function *source);

/*
 * Returns whether the name of `source` omits a scope or parameters that are in `symbol_name`, the
 * symbol of its out-of-line instance. That is so with -gline-tables-only and -g1.
 */
bool stz_source_function_has_partial_name(const struct stz_source_function *source,
                                          const char *symbol_name);

/*
 * Replaces `*die` with the target of its attribute `attribute_name`, such as DW_AT_abstract_origin.
 * Returns false and leaves it unchanged if it has no such reference.
 */
bool stz_dwarf_follow_reference(Dwarf_Die *die, unsigned attribute_name);

#endif
