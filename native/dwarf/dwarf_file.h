/* A libdw handle for the debug sections of an ELF file. A zeroed one is closed. */
#ifndef STZ_NATIVE_DWARF_DWARF_FILE_H
#define STZ_NATIVE_DWARF_DWARF_FILE_H

#include "native/elf/elf_file.h"

#include <elfutils/libdw.h>

/* The sections that symbolization and unwinding read. */
enum stz_debug_section_id {
    STZ_DEBUG_INFO,
    STZ_DEBUG_ABBREV,
    STZ_DEBUG_LINE,
    STZ_DEBUG_LINE_STR,
    STZ_DEBUG_STR,
    STZ_DEBUG_ADDR,
    STZ_DEBUG_STR_OFFSETS,
    STZ_DEBUG_RANGES,
    STZ_DEBUG_RNGLISTS,
    STZ_DEBUG_FRAME,
    STZ_DEBUG_TYPES,
    STZ_DEBUG_CU_INDEX,
    STZ_DEBUG_SECTION_COUNT
};

struct stz_debug_sections {
    struct stz_cursor bytes[STZ_DEBUG_SECTION_COUNT]; /* uncompressed; empty if absent */
    struct stz_pager *pager; /* borrowed; NULL unless some of `bytes` are read on demand */
};

struct stz_dwarf_file {
    Dwarf *dwarf;              /* NULL if closed */
    struct stz_elf_file image; /* the synthetic image that libdw reads; closed if not needed */
};

/*
 * Opens the DWARF of `elf` as `*file`. Returns false and leaves it closed if the DWARF is missing
 * or corrupt. `elf` must outlive `*file`, and must not be passed to this function again, because
 * the memory of its compressed sections is released.
 */
bool stz_dwarf_file_open(const struct stz_elf_file *elf, struct stz_dwarf_file *file);

/*
 * Opens `sections` as `*file` without copying them, so their bytes must outlive it. Returns false
 * and leaves it closed on failure.
 */
bool stz_dwarf_file_open_sections(const struct stz_debug_sections *sections,
                                  struct stz_dwarf_file *file);

/*
 * Stores in `*sections` the sections of `elf`, a .dwo or .dwp file. They point into `elf`, or into
 * `*decompressed`, which must be closed on entry and which the caller must close even after a
 * failure. Returns false if they cannot be decompressed.
 */
bool stz_debug_sections_read_split(const struct stz_elf_file *elf,
                                   struct stz_elf_file *decompressed,
                                   struct stz_debug_sections *sections);

/*
 * Returns the section ".`name`" of `dwarf`, or ".z`name`" in the legacy compressed format. libdw
 * has already decompressed either. The cursor is overrun if there is no such section.
 */
struct stz_cursor stz_dwarf_find_section_bytes(Dwarf *dwarf, const char *name);

/*
 * Makes `supplement`, which may be NULL, the supplementary file of `dwarf`. Also keeps libdw from
 * opening a further file that `supplement` refers to.
 */
void stz_dwarf_set_supplement(Dwarf *dwarf, Dwarf *supplement);

/* Closes `file`, which may already be closed. */
void stz_dwarf_file_deinit(struct stz_dwarf_file *file);

#endif
