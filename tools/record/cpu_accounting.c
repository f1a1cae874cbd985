/* Tracks the CPU time attributed to each main thread, and to the recording as a whole. */
#include "tools/record/cpu_accounting.h"

void stz_cpu_accounting_init(struct stz_cpu_accounting *accounting)
{
    *accounting = (struct stz_cpu_accounting){0};
}

void stz_cpu_accounting_deinit(struct stz_cpu_accounting *accounting)
{
    stz_pool_deinit(&accounting->pool);
}

struct stz_error *stz_cpu_accounting_add_event(struct stz_cpu_accounting *accounting,
                                               const struct stz_record_event *event,
                                               int64_t *attributed_ns)
{
    int64_t new_ns = event->cpu.nanoseconds;
    if (stz_event_origin_is_main_thread(&event->origin)) {
        uint32_t index;
        STZ_TRY(STZ_INTERN(&accounting->pool, &accounting->pids, &event->origin.pid, &index));
        STZ_TRY(STZ_EXTEND(&accounting->pool, &accounting->main_thread_ns, (size_t)index + 1));
        int64_t *thread_ns = &accounting->main_thread_ns.items[index];
        if (event->kind == STZ_EVENT_STARTUP && new_ns >= *thread_ns)
            new_ns -= *thread_ns;
        else if (event->kind == STZ_EVENT_STARTUP)
            *thread_ns = 0; /* the clock went backwards, so a new process has reused the pid */
        *thread_ns = STZ_MIN(*thread_ns + new_ns, STZ_MAX_TIME);
    }
    accounting->total_ns = STZ_MIN(accounting->total_ns + new_ns, STZ_MAX_TIME);
    if (event->kind == STZ_EVENT_TICK)
        accounting->sampled_ns = STZ_MIN(accounting->sampled_ns + new_ns, STZ_MAX_TIME);
    *attributed_ns = new_ns;
    return NULL;
}
