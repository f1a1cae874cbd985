/* Thread creation and CPU affinity, on pthreads. */
#include "util/threads.h"

#include <sched.h>

struct job_thread {
    pthread_t thread;
    void (*job)(void *context, size_t index);
    void *context;
    size_t index;
};

size_t stz_threads_count_cpus(size_t max_count)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    return STZ_MIN((size_t)CPU_COUNT(&cpus), max_count);
}

void stz_thread_migrate_to_other_cpu(pthread_t thread)
{
    cpu_set_t allowed_cpus;
    if (sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0)
        return;
    cpu_set_t other_cpus = allowed_cpus;
    CPU_CLR((size_t)sched_getcpu(), &other_cpus);
    if (pthread_setaffinity_np(thread, sizeof other_cpus, &other_cpus) == 0)
        pthread_setaffinity_np(thread, sizeof allowed_cpus, &allowed_cpus);
}

static void *run_job_thread(void *argument)
{
    const struct job_thread *worker = argument;
    worker->job(worker->context, worker->index);
    return NULL;
}

struct stz_error *stz_threads_run_job(struct stz_pool *pool, size_t count,
                                      void (*job)(void *context, size_t index), void *context)
{
    struct job_thread *workers = stz_pool_resize(pool, NULL, count, sizeof *workers);
    STZ_TRY(stz_check_allocation(workers));
    size_t started_count = 1;
    for (; started_count < count; started_count++) {
        struct job_thread *worker = &workers[started_count];
        *worker = (struct job_thread){.job = job, .context = context, .index = started_count};
        if (pthread_create(&worker->thread, NULL, run_job_thread, worker) != 0)
            break;
        stz_thread_migrate_to_other_cpu(worker->thread);
    }
    job(context, 0);
    for (size_t i = 1; i < started_count; i++)
        pthread_join(workers[i].thread, NULL);
    stz_pool_free(pool, workers);
    return NULL;
}
