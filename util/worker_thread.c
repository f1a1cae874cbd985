/* The caller and the worker thread hand a task back and forth with two semaphores. */
#include "util/worker_thread.h"

#include "util/threads.h"

#include <errno.h>
#include <unistd.h>

static void *run_worker_loop(void *argument)
{
    struct stz_worker *worker = argument;
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&worker->started));
        if (!worker->task)
            return NULL;
        worker->error = worker->task(worker->context);
        sem_post(&worker->finished);
    }
}

static void destroy_semaphores(struct stz_worker *worker)
{
    sem_destroy(&worker->started);
    sem_destroy(&worker->finished);
}

static bool create_thread(struct stz_worker *worker)
{
    sem_init(&worker->started, 0, 0);
    sem_init(&worker->finished, 0, 0);
    worker->has_thread = pthread_create(&worker->thread, NULL, run_worker_loop, worker) == 0;
    if (worker->has_thread)
        stz_thread_migrate_to_other_cpu(worker->thread);
    else
        destroy_semaphores(worker);
    return worker->has_thread;
}

void stz_worker_run_task_inline(struct stz_worker *worker, stz_task_function *task, void *context)
{
    worker->error = task(context);
}

void stz_worker_start_task(struct stz_worker *worker, stz_task_function *task, void *context)
{
    if (!worker->has_thread && !create_thread(worker)) {
        stz_worker_run_task_inline(worker, task, context);
        return;
    }
    worker->task = task;
    worker->context = context;
    sem_post(&worker->started);
}

struct stz_error *stz_worker_await_task(struct stz_worker *worker)
{
    if (worker->task)
        TEMP_FAILURE_RETRY(sem_wait(&worker->finished));
    worker->task = NULL;
    return STZ_MOVE(worker->error);
}

void stz_worker_deinit(struct stz_worker *worker)
{
    stz_error_destroy(stz_worker_await_task(worker));
    if (!worker->has_thread)
        return;
    sem_post(&worker->started);
    pthread_join(worker->thread, NULL);
    destroy_semaphores(worker);
}
