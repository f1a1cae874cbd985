/*
 * Reads a chunk's header and bytes, and locates its metadata and checkpoints. It walks the events
 * instead of following the header's offsets, which a killed process leaves unset.
 */
#include "convert/jfr/chunk.h"

#include "util/limit_check.h"

#define NS_PER_SECOND 1000000000

enum { HEADER_SIZE = 68, MAX_MAJOR_VERSION = 2, COMPRESSED_INTEGERS_FLAG = 1 };

/* The fields of a header that struct stz_jfr_chunk does not keep. */
struct header {
    uint64_t size, metadata_position;
    bool is_finished;
};

void stz_jfr_chunk_deinit(struct stz_jfr_chunk *chunk)
{
    stz_error_destroy(chunk->damage);
    stz_jfr_metadata_deinit(&chunk->metadata);
    stz_pool_deinit(&chunk->pool);
}

static uint64_t read_big_endian(struct stz_cursor *cursor, size_t size)
{
    return __builtin_bswap64(stz_cursor_read_unsigned(cursor, size)) >> (64 - 8 * size);
}

static struct stz_error *check_signature(struct stz_cursor *cursor)
{
    uint64_t magic = read_big_endian(cursor, sizeof STZ_JFR_MAGIC);
    uint64_t major = read_big_endian(cursor, 2), minor = read_big_endian(cursor, 2);
    STZ_TRY(stz_cursor_check_overrun(cursor, "a chunk header"));
    if (memcmp(cursor->bytes, STZ_JFR_MAGIC, sizeof STZ_JFR_MAGIC) != 0)
        return STZ_MALFORMED("at byte %" PRIu64 ": a chunk's magic number is 0x%08" PRIx64
                             ": expected \"FLR\\0\"",
                             cursor->origin, magic);
    if (major >= 1 && major <= MAX_MAJOR_VERSION)
        return NULL;
    return stz_error_create(STZ_ERROR_UNSUPPORTED,
                            "at byte %" PRIu64 ": the format is JFR %" PRIu64 ".%" PRIu64
                            "%s: expected JFR 1 or 2, which OpenJDK and async-profiler write",
                            cursor->origin, major, minor,
                            major ? "" : ", from Oracle JDK 7 or 8 (JDK Mission Control opens it)");
}

static struct stz_error *read_header(struct stz_jfr_chunk *chunk, const struct stz_input *input,
                                     uint64_t offset, struct header *header)
{
    uint8_t bytes[HEADER_SIZE];
    size_t size = (size_t)STZ_MIN(input->size - offset, sizeof bytes);
    if (size)
        STZ_TRY(input->read(input->context, offset, bytes, size));
    struct stz_cursor cursor = stz_cursor_from_bytes(bytes, size, offset);
    STZ_TRY(check_signature(&cursor));
    header->size = read_big_endian(&cursor, 8);
    read_big_endian(&cursor, 8); /* the position of the last checkpoint */
    header->metadata_position = read_big_endian(&cursor, 8);
    chunk->start_time = (int64_t)read_big_endian(&cursor, 8);
    read_big_endian(&cursor, 8); /* the duration */
    chunk->start_ticks = read_big_endian(&cursor, 8);
    chunk->ticks_per_second = read_big_endian(&cursor, 8);
    header->is_finished = read_big_endian(&cursor, 1) == 0 && header->size >= HEADER_SIZE;
    uint64_t flags = read_big_endian(&cursor, 3);
    STZ_TRY(stz_cursor_check_overrun(&cursor, "a chunk header"));
    if (!chunk->ticks_per_second || chunk->ticks_per_second > INT64_MAX)
        return STZ_MALFORMED("at byte %" PRIu64 ": a chunk has %" PRId64
                             " ticks per second: expected at least 1",
                             offset, (int64_t)chunk->ticks_per_second);
    if (!(flags & COMPRESSED_INTEGERS_FLAG))
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "at byte %" PRIu64 ": a chunk's flags are 0x%" PRIx64
                                ": expected bit 0, for compressed integers",
                                offset, flags);
    return NULL;
}

static struct stz_error *read_bytes(struct stz_jfr_chunk *chunk, const struct stz_input *input,
                                    uint64_t offset, const struct header *header)
{
    uint64_t size = input->size - offset;
    if (header->size > size)
        chunk->damage = STZ_MALFORMED("at byte %" PRIu64 ": the chunk is truncated: it has %" PRIu64
                                      " bytes, expected %" PRIu64,
                                      offset, size, header->size);
    else if (!header->is_finished)
        chunk->damage =
            STZ_MALFORMED("at byte %" PRIu64 ": the recorder did not finish the chunk", offset);
    if (header->size >= HEADER_SIZE)
        size = STZ_MIN(size, header->size);
    STZ_TRY(stz_value_check_limit("the size of a chunk", size, STZ_MAX_JFR_CHUNK_SIZE));
    STZ_TRY(STZ_RESIZE(&chunk->pool, &chunk->buffer, size + STZ_JFR_MAX_INTEGER_SIZE));
    STZ_TRY(input->read(input->context, offset, chunk->buffer.items, size));
    memset(chunk->buffer.items + size, 0, STZ_JFR_MAX_INTEGER_SIZE);
    chunk->events = stz_cursor_from_bytes(chunk->buffer.items, size, offset);
    chunk->events.position = HEADER_SIZE;
    chunk->end_offset = offset + size;
    return NULL;
}

/* Finds the metadata event that the header points to, or else the last one. */
static bool find_metadata(const struct stz_jfr_chunk *chunk, const struct header *header,
                          struct stz_cursor *fields)
{
    struct stz_jfr_event event;
    bool is_found = false;
    if (!chunk->damage && header->metadata_position < chunk->events.size) {
        struct stz_cursor cursor = stz_jfr_chunk_get_cursor(chunk, header->metadata_position);
        is_found = stz_jfr_read_event(&cursor, &event) && event.type_id == STZ_JFR_METADATA_EVENT;
        *fields = event.fields;
        if (is_found)
            return true;
    }
    for (struct stz_cursor events = chunk->events; stz_jfr_read_event(&events, &event);) {
        if (event.type_id == STZ_JFR_METADATA_EVENT) {
            *fields = event.fields;
            is_found = true;
        }
    }
    return is_found;
}

static struct stz_error *index_events(struct stz_jfr_chunk *chunk)
{
    chunk->checkpoint_positions.count = chunk->description_positions.count = 0;
    chunk->event_kinds = 0;
    struct stz_cursor events = chunk->events;
    for (struct stz_jfr_event event; stz_jfr_read_event(&events, &event);) {
        uint64_t position = event.offset - events.origin;
        if (event.type_id == STZ_JFR_CHECKPOINT_EVENT)
            STZ_TRY(STZ_PUSH(&chunk->pool, &chunk->checkpoint_positions, position));
        if (event.type_id <= STZ_JFR_CHECKPOINT_EVENT)
            continue;
        const struct stz_jfr_type *type =
            stz_jfr_metadata_find_type(&chunk->metadata, event.type_id);
        if (!type)
            continue;
        chunk->event_kinds |= 1u << type->kind;
        if (type->kind >= STZ_JFR_ACTIVE_SETTING && type->kind < STZ_JFR_EXECUTION_SAMPLE)
            STZ_TRY(STZ_PUSH(&chunk->pool, &chunk->description_positions, position));
    }
    chunk->events.size = events.position;
    if (!chunk->damage && events.position < events.size) {
        uint64_t offset = stz_cursor_get_offset(&events);
        size_t remaining_size = stz_cursor_get_remaining(&events);
        chunk->damage =
            STZ_MALFORMED("at byte %" PRIu64 ": an event's size is %" PRIu64 ": expected 2 to %zu",
                          offset, stz_jfr_read_integer(&events), remaining_size);
    }
    return NULL;
}

struct stz_error *stz_jfr_chunk_load(struct stz_jfr_chunk *chunk, const struct stz_input *input,
                                     uint64_t offset)
{
    stz_error_destroy(STZ_MOVE(chunk->damage));
    struct header header = {0};
    STZ_TRY(read_header(chunk, input, offset, &header));
    STZ_TRY(read_bytes(chunk, input, offset, &header));
    struct stz_cursor metadata_fields;
    if (find_metadata(chunk, &header, &metadata_fields)) {
        STZ_TRY(stz_jfr_metadata_parse_event(&chunk->metadata, metadata_fields));
        return index_events(chunk);
    }
    if (chunk->damage)
        return STZ_MOVE(chunk->damage);
    return STZ_MALFORMED("at byte %" PRIu64 ": the chunk's metadata offset is %" PRIu64
                         ": expected that of a metadata event",
                         offset, header.metadata_position);
}

struct stz_error *stz_jfr_chunk_convert_ticks(const struct stz_jfr_chunk *chunk, int64_t ticks,
                                              int64_t *nanoseconds)
{
    __extension__ __int128 result = ticks;
    if (chunk->ticks_per_second != NS_PER_SECOND)
        result = result * NS_PER_SECOND / chunk->ticks_per_second;
    if (result > STZ_MAX_TIME || result < -STZ_MAX_TIME)
        return STZ_MALFORMED("a time is %" PRId64 " ticks, at %" PRIu64
                             " per second: expected at most %" PRId64 " ns",
                             ticks, chunk->ticks_per_second, STZ_MAX_TIME);
    *nanoseconds = (int64_t)result;
    return NULL;
}
