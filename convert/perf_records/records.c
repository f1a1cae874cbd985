/* Buffered reading and decompression of perf.data records. See records.h. */
#include "convert/perf_records/records.h"

#include "convert/io/spool.h"

#include <sampletrie/limits.h>

#include <stdarg.h>
#include <stdio.h>

/* Fits several records of the maximum size (64 KiB), and stays in the CPU cache. */
enum { READ_BUFFER_SIZE = 256 << 10 };

void stz_perf_record_reader_init(struct stz_perf_record_reader *reader, struct stz_input input)
{
    *reader = (struct stz_perf_record_reader){.input = input, .end_offset = input.size};
}

void stz_perf_record_reader_deinit(struct stz_perf_record_reader *reader)
{
    stz_input_deinit(&reader->input);
    ZSTD_freeDCtx(reader->zstd);
    stz_pool_deinit(&reader->pool);
}

/* Returns whether the header is valid. */
static inline bool read_record_header(struct stz_cursor *cursor, struct perf_event_header *header)
{
    header->type = stz_cursor_read_u32(cursor);
    header->misc = stz_cursor_read_u16(cursor);
    header->size = stz_cursor_read_u16(cursor);
    return header->size >= sizeof *header && header->type < STZ_PERF_RECORD_TYPE_LIMIT;
}

bool stz_perf_record_parse(struct stz_cursor *cursor, struct stz_perf_record *record)
{
    struct stz_cursor lookahead = *cursor;
    struct perf_event_header header;
    bool is_valid = read_record_header(&lookahead, &header);
    record->type = 0;
    record->misc = header.misc;
    record->body =
        stz_cursor_read_slice(&lookahead, is_valid ? header.size - sizeof header : SIZE_MAX);
    record->offset = stz_cursor_get_offset(cursor);
    if (lookahead.overrun)
        return false;
    /* perf writes the records of the build id feature section with type 0. */
    record->type = header.type ? header.type : STZ_PERF_RECORD_BUILD_ID;
    cursor->position = lookahead.position;
    return true;
}

/* Ends the records, and stores the reason. */
static __attribute__((format(printf, 3, 4))) void
set_damage(struct stz_perf_record_reader *reader, uint64_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->damage, sizeof reader->damage, format, arguments);
    va_end(arguments);
    reader->damage_offset = offset;
}

static bool is_damaged(const struct stz_perf_record_reader *reader)
{
    return reader->damage[0];
}

/*
 * Returns whether `bytes` starts with a valid or incomplete record header. If it does not, sets the
 * damage at `offset`, and describes the header with `header_name`.
 */
static bool check_record_header(struct stz_perf_record_reader *reader, struct stz_cursor bytes,
                                uint64_t offset, const char *header_name)
{
    struct perf_event_header header;
    if (read_record_header(&bytes, &header) || bytes.overrun)
        return true;
    set_damage(reader, offset,
               "invalid %s: type %" PRIu32 ", size %u (expected type < %d, size >= %zu)",
               header_name, header.type, header.size, STZ_PERF_RECORD_TYPE_LIMIT, sizeof header);
    return false;
}

/* Moves the unread bytes to the start of `buffer`. Allocates the buffer on first use. */
static struct stz_error *compact_buffer(struct stz_pool *pool, struct stz_perf_read_buffer *buffer)
{
    if (!buffer->bytes) {
        buffer->bytes = stz_pool_resize(pool, NULL, READ_BUFFER_SIZE, 1);
        STZ_TRY(stz_check_allocation(buffer->bytes));
    }
    size_t unread_size = stz_cursor_get_remaining(&buffer->unread);
    memmove(buffer->bytes, buffer->bytes + buffer->unread.position, unread_size);
    buffer->unread = stz_cursor_from_bytes(buffer->bytes, unread_size, 0);
    return NULL;
}

static struct stz_error *refill_file_buffer(struct stz_perf_record_reader *reader)
{
    struct stz_perf_read_buffer *buffer = &reader->file_buffer;
    STZ_TRY(compact_buffer(&reader->pool, buffer));
    size_t buffered_size = buffer->unread.size;
    size_t read_size =
        (size_t)STZ_MIN(READ_BUFFER_SIZE - buffered_size, reader->end_offset - reader->next_offset);
    STZ_TRY(reader->input.read(reader->input.context, reader->next_offset,
                               buffer->bytes + buffered_size, read_size));
    buffer->unread = stz_cursor_from_bytes(buffer->bytes, buffered_size + read_size,
                                           reader->next_offset - buffered_size);
    reader->next_offset += read_size;
    return NULL;
}

/* Reads the next record as it is stored in the file, without decompressing it. */
static struct stz_error *read_stored_record(struct stz_perf_record_reader *reader,
                                            struct stz_perf_record *record)
{
    struct stz_cursor *unread = &reader->file_buffer.unread;
    while (!stz_perf_record_parse(unread, record)) {
        uint64_t offset = stz_cursor_get_offset(unread);
        if (!check_record_header(reader, *unread, offset, "record header"))
            break;
        if (reader->next_offset == reader->end_offset) {
            size_t unread_size = stz_cursor_get_remaining(unread);
            if (unread_size)
                set_damage(reader, offset, "the last record is truncated after %zu bytes",
                           unread_size);
            break;
        }
        STZ_TRY(refill_file_buffer(reader));
    }
    return NULL;
}

/*
 * Skips a payload that follows `record` but is not included in its size. The payload's size is in
 * the first `size_field_width` bytes of the record's body.
 */
static void skip_payload(struct stz_perf_record_reader *reader,
                         const struct stz_perf_record *record, size_t size_field_width)
{
    struct stz_cursor body = record->body, *unread = &reader->file_buffer.unread;
    uint64_t payload_size = stz_cursor_read_unsigned(&body, size_field_width);
    size_t buffered_size = (size_t)STZ_MIN(payload_size, stz_cursor_get_remaining(unread));
    stz_cursor_read_array(unread, buffered_size, 1);
    if (payload_size - buffered_size > reader->end_offset - reader->next_offset)
        set_damage(reader, record->offset, "trace data of %" PRIu64 " bytes is truncated",
                   payload_size);
    else
        reader->next_offset += payload_size - buffered_size;
}

/* Makes the payload of the compressed `record` the input of the decompressor. */
static struct stz_error *start_decompression(struct stz_perf_record_reader *reader,
                                             const struct stz_perf_record *record)
{
    if (!reader->zstd)
        STZ_TRY(stz_check_allocation(reader->zstd = ZSTD_createDCtx()));
    struct stz_cursor body = record->body;
    /* COMPRESSED2 pads its payload, so it stores the size. */
    bool has_size_field = record->type == STZ_PERF_RECORD_COMPRESSED2;
    uint64_t payload_size = has_size_field ? stz_cursor_read_u64(&body) : body.size;
    struct stz_cursor payload = stz_cursor_read_slice(&body, payload_size);
    if (payload.overrun)
        set_damage(reader, record->offset,
                   "compressed data size %" PRIu64 " exceeds the record's body of %zu bytes",
                   payload_size, body.size);
    reader->compressed = (ZSTD_inBuffer){payload.bytes, payload.size, 0};
    reader->is_decompressing = true;
    reader->compressed_offset = record->offset;
    return NULL;
}

static struct stz_error *refill_decompressed_buffer(struct stz_perf_record_reader *reader)
{
    struct stz_perf_read_buffer *buffer = &reader->decompressed_buffer;
    if (!check_record_header(reader, buffer->unread, reader->compressed_offset,
                             "decompressed record header"))
        return NULL;
    STZ_TRY(compact_buffer(&reader->pool, buffer));
    ZSTD_outBuffer output = {buffer->bytes, READ_BUFFER_SIZE, buffer->unread.size};
    size_t result = ZSTD_decompressStream(reader->zstd, &output, &reader->compressed);
    if (ZSTD_isError(result)) {
        set_damage(reader, reader->compressed_offset, "cannot decompress a record: %s",
                   ZSTD_getErrorName(result));
        return NULL;
    }
    reader->decompressed_size += output.pos - buffer->unread.size;
    buffer->unread.size = output.pos;
    reader->is_decompressing =
        reader->compressed.pos < reader->compressed.size || output.pos == output.size;

    uint64_t max_size = STZ_MAX_EXPANSION(reader->next_offset);
    if (reader->decompressed_size > max_size)
        return stz_error_add_offset(stz_error_from_limit("the decompressed size", max_size),
                                    reader->compressed_offset);
    return NULL;
}

struct stz_error *stz_perf_record_reader_read_record(struct stz_perf_record_reader *reader,
                                                     struct stz_perf_record *record)
{
    struct stz_cursor *decompressed = &reader->decompressed_buffer.unread;
    while (!is_damaged(reader)) {
        if (reader->zstd && stz_perf_record_parse(decompressed, record)) {
            record->offset = reader->compressed_offset;
            return NULL;
        }
        if (reader->is_decompressing) {
            STZ_TRY(refill_decompressed_buffer(reader));
            continue;
        }
        STZ_TRY(read_stored_record(reader, record));
        switch (record->type) {
        case STZ_PERF_RECORD_COMPRESSED:
        case STZ_PERF_RECORD_COMPRESSED2:
            STZ_TRY(start_decompression(reader, record));
            continue;
        case STZ_PERF_RECORD_TRACING_DATA:
            skip_payload(reader, record, sizeof(uint32_t));
            break;
        case STZ_PERF_RECORD_AUXTRACE:
            skip_payload(reader, record, sizeof(uint64_t));
            break;
        case 0:
            if (!is_damaged(reader) && stz_cursor_get_remaining(decompressed))
                set_damage(reader, reader->compressed_offset,
                           "the last compressed record is truncated after %zu bytes",
                           stz_cursor_get_remaining(decompressed));
            break;
        }
        return NULL;
    }
    record->type = 0;
    return NULL;
}
