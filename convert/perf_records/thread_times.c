/* The state machine of each thread, and the samples that it produces. See thread_times.h. */
#include "convert/perf_records/thread_times.h"

#include "util/clock.h"

/* Time without a stack is kept for later samples to claim, and is written once it exceeds this. */
#define MAX_PENDING_TIME (20 * STZ_NS_PER_MS)
#define MAX_MISSED_TIME (500 * STZ_NS_PER_MS) /* instead, for waits that snapshots missed */
#define SWEEP_INTERVAL (100 * STZ_NS_PER_MS)
/* With many threads, sweeps are spaced by this much for each. */
#define SWEEP_INTERVAL_PER_THREAD (STZ_NS_PER_MS / 5)

enum { ADDED_VALUE_COUNT = 4, MAX_PENDING_PERIODS = 8, MAX_CORRECTION_FACTOR = 4 };

struct stz_perf_timed_thread {
    struct stz_perf_thread_id id;
    enum stz_perf_thread_state state;
    bool is_state_known;
    int64_t accrual_time; /* the time before this is either written or in `pending_times` */
    int64_t switch_time;  /* when it entered `state` */
    int64_t pending_times[STZ_PERF_THREAD_STATE_COUNT];

    /* The stack of the current or imminent wait. `pcs` is empty if there is none. */
    stz_u64_vector pcs;
    stz_byte_vector pc_kinds; /* empty, or parallel to `pcs` */
    uint32_t stack_flags;
    /*
     * Periodic snapshots find a wait of length d with probability d / period, so such a wait also
     * represents the missed ones, up to this length.
     */
    int64_t snapshot_period;
    /* The sums of those differences and of the missed waits. Their ratio corrects the estimate. */
    double expected_missed_time, actual_missed_time;
};

static int64_t add_times(int64_t a, int64_t b)
{
    return STZ_MAX(-STZ_MAX_TIME, STZ_MIN(a + b, STZ_MAX_TIME));
}

static struct stz_error *add_state_label(struct stz_writer *writer,
                                         enum stz_perf_thread_state state, stz_id next_label,
                                         stz_id *label)
{
    static const char *const names[] = {"running", "runnable", "blocked"};
    return stz_writer_add_label(
        writer, &(struct stz_label){"state", names[state], .next = next_label}, label);
}

struct stz_error *stz_perf_thread_times_init(struct stz_perf_thread_times *times,
                                             struct stz_perf_tasks *tasks,
                                             struct stz_perf_thread_times_options options)
{
    struct stz_writer *writer = tasks->session->writer;
    *times = (struct stz_perf_thread_times){.tasks = tasks, .options = options};
    tasks->process_flags = STZ_PROCESS_SOME_MADE_UP;
    STZ_TRY(stz_writer_add_value_type(writer, &(struct stz_value_type){"samples", "count"},
                                      &times->samples_type));
    if (!options.counts_wall_time)
        return NULL;
    for (enum stz_perf_thread_state state = 0; state < STZ_PERF_THREAD_STATE_COUNT; state++)
        STZ_TRY(add_state_label(writer, state, 0, &times->state_labels[state]));
    STZ_TRY(stz_writer_add_value_type(
        writer, &(struct stz_value_type){STZ_PERF_WALL_VALUE, "nanoseconds"}, &times->wall_type));
    return stz_writer_add_value_type(
        writer, &(struct stz_value_type){STZ_PERF_OFF_CPU_VALUE, "nanoseconds"},
        &times->off_cpu_type);
}

/* ---- Writing ---- */

/* Appends the wall-clock values for `duration` in `state`, and returns the new end of `values`. */
static struct stz_value *append_wall_values(const struct stz_perf_thread_times *times,
                                            struct stz_value *values,
                                            enum stz_perf_thread_state state, int64_t duration)
{
    if (!times->options.counts_wall_time)
        return values;
    *values++ = (struct stz_value){times->wall_type, duration};
    *values++ =
        (struct stz_value){times->off_cpu_type, state == STZ_PERF_THREAD_RUNNING ? 0 : duration};
    return values;
}

/*
 * Writes `duration` in `state` for the thread `id`, as a sample that does not count in "samples".
 * `sample` has its time, and its stack unless it has none.
 */
static struct stz_error *write_duration(struct stz_perf_thread_times *times,
                                        struct stz_perf_thread_id id,
                                        enum stz_perf_thread_state state, int64_t duration,
                                        struct stz_sample sample)
{
    if (duration <= 0)
        return NULL;
    bool is_cpu_time = state == STZ_PERF_THREAD_RUNNING && times->options.counts_cpu_time;
    struct stz_value values[ADDED_VALUE_COUNT] = {{times->samples_type, 0}}, *end = values + 1;
    if (times->options.cpu_type)
        *end++ = (struct stz_value){times->options.cpu_type, is_cpu_time ? duration : 0};
    sample.values = values;
    sample.value_count = (size_t)(append_wall_values(times, end, state, duration) - values);
    sample.context.thread = id.tid;
    sample.context.labels = times->state_labels[state];
    struct stz_perf_sample origin = {.pid = id.pid, .tid = id.tid};
    STZ_TRY(stz_perf_tasks_resolve_process(times->tasks, &origin, sample.time,
                                           &sample.context.process));
    struct stz_perf_session *session = times->tasks->session;
    uint64_t synthetic_pc;
    if (!sample.depth) {
        enum stz_synthetic_frame frame = state != STZ_PERF_THREAD_RUNNING ? STZ_FRAME_UNSAMPLED_WAIT
                                         : times->options.excludes_kernel
                                             ? STZ_FRAME_KERNEL_OR_UNSAMPLED
                                             : STZ_FRAME_UNSAMPLED;
        STZ_TRY(stz_synthetic_frame_table_intern_frame(&times->synthetic_frames, &session->pool,
                                                       session->writer, sample.context.process,
                                                       frame, &synthetic_pc));
        sample.pcs = &synthetic_pc;
        sample.pc_kinds = NULL;
        sample.depth = 1;
        sample.context.flags = STZ_SAMPLE_UNWOUND;
    }
    return stz_writer_add_sample(session->writer, &sample);
}

/* Subtracts `duration` from the running time of `thread` that has not been written. */
static void consume_cpu_time(struct stz_perf_thread_times *times,
                             struct stz_perf_timed_thread *thread, int64_t duration)
{
    int64_t *pending_time = &thread->pending_times[STZ_PERF_THREAD_RUNNING];
    *pending_time = add_times(*pending_time, -duration);
    times->unsampled_cpu_time = add_times(times->unsampled_cpu_time, -duration);
    times->written_cpu_time = add_times(times->written_cpu_time, duration);
}

/*
 * Returns how much pending time in `state` later samples of `thread` may still claim. Each CPU
 * keeps its own partial period, and runnable time waits for the same sample as running time does.
 */
static int64_t get_pending_limit(const struct stz_perf_thread_times *times,
                                 const struct stz_perf_timed_thread *thread,
                                 enum stz_perf_thread_state state)
{
    if (state == STZ_PERF_THREAD_BLOCKED)
        return thread->expected_missed_time > 0 ? MAX_MISSED_TIME : MAX_PENDING_TIME;
    int64_t limit = MAX_PENDING_TIME +
                    MAX_PENDING_PERIODS * STZ_MIN(times->options.cpu_period, STZ_NS_PER_SECOND);
    bool awaits_sample = thread->pending_times[STZ_PERF_THREAD_RUNNING] < limit / 2;
    return state == STZ_PERF_THREAD_RUNNABLE && awaits_sample ? STZ_MAX_TIME : limit;
}

/* Writes the pending time of `thread` as unsampled: all with `is_final`, or else any excess. */
static struct stz_error *write_pending_times(struct stz_perf_thread_times *times,
                                             struct stz_perf_timed_thread *thread, bool is_final)
{
    for (enum stz_perf_thread_state state = 0; state < STZ_PERF_THREAD_STATE_COUNT; state++) {
        int64_t duration = thread->pending_times[state];
        int64_t limit = is_final ? 0 : get_pending_limit(times, thread, state);
        if (state == STZ_PERF_THREAD_RUNNING)
            duration = STZ_MIN(duration, times->unsampled_cpu_time);
        if (duration <= limit)
            continue;
        duration -= limit / 2;
        if (state == STZ_PERF_THREAD_RUNNING)
            consume_cpu_time(times, thread, duration);
        else
            thread->pending_times[state] -= duration;
        STZ_TRY(write_duration(times, thread->id, state, duration,
                               (struct stz_sample){.time = thread->accrual_time}));
    }
    return NULL;
}

/* ---- States ---- */

/* Removes and returns the part of the missed waits that the current wait of `duration` represents.
 */
static int64_t claim_missed_time(struct stz_perf_timed_thread *thread, int64_t duration)
{
    double expected_time = (double)(thread->snapshot_period - duration);
    thread->snapshot_period = 0;
    if (expected_time <= 0)
        return 0;
    int64_t *pending_time = &thread->pending_times[STZ_PERF_THREAD_BLOCKED];
    thread->expected_missed_time += expected_time;
    /* The pending time counts twice, so that a backlog shrinks. */
    double factor =
        (thread->actual_missed_time + (double)*pending_time) / thread->expected_missed_time;
    double estimate = expected_time * STZ_MIN(factor, MAX_CORRECTION_FACTOR);
    int64_t claimed_time = estimate < (double)*pending_time ? (int64_t)estimate : *pending_time;
    *pending_time -= claimed_time;
    return claimed_time;
}

/* Accounts for the time of `thread` in its current state up to `time`. */
static struct stz_error *accrue_time(struct stz_perf_thread_times *times,
                                     struct stz_perf_timed_thread *thread, int64_t time)
{
    int64_t duration = time - thread->accrual_time;
    thread->accrual_time = STZ_MAX(thread->accrual_time, time);
    bool is_running = thread->state == STZ_PERF_THREAD_RUNNING;
    if (duration <= 0 || !thread->is_state_known ||
        !(is_running || times->options.counts_wall_time))
        return NULL;
    int64_t *pending_time = &thread->pending_times[thread->state];
    if (is_running)
        times->unsampled_cpu_time = add_times(times->unsampled_cpu_time, duration);
    if (is_running || !thread->pcs.count) {
        *pending_time = add_times(*pending_time, duration);
        if (thread->state == STZ_PERF_THREAD_BLOCKED)
            thread->actual_missed_time += (double)duration;
        return NULL;
    }
    int64_t missed_time = claim_missed_time(thread, duration);
    times->has_wait_stacks = true;
    struct stz_sample sample = {
        .context.flags = thread->stack_flags,
        .time = time,
        .pcs = thread->pcs.items,
        .pc_kinds = thread->pc_kinds.count ? thread->pc_kinds.items : NULL,
        .depth = thread->pcs.count,
    };
    return write_duration(times, thread->id, thread->state, duration + missed_time, sample);
}

static struct stz_error *find_or_add_thread(struct stz_perf_thread_times *times,
                                            struct stz_perf_thread_id id,
                                            struct stz_perf_timed_thread **thread)
{
    struct stz_pool *pool = &times->tasks->session->pool;
    uint32_t index;
    STZ_TRY(STZ_RESERVE(pool, &times->threads, times->tids.count + 1));
    STZ_TRY(STZ_INTERN(pool, &times->tids, &id.tid, &index));
    *thread = &times->threads.items[index];
    if (index == times->threads.count)
        times->threads.items[times->threads.count++] = (struct stz_perf_timed_thread){0};
    (*thread)->id = id;
    return NULL;
}

static struct stz_error *enter_state(struct stz_perf_thread_times *times,
                                     struct stz_perf_timed_thread *thread,
                                     enum stz_perf_thread_state state, int64_t time)
{
    STZ_TRY(accrue_time(times, thread, time));
    if (state == STZ_PERF_THREAD_RUNNING)
        thread->pcs.count = 0;
    thread->state = state;
    thread->is_state_known = true;
    thread->switch_time = time;
    return NULL;
}

struct stz_error *stz_perf_thread_times_set_state(struct stz_perf_thread_times *times,
                                                  struct stz_perf_thread_id id,
                                                  enum stz_perf_thread_state state, int64_t time)
{
    struct stz_perf_timed_thread *thread;
    STZ_TRY(find_or_add_thread(times, id, &thread));
    if (time < thread->switch_time)
        return NULL;
    STZ_TRY(enter_state(times, thread, state, time));
    return write_pending_times(times, thread, false);
}

struct stz_error *stz_perf_thread_times_remove_thread(struct stz_perf_thread_times *times,
                                                      uint32_t tid, int64_t time)
{
    uint32_t index = STZ_FIND(&times->tids, &tid);
    if (index == STZ_NO_INDEX)
        return NULL;
    struct stz_perf_timed_thread *thread = &times->threads.items[index];
    /* A new thread that never ran may be one that the events did not follow. */
    if (thread->state != STZ_PERF_THREAD_RUNNABLE)
        STZ_TRY(accrue_time(times, thread, time));
    STZ_TRY(write_pending_times(times, thread, true));
    stz_pool_free(&times->tasks->session->pool, thread->pcs.items);
    stz_pool_free(&times->tasks->session->pool, thread->pc_kinds.items);
    *thread = times->threads.items[--times->threads.count];
    stz_map_remove(&times->tids, index, sizeof tid);
    return NULL;
}

struct stz_error *stz_perf_thread_times_handle_exec(struct stz_perf_thread_times *times,
                                                    uint32_t pid, int64_t time)
{
    /* If the main thread has exited, the caller of exec loses its own tid without an exit record.
     */
    if (STZ_FIND(&times->tids, &pid) == STZ_NO_INDEX)
        for (size_t i = times->threads.count; i--;)
            if (times->threads.items[i].id.pid == pid)
                STZ_TRY(stz_perf_thread_times_remove_thread(times, times->threads.items[i].id.tid,
                                                            time));
    return stz_perf_thread_times_set_state(times, (struct stz_perf_thread_id){pid, pid},
                                           STZ_PERF_THREAD_RUNNING, time);
}

void stz_perf_thread_times_invalidate_states(struct stz_perf_thread_times *times)
{
    STZ_EACH (thread, &times->threads) {
        thread->is_state_known = false;
        thread->pcs.count = 0;
    }
}

struct stz_error *stz_perf_thread_times_sweep_waits(struct stz_perf_thread_times *times,
                                                    int64_t time)
{
    int64_t interval =
        STZ_MAX(SWEEP_INTERVAL, (int64_t)times->threads.count * SWEEP_INTERVAL_PER_THREAD);
    if (!times->options.counts_wall_time || time - times->last_sweep_time < interval)
        return NULL;
    times->last_sweep_time = time;
    STZ_EACH (thread, &times->threads) {
        if (thread->state != STZ_PERF_THREAD_BLOCKED || time - thread->switch_time < SWEEP_INTERVAL)
            continue;
        STZ_TRY(accrue_time(times, thread, time));
        STZ_TRY(write_pending_times(times, thread, false));
    }
    return NULL;
}

struct stz_error *stz_perf_thread_times_remove_all_threads(struct stz_perf_thread_times *times,
                                                           int64_t time)
{
    while (times->threads.count)
        STZ_TRY(stz_perf_thread_times_remove_thread(times, STZ_LAST(&times->threads).id.tid, time));
    return NULL;
}

struct stz_error *stz_perf_thread_times_complete_cpu_time(struct stz_perf_thread_times *times,
                                                          uint32_t pid, int64_t total_cpu_time,
                                                          int64_t time)
{
    return write_duration(times, (struct stz_perf_thread_id){pid, pid}, STZ_PERF_THREAD_RUNNING,
                          total_cpu_time - times->written_cpu_time,
                          (struct stz_sample){.time = time});
}

/* ---- Samples ---- */

static struct stz_error *save_stack(struct stz_pool *pool, struct stz_perf_timed_thread *thread,
                                    const struct stz_sample *sample, int64_t snapshot_period)
{
    thread->pcs.count = thread->pc_kinds.count = 0;
    thread->stack_flags = sample->context.flags & (STZ_SAMPLE_TRUNCATED | STZ_SAMPLE_UNWOUND);
    thread->snapshot_period = snapshot_period;
    STZ_TRY(STZ_APPEND(pool, &thread->pcs, sample->pcs, sample->depth));
    return STZ_APPEND(pool, &thread->pc_kinds, sample->pc_kinds,
                      sample->pc_kinds ? sample->depth : 0);
}

/* A snapshot replaces the stack of the switch only if that is truncated and the snapshot is not. */
static struct stz_error *add_snapshot(struct stz_perf_thread_times *times,
                                      const struct stz_perf_sample *perf_sample,
                                      const struct stz_sample *sample)
{
    uint32_t index = STZ_FIND(&times->tids, &perf_sample->tid);
    if (index == STZ_NO_INDEX)
        return NULL;
    struct stz_perf_timed_thread *thread = &times->threads.items[index];
    bool is_better =
        !thread->pcs.count || thread->stack_flags & ~sample->context.flags & STZ_SAMPLE_TRUNCATED;
    if (thread->state != STZ_PERF_THREAD_BLOCKED || sample->time < thread->switch_time ||
        !is_better)
        return NULL;
    return save_stack(&times->tasks->session->pool, thread, sample,
                      (int64_t)STZ_MIN(perf_sample->period, STZ_MAX_TIME));
}

/* Writes the sample of a running thread, which represents `duration` of its wall-clock time. */
static struct stz_error *write_running_sample(struct stz_perf_thread_times *times,
                                              struct stz_sample sample, int64_t duration)
{
    struct stz_writer *writer = times->tasks->session->writer;
    struct stz_value values[STZ_MAX_VALUE_TYPES + ADDED_VALUE_COUNT];
    if (!times->options.counts_wall_time)
        return stz_writer_add_sample(writer, &sample);
    memcpy(values, sample.values, sample.value_count * sizeof *values);
    struct stz_value *end =
        append_wall_values(times, values + sample.value_count, STZ_PERF_THREAD_RUNNING, duration);
    sample.values = values;
    sample.value_count = (size_t)(end - values);
    if (sample.context.labels)
        STZ_TRY(add_state_label(writer, STZ_PERF_THREAD_RUNNING, sample.context.labels,
                                &sample.context.labels));
    else
        sample.context.labels = times->state_labels[STZ_PERF_THREAD_RUNNING];
    return stz_writer_add_sample(writer, &sample);
}

static struct stz_error *add_cpu_sample(struct stz_perf_thread_times *times,
                                        struct stz_perf_timed_thread *thread,
                                        struct stz_sample sample, int64_t duration)
{
    consume_cpu_time(times, thread, duration);
    STZ_TRY(write_running_sample(times, sample, duration));
    int64_t runnable_time = thread->pending_times[STZ_PERF_THREAD_RUNNABLE];
    thread->pending_times[STZ_PERF_THREAD_RUNNABLE] = 0;
    STZ_TRY(write_duration(times, thread->id, STZ_PERF_THREAD_RUNNABLE, runnable_time, sample));
    return write_pending_times(times, thread, false);
}

struct stz_error *stz_perf_thread_times_add_sample(struct stz_perf_thread_times *times,
                                                   const struct stz_perf_sample *perf_sample,
                                                   enum stz_perf_sample_role role,
                                                   struct stz_sample sample)
{
    struct stz_perf_session *session = times->tasks->session;
    struct stz_perf_thread_id id = {perf_sample->pid, perf_sample->tid};
    if (role == STZ_PERF_ROLE_SNAPSHOT)
        return add_snapshot(times, perf_sample, &sample);
    if (role == STZ_PERF_ROLE_OTHER || !stz_perf_thread_id_is_valid(id) ||
        sample.context.flags & STZ_SAMPLE_NO_TIME)
        return write_running_sample(times, sample, 0);

    struct stz_perf_timed_thread *thread;
    STZ_TRY(find_or_add_thread(times, id, &thread));
    /* A sample with a deferred call chain arrives after later switches. */
    bool is_current = sample.time >= thread->switch_time;
    if (is_current)
        STZ_TRY(enter_state(times, thread, STZ_PERF_THREAD_RUNNING, sample.time));
    if (role == STZ_PERF_ROLE_CLOCK)
        return add_cpu_sample(times, thread, sample,
                              (int64_t)STZ_MIN(perf_sample->period, STZ_MAX_TIME));
    if (role == STZ_PERF_ROLE_CYCLES)
        return add_cpu_sample(times, thread, sample,
                              STZ_MAX(thread->pending_times[STZ_PERF_THREAD_RUNNING], 0));
    if (is_current)
        STZ_TRY(save_stack(&session->pool, thread, &sample, 0));
    return sample.value_count ? write_running_sample(times, sample, 0) : NULL;
}
