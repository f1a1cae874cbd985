/* A borrowed range of characters, and the operations that the parsers of text formats share. */
#ifndef STZ_CONVERT_TEXT_SPAN_H
#define STZ_CONVERT_TEXT_SPAN_H

#include "util/cursor.h"
#include "util/pool.h"

#include <string.h>

/* The characters from `start` up to but excluding `end`. Not NUL-terminated. */
struct stz_span {
    const char *start, *end;
};

/* The arguments of "%.*s" that quote the start of `span` in a message. */
#define STZ_SPAN_QUOTE(span) (int)STZ_MIN(stz_span_get_length(span), 60), (span).start

/* Returns the span of the `size` bytes at `bytes`. */
static inline struct stz_span stz_span_from_bytes(const void *bytes, size_t size)
{
    return (struct stz_span){bytes, (const char *)bytes + size};
}

/* Returns the span of `string`, without its NUL. */
static inline struct stz_span stz_span_from_string(const char *string)
{
    return stz_span_from_bytes(string, strlen(string));
}

/* Returns the number of characters in `span`. */
static inline size_t stz_span_get_length(struct stz_span span)
{
    return (size_t)(span.end - span.start);
}

/* Returns whether `span` has no characters. */
static inline bool stz_span_is_empty(struct stz_span span)
{
    return span.start == span.end;
}

/* Returns a NUL-terminated copy of `span` in `pool`, or NULL when out of memory. */
static inline char *stz_span_copy_string(struct stz_pool *pool, struct stz_span span)
{
    return stz_pool_copy_string(pool, span.start ? span.start : "", stz_span_get_length(span));
}

/* Returns whether `span` starts with `prefix`. */
static inline bool stz_span_has_prefix(struct stz_span span, const char *prefix)
{
    size_t length = strlen(prefix);
    return stz_span_get_length(span) >= length && memcmp(span.start, prefix, length) == 0;
}

/* Returns whether `span` ends with `suffix`. */
static inline bool stz_span_has_suffix(struct stz_span span, const char *suffix)
{
    size_t length = strlen(suffix);
    return stz_span_get_length(span) >= length && memcmp(span.end - length, suffix, length) == 0;
}

/* Returns whether `span` equals the nonempty `string`. */
static inline bool stz_span_is_equal(struct stz_span span, const char *string)
{
    return stz_span_get_length(span) == strlen(string) && stz_span_has_prefix(span, string);
}

/* Returns the first occurrence of `string` in `span`, or NULL. */
static inline const char *stz_span_find_string(struct stz_span span, const char *string)
{
    return stz_span_is_empty(span)
               ? NULL
               : memmem(span.start, stz_span_get_length(span), string, strlen(string));
}

/* Returns the last occurrence of `character` in `span`, or NULL. */
static inline const char *stz_span_find_last(struct stz_span span, char character)
{
    return stz_span_is_empty(span) ? NULL
                                   : memrchr(span.start, character, stz_span_get_length(span));
}

/* Removes `prefix` from `*span`, and returns whether it was there. */
static inline bool stz_span_consume_prefix(struct stz_span *span, const char *prefix)
{
    bool is_present = stz_span_has_prefix(*span, prefix);
    if (is_present)
        span->start += strlen(prefix);
    return is_present;
}

/* Removes `suffix` from `*span`, and returns whether it was there. */
static inline bool stz_span_consume_suffix(struct stz_span *span, const char *suffix)
{
    bool is_present = stz_span_has_suffix(*span, suffix);
    if (is_present)
        span->end -= strlen(suffix);
    return is_present;
}

/*
 * Moves the text before the first `separator` from `*remaining` to `*field`, and skips the
 * separator. Returns whether there was one; if not, `*field` is all of the text.
 */
static inline bool stz_span_consume_until(struct stz_span *remaining, char separator,
                                          struct stz_span *field)
{
    const char *match = memchr(remaining->start, separator, stz_span_get_length(*remaining));
    *field = (struct stz_span){remaining->start, match ? match : remaining->end};
    remaining->start = match ? match + 1 : remaining->end;
    return match;
}

/* Returns whether `character` is a space or a tab. */
static inline bool stz_char_is_blank(char character)
{
    return character == ' ' || character == '\t';
}

/* Returns `span` without leading and trailing blanks. */
static inline struct stz_span stz_span_trim_blanks(struct stz_span span)
{
    while (span.start < span.end && stz_char_is_blank(*span.start))
        span.start++;
    while (span.start < span.end && stz_char_is_blank(span.end[-1]))
        span.end--;
    return span;
}

/* Removes leading blanks and one word from `*span`. Returns the word, which is empty at the end. */
static inline struct stz_span stz_span_consume_word(struct stz_span *span)
{
    const char *start = span->start;
    while (start < span->end && stz_char_is_blank(*start))
        start++;
    const char *end = start;
    while (end < span->end && !stz_char_is_blank(*end))
        end++;
    span->start = end;
    return (struct stz_span){start, end};
}

/* Removes the last word, and the blanks before it, from `*span`, which has no trailing blanks. */
static inline struct stz_span stz_span_consume_last_word(struct stz_span *span)
{
    struct stz_span word = {span->end, span->end};
    while (word.start > span->start && !stz_char_is_blank(word.start[-1]))
        word.start--;
    const char *end = word.start;
    while (end > span->start && stz_char_is_blank(end[-1]))
        end--;
    span->end = end;
    return word;
}

/*
 * Parses all of `span` as digits in `base`, which is 10 or 16. Returns false, and leaves `*number`
 * unchanged, if it is empty, has another character, or overflows.
 */
static inline bool stz_span_parse_number(struct stz_span span, unsigned base, uint64_t *number)
{
    if (span.start >= span.end)
        return false;
    uint64_t result = 0;
    for (const char *next = span.start; next < span.end; next++) {
        unsigned digit = (unsigned)(*next - '0'), letter = (unsigned)((*next | 0x20) - 'a');
        if (digit > 9)
            digit = letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(result, base, &result) ||
            __builtin_add_overflow(result, digit, &result))
            return false;
    }
    *number = result;
    return true;
}

#endif
