/*
 * Finds the caller of a frameless leaf in an AOT snapshot, on x86-64 and arm64.
 *
 * The VM walks frame pointers, so it skips that caller, and a trace has no stack words. The
 * snapshot's call frame information claims a frame everywhere, so its machine code is examined.
 * Addresses are ELF virtual addresses.
 */
#ifndef STZ_CONVERT_DART_FRAMELESS_H
#define STZ_CONVERT_DART_FRAMELESS_H

#include "convert/dart/snapshot_files.h"

struct stz_dart_machine_code {
    const struct stz_symtab *symtab;
    const uint8_t *bytes; /* the .text section; NULL if it cannot be examined */
    struct stz_address_interval range;
    bool is_arm64;
    struct stz_dart_call_sites *call_sites; /* by symbol index; NULL until first needed */
};

/* Initializes `code` from `files`, which may be empty and must outlive it. */
void stz_dart_machine_code_init(struct stz_dart_machine_code *code,
                                const struct stz_snapshot_files *files);

/* Returns whether `address` in `code` is known to run without a frame of its own. */
bool stz_dart_machine_code_is_frameless(const struct stz_dart_machine_code *code, uint64_t address);

/*
 * Stores in `*caller` an address in the function that called the frameless `leaf`, or 0 if `code`
 * does not determine it. `parent` is the last byte of the call in the next recorded frame, or 0.
 * Allocates an index of `code` in `pool`, and fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_dart_machine_code_find_caller(struct stz_pool *pool,
                                                                 struct stz_dart_machine_code *code,
                                                                 uint64_t leaf, uint64_t parent,
                                                                 uint64_t *caller);

#endif
