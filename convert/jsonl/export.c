/* Exports raw samples and frees as JSON lines. An optional field is omitted when it is zero. */
#include "convert/jsonl/frames.h"
#include "convert/jsonl/jsonl.h"
#include "convert/sample_attributes.h"
#include "util/text/json_writer.h"

#include <float.h>

struct exporter {
    struct stz_profile *profile;
    const struct stz_catalog *catalog;
    struct stz_json json;
    struct stz_jsonl_frames *frames;
    const char *value_keys[STZ_MAX_VALUE_TYPES + 1]; /* the JSON key of each value type, by ID */
};

static const struct {
    const char *key;
    enum stz_sample_flag flag;
} flag_keys[] = {
    {"exit_frame", STZ_SAMPLE_EXIT_FRAME},
    {"truncated", STZ_SAMPLE_TRUNCATED},
    {"allocation", STZ_SAMPLE_ALLOCATION},
    {"unwound", STZ_SAMPLE_UNWOUND},
};

static void write_nonzero_address(struct stz_json *json, const char *key, uint64_t address)
{
    if (address)
        stz_json_write_address(json, key, address);
}

/* Writes `number` as a JSON number if a double represents it exactly, and otherwise as a string. */
static void write_identifier(struct stz_json *json, const char *key, uint64_t number)
{
    if (number >> DBL_MANT_DIG)
        stz_json_write_address(json, key, number);
    else
        stz_json_write_unsigned(json, key, number);
}

/*
 * Writes `time` relative to the capture's start, on its own clock and, if known, since the epoch.
 */
static void write_times(struct exporter *exporter, stz_id process, int64_t time)
{
    const struct stz_catalog *catalog = exporter->catalog;
    stz_json_write_signed(&exporter->json, "time", time - catalog->time_origin);
    stz_json_write_quoted_amount(&exporter->json, "clock_time", time, 0);
    int64_t wall_clock_offset =
        catalog->sources.rows[catalog->processes.rows[process].source].wall_origin;
    if (wall_clock_offset && !__builtin_add_overflow(time, wall_clock_offset, &time))
        stz_json_write_quoted_amount(&exporter->json, "epoch_time", time, 0);
}

static void write_labels(struct exporter *exporter, stz_id first_label)
{
    const struct stz_label *labels = exporter->catalog->labels.rows;
    struct stz_json *json = &exporter->json;
    stz_json_begin_array(json, "labels");
    for (stz_id id = first_label; id; id = labels[id].next) {
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "key", labels[id].key);
        if (*labels[id].text) {
            stz_json_write_string(json, "text", labels[id].text);
        } else {
            stz_json_write_signed(json, "number", labels[id].number);
            stz_json_write_string(json, "unit", labels[id].unit);
        }
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

static void write_context(struct exporter *exporter, const struct stz_context *context)
{
    struct stz_sample_attribute attributes[STZ_MAX_SAMPLE_ATTRIBUTES];
    size_t count =
        stz_context_list_attributes(stz_profile_reader(exporter->profile), context, attributes);
    stz_json_write_unsigned(&exporter->json, "address_space", context->process);
    for (size_t i = 0; i < count; i++) {
        write_identifier(&exporter->json, attributes[i].number_key, attributes[i].number);
        if (attributes[i].name)
            stz_json_write_string(&exporter->json, attributes[i].key, attributes[i].name);
    }
    for (size_t i = 0; i < STZ_COUNT_OF(flag_keys); i++)
        if (context->flags & flag_keys[i].flag)
            stz_json_write_bool(&exporter->json, flag_keys[i].key, true);
    if (context->labels)
        write_labels(exporter, context->labels);
}

/* Writes the values of `sample`. One without a "samples" value counts as 1. */
static void write_values(struct exporter *exporter, const struct stz_sample *sample)
{
    bool has_sample_count = false;
    stz_json_begin_object(&exporter->json, "values");
    for (size_t i = 0; i < sample->value_count; i++) {
        const struct stz_value *value = &sample->values[i];
        const struct stz_value_type *type = &exporter->catalog->value_types.rows[value->type];
        stz_json_write_amount(&exporter->json, exporter->value_keys[value->type], value->amount,
                              type->decimals);
        has_sample_count |= strcmp(type->name, "samples") == 0;
    }
    if (!has_sample_count)
        stz_json_write_unsigned(&exporter->json, "samples", 1);
    stz_json_end_object(&exporter->json);
}

static void write_machine_state(struct stz_json *json, const struct stz_sample *sample)
{
    if (sample->context.flags & STZ_SAMPLE_HAS_CPU)
        stz_json_write_unsigned(json, "cpu", sample->cpu);
    if (sample->stack_word_count) {
        stz_json_begin_array(json, "stack_words");
        for (size_t i = 0; i < sample->stack_word_count; i++)
            stz_json_write_address(json, NULL, sample->stack_words[i]);
        stz_json_end_array(json);
    }
    write_nonzero_address(json, "pc_marker", sample->pc_marker);
    write_nonzero_address(json, "lr", sample->link_register);
    write_nonzero_address(json, "allocation_address", sample->allocation_address);
    if (sample->allocation_size)
        stz_json_write_unsigned(json, "allocation_size", sample->allocation_size);
    if (sample->allocation_serial)
        write_identifier(json, "allocation_serial", sample->allocation_serial);
}

/* Ends the line, and returns any error that the output has had. */
static struct stz_error *end_record(struct stz_json *json)
{
    stz_json_end_object(json);
    stz_json_end_line(json);
    return STZ_MOVE(json->out->error);
}

static struct stz_error *write_sample(void *context, const struct stz_sample *sample)
{
    struct exporter *exporter = context;
    stz_json_begin_object(&exporter->json, NULL);
    stz_json_write_string(&exporter->json, "type", "sample");
    if (!(sample->context.flags & STZ_SAMPLE_NO_TIME))
        write_times(exporter, sample->context.process, sample->time);
    write_context(exporter, &sample->context);
    write_values(exporter, sample);
    write_machine_state(&exporter->json, sample);
    STZ_TRY(stz_jsonl_frames_write_stack(exporter->frames, sample, &exporter->json));
    return end_record(&exporter->json);
}

static struct stz_error *write_free(void *context, const struct stz_free *record)
{
    struct exporter *exporter = context;
    stz_json_begin_object(&exporter->json, NULL);
    stz_json_write_string(&exporter->json, "type", "free");
    write_times(exporter, record->process, record->time);
    stz_json_write_unsigned(&exporter->json, "address_space", record->process);
    write_identifier(&exporter->json, "allocation_serial", record->serial);
    return end_record(&exporter->json);
}

/*
 * A value type's key is its name, plus its unit if an earlier type of that name has another unit.
 */
static struct stz_error *choose_value_keys(struct stz_pool *pool, struct exporter *exporter)
{
    const struct stz_value_type *types = exporter->catalog->value_types.rows;
    for (size_t id = 1; id <= exporter->catalog->value_types.count; id++) {
        size_t first_id = 1;
        while (strcmp(types[first_id].name, types[id].name) != 0)
            first_id++;
        exporter->value_keys[id] =
            strcmp(types[first_id].unit, types[id].unit) == 0
                ? types[id].name
                : stz_pool_format_string(pool, "%s (%s)", types[id].name, types[id].unit);
        STZ_TRY(stz_check_allocation(exporter->value_keys[id]));
    }
    return NULL;
}

struct stz_error *stz_jsonl_export(struct stz_profile *profile,
                                   const struct stz_export_options *options, struct stz_sink sink)
{
    (void)options;
    STZ_SCOPED(stz_output) out = {.sink = sink};
    STZ_SCOPED(stz_jsonl_frames) frames = {0};
    STZ_TRY(stz_jsonl_frames_init(&frames, profile));
    struct exporter exporter = {profile, frames.catalog, {&out}, &frames};
    STZ_SCOPED(stz_pool) pool = {0};
    STZ_TRY(choose_value_keys(&pool, &exporter));
    STZ_TRY(stz_profile_visit(profile, (struct stz_visitor){write_sample, write_free, &exporter}));
    return stz_output_flush(&out);
}
