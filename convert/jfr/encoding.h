/* Decodes JFR's integers and strings. */
#ifndef STZ_CONVERT_JFR_ENCODING_H
#define STZ_CONVERT_JFR_ENCODING_H

#include "util/cursor.h"
#include "util/vector.h"

/* An integer has 7 bits in each of its first 8 bytes, and 8 bits in a ninth. */
#define STZ_JFR_MAX_INTEGER_SIZE 9

/* The first byte of a string. */
enum stz_jfr_string_encoding {
    STZ_JFR_STRING_NULL,
    STZ_JFR_STRING_EMPTY,
    STZ_JFR_STRING_REFERENCE, /* a key of the pool of strings follows */
    STZ_JFR_STRING_UTF8,
    STZ_JFR_STRING_UTF16, /* each code unit is an integer */
    STZ_JFR_STRING_LATIN1,
};

typedef STZ_VECTOR(char) stz_jfr_text;

/*
 * Decodes the integer at `*bytes`, and advances `*bytes` past it. It checks no bounds: the caller
 * guarantees STZ_JFR_MAX_INTEGER_SIZE readable bytes.
 */
static inline uint64_t stz_jfr_decode_integer(const uint8_t **bytes)
{
    uint64_t value = 0;
#pragma GCC unroll 8
    for (int i = 0; i < STZ_JFR_MAX_INTEGER_SIZE - 1; i++) {
        uint8_t byte = *(*bytes)++;
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return value;
    }
    return value | (uint64_t) * (*bytes)++ << 56;
}

/*
 * Reads an integer from `cursor`, or returns 0 on overrun. STZ_JFR_MAX_INTEGER_SIZE readable bytes
 * must follow the end of `cursor`, as they do for every part of a chunk.
 */
static inline uint64_t stz_jfr_read_integer(struct stz_cursor *cursor)
{
    if (cursor->overrun)
        return 0;
    const uint8_t *end = cursor->bytes + cursor->position;
    uint64_t value = stz_jfr_decode_integer(&end);
    size_t position = (size_t)(end - cursor->bytes);
    if (position > cursor->size) {
        cursor->overrun = true;
        return 0;
    }
    cursor->position = position;
    return value;
}

/* Consumes `count` integers from `cursor`, which is padded as for stz_jfr_read_integer. */
void stz_jfr_skip_integers(struct stz_cursor *cursor, uint64_t count);

/* Consumes a string from `cursor`. Fails if its encoding is unknown; an overrun is no error. */
STZ_MUST_USE struct stz_error *stz_jfr_skip_string(struct stz_cursor *cursor);

/*
 * Consumes a string from `cursor`, and appends it to `text`, in `pool`, as UTF-8. A NUL follows it,
 * which `text->count` excludes. A null string or a reference appends nothing. Fails if the string
 * is invalid, truncated or too long, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_jfr_append_string(struct stz_cursor *cursor,
                                                     struct stz_pool *pool, stz_jfr_text *text);

#endif
