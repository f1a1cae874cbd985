/*
 * The recorder's main loop. It starts or attaches to the program, polls the back ends, and flushes
 * the writer every second.
 */
#include "tools/record/backend.h"
#include "tools/record/backend_selection.h"

#define FLUSH_INTERVAL_NS STZ_NS_PER_SECOND

enum {
    /* Merging blocks of this many events or more saves little space. */
    FULL_BLOCK_EVENT_COUNT = 1 << 15,
    /* Perf events for time, and the preloaded library for allocations. */
    MAX_BACKEND_COUNT = 2,
};

struct active_backend {
    const struct stz_record_backend *functions;
    void *state;
    struct stz_recorder_options options;
    struct stz_recording recording;
    struct stz_poll_result last_poll;
};

struct recorder {
    const struct stz_recorder_options *options;
    struct stz_writer *writer;
    struct stz_child_process child;
    struct active_backend backend_storage[MAX_BACKEND_COUNT];
    STZ_VECTOR(struct active_backend) backends; /* in `backend_storage`, so they never move */
    uint64_t flush_count;                       /* periodic flushes so far */
};

/* ---- Back ends ---- */

/* The writer's callback. Each back end symbolizes the frames of its own processes. */
static struct stz_error *symbolize_block(void *context, const struct stz_frame *frames,
                                         size_t frame_count, int64_t first_time, int64_t last_time)
{
    struct recorder *recorder = context;
    STZ_EACH (backend, &recorder->backends) {
        struct stz_namer callback = backend->functions->get_symbolizer_callback(backend->state);
        STZ_TRY(callback.name(callback.context, frames, frame_count, first_time, last_time));
    }
    return NULL;
}

static struct stz_error *add_backend(struct recorder *recorder,
                                     const struct stz_record_backend *functions, int64_t period_ns)
{
    struct active_backend *backend = &recorder->backends.items[recorder->backends.count];
    *backend = (struct active_backend){functions, .options = *recorder->options};
    backend->options.period_ns = period_ns;
    backend->recording =
        (struct stz_recording){.options = &backend->options, .writer = recorder->writer};
    struct stz_error *error = functions->create(&backend->recording, &backend->state);
    if (error) {
        stz_pool_deinit(&backend->recording.pool);
        return error;
    }
    recorder->backends.count++;
    stz_writer_set_namer(recorder->writer, (struct stz_namer){symbolize_block, recorder});
    return NULL;
}

static struct stz_error *create_backends(struct recorder *recorder)
{
    const struct stz_recorder_options *options = recorder->options;
    bool is_required;
    if (stz_recorder_select_backend(options, &is_required) == STZ_BACKEND_SIGNAL)
        return add_backend(recorder, &stz_signal_backend, options->period_ns);
    /* The first back end determines the default value. */
    if (options->allocation_interval && !options->samples_wall_time)
        STZ_TRY(add_backend(recorder, &stz_signal_backend, 0));
    struct stz_error *error = add_backend(recorder, &stz_perf_backend, options->period_ns);
    if (error && !is_required) {
        stz_error_destroy(error);
        return add_backend(recorder, &stz_signal_backend, options->period_ns);
    }
    if (!error && options->allocation_interval && options->samples_wall_time)
        return add_backend(recorder, &stz_signal_backend, 0);
    return error;
}

static void destroy_backends(struct recorder *recorder)
{
    STZ_EACH (backend, &recorder->backends) {
        backend->functions->destroy(backend->state);
        stz_pool_deinit(&backend->recording.pool);
    }
    recorder->backends.count = 0;
}

static struct stz_error *attach_backends(struct recorder *recorder)
{
    STZ_EACH (backend, &recorder->backends)
        if (backend->functions->attach)
            STZ_TRY(backend->functions->attach(backend->state, recorder->child.pid));
    return NULL;
}

static struct stz_error *start_sampling(struct recorder *recorder)
{
    const struct stz_recorder_options *options = recorder->options;
    STZ_TRY(create_backends(recorder));
    if (options->pid) {
        stz_child_process_adopt_pid(&recorder->child, options->pid);
        return attach_backends(recorder);
    }
    stz_environment_vector environment = {0};
    STZ_EACH (backend, &recorder->backends)
        if (backend->recording.environment.count)
            environment = backend->recording.environment;
    STZ_TRY(stz_child_process_fork_program(&recorder->child, options->command, &environment));
    STZ_TRY(attach_backends(recorder));
    return stz_child_process_execute_program(&recorder->child, options->command[0]);
}

static bool has_running_targets(struct recorder *recorder)
{
    STZ_EACH (backend, &recorder->backends)
        if (backend->functions->has_running_targets(backend->state))
            return true;
    return false;
}

/* ---- Recording ---- */

/* With a duration, the recording also follows the processes that outlive the program. */
static bool has_recording_ended(struct recorder *recorder, int64_t remaining_ns)
{
    const struct stz_recorder_options *options = recorder->options;
    const struct stz_child_process *child = &recorder->child;
    if (remaining_ns <= 0 || child->has_stop_request)
        return true;
    if (options->pid || (child->has_exited && options->duration_ns))
        return !has_running_targets(recorder);
    return child->has_exited;
}

static struct stz_error *poll_until_end(struct recorder *recorder)
{
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC), next_flush_time = now + FLUSH_INTERVAL_NS;
    int64_t end_time =
        recorder->options->duration_ns ? now + recorder->options->duration_ns : INT64_MAX;
    for (int64_t interval_ns = 0;;) {
        stz_child_process_await_signal(&recorder->child, interval_ns);
        now = stz_clock_read_ns(CLOCK_MONOTONIC);
        bool is_final = has_recording_ended(recorder, end_time - now);
        interval_ns = end_time - now;
        STZ_EACH (backend, &recorder->backends) {
            STZ_TRY(backend->functions->poll(backend->state, is_final, &backend->last_poll));
            interval_ns = STZ_MIN(interval_ns, backend->last_poll.interval_ns);
        }
        if (is_final)
            return NULL;
        if (now >= next_flush_time) {
            STZ_TRY(stz_writer_flush(recorder->writer));
            recorder->flush_count++;
            next_flush_time = now + FLUSH_INTERVAL_NS;
        }
    }
}

static struct stz_error *warn_about_running_children(struct recorder *recorder)
{
    struct stz_note note = {
        .kind = STZ_NOTE_WARNING,
        .text = "the recording ended when the program exited, but some of its child processes are "
                "still running; `record --duration TIME` follows them"};
    recorder->options->on_warning(recorder->options->context, note.text);
    return stz_writer_add_note(recorder->writer, &note);
}

static struct stz_error *write_capture(struct recorder *recorder,
                                       struct stz_recorder_result *result)
{
    STZ_TRY(stz_writer_flush(recorder->writer));
    STZ_TRY(recorder->options->on_started(recorder->options->context));
    STZ_TRY(poll_until_end(recorder));
    const struct stz_recorder_options *options = recorder->options;
    if (!options->pid && !options->duration_ns && has_running_targets(recorder))
        STZ_TRY(warn_about_running_children(recorder));
    uint64_t event_count = 0;
    bool is_unprofiled = true;
    STZ_EACH (backend, &recorder->backends) {
        backend->recording.child = recorder->child;
        STZ_TRY(backend->functions->finish(backend->state));
        event_count += backend->last_poll.event_count;
        is_unprofiled &= backend->recording.is_unprofiled;
    }
    result->is_fragmented = event_count < recorder->flush_count * FULL_BLOCK_EVENT_COUNT;
    STZ_TRY(stz_writer_finish(recorder->writer));
    return is_unprofiled
               ? stz_error_create(STZ_ERROR_UNSUPPORTED,
                                  "the recording failed, because the program could not be profiled")
               : NULL;
}

struct stz_error *stz_recorder_run(const struct stz_recorder_options *options,
                                   struct stz_writer *writer, struct stz_recorder_result *result)
{
    struct recorder recorder = {.options = options, .writer = writer};
    recorder.backends.items = recorder.backend_storage;
    struct stz_child_process *child = &recorder.child;
    *result = (struct stz_recorder_result){0};
    struct stz_error *error = start_sampling(&recorder);
    bool is_child_running = !error && !options->pid;
    if (!error)
        error = write_capture(&recorder, result);
    /* The program may still be running, and must not block on a full buffer. */
    destroy_backends(&recorder);
    while (is_child_running && !child->has_exited && !options->duration_ns)
        stz_child_process_await_signal(child, STZ_NS_PER_SECOND);
    result->running_pid = is_child_running && !child->has_exited ? child->pid : 0;
    result->exit_status = child->exit_status;
    result->fatal_signal = child->fatal_signal;
    stz_child_process_deinit(child);
    return error;
}
