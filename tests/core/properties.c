/* Property tests on random captures and queries. usage: core_properties [FIRST_SEED COUNT] */
#include "tests/support/capture_mutator.h"
#include "tests/support/model.h"
#include "tests/support/run_all_reports.h"
#include "tests/support/unit.h"

enum { QUERY_COUNT = 3 };

static uint64_t first_seed = 1, seed_count = INSTRUMENTED ? 100 : 400;

TEST(random_queries_match_reference_model)
{
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        set_failure_context("seed %" PRIu64, seed);
        check_random_capture(&(struct rng){splitmix64(seed)}, QUERY_COUNT);
    }
}

TEST(mutated_captures_give_consistent_reports)
{
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        STZ_SCOPED(stz_memory_sink) file = {0};
        set_failure_context("seed %" PRIu64, seed);
        write_mutated_capture(&(struct rng){splitmix64(seed)}, &file);
        run_all_reports(file.bytes.items, file.bytes.count, (uint32_t)seed, NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 0);
        seed_count = strtoull(argv[2], NULL, 0);
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_queries_match_reference_model),
                                       cmocka_unit_test(mutated_captures_give_consistent_reports)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
