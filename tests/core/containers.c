/* Tests of util/: the map, vector, sort, pool and cursor, compared with simple arrays. */
#include "tests/support/random.h"
#include "tests/support/unit.h"
#include "util/map.h"
#include "util/sort.h"

enum { STEP_COUNT = 20000, KEY_COUNT = 300 };

TEST(map_indices_match_array_model)
{
    STZ_SCOPED(stz_pool) pool = {0};
    struct rng rng = {0};
    struct stz_map map = {0};
    uint64_t keys[KEY_COUNT];
    uint32_t count = 0;
    for (size_t step = 0; step < STEP_COUNT; step++) {
        uint64_t key = (uint64_t)random_below(&rng, KEY_COUNT) << 40;
        uint32_t index = 0, interned_index;
        while (index < count && keys[index] != key)
            index++;
        assert_int_equal(STZ_FIND(&map, &key), index < count ? index : STZ_NO_INDEX);
        if (one_in(&rng, STEP_COUNT / 4)) {
            stz_map_clear(&map);
            count = 0;
        } else if (index < count && one_in(&rng, 2)) {
            stz_map_remove(&map, index, sizeof key);
            keys[index] = keys[--count];
        } else {
            expect_success(STZ_INTERN(&pool, &map, &key, &interned_index));
            assert_int_equal(interned_index, index);
            keys[index] = key;
            count += index == count;
        }
        assert_int_equal(map.count, count);
    }
    assert_memory_equal(STZ_KEYS(&map, uint64_t), keys, count * sizeof *keys);
}

TEST(map_distinguishes_keys_by_length)
{
    static const char zeros[KEY_COUNT];
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_map map = {0};
    for (uint32_t length = 0, interned_index; length < KEY_COUNT; length++) {
        assert_int_equal(stz_map_find_bytes(&map, zeros, length), STZ_NO_INDEX);
        expect_success(stz_map_intern_bytes(&pool, &map, zeros, length, &interned_index));
        assert_int_equal(interned_index, length);
    }
    for (uint32_t length = 0; length < KEY_COUNT; length++) {
        size_t size;
        stz_map_get_key_bytes(&map, stz_map_find_bytes(&map, zeros, length), &size);
        assert_int_equal(size, length);
    }
}

TEST(radix_sort_is_stable_for_any_key_width)
{
    STZ_SCOPED(stz_pool) pool = {0};
    struct rng rng = {0};
    for (size_t count = 0; count < STEP_COUNT; count += 1 + count / 2) {
        stz_sort_entry_vector entries = {0};
        stz_u64_vector keys = {0};
        uint64_t mask = random_any_magnitude(&rng);
        for (size_t i = 0; i < count; i++) {
            expect_success(
                STZ_PUSH(&pool, &keys, splitmix64(random_below(&rng, KEY_COUNT)) & mask));
            expect_success(STZ_PUSH(&pool, &entries, {keys.items[i], i}));
        }
        expect_success(stz_radix_sort_entries(&pool, &entries));
        assert_int_equal(entries.count, count);
        STZ_EACH (entry, &entries) {
            assert_int_equal(entry->key, keys.items[entry->item]);
            assert_true(entry == entries.items || entry[-1].key < entry->key ||
                        (entry[-1].key == entry->key && entry[-1].item < entry->item));
        }
    }
}

TEST(vector_is_unchanged_after_failed_growth)
{
    STZ_SCOPED(stz_pool) pool = {0};
    stz_u32_vector vector = {0};
    expect_success(STZ_APPEND(&pool, &vector, ((uint32_t[]){1, 2, 3}), 3));
    expect_success(STZ_RESIZE(&pool, &vector, 2));
    expect_success(STZ_EXTEND(&pool, &vector, 4));
    expect_error(STZ_RESIZE(&pool, &vector, SIZE_MAX / 2), STZ_ERROR_MEMORY, "out of memory");
    assert_int_equal(vector.count, 4);
    assert_memory_equal(vector.items, ((uint32_t[]){1, 2, 0, 0}), 4 * sizeof(uint32_t));
}

TEST(pool_returns_zeroed_aligned_disjoint_memory)
{
    STZ_SCOPED(stz_pool) pool = {0};
    for (size_t size = 1; size < STEP_COUNT * 10; size += 1 + size / 8) {
        char *text = stz_pool_format_string(&pool, "%zu", size);
        uint8_t *block = stz_pool_allocate_zeroed(&pool, size, 1);
        assert_int_equal((uintptr_t)stz_pool_allocate_zeroed(&pool, 1, sizeof(uint64_t)) %
                             _Alignof(uint64_t),
                         0);
        assert_true(block[0] == 0 && memcmp(block, block + 1, size - 1) == 0);
        memset(block, UINT8_MAX, size);
        assert_int_equal(strtoull(text, NULL, 0), size);
    }
    assert_null(stz_pool_allocate_zeroed(&pool, SIZE_MAX / 2, 4));
    assert_string_equal(stz_pool_copy_string(&pool, "abc", 2), "ab");
}

TEST(cursor_overrun_is_sticky)
{
    static const char bytes[] = "\x01\x02\xac\x02hi\0xy";
    struct stz_cursor cursor = stz_cursor_from_bytes(bytes, sizeof bytes - 1, 100);
    assert_int_equal(stz_cursor_read_u16(&cursor), 0x201);
    assert_int_equal(stz_cursor_read_varint(&cursor), 300);
    assert_string_equal(stz_cursor_read_string(&cursor), "hi");
    expect_success(stz_cursor_check_overrun(&cursor, "a record"));
    assert_string_equal(stz_cursor_read_string(&cursor), "");
    assert_int_equal(stz_cursor_read_unsigned(&cursor, 1), 0);
    expect_error(stz_cursor_check_overrun(&cursor, "a record"), STZ_ERROR_MALFORMED,
                 "at byte 107: a record is truncated");

    cursor = stz_cursor_from_bytes("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", 11, 0);
    struct stz_cursor copy = cursor;
    assert_true(stz_cursor_read_varint(&cursor) == 0 && cursor.overrun);
    assert_null(stz_cursor_read_array(&copy, UINT64_C(1) << 63, 2));
}

TEST(sized_options_accept_older_and_newer_structs)
{
    struct {
        size_t size, supported, unsupported;
    } user_options = {sizeof user_options, 1}, options;
    expect_success(stz_options_copy_sized(&user_options, &options, 2 * sizeof(size_t)));
    assert_int_equal(options.supported, 1);
    user_options.unsupported = 1;
    expect_error(stz_options_copy_sized(&user_options, &options, 2 * sizeof(size_t)),
                 STZ_ERROR_UNSUPPORTED, "newer");
    user_options.size = sizeof(size_t);
    expect_success(stz_options_copy_sized(&user_options, &options, sizeof options));
    assert_true(options.supported == 0 && options.unsupported == 0);
    user_options.size = 0;
    expect_error(stz_options_copy_sized(&user_options, &options, sizeof options),
                 STZ_ERROR_ARGUMENT, "size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_indices_match_array_model),
        cmocka_unit_test(map_distinguishes_keys_by_length),
        cmocka_unit_test(radix_sort_is_stable_for_any_key_width),
        cmocka_unit_test(vector_is_unchanged_after_failed_growth),
        cmocka_unit_test(pool_returns_zeroed_aligned_disjoint_memory),
        cmocka_unit_test(cursor_overrun_is_sticky),
        cmocka_unit_test(sized_options_accept_older_and_newer_structs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
