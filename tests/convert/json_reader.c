/* Tests the numbers of the JSON reader, and the listing of top-level keys. */
#include "convert/json/json_reader.h"
#include "convert/json/json_keys.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct fixture {
    struct stz_stream *stream;
    struct stz_json_reader json;
};

static void fixture_init(struct fixture *fixture, const char *text)
{
    assert_null(stz_stream_from_memory(text, strlen(text), &fixture->stream));
    assert_null(stz_json_reader_init(&fixture->json, fixture->stream, NULL));
}

static void fixture_deinit(struct fixture *fixture)
{
    stz_json_reader_deinit(&fixture->json);
    stz_stream_destroy(fixture->stream);
}

static void assert_decimal_equal(struct stz_decimal actual, struct stz_decimal expected)
{
    assert_int_equal(actual.amount, expected.amount);
    assert_int_equal(actual.decimals, expected.decimals);
}

static void read_decimal_returns_fractions_and_exponents_exactly(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        struct stz_decimal expected;
    } cases[] = {
        {"0.1", {1, 1}},
        {"-2.50", {-25, 1}},
        {"1.5e-3", {15, 4}},
        {"1.25E+1", {125, 1}},
        {"1e-18", {1, 18}},
        {"0.010000000000000002", {10000000000000002, 18}},
        {"922337203685477580.7", {INT64_MAX, 1}},
        {"1e3", {1000, 0}},
        {"2000.0", {2000, 0}},
        {"-0.0", {0, 0}},
        {"9007199254740993", {9007199254740993, 0}},
        {"-9223372036854775808", {INT64_MIN, 0}},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(cases); i++) {
        STZ_SCOPED(fixture) fixture = {0};
        fixture_init(&fixture, cases[i].text);
        assert_int_equal(stz_json_peek_kind(&fixture.json),
                         cases[i].expected.decimals ? STZ_JSON_REAL : STZ_JSON_INTEGER);
        assert_decimal_equal(stz_json_read_decimal(&fixture.json), cases[i].expected);
        assert_null(stz_json_take_error(&fixture.json));
    }
}

static void read_decimal_rejects_inexact_numbers_and_other_values(void **state)
{
    (void)state;
    const char *texts[] = {"1e-19", "1e19", "9223372036854775808", "0.12345678901234567891",
                           "\"1\""};
    for (size_t i = 0; i < STZ_COUNT_OF(texts); i++) {
        STZ_SCOPED(fixture) fixture = {0};
        fixture_init(&fixture, texts[i]);
        assert_decimal_equal(stz_json_read_decimal(&fixture.json), (struct stz_decimal){0});
        STZ_AUTO(stz_error) *error = stz_json_take_error(&fixture.json);
        assert_non_null(error);
        assert_non_null(strstr(error->message, *texts[i] == '"' ? "expected a number" : texts[i]));
    }
}

static void read_decimal_array_includes_leading_integers(void **state)
{
    (void)state;
    STZ_SCOPED(fixture) fixture = {0};
    fixture_init(&fixture, "{\"skipped\":0.5,\"weights\":[12,7,3,0.25,-4,1e-2],\"end\":1.5}");
    struct stz_json_reader *json = &fixture.json;
    STZ_SCOPED(stz_pool) pool = {0};
    stz_decimal_vector numbers = {0};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "weights"))
            stz_json_read_decimal_array(json, &pool, &numbers);
        else if (stz_json_is_key(json, "end"))
            assert_null(STZ_PUSH(&pool, &numbers, stz_json_read_decimal(json)));
    }
    assert_null(stz_json_take_error(json));
    const struct stz_decimal expected[] = {{12}, {7}, {3}, {25, 2}, {-4}, {1, 2}, {15, 1}};
    assert_int_equal(numbers.count, STZ_COUNT_OF(expected));
    for (size_t i = 0; i < numbers.count; i++)
        assert_decimal_equal(numbers.items[i], expected[i]);
}

static void scan_keys(struct stz_json_keys *keys, const char *prefix)
{
    stz_json_keys_init(keys);
    assert_null(
        stz_json_keys_scan_prefix(keys, stz_cursor_from_bytes(prefix, strlen(prefix), 0), false));
}

static void keys_of_prefix_include_only_top_level_members(void **state)
{
    (void)state;
    STZ_SCOPED(stz_json_keys) keys;
    scan_keys(&keys, "{\"type\":\"T\",\"outer\":{\"inner\":1},\"empty\":null,\"open\":[1,");
    assert_false(keys.is_complete || keys.is_array);
    assert_string_equal(stz_json_keys_get_string(&keys, "type"), "T");
    assert_true(stz_json_keys_contain(&keys, "outer", STZ_JSON_OBJECT));
    assert_true(stz_json_keys_contain(&keys, "open", STZ_JSON_ARRAY));
    assert_false(stz_json_keys_contain(&keys, "outer", STZ_JSON_ARRAY));
    assert_false(stz_json_keys_contain(&keys, "inner", STZ_JSON_INTEGER));
    assert_false(stz_json_keys_contain(&keys, "empty", STZ_JSON_NULL));
}

static void keys_of_array_are_those_of_first_element(void **state)
{
    (void)state;
    STZ_SCOPED(stz_json_keys) keys;
    scan_keys(&keys, "[{\"ph\":\"X\"},{\"second\":1}, not JSON");
    assert_true(keys.is_complete && keys.is_array);
    assert_true(stz_json_keys_contain(&keys, "ph", STZ_JSON_STRING));
    assert_false(stz_json_keys_contain(&keys, "second", STZ_JSON_INTEGER));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(read_decimal_returns_fractions_and_exponents_exactly),
        cmocka_unit_test(read_decimal_rejects_inexact_numbers_and_other_values),
        cmocka_unit_test(read_decimal_array_includes_leading_integers),
        cmocka_unit_test(keys_of_prefix_include_only_top_level_members),
        cmocka_unit_test(keys_of_array_are_those_of_first_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
