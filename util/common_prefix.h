/* Lengths of the common prefix and suffix of two byte arrays. An empty array may be NULL. */
#ifndef STZ_UTIL_COMMON_PREFIX_H
#define STZ_UTIL_COMMON_PREFIX_H

#include "util/error.h"

#include <string.h>

#define STZ_COMPARE_STRIDE 16 /* bytes for each memcmp; small enough to be inlined */

/* Returns the number of leading bytes that `a` and `b` have in common. */
static inline size_t stz_bytes_get_common_prefix_length(const void *a, size_t a_size, const void *b,
                                                        size_t b_size)
{
    const uint8_t *a_bytes = a, *b_bytes = b;
    size_t length = 0, max_length = STZ_MIN(a_size, b_size), stride = STZ_COMPARE_STRIDE;
    while (length + stride <= max_length && memcmp(a_bytes + length, b_bytes + length, stride) == 0)
        length += stride;
    while (length < max_length && a_bytes[length] == b_bytes[length])
        length++;
    return length;
}

/* Returns the number of trailing bytes that `a` and `b` have in common. */
static inline size_t stz_bytes_get_common_suffix_length(const void *a, size_t a_size, const void *b,
                                                        size_t b_size)
{
    const uint8_t *a_bytes = a, *b_bytes = b;
    size_t length = 0, max_length = STZ_MIN(a_size, b_size), stride = STZ_COMPARE_STRIDE;
    while (length + stride <= max_length && memcmp(a_bytes + a_size - length - stride,
                                                   b_bytes + b_size - length - stride, stride) == 0)
        length += stride;
    while (length < max_length && a_bytes[a_size - length - 1] == b_bytes[b_size - length - 1])
        length++;
    return length;
}

#endif
