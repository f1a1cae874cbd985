/*
 * Decides which source files may be read. A capture is untrusted and can record any path, so a
 * file must be under an allowed directory, with no hidden component in between:
 *
 * - a directory that the user specified, for any file;
 * - the current project, or a system or toolchain source directory, for a file that has the name
 *   of a source file.
 *
 * The project is the repository that contains the current directory, or else that directory. It is
 * never the home directory or one of its ancestors.
 */
#ifndef STZ_TOOLS_REPORT_SOURCE_POLICY_H
#define STZ_TOOLS_REPORT_SOURCE_POLICY_H

#include "util/vector.h"

#include <sampletrie/profile.h>

/* A real path without a trailing slash, so the root directory is "". */
struct stz_allowed_directory {
    const char *path;
    bool allows_any_name;
};

/* A zero-initialized policy allows nothing. The fields are private. */
struct stz_source_policy {
    STZ_VECTOR(struct stz_allowed_directory) directories;
};

/*
 * Initializes `policy` in `pool`, from `user_directories`, the current directory and the
 * environment. Ignores directories that do not exist. Fails only if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_source_policy_init(struct stz_source_policy *policy,
                                                      struct stz_pool *pool,
                                                      struct stz_choice user_directories);

/*
 * Returns NULL if `policy` allows reading `real_path`, which is a result of realpath. Otherwise
 * returns the reason, a static string that completes "the file is".
 */
const char *stz_source_policy_check_path(const struct stz_source_policy *policy,
                                         const char *real_path);

#endif
