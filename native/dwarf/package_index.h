/* Reads .debug_cu_index, which gives each unit's part of the sections of a DWARF package (.dwp). */
#ifndef STZ_NATIVE_DWARF_PACKAGE_INDEX_H
#define STZ_NATIVE_DWARF_PACKAGE_INDEX_H

#include "native/dwarf/dwarf_file.h"

/*
 * Narrows `*sections`, which are those of a package, to the contributions of the unit `unit_id`.
 * Returns false if their index is corrupt or has no such unit; `*sections` is then unspecified.
 */
bool stz_package_index_select_unit(struct stz_debug_sections *sections, uint64_t unit_id);

#endif
