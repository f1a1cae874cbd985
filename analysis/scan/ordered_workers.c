/* The scheduler: a shared task counter, and one counter for each ordered section. */
#include "analysis/scan/ordered_workers.h"

#include "util/threads.h"
#include "util/vector.h"

#include <pthread.h>

struct stz_ordered_workers {
    const struct stz_ordered_job *job;

    pthread_mutex_t mutex;        /* guards the fields below */
    pthread_cond_t state_changed; /* signaled when a section is left or a task fails */
    size_t next_task;             /* the next to start */
    size_t next_task_by_section[STZ_ORDERED_SECTION_COUNT]; /* the only task that may enter */
    size_t end_task;         /* the first that failed, or else the task count */
    struct stz_error *error; /* of `end_task` */
};

bool stz_ordered_workers_enter_section(struct stz_ordered_workers *workers, size_t section,
                                       size_t task_index)
{
    pthread_mutex_lock(&workers->mutex);
    while (workers->next_task_by_section[section] != task_index && task_index < workers->end_task)
        pthread_cond_wait(&workers->state_changed, &workers->mutex);
    bool may_enter = task_index < workers->end_task;
    pthread_mutex_unlock(&workers->mutex);
    return may_enter;
}

void stz_ordered_workers_leave_section(struct stz_ordered_workers *workers, size_t section)
{
    pthread_mutex_lock(&workers->mutex);
    workers->next_task_by_section[section]++;
    pthread_cond_broadcast(&workers->state_changed);
    pthread_mutex_unlock(&workers->mutex);
}

/* Takes ownership of `error`, and keeps it unless an earlier task has failed. */
static void record_failure(struct stz_ordered_workers *workers, size_t task_index,
                           struct stz_error *error)
{
    pthread_mutex_lock(&workers->mutex);
    if (task_index < workers->end_task || !workers->error) {
        workers->end_task = task_index;
        STZ_SWAP(workers->error, error);
    }
    pthread_cond_broadcast(&workers->state_changed);
    pthread_mutex_unlock(&workers->mutex);
    stz_error_destroy(error);
}

/* Returns false if all tasks have started, or one has failed. */
static bool claim_next_task(struct stz_ordered_workers *workers, size_t *task_index)
{
    pthread_mutex_lock(&workers->mutex);
    *task_index = workers->next_task++;
    bool has_task = *task_index < workers->end_task;
    pthread_mutex_unlock(&workers->mutex);
    return has_task;
}

static void run_worker(void *context, size_t worker_index)
{
    struct stz_ordered_workers *workers = context;
    const struct stz_ordered_job *job = workers->job;
    if (worker_index == 0) {
        struct stz_error *error = job->prepare_shared_state(job->context);
        if (error)
            record_failure(workers, 0, error);
        stz_ordered_workers_leave_section(workers, 0);
    }
    for (size_t task_index; claim_next_task(workers, &task_index);) {
        struct stz_error *error = job->run_task(job->context, workers, worker_index, task_index);
        if (error)
            record_failure(workers, task_index, error);
    }
}

struct stz_error *stz_ordered_workers_run_job(struct stz_pool *pool,
                                              const struct stz_ordered_job *job)
{
    struct stz_ordered_workers workers = {
        .job = job,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .state_changed = PTHREAD_COND_INITIALIZER,
        /* `prepare_shared_state` holds section 0 first. Leaving it wraps this around to task 0. */
        .next_task_by_section[0] = SIZE_MAX,
        .end_task = job->task_count,
    };
    STZ_TRY(stz_threads_run_job(pool, job->worker_count, run_worker, &workers));
    return workers.error;
}
