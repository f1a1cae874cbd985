/* Writes the profiles of a decoded speedscope file as the threads of one process. */
#include "convert/speedscope/import.h"

#include "convert/spans.h"
#include "convert/speedscope/document.h"
#include "convert/stack_builder.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define MAX_DECIMALS 6           /* of counts and bytes; further digits are rounded */
#define ROUNDING_TOLERANCE 1e-7L /* below the last of those decimal places */

/* What a frame of the file was written as. */
struct written_frame {
    uint64_t address; /* 0 until its first use */
    stz_id label;     /* replaces the frame if it is the leaf; usually 0 */
};

struct importer {
    struct stz_pool pool;
    struct stz_import_job *job;
    struct stz_speedscope_document document;
    bool is_damaged;
    stz_id source;
    struct stz_stack_builder builder;
    struct written_frame *frames; /* by index in the document */
    uint64_t *stack_end; /* of a buffer of STZ_MAX_STACK_DEPTH addresses; the root is at index -1 */
    uint32_t decimals;   /* of the values that are not times */
    long double min_time; /* of all timed events, in nanoseconds; at most 0 */
    uint64_t sample_count;
    struct stz_span_visitor visitor;

    /* Of the current profile. */
    struct stz_context context;
    stz_id value_type;
    long double scale; /* from its numbers to amounts */
};

static void importer_deinit(struct importer *importer)
{
    stz_stack_builder_deinit(&importer->builder);
    stz_speedscope_document_deinit(&importer->document);
    stz_pool_deinit(&importer->pool);
}

enum stz_probe_score stz_speedscope_probe(const struct stz_json_keys *keys)
{
    if (keys->is_array)
        return STZ_PROBE_NONE;
    if (strstr(stz_json_keys_get_string(keys, "$schema"), "speedscope"))
        return STZ_PROBE_CERTAIN;
    bool has_both = stz_json_keys_contain(keys, "shared", STZ_JSON_OBJECT) &&
                    stz_json_keys_contain(keys, "profiles", STZ_JSON_ARRAY);
    return has_both ? STZ_PROBE_LIKELY : STZ_PROBE_NONE;
}

static struct stz_error *write_frame(struct importer *importer, uint32_t index)
{
    const struct stz_speedscope_frame *frame = &importer->document.frames.items[index];
    struct written_frame *written = &importer->frames[index];
    struct stz_writer *writer = importer->job->writer;
    /* dotnet-trace ends each stack in one of these, which would take all self time. */
    if (strcmp(frame->name, "CPU_TIME") == 0 || strcmp(frame->name, "UNMANAGED_CODE_TIME") == 0)
        STZ_TRY(stz_writer_add_label(writer, &(struct stz_label){"state", frame->name},
                                     &written->label));
    /* py-spy and rbspy write a frame for each line, so the line is not part of the function. */
    struct stz_function function = {frame->name, .file = frame->file};
    struct stz_position position = {.line = frame->line, .column = frame->column};
    STZ_TRY(stz_writer_add_function(writer, &function, &position.function));
    return stz_stack_builder_intern_position(&importer->builder, &position, STZ_CODE_NATIVE,
                                             &written->address);
}

/* If the file is damaged, the definition of the frame `index` may be in the lost part. */
static struct stz_error *intern_undefined_frame(struct importer *importer, uint32_t index,
                                                uint64_t *address)
{
    if (!importer->is_damaged)
        return STZ_MALFORMED("a frame index is %" PRIu32 ": expected less than %zu, the length of "
                             "\"frames\"",
                             index, importer->document.frames.count);
    char name[sizeof "[frame 4294967295]"];
    snprintf(name, sizeof name, "[frame %" PRIu32 "]", index);
    return stz_stack_builder_intern_frame(
        &importer->builder, &(struct stz_named_frame){.function.name = name}, address);
}

/* Sets the frames of the stack from `depth` on to the `count` frames at `indices`, root first. */
static struct stz_error *set_frames(struct importer *importer, size_t depth,
                                    const uint32_t *indices, size_t count)
{
    uint64_t *address = importer->stack_end - depth;
    for (size_t i = 0; i < count; i++) {
        address--;
        if (indices[i] >= importer->document.frames.count) {
            STZ_TRY(intern_undefined_frame(importer, indices[i], address));
            continue;
        }
        if (!importer->frames[indices[i]].address)
            STZ_TRY(write_frame(importer, indices[i]));
        *address = importer->frames[indices[i]].address;
    }
    return NULL;
}

/* Writes the current stack, whose frame indices are the `depth` `indices`, root first. */
static struct stz_error *write_sample(struct importer *importer, const uint32_t *indices,
                                      size_t depth, int64_t time, int64_t amount)
{
    struct stz_sample sample = {.context = importer->context,
                                .time = importer->context.flags & STZ_SAMPLE_NO_TIME ? 0 : time,
                                .values = &(struct stz_value){importer->value_type, amount},
                                .value_count = 1};
    if (depth && indices[depth - 1] < importer->document.frames.count)
        sample.context.labels = importer->frames[indices[depth - 1]].label;
    depth -= sample.context.labels != 0;
    importer->sample_count++;
    return stz_stack_builder_add_sample(&importer->builder, importer->stack_end - depth, depth,
                                        &sample);
}

/* Converts `number`, the value of `field`, to an `*amount` of the current value type. */
static struct stz_error *scale_number(const struct importer *importer, const char *field,
                                      long double number, int64_t *amount)
{
    if (fabsl(number * importer->scale) > STZ_MAX_SPAN_TIME)
        return STZ_MALFORMED("%s is %Lg: expected an absolute value of at most %Lg", field, number,
                             STZ_MAX_SPAN_TIME / importer->scale);
    *amount = llrintl(number * importer->scale);
    return NULL;
}

static struct stz_error *write_stacks(struct importer *importer,
                                      const struct stz_speedscope_profile *profile)
{
    STZ_SCOPED(stz_pool) pool = {0};
    stz_u32_vector indices = {0};
    const uint32_t *next = profile->stacks.items;
    importer->context.flags = STZ_SAMPLE_NO_TIME;
    for (size_t i = 0; i < STZ_MIN(profile->stack_count, profile->weights.count); i++) {
        size_t shared_count = *next++, new_count = *next++;
        STZ_TRY(set_frames(importer, shared_count, next, new_count));
        indices.count = shared_count;
        STZ_TRY(STZ_APPEND(&pool, &indices, next, new_count));
        next += new_count;
        int64_t amount = 0;
        STZ_TRY(scale_number(importer, "a weight", profile->weights.items[i], &amount));
        STZ_TRY(write_sample(importer, indices.items, indices.count, 0, amount));
    }
    return NULL;
}

static struct stz_error *write_interval(void *context, const struct stz_span_interval *interval)
{
    struct importer *importer = context;
    STZ_TRY(set_frames(importer, 0, interval->frames, interval->depth));
    return write_sample(importer, interval->frames, interval->depth,
                        interval->time - llrintl(importer->min_time), interval->duration);
}

static struct stz_error *write_events(struct importer *importer,
                                      const struct stz_speedscope_profile *profile)
{
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_span_event *events;
    STZ_TRY(STZ_NEW(&pool, events, profile->events.count));
    for (size_t i = 0; i < profile->events.count; i++) {
        events[i].frame = profile->events.items[i].frame;
        events[i].kind = profile->events.items[i].is_close ? STZ_SPAN_END : STZ_SPAN_BEGIN;
        STZ_TRY(scale_number(importer, "\"at\"", profile->event_times.items[i], &events[i].time));
    }
    importer->context.flags = profile->unit->is_time ? 0 : STZ_SAMPLE_NO_TIME;
    return stz_spans_visit_intervals(events, profile->events.count, &importer->visitor);
}

/* If `*text` starts with `prefix` and a number, consumes them and one space, and sets `*number`. */
static bool consume_numbered_prefix(const char **text, const char *prefix, uint64_t *number)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0 || !isdigit((unsigned char)(*text)[length]))
        return false;
    char *end;
    *number = strtoull(*text + length, &end, 0);
    *text = end + (*end == ' ');
    return true;
}

/* py-spy names a profile `Process 7 Thread 12 "encoder"`. Other profiles are numbered from 1. */
static struct stz_error *write_thread(struct importer *importer, const char *profile_name,
                                      size_t profile_index)
{
    const char *text = profile_name;
    uint64_t pid = 0, tid = 0;
    consume_numbered_prefix(&text, "Process ", &pid);
    bool has_tid = consume_numbered_prefix(&text, "Thread ", &tid);
    size_t length = strlen(text);
    struct stz_name name = {STZ_NAME_THREAD, .process = importer->builder.process,
                            .number = profile_index + 1, .text = profile_name};
    importer->context = (struct stz_context){0};
    if (has_tid && length >= 2 && text[0] == '"' && text[length - 1] == '"') {
        name.text = stz_pool_copy_string(&importer->pool, text + 1, length - 2);
        STZ_TRY(stz_check_allocation(name.text));
        name.number = tid;
        importer->context.pid = (uint32_t)pid;
    }
    importer->context.thread = name.number;
    return *name.text ? stz_writer_add_name(importer->job->writer, &name) : NULL;
}

static struct stz_error *write_profile(struct importer *importer, size_t index)
{
    const struct stz_speedscope_profile *profile = &importer->document.profiles.items[index];
    const struct stz_speedscope_unit *unit = profile->unit;
    struct stz_writer *writer = importer->job->writer;
    struct stz_value_type type = {unit->value_name, unit->value_unit,
                                  unit->is_time ? 0 : importer->decimals};
    if (!importer->value_type)
        STZ_TRY(stz_writer_add_note(
            writer, &(struct stz_note){importer->source, STZ_NOTE_DEFAULT_VALUE, 0, type.name}));
    STZ_TRY(stz_writer_add_value_type(writer, &type, &importer->value_type));
    importer->scale = unit->scale * powl(10, type.decimals);
    STZ_TRY(write_thread(importer, profile->name, index));
    STZ_TRY(write_stacks(importer, profile));
    return write_events(importer, profile);
}

/* Raises `*decimals` to the number of decimal places of the `count` `numbers`. */
static void update_decimals(const long double *numbers, size_t count, uint32_t *decimals)
{
    long double scale = powl(10, *decimals);
    for (size_t i = 0; i < count; i++) {
        while (*decimals < MAX_DECIMALS &&
               fabsl(numbers[i] - rintl(numbers[i] * scale) / scale) > ROUNDING_TOLERANCE) {
            scale *= 10;
            ++*decimals;
        }
    }
}

/* Includes `profile` in the `decimals` and the `min_time` of `importer`. */
static void prescan_profile(struct importer *importer, const struct stz_speedscope_profile *profile)
{
    if (!profile->unit->is_time) {
        update_decimals(profile->weights.items, profile->weights.count, &importer->decimals);
        update_decimals(profile->event_times.items, profile->events.count, &importer->decimals);
        return;
    }
    STZ_EACH (time, &profile->event_times)
        if (*time * profile->unit->scale < importer->min_time)
            importer->min_time = fmaxl(*time * profile->unit->scale, -STZ_MAX_SPAN_TIME);
}

static struct stz_error *write_process(struct importer *importer)
{
    struct stz_writer *writer = importer->job->writer;
    const char *exporter = importer->document.exporter;
    struct stz_source source = {exporter ? exporter : "speedscope"};
    STZ_TRY(stz_writer_add_source(writer, &source, &importer->source));
    struct stz_process process = {importer->source, .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    stz_id process_id;
    STZ_TRY(stz_writer_add_process(writer, &process, &process_id));
    stz_stack_builder_init(&importer->builder, writer, process_id, STZ_LINE_RANGE_SIZE);
    uint64_t *stack = stz_pool_resize(&importer->pool, NULL, STZ_MAX_STACK_DEPTH, sizeof *stack);
    STZ_TRY(stz_check_allocation(stack));
    importer->stack_end = stack + STZ_MAX_STACK_DEPTH;
    return STZ_NEW(&importer->pool, importer->frames, importer->document.frames.count);
}

struct stz_error *stz_speedscope_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {.job = job, .visitor = {write_interval, &importer}};
    struct stz_speedscope_document *document = &importer.document;
    STZ_AUTO(stz_error) *error = stz_speedscope_document_read(document, job->stream);
    if (error && error->code != STZ_ERROR_MALFORMED)
        return STZ_MOVE(error);
    if (!error && !document->profiles.count)
        return STZ_MALFORMED("at byte 0: \"profiles\" is missing or empty");
    importer.is_damaged = error != NULL;
    if (document->profiles.count && !STZ_LAST(&document->profiles).unit)
        document->profiles.count--;
    STZ_TRY(write_process(&importer));
    STZ_EACH (profile, &document->profiles)
        prescan_profile(&importer, profile);
    for (size_t i = 0; i < document->profiles.count; i++)
        STZ_TRY(
            stz_error_add_offset(write_profile(&importer, i), document->profiles.items[i].offset));
    if (importer.visitor.repair_count)
        STZ_TRY(stz_import_job_add_warning(job, importer.source, STZ_SPAN_REPAIR_WARNING,
                                           importer.visitor.repair_count));
    return stz_import_job_recover_samples(job, importer.sample_count, STZ_MOVE(error));
}
