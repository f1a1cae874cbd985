/*
 * The perf events back end. It opens inherited events on the program's threads, and passes their
 * records from the reader to the decoder that also imports perf.data.
 */
#include "convert/perf_records/decoder.h"
#include "tools/record/backend.h"
#include "tools/record/perf_events.h"
#include "tools/record/perf_reader.h"
#include "tools/record/procfs.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define POLL_INTERVAL_NS (25 * STZ_NS_PER_MS)
/* A sample buffer should hold one thread's samples for the first time, and must for the second. */
#define PREFERRED_BUFFER_TIME_NS (60 * STZ_NS_PER_MS)
#define MIN_BUFFER_TIME_NS (8 * STZ_NS_PER_MS)
#define MIN_SNAPSHOT_PERIOD_NS STZ_NS_PER_MS
#define LONG_WAIT_NS (20 * STZ_NS_PER_MS)

enum {
    MIN_STACK_COPY_SIZE = 8 << 10,
    MIN_BUFFERED_SAMPLE_COUNT = 8,
    /* Truncated stacks cause a warning if they reach both of these thresholds. */
    MIN_TRUNCATED_COUNT = 10,
    MIN_TRUNCATED_PERCENT = 10,
};

struct open_event {
    int fd;
    enum stz_perf_event_kind kind;
};

struct perf_backend {
    struct stz_recording *recording;
    struct stz_perf_access access;
    struct stz_perf_decoder decoder;
    struct stz_perf_reader reader;
    STZ_VECTOR(struct open_event) events;
    /* One event of each thread. It hangs up when the thread and all that inherited it have exited.
     */
    STZ_VECTOR(struct pollfd) hangup_fds;
    int64_t last_poll_time;
};

static void destroy_backend(void *state)
{
    struct perf_backend *backend = state;
    STZ_EACH (event, &backend->events)
        close(event->fd);
    stz_perf_reader_deinit(&backend->reader);
    stz_perf_decoder_deinit(&backend->decoder);
}

/* ---- Creation ---- */

/* Returns the largest stack copy for which a sample buffer still has room for enough samples. */
static uint32_t compute_stack_copy_size(size_t buffer_size, int64_t period_ns)
{
    size_t sample_count =
        (size_t)STZ_MAX(MIN_BUFFER_TIME_NS / period_ns, MIN_BUFFERED_SAMPLE_COUNT);
    size_t size = STZ_MAX(buffer_size / sample_count, MIN_STACK_COPY_SIZE);
    return (uint32_t)(STZ_MIN(size, STZ_MAX_STACK_COPY_SIZE) / sizeof(uint64_t) * sizeof(uint64_t));
}

static struct stz_error *define_events(struct perf_backend *backend, stz_id cpu_type)
{
    static const enum stz_perf_sample_role roles[STZ_PERF_EVENT_COUNT] = {
        [STZ_PERF_EVENT_CLOCK] = STZ_PERF_ROLE_CLOCK,
        [STZ_PERF_EVENT_SWITCH] = STZ_PERF_ROLE_SWITCH,
        [STZ_PERF_EVENT_SNAPSHOT] = STZ_PERF_ROLE_SNAPSHOT,
    };
    const struct stz_recorder_options *options = backend->recording->options;
    struct stz_perf_header *header = &backend->decoder.session.header;
    uint32_t stack_size =
        compute_stack_copy_size(backend->reader.buffers.sample_buffer_size, options->period_ns);
    uint16_t max_chain_length = stz_procfs_read_max_stack();
    for (enum stz_perf_event_kind kind = 0; kind < STZ_PERF_EVENT_COUNT; kind++) {
        struct perf_event_attr attr =
            stz_perf_get_event_attr(kind, options, backend->access, stack_size);
        attr.sample_max_stack = max_chain_length;
        STZ_TRY(STZ_PUSH(&header->pool, &header->events, attr));
        STZ_TRY(stz_perf_values_define_event(&backend->decoder.values, roles[kind],
                                             kind == STZ_PERF_EVENT_CLOCK ? cpu_type : 0));
    }
    return NULL;
}

/* Writes the source and the value types, and prepares the decoder for the events. */
static struct stz_error *start_capture(struct perf_backend *backend)
{
    const struct stz_recorder_options *options = backend->recording->options;
    struct stz_perf_decoder *decoder = &backend->decoder;
    struct stz_perf_session *session = &decoder->session;
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC);
    session->header.architecture = STZ_HOST_ARCHITECTURE;
    session->header.wall_origin = stz_clock_read_ns(CLOCK_REALTIME) - now;
    struct stz_value_type cpu = {"cpu", "nanoseconds"};
    struct stz_source source = {
        .name = backend->access.samples_kernel
                    ? "sampletrie record (perf back end)"
                    : "sampletrie record (perf back end, user space only)",
        .wall_origin = session->header.wall_origin,
        .period = options->period_ns,
        .period_type = cpu.name,
        .period_unit = cpu.unit,
    };
    STZ_TRY(stz_writer_add_source(session->writer, &source, &session->source_id));
    STZ_TRY(stz_writer_set_time_origin(session->writer, now));

    struct stz_perf_thread_times_options time_options = {
        .cpu_period = options->period_ns,
        .counts_cpu_time = true,
        .counts_wall_time = options->samples_wall_time,
        .excludes_kernel = !backend->access.samples_kernel,
    };
    stz_id samples_type;
    STZ_TRY(stz_writer_add_value_type(session->writer, &(struct stz_value_type){"samples", "count"},
                                      &samples_type));
    STZ_TRY(stz_writer_add_value_type(session->writer, &cpu, &time_options.cpu_type));
    STZ_TRY(stz_perf_thread_times_init(&decoder->thread_times, &decoder->tasks, time_options));
    STZ_TRY(define_events(backend, time_options.cpu_type));
    decoder->stack_builder.trusts_frame_pointers = options->use_frame_pointers;
    if (backend->access.samples_kernel)
        STZ_TRY(stz_procfs_add_kernel_mappings(&decoder->tasks));
    struct stz_note note = {session->source_id, STZ_NOTE_DEFAULT_VALUE,
                            .text = options->samples_wall_time ? STZ_PERF_WALL_VALUE : cpu.name};
    return stz_writer_add_note(session->writer, &note);
}

static struct stz_error *init_backend(struct perf_backend *backend)
{
    const struct stz_recorder_options *options = backend->recording->options;
    backend->access = stz_perf_probe_access();
    if (backend->access.error_number)
        return stz_perf_create_open_error(backend->access.error_number, "this user");
    uint64_t buffer_size =
        (uint64_t)(PREFERRED_BUFFER_TIME_NS / options->period_ns) * STZ_MAX_STACK_COPY_SIZE;
    STZ_TRY(stz_perf_reader_init(&backend->reader, &backend->decoder.session.header,
                                 options->samples_wall_time ? 4 * buffer_size : buffer_size));
    struct stz_wait_sampler *sampler = &backend->reader.wait_sampler;
    sampler->has_switch_samples = options->samples_wall_time && backend->access.samples_kernel;
    if (options->samples_wall_time)
        sampler->period = sampler->has_switch_samples
                              ? LONG_WAIT_NS
                              : STZ_MAX(options->period_ns, MIN_SNAPSHOT_PERIOD_NS);
    STZ_TRY(stz_perf_decoder_init(&backend->decoder, backend->recording->writer,
                                  stz_perf_get_live_origin()));
    return start_capture(backend);
}

static struct stz_error *create_backend(struct stz_recording *recording, void **state)
{
    struct perf_backend *backend;
    STZ_TRY(STZ_NEW(&recording->pool, backend, 1));
    backend->recording = recording;
    struct stz_error *error = init_backend(backend);
    if (error)
        destroy_backend(backend);
    else
        *state = backend;
    return error;
}

/* ---- Opening events ---- */

/* Opens the event `kind` for `tid` on the CPU of `buffer`. Sets `*has_exited` if `tid` is gone. */
static struct stz_error *open_event(struct perf_backend *backend, enum stz_perf_event_kind kind,
                                    uint32_t tid, const struct stz_ring_buffer *buffer,
                                    bool *has_exited)
{
    struct stz_pool *pool = &backend->recording->pool;
    struct stz_perf_header *header = &backend->decoder.session.header;
    STZ_TRY(STZ_RESERVE(pool, &backend->events, backend->events.count + 1));
    int fd = stz_perf_open_event(&header->events.items[kind], (pid_t)tid, buffer->cpu);
    int error_number = errno;
    *has_exited = fd < 0 && error_number == ESRCH;
    if (fd < 0) {
        const char *subject = stz_pool_format_string(pool, "thread %" PRIu32, tid);
        STZ_TRY(stz_check_allocation(subject));
        return *has_exited ? NULL : stz_perf_create_open_error(error_number, subject);
    }
    backend->events.items[backend->events.count++] = (struct open_event){fd, kind};
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return stz_error_from_errno("cannot connect a perf event to the buffer of CPU %d",
                                    buffer->cpu);
    return stz_perf_header_add_event_id(header, id, kind);
}

/* The task event is last, so a thread whose FORK record arrives has inherited the other events. */
static struct stz_error *open_thread_events(struct perf_backend *backend, uint32_t tid)
{
    static const enum stz_perf_event_kind kinds[] = {STZ_PERF_EVENT_SWITCH, STZ_PERF_EVENT_CLOCK,
                                                     STZ_PERF_EVENT_TASKS};
    bool has_exited = false;
    for (size_t i = backend->reader.wait_sampler.has_switch_samples ? 0 : 1;
         i < STZ_COUNT_OF(kinds); i++)
        STZ_EACH (buffer, &backend->reader.buffers.list)
            if (!has_exited && buffer->is_for_samples == (kinds[i] != STZ_PERF_EVENT_TASKS))
                STZ_TRY(open_event(backend, kinds[i], tid, buffer, &has_exited));
    if (has_exited)
        return NULL;
    return STZ_PUSH(&backend->recording->pool, &backend->hangup_fds,
                    {STZ_LAST(&backend->events).fd});
}

/* Opens the events of a thread that is already running, and records its name and state. */
static struct stz_error *attach_thread(struct perf_backend *backend, struct stz_perf_thread_id id)
{
    struct stz_perf_decoder *decoder = &backend->decoder;
    int64_t time = stz_clock_read_ns(CLOCK_MONOTONIC);
    size_t old_thread_count = backend->hangup_fds.count;
    STZ_TRY(open_thread_events(backend, id.tid));
    struct stz_procfs_thread thread;
    if (backend->hangup_fds.count == old_thread_count || !stz_procfs_read_thread(id, &thread))
        return NULL;
    STZ_TRY(stz_perf_tasks_name_thread(&decoder->tasks, id.tid, thread.name));
    /* From the first live thread, because a main thread that has exited lists no mappings. */
    if (!decoder->tasks.pids.count)
        STZ_TRY(stz_procfs_add_process_mappings(&decoder->tasks, id));
    if (!thread.is_blocked)
        return NULL;
    STZ_TRY(stz_wait_sampler_set_blocked(&backend->reader.wait_sampler, id, true, time));
    return stz_perf_thread_times_set_state(&decoder->thread_times, id, STZ_PERF_THREAD_BLOCKED,
                                           time);
}

/*
 * A new thread inherits the events only if its creator already has them. So this lists the threads
 * until each one either has its own events or has announced itself with a FORK record.
 */
static struct stz_error *attach_running_process(struct perf_backend *backend, uint32_t pid)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_map attached_tids = {0};
    for (size_t old_count = SIZE_MAX; old_count != attached_tids.count;) {
        old_count = attached_tids.count;
        stz_u32_vector tids = {0};
        STZ_TRY(stz_procfs_list_threads(&pool, pid, &tids));
        STZ_EACH (tid, &tids) {
            STZ_TRY(stz_perf_reader_queue_records(&backend->reader));
            if (STZ_FIND(&attached_tids, tid) != STZ_NO_INDEX ||
                STZ_FIND(&backend->reader.forked_tids, tid) != STZ_NO_INDEX)
                continue;
            uint32_t index;
            STZ_TRY(STZ_INTERN(&pool, &attached_tids, tid, &index));
            STZ_TRY(attach_thread(backend, (struct stz_perf_thread_id){pid, *tid}));
        }
    }
    if (!backend->hangup_fds.count)
        return stz_error_create(STZ_ERROR_IO, "cannot attach to process %" PRIu32 ": it has exited",
                                pid);
    return NULL;
}

static struct stz_error *attach_backend(void *state, pid_t pid)
{
    struct perf_backend *backend = state;
    STZ_TRY(backend->recording->options->pid ? attach_running_process(backend, (uint32_t)pid)
                                             : open_thread_events(backend, (uint32_t)pid));
    return stz_perf_reader_start_thread(&backend->reader);
}

/* ---- Recording ---- */

/* Removes the threads that have hung up, up to the first that has not. */
static bool has_running_targets(void *state)
{
    struct perf_backend *backend = state;
    while (backend->hangup_fds.count && poll(&STZ_LAST(&backend->hangup_fds), 1, 0) > 0)
        backend->hangup_fds.count--;
    return backend->hangup_fds.count > 0;
}

/* Also reads the loss counts, because the kernel writes a LOST record only before a later record.
 */
static void stop_events(struct perf_backend *backend)
{
    STZ_EACH (event, &backend->events)
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    stz_perf_reader_stop_thread(&backend->reader);
    STZ_EACH (event, &backend->events) {
        struct {
            uint64_t value, lost_count;
        } counts;
        if (read(event->fd, &counts, sizeof counts) != sizeof counts || !counts.lost_count)
            continue;
        if (event->kind == STZ_PERF_EVENT_TASKS)
            backend->decoder.session.warnings[STZ_PERF_WARNING_LOST_TASK_RECORDS] = true;
        else
            backend->decoder.summary_lost_count += counts.lost_count;
    }
}

static struct stz_error *poll_backend(void *state, bool is_final, struct stz_poll_result *result)
{
    struct perf_backend *backend = state;
    struct stz_perf_decoder *decoder = &backend->decoder;
    int64_t previous_poll_time = backend->last_poll_time;
    backend->last_poll_time = stz_clock_read_ns(CLOCK_MONOTONIC);
    if (is_final)
        stop_events(backend);
    struct stz_perf_batch batch;
    STZ_TRY(stz_perf_reader_take_batch(&backend->reader, is_final, &batch));
    STZ_TRY(stz_perf_decoder_handle_batch(decoder, &batch));
    STZ_TRY(stz_perf_thread_times_sweep_waits(&decoder->thread_times, previous_poll_time));
    *result = (struct stz_poll_result){POLL_INTERVAL_NS,
                                       stz_writer_get_sample_count(decoder->session.writer)};
    return NULL;
}

static bool is_often_truncated(const struct stz_perf_decoder *decoder,
                               enum stz_perf_sample_role role)
{
    uint64_t truncated_count = decoder->stack_counts[role].truncated;
    return truncated_count >= MIN_TRUNCATED_COUNT &&
           100 * truncated_count >= MIN_TRUNCATED_PERCENT * decoder->stack_counts[role].total;
}

/* Adds the warnings that reports print. */
static struct stz_error *add_stack_warnings(struct perf_backend *backend)
{
    const struct stz_perf_decoder *decoder = &backend->decoder;
    const struct stz_recorder_options *options = backend->recording->options;
    struct stz_note note = {decoder->session.source_id, STZ_NOTE_WARNING};
    if (is_often_truncated(decoder, STZ_PERF_ROLE_CLOCK) && !options->use_frame_pointers) {
        note.text = stz_pool_format_string(
            &backend->recording->pool,
            "many stacks are [Truncated]: perf events copy only %" PRIu32
            " bytes of a stack, stop at a page that is not resident, such as one in an unused "
            "buffer, and do not follow a switch of stacks; `record --backend signal` has none of "
            "these limits",
            decoder->session.header.events.items[STZ_PERF_EVENT_CLOCK].sample_stack_user);
        STZ_TRY(stz_check_allocation(note.text));
        STZ_TRY(stz_writer_add_note(decoder->session.writer, &note));
    }
    const struct stz_wait_sampler *sampler = &backend->reader.wait_sampler;
    if (sampler->has_switch_samples ||
        !(sampler->was_denied || is_often_truncated(decoder, STZ_PERF_ROLE_SNAPSHOT)))
        return NULL;
    note.text = "the stacks of many waits are missing or [Truncated]; record as root, or after "
                "`sysctl kernel.perf_event_paranoid=1`";
    return stz_writer_add_note(decoder->session.writer, &note);
}

static struct stz_error *finish_backend(void *state)
{
    struct perf_backend *backend = state;
    struct stz_perf_decoder *decoder = &backend->decoder;
    const struct stz_child_process *child = &backend->recording->child;
    const struct stz_recorder_options *options = backend->recording->options;
    int64_t last_record_time = decoder->last_time;
    decoder->last_time = STZ_MAX(last_record_time, backend->last_poll_time);
    STZ_TRY(stz_perf_decoder_flush_samples(decoder));
    /* The events miss the start and the end of each process, and all of a setuid program. */
    if (child->has_exited && last_record_time)
        STZ_TRY(stz_perf_thread_times_complete_cpu_time(
            &decoder->thread_times, (uint32_t)child->pid, child->cpu_time_ns, last_record_time));
    STZ_TRY(add_stack_warnings(backend));
    if (decoder->kernel_lost_count || decoder->summary_lost_count)
        options->on_warning(options->context,
                            "some samples were lost; `sampletrie info` counts them");
    return stz_perf_decoder_add_notes(decoder);
}

static struct stz_namer get_symbolizer_callback(void *state)
{
    struct perf_backend *backend = state;
    return stz_perf_jit_get_symbolizer_callback(&backend->decoder.jit);
}

const struct stz_record_backend stz_perf_backend = {
    .create = create_backend,
    .attach = attach_backend,
    .poll = poll_backend,
    .has_running_targets = has_running_targets,
    .get_symbolizer_callback = get_symbolizer_callback,
    .finish = finish_backend,
    .destroy = destroy_backend,
};
