/* Chooses units and precision for counts, times, sizes and percentages. */
#include "util/text/number_format.h"

#include "util/text/buffered_output.h"
#include "util/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 1, 2))) static struct stz_formatted_number
format_string(const char *format, ...)
{
    struct stz_formatted_number result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

/* Inserts commas into the integer part of the decimal string `number`. */
static struct stz_formatted_number add_thousands_separators(const char *number)
{
    struct stz_formatted_number result = {0};
    char *end = result.text;
    if (*number == '-')
        *end++ = *number++;
    for (size_t digit_count = strcspn(number, "."); digit_count > 0;) {
        *end++ = *number++;
        if (--digit_count && digit_count % 3 == 0)
            *end++ = ',';
    }
    memcpy(end, number, strlen(number) + 1);
    return result;
}

struct stz_formatted_number stz_number_format_count(uint64_t count)
{
    return add_thousands_separators(format_string("%" PRIu64, count).text);
}

struct stz_formatted_number stz_number_format_with_noun(uint64_t count, const char *singular,
                                                        const char *plural)
{
    return format_string("%s %s", stz_number_format_count(count).text,
                         count == 1 ? singular : plural);
}

/* Formats `amount` with three significant digits, in the unit `symbol` of `unit_size`. */
static struct stz_formatted_number format_scaled(double amount, double unit_size,
                                                 const char *symbol)
{
    if (amount == 0)
        return format_string("0");
    double number = amount / unit_size, magnitude = fabs(number);
    bool is_integer = unit_size == 1 && number == round(number);
    int decimals = is_integer || magnitude >= 99.95 ? 0 : magnitude >= 9.995 ? 1 : 2;
    return format_string("%.*f%s", decimals, number, symbol);
}

/* `amount` is in nanoseconds or bytes. */
static struct stz_formatted_number format_quantity(double amount, enum stz_quantity quantity)
{
    const struct stz_unit *unit = stz_unit_select_for_display(quantity, fabs(amount));
    return format_scaled(amount, (double)unit->size, unit->symbol);
}

static struct stz_formatted_number format_with_si_prefix(double count)
{
    static const char *const prefixes[] = {"M", "G", "T", "P"};
    const char *prefix = "";
    double size = 1, next_size = 1e6;
    for (size_t i = 0; i < STZ_COUNT_OF(prefixes) && fabs(count) >= next_size; i++) {
        prefix = prefixes[i];
        size = next_size;
        next_size *= 1000;
    }
    return format_scaled(count, size, prefix);
}

struct stz_formatted_number stz_number_format_duration(int64_t nanoseconds)
{
    return format_quantity((double)nanoseconds, STZ_QUANTITY_TIME);
}

struct stz_formatted_number stz_number_format_bytes(uint64_t bytes)
{
    return format_quantity((double)bytes, STZ_QUANTITY_SIZE);
}

struct stz_formatted_number stz_number_format_amount(int64_t amount,
                                                     const struct stz_value_type *type)
{
    double number = (double)amount / pow(10, type->decimals);
    const struct stz_unit *unit = stz_unit_find_by_name(type->unit);
    if (unit)
        return format_quantity(number * (double)unit->size, unit->quantity);
    char buffer[STZ_AMOUNT_SIZE];
    struct stz_formatted_number exact =
        add_thousands_separators(stz_amount_format(amount, type->decimals, buffer));
    if (strlen(exact.text) < STZ_AMOUNT_WIDTH)
        return exact;
    return fabs(number) < 1 ? format_string("%.3g", number) : format_with_si_prefix(number);
}

struct stz_formatted_number stz_number_format_timestamp(int64_t time_ns, int64_t step_ns)
{
    /* Times below 1,000 steps all use one unit, so that adjacent labels are consistent. */
    const struct stz_unit *unit = stz_unit_select_for_display(
        STZ_QUANTITY_TIME, fmax((double)time_ns, (double)step_ns * 1000));
    double unit_size = (double)unit->size;
    int decimals = (int)ceil(log10(unit_size / (double)STZ_MAX(step_ns, 1)));
    return format_string("%.*f%s", STZ_MAX(decimals, 0), (double)time_ns / unit_size, unit->symbol);
}

double stz_number_compute_percent(int64_t weight, int64_t total)
{
    return total ? 100 * (double)weight / (double)total : 0;
}

struct stz_formatted_number stz_number_format_percent(int64_t weight, int64_t total)
{
    double percent = stz_number_compute_percent(weight, total);
    if (percent != 0 && fabs(percent) < 0.05)
        return format_string("%s", percent > 0 ? "<0.1%" : ">-0.1%");
    /* These would not fit in a column with a decimal. Only negative weights produce them. */
    bool is_wide = percent <= -99.95 || percent >= 999.95;
    return format_string("%.*f%%", is_wide ? 0 : 1, percent);
}
