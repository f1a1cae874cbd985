/* Euclid's algorithm. */
#ifndef STZ_UTIL_DIVISOR_H
#define STZ_UTIL_DIVISOR_H

#include <stdint.h>

/* Returns the greatest common divisor of `a` and `b`; if one is 0, the other. */
static inline uint64_t stz_integer_compute_gcd(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

#endif
