/*
 * Takes snapshots of the stacks of blocked threads, without stopping or signaling them:
 * /proc/TID/syscall gives a blocked thread's stack pointer and pc, and process_vm_readv its stack.
 * Each wait gets at most one snapshot, as a sample record of STZ_PERF_EVENT_SNAPSHOT.
 *
 * Times are from CLOCK_MONOTONIC, in nanoseconds. Functions fail only when out of memory.
 */
#ifndef STZ_TOOLS_RECORD_WAIT_SAMPLER_H
#define STZ_TOOLS_RECORD_WAIT_SAMPLER_H

#include "convert/perf_records/ordered_events.h"

struct stz_sampled_thread;

/* Set the first two fields, and zero the others. */
struct stz_wait_sampler {
    int64_t period;          /* the minimum time between two passes; 0 disables the sampler */
    bool has_switch_samples; /* switches have stacks, so only long waits need a snapshot */

    struct stz_pool pool;
    struct stz_map tids;
    STZ_VECTOR(struct stz_sampled_thread) threads; /* parallel to `tids` */
    size_t open_file_count;
    struct stz_snapshot_record *record;
    int64_t last_pass_time, next_pass_time;
    bool was_denied; /* the kernel refused to show a thread */
};

/* Closes the files and frees the memory of `sampler`. */
void stz_wait_sampler_deinit(struct stz_wait_sampler *sampler);

/* Tells `sampler` whether the thread `id` is blocked from `time` on. Calls may be out of order. */
STZ_MUST_USE struct stz_error *stz_wait_sampler_set_blocked(struct stz_wait_sampler *sampler,
                                                            struct stz_perf_thread_id id,
                                                            bool is_blocked, int64_t time);

/* If `next_pass_time` has passed, adds a snapshot of each new wait of `sampler` to `queue`. */
STZ_MUST_USE struct stz_error *stz_wait_sampler_take_snapshots(struct stz_wait_sampler *sampler,
                                                               struct stz_perf_queue *queue);

#endif
