/*
 * Finds the ELF files of an AOT snapshot. A trace has no build ID, so a file is used only if its
 * instructions have the recorded size, and nothing shows that it is from another build.
 */
#ifndef STZ_CONVERT_DART_SNAPSHOT_FILES_H
#define STZ_CONVERT_DART_SNAPSHOT_FILES_H

#include "convert/importer.h"
#include "native/elf/symtab.h"

/* An address in a snapshot, and the functions that the end of the trace lists for it. */
struct stz_snapshot_symbol {
    uint64_t offset;    /* in the snapshot's instructions */
    const char **names; /* innermost first */
    size_t name_count;  /* at least 1 */
};

/* What a trace says about a snapshot. */
struct stz_snapshot_description {
    const char *file_name;
    uint64_t size; /* of its instructions, in bytes */
    STZ_VECTOR(struct stz_snapshot_symbol) symbols;
};

/* Zeroed if nothing was found. One file can have both the symbols and the machine code. */
struct stz_snapshot_files {
    struct stz_pool pool;
    const char *symbols_path; /* absolute; NULL unless a file with a symbol table was found */
    struct stz_elf_file symbols_file;
    struct stz_symtab symtab;      /* of `symbols_file` */
    struct stz_elf_file code_file; /* closed unless a file with machine code was found */
    const char *rejection_reason;  /* describes the first rejected file; NULL if none */
};

/*
 * Searches the debug directories of `job`, the root of its symfs and the trace's directory for the
 * files of the program `snapshot`, and opens them in the zeroed `files`. Fails only when out of
 * memory. The caller deinitializes `files`, even after a failure.
 */
STZ_MUST_USE struct stz_error *
stz_snapshot_files_find_program(struct stz_snapshot_files *files, const struct stz_import_job *job,
                                const struct stz_snapshot_description *snapshot);

/* Closes `files`, which may be zeroed, and frees its memory. */
void stz_snapshot_files_deinit(struct stz_snapshot_files *files);

/* The ELF symbols of the instructions of the program and of the VM's own stubs. */
#define STZ_SNAPSHOT_PROGRAM_SYMBOL "_kDartIsolateSnapshotInstructions"
#define STZ_SNAPSHOT_VM_SYMBOL "_kDartVmSnapshotInstructions"

/* Such a symbol starts with a header of this size, which the trace's offsets and sizes exclude. */
#define STZ_SNAPSHOT_HEADER_SIZE 64

/*
 * Stores in `*address` the ELF virtual address of the instructions `symbol_name` in `file`, after
 * their header. Returns false unless they exist and have `size` bytes.
 */
bool stz_snapshot_find_instructions(const struct stz_elf_file *file, const char *symbol_name,
                                    uint64_t size, uint64_t *address);

#endif
