/* Threads claim task indices from an atomic counter. */
#include "util/parallel_for.h"

#include "util/threads.h"

#include <stdatomic.h>

struct task_queue {
    struct stz_error *(*run)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next_index;
    struct stz_error **errors;
};

static void run_queued_tasks(void *context, size_t thread_index)
{
    (void)thread_index;
    struct task_queue *queue = context;
    for (size_t i; (i = atomic_fetch_add(&queue->next_index, 1)) < queue->count;)
        queue->errors[i] = queue->run(queue->context, i);
}

struct stz_error *stz_parallel_run_tasks(size_t count, size_t max_threads,
                                         struct stz_error *(*task)(void *context, size_t index),
                                         void *context)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct task_queue queue = {task, context, count};
    STZ_TRY(STZ_NEW(&scratch, queue.errors, count));
    size_t thread_count = STZ_MIN(count, max_threads);
    STZ_TRY(stz_threads_run_job(&scratch,
                                thread_count > 1 ? stz_threads_count_cpus(thread_count) : 1,
                                run_queued_tasks, &queue));
    struct stz_error *first_error = NULL;
    for (size_t i = 0; i < count; i++)
        if (first_error)
            stz_error_destroy(queue.errors[i]);
        else
            first_error = queue.errors[i];
    return first_error;
}
