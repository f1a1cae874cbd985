/* The environment that makes a program load the sampling library. */
#ifndef STZ_TOOLS_RECORD_PRELOAD_ENVIRONMENT_H
#define STZ_TOOLS_RECORD_PRELOAD_ENVIRONMENT_H

#include "tools/record/backend.h"
#include "tools/record/shared_memory.h"

/*
 * Adds to the environment of `recording` the variables that attach a program to `shared_memory`,
 * and stores the library's path in the shared header. Fails if the library or /proc is missing.
 */
STZ_MUST_USE struct stz_error *
stz_recording_set_preload_environment(struct stz_recording *recording,
                                      const struct stz_shared_memory *shared_memory);

#endif
