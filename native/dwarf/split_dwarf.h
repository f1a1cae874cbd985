/*
 * Finds and opens the split unit of a skeleton unit, in a package (.dwp) or a .dwo file. A file is
 * used only if it has the skeleton's unit ID. Functions fail only when out of memory.
 *
 * libdw's own search is not used: it needs a file descriptor for relative paths, maps the files
 * that it finds, and reads no packages before version 0.191.
 */
#ifndef STZ_NATIVE_DWARF_SPLIT_DWARF_H
#define STZ_NATIVE_DWARF_SPLIT_DWARF_H

#include "native/dwarf/dwarf_file.h"
#include "util/vector.h"

/* The locations to search for a module's split DWARF. No string is NULL. */
struct stz_split_search_paths {
    const char *binary_path, *dwarf_path; /* of the module's files, which may be the same */
    const char *symfs;                    /* "" for none */
    const char *const *debug_directories;
    size_t debug_directory_count;
};

/* An open .dwo or .dwp file. */
struct stz_split_file {
    const char *path;
    struct stz_elf_file elf, decompressed;
    struct stz_debug_sections sections;
};

/* It is immutable after initialization, so threads may share it. */
struct stz_split_locator {
    struct stz_split_search_paths paths; /* with canonical file paths */
    STZ_VECTOR(struct stz_split_file) packages;
    struct stz_cursor addresses, ranges; /* the module's .debug_addr and .debug_ranges */
};

/*
 * Initializes `locator` for the module whose DWARF is `dwarf`, and opens its packages. `pool`,
 * `dwarf` and the strings of `paths` must outlive it. The caller must deinitialize it even after a
 * failure.
 */
STZ_MUST_USE struct stz_error *stz_split_locator_init(struct stz_split_locator *locator,
                                                      struct stz_pool *pool, Dwarf *dwarf,
                                                      const struct stz_split_search_paths *paths);

/* Closes the packages of `locator`, which may be zeroed. */
void stz_split_locator_deinit(struct stz_split_locator *locator);

struct stz_split_unit {
    Dwarf_Die root;             /* zeroed if the unit was not found */
    const char *failure_reason; /* why it was not found; otherwise NULL */
    struct stz_split_file file; /* closed if the unit is in a package */
    struct stz_dwarf_file dwarf;
    Dwarf_Addr base_address;       /* the skeleton's, which range lists are relative to */
    struct stz_cursor range_lists; /* the unit's part of .debug_rnglists.dwo */
};

/*
 * Opens the split unit of `skeleton` as `*unit`, or sets its failure reason, which is allocated in
 * `pool`. `locator` must outlive the unit. The caller must deinitialize it even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_split_unit_init(struct stz_split_unit *unit,
                                                   struct stz_pool *pool,
                                                   const struct stz_split_locator *locator,
                                                   Dwarf_Die *skeleton);

/* Closes the files of `unit`. */
void stz_split_unit_deinit(struct stz_split_unit *unit);

/* The state of an iteration over the address ranges of a DIE. It is initially zeroed. */
struct stz_range_iterator {
    ptrdiff_t offset;
    Dwarf_Addr base, start, end;
};

/*
 * Advances `*range` to the next address range of `die`, or returns false after the last. `unit` is
 * the split unit that contains the DIE, or NULL if it is in an ordinary unit.
 */
bool stz_dwarf_get_next_range(const struct stz_split_unit *unit, Dwarf_Die *die,
                              struct stz_range_iterator *range);

#endif
