/*
 * A bounds-checked reader of untrusted bytes; all parsers use it. A read past the end returns 0 and
 * sets the sticky `overrun` flag, so a decoder can read a complete record and then check once.
 * Integers are little-endian.
 */
#ifndef STZ_UTIL_CURSOR_H
#define STZ_UTIL_CURSOR_H

#include "util/error.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

struct stz_cursor {
    const uint8_t *bytes;
    size_t size, position;
    uint64_t origin; /* file offset of `bytes`, for error messages */
    bool overrun;    /* a read went past the end; never cleared */
};

/* Returns a cursor at the start of the `size` borrowed `bytes`, which are at file offset `origin`.
 */
static inline struct stz_cursor stz_cursor_from_bytes(const void *bytes, size_t size,
                                                      uint64_t origin)
{
    return (struct stz_cursor){.bytes = bytes, .size = size, .origin = origin};
}

/* Returns the number of unread bytes of `cursor`; 0 after an overrun. */
static inline size_t stz_cursor_get_remaining(const struct stz_cursor *cursor)
{
    return cursor->overrun ? 0 : cursor->size - cursor->position;
}

/* Returns the file offset of the next unread byte of `cursor`. */
static inline uint64_t stz_cursor_get_offset(const struct stz_cursor *cursor)
{
    return cursor->origin + cursor->position;
}

/* Consumes `count` items of `size` bytes each. Returns a pointer to the first, which may be
 * unaligned, or NULL on overrun. */
static inline const uint8_t *stz_cursor_read_array(struct stz_cursor *cursor, uint64_t count,
                                                   size_t size)
{
    size_t bytes;
    if (cursor->overrun || __builtin_mul_overflow(count, size, &bytes) ||
        bytes > cursor->size - cursor->position) {
        cursor->overrun = true;
        return NULL;
    }
    const uint8_t *start = bytes ? cursor->bytes + cursor->position : (const uint8_t *)"";
    cursor->position += bytes;
    return start;
}

/* Consumes `size` bytes and returns a cursor over them. If fewer remain, both cursors are marked as
 * overrun. */
static inline struct stz_cursor stz_cursor_read_slice(struct stz_cursor *cursor, uint64_t size)
{
    uint64_t origin = stz_cursor_get_offset(cursor);
    const uint8_t *start = stz_cursor_read_array(cursor, size, 1);
    return (struct stz_cursor){
        .bytes = start,
        .size = start ? size : 0,
        .position = 0,
        .origin = origin,
        .overrun = !start,
    };
}

/* Reads an unsigned integer of `size` bytes, from 1 to 8. */
static inline uint64_t stz_cursor_read_unsigned(struct stz_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *start = stz_cursor_read_array(cursor, 1, size);
    if (start)
        memcpy(&value, start, size);
    return le64toh(value);
}

/* Reads a 16-bit unsigned integer. */
static inline uint16_t stz_cursor_read_u16(struct stz_cursor *cursor)
{
    return (uint16_t)stz_cursor_read_unsigned(cursor, sizeof(uint16_t));
}

/* Reads a 32-bit unsigned integer. */
static inline uint32_t stz_cursor_read_u32(struct stz_cursor *cursor)
{
    return (uint32_t)stz_cursor_read_unsigned(cursor, sizeof(uint32_t));
}

/* Reads a 64-bit unsigned integer. */
static inline uint64_t stz_cursor_read_u64(struct stz_cursor *cursor)
{
    return stz_cursor_read_unsigned(cursor, sizeof(uint64_t));
}

/* Reads a protobuf varint (DWARF's ULEB128). One longer than 10 bytes is an overrun. */
static inline uint64_t stz_cursor_read_varint(struct stz_cursor *cursor)
{
    uint64_t value = 0;
    for (size_t i = 0, remaining = stz_cursor_get_remaining(cursor); i < remaining && i < 10; i++) {
        uint8_t byte = cursor->bytes[cursor->position + i];
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            cursor->position += i + 1;
            return value;
        }
    }
    cursor->overrun = true;
    return 0;
}

/* Sign-extends the low `bits` bits of `value`, whose other bits must be 0, to 64 bits. */
static inline uint64_t stz_integer_extend_sign(uint64_t value, size_t bits)
{
    return bits < 64 && value >> (bits - 1) & 1 ? value | UINT64_MAX << bits : value;
}

/* Reads a signed integer of `size` bytes, from 1 to 8, and sign-extends it. */
static inline uint64_t stz_cursor_read_signed(struct stz_cursor *cursor, size_t size)
{
    return stz_integer_extend_sign(stz_cursor_read_unsigned(cursor, size), 8 * size);
}

/* Reads a DWARF SLEB128 integer and sign-extends it. */
static inline uint64_t stz_cursor_read_sleb128(struct stz_cursor *cursor)
{
    size_t start = cursor->position;
    uint64_t value = stz_cursor_read_varint(cursor);
    return cursor->overrun ? 0 : stz_integer_extend_sign(value, 7 * (cursor->position - start));
}

/* Consumes a string and its NUL. Returns a pointer into the input, or "" on overrun. */
static inline const char *stz_cursor_read_string(struct stz_cursor *cursor)
{
    size_t remaining = stz_cursor_get_remaining(cursor);
    size_t length =
        remaining ? strnlen((const char *)cursor->bytes + cursor->position, remaining) : 0;
    const uint8_t *start = stz_cursor_read_array(cursor, length + 1, 1);
    return start ? (const char *)start : "";
}

/* Returns a STZ_ERROR_MALFORMED error, "at byte OFFSET: `cause`", at the position of `cursor`. */
static inline STZ_RETURNS_ERROR stz_cursor_create_error(const struct stz_cursor *cursor,
                                                        const char *cause)
{
    return STZ_MALFORMED("at byte %" PRIu64 ": %s", stz_cursor_get_offset(cursor), cause);
}

/* Returns "at byte OFFSET: `subject` is truncated" if `cursor` is overrun, otherwise NULL. */
static inline STZ_MUST_USE struct stz_error *
stz_cursor_check_overrun(const struct stz_cursor *cursor, const char *subject)
{
    if (!cursor->overrun)
        return NULL;
    return STZ_MALFORMED("at byte %" PRIu64 ": %s is truncated", stz_cursor_get_offset(cursor),
                         subject);
}

#endif
