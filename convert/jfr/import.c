/*
 * Imports a JFR recording in two passes over its chunks. The first finds which kinds of event the
 * file has, because that decides what each kind counts toward. The second writes the samples.
 */
#include "convert/io/spool.h"
#include "convert/jfr/contexts.h"
#include "convert/jfr/jfr.h"
#include "convert/jfr/native_heap.h"
#include "convert/jfr/stacks.h"
#include "convert/jfr/values.h"
#include "convert/unix_clock.h"
#include "util/limit_check.h"

enum { BATCH_SIZE = 32 };

/* Events are decoded in batches, so that the cache misses of their stack lookups overlap. */
struct event_batch {
    struct stz_jfr_record records[BATCH_SIZE];
    uint64_t offsets[BATCH_SIZE]; /* in the file */
    size_t count;
};

struct importer {
    struct stz_import_job *job;
    struct stz_input input;
    struct stz_jfr_chunk chunk;
    struct stz_jfr_text_reader text_reader;
    struct stz_jfr_recording recording;
    struct stz_jfr_values values;
    struct stz_jfr_stack_converter stacks;
    struct stz_jfr_context_converter contexts;
    stz_id source;
    uint32_t process_count;
    /* Of the current process: */
    uint32_t pid;
    struct stz_stack_builder builder;
    struct stz_jfr_native_heap heap;

    uint64_t sample_count;
    uint64_t undefined_count; /* of samples that were written with an undefined stack or method */
};

static void importer_deinit(struct importer *importer)
{
    stz_jfr_native_heap_deinit(&importer->heap);
    stz_stack_builder_deinit(&importer->builder);
    stz_jfr_context_converter_deinit(&importer->contexts);
    stz_jfr_stack_converter_deinit(&importer->stacks);
    stz_pool_deinit(&importer->text_reader.pool);
    stz_jfr_chunk_deinit(&importer->chunk);
    stz_input_deinit(&importer->input);
}

enum stz_probe_score stz_jfr_probe(struct stz_cursor prefix)
{
    const uint8_t *magic = stz_cursor_read_array(&prefix, sizeof STZ_JFR_MAGIC, 1);
    return magic && memcmp(magic, STZ_JFR_MAGIC, sizeof STZ_JFR_MAGIC) == 0 ? STZ_PROBE_CERTAIN
                                                                            : STZ_PROBE_NONE;
}

/* Stores in `*time` when `event` ended. A long wait can start before the recording does. */
static struct stz_error *compute_time(const struct stz_jfr_chunk *chunk,
                                      const struct stz_jfr_record *event, int64_t *time)
{
    int64_t ticks = (int64_t)(event->values[STZ_JFR_START_TIME] - chunk->start_ticks);
    int64_t start, duration;
    STZ_TRY(stz_jfr_chunk_convert_ticks(chunk, ticks, &start));
    STZ_TRY(stz_jfr_event_get_time_span(chunk, event, STZ_JFR_DURATION, &duration));
    return stz_unix_clock_convert_time(
        (int64_t)((uint64_t)chunk->start_time + (uint64_t)start + (uint64_t)duration), time);
}

static struct stz_error *write_event(struct importer *importer, const struct stz_jfr_record *event)
{
    enum stz_jfr_type_kind kind = event->type->kind;
    struct stz_sample sample = {0};
    STZ_TRY(compute_time(&importer->chunk, event, &sample.time));
    if (kind == STZ_JFR_MALLOC || kind == STZ_JFR_FREE) {
        sample.allocation_address = event->values[STZ_JFR_ADDRESS];
        sample.allocation_size = event->values[STZ_JFR_AMOUNT];
        bool is_free = !sample.allocation_size; /* some versions write a free as a size of 0 */
        STZ_TRY(stz_jfr_native_heap_add_event(&importer->heap, sample.allocation_address,
                                              sample.time, is_free, &sample.allocation_serial));
        if (is_free)
            return NULL;
    }

    struct stz_jfr_stack stack;
    STZ_TRY(stz_jfr_stack_converter_get_stack(&importer->stacks, event, &stack));
    if (stack.has_undefined && importer->chunk.damage)
        return NULL; /* its constants were in the part that is missing */
    importer->undefined_count += stack.has_undefined;
    sample.context.flags = (stack.is_truncated ? STZ_SAMPLE_TRUNCATED : 0) |
                           (kind >= STZ_JFR_ALLOCATION_IN_NEW_TLAB ? STZ_SAMPLE_ALLOCATION : 0);
    bool is_default_state;
    STZ_TRY(stz_jfr_context_converter_fill_sample(&importer->contexts, event, &sample,
                                                  &is_default_state));
    STZ_TRY(stz_jfr_values_compute_amounts(&importer->values, &importer->chunk, event,
                                           is_default_state));
    sample.values = importer->values.amounts;
    sample.value_count = importer->values.amount_count;
    importer->sample_count++;
    return stz_stack_builder_add_sample(&importer->builder, stack.addresses, stack.depth, &sample);
}

/* Fills `batch` from `events`. After a failure, it has the events before the invalid one. */
static struct stz_error *read_batch(const struct importer *importer, struct stz_cursor *events,
                                    struct event_batch *batch)
{
    batch->count = 0;
    for (struct stz_jfr_event event;
         batch->count < BATCH_SIZE && stz_jfr_read_event(events, &event);) {
        const struct stz_jfr_type *type =
            stz_jfr_metadata_find_type(&importer->chunk.metadata, event.type_id);
        if (event.type_id <= STZ_JFR_CHECKPOINT_EVENT || !type ||
            !stz_jfr_values_include_kind(&importer->values, type->kind))
            continue;
        struct stz_jfr_record *record = &batch->records[batch->count];
        STZ_TRY(stz_jfr_record_read(&event.fields, type, record));
        stz_jfr_record_prefetch_constant(record, STZ_JFR_STACK_TRACE, false);
        batch->offsets[batch->count++] = event.offset;
    }
    return NULL;
}

static struct stz_error *write_events(struct importer *importer)
{
    struct stz_cursor events = importer->chunk.events;
    struct event_batch batch;
    do {
        STZ_AUTO(stz_error) *read_error = read_batch(importer, &events, &batch);
        for (size_t i = 0; i < batch.count; i++)
            stz_jfr_record_prefetch_constant(&batch.records[i], STZ_JFR_STACK_TRACE, true);
        for (size_t i = 0; i < batch.count; i++) {
            struct stz_error *error = write_event(importer, &batch.records[i]);
            if (error)
                return stz_error_add_offset(error, batch.offsets[i]);
        }
        STZ_TRY(STZ_MOVE(read_error));
    } while (batch.count);
    return NULL;
}

/* Starts a process, unless the chunk continues the current one. Files can be concatenated. */
static struct stz_error *select_process(struct importer *importer)
{
    struct stz_writer *writer = importer->job->writer;
    if (importer->process_count && importer->pid == importer->recording.pid)
        return NULL;
    STZ_TRY(stz_value_check_limit("the number of processes", ++importer->process_count,
                                  STZ_MAX_TRACE_PROCESSES));
    STZ_TRY(stz_jfr_native_heap_write_frees(&importer->heap, writer, importer->builder.process));
    importer->pid = importer->recording.pid;
    struct stz_process process = {importer->source, importer->pid,
                                  .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    STZ_TRY(stz_writer_add_process(writer, &process, &importer->contexts.process));
    stz_stack_builder_deinit(&importer->builder);
    stz_stack_builder_init(&importer->builder, writer, importer->contexts.process,
                           STZ_LINE_RANGE_SIZE);
    return NULL;
}

/* Writes the loaded chunk. If it has a `damage`, returns that after writing what is complete. */
static struct stz_error *write_chunk(struct importer *importer)
{
    struct stz_jfr_chunk *chunk = &importer->chunk;
    importer->text_reader.total_size = 0;
    STZ_TRY(stz_jfr_chunk_index_constants(chunk));
    STZ_TRY(stz_jfr_recording_read_chunk(&importer->recording, chunk, &importer->text_reader));
    STZ_TRY(select_process(importer));
    stz_jfr_stack_converter_begin_chunk(&importer->stacks, chunk);
    stz_jfr_context_converter_begin_chunk(&importer->contexts, chunk);
    STZ_TRY(write_events(importer));
    return STZ_MOVE(chunk->damage);
}

/* The first pass. It stops at an invalid chunk, which the second pass then reports. */
static struct stz_error *find_event_kinds(struct importer *importer)
{
    struct stz_jfr_chunk *chunk = &importer->chunk;
    STZ_TRY(stz_jfr_chunk_load(chunk, &importer->input, 0));
    importer->values.event_kinds = chunk->event_kinds;
    if (chunk->end_offset == importer->input.size)
        return NULL;
    while (chunk->end_offset < importer->input.size) {
        STZ_AUTO(stz_error) *error = stz_jfr_chunk_load(chunk, &importer->input, chunk->end_offset);
        if (error && error->code != STZ_ERROR_MALFORMED)
            return STZ_MOVE(error);
        if (error)
            break;
        importer->values.event_kinds |= chunk->event_kinds;
    }
    return stz_jfr_chunk_load(chunk, &importer->input, 0);
}

/* The second pass, from the loaded first chunk. Damage within a chunk does not affect the next. */
static struct stz_error *write_chunks(struct importer *importer)
{
    struct stz_jfr_chunk *chunk = &importer->chunk;
    STZ_AUTO(stz_error) *first_error = NULL;
    for (bool is_loaded = true; is_loaded;) {
        STZ_AUTO(stz_error) *error = write_chunk(importer);
        STZ_AUTO(stz_error) *load_error = NULL;
        if (error && error->code != STZ_ERROR_MALFORMED)
            return STZ_MOVE(error);
        is_loaded = chunk->end_offset < importer->input.size &&
                    !(load_error = stz_jfr_chunk_load(chunk, &importer->input, chunk->end_offset));
        if (load_error && load_error->code != STZ_ERROR_MALFORMED)
            return STZ_MOVE(load_error);
        if (!first_error)
            first_error = error ? STZ_MOVE(error) : STZ_MOVE(load_error);
    }
    return STZ_MOVE(first_error);
}

static struct stz_error *write_notes(struct importer *importer)
{
    struct stz_import_job *job = importer->job;
    const struct stz_jfr_recording *recording = &importer->recording;
    STZ_TRY(stz_jfr_values_write_default(&importer->values, importer->source));
    struct stz_note note = {importer->source, STZ_NOTE_LOST_SAMPLES, recording->lost_sample_count};
    if (note.count)
        STZ_TRY(stz_writer_add_note(job->writer, &note));
    if (recording->lost_size)
        STZ_TRY(stz_import_job_add_warning(
            job, importer->source, "the recorder lost %" PRIu64 " bytes of events (jdk.DataLoss)",
            recording->lost_size));
    if (!importer->undefined_count)
        return NULL;
    return stz_import_job_add_warning(job, importer->source,
                                      "samples with a stack or method that the file does not "
                                      "define are shown as [No stack] or [unknown]: %" PRIu64,
                                      importer->undefined_count);
}

struct stz_error *stz_jfr_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {
        .job = job,
        .values = {job->writer, &importer.recording},
        .stacks = {&importer.builder, &importer.text_reader},
        .contexts = {job->writer, &importer.text_reader},
    };
    STZ_TRY(stz_stream_create_input(job->stream, &importer.input));
    STZ_TRY(find_event_kinds(&importer));
    struct stz_source source = stz_unix_clock_make_source("JFR");
    STZ_TRY(stz_writer_add_source(job->writer, &source, &importer.source));
    importer.contexts.source = importer.source;

    struct stz_error *error = write_chunks(&importer);
    STZ_TRY(stz_import_job_recover_samples(job, importer.sample_count, error));
    STZ_TRY(stz_jfr_native_heap_write_frees(&importer.heap, job->writer, importer.builder.process));
    return write_notes(&importer);
}
