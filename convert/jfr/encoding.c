/* Skips runs of integers, and converts strings to UTF-8. */
#include "convert/jfr/encoding.h"

#include "util/limit_check.h"

#define CONTINUATION_BITS UINT64_C(0x8080808080808080)
#define LOW_BITS UINT64_C(0x0101010101010101)

enum { MAX_UTF8_UNIT_SIZE = 3, SURROGATE_PAIR_SIZE = 2 * MAX_UTF8_UNIT_SIZE };

void stz_jfr_skip_integers(struct stz_cursor *cursor, uint64_t count)
{
    /* Each step starts at an integer, and consumes those that end within the next word. */
    size_t position = cursor->position;
    while (count >= sizeof(uint64_t) && cursor->size - position >= STZ_JFR_MAX_INTEGER_SIZE) {
        uint64_t word;
        memcpy(&word, cursor->bytes + position, sizeof word);
        uint64_t last_bytes = ~le64toh(word) & CONTINUATION_BITS;
        if (last_bytes) {
            position += sizeof word - (size_t)__builtin_clzll(last_bytes) / 8;
            count -= (last_bytes >> 7) * LOW_BITS >> 56; /* the sum of the bytes */
        } else {
            position += STZ_JFR_MAX_INTEGER_SIZE;
            count--;
        }
    }
    cursor->position = position;
    for (; count && !cursor->overrun; count--)
        stz_jfr_read_integer(cursor);
}

struct stz_error *stz_jfr_skip_string(struct stz_cursor *cursor)
{
    uint64_t encoding = stz_cursor_read_unsigned(cursor, 1);
    if (encoding > STZ_JFR_STRING_LATIN1)
        return STZ_MALFORMED("at byte %" PRIu64 ": a string's encoding is %" PRIu64
                             ": expected 0 to %d",
                             stz_cursor_get_offset(cursor) - 1, encoding, STZ_JFR_STRING_LATIN1);
    if (encoding <= STZ_JFR_STRING_EMPTY)
        return NULL;
    uint64_t length = stz_jfr_read_integer(cursor);
    if (encoding == STZ_JFR_STRING_UTF16)
        stz_jfr_skip_integers(cursor, length);
    else if (encoding != STZ_JFR_STRING_REFERENCE)
        stz_cursor_read_array(cursor, length, 1);
    return NULL;
}

/* Encodes `code_point` as UTF-8 at `output`, and returns the end. */
static uint8_t *write_code_point(uint8_t *output, uint32_t code_point)
{
    static const uint8_t lead_bytes[] = {0, 0xc0, 0xe0, 0xf0};
    int continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    *output++ = (uint8_t)(lead_bytes[continuation_count] | code_point >> 6 * continuation_count);
    while (continuation_count--)
        *output++ = (uint8_t)(0x80 | (code_point >> 6 * continuation_count & 0x3f));
    return output;
}

/*
 * Java's modified UTF-8 encodes the two surrogates of a pair separately. Replaces each such pair
 * between `start` and `end` with its code point, and returns the new end.
 */
static uint8_t *join_surrogates(uint8_t *start, uint8_t *end)
{
    uint8_t *output = memchr(start, 0xed, (size_t)(end - start));
    if (!output)
        return end;
    for (const uint8_t *input = output; input < end;) {
        if (end - input < SURROGATE_PAIR_SIZE || input[0] != 0xed || input[1] >> 4 != 0xa ||
            input[3] != 0xed || input[4] >> 4 != 0xb) {
            *output++ = *input++;
            continue;
        }
        uint32_t high = (input[1] & 0xfu) << 6 | (input[2] & 0x3fu);
        uint32_t low = (input[4] & 0xfu) << 6 | (input[5] & 0x3fu);
        output = write_code_point(output, 0x10000 + (high << 10 | low));
        input += SURROGATE_PAIR_SIZE;
    }
    return output;
}

struct stz_error *stz_jfr_append_string(struct stz_cursor *cursor, struct stz_pool *pool,
                                        stz_jfr_text *text)
{
    struct stz_cursor string = *cursor;
    STZ_TRY(stz_jfr_skip_string(cursor));
    STZ_TRY(stz_cursor_check_overrun(cursor, "a string"));
    uint64_t encoding = stz_cursor_read_unsigned(&string, 1);
    uint64_t length = encoding >= STZ_JFR_STRING_UTF8 ? stz_jfr_read_integer(&string) : 0;
    STZ_TRY(stz_value_check_limit("the length of a string", length, STZ_MAX_NAME_LENGTH));
    STZ_TRY(STZ_RESERVE(pool, text, text->count + MAX_UTF8_UNIT_SIZE * length + 1));

    uint8_t *start = (uint8_t *)text->items + text->count, *end = start;
    if (encoding == STZ_JFR_STRING_UTF8) {
        memcpy(start, string.bytes + string.position, length);
        end += length;
    } else {
        for (uint64_t i = 0; i < length; i++)
            end = write_code_point(end, encoding == STZ_JFR_STRING_UTF16
                                            ? (uint16_t)stz_jfr_read_integer(&string)
                                            : string.bytes[string.position + i]);
    }
    end = join_surrogates(start, end);
    *end = '\0';
    text->count += (size_t)(end - start);
    return NULL;
}
