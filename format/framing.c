/*
 * Writes and parses the skippable frames of a capture. A frame consists of the zstd skippable magic
 * number, a length, a tag, the body and a CRC-32. Every field except the body has FIELD_SIZE bytes.
 */
#include "format/framing.h"

#include "util/limit_check.h"

#define SKIPPABLE_MAGIC "\x5a\x2a\x4d\x18"
#define MAGIC_TAG "STZ\x1a"
#define HEADER_TAG "STZc"
#define INDEX_TAG "STZi"
#define PADDING_TAG "STZp"

enum {
    FIELD_SIZE = 4,
    LENGTH_OFFSET = FIELD_SIZE,
    TAG_OFFSET = 2 * FIELD_SIZE, /* the length counts the bytes from here on */
    BODY_OFFSET = 3 * FIELD_SIZE,
    FRAME_OVERHEAD = 4 * FIELD_SIZE,
};

_Static_assert(sizeof(struct stz_chunk_header) + FRAME_OVERHEAD == STZ_HEADER_SIZE,
               "stz_chunk_header must have no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "integers are copied to and from the file without byte swapping");

/*
 * Computes zlib's CRC-32 one bit at a time. That is fast enough for framing, and the core library
 * does not link zlib.
 */
static uint32_t compute_crc32(const uint8_t *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
    }
    return ~crc;
}

/* Appends a frame with a zeroed `*body`. The caller fills that in and then calls finish_frame. */
static struct stz_error *begin_frame(struct stz_pool *pool, stz_byte_vector *output,
                                     const char *tag, size_t body_size, uint8_t **body)
{
    size_t start = output->count;
    STZ_TRY(stz_value_check_limit("the size of the index", FRAME_OVERHEAD + body_size, UINT32_MAX));
    STZ_TRY(STZ_EXTEND(pool, output, start + FRAME_OVERHEAD + body_size));
    uint8_t *frame = output->items + start;
    uint32_t length = (uint32_t)body_size + FRAME_OVERHEAD - TAG_OFFSET;
    memcpy(frame, SKIPPABLE_MAGIC, FIELD_SIZE);
    memcpy(frame + LENGTH_OFFSET, &length, FIELD_SIZE);
    memcpy(frame + TAG_OFFSET, tag, FIELD_SIZE);
    *body = frame + BODY_OFFSET;
    return NULL;
}

/* Stores the checksum of the frame that contains `body`. */
static void finish_frame(uint8_t *body, size_t body_size)
{
    uint32_t crc = compute_crc32(body - BODY_OFFSET, BODY_OFFSET + body_size);
    memcpy(body + body_size, &crc, FIELD_SIZE);
}

/* Appends a frame whose body is a copy of `source`, or zeros if `source` is NULL. */
static struct stz_error *append_frame(struct stz_pool *pool, stz_byte_vector *output,
                                      const char *tag, const void *source, size_t body_size)
{
    uint8_t *body;
    STZ_TRY(begin_frame(pool, output, tag, body_size, &body));
    if (source)
        memcpy(body, source, body_size);
    finish_frame(body, body_size);
    return NULL;
}

struct stz_error *stz_framing_append_magic(struct stz_pool *pool, stz_byte_vector *output)
{
    const uint16_t major_and_minor[] = {STZ_FORMAT_VERSION, 0};
    return append_frame(pool, output, MAGIC_TAG, major_and_minor, sizeof major_and_minor);
}

struct stz_error *stz_framing_append_header(struct stz_pool *pool, stz_byte_vector *output,
                                            const struct stz_chunk_header *header)
{
    return append_frame(pool, output, HEADER_TAG, header, sizeof *header);
}

struct stz_error *stz_framing_append_padding(struct stz_pool *pool, stz_byte_vector *output,
                                             size_t body_size)
{
    return append_frame(pool, output, PADDING_TAG, NULL, body_size);
}

struct stz_error *stz_framing_append_index(struct stz_pool *pool, stz_byte_vector *output,
                                           const stz_chunk_header_vector *headers)
{
    size_t entries_size = headers->count * sizeof *headers->items;
    size_t body_size = entries_size + FIELD_SIZE;
    uint32_t frame_size = (uint32_t)(body_size + FRAME_OVERHEAD);
    uint8_t *body;
    STZ_TRY(begin_frame(pool, output, INDEX_TAG, body_size, &body));
    if (entries_size)
        memcpy(body, headers->items, entries_size);
    memcpy(body + entries_size, &frame_size, FIELD_SIZE);
    finish_frame(body, body_size);
    return NULL;
}

/* Returns whether `input` starts with a frame that has `tag`, `frame_size` and a valid checksum. */
static bool parse_frame(struct stz_cursor input, const char *tag, size_t frame_size,
                        struct stz_cursor *body)
{
    struct stz_cursor frame = stz_cursor_read_slice(&input, frame_size);
    if (frame.overrun ||
        memcmp(stz_cursor_read_array(&frame, 1, FIELD_SIZE), SKIPPABLE_MAGIC, FIELD_SIZE) != 0 ||
        stz_cursor_read_u32(&frame) != frame_size - TAG_OFFSET ||
        memcmp(stz_cursor_read_array(&frame, 1, FIELD_SIZE), tag, FIELD_SIZE) != 0)
        return false;
    *body = stz_cursor_read_slice(&frame, frame_size - FRAME_OVERHEAD);
    return stz_cursor_read_u32(&frame) == compute_crc32(frame.bytes, frame_size - FIELD_SIZE);
}

bool stz_framing_parse_magic(struct stz_cursor input, uint16_t *major_version)
{
    struct stz_cursor body;
    if (!parse_frame(input, MAGIC_TAG, STZ_MAGIC_SIZE, &body))
        return false;
    *major_version = stz_cursor_read_u16(&body);
    return true;
}

bool stz_framing_parse_header(struct stz_cursor input, struct stz_chunk_header *header)
{
    struct stz_cursor body;
    if (!parse_frame(input, HEADER_TAG, STZ_HEADER_SIZE, &body))
        return false;
    *header = stz_framing_read_index_entry(&body);
    return true;
}

bool stz_framing_parse_index(struct stz_cursor input, struct stz_cursor *entries)
{
    size_t frame_size = stz_cursor_get_remaining(&input);
    struct stz_cursor body;
    if (frame_size < FRAME_OVERHEAD + FIELD_SIZE ||
        !parse_frame(input, INDEX_TAG, frame_size, &body))
        return false;
    *entries = stz_cursor_read_slice(&body, body.size - FIELD_SIZE);
    return entries->size % sizeof(struct stz_chunk_header) == 0 &&
           stz_cursor_read_u32(&body) == frame_size;
}

struct stz_chunk_header stz_framing_read_index_entry(struct stz_cursor *entries)
{
    struct stz_chunk_header header = {0};
    const uint8_t *entry = stz_cursor_read_array(entries, 1, sizeof header);
    if (entry)
        memcpy(&header, entry, sizeof header);
    return header;
}

bool stz_framing_is_valid_frame(const uint8_t *bytes, size_t size)
{
    return size >= FRAME_OVERHEAD &&
           parse_frame(stz_cursor_from_bytes(bytes, size, 0), (const char *)bytes + TAG_OFFSET,
                       size, &(struct stz_cursor){0});
}

size_t stz_framing_find_sync_point(const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset++) {
        const uint8_t *match = memmem(bytes + offset, size - offset, SKIPPABLE_MAGIC, FIELD_SIZE);
        if (!match)
            break;
        offset = (size_t)(match - bytes);
        struct stz_cursor candidate = stz_cursor_from_bytes(match, size - offset, 0);
        if (stz_framing_parse_magic(candidate, &(uint16_t){0}) ||
            stz_framing_parse_header(candidate, &(struct stz_chunk_header){0}))
            return offset;
    }
    return size;
}

uint32_t stz_payload_get_checksum(const uint8_t *payload, size_t size)
{
    uint32_t checksum = 0;
    if (size >= sizeof checksum)
        memcpy(&checksum, payload + size - sizeof checksum, sizeof checksum);
    return checksum;
}

uint64_t stz_chunk_compute_expansion(const struct stz_chunk_header *header)
{
    enum { METADATA_ROW_COST = 64, RECORD_COST = 4 }; /* in bytes */
    uint64_t row_cost = header->kind == STZ_CHUNK_TABLES ? METADATA_ROW_COST : RECORD_COST;
    return header->content_size + header->row_count * row_cost;
}
