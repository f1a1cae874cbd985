/*
 * Detects OTLP, and splits a file into messages. It can be protobuf messages, JSON documents, or
 * the frames of the collector's file exporter: a big-endian length, and a message of either kind,
 * which can be compressed with zstd.
 */
#include "convert/otlp/import_json.h"
#include "convert/otlp/import_message.h"
#include "convert/otlp/otlp.h"
#include "util/limit_check.h"

#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
enum { LENGTH_PREFIX_SIZE = 4 };

/* ---- Detection ---- */

/* Only a dictionary has, as its first field, the empty entry 0 of a table. */
static bool starts_dictionary(struct stz_cursor content)
{
    enum { MAX_EMPTY_ENTRY_SIZE = 28 }; /* a link whose IDs are zero bytes */
    size_t entry_count = 0;
    bool has_empty_entry = false;
    for (struct stz_wire_field field; stz_wire_read_field(&content, &field); entry_count++) {
        if (field.number >= STZ_OTLP_TABLE_END || field.type != STZ_WIRE_BYTES ||
            (!entry_count && field.value > MAX_EMPTY_ENTRY_SIZE))
            return false;
        has_empty_entry |= !field.value;
    }
    return has_empty_entry && entry_count >= 3;
}

/* The other signals have the same groups, but no item whose first submessage has an integer. */
static bool starts_resource_group(struct stz_cursor content)
{
    for (struct stz_cursor scope, profile;
         stz_otlp_message_find_partial(&content, STZ_OTLP_GROUP_MEMBERS, &scope);) {
        if (!stz_otlp_message_find_partial(&scope, STZ_OTLP_GROUP_MEMBERS, &profile))
            continue;
        struct stz_otlp_fields fields, type;
        stz_error_destroy(stz_otlp_fields_read(profile, &fields));
        bool has_type = fields.content_mask >> STZ_OTLP_PROFILE_TYPE & 1;
        STZ_AUTO(stz_error) *error = stz_otlp_fields_read(
            fields.contents[has_type ? STZ_OTLP_PROFILE_TYPE : STZ_OTLP_PROFILE_SAMPLES], &type);
        return !error && type.number_mask >> STZ_OTLP_TYPE_NAME & 1 && !(type.number_mask >> 6);
    }
    return false;
}

static bool starts_message(struct stz_cursor prefix)
{
    struct stz_cursor content;
    uint64_t tag =
        stz_cursor_read_varint(&(struct stz_cursor){prefix.bytes, prefix.size, prefix.position});
    uint32_t number = (uint32_t)(tag >> STZ_WIRE_TYPE_BITS);
    if (tag != (number << STZ_WIRE_TYPE_BITS | STZ_WIRE_BYTES))
        return false;
    if (number == STZ_OTLP_DATA_DICTIONARY)
        return stz_otlp_message_find_partial(&prefix, number, &content) &&
               starts_dictionary(content);
    while (number == STZ_OTLP_DATA_RESOURCE_PROFILES &&
           stz_otlp_message_find_partial(&prefix, number, &content))
        if (starts_resource_group(content))
            return true;
    return false;
}

static bool starts_zstd_frame(struct stz_cursor content)
{
    const uint8_t *magic = stz_cursor_read_array(&content, strlen(ZSTD_MAGIC), 1);
    return magic && memcmp(magic, ZSTD_MAGIC, strlen(ZSTD_MAGIC)) == 0;
}

/* Consumes a length prefix and its frame from `window`. The result is shorter if it is truncated.
 */
static struct stz_cursor read_frame(struct stz_cursor *window, uint32_t *length)
{
    *length = __builtin_bswap32(stz_cursor_read_u32(window));
    return stz_cursor_read_slice(window, STZ_MIN(*length, stz_cursor_get_remaining(window)));
}

static bool starts_json(struct stz_cursor prefix)
{
    return !starts_message(prefix) && stz_json_detect_document_kind(prefix) == STZ_JSON_OBJECT;
}

static bool starts_any_encoding(struct stz_cursor prefix)
{
    if (!starts_json(prefix))
        return starts_message(prefix);
    STZ_SCOPED(stz_json_keys) keys;
    stz_json_keys_init(&keys);
    stz_error_destroy(stz_json_keys_scan_prefix(&keys, prefix, false));
    return stz_otlp_probe_json(&keys) >= STZ_PROBE_LIKELY;
}

enum stz_probe_score stz_otlp_probe(struct stz_cursor prefix)
{
    /* The tag of field 1 is a newline, so a message can look like JSON. */
    if (starts_message(prefix))
        return stz_json_detect_document_kind(prefix) ? STZ_PROBE_CERTAIN : STZ_PROBE_LIKELY;
    uint32_t length;
    struct stz_cursor frame = read_frame(&prefix, &length);
    if (!frame.size || length > STZ_MAX_OTLP_SIZE)
        return STZ_PROBE_NONE;
    /* zstd yields nothing before the end of a block, which can be beyond the prefix. */
    if (starts_zstd_frame(frame))
        return STZ_PROBE_POSSIBLE;
    return starts_any_encoding(frame) ? STZ_PROBE_LIKELY : STZ_PROBE_NONE;
}

enum stz_probe_score stz_otlp_probe_json(const struct stz_json_keys *keys)
{
    bool has_dictionary = stz_json_keys_contain(keys, "dictionary", STZ_JSON_OBJECT) &&
                          stz_json_keys_contain_nested(keys, "mappingTable");
    return has_dictionary || stz_json_keys_contain(keys, "resourceProfiles", STZ_JSON_ARRAY)
               ? STZ_PROBE_LIKELY
               : STZ_PROBE_NONE;
}

/* ---- Framing ---- */

static struct stz_error *import_json(struct stz_otlp_importer *importer, struct stz_stream *stream)
{
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_SCOPED(stz_pool) pool = {0};
    stz_byte_vector message = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, NULL));
    while (stz_json_peek_kind(&json) != STZ_JSON_NONE) {
        uint64_t offset = stz_json_get_offset(&json);
        stz_otlp_transcode_json(&json, &pool, &message);
        STZ_AUTO(stz_error) *error = stz_otlp_importer_add_message(
            importer, stz_cursor_from_bytes(message.items, message.count, 0), true);
        /* An incomplete document can lack its dictionary, which says nothing of its version. */
        if (error && !(json.has_failed && error->code == STZ_ERROR_UNSUPPORTED))
            return stz_error_add_offset(
                stz_error_add_context(STZ_MOVE(error), "in the document's protobuf encoding"),
                offset);
    }
    return stz_json_take_error(&json);
}

/*
 * Imports concatenated messages. Each has one dictionary, and a producer always writes it at the
 * same end.
 */
static struct stz_error *import_protobuf(struct stz_otlp_importer *importer,
                                         struct stz_cursor content)
{
    size_t start = content.position, dictionary_end = 0, field_start = start;
    bool is_dictionary_first = false;
    for (struct stz_cursor fields = content; stz_cursor_get_remaining(&fields);
         field_start = fields.position) {
        struct stz_wire_field field = {0};
        bool is_complete = stz_wire_read_field(&fields, &field);
        bool is_dictionary = field.number == STZ_OTLP_DATA_DICTIONARY;
        is_dictionary_first |= is_dictionary && field_start == content.position;
        if (dictionary_end && (is_dictionary || (!is_complete && !is_dictionary_first))) {
            size_t end = is_dictionary_first ? field_start : dictionary_end;
            struct stz_cursor message = {content.bytes + start, end - start, 0,
                                         content.origin + start};
            STZ_TRY(stz_otlp_importer_add_message(importer, message, false));
            start = end;
        }
        dictionary_end = is_dictionary ? fields.position : dictionary_end;
    }
    return stz_otlp_importer_add_message(
        importer,
        stz_cursor_from_bytes(content.bytes + start, content.size - start, content.origin + start),
        false);
}

/* Imports all of `stream`, which has no length prefixes. */
static struct stz_error *import_unframed(struct stz_otlp_importer *importer,
                                         struct stz_stream *stream)
{
    struct stz_cursor window;
    STZ_TRY(stz_stream_peek(stream, STZ_PROBE_SIZE, &window));
    if (starts_json(window))
        return import_json(importer, stream);
    STZ_TRY(stz_stream_peek(stream, (size_t)STZ_MAX_OTLP_SIZE + 1, &window));
    if (window.size > STZ_MAX_OTLP_SIZE)
        return stz_error_from_limit("the size of messages without lengths", STZ_MAX_OTLP_SIZE);
    return window.size ? import_protobuf(importer, window) : NULL;
}

/* Adds the decompressed size of `frame` to `*total_size`, which is limited as for a stream. */
static struct stz_error *import_frame(struct stz_otlp_importer *importer, struct stz_cursor frame,
                                      uint64_t *total_size)
{
    if (!starts_zstd_frame(frame) && !starts_json(frame))
        return stz_otlp_importer_add_message(importer, frame, false);
    STZ_AUTO(stz_stream) *stream = NULL;
    struct stz_cursor content;
    STZ_TRY(stz_stream_from_memory(frame.bytes, frame.size, &stream));
    STZ_TRY(stz_stream_peek(stream, (size_t)STZ_MAX_OTLP_SIZE + 1, &content));
    STZ_TRY(stz_value_check_limit("the decompressed size", *total_size += content.size,
                                  STZ_MAX_EXPANSION(frame.origin + frame.size)));
    STZ_TRY(stz_error_add_offset(
        stz_error_add_context(import_unframed(importer, stream), "in the message"), frame.origin));
    const struct stz_stream_damage *damage = stz_stream_get_damage(stream);
    return damage ? stz_cursor_create_error(&frame, damage->description) : NULL;
}

static struct stz_error *import_frames(struct stz_otlp_importer *importer,
                                       struct stz_stream *stream)
{
    for (uint64_t total_size = 0;;) {
        struct stz_cursor window;
        uint32_t length;
        STZ_TRY(stz_stream_peek(stream, LENGTH_PREFIX_SIZE, &window));
        if (!window.size)
            return NULL;
        read_frame(&window, &length);
        STZ_TRY(stz_cursor_check_overrun(&window, "a message's length"));
        STZ_TRY(stz_stream_peek(stream, LENGTH_PREFIX_SIZE + (size_t)length, &window));
        struct stz_cursor frame = read_frame(&window, &length);
        STZ_AUTO(stz_error) *error = import_frame(importer, frame, &total_size);
        bool is_input_error =
            !error || error->code == STZ_ERROR_MALFORMED || error->code == STZ_ERROR_UNSUPPORTED;
        if (frame.size < length && is_input_error)
            return STZ_MALFORMED("at byte %" PRIu64 ": the message is truncated: it has %zu bytes, "
                                 "expected %" PRIu32,
                                 frame.origin, frame.size, length);
        STZ_TRY(STZ_MOVE(error));
        stz_stream_consume(stream, window.position);
    }
}

struct stz_error *stz_otlp_import(struct stz_import_job *job)
{
    STZ_SCOPED(stz_otlp_importer) importer;
    STZ_TRY(stz_otlp_importer_init(&importer, job));
    struct stz_cursor prefix;
    STZ_TRY(stz_stream_peek(job->stream, STZ_PROBE_SIZE, &prefix));
    /* No tag is as small as the first byte of a length below 128 MiB. */
    bool is_framed = prefix.size && !starts_message(prefix) && !starts_json(prefix) &&
                     (prefix.bytes[0] < 1 << STZ_WIRE_TYPE_BITS || stz_otlp_probe(prefix));
    struct stz_error *error =
        is_framed ? import_frames(&importer, job->stream) : import_unframed(&importer, job->stream);
    STZ_TRY(stz_import_job_recover_samples(job, importer.sample_count, error));
    return importer.contexts.source ? NULL
                                    : STZ_MALFORMED("at byte 0: the file has no OTLP profile");
}
