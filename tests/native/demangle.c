/* Tests the demangling of C++ and Rust symbol names. */
#include "native/demangle.h"

#include "tests/support/unit.h"

TEST(demangle_expands_mangled_names_and_preserves_others)
{
    /* Each case is a raw name and the expected result. */
    static const char *const cases[][2] = {
        {"_ZN12_GLOBAL__N_11gEv", "(anonymous namespace)::g()"},
        {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
        {"_Z1fi.cold", "f(int) [clone .cold]"},
        {"_Znwm@@GLIBCXX_3.4", "operator new(unsigned long)"},
        {"memcpy@GLIBC_2.2.5", "memcpy"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"example.com/a@v1/pkg.(*T[...]).f", "example.com/a@v1/pkg.(*T[...]).f"},
        {"_start", "_start"},
        {"_Z", "_Z"},
        {"i", "i"},
    };
    struct stz_pool pool = {0};
    for (size_t i = 0; i < STZ_COUNT_OF(cases); i++)
        assert_string_equal(stz_name_demangle_symbol(&pool, cases[i][0]), cases[i][1]);
    stz_pool_deinit(&pool);
}

TEST(demangle_returns_input_when_output_exceeds_limit)
{
    struct stz_pool pool = {0};
    /* Each template argument refers twice to the previous one, which doubles the output. */
    const char *raw_name = "_Z1f1pIiiE";
    for (const char *substitution = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *substitution;
         substitution++)
        raw_name =
            stz_pool_format_string(&pool, "%sS_IS%c_S%c_E", raw_name, *substitution, *substitution);
    assert_string_equal(stz_name_demangle_symbol(&pool, "_Z1f1pIiiES_IS0_S0_E"),
                        "f(p<int, int>, p<p<int, int>, p<int, int> >)");
    assert_ptr_equal(stz_name_demangle_symbol(&pool, raw_name), raw_name);
    stz_pool_deinit(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangle_expands_mangled_names_and_preserves_others),
        cmocka_unit_test(demangle_returns_input_when_output_exceeds_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
