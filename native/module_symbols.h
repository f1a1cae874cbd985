/*
 * A module's symbol tables and DWARF, loaded on demand. One thread at a time may use this object.
 * It has its own pool, so different modules can be loaded in parallel. Functions fail only when out
 * of memory.
 */
#ifndef STZ_NATIVE_MODULE_SYMBOLS_H
#define STZ_NATIVE_MODULE_SYMBOLS_H

#include "native/dwarf/debug_info.h"
#include "native/dwarf/dwarf_file.h"
#include "native/elf/symtab.h"
#include "native/module_files.h"

struct stz_module_symbols {
    struct stz_pool pool;
    const struct stz_module_files *files;
    const struct stz_debug_file_locator *locator; /* gives the directories to search for kallsyms */

    bool has_tried_dwarf; /* the next two are final, whether or not they could be opened */
    struct stz_dwarf_file dwarf, supplement;

    bool is_loaded;                      /* the remaining fields are valid */
    struct stz_elf_file mini_debug_info; /* the decompressed .gnu_debugdata, if it is used */
    struct stz_symtab symtab, plt_entries;
    struct stz_debug_info *debug_info; /* NULL without DWARF */
    struct stz_naming status;          /* the level that the files support; `module` is not set */
};

/*
 * Initializes `symbols` without loading anything. `files` and `locator` must outlive it, and
 * `files` must be open before any of the functions below but deinit is called.
 */
void stz_module_symbols_init(struct stz_module_symbols *symbols,
                             const struct stz_module_files *files,
                             const struct stz_debug_file_locator *locator);

/* Frees everything that `symbols` has loaded. */
void stz_module_symbols_deinit(struct stz_module_symbols *symbols);

/*
 * Returns the libdw handle that `symbols` owns, opening it on the first call. Returns NULL if the
 * module has no readable DWARF.
 */
Dwarf *stz_module_symbols_get_dwarf(struct stz_module_symbols *symbols);

/*
 * Loads the symbol tables of `symbols`, indexes its DWARF units and sets its `status`. Only the
 * first call has an effect.
 */
STZ_MUST_USE struct stz_error *stz_module_symbols_load_tables(struct stz_module_symbols *symbols);

/*
 * Loads the tables of `symbols`, then parses and caches the DWARF for the `count` file offsets in
 * `offsets`. This is the slow step of symbolization.
 */
STZ_MUST_USE struct stz_error *
stz_module_symbols_preload_offsets(struct stz_module_symbols *symbols, const uint64_t *offsets,
                                   size_t count);

#endif
