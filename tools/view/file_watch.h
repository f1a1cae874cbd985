/*
 * Detects that a capture was overwritten after it was opened. A reader loads blocks on demand, and
 * permanently skips one that fails its checksum, so its results would then be incomplete.
 */
#ifndef STZ_TOOLS_VIEW_FILE_WATCH_H
#define STZ_TOOLS_VIEW_FILE_WATCH_H

#include "util/vector.h"

#include <time.h>

struct stz_watched_file {
    const char *path;
    struct timespec change_time; /* its st_ctim when it was added */
};

/* A zero-initialized watch has no files. */
struct stz_file_watch {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_watched_file) files;
    size_t verified_damage_count; /* damage that was found while the files were unmodified */
    const char *modified_path;    /* NULL until stz_file_watch_check fails */
};

/* Frees the contents of `watch`. */
void stz_file_watch_deinit(struct stz_file_watch *watch);

/*
 * Adds `path`, which must outlive `watch`, unless it is not a regular file. Fails only if out of
 * memory.
 */
STZ_MUST_USE struct stz_error *stz_file_watch_add_path(struct stz_file_watch *watch,
                                                       const char *path);

/*
 * Fails with STZ_ERROR_IO if `damage_count`, the number of damaged regions in the readers of the
 * files, has grown and a file was modified. Every later call then fails too. A modification that
 * causes no damage, such as appending to a capture, is not an error.
 */
STZ_MUST_USE struct stz_error *stz_file_watch_check(struct stz_file_watch *watch,
                                                    size_t damage_count);

#endif
