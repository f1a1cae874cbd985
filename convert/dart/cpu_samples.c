/* Decodes the samples of a CpuSamples response. */
#include "convert/dart/cpu_samples.h"

#define NANOSECONDS_PER_MICROSECOND 1000

void stz_dart_cpu_samples_init(struct stz_dart_cpu_samples *samples, struct stz_dart_writer *writer)
{
    *samples = (struct stz_dart_cpu_samples){.writer = writer};
    stz_dart_tables_init(&samples->tables);
}

void stz_dart_cpu_samples_deinit(struct stz_dart_cpu_samples *samples)
{
    stz_dart_tables_deinit(&samples->tables);
}

int64_t stz_dart_read_time(struct stz_json_reader *json)
{
    return NANOSECONDS_PER_MICROSECOND *
           stz_json_read_integer(json, 0, STZ_MAX_TIME / NANOSECONDS_PER_MICROSECOND);
}

void stz_dart_read_tag(struct stz_json_reader *json, struct stz_dart_writer *writer,
                       struct stz_dart_sample *sample)
{
    if (stz_json_is_key(json, "vmTag"))
        stz_json_set_error(json,
                           stz_dart_writer_intern_tag(writer, &writer->vm_tags,
                                                      stz_json_read_string(json), &sample->vm_tag));
    else if (stz_json_is_key(json, "userTag"))
        stz_json_set_error(json, stz_dart_writer_intern_tag(writer, &writer->user_tags,
                                                            stz_json_read_string(json),
                                                            &sample->user_tag));
}

/*
 * Returns whether the current member is named `key` and is true. Reads it only if it has that name.
 */
static bool read_flag(struct stz_json_reader *json, const char *key)
{
    return stz_json_is_key(json, key) && stz_json_read_boolean(json);
}

static struct stz_dart_pending_sample read_sample(struct stz_json_reader *json,
                                                  struct stz_dart_cpu_samples *samples)
{
    struct stz_dart_pending_sample pending = {.sample.flags = STZ_SAMPLE_NO_TIME};
    struct stz_dart_sample *sample = &pending.sample;
    stz_u32_vector *indices = &samples->indices;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "tid")) {
            sample->thread = (uint64_t)stz_json_read_integer(json, INT64_MIN, INT64_MAX);
        } else if (stz_json_is_key(json, "timestamp")) {
            sample->time = stz_dart_read_time(json);
            sample->flags &= ~(uint32_t)STZ_SAMPLE_NO_TIME;
        } else if (stz_json_is_key(json, "stack")) {
            pending.stack_start = indices->count;
            stz_json_read_stack_indices(json, &samples->writer->pool, indices);
            pending.stack_depth = indices->count - pending.stack_start;
        } else if (stz_json_is_key(json, "_codeStack")) {
            pending.code_start = indices->count;
            stz_json_read_stack_indices(json, &samples->writer->pool, indices);
            pending.code_depth = indices->count - pending.code_start;
        } else if (stz_json_is_key(json, "classId")) {
            sample->class_id = (uint64_t)stz_json_read_integer(json, 0, INT64_MAX);
            sample->flags |= STZ_SAMPLE_ALLOCATION;
        } else if (stz_json_is_key(json, "identityHashCode")) {
            sample->identity_hash = (uint32_t)stz_json_read_integer(json, INT64_MIN, INT64_MAX);
        } else if (read_flag(json, "truncated")) {
            sample->flags |= STZ_SAMPLE_TRUNCATED;
        } else if (read_flag(json, "runtimeEntryTag")) {
            sample->tag_class = STZ_TAG_RUNTIME_ENTRY;
        } else if (read_flag(json, "nativeEntryTag")) {
            sample->tag_class = STZ_TAG_NATIVE_ENTRY;
        } else {
            stz_dart_read_tag(json, samples->writer, sample);
        }
    }
    return pending;
}

struct stz_error *stz_dart_cpu_samples_flush(struct stz_dart_cpu_samples *samples)
{
    if (!samples->stacks) {
        STZ_TRY(stz_dart_writer_begin_process(samples->writer));
        STZ_TRY(STZ_RESERVE(&samples->writer->pool, &samples->indices, 1));
        STZ_TRY(stz_dart_stacks_create(&samples->tables, samples->writer, &samples->stacks));
    }
    const uint32_t *indices = samples->indices.items;
    size_t count = samples->pending_samples.count;
    samples->pending_samples.count = samples->indices.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct stz_dart_pending_sample *pending = &samples->pending_samples.items[i];
        struct stz_dart_indices functions = {indices + pending->stack_start, pending->stack_depth};
        struct stz_dart_indices codes = {indices + pending->code_start, pending->code_depth};
        STZ_TRY(stz_dart_writer_warn_if_wrapped(samples->writer, &pending->sample));
        STZ_TRY(stz_dart_stacks_add_sample(samples->stacks, &pending->sample, functions, codes));
    }
    return NULL;
}

void stz_dart_cpu_samples_read_array(struct stz_json_reader *json,
                                     struct stz_dart_cpu_samples *samples)
{
    struct stz_dart_writer *writer = samples->writer;
    bool can_write = samples->tables.has_functions && writer->pid && writer->period_ns;
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        struct stz_dart_pending_sample pending = read_sample(json, samples);
        if (json->has_failed)
            return;
        stz_json_set_error(json, STZ_PUSH(&writer->pool, &samples->pending_samples, pending));
        can_write = can_write && (samples->tables.has_codes || !pending.code_depth);
        if (can_write)
            stz_json_set_error(json, stz_dart_cpu_samples_flush(samples));
    }
}
