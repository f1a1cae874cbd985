/*
 * Patches the environment of each program that this process executes. While it is recorded, the
 * variables that attach a program are restored if they were dropped. Afterwards, and under a
 * seccomp filter that has stopped sampling, the library is removed from LD_PRELOAD.
 *
 * An `environment` parameter is a NULL-terminated array of "NAME=value" strings, or NULL.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_ENVIRONMENT_H
#define STZ_TOOLS_RECORD_PRELOAD_ENVIRONMENT_H

#include "tools/record/preload/preload.h"

/* Copies `session_path` for the environments of child programs. */
void stz_environment_init(const char *session_path);

/*
 * Returns the value of the variable `name`, as a pointer into `environment`, or NULL if it is not
 * set. Unlike getenv, this works before libc is initialized.
 */
const char *stz_environment_find_value(char *const *environment, const char *name);

/* Returns the buffer size in bytes for a patched copy of `environment`, or 0 if it needs none. */
size_t stz_environment_compute_patched_size(char *const *environment);

/*
 * Builds the patched copy of `environment` in `buffer`, which is aligned for pointers and has the
 * size computed above. The copy starts at `buffer`, and borrows the unchanged entries. Returns a
 * pointer to its first new entry; the new entries come last.
 */
char **stz_environment_build_patched_copy(char *const *environment, char **buffer);

#endif
