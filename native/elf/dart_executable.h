/*
 * An executable from `dart compile exe`: the Dart runtime, then the program's snapshot as a second
 * ELF file. The snapshot is a module of its own, because all such executables have the build ID of
 * the runtime. Its path is that of the executable followed by STZ_DART_SNAPSHOT_SUFFIX.
 */
#ifndef STZ_NATIVE_ELF_DART_EXECUTABLE_H
#define STZ_NATIVE_ELF_DART_EXECUTABLE_H

#include "native/elf/elf_file.h"

#include <limits.h>

#define STZ_DART_SNAPSHOT_SUFFIX " (Dart snapshot)"

/* The runtime is larger than this, in bytes, so most mappings need no look at their file. */
#define STZ_DART_MIN_SNAPSHOT_OFFSET (1 << 20)

/* Returns the file offset of the snapshot in the executable at `path`, or 0 if there is none. */
uint64_t stz_dart_executable_find_snapshot_offset(const char *path);

/*
 * If `path` ends with STZ_DART_SNAPSHOT_SUFFIX, stores it without that in `executable_path` and
 * returns true.
 */
bool stz_dart_executable_parse_snapshot_path(const char *path, char executable_path[PATH_MAX]);

/*
 * Opens the snapshot in the executable at `path` as `*file`. Returns false and leaves `*file`
 * closed if there is none, or if it changes while it is read.
 */
bool stz_dart_executable_open_snapshot(const char *path, struct stz_elf_file *file);

#endif
