/*
 * Indexes DWARF compilation units by address, and caches their line tables and file paths. Before
 * version 0.191, libdw can find a unit by address only through .debug_aranges, which may be
 * missing. Results are owned by the units' pool. Functions fail only when out of memory.
 */
#ifndef STZ_NATIVE_DWARF_DWARF_UNIT_H
#define STZ_NATIVE_DWARF_DWARF_UNIT_H

#include "native/dwarf/line_table.h"
#include "native/dwarf/split_dwarf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct stz_dwarf_unit {
    Dwarf_Die root;                      /* for split DWARF, the root in the .dwo file */
    const struct stz_split_unit *split;  /* NULL unless the unit is a skeleton */
    const char *compilation_directory;   /* "" if unknown */
    struct stz_line_table *line_table;   /* never NULL; units may share one */
    STZ_VECTOR(const char *) file_paths; /* by file number; each is NULL until first used */
};

/* A libdw handle, and the sections of its file that are parsed without libdw. */
struct stz_line_source {
    Dwarf *dwarf;
    struct stz_line_sections sections;
};

struct stz_dwarf_units {
    struct stz_pool *pool;
    uint64_t code_start; /* ranges that start below it were discarded by the linker */
    struct stz_line_source primary, supplement; /* the module's DWARF, and its dwz file */

    /* The address index. It is immutable, and may be shared between threads. */
    stz_u64_vector root_offsets;  /* of the root DIEs of the units that may have code */
    stz_interval_set code_ranges; /* address -> an index into `root_offsets` */

    bool has_skeletons; /* if so, the owner must set `split_locator` before any lookup */
    const struct stz_split_locator *split_locator;
    STZ_VECTOR(struct stz_split_unit *) split_units; /* owned */

    struct stz_map handles; /* Dwarf_CU pointer -> an index into `loaded_units` */
    STZ_VECTOR(struct stz_dwarf_unit *) loaded_units;
    STZ_VECTOR(struct stz_dwarf_unit *) code_units; /* like `root_offsets`; NULL until used */

    struct stz_map line_table_keys; /* (file, section offset) -> an index into `line_tables` */
    STZ_VECTOR(struct stz_line_table *) line_tables;

    /* The cache of dwarf_scopes.c: (root DIE, traversal depth) -> an index into `scope_trees`. */
    struct stz_map scope_tree_keys;
    STZ_VECTOR(const struct stz_dwarf_scope_tree *) scope_trees;
};

/*
 * Initializes `units` and builds the address index of `dwarf`, ignoring ranges that start below
 * `code_start`. `supplement` may be NULL. `pool` and both handles must outlive `units`.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_units_init(struct stz_dwarf_units *units,
                                                    struct stz_pool *pool, Dwarf *dwarf,
                                                    Dwarf *supplement, uint64_t code_start);

/*
 * Returns an object for another thread, which borrows the address index of `units` and has its own
 * caches in `pool`. `dwarf` and `supplement` are separate handles for the same files.
 */
struct stz_dwarf_units stz_dwarf_units_share_index(const struct stz_dwarf_units *units,
                                                   struct stz_pool *pool, Dwarf *dwarf,
                                                   Dwarf *supplement);

/* Closes the split units of `units`, which may be zeroed. Its memory belongs to its pool. */
void stz_dwarf_units_deinit(struct stz_dwarf_units *units);

/* Returns the split unit of `units` that contains `die`, or NULL if it is in an ordinary unit. */
const struct stz_split_unit *stz_dwarf_units_find_split_unit(const struct stz_dwarf_units *units,
                                                             const Dwarf_Die *die);

/*
 * Stores in `*unit` the unit for `handle`, which may be in the primary file or in a dwz or .dwo
 * file that it refers to.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_units_get_unit(struct stz_dwarf_units *units,
                                                        Dwarf_CU *handle,
                                                        struct stz_dwarf_unit **unit);

/*
 * Stores in `*unit` the unit for `root_index`, an owner index from `units->code_ranges`, or NULL if
 * the unit is unreadable.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_units_get_code_unit(struct stz_dwarf_units *units,
                                                             uint32_t root_index,
                                                             struct stz_dwarf_unit **unit);

/*
 * Appends the address ranges of `die` to `ranges`, with `owner_index`. Skips those that the linker
 * discarded and relocated to address 0.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_units_collect_ranges(const struct stz_dwarf_units *units,
                                                              Dwarf_Die *die, uint32_t owner_index,
                                                              stz_interval_set *ranges);

/*
 * Stores in `*path` the normalized path of `file_number` in the line table of `unit`, or "" if
 * there is no such file. `pool` must be the pool that owns `unit`.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_unit_get_file_path(struct stz_pool *pool,
                                                            struct stz_dwarf_unit *unit,
                                                            size_t file_number, const char **path);

/*
 * Stores in `*path` the normalized path that `attribute`, such as DW_AT_call_file, refers to. It is
 * "" if `attribute` is NULL or there is no such file.
 */
STZ_MUST_USE struct stz_error *stz_dwarf_units_get_attribute_path(struct stz_dwarf_units *units,
                                                                  Dwarf_Attribute *attribute,
                                                                  const char **path);

/*
 * Returns the value of `attribute`, such as DW_AT_call_line, or 0 if it is NULL or is not a 32-bit
 * unsigned constant.
 */
uint32_t stz_dwarf_get_attribute_u32(Dwarf_Attribute *attribute);

#endif
