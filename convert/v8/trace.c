/* Imports a Chrome trace: joins the chunks of each CPU profile, or else converts the spans. */
#include "convert/v8/output.h"
#include "convert/v8/trace_events.h"
#include "convert/v8/v8.h"
#include "util/sort.h"

#include <inttypes.h>

struct importer {
    struct stz_pool pool;
    struct stz_trace trace;
    struct stz_v8_output output;
    size_t process_count; /* written so far */

    /* For spans. */
    struct stz_span_visitor visitor;
    uint64_t tid;
    stz_id wall_type;
    stz_u64_vector stack; /* leaf first */
};

static void importer_deinit(struct importer *importer)
{
    stz_v8_output_deinit(&importer->output);
    stz_trace_deinit(&importer->trace);
    stz_pool_deinit(&importer->pool);
}

/* An export of Dart DevTools also has "traceEvents", so that key does not end the detection. */
enum stz_probe_score stz_v8_probe_trace(const struct stz_json_keys *keys)
{
    if (keys->is_array)
        return stz_json_keys_contain(keys, "ph", STZ_JSON_STRING) ? STZ_PROBE_LIKELY
                                                                  : STZ_PROBE_NONE;
    return stz_json_keys_contain(keys, "traceEvents", STZ_JSON_ARRAY) ? STZ_PROBE_POSSIBLE
                                                                      : STZ_PROBE_NONE;
}

static int compare_parts(const void *left, const void *right)
{
    const struct stz_trace_part *a = left, *b = right;
    int order = memcmp(&a->profile_id, &b->profile_id, sizeof a->profile_id);
    order = order ? order : STZ_COMPARE(a->time, b->time);
    order = order ? order : STZ_COMPARE(a->kind, b->kind);
    return order ? order : STZ_COMPARE(a->sequence_number, b->sequence_number);
}

static bool continues_profile(const struct stz_trace_part *first, const struct stz_trace_part *part)
{
    return part->kind == STZ_TRACE_PROFILE_CHUNK &&
           memcmp(&first->profile_id, &part->profile_id, sizeof part->profile_id) == 0;
}

/* Sets the start time of the profile that begins with `first`, if the file does not state it. */
static void infer_start_time(struct stz_trace_part *first)
{
    struct stz_v8_profile *profile = &first->profile;
    if (profile->start_time || first->kind == STZ_TRACE_WHOLE_PROFILE)
        return;
    /* A chunk is written after its last sample. */
    profile->start_time = first->time;
    STZ_EACH (delta, &profile->times)
        profile->start_time = STZ_MIN(STZ_MAX(profile->start_time - *delta, 0), STZ_MAX_TIME);
}

static struct stz_error *write_profiles(struct importer *importer,
                                        struct stz_trace_process *process)
{
    STZ_QSORT(&process->parts, compare_parts);
    struct stz_trace_part *parts = process->parts.items;
    for (size_t i = 0; i < process->parts.count;) {
        struct stz_trace_part *first = &parts[i];
        infer_start_time(first);
        for (i++; i < process->parts.count && continues_profile(first, &parts[i]); i++)
            STZ_TRY(stz_v8_profile_append_chunk(&first->profile, &importer->trace.tables,
                                                &parts[i].profile));
        if (first->profile.samples.count)
            STZ_TRY(stz_v8_output_write_profile(&importer->output, &first->profile,
                                                importer->trace.threads.items[first->thread].tid));
    }
    return NULL;
}

static struct stz_error *write_interval(void *context, const struct stz_span_interval *interval)
{
    struct importer *importer = context;
    STZ_TRY(STZ_RESIZE(&importer->pool, &importer->stack, interval->depth));
    for (size_t i = 0; i < interval->depth; i++)
        STZ_TRY(stz_v8_output_intern_frame(&importer->output, interval->frames[i], 0,
                                           &importer->stack.items[interval->depth - 1 - i]));
    struct stz_sample sample = {
        .context.thread = importer->tid,
        .time = interval->time - importer->trace.min_span_time,
        .values = &(struct stz_value){importer->wall_type, interval->duration},
        .value_count = 1,
    };
    importer->output.sample_count++;
    return stz_stack_builder_add_sample(&importer->output.builder, importer->stack.items,
                                        interval->depth, &sample);
}

static struct stz_error *write_spans(struct importer *importer,
                                     const struct stz_trace_thread *thread)
{
    STZ_SCOPED(stz_pool) pool = {0};
    stz_sort_entry_vector order = {0};
    for (size_t i = 0; i < thread->spans.count; i++)
        STZ_TRY(STZ_PUSH(&pool, &order,
                         {(uint64_t)(thread->spans.items[i].time + STZ_MAX_SPAN_TIME), i}));
    STZ_TRY(stz_radix_sort_entries(&pool, &order));
    STZ_VECTOR(struct stz_span_event) events = {0};
    STZ_EACH (entry, &order)
        STZ_TRY(STZ_PUSH(&pool, &events, thread->spans.items[entry->item]));
    importer->tid = thread->tid;
    STZ_TRY(stz_v8_output_add_value_type(&importer->output, "wall", "nanoseconds",
                                         &importer->wall_type));
    return stz_spans_visit_intervals(events.items, events.count, &importer->visitor);
}

/* Names the current process, or its thread `number`. Does nothing if `string_id` is 0. */
static struct stz_error *write_name(struct importer *importer, enum stz_name_kind kind,
                                    uint64_t number, uint32_t string_id)
{
    struct stz_name name = {kind, .process = importer->output.builder.process, .number = number,
                            .text = stz_v8_tables_get_string(&importer->trace.tables, string_id)};
    return string_id ? stz_writer_add_name(importer->output.job->writer, &name) : NULL;
}

static bool has_records(const struct stz_trace *trace, const struct stz_trace_process *process)
{
    if (trace->has_samples)
        return process->parts.count > 0;
    STZ_EACH (index, &process->threads)
        if (trace->threads.items[*index].spans.count)
            return true;
    return false;
}

static struct stz_error *write_process(struct importer *importer, struct stz_trace_process *process)
{
    if (++importer->process_count > STZ_MAX_TRACE_PROCESSES)
        return stz_error_from_limit("the number of processes", STZ_MAX_TRACE_PROCESSES);
    STZ_TRY(stz_v8_output_begin_process(&importer->output, process->pid));
    STZ_TRY(write_name(importer, STZ_NAME_PROCESS, 0, process->name));
    STZ_EACH (index, &process->threads) {
        const struct stz_trace_thread *thread = &importer->trace.threads.items[*index];
        STZ_TRY(write_name(importer, STZ_NAME_THREAD, thread->tid, thread->name));
        if (!importer->trace.has_samples)
            STZ_TRY(write_spans(importer, thread));
    }
    return write_profiles(importer, process);
}

struct stz_error *stz_v8_import_trace(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {.visitor = {write_interval, &importer}};
    struct stz_v8_output *output = &importer.output;
    STZ_AUTO(stz_error) *error = stz_trace_read(&importer.trace, job->stream);
    if (error && error->code != STZ_ERROR_MALFORMED)
        return STZ_MOVE(error);
    STZ_TRY(stz_v8_output_init(output, job, &importer.trace.tables, "Chrome trace"));
    STZ_EACH (process, &importer.trace.processes)
        if (has_records(&importer.trace, process))
            STZ_TRY(write_process(&importer, process));
    if (!error && !output->sample_count)
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "at byte 0: the trace has no samples and no spans: expected "
                                "\"ProfileChunk\" events, or events whose \"ph\" is B, E or X");
    if (importer.visitor.repair_count)
        STZ_TRY(stz_import_job_add_warning(job, output->source, STZ_SPAN_REPAIR_WARNING,
                                           importer.visitor.repair_count));
    STZ_TRY(stz_v8_output_finish(output));
    return stz_import_job_recover_samples(job, output->sample_count, STZ_MOVE(error));
}
