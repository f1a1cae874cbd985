/* Reads from /proc the state that existed before the recording, of which the kernel sends no
 * records. */
#ifndef STZ_TOOLS_RECORD_PROCFS_H
#define STZ_TOOLS_RECORD_PROCFS_H

#include "convert/perf_records/tasks.h"

/* Appends the tids of `pid` to `tids`, in `pool`. Fails if the process does not exist. */
STZ_MUST_USE struct stz_error *stz_procfs_list_threads(struct stz_pool *pool, uint32_t pid,
                                                       stz_u32_vector *tids);

struct stz_procfs_thread {
    char name[64];
    bool is_blocked;
};

/* Stores the name and state of the thread `id` in `*thread`. Returns false if it has exited. */
bool stz_procfs_read_thread(struct stz_perf_thread_id id, struct stz_procfs_thread *thread);

/*
 * Adds the executable mappings of the thread `id`'s process to `tasks`, at time 0. Fails if they
 * cannot be read, if the writer fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_procfs_add_process_mappings(struct stz_perf_tasks *tasks,
                                                               struct stz_perf_thread_id id);

/*
 * Adds the running kernel and its modules to `tasks`, unless their addresses are hidden. Fails if
 * the writer fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_procfs_add_kernel_mappings(struct stz_perf_tasks *tasks);

/* Returns the value of kernel.perf_event_max_stack, or 0 if it is unknown. */
uint16_t stz_procfs_read_max_stack(void);

#endif
