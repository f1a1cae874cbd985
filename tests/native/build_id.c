/* Tests the comparison of build IDs. */
#include "native/elf/build_id.h"

#include "tests/support/unit.h"

TEST(build_id_matches_only_exact_or_perf_padded_form)
{
    const struct stz_build_id empty_id = {""}, short_id = {"0123456789abcdef"},
                              long_id = {"0123456789abcdef0123456789abcdef0123456789abcdef"};
    assert_true(stz_build_id_matches("0123456789abcdef", &short_id));
    assert_true(stz_build_id_matches("0123456789abcdef000000000000000000000000", &short_id));
    assert_true(stz_build_id_matches("0123456789abcdef0123456789abcdef01234567", &long_id));
    assert_false(stz_build_id_matches("0123456789abcdef0123456789abcdef01234567", &short_id));
    assert_false(stz_build_id_matches("0123456789abcdef", &long_id));
    assert_false(stz_build_id_matches("0000000000000000000000000000000000000000", &empty_id));
    assert_false(stz_build_id_matches("", &empty_id));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(build_id_matches_only_exact_or_perf_padded_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
