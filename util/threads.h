/* Running one function on several threads. */
#ifndef STZ_UTIL_THREADS_H
#define STZ_UTIL_THREADS_H

#include "util/pool.h"

#include <pthread.h>

/* Returns the number of CPUs that this thread may run on, at most `max_count`; 1 if unknown. */
size_t stz_threads_count_cpus(size_t max_count);

/*
 * Moves the new `thread` off the caller's CPU, if possible. In a virtual machine the scheduler can
 * leave it queued there for milliseconds, which is a large part of a query's time.
 */
void stz_thread_migrate_to_other_cpu(pthread_t thread);

/*
 * Calls `job(context, index)` on up to `count` threads and joins them. The calling thread has index
 * 0. A thread that cannot be created is omitted, so `job` must take its tasks from a shared queue.
 * Fails only if `pool` is out of memory, before any call.
 */
STZ_MUST_USE struct stz_error *stz_threads_run_job(struct stz_pool *pool, size_t count,
                                                   void (*job)(void *context, size_t index),
                                                   void *context);

#endif
