/* Compares the interval set with a reference model that stores the owner of every address. */
#include "native/interval_set.h"

#include "tests/support/unit.h"

enum { ADDRESS_COUNT = 96 };

TEST(find_returns_last_added_of_overlapping_intervals)
{
    unsigned seed = 1;
    for (uint32_t iteration = 0; iteration < 500; iteration++) {
        struct stz_pool pool = {0};
        stz_interval_set intervals = {0};
        uint32_t expected_owners[ADDRESS_COUNT];
        memset(expected_owners, 0xff, sizeof expected_owners);
        for (uint32_t owner_index = 0; owner_index < iteration % 80; owner_index++) {
            uint64_t start = (uint64_t)rand_r(&seed) % 64,
                     end = start + (uint64_t)rand_r(&seed) % 24;
            expect_success(STZ_PUSH(&pool, &intervals, {start, end, owner_index}));
            for (uint64_t address = start; address < end; address++)
                expected_owners[address] = owner_index;
        }
        expect_success(stz_interval_set_resolve_overlaps(&pool, &intervals));
        for (uint64_t address = 0; address < ADDRESS_COUNT; address++) {
            struct stz_address_interval interval =
                stz_interval_set_find_interval(&intervals, address);
            assert_in_range(address, interval.start, interval.end - 1);
            for (uint64_t other_address = interval.start;
                 other_address < STZ_MIN(interval.end, ADDRESS_COUNT); other_address++)
                assert_int_equal(expected_owners[other_address], interval.owner_index);
        }
        stz_pool_deinit(&pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(find_returns_last_added_of_overlapping_intervals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
