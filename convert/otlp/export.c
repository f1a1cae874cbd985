/*
 * Writes one ProfilesData message in the layout of 1.10: the dictionary, and then one resource with
 * one scope, which has a profile for each value type.
 */
#include "convert/loss_notes.h"
#include "convert/otlp/export_dictionary.h"
#include "convert/otlp/otlp.h"
#include "convert/scaled_unit.h"
#include "util/limit_check.h"
#include "util/sort.h"
#include "util/text/unicode.h"

#define SCOPE_NAME "sampletrie"

/* What the Sample messages of one stack and context have in common. */
struct stack_group {
    size_t identity_start, identity_end; /* of its stack and attribute fields, in `identities` */
    size_t sample_start, sample_end;     /* in `sample_order` */
    uint64_t wall_origin;
    bool has_times;
};

struct cached_context {
    bool is_encoded;
    stz_byte_vector attributes; /* their indices, as varints */
};

struct exporter {
    struct stz_profile *profile;
    const struct stz_catalog *catalog;
    struct stz_stacks *stacks;
    const struct stz_stack_sample *samples;
    struct stz_otlp_dictionary_builder dictionary;
    struct stz_pool *pool;       /* that of `dictionary` */
    stz_u32_vector sample_order; /* by stack */
    STZ_VECTOR(struct stack_group) groups;
    STZ_VECTOR(struct cached_context) contexts; /* by stz_stack.context_index */
    stz_byte_vector identities;
    uint64_t first_time, last_time; /* Unix times of all samples; `last_time` is 0 without any */
    stz_byte_vector scope_group, profile_message, sample_message, values, times;
};

static void exporter_deinit(struct exporter *exporter)
{
    stz_otlp_dictionary_builder_deinit(&exporter->dictionary);
    stz_stacks_destroy(exporter->stacks);
}

/* A timestamp of 0 would mean unknown. */
static uint64_t get_unix_time(const struct stack_group *group, int64_t time)
{
    int64_t unix_time = (int64_t)(group->wall_origin + (uint64_t)time);
    return (uint64_t)STZ_MIN(STZ_MAX(unix_time, 1), STZ_MAX_TIME);
}

static struct stz_error *sort_samples(struct exporter *exporter)
{
    size_t count = stz_stacks_get_samples(exporter->stacks, &exporter->samples);
    STZ_SCOPED(stz_pool) pool = {0};
    stz_u32_vector stack_indices = {0};
    STZ_TRY(stz_value_check_limit("the number of samples", count, STZ_MAX_OTLP_SIZE));
    STZ_TRY(STZ_RESIZE(&pool, &stack_indices, count));
    for (size_t i = 0; i < count; i++)
        stack_indices.items[i] = (uint32_t)exporter->samples[i].stack_index;
    return stz_counting_sort_indices(exporter->pool, &stack_indices,
                                     stz_stacks_count(exporter->stacks), &exporter->sample_order);
}

/* Appends the stack and attribute fields for `stack` to `identities`. */
static struct stz_error *encode_identity(struct exporter *exporter, const struct stz_stack *stack)
{
    STZ_TRY(STZ_EXTEND(exporter->pool, &exporter->contexts, stack->context_index + 1));
    struct cached_context *context = &exporter->contexts.items[stack->context_index];
    if (!context->is_encoded)
        STZ_TRY(stz_otlp_dictionary_builder_add_context(&exporter->dictionary, stack->context,
                                                        &context->attributes));
    context->is_encoded = true;
    uint64_t fields[STZ_OTLP_SAMPLE_STACK + 1] = {0};
    STZ_TRY(stz_otlp_dictionary_builder_add_stack(&exporter->dictionary, stack,
                                                  &fields[STZ_OTLP_SAMPLE_STACK]));
    STZ_TRY(stz_wire_append_numbers(exporter->pool, &exporter->identities, fields,
                                    STZ_COUNT_OF(fields)));
    if (!context->attributes.count)
        return NULL;
    return stz_wire_append_message(exporter->pool, &exporter->identities,
                                   STZ_OTLP_SAMPLE_ATTRIBUTES, &context->attributes);
}

static struct stz_error *create_groups(struct exporter *exporter)
{
    const struct stz_catalog *catalog = exporter->catalog;
    size_t position = 0;
    exporter->first_time = UINT64_MAX;
    for (size_t i = 0; i < stz_stacks_count(exporter->stacks); i++) {
        struct stz_stack stack = stz_stacks_get(exporter->stacks, i);
        stz_id source = catalog->processes.rows[stack.context->process].source;
        struct stack_group group = {
            .identity_start = exporter->identities.count,
            .sample_start = position,
            .wall_origin = (uint64_t)catalog->sources.rows[source].wall_origin,
            .has_times = !(stack.context->flags & STZ_SAMPLE_NO_TIME),
        };
        STZ_TRY(encode_identity(exporter, &stack));
        STZ_TRY(stz_value_check_limit("the size of the stacks",
                                      exporter->dictionary.tables[STZ_OTLP_STACKS].keys.count,
                                      STZ_MAX_OTLP_SIZE));
        for (; position < exporter->sample_order.count; position++) {
            const struct stz_stack_sample *sample =
                &exporter->samples[exporter->sample_order.items[position]];
            if (sample->stack_index != i)
                break;
            uint64_t time = get_unix_time(&group, sample->time);
            if (group.has_times) {
                exporter->first_time = STZ_MIN(exporter->first_time, time);
                exporter->last_time = STZ_MAX(exporter->last_time, time);
            }
        }
        group.identity_end = exporter->identities.count;
        group.sample_end = position;
        STZ_TRY(STZ_PUSH(exporter->pool, &exporter->groups, group));
    }
    return NULL;
}

/* Encodes the nonzero amounts of one value in `group`. Those without times become one sum. */
static struct stz_error *encode_sample(struct exporter *exporter, const struct stack_group *group,
                                       size_t value_index)
{
    struct stz_pool *pool = exporter->pool;
    stz_byte_vector *values = &exporter->values, *times = &exporter->times;
    stz_byte_vector *message = &exporter->sample_message;
    values->count = times->count = message->count = 0;
    int64_t sum = 0;
    for (size_t i = group->sample_start; i < group->sample_end; i++) {
        uint32_t index = exporter->sample_order.items[i];
        int64_t amount = stz_stacks_get_sample_values(exporter->stacks, index)[value_index];
        sum += amount;
        if (!amount || !group->has_times)
            continue;
        uint64_t time = htole64(get_unix_time(group, exporter->samples[index].time));
        STZ_TRY(stz_wire_pack_varint(pool, values, (uint64_t)amount));
        STZ_TRY(STZ_APPEND(pool, times, &time, sizeof time));
    }
    if (sum && !group->has_times)
        STZ_TRY(stz_wire_pack_varint(pool, values, (uint64_t)sum));
    if (!values->count)
        return NULL;
    STZ_TRY(STZ_APPEND(pool, message, exporter->identities.items + group->identity_start,
                       group->identity_end - group->identity_start));
    STZ_TRY(stz_wire_append_message(pool, message, STZ_OTLP_SAMPLE_VALUES, values));
    if (times->count)
        STZ_TRY(stz_wire_append_message(pool, message, STZ_OTLP_SAMPLE_TIMES, times));
    return stz_wire_append_message(pool, &exporter->profile_message, STZ_OTLP_PROFILE_SAMPLES,
                                   message);
}

static struct stz_error *encode_value_type(struct exporter *exporter, uint32_t number,
                                           const char *name, const char *unit)
{
    uint64_t fields[STZ_OTLP_TYPE_UNIT + 1] = {0};
    struct stz_otlp_dictionary_builder *dictionary = &exporter->dictionary;
    STZ_TRY(stz_otlp_dictionary_builder_add_string(dictionary, name, &fields[STZ_OTLP_TYPE_NAME]));
    STZ_TRY(stz_otlp_dictionary_builder_add_string(dictionary, unit, &fields[STZ_OTLP_TYPE_UNIT]));
    stz_byte_vector message = {0};
    STZ_TRY(stz_wire_append_numbers(exporter->pool, &message, fields, STZ_COUNT_OF(fields)));
    return stz_wire_append_message(exporter->pool, &exporter->profile_message, number, &message);
}

/* Without sample times, the profile starts at the source's origin and has its stated duration. */
static struct stz_error *encode_time_and_period(struct exporter *exporter)
{
    const struct stz_catalog *catalog = exporter->catalog;
    const struct stz_source *source = &catalog->sources.rows[STZ_MIN(catalog->sources.count, 1)];
    uint64_t fields[STZ_OTLP_PROFILE_PERIOD + 1] = {0};
    uint64_t *duration = &fields[STZ_OTLP_PROFILE_DURATION];
    uint64_t time = exporter->last_time ? exporter->first_time : (uint64_t)source->wall_origin;
    for (size_t id = 1; id <= catalog->notes.count; id++)
        if (catalog->notes.rows[id].kind == STZ_NOTE_DURATION)
            *duration += catalog->notes.rows[id].count;
    if (exporter->last_time)
        *duration = exporter->last_time - exporter->first_time + 1; /* the end is exclusive */
    if (time)
        STZ_TRY(stz_wire_append_field(exporter->pool, &exporter->profile_message,
                                      STZ_OTLP_PROFILE_TIME, STZ_WIRE_FIXED64, time, NULL));
    if (*source->period_type) {
        fields[STZ_OTLP_PROFILE_PERIOD] = (uint64_t)source->period;
        STZ_TRY(encode_value_type(exporter, STZ_OTLP_PROFILE_PERIOD_TYPE, source->period_type,
                                  source->period_unit));
    }
    return stz_wire_append_numbers(exporter->pool, &exporter->profile_message, fields,
                                   STZ_COUNT_OF(fields));
}

static struct stz_error *encode_profile(struct exporter *exporter, struct stz_value_type type,
                                        size_t value_index)
{
    exporter->profile_message.count = 0;
    STZ_TRY(stz_value_type_format_scaled_unit(exporter->pool, &type));
    STZ_TRY(encode_value_type(exporter, STZ_OTLP_PROFILE_TYPE, type.name, type.unit));
    STZ_TRY(encode_time_and_period(exporter));
    STZ_EACH (group, &exporter->groups)
        STZ_TRY(encode_sample(exporter, group, value_index));
    return stz_wire_append_message(exporter->pool, &exporter->scope_group, STZ_OTLP_GROUP_MEMBERS,
                                   &exporter->profile_message);
}

/* Consumers show the first profile by default, so that is the selected value. */
static struct stz_error *encode_profiles(struct exporter *exporter)
{
    const struct stz_value_type *types;
    size_t count = stz_profile_values(exporter->profile, &types);
    size_t selected_index = 0;
    while (strcmp(types[selected_index].name, stz_profile_value(exporter->profile)->name) != 0)
        selected_index++;
    STZ_TRY(encode_profile(exporter, types[selected_index], selected_index));
    for (size_t i = 0; i < count; i++)
        if (i != selected_index)
            STZ_TRY(encode_profile(exporter, types[i], i));
    return NULL;
}

static struct stz_error *append_string(struct stz_pool *pool, stz_byte_vector *message,
                                       uint32_t number, const char *string)
{
    STZ_TRY(stz_check_allocation(string));
    STZ_TRY(stz_check_allocation(string = stz_utf8_sanitize_string(pool, string)));
    return stz_wire_append_field(pool, message, number, STZ_WIRE_BYTES, strlen(string), string);
}

/* OTLP has no comments, so warnings and losses become attributes of the scope. */
static struct stz_error *encode_scope(struct exporter *exporter)
{
    struct stz_pool *pool = exporter->pool;
    stz_byte_vector scope = {0}, pair = {0}, value = {0};
    stz_note_vector notes = {0};
    STZ_TRY(append_string(pool, &scope, STZ_OTLP_SCOPE_NAME, SCOPE_NAME));
    STZ_TRY(stz_reader_summarize_notes(stz_profile_reader(exporter->profile), pool, &notes));
    for (size_t i = 0; i < notes.count; i++) {
        const char *comment;
        STZ_TRY(stz_note_format_comment(&notes.items[i], pool, &comment));
        if (!comment)
            continue;
        pair.count = value.count = 0;
        STZ_TRY(append_string(pool, &pair, STZ_OTLP_PAIR_INLINE_KEY,
                              stz_pool_format_string(pool, STZ_OTLP_KEY_NOTE_PREFIX "%zu", i)));
        STZ_TRY(append_string(pool, &value, STZ_OTLP_VALUE_INLINE_STRING, comment));
        STZ_TRY(stz_wire_append_message(pool, &pair, STZ_OTLP_PAIR_VALUE, &value));
        STZ_TRY(stz_wire_append_message(pool, &scope, STZ_OTLP_SCOPE_ATTRIBUTES, &pair));
    }
    return stz_wire_append_message(pool, &exporter->scope_group, STZ_OTLP_GROUP_HEADER, &scope);
}

/* Writes the headers of the enclosing fields separately, so that nothing large is copied. */
static struct stz_error *write_message(struct exporter *exporter, struct stz_sink sink)
{
    stz_byte_vector dictionary = {0};
    const stz_byte_vector *scope_group = &exporter->scope_group;
    STZ_TRY(stz_otlp_dictionary_builder_encode(&exporter->dictionary, &dictionary));
    uint8_t headers[2 * STZ_MAX_FIELD_HEADER_SIZE];
    STZ_TRY(stz_value_check_limit("the size of the message",
                                  dictionary.count + scope_group->count + sizeof headers,
                                  STZ_MAX_OTLP_SIZE));
    uint8_t *end =
        stz_wire_write_header(headers, STZ_OTLP_DATA_DICTIONARY, STZ_WIRE_BYTES, dictionary.count);
    STZ_TRY(sink.write(sink.context, headers, (size_t)(end - headers)));
    STZ_TRY(sink.write(sink.context, dictionary.items, dictionary.count));
    size_t resource_group_size = 1 + stz_varint_get_size(scope_group->count) + scope_group->count;
    end = stz_wire_write_header(headers, STZ_OTLP_DATA_RESOURCE_PROFILES, STZ_WIRE_BYTES,
                                resource_group_size);
    end = stz_wire_write_header(end, STZ_OTLP_GROUP_MEMBERS, STZ_WIRE_BYTES, scope_group->count);
    STZ_TRY(sink.write(sink.context, headers, (size_t)(end - headers)));
    return sink.write(sink.context, scope_group->items, scope_group->count);
}

struct stz_error *stz_otlp_export(struct stz_profile *profile,
                                  const struct stz_export_options *options, struct stz_sink sink)
{
    (void)options;
    const struct stz_reader *reader = stz_profile_reader(profile);
    STZ_SCOPED(exporter)
    exporter = {profile, stz_reader_catalog(reader), .pool = &exporter.dictionary.pool};
    struct stz_stacks_options stacks_options = {.size = sizeof stacks_options,
                                                .by_context = true,
                                                .all_values = true,
                                                .list_samples = true};
    STZ_TRY(stz_stacks_create(profile, &stacks_options, &exporter.stacks));
    STZ_TRY(stz_otlp_dictionary_builder_init(&exporter.dictionary, reader, exporter.stacks));
    STZ_TRY(sort_samples(&exporter));
    STZ_TRY(create_groups(&exporter));
    STZ_TRY(encode_scope(&exporter));
    STZ_TRY(encode_profiles(&exporter));
    return write_message(&exporter, sink);
}
