/*
 * The signal back end. It preloads the sampling library, drains the shared memory while the program
 * runs, and afterwards warns about whatever was not profiled.
 */
#include "tools/record/capture_builder.h"
#include "tools/record/preload_environment.h"

#include <inttypes.h>

/* No dynamic loader takes this long, so a program that has not attached by then never will. */
#define ATTACH_TIMEOUT_NS (3 * STZ_NS_PER_SECOND)
#define BUSY_POLL_INTERVAL_NS STZ_NS_PER_MS
#define MAX_POLL_INTERVAL_NS (100 * STZ_NS_PER_MS)
/* When every allocation is recorded, a burst can fill a buffer in this time. */
#define MAX_EXACT_POLL_INTERVAL_NS (4 * STZ_NS_PER_MS)

/* Unprofiled CPU time causes a warning if it reaches both of these thresholds. */
#define MIN_UNPROFILED_CPU_NS (50 * STZ_NS_PER_MS)
enum { MIN_UNPROFILED_CPU_PERCENT = 10 };
/* Such a warning is a failure if no more than this was sampled, as in a wrapper like `env`. */
#define MAX_INCIDENTAL_SAMPLED_NS (20 * STZ_NS_PER_MS)
/* The CPU time that a process is expected to use after its last event. */
#define PROCESS_EXIT_NS STZ_NS_PER_MS

#define PERF_REMEDY "Use `sampletrie record --backend perf`"
#define NOT_LOADED_TEXT                                                                            \
    "did not load the preloaded library, which statically linked, setuid and 32-bit programs "     \
    "cannot do"

/* Each completes "N% of the CPU time could not be profiled, because ". */
static const char *const gap_explanations[STZ_GAP_CAUSE_COUNT] = {
    [STZ_GAP_SIGNAL_UNDELIVERED] = "the timer signal was blocked or taken over by a raw system "
                                   "call, or by a handler on a small alternate stack. " PERF_REMEDY,
    [STZ_GAP_NO_TIMER] = "a thread's timer or signal stack could not be created. Raise `ulimit -i` "
                         "and `ulimit -v`, or use `sampletrie record --backend perf`",
    [STZ_GAP_UNKNOWN_THREAD] =
        "it was used by threads that were created by clone or inside the C library. " PERF_REMEDY,
    [STZ_GAP_SECCOMP] = "a process installed a seccomp filter that forbids the system calls of the "
                        "sampler. " PERF_REMEDY,
    [STZ_GAP_THREAD_POINTER] = "a process replaced the C library's thread-local storage, as Go "
                               "does without cgo. " PERF_REMEDY,
};

enum {
    /* At this many events per poll, a buffer could fill during a longer poll interval. */
    BUSY_EVENT_COUNT = 1000,
    /* At this many events per poll, the program may be blocked on a full buffer. */
    BACKLOG_EVENT_COUNT = 1 << 14,
};

struct signal_backend {
    struct stz_recording *recording;
    struct stz_shared_memory shared_memory;
    struct stz_capture_builder *builder;
    int64_t start_time;
    struct stz_poll_result last_poll;
    bool has_warned_not_attached;
};

/* Reports `message` to the caller and notes it in the capture. NULL means out of memory. */
static struct stz_error *report_warning(struct signal_backend *backend, const char *message)
{
    STZ_TRY(stz_check_allocation(message));
    backend->recording->options->on_warning(backend->recording->options->context, message);
    return stz_capture_builder_add_warning(backend->builder, message);
}

static struct stz_error *warn_if_not_attached(struct signal_backend *backend)
{
    if (backend->has_warned_not_attached ||
        stz_capture_builder_get_totals(backend->builder).image_count)
        return NULL;
    backend->has_warned_not_attached = true;
    return report_warning(backend,
                          stz_pool_format_string(&backend->recording->pool,
                                                 "%s cannot be profiled: it " NOT_LOADED_TEXT
                                                 ". " PERF_REMEDY,
                                                 backend->recording->options->command[0]));
}

/* Warns that `nanoseconds` are missing for the reason `explanation`, if that is significant. */
static struct stz_error *warn_about_gap(struct signal_backend *backend, int64_t nanoseconds,
                                        const char *explanation)
{
    struct stz_capture_builder_totals totals = stz_capture_builder_get_totals(backend->builder);
    int64_t used_ns = STZ_MAX(backend->recording->child.cpu_time_ns, totals.cpu_time_ns);
    nanoseconds = STZ_MIN(nanoseconds, used_ns);
    if (nanoseconds < MIN_UNPROFILED_CPU_NS ||
        nanoseconds / (used_ns / 100) < MIN_UNPROFILED_CPU_PERCENT)
        return NULL;
    if (totals.sampled_cpu_time_ns <= MAX_INCIDENTAL_SAMPLED_NS && !totals.allocation_count)
        backend->recording->is_unprofiled = true;
    return report_warning(
        backend,
        stz_pool_format_string(&backend->recording->pool,
                               "%" PRId64 "%% of the CPU time could not be profiled, because %s",
                               nanoseconds / (used_ns / 100), explanation));
}

/* Returns the most likely reason for CPU time that no target has reported. */
static const char *explain_unreported_time(const struct stz_gap_report *gaps)
{
    for (size_t cause = STZ_GAP_SECCOMP; cause < STZ_GAP_CAUSE_COUNT; cause++)
        if (gaps[cause].has_occurred)
            return gap_explanations[cause];
    return "it was used by process exits, by programs under another `record`, or by programs "
           "that " NOT_LOADED_TEXT ". " PERF_REMEDY;
}

/* Makes the capture's CPU time add up to the kernel's figure, and warns about each large gap. */
static struct stz_error *account_for_missing_time(struct signal_backend *backend)
{
    const struct stz_gap_report *gaps = backend->shared_memory.header->gaps;
    struct stz_capture_builder_totals totals = stz_capture_builder_get_totals(backend->builder);
    int64_t used_ns = backend->recording->child.cpu_time_ns,
            unreported_ns = used_ns - totals.cpu_time_ns,
            exit_ns = (int64_t)totals.image_count * PROCESS_EXIT_NS;
    for (size_t cause = 0; cause < STZ_GAP_CAUSE_COUNT; cause++)
        STZ_TRY(warn_about_gap(backend, gaps[cause].nanoseconds, gap_explanations[cause]));
    STZ_TRY(warn_about_gap(backend, unreported_ns - exit_ns, explain_unreported_time(gaps)));
    /* Every exit leaves a little, which does not merit a process of its own. */
    if (unreported_ns < STZ_MAX(used_ns / 100, STZ_NS_PER_MS))
        return NULL;
    return stz_capture_builder_add_unreported_time(backend->builder, unreported_ns);
}

/* Reports whatever was not profiled while the program ran. */
static struct stz_error *report_gaps(struct signal_backend *backend)
{
    const struct stz_recorder_options *options = backend->recording->options;
    if (!stz_capture_builder_get_totals(backend->builder).image_count) {
        backend->recording->is_unprofiled = true;
        return warn_if_not_attached(backend);
    }
    if (options->allocation_interval &&
        backend->shared_memory.header->gaps[STZ_GAP_SECCOMP].has_occurred)
        STZ_TRY(report_warning(
            backend,
            "a process installed a seccomp filter that forbids the system calls of the sampler, so "
            "its later allocations and frees are missing. Disable its sandbox to record them"));
    return options->period_ns ? account_for_missing_time(backend) : NULL;
}

/* Polls rapidly under load, and otherwise backs off exponentially from `interval_ns`. */
static int64_t compute_poll_interval(const struct signal_backend *backend, int64_t interval_ns,
                                     uint64_t new_event_count)
{
    if (new_event_count >= BUSY_EVENT_COUNT)
        return new_event_count >= BACKLOG_EVENT_COUNT ? 0 : BUSY_POLL_INTERVAL_NS;
    int64_t max_interval_ns = backend->recording->options->allocation_interval == 1
                                  ? MAX_EXACT_POLL_INTERVAL_NS
                                  : MAX_POLL_INTERVAL_NS;
    return STZ_MIN(2 * interval_ns + BUSY_POLL_INTERVAL_NS, max_interval_ns);
}

static void destroy_backend(void *state)
{
    struct signal_backend *backend = state;
    stz_capture_builder_destroy(backend->builder);
    stz_shared_memory_deinit(&backend->shared_memory);
}

static struct stz_error *init_backend(struct signal_backend *backend)
{
    struct stz_recording *recording = backend->recording;
    STZ_TRY(stz_shared_memory_init(&backend->shared_memory, recording->options));
    STZ_TRY(stz_capture_builder_create(&backend->shared_memory, recording->options,
                                       recording->writer, &backend->builder));
    return stz_recording_set_preload_environment(recording, &backend->shared_memory);
}

static struct stz_error *create_backend(struct stz_recording *recording, void **state)
{
    struct signal_backend *backend;
    STZ_TRY(STZ_NEW(&recording->pool, backend, 1));
    *backend = (struct signal_backend){.recording = recording,
                                       .start_time = stz_clock_read_ns(CLOCK_MONOTONIC)};
    struct stz_error *error = init_backend(backend);
    if (error)
        destroy_backend(backend);
    else
        *state = backend;
    return error;
}

static struct stz_error *poll_backend(void *state, bool is_final, struct stz_poll_result *result)
{
    struct signal_backend *backend = state;
    STZ_TRY(stz_capture_builder_write_events(backend->builder, is_final));
    result->event_count = stz_capture_builder_get_totals(backend->builder).events.handled_count;
    result->interval_ns =
        compute_poll_interval(backend, backend->last_poll.interval_ns,
                              result->event_count - backend->last_poll.event_count);
    backend->last_poll = *result;
    if (stz_clock_read_ns(CLOCK_MONOTONIC) - backend->start_time > ATTACH_TIMEOUT_NS)
        STZ_TRY(warn_if_not_attached(backend));
    return NULL;
}

static struct stz_error *finish_backend(void *state)
{
    struct signal_backend *backend = state;
    const struct stz_recorder_options *options = backend->recording->options;
    STZ_TRY(report_gaps(backend));
    STZ_TRY(stz_capture_builder_symbolize_jit_code(backend->builder));
    /* The drains have already noted lost events in the capture. */
    if (stz_capture_builder_get_totals(backend->builder).events.lost_count)
        options->on_warning(options->context,
                            "some samples were lost; `sampletrie info` counts them");
    return NULL;
}

static bool has_running_targets(void *state)
{
    struct signal_backend *backend = state;
    return stz_shared_memory_has_targets(&backend->shared_memory);
}

static struct stz_namer get_symbolizer_callback(void *state)
{
    struct signal_backend *backend = state;
    return stz_capture_builder_get_symbolizer_callback(backend->builder);
}

const struct stz_record_backend stz_signal_backend = {
    .create = create_backend,
    .poll = poll_backend,
    .has_running_targets = has_running_targets,
    .get_symbolizer_callback = get_symbolizer_callback,
    .finish = finish_backend,
    .destroy = destroy_backend,
};
