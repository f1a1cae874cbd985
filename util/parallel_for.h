/* A parallel for loop. */
#ifndef STZ_UTIL_PARALLEL_FOR_H
#define STZ_UTIL_PARALLEL_FOR_H

#include "util/error.h"

/*
 * Calls `task(context, index)` for each index below `count`, starting them in order on up to
 * `max_threads` threads. Runs all tasks, and returns the error with the lowest index, if any.
 */
STZ_MUST_USE struct stz_error *
stz_parallel_run_tasks(size_t count, size_t max_threads,
                       struct stz_error *(*task)(void *context, size_t index), void *context);

#endif
