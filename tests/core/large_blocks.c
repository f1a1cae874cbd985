/* Code paths that small captures never reach: rank coding, and growth of the stack interner. */
#include "reader/reader_internal.h"
#include "tests/support/capture_mutator.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

enum { ROW_COUNT = 100000, MAX_RANKS = 16576 };

struct markers {
    uint64_t distinct, next_row;
};

/* Spreads the first occurrences of `distinct` values evenly among repeats of earlier ones. */
static uint64_t compute_pc_marker(uint64_t row, uint64_t distinct)
{
    uint64_t newest = row * distinct / ROW_COUNT;
    bool is_first = row == 0 || newest != (row - 1) * distinct / ROW_COUNT;
    return splitmix64(is_first ? newest : splitmix64(row) % (newest + 1));
}

static struct stz_error *check_marker(void *context, const struct stz_sample *sample)
{
    struct markers *markers = context;
    EXPECT(sample->pc_marker == compute_pc_marker(markers->next_row++, markers->distinct));
    return NULL;
}

TEST(rank_coding_round_trips_at_every_index_width)
{
    const uint64_t counts[] = {2, 192, 193, 448, 449, MAX_RANKS, MAX_RANKS + 1};
    for (size_t i = 0; i < STZ_COUNT_OF(counts); i++) {
        set_failure_context("%" PRIu64 " distinct numbers", counts[i]);
        STZ_SCOPED(stz_memory_sink) file = {0};
        STZ_AUTO(stz_writer) *writer = NULL;
        struct stz_writer_options options = {sizeof options, .block_samples = ROW_COUNT};
        expect_success(stz_writer_create(stz_sink_from_memory(&file), &options, &writer));
        for (uint64_t row = 0; row < ROW_COUNT; row++)
            expect_success(stz_writer_add_sample(
                writer, &(struct stz_sample){.pc_marker = compute_pc_marker(row, counts[i])}));
        expect_success(stz_writer_finish(writer));

        STZ_AUTO(stz_reader) *reader = open_intact_capture(&file);
        struct markers markers = {counts[i]};
        expect_success(
            stz_reader_visit(reader, (struct stz_visitor){check_marker, .context = &markers}));
        assert_int_equal(markers.next_row, ROW_COUNT);
        STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(&file);
        const Sampletrie__Block *block =
            capture_mutator_find_chunk(mutator, STZ_CHUNK_SAMPLES)->message->blocks[0];
        if (counts[i] > 2) /* two values are coded by their difference instead */
            assert_int_equal(block->pc_marker->n_ranked, counts[i] > MAX_RANKS ? 0 : counts[i]);
    }
}

enum { DIGITS = 5, BASE = 6, STACK_COUNT = BASE * BASE * BASE * BASE * BASE, REPEAT_COUNT = 2 };

/* A stack for each number, with a frame for each digit. The first block has few nodes, so the
 * initial size estimate is too low. */
static void write_every_stack(struct stz_memory_sink *file)
{
    STZ_AUTO(stz_writer) *writer = create_memory_writer(file);
    uint64_t pcs[DIGITS];
    struct stz_sample sample = {.pcs = pcs, .depth = DIGITS};
    expect_success(
        stz_writer_add_process(writer, &(struct stz_process){0}, &sample.context.process));
    for (uint64_t digit = 0; digit < BASE; digit++) {
        struct stz_code code = {stz_pool_format_string(&file->pool, "%" PRIu64, digit), .size = 2};
        struct stz_load load = {STZ_LOAD_CODE, sample.context.process, .address = 2 * digit, 2};
        expect_success(stz_writer_add_code(writer, &code, &load.code));
        expect_success(stz_writer_add_load(writer, &load));
    }
    for (int i = 0; i < STACK_COUNT; i++)
        expect_success(stz_writer_add_sample(writer, &(struct stz_sample){0}));
    for (uint64_t i = 0; i < REPEAT_COUNT * STACK_COUNT; i++) {
        if (i % 100 == 0)
            expect_success(stz_writer_flush(writer));
        for (uint64_t depth = 0, remaining_digits = i; depth < DIGITS;
             depth++, remaining_digits /= BASE)
            pcs[depth] = 2 * (remaining_digits % BASE) + 1;
        expect_success(stz_writer_add_sample(writer, &sample));
    }
    expect_success(stz_writer_finish(writer));
}

TEST(stack_interner_deduplicates_after_growth)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    write_every_stack(&file);
    STZ_AUTO(stz_reader) *reader = open_intact_capture(&file);
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_AUTO(stz_stacks) *stacks = NULL;
    expect_success(stz_profile_create(reader, NULL, &profile));
    expect_success(stz_stacks_create(profile, NULL, &stacks));
    assert_int_equal(stz_stacks_count(stacks), STACK_COUNT + 1);
    for (size_t i = 0; i <= STACK_COUNT; i++) {
        struct stz_stack stack = stz_stacks_get(stacks, i);
        assert_int_equal(stack.weight, stack.depth == DIGITS ? REPEAT_COUNT : STACK_COUNT);
    }
}

static struct stz_error *check_sample_order(void *context, const struct stz_sample *sample)
{
    int64_t *next_time = context;
    EXPECT(sample->time == (*next_time)++ && sample->depth == 1);
    EXPECT(sample->pcs[0] == (uint64_t)sample->time % 1000);
    return NULL;
}

/* The counts end the capture in its first, second, third and fourth block. */
TEST(no_block_has_more_than_half_of_the_samples)
{
    const int64_t counts[] = {16384, 170001, 330000, 500000};
    for (size_t i = 0; i < STZ_COUNT_OF(counts); i++) {
        set_failure_context("%" PRId64 " samples", counts[i]);
        STZ_SCOPED(stz_memory_sink) file = {0};
        STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
        for (int64_t time = 0; time < counts[i]; time++) {
            uint64_t pc = (uint64_t)time % 1000;
            expect_success(stz_writer_add_sample(
                writer, &(struct stz_sample){.time = time, .pcs = &pc, .depth = 1}));
        }
        assert_int_equal(stz_writer_get_sample_count(writer), counts[i]);
        expect_success(stz_writer_finish(writer));

        STZ_AUTO(stz_reader) *reader = open_intact_capture(&file);
        int64_t next_time = 0;
        expect_success(stz_reader_visit(
            reader, (struct stz_visitor){check_sample_order, .context = &next_time}));
        assert_int_equal(next_time, counts[i]);
        STZ_EACH (chunk, &reader->chunks)
            EXPECT(chunk->header.row_count <= counts[i] / 2);
    }
}

TEST(ended_block_of_small_capture_is_not_split)
{
    enum { SAMPLE_COUNT = 16383 };
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    for (int64_t time = 0; time < SAMPLE_COUNT; time++)
        expect_success(stz_writer_add_sample(writer, &(struct stz_sample){.time = time}));
    expect_success(stz_writer_end_block(writer));
    expect_success(stz_writer_finish(writer));

    STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(&file);
    assert_int_equal(capture_mutator_find_chunk(mutator, STZ_CHUNK_SAMPLES)->header.row_count,
                     SAMPLE_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_block_has_more_than_half_of_the_samples),
        cmocka_unit_test(ended_block_of_small_capture_is_not_split),
        cmocka_unit_test(rank_coding_round_trips_at_every_index_width),
        cmocka_unit_test(stack_interner_deduplicates_after_growth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
