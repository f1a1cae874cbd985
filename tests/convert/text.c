/*
 * Tests of util/text and util/decimal: number formatting, JSON, escaping and regular expressions.
 */
#include "util/decimal.h"
#include "util/text/json_writer.h"
#include "util/text/regex.h"
#include "util/text/unicode.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "util/map.h"

#include <math.h>
#include <unistr.h>

#define REPLACEMENT "\xef\xbf\xbd"

static void assert_output_equals(struct stz_output *output, const char *expected)
{
    struct stz_memory_sink *buffer = output->sink.context;
    stz_output_write_char(output, '\0');
    assert_null(stz_output_flush(output));
    assert_string_equal((const char *)buffer->bytes.items, expected);
}

static void formatted_amount_parses_back_exactly(void **state)
{
    (void)state;
    static const struct {
        int64_t amount;
        uint32_t decimals;
        const char *text;
    } cases[] = {
        {0, 3, "0"},
        {150, 2, "1.5"},
        {1000, 1, "100"},
        {-7, 3, "-0.007"},
        {9007199254740993, 0, "9007199254740993"},
        {INT64_MIN, 18, "-9.223372036854775808"},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(cases); i++) {
        char buffer[STZ_AMOUNT_SIZE];
        assert_string_equal(stz_amount_format(cases[i].amount, cases[i].decimals, buffer),
                            cases[i].text);
        struct stz_decimal number;
        int64_t amount;
        assert_int_equal(stz_decimal_parse(cases[i].text, strlen(cases[i].text), &number),
                         STZ_DECIMAL_EXACT);
        assert_true(stz_decimal_rescale(number, cases[i].decimals, &amount));
        assert_int_equal(amount, cases[i].amount);
    }
}

static void decimal_parse_rejects_inexact_and_malformed_text(void **state)
{
    (void)state;
    static const char *const inexact_texts[] = {"9223372036854775808", "1e19", "1e-19", "1,5",
                                                "1e99999999999999999999"};
    static const char *const malformed_texts[] = {"",     "-",  ".",   "1e", "1.2.3",
                                                  "0x10", "5,", "+-1", "nan"};
    struct stz_decimal number;
    for (size_t i = 0; i < STZ_COUNT_OF(inexact_texts); i++)
        assert_int_equal(stz_decimal_parse(inexact_texts[i], strlen(inexact_texts[i]), &number),
                         STZ_DECIMAL_INEXACT);
    for (size_t i = 0; i < STZ_COUNT_OF(malformed_texts); i++)
        assert_int_equal(stz_decimal_parse(malformed_texts[i], strlen(malformed_texts[i]), &number),
                         STZ_DECIMAL_NONE);
}

static void json_writer_escapes_strings_and_formats_numbers(void **state)
{
    (void)state;
    STZ_SCOPED(stz_memory_sink) buffer = {0};
    STZ_SCOPED(stz_output) output = {.sink = stz_sink_from_memory(&buffer)};
    struct stz_json json = {.out = &output};
    stz_json_begin_object(&json, NULL);
    stz_json_write_string(&json, "a\"b", "</script>\\\x01\xff\xc3\xa9");
    stz_json_begin_array(&json, "list");
    stz_json_begin_array(&json, NULL);
    stz_json_end_array(&json);
    stz_json_write_unsigned(&json, NULL, UINT64_MAX);
    stz_json_write_address(&json, NULL, 0xfffff80130408bb5);
    stz_json_write_address(&json, NULL, 0);
    stz_json_write_double(&json, NULL, -1.0 / 3);
    stz_json_write_double(&json, NULL, NAN);
    stz_json_end_array(&json);
    stz_json_end_object(&json);
    assert_output_equals(
        &output, "{\"a\\\"b\":\"\\u003c/script>\\\\\\u0001" REPLACEMENT "ff\xc3\xa9\",\"list\":[[],"
                 "18446744073709551615,\"0xfffff80130408bb5\",\"0x0\",-0.333333,null]}");
}

/* Tests every string of up to five bytes over an alphabet of the bytes that occur in escapes. */
static void utf8_sanitize_maps_distinct_strings_to_distinct_valid_strings(void **state)
{
    (void)state;
    static const char alphabet[] = REPLACEMENT "\xff"
                                               "febd";
    const size_t base = strlen(alphabet);
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_map seen_strings = {0};
    for (size_t n = 0; n <= 8 + 64 + 512 + 4096 + 32768; n++) {
        char text[6] = "";
        for (size_t remainder = n, i = 0; remainder; remainder = (remainder - 1) / base)
            text[i++] = alphabet[(remainder - 1) % base];
        const char *sanitized = stz_utf8_sanitize_string(&pool, text);
        assert_null(u8_check((const uint8_t *)sanitized, strlen(sanitized)));
        uint32_t string_index;
        assert_null(stz_map_intern_bytes(&pool, &seen_strings, sanitized, strlen(sanitized),
                                         &string_index));
        assert_int_equal(string_index, n);
    }
    assert_string_equal(stz_utf8_sanitize_string(&pool, "\xed\xa0\x80"),
                        REPLACEMENT "ed" REPLACEMENT "a0" REPLACEMENT "80");
    assert_string_equal(stz_utf8_sanitize_string(&pool, "a" REPLACEMENT "z"), "a" REPLACEMENT "z");
}

static void terminal_output_escapes_control_characters(void **state)
{
    (void)state;
    STZ_SCOPED(stz_memory_sink) buffer = {0};
    STZ_SCOPED(stz_output) output = {.sink = stz_sink_from_memory(&buffer)};
    stz_output_write_escaped(&output, "\033[2J\xc2\x9b\xe2\x80\x8f\x9b\xe6\x97\xa5");
    assert_output_equals(&output, "\\x1b[2J\\u009b\\u200f\\x9b\xe6\x97\xa5");
    assert_int_equal(stz_terminal_measure_width("a\t\xe6\x97\xa5"), 1 + 4 + 2);
    assert_int_equal(stz_terminal_fit_prefix("a\xe6\x97\xa5\xe6\x97\xa5", 4), 1 + 3);
}

static struct stz_error *fail_write(void *call_count, const void *bytes, size_t size)
{
    (void)bytes;
    ++*(int *)call_count;
    return stz_error_create(STZ_ERROR_IO, "cannot write %zu", size);
}

static void output_stops_writing_after_first_error(void **state)
{
    (void)state;
    int call_count = 0;
    STZ_SCOPED(stz_output) output = {.sink = {.write = fail_write, .context = &call_count}};
    for (size_t i = 0; i < 3 * STZ_OUTPUT_BUFFER_SIZE; i++)
        stz_output_write_char(&output, 'x');
    STZ_AUTO(stz_error) *error = stz_output_flush(&output);
    assert_string_equal(error->message, "cannot write 32768");
    assert_int_equal(call_count, 1);
}

static void regex_reports_syntax_errors_and_exceeded_match_limit(void **state)
{
    (void)state;
    STZ_AUTO(stz_regex) *regex = NULL;
    STZ_AUTO(stz_error) *error = stz_regex_create("a(", &regex);
    assert_non_null(strstr(error->message, "at byte 2: regular expression 'a('"));

    assert_null(stz_regex_create("caf.$|^(x+x+)+y", &regex));
    assert_true(stz_regex_matches(regex, "\xff caf\xc3\xa9"));
    assert_false(stz_regex_matches(regex, "cafes"));
    assert_null(stz_regex_check_match_limit(regex));
    assert_false(stz_regex_matches(regex, "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx y"));
    STZ_AUTO(stz_error) *limit_error = stz_regex_check_match_limit(regex);
    assert_non_null(limit_error);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formatted_amount_parses_back_exactly),
        cmocka_unit_test(decimal_parse_rejects_inexact_and_malformed_text),
        cmocka_unit_test(json_writer_escapes_strings_and_formats_numbers),
        cmocka_unit_test(utf8_sanitize_maps_distinct_strings_to_distinct_valid_strings),
        cmocka_unit_test(terminal_output_escapes_control_characters),
        cmocka_unit_test(output_stops_writing_after_first_error),
        cmocka_unit_test(regex_reports_syntax_errors_and_exceeded_match_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
