/*
 * Lists the chunks of an input. If the input is one capture with a consistent index, only the index
 * is read. Otherwise the input is scanned from header to header, and after damage the scan
 * resynchronizes at the next sync point. docs/format.md specifies both procedures.
 */
#include "reader/reader_internal.h"
#include "util/limit_check.h"

#include <stdarg.h>
#include <stdio.h>

enum { SEARCH_WINDOW_SIZE = 1 << 14, MAX_DESCRIPTION_SIZE = 96 };

/* A valid magic or chunk header. A search that finds neither gives SYNC_NONE at the input's end. */
struct sync_point {
    enum { SYNC_NONE, SYNC_MAGIC, SYNC_HEADER } kind;
    uint64_t offset;                /* in the input */
    struct stz_chunk_header header; /* for SYNC_MAGIC, only `version` is set */
};

struct scanner {
    struct stz_reader *reader;
    const struct stz_input *input;
    bool is_in_capture; /* a capture has started, and its end chunk has not been seen */
    uint32_t expected_sequence;
    uint32_t capture_tag;     /* valid if `expected_sequence` is not 0 */
    uint64_t expected_offset; /* of the next sync point */
};

/* Reads up to `size` bytes at `offset` into `buffer`, and points `*cursor` at those it read. */
static struct stz_error *read_input(const struct stz_input *input, uint64_t offset, void *buffer,
                                    size_t size, struct stz_cursor *cursor)
{
    offset = STZ_MIN(offset, input->size);
    *cursor = stz_cursor_from_bytes(buffer, STZ_MIN(size, input->size - offset), offset);
    return input->read(input->context, offset, buffer, cursor->size);
}

/* Parses the sync point at exactly `offset`, if there is one. */
static struct stz_error *read_sync_point(const struct stz_input *input, uint64_t offset,
                                         struct sync_point *point)
{
    uint8_t buffer[STZ_HEADER_SIZE];
    struct stz_cursor cursor;
    STZ_TRY(read_input(input, offset, buffer, sizeof buffer, &cursor));
    *point = (struct sync_point){SYNC_NONE, offset};
    if (stz_framing_parse_magic(cursor, &point->header.version))
        point->kind = SYNC_MAGIC;
    else if (stz_framing_parse_header(cursor, &point->header))
        point->kind = SYNC_HEADER;
    return NULL;
}

/* Finds the first sync point at or after `offset`. */
static struct stz_error *find_sync_point(const struct stz_input *input, uint64_t offset,
                                         struct sync_point *point)
{
    STZ_TRY(read_sync_point(input, offset, point));
    if (point->kind != SYNC_NONE)
        return NULL;
    /*
     * Windows overlap by one header. A match in the overlap is left to the next window, because it
     * could be inside a header that this window contains only partly.
     */
    enum { WINDOW_STEP = SEARCH_WINDOW_SIZE - STZ_HEADER_SIZE };
    for (; offset < input->size; offset += WINDOW_STEP) {
        uint8_t buffer[SEARCH_WINDOW_SIZE];
        struct stz_cursor window;
        STZ_TRY(read_input(input, offset, buffer, sizeof buffer, &window));
        size_t match_offset = stz_framing_find_sync_point(buffer, window.size);
        if (match_offset < STZ_MIN(window.size, WINDOW_STEP))
            return read_sync_point(input, offset + match_offset, point);
    }
    point->offset = input->size;
    return NULL;
}

/* Checks the version, features and limits. A failure rejects the input, and is not damage. */
static struct stz_error *check_header_support(const struct stz_chunk_header *header)
{
    if (header->version != STZ_FORMAT_VERSION)
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "format version %u is not supported; this build reads version %d",
                                header->version, STZ_FORMAT_VERSION);
    uint32_t unknown_features = header->required_features & ~(uint32_t)STZ_KNOWN_FEATURES;
    if (unknown_features)
        return stz_error_create(STZ_ERROR_UNSUPPORTED, "required feature %d is not supported",
                                __builtin_ctz(unknown_features));
    STZ_TRY(stz_value_check_limit("the size of a chunk", header->content_size, STZ_MAX_CHUNK_SIZE));
    return stz_value_check_limit("the number of rows in a chunk", header->row_count,
                                 STZ_MAX_CHUNK_ROWS);
}

static struct stz_error *check_time_field(const char *field_name, int64_t time, int64_t minimum)
{
    if (time >= minimum && time <= STZ_MAX_TIME)
        return NULL;
    return STZ_MALFORMED("header %s is %" PRId64 ", expected %" PRId64 " to %" PRId64, field_name,
                         time, minimum, STZ_MAX_TIME);
}

static struct stz_error *check_header_times(const struct stz_chunk_header *header)
{
    STZ_TRY(check_time_field("time_origin", header->time_origin, STZ_NO_TIME));
    if (header->first_time == STZ_NO_TIME && header->last_time == STZ_NO_TIME)
        return NULL;
    STZ_TRY(check_time_field("first_time", header->first_time, 0));
    return check_time_field("last_time", header->last_time, header->first_time);
}

static struct stz_error *add_capture(struct stz_reader *reader, const struct stz_input *input)
{
    return STZ_PUSH(&reader->pool, &reader->captures, {.input = input});
}

/*
 * Adds the chunk with `header` at `offset` to the last capture, or records it as damage.
 * `available_size` is the number of payload bytes that are present in the input.
 */
static struct stz_error *add_chunk(struct stz_reader *reader, const struct stz_chunk_header *header,
                                   uint64_t offset, uint64_t available_size)
{
    struct stz_chunk chunk = {*header, offset, (uint32_t)reader->captures.count - 1};
    struct stz_error *error =
        available_size < header->payload_size
            ? STZ_MALFORMED("payload is truncated to %" PRIu64 " bytes, expected payload_size %u",
                            available_size, header->payload_size)
            : check_header_times(header);
    if (error)
        return stz_reader_handle_chunk_error(reader, &chunk, error);
    return STZ_PUSH(&reader->pool, &reader->chunks, chunk);
}

/* Records damage at `offset`, with a printf-style description. */
__attribute__((format(printf, 3, 4))) static struct stz_error *
report_damage(const struct scanner *scanner, uint64_t offset, const char *format, ...)
{
    char description[MAX_DESCRIPTION_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description, sizeof description, format, arguments);
    va_end(arguments);
    return stz_reader_add_damage(scanner->reader,
                                 (struct stz_damage){scanner->input->name, offset, description});
}

/*
 * Reports any damage between the previous chunk and `point`. Starts a new capture if `point` does
 * not continue the current one.
 */
static struct stz_error *advance_to_sync_point(struct scanner *scanner,
                                               const struct sync_point *point)
{
    if (point->offset > scanner->expected_offset)
        STZ_TRY(report_damage(scanner, scanner->expected_offset,
                              "the bytes up to offset %" PRIu64 " are not part of any chunk",
                              point->offset));
    uint32_t sequence = point->header.sequence;
    bool has_same_tag =
        !scanner->expected_sequence || point->header.capture_tag == scanner->capture_tag;
    bool continues_capture = scanner->is_in_capture && point->kind == SYNC_HEADER &&
                             sequence >= scanner->expected_sequence && has_same_tag;
    if (scanner->is_in_capture && !continues_capture)
        STZ_TRY(report_damage(
            scanner, point->offset,
            "the end chunk is missing: the capture is truncated or still being written"));
    scanner->is_in_capture = point->kind != SYNC_NONE;
    if (scanner->is_in_capture && !continues_capture) {
        STZ_TRY(add_capture(scanner->reader, scanner->input));
        scanner->expected_sequence = 0;
        if (point->kind == SYNC_HEADER)
            STZ_TRY(report_damage(scanner, point->offset,
                                  "the magic at the start of the capture is missing"));
    }
    if (point->kind != SYNC_HEADER || sequence == scanner->expected_sequence)
        return NULL;
    STZ_LAST(&scanner->reader->captures).may_have_lost_rows = true;
    uint32_t missing_count = sequence - scanner->expected_sequence;
    return report_damage(
        scanner, point->offset, "%u %s missing: sequence number is %u, expected %u", missing_count,
        missing_count == 1 ? "chunk is" : "chunks are", sequence, scanner->expected_sequence);
}

/* Adds the chunk whose header is `*point`, and replaces `*point` with the next sync point. */
static struct stz_error *scan_chunk(struct scanner *scanner, struct sync_point *point)
{
    struct sync_point chunk = *point;
    uint64_t payload_start = chunk.offset + STZ_HEADER_SIZE;
    uint64_t payload_end = payload_start + chunk.header.payload_size;
    scanner->expected_sequence = chunk.header.sequence + 1;
    scanner->capture_tag = chunk.header.capture_tag;
    scanner->is_in_capture = chunk.header.kind != STZ_CHUNK_END;

    /* If bytes are missing, the next sync point is before the declared end of the payload. */
    STZ_TRY(read_sync_point(scanner->input, payload_end, point));
    if (point->kind != SYNC_HEADER || point->header.sequence != scanner->expected_sequence ||
        point->header.capture_tag != scanner->capture_tag)
        STZ_TRY(find_sync_point(scanner->input, payload_start, point));
    scanner->expected_offset = STZ_MIN(payload_end, point->offset);
    return add_chunk(scanner->reader, &chunk.header, chunk.offset,
                     scanner->expected_offset - payload_start);
}

static struct stz_error *scan_input(struct stz_reader *reader, const struct stz_input *input)
{
    struct scanner scanner = {reader, input};
    struct sync_point point;
    STZ_TRY(find_sync_point(input, 0, &point));
    if (point.kind == SYNC_NONE)
        return stz_error_create(STZ_ERROR_UNSUPPORTED, "not a Sampletrie capture");
    while (point.kind != SYNC_NONE) {
        STZ_TRY(stz_error_add_offset(check_header_support(&point.header), point.offset));
        STZ_TRY(advance_to_sync_point(&scanner, &point));
        if (point.kind == SYNC_HEADER) {
            STZ_TRY(scan_chunk(&scanner, &point));
        } else {
            scanner.expected_offset = point.offset + STZ_MAGIC_SIZE;
            STZ_TRY(find_sync_point(input, scanner.expected_offset, &point));
        }
    }
    return advance_to_sync_point(&scanner, &point);
}

/*
 * Locates the end chunk through the index size in the last bytes of `input`. `end->kind` is
 * SYNC_HEADER only if one capture spans the input from its first byte to its last.
 */
static struct stz_error *find_end_chunk(const struct stz_input *input, struct sync_point *end)
{
    *end = (struct sync_point){SYNC_NONE};
    if (input->size < STZ_MAGIC_SIZE + STZ_HEADER_SIZE)
        return NULL;
    uint8_t buffer[STZ_INDEX_TAIL_SIZE];
    struct stz_cursor tail;
    STZ_TRY(read_input(input, input->size - sizeof buffer, buffer, sizeof buffer, &tail));
    uint32_t index_size = stz_cursor_read_u32(&tail);
    struct sync_point magic;
    STZ_TRY(read_sync_point(input, 0, &magic));
    if (magic.kind != SYNC_MAGIC || magic.header.version != STZ_FORMAT_VERSION ||
        index_size > input->size - STZ_HEADER_SIZE)
        return NULL;
    STZ_TRY(read_sync_point(input, input->size - index_size - STZ_HEADER_SIZE, end));
    if (end->header.kind != STZ_CHUNK_END || end->header.offset != end->offset ||
        end->header.payload_size != index_size)
        end->kind = SYNC_NONE;
    return NULL;
}

/* Returns whether `entries` are supported, and contiguous from the magic to `end_header`. */
static bool is_index_consistent(struct stz_cursor entries,
                                const struct stz_chunk_header *end_header)
{
    uint64_t offset = STZ_MAGIC_SIZE;
    for (uint32_t sequence = 0;; sequence++) {
        bool is_last = !stz_cursor_get_remaining(&entries);
        struct stz_chunk_header header =
            is_last ? *end_header : stz_framing_read_index_entry(&entries);
        STZ_AUTO(stz_error) *error = check_header_support(&header);
        if (error || header.sequence != sequence || header.offset != offset ||
            header.capture_tag != end_header->capture_tag ||
            is_last != (header.kind == STZ_CHUNK_END))
            return false;
        if (is_last)
            return true;
        offset += STZ_HEADER_SIZE + (uint64_t)header.payload_size;
    }
}

/* If `input` has a usable index, adds its chunks and sets `*has_index`. */
static struct stz_error *read_index(struct stz_reader *reader, const struct stz_input *input,
                                    bool *has_index)
{
    struct sync_point end;
    STZ_TRY(find_end_chunk(input, &end));
    if (end.kind != SYNC_HEADER)
        return NULL;
    STZ_SCOPED(stz_pool) pool = {.allocator = reader->pool.allocator};
    stz_byte_vector buffer = {0};
    struct stz_cursor index, entries;
    STZ_TRY(STZ_RESIZE(&pool, &buffer, end.header.payload_size));
    STZ_TRY(read_input(input, end.offset + STZ_HEADER_SIZE, buffer.items, buffer.count, &index));
    *has_index =
        stz_framing_parse_index(index, &entries) && is_index_consistent(entries, &end.header);
    if (!*has_index)
        return NULL;
    STZ_TRY(add_capture(reader, input));
    while (stz_cursor_get_remaining(&entries)) {
        struct stz_chunk_header header = stz_framing_read_index_entry(&entries);
        STZ_TRY(add_chunk(reader, &header, header.offset, header.payload_size));
    }
    return add_chunk(reader, &end.header, end.offset, end.header.payload_size);
}

struct stz_error *stz_reader_index_chunks(struct stz_reader *reader, const struct stz_input *input)
{
    bool has_index = false;
    if (!reader->verify)
        STZ_TRY(read_index(reader, input, &has_index));
    return has_index ? NULL : scan_input(reader, input);
}

bool stz_holds_capture(const void *bytes, size_t size)
{
    return stz_framing_find_sync_point(bytes, size) < size;
}
