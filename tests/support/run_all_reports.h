/* Runs every kind of report on an arbitrary capture, and checks that its weights add up. */
#ifndef STZ_TESTS_SUPPORT_RUN_ALL_REPORTS_H
#define STZ_TESTS_SUPPORT_RUN_ALL_REPORTS_H

#include "tests/support/check.h"

/* Runs a report with options chosen by the bits of `variant`; hashes its rows into `*digest`. */
typedef struct stz_error *report_function(struct stz_profile *profile, uint32_t variant,
                                          uint64_t *digest);

enum { REPORT_COUNT = 9 };
extern report_function *const all_reports[REPORT_COUNT];

/*
 * Opens the `size` `bytes` and runs every report, then `extra_report` unless it is NULL. `variant`
 * seeds the options. Errors that reject the input are ignored; any other error aborts.
 */
void run_all_reports(const void *bytes, size_t size, uint32_t variant,
                     struct stz_error *(*extra_report)(struct stz_profile *profile));

#endif
