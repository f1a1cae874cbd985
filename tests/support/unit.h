/* cmocka, with the headers that it needs before it. */
#ifndef STZ_TESTS_SUPPORT_UNIT_H
#define STZ_TESTS_SUPPORT_UNIT_H

#include "tests/support/check.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Defines a cmocka test function that has no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
