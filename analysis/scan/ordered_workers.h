/*
 * Runs numbered tasks on several threads, with ordered sections: code that the tasks execute one at
 * a time, in the order of their indices. If tasks modify shared state only there, the result does
 * not depend on the number of threads or their timing. Nor does the error: it is always that of the
 * failing task with the lowest index.
 */
#ifndef STZ_ANALYSIS_SCAN_ORDERED_WORKERS_H
#define STZ_ANALYSIS_SCAN_ORDERED_WORKERS_H

#include "util/pool.h"

enum { STZ_ORDERED_SECTION_COUNT = 2 };

/* The scheduler of a running job. */
struct stz_ordered_workers;

struct stz_ordered_job {
    size_t task_count;
    size_t worker_count; /* the maximum number of threads, including the caller's; at least 1 */
    void *context;       /* passed to both callbacks */

    /*
     * Runs once on the calling thread, while the other workers start their tasks. No task enters
     * section 0 until it returns. An error fails the job as if task 0 had returned it.
     */
    struct stz_error *(*prepare_shared_state)(void *context);

    /*
     * Runs one task. It must enter and leave every section in ascending order, unless it returns an
     * error, which it may do inside a section, or is refused entry. In both cases the worker gets
     * no further task.
     */
    struct stz_error *(*run_task)(void *context, struct stz_ordered_workers *workers,
                                  size_t worker_index, size_t task_index);
};

/*
 * Runs `job` and waits for all of its workers. Uses `pool` for the thread handles. Returns the
 * error of the first task that failed, or an out-of-memory error.
 */
STZ_MUST_USE struct stz_error *stz_ordered_workers_run_job(struct stz_pool *pool,
                                                           const struct stz_ordered_job *job);

/*
 * Blocks until all tasks before `task_index` have left `section`. Returns false if one of them has
 * failed; the task must then return NULL without entering.
 */
STZ_MUST_USE bool stz_ordered_workers_enter_section(struct stz_ordered_workers *workers,
                                                    size_t section, size_t task_index);

/* Lets the next task of `workers` enter `section`, which the calling task has entered. */
void stz_ordered_workers_leave_section(struct stz_ordered_workers *workers, size_t section);

#endif
