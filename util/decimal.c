/* A recursive-descent parser of [sign] digits [. digits] [e [sign] digits]. */
#include "util/decimal.h"

#include <sampletrie/limits.h>

#define EXPONENT_CAP 1000000000 /* exponents saturate here, far above any that fits */

struct scanner {
    const char *next, *end;
    bool is_inexact;
};

/* Each accept_ function consumes its syntax element if that is next in the text. */
static bool accept_character(struct scanner *scanner, char character)
{
    bool found = scanner->next < scanner->end && *scanner->next == character;
    scanner->next += found;
    return found;
}

static bool accept_digit(struct scanner *scanner, int *digit)
{
    if (scanner->next == scanner->end || *scanner->next < '0' || *scanner->next > '9')
        return false;
    *digit = *scanner->next++ - '0';
    return true;
}

static int accept_sign(struct scanner *scanner)
{
    return accept_character(scanner, '+') || !accept_character(scanner, '-') ? 1 : -1;
}

/* Does nothing if `exponent` is negative. Returns false on overflow. */
static bool multiply_by_power_of_ten(int64_t *amount, int64_t exponent)
{
    for (; exponent > 0 && *amount; exponent--)
        if (__builtin_mul_overflow(*amount, 10, amount))
            return false;
    return true;
}

/* Reads the digits as `*amount` * 10^`*exponent`, with trailing zeros moved to the exponent. */
static bool accept_mantissa(struct scanner *scanner, int64_t *amount, int64_t *exponent)
{
    int sign = accept_sign(scanner);
    int64_t trailing_zeros = 0, decimals = 0;
    bool has_digits = false, has_point = false;
    for (int digit;;) {
        if (accept_digit(scanner, &digit)) {
            has_digits = true;
            decimals += has_point;
            if (digit && (!multiply_by_power_of_ten(amount, trailing_zeros + 1) ||
                          __builtin_add_overflow(*amount, sign * digit, amount)))
                scanner->is_inexact = true;
            trailing_zeros = digit ? 0 : trailing_zeros + 1;
        } else if (!has_point && accept_character(scanner, '.')) {
            has_point = true;
        } else if (has_digits && accept_character(scanner, ',')) {
            scanner->is_inexact = true;
        } else {
            *exponent = trailing_zeros - decimals;
            return has_digits && scanner->next[-1] != ',';
        }
    }
}

static bool accept_exponent(struct scanner *scanner, int64_t *exponent)
{
    if (!accept_character(scanner, 'e') && !accept_character(scanner, 'E'))
        return true;
    int sign = accept_sign(scanner);
    const char *start = scanner->next;
    int64_t magnitude = 0;
    for (int digit; accept_digit(scanner, &digit);)
        magnitude = magnitude < EXPONENT_CAP ? magnitude * 10 + digit : magnitude;
    *exponent += sign * magnitude;
    return scanner->next > start;
}

enum stz_decimal_status stz_decimal_parse(const char *text, size_t length,
                                          struct stz_decimal *number)
{
    struct scanner scanner = {text, text + length};
    int64_t amount = 0, exponent;
    if (!accept_mantissa(&scanner, &amount, &exponent) || !accept_exponent(&scanner, &exponent) ||
        scanner.next != scanner.end)
        return STZ_DECIMAL_NONE;
    if (scanner.is_inexact || !multiply_by_power_of_ten(&amount, exponent) ||
        (amount && exponent < -STZ_MAX_EXPONENT))
        return STZ_DECIMAL_INEXACT;
    *number = (struct stz_decimal){amount, amount && exponent < 0 ? (uint32_t)-exponent : 0};
    return STZ_DECIMAL_EXACT;
}

bool stz_decimal_rescale(struct stz_decimal number, uint32_t decimals, int64_t *amount)
{
    *amount = number.amount;
    return multiply_by_power_of_ten(amount, decimals - number.decimals);
}
