/* The schema has no cycles, so the recursion is bounded by it and not by the input. */
#include "convert/otlp/import_json.h"

#include "convert/otlp/fields.h"
#include "convert/protobuf/wire.h"

#include <errno.h>
#include <stdlib.h>

/* A submessage's length is written later, as a varint that is padded to this size. */
enum { LENGTH_SIZE = 5 };

enum member_kind {
    INTEGER, /* a number, or a decimal string */
    FIXED64,
    BOOLEAN,
    DOUBLE,
    STRING,
    HEXADECIMAL,
    OBSOLETE, /* it becomes an empty field, by which the decoder recognizes an older layout */
    MESSAGE,
    CONTAINER, /* a message that is usable even if it is incomplete */
};

/* A list of members ends with a zeroed one. Any member can be an array. */
struct member {
    const char *name;
    uint32_t number;
    enum member_kind kind;
    const struct member *members;
};

static const struct member value_members[] = {
    {"stringValue", STZ_OTLP_VALUE_INLINE_STRING, STRING},
    {"boolValue", STZ_OTLP_VALUE_BOOLEAN, BOOLEAN},
    {"intValue", STZ_OTLP_VALUE_INTEGER},
    {"doubleValue", STZ_OTLP_VALUE_DOUBLE, DOUBLE},
    {"stringValueStrindex", STZ_OTLP_VALUE_STRING},
    {0},
};

static const struct member pair_members[] = {
    {"key", STZ_OTLP_PAIR_INLINE_KEY, STRING},
    {"value", STZ_OTLP_PAIR_VALUE, MESSAGE, value_members},
    {"keyStrindex", STZ_OTLP_PAIR_KEY},
    {0},
};

static const struct member attribute_members[] = {
    {"keyStrindex", STZ_OTLP_ATTRIBUTE_KEY},
    {"value", STZ_OTLP_ATTRIBUTE_VALUE, MESSAGE, value_members},
    {"unitStrindex", STZ_OTLP_ATTRIBUTE_UNIT},
    {0},
};

static const struct member mapping_members[] = {
    {"memoryStart", STZ_OTLP_MAPPING_START},
    {"fileOffset", STZ_OTLP_MAPPING_OFFSET},
    {"filenameStrindex", STZ_OTLP_MAPPING_PATH},
    {"attributeIndices", STZ_OTLP_MAPPING_ATTRIBUTES},
    {0},
};

static const struct member line_members[] = {
    {"functionIndex", STZ_OTLP_LINE_FUNCTION},
    {"line", STZ_OTLP_LINE_NUMBER},
    {"column", STZ_OTLP_LINE_COLUMN},
    {0},
};

static const struct member location_members[] = {
    {"mappingIndex", STZ_OTLP_LOCATION_MAPPING},
    {"address", STZ_OTLP_LOCATION_ADDRESS},
    {"lines", STZ_OTLP_LOCATION_LINES, MESSAGE, line_members},
    {"line", STZ_OTLP_LOCATION_LINES, MESSAGE, line_members}, /* 1.8 */
    {0},
};

static const struct member function_members[] = {
    {"nameStrindex", STZ_OTLP_FUNCTION_NAME},
    {"systemNameStrindex", STZ_OTLP_FUNCTION_SYSTEM_NAME},
    {"filenameStrindex", STZ_OTLP_FUNCTION_FILE},
    {"startLine", STZ_OTLP_FUNCTION_LINE},
    {0},
};

static const struct member link_members[] = {
    {"traceId", STZ_OTLP_LINK_TRACE, HEXADECIMAL},
    {"spanId", STZ_OTLP_LINK_SPAN, HEXADECIMAL},
    {0},
};

static const struct member stack_members[] = {{"locationIndices", STZ_OTLP_STACK_LOCATIONS}, {0}};

static const struct member dictionary_members[] = {
    {"mappingTable", STZ_OTLP_MAPPINGS, MESSAGE, mapping_members},
    {"locationTable", STZ_OTLP_LOCATIONS, MESSAGE, location_members},
    {"functionTable", STZ_OTLP_FUNCTIONS, MESSAGE, function_members},
    {"linkTable", STZ_OTLP_LINKS, MESSAGE, link_members},
    {"stringTable", STZ_OTLP_STRINGS, STRING},
    {"attributeTable", STZ_OTLP_ATTRIBUTES, MESSAGE, attribute_members},
    {"stackTable", STZ_OTLP_STACKS, MESSAGE, stack_members},
    {0},
};

static const struct member type_members[] = {
    {"typeStrindex", STZ_OTLP_TYPE_NAME},
    {"unitStrindex", STZ_OTLP_TYPE_UNIT},
    {0},
};

static const struct member sample_members[] = {
    {"stackIndex", STZ_OTLP_SAMPLE_STACK},
    {"attributeIndices", STZ_OTLP_SAMPLE_ATTRIBUTES},
    {"linkIndex", STZ_OTLP_SAMPLE_LINK},
    {"values", STZ_OTLP_SAMPLE_VALUES},
    {"timestampsUnixNano", STZ_OTLP_SAMPLE_TIMES, FIXED64},
    {0},
};

static const struct member profile_members[] = {
    {"sampleType", STZ_OTLP_PROFILE_TYPE, MESSAGE, type_members},
    {"samples", STZ_OTLP_PROFILE_SAMPLES, MESSAGE, sample_members},
    {"sample", STZ_OTLP_PROFILE_SAMPLES, MESSAGE, sample_members}, /* 1.8 */
    {"periodType", STZ_OTLP_PROFILE_PERIOD_TYPE, MESSAGE, type_members},
    {"period", STZ_OTLP_PROFILE_PERIOD},
    {"locationIndices", STZ_OTLP_PROFILE_TIME, OBSOLETE},
    {0},
};

static const struct member scope_members[] = {
    {"attributes", STZ_OTLP_SCOPE_ATTRIBUTES, MESSAGE, pair_members},
    {0},
};

static const struct member scope_group_members[] = {
    {"scope", STZ_OTLP_GROUP_HEADER, MESSAGE, scope_members},
    {"profiles", STZ_OTLP_GROUP_MEMBERS, CONTAINER, profile_members},
    {0},
};

static const struct member resource_members[] = {
    {"attributes", STZ_OTLP_RESOURCE_ATTRIBUTES, MESSAGE, pair_members},
    {0},
};

static const struct member resource_group_members[] = {
    {"resource", STZ_OTLP_GROUP_HEADER, MESSAGE, resource_members},
    {"scopeProfiles", STZ_OTLP_GROUP_MEMBERS, CONTAINER, scope_group_members},
    {0},
};

static const struct member data_members[] = {
    {"resourceProfiles", STZ_OTLP_DATA_RESOURCE_PROFILES, CONTAINER, resource_group_members},
    {"dictionary", STZ_OTLP_DATA_DICTIONARY, MESSAGE, dictionary_members},
    {0},
};

struct transcoder {
    struct stz_json_reader *json;
    struct stz_pool *pool;
    stz_byte_vector *output;
    bool has_sample_type; /* of the current profile; without it, an incomplete one is unusable */
};

static void append_field(struct transcoder *transcoder, uint32_t number, enum stz_wire_type type,
                         uint64_t value, const void *bytes)
{
    stz_json_set_error(transcoder->json, stz_wire_append_field(transcoder->pool, transcoder->output,
                                                               number, type, value, bytes));
    if (transcoder->output->count > STZ_MAX_OTLP_SIZE)
        stz_json_set_limit_error(transcoder->json, "the size of a message", STZ_MAX_OTLP_SIZE);
}

static void reject_string(struct stz_json_reader *json, const struct member *member,
                          const char *text, const char *expected)
{
    stz_json_set_error(json,
                       STZ_MALFORMED("at byte %" PRIu64 ": \"%s\" is \"%.40s\": expected %s",
                                     stz_json_get_offset(json), member->name, text, expected));
}

static uint64_t read_integer(struct stz_json_reader *json, const struct member *member)
{
    if (stz_json_peek_kind(json) != STZ_JSON_STRING)
        return (uint64_t)stz_json_read_integer(json, INT64_MIN, INT64_MAX);
    const char *text = stz_json_read_string(json);
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno || end == text || *end)
        reject_string(json, member, text, "a 64-bit integer");
    return value;
}

/* A double that is not finite is a string, which stays one. */
static void transcode_double(struct transcoder *transcoder, const struct member *member)
{
    if (stz_json_peek_kind(transcoder->json) == STZ_JSON_STRING) {
        const char *text = stz_json_read_string(transcoder->json);
        append_field(transcoder, STZ_OTLP_VALUE_INLINE_STRING, STZ_WIRE_BYTES, strlen(text), text);
        return;
    }
    double number = (double)stz_json_read_real(transcoder->json);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    append_field(transcoder, member->number, STZ_WIRE_FIXED64, bits, NULL);
}

static void transcode_hexadecimal(struct transcoder *transcoder, const struct member *member)
{
    const char *text = stz_json_read_string(transcoder->json);
    uint8_t bytes[STZ_OTLP_MAX_LINK_ID_SIZE];
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    if (text[length] || length % 2 || length > 2 * sizeof bytes) {
        reject_string(transcoder->json, member, text, "up to 16 bytes in hexadecimal");
        return;
    }
    for (size_t i = 0; i < length / 2; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    append_field(transcoder, member->number, STZ_WIRE_BYTES, length / 2, bytes);
}

static void transcode_scalar(struct transcoder *transcoder, const struct member *member)
{
    struct stz_json_reader *json = transcoder->json;
    if (member->kind == DOUBLE) {
        transcode_double(transcoder, member);
    } else if (member->kind == HEXADECIMAL) {
        transcode_hexadecimal(transcoder, member);
    } else if (member->kind == STRING) {
        const char *text = stz_json_read_string(json);
        append_field(transcoder, member->number, STZ_WIRE_BYTES, strlen(text), text);
    } else {
        uint64_t value =
            member->kind == BOOLEAN ? stz_json_read_boolean(json) : read_integer(json, member);
        append_field(transcoder, member->number,
                     member->kind == FIXED64 ? STZ_WIRE_FIXED64 : STZ_WIRE_VARINT, value, NULL);
    }
}

static void transcode_object(struct transcoder *transcoder, const struct member *members);

// NOLINTNEXTLINE(misc-no-recursion)
static void transcode_value(struct transcoder *transcoder, const struct member *member)
{
    if (!member->members) {
        transcode_scalar(transcoder, member);
        return;
    }
    stz_byte_vector *output = transcoder->output;
    size_t field_start = output->count;
    /* Its one-byte length and its content are the placeholder for the real length. */
    append_field(transcoder, member->number, STZ_WIRE_BYTES, LENGTH_SIZE - 1, "\0\0\0");
    if (transcoder->json->has_failed) {
        output->count = field_start;
        return;
    }
    size_t start = output->count;
    transcode_object(transcoder, member->members);
    size_t length = output->count - start;
    for (size_t i = 0; i < LENGTH_SIZE; i++)
        output->items[start - LENGTH_SIZE + i] =
            (uint8_t)((length >> 7 * i & 0x7f) | (i + 1 < LENGTH_SIZE ? 0x80 : 0));
    bool is_untyped = member->members == profile_members && !transcoder->has_sample_type;
    if (transcoder->json->has_failed && (member->kind != CONTAINER || is_untyped))
        output->count = field_start;
    if (member->members == profile_members || strcmp(member->name, "sampleType") == 0)
        transcoder->has_sample_type =
            member->members == type_members && output->count > field_start;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void transcode_object(struct transcoder *transcoder, const struct member *members)
{
    struct stz_json_reader *json = transcoder->json;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        const struct member *member = members;
        while (member->name && !stz_json_is_key(json, member->name))
            member++;
        if (!member->name)
            continue;
        if (member->kind == OBSOLETE) {
            append_field(transcoder, member->number, STZ_WIRE_BYTES, 0, NULL);
        } else if (stz_json_peek_kind(json) != STZ_JSON_ARRAY) {
            transcode_value(transcoder, member);
        } else {
            size_t count;
            const uint32_t *numbers = stz_json_enter_number_array(json, &count);
            if (count && member->kind > FIXED64)
                stz_json_set_error(
                    json, STZ_MALFORMED("at byte %" PRIu64
                                        ": \"%s\" has a number: expected objects or strings",
                                        stz_json_get_offset(json), member->name));
            for (size_t i = 0; i < count && !json->has_failed; i++)
                append_field(transcoder, member->number,
                             member->kind == FIXED64 ? STZ_WIRE_FIXED64 : STZ_WIRE_VARINT,
                             numbers[i], NULL);
            while (stz_json_next_element(json))
                transcode_value(transcoder, member);
        }
    }
}

void stz_otlp_transcode_json(struct stz_json_reader *json, struct stz_pool *pool,
                             stz_byte_vector *message)
{
    message->count = 0;
    transcode_object(&(struct transcoder){json, pool, message}, data_members);
}
