/* The random number generator of tests: it reads a fuzzer's input, then continues from a seed. */
#ifndef STZ_TESTS_SUPPORT_RANDOM_H
#define STZ_TESTS_SUPPORT_RANDOM_H

#include "util/cursor.h"

struct rng {
    uint64_t seed;                  /* SplitMix64 state */
    struct stz_cursor fuzzer_input; /* consumed first; empty in ordinary tests */
};

/* The SplitMix64 output function: a bijective mix of `bits`. */
static inline uint64_t splitmix64(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Returns at least `size` random bytes, from 1 to 8. Consumes `size` bytes of fuzzer input. */
static inline uint64_t random_bits(struct rng *rng, size_t size)
{
    if (stz_cursor_get_remaining(&rng->fuzzer_input) >= size)
        return stz_cursor_read_unsigned(&rng->fuzzer_input, size);
    return splitmix64(rng->seed += UINT64_C(0x9e3779b97f4a7c15));
}

/* Returns an integer from 0 to `bound` - 1. */
static inline uint32_t random_below(struct rng *rng, size_t bound)
{
    return (uint32_t)(random_bits(rng, bound > UINT8_MAX ? sizeof(uint32_t) : 1) % bound);
}

/* Returns true with probability 1 / `denominator`. */
static inline bool one_in(struct rng *rng, size_t denominator)
{
    return random_below(rng, denominator) == denominator - 1;
}

/* Returns an integer with a uniformly distributed bit length; a quarter of them are negative. */
static inline uint64_t random_any_magnitude(struct rng *rng)
{
    uint64_t bits = random_bits(rng, sizeof bits);
    bits >>= random_below(rng, 64);
    return one_in(rng, 4) ? ~bits : bits;
}

#endif
