/* ZigZag coding, as in protobuf: signed integers of small magnitude become small unsigned ones. */
#ifndef STZ_UTIL_ZIGZAG_H
#define STZ_UTIL_ZIGZAG_H

#include <stdint.h>

/* Maps the two's complement `value` 0, -1, 1, -2, ... to 0, 1, 2, 3, ... */
static inline uint64_t stz_zigzag_encode(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

/* The inverse of stz_zigzag_encode. */
static inline uint64_t stz_zigzag_decode(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

#endif
