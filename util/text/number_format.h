/* Formats numbers for text reports, which rounds them. JSON output is exact and does not use it. */
#ifndef STZ_UTIL_TEXT_NUMBER_FORMAT_H
#define STZ_UTIL_TEXT_NUMBER_FORMAT_H

#include <sampletrie/model.h>

/* The width of a table column of amounts, including at least one leading space. */
#define STZ_AMOUNT_WIDTH 10

/* Returned by value, so `f(...).text` needs no freeing and is valid until the statement ends. */
struct stz_formatted_number {
    char text[48];
};

/* Formats `count` with thousands separators: "1,234,567". */
struct stz_formatted_number stz_number_format_count(uint64_t count);

/* Formats `count` followed by the noun `singular` or `plural`: "1 row", "2 rows". */
struct stz_formatted_number stz_number_format_with_noun(uint64_t count, const char *singular,
                                                        const char *plural);

/*
 * Formats `amount` of `type`. Times, sizes and numbers too long for a column get three significant
 * digits and a unit: "1.23s", "45.6MiB", "123G". Other amounts are exact.
 */
struct stz_formatted_number stz_number_format_amount(int64_t amount,
                                                     const struct stz_value_type *type);

/* Formats `nanoseconds` with three significant digits and a unit: "1.23ms". */
struct stz_formatted_number stz_number_format_duration(int64_t nanoseconds);

/* Formats `bytes` with three significant digits and a binary unit: "45.6MiB". */
struct stz_formatted_number stz_number_format_bytes(uint64_t bytes);

/* Formats `time_ns` as --from accepts it, with enough decimals to resolve `step_ns`. */
struct stz_formatted_number stz_number_format_timestamp(int64_t time_ns, int64_t step_ns);

/* Formats `weight` as a percentage of `total`: "12.5%", or "<0.1%" if it would round to 0. */
struct stz_formatted_number stz_number_format_percent(int64_t weight, int64_t total);

/* Returns `weight` as a percentage of `total`, or 0 if `total` is 0. */
double stz_number_compute_percent(int64_t weight, int64_t total);

#endif
