/*
 * Reads and writes the protobuf wire format without allocating. protobuf-c would allocate for every
 * submessage, and cannot read a truncated message.
 */
#ifndef STZ_CONVERT_PROTOBUF_WIRE_H
#define STZ_CONVERT_PROTOBUF_WIRE_H

#include "util/cursor.h"
#include "util/vector.h"

enum stz_wire_type {
    STZ_WIRE_VARINT = 0,
    STZ_WIRE_FIXED64 = 1,
    STZ_WIRE_BYTES = 2, /* length-delimited */
    STZ_WIRE_FIXED32 = 5,
};

#define STZ_WIRE_TYPE_BITS 3 /* a tag is field number << STZ_WIRE_TYPE_BITS | wire type */
#define STZ_MAX_VARINT_SIZE 10
#define STZ_MAX_FIELD_HEADER_SIZE (2 * STZ_MAX_VARINT_SIZE) /* a tag, and a value or length */
#define STZ_INVALID_VARINT_MESSAGE "a varint is truncated or longer than 10 bytes"

struct stz_wire_field {
    uint64_t number; /* the field number; 0 if the tag is invalid */
    uint32_t type;   /* stz_wire_type */
    uint64_t value;  /* for STZ_WIRE_BYTES, the length */
    /*
     * The bytes after the tag and length, borrowed from the message. This is also set for a varint,
     * so the same code reads packed and unpacked repeated fields.
     */
    struct stz_cursor content;
};

/* Returns whether `byte` has no continuation bit. */
static inline bool stz_varint_is_last_byte(uint8_t byte)
{
    return byte < 0x80;
}

/* Returns the encoded size of `value` in bytes. */
static inline size_t stz_varint_get_size(uint64_t value)
{
    return 1 + (size_t)(63 - __builtin_clzll(value | 1)) / 7;
}

/* Encodes `value` at `output`, which must be large enough. Returns the end of the varint. */
static inline uint8_t *stz_varint_write(uint8_t *output, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *output++ = (uint8_t)(value | 0x80);
    *output++ = (uint8_t)value;
    return output;
}

/*
 * Encodes the tag of field `number` at `output`, and then `value`, which for STZ_WIRE_BYTES is the
 * length. `type` is not STZ_WIRE_FIXED32. Returns the end, at most STZ_MAX_FIELD_HEADER_SIZE later.
 */
static inline uint8_t *stz_wire_write_header(uint8_t *output, uint32_t number,
                                             enum stz_wire_type type, uint64_t value)
{
    output = stz_varint_write(output, number << STZ_WIRE_TYPE_BITS | type);
    if (type != STZ_WIRE_FIXED64)
        return stz_varint_write(output, value);
    value = htole64(value);
    return mempcpy(output, &value, sizeof value);
}

/*
 * Appends a field to `message`, a vector in `pool`, as stz_wire_write_header does. For
 * STZ_WIRE_BYTES, the content is at `bytes`. This and the next three fail when out of memory.
 */
static inline STZ_MUST_USE struct stz_error *
stz_wire_append_field(struct stz_pool *pool, stz_byte_vector *message, uint32_t number,
                      enum stz_wire_type type, uint64_t value, const void *bytes)
{
    size_t content_size = type == STZ_WIRE_BYTES ? value : 0;
    STZ_TRY(STZ_RESERVE(pool, message, message->count + STZ_MAX_FIELD_HEADER_SIZE + content_size));
    uint8_t *end = stz_wire_write_header(message->items + message->count, number, type, value);
    if (content_size)
        end = mempcpy(end, bytes, content_size);
    message->count = (size_t)(end - message->items);
    return NULL;
}

/* Appends `content` to `message`, a vector in `pool`, as the length-delimited field `number`. */
static inline STZ_MUST_USE struct stz_error *stz_wire_append_message(struct stz_pool *pool,
                                                                     stz_byte_vector *message,
                                                                     uint32_t number,
                                                                     const stz_byte_vector *content)
{
    return stz_wire_append_field(pool, message, number, STZ_WIRE_BYTES, content->count,
                                 content->items);
}

/* Appends to `message`, in `pool`, a varint field n for each nonzero `values[n]`, n < `count`. */
static inline STZ_MUST_USE struct stz_error *stz_wire_append_numbers(struct stz_pool *pool,
                                                                     stz_byte_vector *message,
                                                                     const uint64_t *values,
                                                                     size_t count)
{
    for (uint32_t number = 1; number < count; number++)
        if (values[number])
            STZ_TRY(stz_wire_append_field(pool, message, number, STZ_WIRE_VARINT, values[number],
                                          NULL));
    return NULL;
}

/* Appends `value` to `content`, the content of a packed field, which is a vector in `pool`. */
static inline STZ_MUST_USE struct stz_error *
stz_wire_pack_varint(struct stz_pool *pool, stz_byte_vector *content, uint64_t value)
{
    STZ_TRY(STZ_RESERVE(pool, content, content->count + STZ_MAX_VARINT_SIZE));
    content->count =
        (size_t)(stz_varint_write(content->items + content->count, value) - content->items);
    return NULL;
}

/*
 * Reads the next field of `message` into `field`. Returns false at the end of the message. If the
 * field is truncated or invalid, returns false and leaves `message` overrun.
 */
static inline bool stz_wire_read_field(struct stz_cursor *message, struct stz_wire_field *field)
{
    if (!stz_cursor_get_remaining(message))
        return false;
    uint64_t tag = stz_cursor_read_varint(message);
    field->number = tag >> STZ_WIRE_TYPE_BITS;
    field->type = tag & ((1 << STZ_WIRE_TYPE_BITS) - 1);
    size_t content_start = message->position;
    switch (field->type) {
    case STZ_WIRE_VARINT:
        field->value = stz_cursor_read_varint(message);
        break;
    case STZ_WIRE_FIXED64:
        field->value = stz_cursor_read_u64(message);
        break;
    case STZ_WIRE_FIXED32:
        field->value = stz_cursor_read_u32(message);
        break;
    case STZ_WIRE_BYTES:
        field->value = stz_cursor_read_varint(message);
        content_start = message->position;
        stz_cursor_read_array(message, field->value, 1);
        break;
    default:
        field->number = 0;
    }
    /* Member by member: a struct copy would stall on the preceding stores to `message`. */
    field->content.bytes = message->bytes;
    field->content.size = message->position;
    field->content.position = content_start;
    field->content.origin = message->origin;
    field->content.overrun = false;
    message->overrun |= !field->number;
    return !message->overrun;
}

/*
 * Appends the varints in `content`, of a packed or unpacked repeated field, to the vector `values`
 * in `pool`. Fails if a varint is invalid, when out of memory, or if `values` would have more than
 * `max_count` items. `limit_name` is the subject of that error.
 */
static inline STZ_MUST_USE struct stz_error *
stz_wire_append_varints(struct stz_pool *pool, struct stz_cursor content, const char *limit_name,
                        size_t max_count, stz_u64_vector *values)
{
    size_t size = stz_cursor_get_remaining(&content);
    if (size / STZ_MAX_VARINT_SIZE > max_count)
        return stz_error_from_limit(limit_name, max_count);
    STZ_TRY(STZ_RESERVE(pool, values, values->count + size));

    /* Branchless, because the sizes of ids are unpredictable. */
    const uint8_t *bytes = stz_cursor_read_array(&content, size, 1);
    uint64_t *output = values->items + values->count, value = 0, shift = 0, combined_shifts = 0;
    for (size_t i = 0; i < size; i++) {
        uint64_t continuation_mask = -(uint64_t)(bytes[i] >> 7); /* all ones, or 0 at a last byte */
        combined_shifts |= shift;
        *output = value |= (uint64_t)(bytes[i] & 0x7f) << shift % 64;
        output += 1 + (ptrdiff_t)continuation_mask;
        value &= continuation_mask;
        shift = (shift + 7) & continuation_mask;
    }
    values->count = (size_t)(output - values->items);
    if (shift || combined_shifts >= 64)
        return stz_cursor_create_error(&content, STZ_INVALID_VARINT_MESSAGE);
    return values->count > max_count ? stz_error_from_limit(limit_name, max_count) : NULL;
}

#endif
