/*
 * A profile has one value type, so a sample with several values is spread over several profiles.
 * Observations with the same time, context and stack are joined into one sample again.
 */
#include "convert/otlp/import_message.h"

#include "convert/loss_notes.h"
#include "convert/otlp/import_samples.h"
#include "convert/scaled_unit.h"
#include "convert/unix_clock.h"
#include "util/limit_check.h"

#define NO_TIME (-1)

struct profile {
    struct stz_cursor content;
    uint32_t resource; /* an index */
};

/* One value of a Sample message. */
struct observation {
    int64_t time; /* or NO_TIME */
    uint32_t context, stack;
    uint32_t ordinal; /* among the consecutive ones of its message that have the same time */
    stz_id type;
    int64_t amount;
};

struct message_importer {
    struct stz_pool pool;
    struct stz_otlp_importer *importer;
    struct stz_writer *writer;
    struct stz_error *damage; /* the first invalid field around the samples, or NULL */
    struct stz_otlp_dictionary dictionary;
    STZ_VECTOR(struct stz_cursor) resources, scopes;
    STZ_VECTOR(struct profile) profiles;
    enum stz_otlp_layout layout;
    struct stz_otlp_sample sample;
    STZ_VECTOR(struct stz_otlp_context) resource_contexts; /* by resource */
    struct stz_map context_keys;                  /* a sample's attributes, link and resource */
    STZ_VECTOR(struct stz_otlp_context) contexts; /* by index in `context_keys` */
    STZ_VECTOR(struct observation) observations;
    uint64_t samples_types; /* bit n is set if the type with ID n + 1 is named "samples" */
};

static void message_importer_deinit(struct message_importer *state)
{
    stz_pool_deinit(&state->sample.pool);
    stz_otlp_dictionary_deinit(&state->dictionary);
    stz_error_destroy(state->damage);
    stz_pool_deinit(&state->pool);
}

struct stz_error *stz_otlp_importer_init(struct stz_otlp_importer *importer,
                                         struct stz_import_job *job)
{
    *importer = (struct stz_otlp_importer){job, {job->writer}, {job->writer}};
    return stz_exact_stack_init(&importer->stack, &importer->pool);
}

void stz_otlp_importer_deinit(struct stz_otlp_importer *importer)
{
    stz_otlp_context_importer_deinit(&importer->contexts);
    stz_otlp_location_importer_deinit(&importer->locations);
    stz_pool_deinit(&importer->pool);
}

/* ---- Structure ---- */

/* Like stz_otlp_fields_read, but records an error as the damage. Returns whether there is none. */
static bool read_partial_fields(struct message_importer *state, struct stz_cursor message,
                                struct stz_otlp_fields *fields)
{
    struct stz_error *error = stz_otlp_fields_read(message, fields);
    if (!error)
        return true;
    if (state->damage)
        stz_error_destroy(error);
    else
        state->damage = error;
    return false;
}

static struct stz_error *check_version(const struct stz_otlp_fields *profile, bool has_dictionary,
                                       uint64_t offset)
{
    if (has_dictionary && !(profile->content_mask >> STZ_OTLP_PROFILE_TIME & 1))
        return NULL;
    return stz_error_create(STZ_ERROR_UNSUPPORTED,
                            "at byte %" PRIu64 ": the profile has %s, as in OTLP before 1.8: "
                            "expected the layout of 1.8 to 1.11",
                            offset, has_dictionary ? "a list of locations" : "no dictionary");
}

static struct stz_error *list_scope(struct message_importer *state, struct stz_cursor scope,
                                    bool has_dictionary)
{
    struct stz_otlp_fields fields;
    read_partial_fields(state, scope, &fields);
    STZ_TRY(STZ_PUSH(&state->pool, &state->scopes, fields.contents[STZ_OTLP_GROUP_HEADER]));
    struct profile profile = {.resource = (uint32_t)state->resources.count - 1};
    while (stz_otlp_message_find_partial(&scope, STZ_OTLP_GROUP_MEMBERS, &profile.content)) {
        bool is_complete = read_partial_fields(state, profile.content, &fields) && !scope.overrun;
        STZ_TRY(check_version(&fields, has_dictionary, stz_cursor_get_offset(&profile.content)));
        /* Some producers write the type after the samples. */
        if (is_complete || fields.content_mask >> STZ_OTLP_PROFILE_TYPE & 1)
            STZ_TRY(STZ_PUSH(&state->pool, &state->profiles, profile));
        STZ_TRY(stz_value_check_limit("the number of profiles in a message", state->profiles.count,
                                      STZ_MAX_OTLP_PROFILES));
    }
    return NULL;
}

static struct stz_error *list_profiles(struct message_importer *state, struct stz_cursor message)
{
    struct stz_otlp_fields fields;
    bool is_complete = read_partial_fields(state, message, &fields);
    bool has_dictionary = fields.content_mask >> STZ_OTLP_DATA_DICTIONARY & 1;
    if (!is_complete && !has_dictionary)
        return STZ_MOVE(state->damage);
    STZ_TRY(
        stz_otlp_dictionary_init(&state->dictionary, fields.contents[STZ_OTLP_DATA_DICTIONARY]));
    for (struct stz_cursor group;
         stz_otlp_message_find_partial(&message, STZ_OTLP_DATA_RESOURCE_PROFILES, &group);) {
        read_partial_fields(state, group, &fields);
        STZ_TRY(STZ_PUSH(&state->pool, &state->resources, fields.contents[STZ_OTLP_GROUP_HEADER]));
        for (struct stz_cursor scope;
             state->scopes.count <= STZ_MAX_OTLP_PROFILES &&
             stz_otlp_message_find_partial(&group, STZ_OTLP_GROUP_MEMBERS, &scope);)
            STZ_TRY(list_scope(state, scope, has_dictionary));
        if (STZ_MAX(state->resources.count, state->scopes.count) > STZ_MAX_OTLP_PROFILES)
            return stz_error_from_limit("the number of resources or scopes in a message",
                                        STZ_MAX_OTLP_PROFILES);
    }
    return NULL;
}

/* Returns how many samples precede the first that is invalid in `layout`, or SIZE_MAX. */
static size_t count_valid_samples(struct message_importer *state, enum stz_otlp_layout layout)
{
    size_t count = 0;
    STZ_EACH (profile, &state->profiles) {
        for (struct stz_cursor content = profile->content, sample;
             stz_otlp_message_find_next(&content, STZ_OTLP_PROFILE_SAMPLES, &sample); count++) {
            STZ_AUTO(stz_error) *error =
                stz_otlp_sample_read(&state->sample, sample, layout, &state->dictionary);
            if (error)
                return count;
        }
    }
    return SIZE_MAX;
}

/* If the samples are valid in both layouts, the previous message's applies, or else the new. */
static void select_layout(struct message_importer *state)
{
    bool *is_old = &state->importer->has_old_layout;
    const enum stz_otlp_layout layouts[] = {STZ_OTLP_LAYOUT_1_10, STZ_OTLP_LAYOUT_1_8};
    size_t count = count_valid_samples(state, layouts[*is_old]);
    if (count != SIZE_MAX && count_valid_samples(state, layouts[!*is_old]) > count)
        *is_old = !*is_old;
    state->layout = layouts[*is_old];
}

/* ---- Headers ---- */

static struct stz_error *read_value_type(struct message_importer *state, struct stz_cursor content,
                                         struct stz_value_type *type)
{
    struct stz_otlp_fields fields;
    STZ_TRY(stz_otlp_fields_read(content, &fields));
    *type = (struct stz_value_type){"", ""};
    STZ_TRY(stz_otlp_dictionary_get_string(&state->dictionary, fields.numbers[STZ_OTLP_TYPE_NAME],
                                           &type->name));
    return stz_otlp_dictionary_get_string(&state->dictionary, fields.numbers[STZ_OTLP_TYPE_UNIT],
                                          &type->unit);
}

/* The file's first profile has the period and the default value. */
static struct stz_error *add_source(struct message_importer *state,
                                    const struct stz_otlp_fields *profile, const char *default_name)
{
    struct stz_value_type period_type;
    STZ_TRY(read_value_type(state, profile->contents[STZ_OTLP_PROFILE_PERIOD_TYPE], &period_type));
    struct stz_source source = stz_unix_clock_make_source("OTLP");
    source.period = (int64_t)profile->numbers[STZ_OTLP_PROFILE_PERIOD];
    source.period_type = period_type.name;
    source.period_unit = period_type.unit;
    stz_id *id = &state->importer->contexts.source;
    STZ_TRY(stz_writer_add_source(state->writer, &source, id));
    return stz_writer_add_note(
        state->writer, &(struct stz_note){*id, STZ_NOTE_DEFAULT_VALUE, .text = default_name});
}

static struct stz_error *add_value_type(struct message_importer *state, struct stz_cursor profile,
                                        stz_id *id)
{
    static const char *const renamings[][2] = {{"", "samples"},
                                               {"allocated_space", "alloc_space"},
                                               {"allocated_objects", "alloc_objects"}};
    struct stz_otlp_fields fields;
    struct stz_value_type type;
    read_partial_fields(state, profile, &fields);
    STZ_TRY(read_value_type(state, fields.contents[STZ_OTLP_PROFILE_TYPE], &type));
    STZ_TRY(stz_value_type_parse_scaled_unit(&state->pool, &type));
    for (size_t i = 0; i < STZ_COUNT_OF(renamings); i++)
        if (strcmp(type.name, renamings[i][0]) == 0)
            type.name = renamings[i][1];
    STZ_TRY(stz_writer_add_value_type(state->writer, &type, id));
    if (strcmp(type.name, "samples") == 0)
        state->samples_types |= UINT64_C(1) << (*id - 1);
    return state->importer->contexts.source ? NULL : add_source(state, &fields, type.name);
}

static struct stz_error *convert_resources(struct message_importer *state)
{
    STZ_EACH (resource, &state->resources) {
        struct stz_otlp_context context = {0};
        for (struct stz_cursor pair;
             stz_otlp_message_find_next(resource, STZ_OTLP_RESOURCE_ATTRIBUTES, &pair);) {
            struct stz_label label;
            STZ_TRY(stz_otlp_dictionary_read_pair(&state->dictionary, pair, &label));
            STZ_TRY(stz_otlp_context_importer_add_attribute(&state->importer->contexts, label,
                                                            &context));
        }
        STZ_TRY(stz_cursor_check_overrun(resource, "a resource's attribute"));
        STZ_TRY(STZ_PUSH(&state->pool, &state->resource_contexts, context));
    }
    return NULL;
}

static struct stz_error *write_notes(struct message_importer *state)
{
    stz_id source = state->importer->contexts.source;
    STZ_EACH (scope, &state->scopes) {
        for (struct stz_cursor pair;
             source && stz_otlp_message_find_next(scope, STZ_OTLP_SCOPE_ATTRIBUTES, &pair);) {
            struct stz_label label;
            STZ_TRY(stz_otlp_dictionary_read_pair(&state->dictionary, pair, &label));
            struct stz_note note = stz_note_from_comment(source, label.text);
            if (strncmp(label.key, STZ_OTLP_KEY_NOTE_PREFIX, strlen(STZ_OTLP_KEY_NOTE_PREFIX)) == 0)
                STZ_TRY(stz_writer_add_note(state->writer, &note));
        }
    }
    return NULL;
}

/* ---- Samples ---- */

/* Stores in `*index` the context of the current sample, whose first time is `time`. */
static struct stz_error *intern_context(struct message_importer *state, uint32_t resource,
                                        int64_t time, uint32_t *index)
{
    struct stz_otlp_context_importer *contexts = &state->importer->contexts;
    struct stz_otlp_sample *sample = &state->sample;
    stz_u64_vector *key = &sample->attributes;
    size_t attribute_count = key->count;
    STZ_TRY(STZ_PUSH(&sample->pool, key, sample->link << 32 | resource));
    STZ_TRY(stz_map_intern_bytes(&state->pool, &state->context_keys, key->items,
                                 key->count * sizeof *key->items, index));
    if (*index < state->contexts.count)
        return NULL;
    struct stz_otlp_context context = state->resource_contexts.items[resource];
    STZ_TRY(
        stz_otlp_context_importer_add_link(contexts, &state->dictionary, sample->link, &context));
    for (size_t i = attribute_count; i-- > 0;) {
        struct stz_label label;
        STZ_TRY(stz_otlp_dictionary_get_attribute(&state->dictionary, key->items[i], &label));
        STZ_TRY(stz_otlp_context_importer_add_attribute(contexts, label, &context));
    }
    STZ_TRY(stz_otlp_context_importer_finish_context(contexts, STZ_MAX(time, 0), &context));
    return STZ_PUSH(&state->pool, &state->contexts, context);
}

static struct stz_error *add_observations(struct message_importer *state, struct stz_cursor message,
                                          uint32_t resource, stz_id type)
{
    const struct stz_otlp_sample *sample = &state->sample;
    STZ_TRY(stz_otlp_sample_read(&state->sample, message, state->layout, &state->dictionary));
    size_t count = STZ_MAX(sample->values.count, sample->times.count);
    STZ_TRY(stz_value_check_limit("the number of values in a message",
                                  state->observations.count + count, STZ_MAX_OTLP_OBSERVATIONS));
    struct observation observation = {.stack = (uint32_t)sample->stack, .type = type};
    for (size_t i = 0; i < count; i++) {
        int64_t time = NO_TIME;
        if (sample->times.count && sample->times.items[i])
            STZ_TRY(stz_error_add_offset(
                stz_unix_clock_convert_time((int64_t)sample->times.items[i], &time),
                stz_cursor_get_offset(&message)));
        if (i == 0)
            STZ_TRY(intern_context(state, resource, time, &observation.context));
        observation.ordinal = i && time == observation.time ? observation.ordinal + 1 : 0;
        observation.time = time;
        observation.amount = sample->values.count ? (int64_t)sample->values.items[i] : 1;
        STZ_TRY(STZ_PUSH(&state->pool, &state->observations, observation));
    }
    return NULL;
}

static struct stz_error *collect_observations(struct message_importer *state)
{
    STZ_EACH (profile, &state->profiles) {
        stz_id type;
        STZ_TRY(add_value_type(state, profile->content, &type));
        for (struct stz_cursor sample;
             stz_otlp_message_find_next(&profile->content, STZ_OTLP_PROFILE_SAMPLES, &sample);)
            STZ_TRY(add_observations(state, sample, profile->resource, type));
    }
    return NULL;
}

/* Compares the samples that two observations belong to. */
static int compare_identities(const struct observation *a, const struct observation *b)
{
    if (a->time != b->time)
        return STZ_COMPARE(a->time, b->time);
    if (a->context != b->context)
        return STZ_COMPARE(a->context, b->context);
    return a->stack != b->stack ? STZ_COMPARE(a->stack, b->stack)
                                : STZ_COMPARE(a->ordinal, b->ordinal);
}

static int compare_observations(const void *left, const void *right)
{
    const struct observation *a = left, *b = right;
    int order = compare_identities(a, b);
    if (order)
        return order;
    return a->type != b->type ? STZ_COMPARE(a->type, b->type) : STZ_COMPARE(a->amount, b->amount);
}

/* Writes the sample that has the `count` observations at `group`, whose types are distinct. */
static struct stz_error *write_sample(struct message_importer *state,
                                      const struct observation *group, size_t count)
{
    struct stz_otlp_importer *importer = state->importer;
    const struct stz_otlp_context *context = &state->contexts.items[group->context];
    STZ_TRY(stz_otlp_location_importer_convert_stack(&importer->locations, &state->dictionary,
                                                     group->stack, context->context.process));
    struct stz_value values[STZ_MAX_VALUE_TYPES];
    bool is_count_missing = state->samples_types;
    for (size_t i = 0; i < count; i++) {
        values[i] = (struct stz_value){group[i].type, group[i].amount};
        is_count_missing &= !(state->samples_types >> (group[i].type - 1) & 1);
    }
    if (is_count_missing) /* it would count as 1 */
        values[count++] = (struct stz_value){(stz_id)__builtin_ctzll(state->samples_types) + 1};
    struct stz_sample sample = {
        .context = context->context,
        .time = STZ_MAX(group->time, 0),
        .cpu = context->cpu,
        .pcs = importer->locations.stack.items,
        .pc_kinds = importer->stack.kinds,
        .depth = importer->locations.stack.count,
        .values = values,
        .value_count = count,
    };
    sample.context.flags |= STZ_SAMPLE_UNWOUND | (group->time == NO_TIME ? STZ_SAMPLE_NO_TIME : 0);
    STZ_TRY(stz_writer_add_sample(state->writer, &sample));
    importer->sample_count++;
    return NULL;
}

static struct stz_error *write_samples(struct message_importer *state)
{
    STZ_QSORT(&state->observations, compare_observations);
    const struct observation *items = state->observations.items;
    for (size_t start = 0, end = 1; start < state->observations.count; start = end++) {
        while (end < state->observations.count && items[end].type != items[end - 1].type &&
               compare_identities(&items[start], &items[end]) == 0)
            end++;
        STZ_TRY(write_sample(state, &items[start], end - start));
    }
    return NULL;
}

struct stz_error *stz_otlp_importer_add_message(struct stz_otlp_importer *importer,
                                                struct stz_cursor message, bool is_transcoded)
{
    STZ_SCOPED(message_importer) state = {.importer = importer, .writer = importer->job->writer};
    STZ_TRY(stz_value_check_limit("the size of a message", message.size, STZ_MAX_OTLP_SIZE));
    STZ_TRY(list_profiles(&state, message));
    if (!is_transcoded)
        select_layout(&state);
    STZ_TRY(convert_resources(&state));
    STZ_AUTO(stz_error) *error = collect_observations(&state);
    if (error && error->code != STZ_ERROR_MALFORMED)
        return STZ_MOVE(error);
    STZ_TRY(write_samples(&state));
    STZ_TRY(write_notes(&state));
    return error ? STZ_MOVE(error) : STZ_MOVE(state.damage);
}
