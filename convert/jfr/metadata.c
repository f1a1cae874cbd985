/*
 * Parses a metadata event: a table of strings, and a tree of elements with attributes. The path to
 * a field's annotation is root, metadata, class, field, annotation.
 */
#include "convert/jfr/metadata.h"

#include "util/limit_check.h"

#include <stdlib.h>

enum { CLASS_DEPTH = 2, FIELD_DEPTH, ANNOTATION_DEPTH };
enum { EVENT_PREFIX_FIELD_COUNT = 3 }; /* the start time, the duration and a serial number */

struct named_number {
    const char *name;
    uint32_t number;
};

static const struct named_number type_kinds[] = {
    {"long", STZ_JFR_INTEGER},
    {"int", STZ_JFR_INTEGER},
    {"short", STZ_JFR_INTEGER},
    {"char", STZ_JFR_INTEGER},
    {"byte", STZ_JFR_BYTE},
    {"boolean", STZ_JFR_BYTE},
    {"float", STZ_JFR_FLOAT},
    {"double", STZ_JFR_DOUBLE},
    {"java.lang.String", STZ_JFR_STRING},
    {"jdk.ActiveSetting", STZ_JFR_ACTIVE_SETTING},
    {"jdk.JVMInformation", STZ_JFR_JVM_INFORMATION},
    {"jdk.DataLoss", STZ_JFR_DATA_LOSS},
    {"jdk.CPUTimeSamplesLost", STZ_JFR_SAMPLES_LOST},
    {"jdk.ExecutionSample", STZ_JFR_EXECUTION_SAMPLE},
    {"jdk.CPUTimeSample", STZ_JFR_CPU_TIME_SAMPLE},
    {"profiler.WallClockSample", STZ_JFR_WALL_CLOCK_SAMPLE},
    {"jdk.NativeMethodSample", STZ_JFR_NATIVE_METHOD_SAMPLE},
    {"jdk.JavaMonitorEnter", STZ_JFR_LOCK_WAIT},
    {"profiler.NativeLock", STZ_JFR_LOCK_WAIT},
    {"jdk.ThreadPark", STZ_JFR_THREAD_PARK},
    {"jdk.ObjectAllocationInNewTLAB", STZ_JFR_ALLOCATION_IN_NEW_TLAB},
    {"jdk.ObjectAllocationOutsideTLAB", STZ_JFR_ALLOCATION_OUTSIDE_TLAB},
    {"jdk.ObjectAllocationSample", STZ_JFR_ALLOCATION_SAMPLE},
    {"profiler.LiveObject", STZ_JFR_LIVE_OBJECT},
    {"profiler.Malloc", STZ_JFR_MALLOC},
    {"profiler.Free", STZ_JFR_FREE},
    {0},
};

/* Names that share a role belong to different types. Otherwise the first field has the role. */
static const struct named_number field_roles[] = {
    {"startTime", STZ_JFR_START_TIME},
    {"duration", STZ_JFR_DURATION},
    {"eventThread", STZ_JFR_THREAD},
    {"sampledThread", STZ_JFR_THREAD},
    {"stackTrace", STZ_JFR_STACK_TRACE},
    {"state", STZ_JFR_STATE},
    {"objectClass", STZ_JFR_CLASS},
    {"monitorClass", STZ_JFR_CLASS},
    {"parkedClass", STZ_JFR_CLASS},
    {"allocationSize", STZ_JFR_AMOUNT},
    {"weight", STZ_JFR_AMOUNT},
    {"size", STZ_JFR_AMOUNT},
    {"samples", STZ_JFR_AMOUNT},
    {"samplingPeriod", STZ_JFR_AMOUNT},
    {"lostSamples", STZ_JFR_AMOUNT},
    {"amount", STZ_JFR_AMOUNT},
    {"tlabSize", STZ_JFR_TLAB_SIZE},
    {"address", STZ_JFR_ADDRESS},
    {"id", STZ_JFR_ID},
    {"pid", STZ_JFR_ID},
    {"osThreadId", STZ_JFR_ID},
    {"name", STZ_JFR_NAME},
    {"osName", STZ_JFR_NAME},
    {"string", STZ_JFR_NAME},
    {"description", STZ_JFR_NAME},
    {"value", STZ_JFR_VALUE},
    {"javaThreadId", STZ_JFR_JAVA_ID},
    {"javaName", STZ_JFR_JAVA_NAME},
    {"truncated", STZ_JFR_TRUNCATED},
    {"frames", STZ_JFR_FRAMES},
    {"method", STZ_JFR_METHOD},
    {"lineNumber", STZ_JFR_LINE},
    {"type", STZ_JFR_TYPE},
    {"descriptor", STZ_JFR_DESCRIPTOR},
    {0},
};

/* The values of the annotation jdk.jfr.Timespan, other than TICKS. */
static const struct named_number time_scales[] = {
    {"NANOSECONDS", 1},
    {"MICROSECONDS", 1000},
    {"MILLISECONDS", 1000000},
    {"SECONDS", 1000000000},
    {0},
};

enum attribute { NAME, ID, CLASS, CONSTANT_POOL, DIMENSION, VALUE, ATTRIBUTE_COUNT };

static const char *const attribute_names[ATTRIBUTE_COUNT] = {
    "name", "id", "class", "constantPool", "dimension", "value",
};

struct element {
    const char *name;
    const char *attributes[ATTRIBUTE_COUNT]; /* "" if absent */
};

struct parser {
    struct stz_pool pool;
    struct stz_jfr_metadata *metadata;
    struct stz_cursor event;
    stz_jfr_text text;            /* the strings, each with its NUL */
    stz_u64_vector string_starts; /* in `text` */
    struct stz_jfr_type *type;    /* of the enclosing class element, or NULL */
    struct stz_jfr_field *field;  /* of the enclosing field element, or NULL */
};

static void parser_deinit(struct parser *parser)
{
    stz_pool_deinit(&parser->pool);
}

/* Returns the number of `name` in `table`, or 0. */
static uint32_t find_number(const struct named_number *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->number;
}

static struct stz_error *read_strings(struct parser *parser)
{
    for (uint64_t count = stz_jfr_read_integer(&parser->event); count; count--) {
        STZ_TRY(STZ_PUSH(&parser->pool, &parser->string_starts, parser->text.count));
        STZ_TRY(stz_jfr_append_string(&parser->event, &parser->pool, &parser->text));
        parser->text.count++;
    }
    return NULL;
}

static struct stz_error *read_string_reference(struct parser *parser, const char **string)
{
    uint64_t offset = stz_cursor_get_offset(&parser->event);
    uint64_t index = stz_jfr_read_integer(&parser->event);
    STZ_TRY(stz_cursor_check_overrun(&parser->event, "the metadata"));
    if (index >= parser->string_starts.count)
        return STZ_MALFORMED("at byte %" PRIu64 ": a string index in the metadata is %" PRIu64
                             ": expected less than %zu",
                             offset, index, parser->string_starts.count);
    *string = parser->text.items + parser->string_starts.items[index];
    return NULL;
}

static struct stz_error *read_element(struct parser *parser, struct element *element)
{
    for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
        element->attributes[i] = "";
    STZ_TRY(read_string_reference(parser, &element->name));
    for (uint64_t count = stz_jfr_read_integer(&parser->event); count; count--) {
        const char *key = "", *value = "";
        STZ_TRY(read_string_reference(parser, &key));
        STZ_TRY(read_string_reference(parser, &value));
        for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
            if (strcmp(key, attribute_names[i]) == 0)
                element->attributes[i] = value;
    }
    return NULL;
}

static struct stz_error *add_type(struct parser *parser, const struct element *element)
{
    struct stz_jfr_metadata *metadata = parser->metadata;
    uint64_t id = strtoull(element->attributes[ID], NULL, 10);
    uint32_t index;
    STZ_TRY(STZ_INTERN(&metadata->pool, &metadata->type_ids, &id, &index));
    STZ_TRY(stz_value_check_limit("the number of types", index + 1, STZ_MAX_JFR_TYPES));
    STZ_TRY(STZ_EXTEND(&metadata->pool, &metadata->types, index + 1));
    parser->type = &metadata->types.items[index];
    parser->type->kind = find_number(type_kinds, element->attributes[NAME]);
    parser->type->fields.count = 0; /* the last declaration of an ID applies */
    return NULL;
}

static struct stz_error *add_field(struct parser *parser, const struct element *element)
{
    struct stz_jfr_field field = {
        .type_id = strtoull(element->attributes[CLASS], NULL, 10),
        .role = find_number(field_roles, element->attributes[NAME]),
        .is_reference = strcmp(element->attributes[CONSTANT_POOL], "true") == 0,
        .is_array = strtoull(element->attributes[DIMENSION], NULL, 10) > 0,
    };
    STZ_TRY(STZ_PUSH(&parser->metadata->pool, &parser->type->fields, field));
    parser->field = &STZ_LAST(&parser->type->fields);
    return NULL;
}

static struct stz_error *apply_element(struct parser *parser, const struct element *element,
                                       size_t depth)
{
    if (depth <= CLASS_DEPTH)
        parser->type = NULL;
    if (depth <= FIELD_DEPTH)
        parser->field = NULL;
    if (depth == CLASS_DEPTH && strcmp(element->name, "class") == 0)
        return add_type(parser, element);
    if (depth == FIELD_DEPTH && parser->type && strcmp(element->name, "field") == 0)
        return add_field(parser, element);
    if (depth == ANNOTATION_DEPTH && parser->field && !parser->field->time_scale)
        parser->field->time_scale = find_number(time_scales, element->attributes[VALUE]);
    return NULL;
}

static struct stz_error *read_tree(struct parser *parser)
{
    uint64_t unread_counts[STZ_MAX_JFR_NESTING + 1] = {1}; /* of the elements at each depth */
    for (size_t depth = 0;;) {
        while (!unread_counts[depth])
            if (!depth--)
                return stz_cursor_check_overrun(&parser->event, "the metadata");
        STZ_TRY(stz_value_check_limit("the nesting of metadata", depth + 1, STZ_MAX_JFR_NESTING));
        unread_counts[depth]--;
        struct element element = {.name = ""};
        STZ_TRY(read_element(parser, &element));
        STZ_TRY(apply_element(parser, &element, depth));
        unread_counts[++depth] = stz_jfr_read_integer(&parser->event);
    }
}

static struct stz_error *link_fields(struct stz_jfr_metadata *metadata, struct stz_jfr_type *type)
{
    type->has_only_integers = type->fields.count && stz_jfr_type_is_struct(type);
    STZ_EACH (field, &type->fields) {
        field->type = stz_jfr_metadata_find_type(metadata, field->type_id);
        if (!field->type)
            return STZ_MALFORMED("a field's type is %" PRIu64 ": expected a declared type",
                                 field->type_id);
        field->is_integer = field->is_reference || field->type->kind == STZ_JFR_INTEGER;
        type->has_only_integers &= field->is_integer && !field->is_array;
        if (type->fields_by_role[field->role] || field->is_array != (field->role == STZ_JFR_FRAMES))
            field->role = STZ_JFR_UNUSED_FIELD;
        type->fields_by_role[field->role] = field;
    }
    return NULL;
}

void stz_jfr_metadata_deinit(struct stz_jfr_metadata *metadata)
{
    stz_pool_deinit(&metadata->pool);
    *metadata = (struct stz_jfr_metadata){0};
}

struct stz_error *stz_jfr_metadata_parse_event(struct stz_jfr_metadata *metadata,
                                               struct stz_cursor event)
{
    stz_jfr_skip_integers(&event, EVENT_PREFIX_FIELD_COUNT);
    size_t size = stz_cursor_get_remaining(&event);
    const uint8_t *source = event.bytes + event.position;
    /* Most chunks repeat the metadata of the previous one. */
    if (size && size == metadata->source.count &&
        memcmp(source, metadata->source.items, size) == 0) {
        STZ_EACH (type, &metadata->types) {
            if (type->constants.keys.count)
                stz_map_clear(&type->constants.keys);
            type->constants.positions.count = type->constants.results.count = 0;
        }
        return NULL;
    }

    stz_jfr_metadata_deinit(metadata);
    STZ_SCOPED(parser) parser = {.metadata = metadata, .event = event};
    STZ_TRY(read_strings(&parser));
    STZ_TRY(read_tree(&parser));
    STZ_EACH (type, &metadata->types)
        STZ_TRY(stz_error_add_offset(link_fields(metadata, type), stz_cursor_get_offset(&event)));
    return STZ_APPEND(&metadata->pool, &metadata->source, source, size);
}
