/*
 * Finds a module's binary and separate debug files, and rejects files from other builds.
 * docs/symbols.md gives the search order. A missing file is not an error: functions fail only when
 * out of memory.
 */
#ifndef STZ_NATIVE_DEBUG_FILE_LOCATOR_H
#define STZ_NATIVE_DEBUG_FILE_LOCATOR_H

#include "native/elf/elf_file.h"
#include "native/symbolizer.h"
#include "util/map.h"

typedef STZ_VECTOR(const char *) stz_directory_vector;

/* An ELF file that was found under one of the user's directories. */
struct stz_indexed_file {
    struct stz_build_id build_id;
    const char *path;
};

struct stz_debug_file_locator {
    struct stz_pool pool;
    const char *symfs;                     /* the root directory for recorded paths; "" for none */
    stz_directory_vector user_directories; /* from --debug-dir */
    /* The user's directories, then the default ones. Each may contain a .build-id directory. */
    stz_directory_vector debug_directories;
    /* All ELF files under `user_directories`. Built when a search by path first fails. */
    STZ_VECTOR(struct stz_indexed_file) indexed_files;
    bool is_indexed;
};

/*
 * Initializes `locator` with the directories in `options`, whose strings must outlive it. The
 * caller must deinitialize it even after a failure.
 */
STZ_MUST_USE struct stz_error *
stz_debug_file_locator_init(struct stz_debug_file_locator *locator,
                            const struct stz_import_options *options);

/* Frees the memory of `locator`, including the strings in its search results. */
void stz_debug_file_locator_deinit(struct stz_debug_file_locator *locator);

/* What is known about the file of a module. */
struct stz_file_query {
    struct stz_module module; /* as written to the capture; its strings are not NULL */
    enum stz_module_origin origin;
    /* Without a build ID, the local file at the module's path must match this. */
    struct stz_file_identity identity;
    const char
        *known_change; /* static; if set, why the local file is not used without a build ID */
    /* If not NULL, stz_debug_file_locator_find_binary opens this instead of the module's path. */
    const char *substitute_path;
};

/* The result of a search. A file that was not found is closed. The locator owns the strings. */
struct stz_located_files {
    struct stz_elf_file binary;
    struct stz_elf_file debug;      /* has DWARF or a symbol table that is missing from `binary` */
    struct stz_elf_file supplement; /* the shared DWARF that dwz extracted */
    const char *path;               /* of `binary`, or else of `debug`; NULL if neither was found */
    const char *dwarf_path;         /* of the file with DWARF, if there is one */
    const char *rejection_reason;   /* describes the first rejected file; NULL if none */
};

/* Closes the ELF files in `files`. Its strings stay valid. */
void stz_located_files_deinit(struct stz_located_files *files);

/*
 * Returns the debug file of `files` if only that has DWARF. Otherwise returns the binary, which may
 * have .debug_frame even without other DWARF.
 */
const struct stz_elf_file *stz_located_files_get_dwarf_file(const struct stz_located_files *files);

/* Returns a pointer to the suffix " (deleted)" in `path`, or NULL if it has no such suffix. */
const char *stz_path_find_deleted_suffix(const char *path);

/* Looks for the binary of `query` only at its recorded path, and opens it in the empty `files`. */
STZ_MUST_USE struct stz_error *
stz_debug_file_locator_find_binary(struct stz_debug_file_locator *locator,
                                   const struct stz_file_query *query,
                                   struct stz_located_files *files);

/* Searches all locations for the files of `query` that `files` lacks, and opens them there. */
STZ_MUST_USE struct stz_error *
stz_debug_file_locator_find_files(struct stz_debug_file_locator *locator,
                                  const struct stz_file_query *query,
                                  struct stz_located_files *files);

/*
 * Stores in `*offset` the file offset of the snapshot in the Dart executable with the recorded
 * `path`, or 0 if there is none. Looks under the symfs, at `path` and in the user's directories.
 */
STZ_MUST_USE struct stz_error *
stz_debug_file_locator_find_dart_snapshot(const struct stz_debug_file_locator *locator,
                                          const char *path, uint64_t *offset);

/*
 * Returns "`directory`/.build-id/ab/cdef`suffix`" for the `build_id` "abcdef", allocated in `pool`,
 * or NULL when out of memory.
 */
char *stz_build_id_format_path(struct stz_pool *pool, const char *directory, const char *build_id,
                               const char *suffix);

#endif
