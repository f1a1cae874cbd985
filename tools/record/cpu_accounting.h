/*
 * Sums the CPU time that events report, and avoids counting any of it twice across exec.
 *
 * A main thread's CPU clock keeps running through exec. The startup event of a new image reports
 * that whole clock, so the time that earlier images of the same pid reported is subtracted.
 */
#ifndef STZ_TOOLS_RECORD_CPU_ACCOUNTING_H
#define STZ_TOOLS_RECORD_CPU_ACCOUNTING_H

#include "tools/record/protocol.h"
#include "util/map.h"

/* The sums saturate at STZ_MAX_TIME. */
struct stz_cpu_accounting {
    struct stz_pool pool;
    struct stz_map pids;           /* pid to index in `main_thread_ns` */
    stz_i64_vector main_thread_ns; /* the CPU time attributed to each main thread so far */
    int64_t total_ns;              /* the CPU time attributed to all threads so far */
    int64_t sampled_ns;            /* the part of it that is in ticks */
};

/* Initializes `accounting` with no CPU time. */
void stz_cpu_accounting_init(struct stz_cpu_accounting *accounting);

/* Frees the memory of `accounting`. */
void stz_cpu_accounting_deinit(struct stz_cpu_accounting *accounting);

/*
 * Adds the CPU event `event` to `accounting`, and sets `*attributed_ns` to the part of its time
 * that no earlier event reported. Fails only if memory runs out.
 */
STZ_MUST_USE struct stz_error *stz_cpu_accounting_add_event(struct stz_cpu_accounting *accounting,
                                                            const struct stz_record_event *event,
                                                            int64_t *attributed_ns);

#endif
