/*
 * Each request for samples overlaps the end of the previous response. If the VM no longer has any
 * sample of the overlap, its ring buffer has wrapped since then.
 *
 * A request ends the isolate's current blocks of CPU and allocation samples, and once the ring is
 * full the VM sometimes reuses the newest block next. So the overlap spans several blocks, and the
 * allocations, whose count should be exact, are requested before the CPU samples.
 */
#include "tools/record/vm_service/isolate_poller.h"

#include <inttypes.h>
#include <sampletrie/import.h>

/* The interval starts short, since the rate of samples is unknown, and then doubles. */
#define INITIAL_INTERVAL_NS (100 * STZ_NS_PER_MS)
#define PREFERRED_INTERVAL_NS STZ_NS_PER_SECOND
/* An isolate is suspended while it responds, so the interval is this many times that duration. */
enum { INTERVAL_TO_FETCH_RATIO = 20 };
/* The largest integer that every JSON library represents exactly. */
#define UNBOUNDED_EXTENT_US ((INT64_C(1) << 53) - 1)
enum { SLOTS_PER_BLOCK = 100, OVERLAP_SLOT_COUNT = 3 * SLOTS_PER_BLOCK };
/* A response that has this fraction of the ring buffer's slots has probably filled it. */
#define FULL_RING_FRACTION 0.9

struct stz_error *stz_vm_isolate_create(struct stz_vm_session *session,
                                        const struct stz_vm_isolate_reference *reference,
                                        struct stz_vm_isolate **isolate)
{
    struct stz_vm_isolate *new_isolate =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_vm_isolate);
    STZ_TRY(stz_check_allocation(*isolate = new_isolate));
    new_isolate->session = session;
    new_isolate->reference = *reference;
    new_isolate->output_number = ++session->isolate_count;
    new_isolate->has_classes = !session->options->class_count;
    new_isolate->cpu_cursor.time = new_isolate->allocation_cursor.time = session->start_time;
    new_isolate->creation_time = new_isolate->fetch_time = stz_clock_read_ns(CLOCK_MONOTONIC);
    new_isolate->interval_ns = INITIAL_INTERVAL_NS;
    return stz_check_allocation(new_isolate->reference.name =
                                    stz_pool_duplicate_string(&new_isolate->pool, reference->name));
}

void stz_vm_isolate_destroy(struct stz_vm_isolate *isolate)
{
    if (!isolate)
        return;
    stz_vm_request_destroy(isolate->request);
    stz_error_destroy(isolate->error);
    stz_pool_deinit(&isolate->pool);
}

/* ---- Requests ---- */

const char *stz_vm_isolate_format_call(const struct stz_vm_isolate *isolate, struct stz_pool *pool,
                                       const char *method)
{
    return stz_pool_format_string(pool, "%s?isolateId=isolates/%" PRIu64, method,
                                  isolate->reference.number);
}

const char *stz_vm_isolate_format_trace_call(const struct stz_vm_isolate *isolate,
                                             struct stz_pool *pool, uint64_t class_id,
                                             bool is_enabled)
{
    const char *call = stz_vm_isolate_format_call(isolate, pool, "setTraceClassAllocation");
    return call ? stz_pool_format_string(pool, "%s&classId=classes/%" PRIu64 "&enable=%s", call,
                                         class_id, is_enabled ? "true" : "false")
                : NULL;
}

static const char *format_samples_call(const struct stz_vm_isolate *isolate, struct stz_pool *pool,
                                       const char *method, const struct stz_vm_cursor *cursor)
{
    const char *call = stz_vm_isolate_format_call(isolate, pool, method);
    int64_t origin_us = (cursor->time - cursor->overlap_ns) / STZ_NS_PER_US;
    return call ? stz_pool_format_string(
                      pool, "%s&_code=true&timeOriginMicros=%" PRId64 "&timeExtentMicros=%" PRId64,
                      call, origin_us, UNBOUNDED_EXTENT_US - origin_us)
                : NULL;
}

static const char *get_method_name(const struct stz_vm_isolate *isolate)
{
    static const char *const names[] = {
        [STZ_VM_STEP_PAUSE_EVENT] = "getIsolatePauseEvent",
        [STZ_VM_STEP_START_TIME] = "getVMTimelineMicros",
        [STZ_VM_STEP_CLASS_LIST] = "getClassList",
        [STZ_VM_STEP_TRACE_CLASS] = "setTraceClassAllocation",

        [STZ_VM_STEP_CPU_SAMPLES] = "getCpuSamples",
        [STZ_VM_STEP_ALLOCATIONS] = "getAllocationTraces",
        [STZ_VM_STEP_END_TIME] = "getVMTimelineMicros",
        [STZ_VM_STEP_RESUME] = "resume",
    };
    return isolate->step == STZ_VM_STEP_PAUSE_EVENT && isolate->uses_get_isolate
               ? "getIsolate"
               : names[isolate->step];
}

static const char *format_step_call(const struct stz_vm_isolate *isolate, struct stz_pool *pool)
{
    const char *method = get_method_name(isolate);
    switch (isolate->step) {
    case STZ_VM_STEP_TRACE_CLASS:
        return stz_vm_isolate_format_trace_call(
            isolate, pool, isolate->classes.items[isolate->traced_class_count].id, true);
    case STZ_VM_STEP_START_TIME:
    case STZ_VM_STEP_END_TIME:
        return method;
    case STZ_VM_STEP_CPU_SAMPLES:
        return format_samples_call(isolate, pool, method, &isolate->cpu_cursor);
    case STZ_VM_STEP_ALLOCATIONS:
        return format_samples_call(isolate, pool, method, &isolate->allocation_cursor);
    default:
        return stz_vm_isolate_format_call(isolate, pool, method);
    }
}

static struct stz_error *start_step(struct stz_vm_isolate *isolate, enum stz_vm_step step)
{
    isolate->step = step;
    isolate->step_time = stz_clock_read_ns(CLOCK_MONOTONIC);
    if (step == STZ_VM_STEP_IDLE) {
        isolate->failure_count = 0;
        stz_error_destroy(STZ_MOVE(isolate->error));
        return NULL;
    }
    STZ_SCOPED(stz_pool) pool = {0};
    const char *call = format_step_call(isolate, &pool);
    STZ_TRY(stz_check_allocation(call));
    STZ_AUTO(stz_vm_request) *request = NULL;
    STZ_TRY(stz_vm_client_start_request(isolate->session->client, call, 0, &request));
    isolate->request = STZ_MOVE(request);
    return NULL;
}

struct stz_error *stz_vm_isolate_start_poll(struct stz_vm_isolate *isolate, bool needs_samples)
{
    isolate->needs_samples = needs_samples;
    isolate->poll_time = stz_clock_read_ns(CLOCK_MONOTONIC);
    return start_step(isolate, STZ_VM_STEP_PAUSE_EVENT);
}

/* Returns the first step, from `step` on, that the current poll needs. */
static enum stz_vm_step find_needed_step(const struct stz_vm_isolate *isolate,
                                         enum stz_vm_step step)
{
    bool needs_samples = isolate->has_exited
                             ? !isolate->is_complete
                             : isolate->needs_samples && !isolate->is_paused_on_start;
    const bool is_needed[] = {
        [STZ_VM_STEP_START_TIME] =
            !isolate->current_requests.end && (needs_samples || !isolate->has_classes),
        [STZ_VM_STEP_CLASS_LIST] = !isolate->has_classes,
        [STZ_VM_STEP_TRACE_CLASS] = isolate->traced_class_count < isolate->classes.count,

        [STZ_VM_STEP_CPU_SAMPLES] = needs_samples,
        [STZ_VM_STEP_ALLOCATIONS] = needs_samples && isolate->classes.count,
        [STZ_VM_STEP_END_TIME] = isolate->is_paused_on_start || isolate->current_requests.end,
        [STZ_VM_STEP_RESUME] =
            isolate->is_paused_on_start || (isolate->has_exited && !isolate->is_main),
    };
    for (size_t i = step; i < STZ_COUNT_OF(is_needed); i++)
        if (is_needed[i])
            return (enum stz_vm_step)i;
    return STZ_VM_STEP_IDLE;
}

/* ---- Responses ---- */

/* Imports the response of `request`. If it is an error or a Sentinel, decodes it into `response`.
 */
static struct stz_error *import_response(struct stz_vm_request *request, const char *expected_type,
                                         struct stz_vm_response *response,
                                         struct stz_reader **reader)
{
    STZ_TRY(stz_vm_request_take_error(request));
    struct stz_import_options options = {.size = sizeof options, .format = "dart"};
    STZ_AUTO(stz_error) *error = stz_import_open(&request->path, 1, &options, reader);
    if (error) {
        STZ_TRY(stz_vm_request_read_response(request, expected_type, response));
        return STZ_MOVE(error);
    }
    const struct stz_damage *damage;
    if (stz_reader_damage(*reader, &damage))
        return STZ_MALFORMED("invalid response: at byte %" PRIu64 ": %s", damage->offset,
                             damage->what);
    return NULL;
}

static struct stz_error *read_classes(struct stz_vm_isolate *isolate,
                                      struct stz_vm_request *request,
                                      struct stz_vm_response *response)
{
    const struct stz_vm_recorder_options *options = isolate->session->options;
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_TRY(import_response(request, "ClassList", response, &reader));
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    isolate->classes.count = 0;
    for (stz_id id = 1; id <= catalog->names.count; id++) {
        const struct stz_name *name = &catalog->names.rows[id];
        for (size_t i = 0; i < options->class_count; i++)
            if (name->kind == STZ_NAME_CLASS && strcmp(name->text, options->class_names[i]) == 0)
                STZ_TRY(STZ_PUSH(&isolate->pool, &isolate->classes,
                                 (struct stz_vm_class){name->number, i + 1}));
    }
    isolate->has_classes = true;
    return NULL;
}

static struct stz_error *write_name(struct stz_vm_isolate *isolate)
{
    const struct stz_vm_merger *merger = &isolate->session->merger;
    if (isolate->has_name)
        return NULL;
    isolate->has_name = true;
    struct stz_name name = {STZ_NAME_ISOLATE, .process = merger->process,
                            .number = isolate->output_number, .text = isolate->reference.name};
    return stz_writer_add_name(merger->writer, &name);
}

static void advance_cursor(struct stz_vm_cursor *cursor, const struct stz_vm_summary *summary)
{
    int64_t overlap_ns = summary->last_time - cursor->time;
    if (summary->slot_count > OVERLAP_SLOT_COUNT)
        overlap_ns = overlap_ns / (int64_t)summary->slot_count * OVERLAP_SLOT_COUNT;
    bool has_several_blocks = summary->slot_count > SLOTS_PER_BLOCK ||
                              (summary->slot_count && summary->has_previous_sample);
    *cursor = (struct stz_vm_cursor){summary->last_time, overlap_ns, has_several_blocks};
}

static struct stz_error *read_samples(struct stz_vm_isolate *isolate,
                                      struct stz_vm_request *request,
                                      struct stz_vm_response *response,
                                      struct stz_vm_cursor *cursor)
{
    struct stz_vm_session *session = isolate->session;
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_TRY(import_response(request, "CpuSamples", response, &reader));
    struct stz_vm_selection selection = {isolate->output_number,
                                         cursor->time,
                                         &isolate->classes,
                                         {isolate->previous_requests, isolate->current_requests}};
    struct stz_vm_summary summary;
    STZ_TRY(stz_vm_merger_add_response(&session->merger, reader, &selection, &summary));
    bool is_full = (double)summary.slot_count >= FULL_RING_FRACTION * session->ring_capacity;
    bool has_wrapped = !summary.has_previous_sample && (cursor->expects_overlap || is_full);
    advance_cursor(cursor, &summary);
    isolate->slot_count += summary.slot_count;
    if (summary.sample_count)
        STZ_TRY(write_name(isolate));
    if (has_wrapped)
        STZ_TRY(stz_vm_session_report_warning(
            session, "the VM overwrote or cleared its sample buffer between two polls, so samples "
                     "may be missing; dart --sample-buffer-duration=SECONDS run makes it larger"));
    STZ_TRY(stz_vm_session_start_output(session));
    return stz_writer_flush(session->merger.writer);
}

/* Schedules the next fetch, after one whose last request has completed. */
static void finish_fetch(struct stz_vm_isolate *isolate)
{
    int64_t elapsed_ns =
        STZ_MAX(isolate->poll_time - isolate->fetch_time, INITIAL_INTERVAL_NS / 10);
    int64_t fetch_duration_ns = stz_clock_read_ns(CLOCK_MONOTONIC) - isolate->step_time;
    if (isolate->classes.count) /* the allocations take as long as the CPU samples */
        fetch_duration_ns *= 2;
    int64_t preferred_ns =
        STZ_MAX(PREFERRED_INTERVAL_NS, INTERVAL_TO_FETCH_RATIO * fetch_duration_ns);
    isolate->slots_per_second =
        (double)isolate->slot_count * STZ_NS_PER_SECOND / (double)elapsed_ns;
    isolate->interval_ns = STZ_MIN(2 * elapsed_ns, preferred_ns);
    isolate->fetch_time = isolate->fetched_until = isolate->poll_time;
    isolate->slot_count = 0;
    isolate->is_complete = isolate->has_exited;
}

static struct stz_error *read_pause_event(struct stz_vm_isolate *isolate,
                                          struct stz_vm_request *request,
                                          struct stz_vm_response *response,
                                          enum stz_vm_step *next_step)
{
    STZ_AUTO(stz_error) *error = stz_vm_request_read_response(
        request, isolate->uses_get_isolate ? "Isolate" : "Event", response);
    if (response->error_code == STZ_VM_ERROR_METHOD_NOT_FOUND && !isolate->uses_get_isolate) {
        isolate->uses_get_isolate = true;
        *next_step = STZ_VM_STEP_PAUSE_EVENT;
        return NULL;
    }
    if (error)
        return STZ_MOVE(error);
    isolate->is_paused_on_start = strcmp(response->pause_kind, "PauseStart") == 0;
    isolate->has_exited |= strcmp(response->pause_kind, "PauseExit") == 0;
    if (strcmp(response->pause_kind, "None") == 0) /* it is not runnable yet, so has no samples */
        isolate->fetch_time = isolate->fetched_until = isolate->poll_time;
    else
        *next_step = find_needed_step(isolate, STZ_VM_STEP_START_TIME);
    return NULL;
}

/* Applies `time`, the VM's time before or after the expensive requests of a poll. */
static void apply_time(struct stz_vm_isolate *isolate, int64_t time)
{
    if (isolate->step == STZ_VM_STEP_START_TIME) {
        isolate->current_requests = (struct stz_vm_time_range){time, INT64_MAX};
        return;
    }
    if (isolate->current_requests.end)
        isolate->previous_requests =
            (struct stz_vm_time_range){isolate->current_requests.start, time};
    isolate->current_requests = (struct stz_vm_time_range){0};
    if (isolate->is_paused_on_start) {
        /* The samples before the start of an isolate show it waiting for the compiler. */
        isolate->cpu_cursor = isolate->allocation_cursor = (struct stz_vm_cursor){.time = time};
        isolate->fetch_time = isolate->step_time;
    }
}

/* Handles the response of the current step. Sets `*next_step` unless the poll is complete. */
static struct stz_error *read_step_response(struct stz_vm_isolate *isolate,
                                            struct stz_vm_request *request,
                                            struct stz_vm_response *response,
                                            enum stz_vm_step *next_step)
{
    enum stz_vm_step step = isolate->step;
    switch (step) {
    case STZ_VM_STEP_PAUSE_EVENT:
        return read_pause_event(isolate, request, response, next_step);
    case STZ_VM_STEP_CLASS_LIST:
        STZ_TRY(read_classes(isolate, request, response));
        /* The recorder checks the names before a later poll starts the program or the output. */
        isolate->is_paused_on_start = isolate->needs_samples = false;
        break;
    case STZ_VM_STEP_TRACE_CLASS:
        STZ_TRY(stz_vm_request_read_response(request, "Success", response));
        isolate->traced_class_count++;
        *next_step = find_needed_step(isolate, step);
        return NULL;
    case STZ_VM_STEP_START_TIME:
    case STZ_VM_STEP_END_TIME:
        STZ_TRY(stz_vm_request_read_response(request, "Timestamp", response));
        apply_time(isolate, response->time);
        break;
    case STZ_VM_STEP_CPU_SAMPLES:
    case STZ_VM_STEP_ALLOCATIONS:
        STZ_TRY(read_samples(isolate, request, response,
                             step == STZ_VM_STEP_CPU_SAMPLES ? &isolate->cpu_cursor
                                                             : &isolate->allocation_cursor));
        if (step == STZ_VM_STEP_CPU_SAMPLES)
            finish_fetch(isolate);
        break;
    default: {
        /* A debugger may have resumed it first. */
        STZ_AUTO(stz_error) *error = stz_vm_request_read_response(request, "Success", response);
        return response->error_code == STZ_VM_ERROR_NOT_PAUSED ? NULL : STZ_MOVE(error);
    }
    }
    *next_step = find_needed_step(isolate, step + 1);
    return NULL;
}

struct stz_error *stz_vm_isolate_handle_response(struct stz_vm_isolate *isolate)
{
    STZ_AUTO(stz_vm_request) *request = STZ_MOVE(isolate->request);
    STZ_SCOPED(stz_vm_response) response = {0};
    enum stz_vm_step next_step = STZ_VM_STEP_IDLE;
    STZ_AUTO(stz_error) *error = read_step_response(isolate, request, &response, &next_step);
    isolate->is_collected = response.type && strcmp(response.type, "Sentinel") == 0;
    if (!error || isolate->is_collected)
        return start_step(isolate, next_step);
    if (!isolate->failure_count++)
        isolate->error = stz_error_add_context(STZ_MOVE(error), "%s for the isolate '%s'",
                                               get_method_name(isolate), isolate->reference.name);
    isolate->step = STZ_VM_STEP_IDLE;
    return NULL;
}
