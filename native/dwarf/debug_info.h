/*
 * Maps a module's ELF virtual addresses to source locations through its DWARF.
 *
 * A libdw handle is not thread-safe, so the compilation units of a large file are distributed over
 * several partitions, each with its own handle, which are preloaded in parallel. The partition
 * count depends only on the file. Functions fail only when out of memory.
 */
#ifndef STZ_NATIVE_DWARF_DEBUG_INFO_H
#define STZ_NATIVE_DWARF_DEBUG_INFO_H

#include "native/dwarf/dwarf_lookup.h"

struct stz_debug_info;

/*
 * Indexes the units of `dwarf` and stores the result in `*info`, which the caller must destroy.
 * `supplement` is the dwz file, or NULL. Both handles must outlive the result. Address ranges that
 * start below `code_start` are ignored as code that the linker discarded. `split_paths` is where
 * to search for .dwo and .dwp files; its strings must outlive the result.
 */
STZ_MUST_USE struct stz_error *
stz_debug_info_create(Dwarf *dwarf, Dwarf *supplement, uint64_t code_start,
                      const struct stz_split_search_paths *split_paths,
                      struct stz_debug_info **info);

/* Frees `info`, which may be NULL. */
void stz_debug_info_destroy(struct stz_debug_info *info);

/* Returns whether any unit of `info` covers any address. */
bool stz_debug_info_has_code(const struct stz_debug_info *info);

/*
 * Parses and caches in `info` the DWARF for `addresses`, so that later lookups are fast. It is
 * fastest if the addresses ascend.
 */
STZ_MUST_USE struct stz_error *stz_debug_info_preload_addresses(struct stz_debug_info *info,
                                                                const stz_u64_vector *addresses);

/*
 * Stores in `*location` the inline stack at `address`. The next lookup in `info` invalidates its
 * frames.
 */
STZ_MUST_USE struct stz_error *stz_debug_info_find_location(struct stz_debug_info *info,
                                                            uint64_t address,
                                                            struct stz_source_location *location);

#endif
