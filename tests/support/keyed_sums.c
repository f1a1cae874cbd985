/* Keyed sums: a map from "COLUMN of ROW" to an integer. */
#include "tests/support/keyed_sums.h"

#include <stdio.h>

enum { MAX_KEY_LENGTH = 4096 };

void keyed_sums_deinit(struct keyed_sums *sums)
{
    stz_pool_deinit(&sums->pool);
}

static size_t format_key(char key[MAX_KEY_LENGTH], const char *column, const char *row)
{
    EXPECT(strlen(column) + strlen(row) + sizeof " of " <= MAX_KEY_LENGTH);
    return (size_t)(stpcpy(stpcpy(stpcpy(key, column), " of "), row) - key);
}

static struct keyed_sum *intern_entry(struct keyed_sums *sums, const char *column, const char *row)
{
    char key[MAX_KEY_LENGTH];
    size_t length = format_key(key, column, row);
    uint32_t index;
    expect_success(stz_map_intern_bytes(&sums->pool, &sums->keys, key, length, &index));
    expect_success(STZ_EXTEND(&sums->pool, &sums->entries, sums->keys.count));
    return &sums->entries.items[index];
}

static int64_t find_sum(const struct keyed_sums *sums, const char *key, size_t length)
{
    uint32_t index = stz_map_find_bytes(&sums->keys, key, length);
    return index == STZ_NO_INDEX ? 0 : sums->entries.items[index].sum;
}

void add_sum(struct keyed_sums *sums, const char *column, const char *row, int64_t amount)
{
    if (amount)
        intern_entry(sums, column, row)->sum += amount;
}

void add_sum_once(struct keyed_sums *sums, const char *column, const char *row, int64_t amount,
                  const void *owner)
{
    struct keyed_sum *entry = intern_entry(sums, column, row);
    if (entry->last_owner != owner)
        entry->sum += amount;
    entry->last_owner = owner;
}

void mark_entry(struct keyed_sums *sums, const char *column, const char *row)
{
    intern_entry(sums, column, row)->sum = 1;
}

bool is_entry_marked(const struct keyed_sums *sums, const char *column, const char *row)
{
    char key[MAX_KEY_LENGTH];
    size_t length = format_key(key, column, row);
    return find_sum(sums, key, length);
}

void compare_keyed_sums(const struct keyed_sums *expected, const struct keyed_sums *actual,
                        const char *report)
{
    const struct keyed_sums *both[] = {expected, actual};
    for (size_t side = 0; side < STZ_COUNT_OF(both); side++) {
        for (uint32_t index = 0; index < both[side]->keys.count; index++) {
            size_t length;
            const char *key = stz_map_get_key_bytes(&both[side]->keys, index, &length);
            int64_t expected_sum = find_sum(expected, key, length),
                    actual_sum = find_sum(actual, key, length);
            if (expected_sum != actual_sum)
                abort_test("%s: %.*s is %" PRId64 ", expected %" PRId64, report, (int)length, key,
                           actual_sum, expected_sum);
        }
    }
}
