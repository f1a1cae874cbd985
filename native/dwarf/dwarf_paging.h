/*
 * In a large file, the DIEs, line tables and strings are read on demand (see pager.h). libdw sees
 * zeros in the rest, so each of them must pass through one of these functions before it is used.
 */
#ifndef STZ_NATIVE_DWARF_DWARF_PAGING_H
#define STZ_NATIVE_DWARF_DWARF_PAGING_H

#include "native/elf/pager.h"

#include <elfutils/libdw.h>

/* Returns the pager of the file of `dwarf`. Returns NULL if it has none, or `dwarf` is NULL. */
struct stz_pager *stz_dwarf_get_pager(Dwarf *dwarf);

/*
 * Loads the header of each unit of `dwarf`, and the start of its root DIE. It must precede any
 * search for a unit.
 */
void stz_dwarf_load_unit_headers(Dwarf *dwarf);

/* Loads any attributes of the root DIE `root` that stz_dwarf_load_unit_headers has not loaded. */
void stz_dwarf_load_root(Dwarf_Die *root);

/* Loads all DIEs of the unit that contains `die`, which may be zeroed. */
void stz_dwarf_load_unit(Dwarf_Die *die);

/*
 * Returns the string in `attribute`, which points into its file. Returns "" if `attribute` is NULL
 * or not a string, or if the string has STZ_MAX_SYMBOL_LENGTH bytes or more.
 */
const char *stz_dwarf_load_string(Dwarf_Attribute *attribute);

#endif
