/* A background thread that runs one task at a time, to overlap two stages of a pipeline. */
#ifndef STZ_UTIL_WORKER_THREAD_H
#define STZ_UTIL_WORKER_THREAD_H

#include "util/error.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

typedef struct stz_error *stz_task_function(void *context);

/* A zero-initialized worker is idle. Its first task creates the thread; then it must not move. */
struct stz_worker {
    stz_task_function *task; /* NULL unless a task was started and not yet awaited */
    void *context;
    struct stz_error *error; /* the task's result */
    bool has_thread;
    pthread_t thread;
    sem_t started, finished; /* posting `started` with no task ends the thread */
};

/* Waits for the task of `worker`, discards its error, and joins the thread. */
void stz_worker_deinit(struct stz_worker *worker);

/*
 * Starts `task(context)` on the idle `worker`. If no thread can be created, runs it before
 * returning. Collect the result with stz_worker_await_task.
 */
void stz_worker_start_task(struct stz_worker *worker, stz_task_function *task, void *context);
/* Like stz_worker_start_task, but always on the calling thread: for small tasks. */
void stz_worker_run_task_inline(struct stz_worker *worker, stz_task_function *task, void *context);
/*
 * Blocks until the task of `worker` completes, and returns its error, which the caller owns. The
 * worker is then idle, and the caller may access the task's data again.
 */
STZ_MUST_USE struct stz_error *stz_worker_await_task(struct stz_worker *worker);

#endif
