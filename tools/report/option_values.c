/* Parses and stores option values. Times and counts are parsed without floating-point rounding. */
#include "tools/report/option_values.h"

#include "util/decimal.h"
#include "util/units.h"

#include <strings.h>

static const struct {
    const char *name;
    int64_t nanoseconds;
} time_units[] = {
    {"ns", 1},         {"us", 1000},       {"µs", 1000},         {"ms", 1000000},
    {"s", 1000000000}, {"m", 60000000000}, {"min", 60000000000}, {"h", 3600000000000},
};

/* The number numerator / denominator, and the text that follows it. "1.50s" is 150 / 100, "s". */
struct suffixed_number {
    int64_t numerator, denominator;
    const char *suffix;
};

void stz_option_values_deinit(struct stz_option_values *values)
{
    stz_pool_deinit(&values->pool);
}

const struct stz_option *stz_option_find_by_name(const struct stz_option *const *options,
                                                 const char *name)
{
    while (*options && strcmp((*options)->name, name) != 0)
        options++;
    return *options;
}

/*
 * Parses the digits and decimal point at the start of `text`; a sign or an exponent is not part of
 * the number. Returns false if there is no number, or if its numerator or denominator overflows.
 */
static bool parse_suffixed_number(const char *text, struct suffixed_number *number)
{
    size_t length = strspn(text, "0123456789.");
    const char *point = memchr(text, '.', length);
    *number = (struct suffixed_number){.suffix = text + length};
    /* Trailing zeros count, so that "5.0" is not an integer. */
    uint32_t decimals = point ? (uint32_t)(number->suffix - point - 1) : 0;
    struct stz_decimal decimal;
    return stz_decimal_parse(text, length, &decimal) == STZ_DECIMAL_EXACT &&
           stz_decimal_rescale(decimal, decimals, &number->numerator) &&
           stz_decimal_rescale((struct stz_decimal){1, 0}, decimals, &number->denominator);
}

/* Rounds to the nearest nanosecond. Returns false for an unknown unit or a time out of range. */
static bool convert_to_nanoseconds(struct suffixed_number number, int64_t *nanoseconds)
{
    for (size_t i = 0; i < STZ_COUNT_OF(time_units); i++) {
        if (strcmp(number.suffix, time_units[i].name) != 0)
            continue;
        __extension__ __int128 time = (__int128)number.numerator * time_units[i].nanoseconds;
        time = (time + number.denominator / 2) / number.denominator;
        *nanoseconds = (int64_t)time;
        return time <= STZ_MAX_TIME;
    }
    /* Only 0 may omit its unit: assuming a unit could silently select the wrong time window. */
    return number.numerator == 0 && !*number.suffix;
}

/* Suffixes are powers of 1,024. Returns false for an unknown one, or unless the result is an
 * int64_t. */
static bool convert_to_bytes(struct suffixed_number number, int64_t *bytes)
{
    char letter_unit[] = {*number.suffix, 'B', '\0'}; /* "k" stands for "kB" */
    bool is_prefix = strlen(number.suffix) <= 1 && strcasecmp(number.suffix, "B") != 0;
    const char *unit = !*number.suffix ? "B" : is_prefix ? letter_unit : number.suffix;
    int64_t scaled;
    if (!stz_unit_find_common(unit, "B") ||
        __builtin_mul_overflow(number.numerator, stz_unit_get_ratio(unit, "B"), &scaled))
        return false;
    *bytes = scaled / number.denominator;
    return scaled % number.denominator == 0;
}

static struct stz_error *create_argument_error(const struct stz_option_value *value,
                                               const char *expected)
{
    return stz_error_create(STZ_ERROR_ARGUMENT, "--%s takes %s, not '%s'", value->option->name,
                            expected, value->text);
}

static struct stz_error *parse_choice(struct stz_pool *pool, struct stz_option_value *value)
{
    const char *valid_names = "";
    for (const struct stz_option_choice *choice = value->option->choices; choice->name; choice++) {
        if (strcmp(choice->name, value->text) == 0) {
            value->integer = choice->value;
            return NULL;
        }
        const char *separator = !*valid_names ? "" : choice[1].name ? ", " : " or ";
        valid_names = stz_pool_format_string(pool, "%s%s%s", valid_names, separator, choice->name);
        STZ_TRY(stz_check_allocation(valid_names));
    }
    return create_argument_error(value, valid_names);
}

/* Parses `value->text` into the field that the option's kind uses. */
static struct stz_error *parse_argument(struct stz_pool *pool, struct stz_option_value *value)
{
    struct suffixed_number number;
    bool is_number = parse_suffixed_number(value->text, &number);
    switch (value->option->kind) {
    case STZ_OPTION_COUNT:
        if (!is_number || number.denominator != 1 || *number.suffix)
            return create_argument_error(value, "a non-negative integer");
        value->integer = number.numerator;
        return NULL;
    case STZ_OPTION_SIZE:
        if (!is_number || !convert_to_bytes(number, &value->integer))
            return create_argument_error(value,
                                         "a whole number of bytes, such as 4096, 4k or 1.5M");
        return NULL;
    case STZ_OPTION_TIME:
        if (!is_number || !convert_to_nanoseconds(number, &value->integer))
            return create_argument_error(value,
                                         "a time with its unit, such as 1.5s, 200ms or 40us");
        return NULL;
    case STZ_OPTION_PERCENT:
        if (is_number && (!*number.suffix || strcmp(number.suffix, "%") == 0)) {
            value->percent = (double)number.numerator / (double)number.denominator;
            if (value->percent <= 100)
                return NULL;
        }
        return create_argument_error(value, "a number from 0 to 100");
    case STZ_OPTION_CHOICE:
        return parse_choice(pool, value);
    default:
        return NULL;
    }
}

struct stz_error *stz_option_values_add(struct stz_option_values *values,
                                        const struct stz_option *option, const char *text)
{
    if (!text)
        text = option->implied_argument ? option->implied_argument : "";
    struct stz_option_value value = {option, stz_pool_duplicate_string(&values->pool, text)};
    STZ_TRY(stz_check_allocation(value.text));
    STZ_TRY(parse_argument(&values->pool, &value));
    return STZ_PUSH(&values->pool, &values->list, value);
}

const struct stz_option_value *stz_option_values_find_last(const struct stz_option_values *values,
                                                           const struct stz_option *option)
{
    const struct stz_option_value *last_value = NULL;
    STZ_EACH (value, &values->list)
        if (value->option == option)
            last_value = value;
    return last_value;
}

bool stz_option_values_contains(const struct stz_option_values *values,
                                const struct stz_option *option)
{
    return stz_option_values_find_last(values, option) != NULL;
}

const char *stz_option_values_get_text(const struct stz_option_values *values,
                                       const struct stz_option *option)
{
    const struct stz_option_value *value = stz_option_values_find_last(values, option);
    return value ? value->text : NULL;
}

int64_t stz_option_values_get_integer(const struct stz_option_values *values,
                                      const struct stz_option *option, int64_t default_value)
{
    const struct stz_option_value *value = stz_option_values_find_last(values, option);
    return value ? value->integer : default_value;
}

struct stz_error *stz_option_values_collect_texts(const struct stz_option_values *values,
                                                  const struct stz_option *option,
                                                  struct stz_pool *pool, struct stz_choice *texts)
{
    STZ_VECTOR(const char *) collected_texts = {0};
    STZ_EACH (value, &values->list)
        if (value->option == option)
            STZ_TRY(STZ_PUSH(pool, &collected_texts, value->text));
    *texts = (struct stz_choice){collected_texts.items, collected_texts.count};
    return NULL;
}
