/* Exact parsing of decimal numbers, independent of the locale. */
#ifndef STZ_UTIL_DECIMAL_H
#define STZ_UTIL_DECIMAL_H

#include <sampletrie/base.h>

/* The number `amount` / 10^`decimals`, without trailing zeros: 1.50 is {15, 1}. */
struct stz_decimal {
    int64_t amount;
    uint32_t decimals;
};

enum stz_decimal_status {
    STZ_DECIMAL_NONE, /* not a number */
    STZ_DECIMAL_EXACT,
    STZ_DECIMAL_INEXACT, /* does not fit a stz_decimal, or has an ambiguous comma */
};

/*
 * Parses the `length` bytes at `text`: digits with an optional sign, fraction and exponent, and no
 * surrounding characters. Sets `*number` only when it returns STZ_DECIMAL_EXACT.
 */
enum stz_decimal_status stz_decimal_parse(const char *text, size_t length,
                                          struct stz_decimal *number);

/*
 * Stores `number` * 10^`decimals` in `*amount`. `decimals` must be at least `number.decimals`.
 * Returns false on overflow.
 */
bool stz_decimal_rescale(struct stz_decimal number, uint32_t decimals, int64_t *amount);

#endif
