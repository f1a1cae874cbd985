/* Names the functions that clang outlines from OpenMP regions after their source function. */
#ifndef STZ_NATIVE_DWARF_OPENMP_REGION_H
#define STZ_NATIVE_DWARF_OPENMP_REGION_H

#include "native/dwarf/dwarf_function.h"

/*
 * If `function`, the description of `die`, has a generated name such as ".omp_outlined.", renames
 * it to "solve(int) [clone .omp_outlined.]". Leaves it unchanged unless exactly one function
 * contains the region. The new name is valid as long as `units` is. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_rename_openmp_region(struct stz_dwarf_units *units,
                                                              Dwarf_Die die,
                                                              struct stz_function *function);

#endif
