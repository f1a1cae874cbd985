/*
 * Derives CPU and wall-clock time from context-switch records, which divide each thread's lifetime
 * into intervals of running, runnable and blocked time. Samples give these intervals their stacks:
 *
 * - Running time belongs to the CPU samples.
 * - Runnable time belongs to the thread's next CPU sample, as it resumes the preempted code.
 * - A blocked interval belongs to the stack at its switch, or to a snapshot taken during it.
 *
 * Time that has no stack is written under one synthetic frame. Times are in nanoseconds, and must
 * be about in order. Functions fail if the writer fails, or when out of memory.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_THREAD_TIMES_H
#define STZ_CONVERT_PERF_RECORDS_THREAD_TIMES_H

#include "convert/perf_records/tasks.h"
#include "native/synthetic_frames.h"

#define STZ_PERF_WALL_VALUE "wall"
#define STZ_PERF_OFF_CPU_VALUE "off_cpu"

enum stz_perf_thread_state {
    STZ_PERF_THREAD_RUNNING,
    STZ_PERF_THREAD_RUNNABLE,
    STZ_PERF_THREAD_BLOCKED,
    STZ_PERF_THREAD_STATE_COUNT,
};

/* What the samples of an event say about their thread. */
enum stz_perf_sample_role {
    STZ_PERF_ROLE_OTHER,
    STZ_PERF_ROLE_CLOCK,    /* it is running, and the period is CPU time */
    STZ_PERF_ROLE_CYCLES,   /* it is running, and the period is not a time */
    STZ_PERF_ROLE_SWITCH,   /* it is about to leave the CPU */
    STZ_PERF_ROLE_SNAPSHOT, /* it is blocked; the period is the time since the previous snapshots */
    STZ_PERF_ROLE_COUNT,
};

struct stz_perf_thread_times_options {
    stz_id cpu_type;       /* a value type that is 0 in the samples that are added, or 0 */
    int64_t cpu_period;    /* between two CPU samples; 0 if unknown */
    bool counts_cpu_time;  /* `cpu_type` is a time, and does get the unsampled running time */
    bool counts_wall_time; /* add the values "wall" and "off_cpu", and the label "state" */
    bool excludes_kernel;  /* the CPU event takes no samples in the kernel */
};

struct stz_perf_timed_thread;

/* A zeroed struct is disabled. All of its memory is in the session's pool. */
struct stz_perf_thread_times {
    struct stz_perf_tasks *tasks; /* NULL if disabled */
    struct stz_perf_thread_times_options options;
    stz_id samples_type, wall_type, off_cpu_type;
    stz_id state_labels[STZ_PERF_THREAD_STATE_COUNT];
    struct stz_synthetic_frame_table synthetic_frames;

    struct stz_map tids;                              /* of the threads that have not exited */
    STZ_VECTOR(struct stz_perf_timed_thread) threads; /* parallel to `tids` */
    /*
     * Running time minus the time that was written. The kernel passes a partial period from thread
     * to thread, so one thread can be oversampled, and only this sum is meaningful.
     */
    int64_t unsampled_cpu_time;
    int64_t written_cpu_time;
    int64_t last_sweep_time;
    bool has_wait_stacks; /* a blocked interval was written with a stack */
};

/* Enables the zeroed `times` with `options`, and adds its value types. `tasks` must outlive it. */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_init(struct stz_perf_thread_times *times, struct stz_perf_tasks *tasks,
                           struct stz_perf_thread_times_options options);

/* Records in `times` that the thread `id` is in `state` from `time` on. Adds it if it is new. */
STZ_MUST_USE struct stz_error *stz_perf_thread_times_set_state(struct stz_perf_thread_times *times,
                                                               struct stz_perf_thread_id id,
                                                               enum stz_perf_thread_state state,
                                                               int64_t time);

/* Writes the remaining time of the thread `tid`, which exited at `time`, and removes it. */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_remove_thread(struct stz_perf_thread_times *times, uint32_t tid,
                                    int64_t time);

/* Records in `times` that a thread executed a program at `time`, and now has the tid `pid`. */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_handle_exec(struct stz_perf_thread_times *times, uint32_t pid, int64_t time);

/* Makes the state of all threads in `times` unknown, because switch records were lost. */
void stz_perf_thread_times_invalidate_states(struct stz_perf_thread_times *times);

/*
 * Accounts for the complete `sample`, which was decoded as `perf_sample` and has `role`. Writes it,
 * with the added values, unless it only supplies a stack and has no values.
 */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_add_sample(struct stz_perf_thread_times *times,
                                 const struct stz_perf_sample *perf_sample,
                                 enum stz_perf_sample_role role, struct stz_sample sample);

/*
 * Writes the time up to `time` of the threads in `times` that have been blocked for long, so that a
 * time window includes its part of a wait. Does nothing if the last sweep was recent.
 */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_sweep_waits(struct stz_perf_thread_times *times, int64_t time);

/* Removes all threads of `times` at `time`, the end of the recording. */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_remove_all_threads(struct stz_perf_thread_times *times, int64_t time);

/*
 * If `times` has written less CPU time than `total_cpu_time`, writes the difference as unsampled
 * time of the main thread of `pid` at `time`.
 */
STZ_MUST_USE struct stz_error *
stz_perf_thread_times_complete_cpu_time(struct stz_perf_thread_times *times, uint32_t pid,
                                        int64_t total_cpu_time, int64_t time);

#endif
