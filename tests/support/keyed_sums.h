/* Sums keyed by column and row name, to compare a report with the reference model's. */
#ifndef STZ_TESTS_SUPPORT_KEYED_SUMS_H
#define STZ_TESTS_SUPPORT_KEYED_SUMS_H

#include "tests/support/check.h"
#include "util/map.h"

struct keyed_sum {
    int64_t sum;
    const void *last_owner;
};

/* Zero-initialized, it is empty. A missing entry equals one whose sum is 0. */
struct keyed_sums {
    struct stz_pool pool;
    struct stz_map keys;
    STZ_VECTOR(struct keyed_sum) entries;
};

/* Frees the entries of `sums`. */
void keyed_sums_deinit(struct keyed_sums *sums);

/* Adds `amount` to the entry for `column` and `row`. */
void add_sum(struct keyed_sums *sums, const char *column, const char *row, int64_t amount);
/* Like add_sum, but skips consecutive additions for one `owner`, so recursion counts once. */
void add_sum_once(struct keyed_sums *sums, const char *column, const char *row, int64_t amount,
                  const void *owner);
/* Sets the entry for `column` and `row` to 1. */
void mark_entry(struct keyed_sums *sums, const char *column, const char *row);
/* Returns whether the entry for `column` and `row` is nonzero. */
bool is_entry_marked(const struct keyed_sums *sums, const char *column, const char *row);

/* Aborts, naming `report` and the key, if any entry of `expected` and `actual` differs. */
void compare_keyed_sums(const struct keyed_sums *expected, const struct keyed_sums *actual,
                        const char *report);

#endif
