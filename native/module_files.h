/*
 * A module's identity, its ELF files, and the translation between file offsets and ELF virtual
 * addresses. No field changes after stz_module_files_open_all. Functions fail only when out of
 * memory.
 */
#ifndef STZ_NATIVE_MODULE_FILES_H
#define STZ_NATIVE_MODULE_FILES_H

#include "native/debug_file_locator.h"

/* An executable segment. */
struct stz_code_segment {
    uint64_t offset, size; /* its bytes in the binary */
    uint64_t address; /* the ELF virtual address of `offset`, as used by symbols, DWARF and CFI */
};

struct stz_module_files {
    struct stz_pool pool;
    struct stz_file_query query;
    struct stz_located_files located;
    STZ_VECTOR(struct stz_code_segment) segments;
    uint64_t image_address; /* the ELF virtual address of the first segment of any kind */
};

/*
 * Initializes `files` with a copy of `query` and its strings. Opens the binary of a live module
 * through `locator` at once, because the file may soon be deleted. The caller must deinitialize
 * `files` even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_module_files_init(struct stz_module_files *files,
                                                     const struct stz_file_query *query,
                                                     struct stz_debug_file_locator *locator);

/* Closes the ELF files and frees the memory of `files`, which may be zeroed. */
void stz_module_files_deinit(struct stz_module_files *files);

/*
 * Opens the remaining ELF files of `files` through `locator`, and reads the segments. Call it once,
 * before any of the functions below.
 */
STZ_MUST_USE struct stz_error *stz_module_files_open_all(struct stz_module_files *files,
                                                         struct stz_debug_file_locator *locator);

/*
 * Returns whether `files` has a file that may differ from the recorded one: neither a build ID nor
 * the recorded process itself identified it.
 */
bool stz_module_files_is_unverified(const struct stz_module_files *files);

/* Returns the segment of `files` that contains the file offset `offset`, or NULL. */
const struct stz_code_segment *stz_module_files_find_segment(const struct stz_module_files *files,
                                                             uint64_t offset);

/* Returns the file offset of the ELF virtual `address` of code in `files`, or UINT64_MAX. */
uint64_t stz_module_files_find_offset(const struct stz_module_files *files, uint64_t address);

/*
 * Stores in `*address` the ELF virtual address of the symbol `name`. Returns false if neither the
 * binary nor the debug file defines it. Reads symbol tables through libelf, so it must not run
 * while another thread loads the module's symbols.
 */
bool stz_module_files_find_symbol_address(const struct stz_module_files *files, const char *name,
                                          uint64_t *address);

/* Converts the file offset `offset` in `segment` to an ELF virtual address. */
static inline uint64_t stz_code_segment_get_address(const struct stz_code_segment *segment,
                                                    uint64_t offset)
{
    return offset - segment->offset + segment->address;
}

/* Converts the ELF virtual address `address` in `segment` to a file offset. */
static inline uint64_t stz_code_segment_get_offset(const struct stz_code_segment *segment,
                                                   uint64_t address)
{
    return address - segment->address + segment->offset;
}

#endif
