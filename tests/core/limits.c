/*
 * Tests each limit at its value and above it. Adversarial files must finish in 256 MiB and 5
 * seconds.
 */
#include "tests/support/capture_mutator.h"
#include "tests/support/run_all_reports.h"
#include "tests/support/unit.h"

#include <sys/resource.h>
#include <sys/time.h>

enum { MAX_MEMORY = 256 << 20, MAX_CPU_SECONDS = 5, LARGE_COUNT = 100000 };

/* Limits memory and CPU time, except in instrumented builds, which need more of both. */
static int set_resource_limits(void **state)
{
    (void)state;
    if (INSTRUMENTED)
        return 0;
    return setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY, MAX_MEMORY}) ||
           setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {MAX_CPU_SECONDS}}, NULL);
}

static void assert_limit_error(struct stz_error *error, uint64_t limit)
{
    STZ_SCOPED(stz_pool) pool = {0};
    expect_error(error, STZ_ERROR_LIMIT,
                 stz_pool_format_string(&pool, "over the limit of %" PRIu64, limit));
}

/* Opens `file` and runs all_reports[`report_index`]. Sets `*damaged` unless it is NULL. */
static struct stz_error *run_report(const struct stz_memory_sink *file, const char *value,
                                    size_t report_index, bool *damaged)
{
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_TRY(open_memory_capture(file->bytes.items, file->bytes.count, false, &reader));
    STZ_TRY(stz_profile_create(
        reader, &(struct stz_query){sizeof(struct stz_query), .value = value, .thread_count = 2},
        &profile));
    STZ_TRY(all_reports[report_index](profile, 0, &(uint64_t){0}));
    if (damaged)
        *damaged = count_damage(reader) > 0;
    return NULL;
}

static struct stz_error *run_table_report(const struct stz_memory_sink *file)
{
    return run_report(file, NULL, 0, NULL);
}

static void finish_and_run_reports(struct stz_writer *writer, const struct stz_memory_sink *file)
{
    expect_success(stz_writer_finish(writer));
    for (size_t report_index = 0; report_index < REPORT_COUNT; report_index++) {
        bool damaged;
        expect_success(run_report(file, NULL, report_index, &damaged));
        assert_false(damaged);
    }
}

static char *create_max_length_name(struct stz_pool *pool)
{
    return memset(stz_pool_allocate_zeroed(pool, STZ_MAX_NAME_LENGTH + 2, 1), 'x',
                  STZ_MAX_NAME_LENGTH);
}

TEST(sample_at_every_limit_round_trips)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    struct stz_value values[STZ_MAX_VALUE_TYPES];
    struct stz_sample sample = {.time = STZ_MAX_TIME,
                                .depth = STZ_MAX_STACK_DEPTH,
                                .stack_word_count = STZ_MAX_STACK_WORDS,
                                .values = values,
                                STZ_MAX_VALUE_TYPES};
    sample.pcs = sample.stack_words =
        stz_pool_allocate_zeroed(&file.pool, STZ_MAX_STACK_DEPTH + 1, sizeof(uint64_t));
    for (size_t i = 0; i < STZ_MAX_VALUE_TYPES; i++) {
        struct stz_value_type type = {stz_pool_format_string(&file.pool, "%zu", i), "",
                                      STZ_MAX_EXPONENT};
        values[i].amount = INT64_MAX;
        expect_success(stz_writer_add_value_type(writer, &type, &values[i].type));
    }
    assert_limit_error(
        stz_writer_add_value_type(writer, &(struct stz_value_type){"more"}, &(stz_id){0}),
        STZ_MAX_VALUE_TYPES);
    for (size_t i = 0; i < STZ_MAX_LABELS; i++)
        expect_success(stz_writer_add_label(
            writer, &(struct stz_label){.next = sample.context.labels}, &sample.context.labels));
    assert_limit_error(stz_writer_add_label(writer,
                                            &(struct stz_label){.next = sample.context.labels},
                                            &(stz_id){0}),
                       STZ_MAX_LABELS);
    expect_success(stz_writer_add_sample(writer, &sample));
    sample.time++;
    assert_limit_error(stz_writer_add_sample(writer, &sample), STZ_MAX_TIME);
    assert_limit_error(
        stz_writer_add_sample(
            writer, &(struct stz_sample){.pcs = sample.pcs, .depth = STZ_MAX_STACK_DEPTH + 1}),
        STZ_MAX_STACK_DEPTH);
    assert_limit_error(stz_writer_add_sample(writer, &(struct stz_sample){.stack_words = sample.pcs,
                                                                          STZ_MAX_STACK_WORDS + 1}),
                       STZ_MAX_STACK_WORDS);
    finish_and_run_reports(writer, &file);
}

TEST(max_name_length_and_inline_depth_round_trip)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    char *name = create_max_length_name(&file.pool);
    struct stz_position position = {0};
    stz_id process, code;
    expect_success(stz_writer_add_function(writer, &(struct stz_function){"f", .file = name},
                                           &position.function));
    name[STZ_MAX_NAME_LENGTH] = 'x';
    assert_limit_error(stz_writer_add_function(writer, &(struct stz_function){name}, &(stz_id){0}),
                       STZ_MAX_NAME_LENGTH);
    for (size_t i = 0; i < STZ_MAX_INLINE_DEPTH; i++)
        expect_success(stz_writer_add_position(writer, &position, &position.caller));
    assert_limit_error(stz_writer_add_position(writer, &position, &(stz_id){0}),
                       STZ_MAX_INLINE_DEPTH);
    expect_success(stz_writer_add_process(writer, &(struct stz_process){0}, &process));
    expect_success(
        stz_writer_add_code(writer, &(struct stz_code){.function = 1, .size = 1}, &code));
    expect_success(stz_writer_add_load(
        writer, &(struct stz_load){STZ_LOAD_CODE, process, 0, code, .size = 1}));
    expect_success(
        stz_writer_add_interval(writer, &(struct stz_interval){code, position.caller, 0, 1}));
    expect_success(stz_writer_add_sample(
        writer, &(struct stz_sample){{process}, .pcs = &(uint64_t){0}, .depth = 1}));
    finish_and_run_reports(writer, &file);
}

TEST(overflowing_sums_return_limit_error)
{
    const struct {
        int64_t amounts[2];
        uint32_t other_decimals;
    } cases[] = {
        {{INT64_MAX, 1}}, {{INT64_MIN, 0}}, {{INT64_MAX, -INT64_MAX}}, {{10, 0}, STZ_MAX_EXPONENT}};
    for (size_t i = 0; i < STZ_COUNT_OF(cases); i++) {
        STZ_SCOPED(stz_memory_sink) file = {0};
        STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
        expect_success(
            stz_writer_add_value_type(writer, &(struct stz_value_type){"work"}, &(stz_id){0}));
        expect_success(stz_writer_add_value_type(
            writer, &(struct stz_value_type){"work", "", cases[i].other_decimals}, &(stz_id){0}));
        for (size_t block = 0; block < 2; block++) {
            expect_success(stz_writer_add_sample(
                writer, &(struct stz_sample){
                            .values = &(struct stz_value){1, cases[i].amounts[block]}, 1}));
            expect_success(stz_writer_flush(writer));
        }
        for (size_t report_index = 0; report_index < REPORT_COUNT - 1;
             report_index++) /* the last sums nothing */
            assert_limit_error(run_report(&file, "work", report_index, NULL), INT64_MAX);
    }
}

/* They would collide under any hash that is weak in its high bits, or not seeded. */
TEST(patterned_keys_do_not_collide)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    for (uint64_t i = 0; i < LARGE_COUNT; i++) {
        uint64_t pcs[] = {i << 47,
                          i * UINT64_C(0xf1de83e19937733d)}; /* the golden ratio's inverse */
        expect_success(stz_writer_add_sample(
            writer, &(struct stz_sample){{.thread = i << 32}, .pcs = &pcs[i % 2], .depth = 1}));
    }
    expect_success(stz_writer_finish(writer));
    expect_success(run_table_report(&file));
}

static void assert_heaviest_chain(struct stz_profile *profile, bool bottom_up, int64_t weight)
{
    STZ_AUTO(stz_trie) *trie = NULL;
    struct stz_trie_options options = {sizeof options, .bottom_up = bottom_up};
    expect_success(stz_trie_create(profile, &options, &trie));
    const struct stz_node *node = stz_trie_root(trie);
    while (node->depth < STZ_MAX_STACK_DEPTH)
        expect_success(stz_trie_step(trie, false, &node));
    assert_true(node->weight == weight && node->self == weight);
    assert_int_equal(node->inclusive_bytes, weight);
}

/* A quarter of the blocks have a different leaf. */
TEST(repeated_deep_stacks_merge_in_bounded_memory)
{
    enum { BLOCKS = 80 };
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    uint64_t *pcs = stz_pool_allocate_zeroed(&file.pool, STZ_MAX_STACK_DEPTH, sizeof *pcs);
    for (size_t block = 0; block < BLOCKS; block++) {
        pcs[0] = block % 4 == 0;
        expect_success(stz_writer_add_sample(
            writer,
            &(struct stz_sample){.pcs = pcs, .depth = STZ_MAX_STACK_DEPTH, .allocation_size = 1}));
        expect_success(stz_writer_flush(writer));
    }
    expect_success(stz_writer_finish(writer));
    STZ_AUTO(stz_reader) *reader = open_intact_capture(&file);
    STZ_AUTO(stz_profile) *profile = NULL;
    expect_success(stz_profile_create(
        reader, &(struct stz_query){sizeof(struct stz_query), .thread_count = 2}, &profile));
    assert_heaviest_chain(profile, false, BLOCKS - BLOCKS / 4);
    assert_heaviest_chain(profile, true, BLOCKS - BLOCKS / 4);
}

static void write_duplicate_names(struct stz_memory_sink *file, const char *name, size_t count)
{
    STZ_AUTO(stz_writer) *writer = create_memory_writer(file);
    expect_success(stz_writer_add_function(writer, &(struct stz_function){name}, &(stz_id){0}));
    expect_success(stz_writer_finish(writer));
    STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(file);
    struct decoded_chunk *chunk = capture_mutator_find_chunk(mutator, STZ_CHUNK_TABLES);
    chunk->header.row_count += (uint32_t)count;
    chunk->message->tables[0]->functions->rows->count = (uint32_t)count;
    chunk->message->tables[0]->functions->line = capture_mutator_create_column(mutator, 1, 1);
    file->bytes.count = 0;
    capture_mutator_write(mutator, file);
}

TEST(duplicate_names_are_limited_by_total_size)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_SCOPED(stz_memory_sink) bomb = {0};
    write_duplicate_names(&file, "f", LARGE_COUNT);
    expect_success(run_table_report(&file));
    write_duplicate_names(&bomb, create_max_length_name(&bomb.pool), LARGE_COUNT);
    assert_limit_error(run_table_report(&bomb), STZ_MAX_LONG_NAMESAKES);
}

/* Loads the ranges in descending order, the worst case for insertion into a sorted array. */
static struct stz_error *load_anonymous_ranges(uint64_t count)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    stz_id process, code;
    expect_success(stz_writer_add_process(writer, &(struct stz_process){0}, &process));
    expect_success(stz_writer_add_code(writer, &(struct stz_code){.size = 1}, &code));
    for (; count > 0; count--)
        expect_success(stz_writer_add_load(
            writer, &(struct stz_load){STZ_LOAD_CODE, process, 0, code, 0, 2 * count, 1}));
    expect_success(stz_writer_finish(writer));
    return run_table_report(&file);
}

TEST(anonymous_range_count_is_limited)
{
    expect_success(load_anonymous_ranges(STZ_MAX_NAMELESS_RANGES));
    assert_limit_error(load_anonymous_ranges(STZ_MAX_NAMELESS_RANGES + 1), STZ_MAX_NAMELESS_RANGES);
}

/* Reports many samples of a maximum-depth stack, whose times cycle through `changes` unloads. */
static struct stz_error *change_code_under_deep_stacks(int64_t changes)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    struct stz_sample sample = {.depth = STZ_MAX_STACK_DEPTH};
    sample.pcs = stz_pool_allocate_zeroed(&file.pool, sample.depth, sizeof *sample.pcs);
    expect_success(
        stz_writer_add_process(writer, &(struct stz_process){0}, &sample.context.process));
    expect_success(stz_writer_add_sample(writer, &sample));
    for (int64_t time = 1; time <= changes; time++)
        expect_success(stz_writer_add_load(
            writer, &(struct stz_load){STZ_UNLOAD_CODE, 1, .time = time, .size = 1}));
    expect_success(stz_writer_finish(writer));

    STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(&file);
    struct decoded_chunk *chunk = capture_mutator_find_chunk(mutator, STZ_CHUNK_SAMPLES);
    Sampletrie__Column *times = chunk->message->blocks[0]->time =
        capture_mutator_create_message(mutator, &sampletrie__column__descriptor);
    chunk->header.row_count = LARGE_COUNT;
    chunk->header.last_time = changes - 1;
    expect_success(STZ_NEW(&mutator->pool, times->numbers, LARGE_COUNT));
    for (; times->n_numbers < LARGE_COUNT; times->n_numbers++)
        times->numbers[times->n_numbers] = times->n_numbers % (uint64_t)changes;
    file.bytes.count = 0;
    capture_mutator_write(mutator, &file);
    return run_table_report(&file);
}

TEST(re_resolved_frame_count_is_limited)
{
    expect_success(change_code_under_deep_stacks(2));
    if (!INSTRUMENTED)
        assert_limit_error(change_code_under_deep_stacks(LARGE_COUNT), STZ_MAX_RETRACED_FRAMES);
}

TEST(deep_invisible_recursion_takes_linear_time)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    uint64_t *pcs = stz_pool_allocate_zeroed(&file.pool, STZ_MAX_STACK_DEPTH, sizeof *pcs);
    struct stz_sample sample = {.pcs = pcs, .depth = STZ_MAX_STACK_DEPTH};
    struct stz_code code = {.size = 1};
    struct stz_load load = {STZ_LOAD_CODE, .size = 1};
    pcs[STZ_MAX_STACK_DEPTH - 1] = LARGE_COUNT; /* only the outermost frame shows */
    expect_success(stz_writer_add_process(writer, &(struct stz_process){0}, &load.process));
    expect_success(stz_writer_add_function(
        writer, &(struct stz_function){"f", .flags = STZ_FUNCTION_INVISIBLE}, &code.function));
    expect_success(stz_writer_add_code(writer, &code, &load.code));
    expect_success(stz_writer_add_load(writer, &load));
    sample.context.process = load.process;
    expect_success(stz_writer_add_sample(writer, &sample));
    expect_success(stz_writer_finish(writer));

    STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(&file);
    capture_mutator_find_chunk(mutator, STZ_CHUNK_SAMPLES)->header.row_count = LARGE_COUNT;
    file.bytes.count = 0;
    capture_mutator_write(mutator, &file);
    bool damaged;
    expect_success(run_report(&file, NULL, 0, &damaged));
    assert_false(damaged);
}

static struct stz_chunk_header make_header(enum stz_chunk_kind chunk_kind, uint32_t sequence)
{
    return (struct stz_chunk_header){STZ_FORMAT_VERSION, (uint8_t)chunk_kind, .sequence = sequence,
                                     .row_count = 1, .time_origin = STZ_NO_TIME};
}

TEST(compression_bombs_are_rejected)
{
    STZ_SCOPED(stz_memory_sink) huge = {0};
    STZ_SCOPED(stz_memory_sink) many = {0};
    STZ_SCOPED(stz_memory_sink) wrong_size = {0};
    STZ_SCOPED(stz_memory_sink) nested = {0};
    uint8_t *content = stz_pool_allocate_zeroed(&huge.pool, STZ_MAX_CHUNK_SIZE + 1, 1);
    append_chunk(&huge, make_header(STZ_CHUNK_SAMPLES, 0), content, STZ_MAX_CHUNK_SIZE + 1);
    assert_limit_error(run_table_report(&huge), STZ_MAX_CHUNK_SIZE);

    for (uint32_t sequence = 0; sequence < 3; sequence++)
        append_chunk(&many, make_header(STZ_CHUNK_TABLES, sequence), content, STZ_MAX_CHUNK_SIZE);
    assert_limit_error(run_table_report(&many),
                       STZ_MAX_EXPANSION_BASE + many.bytes.count * STZ_MAX_EXPANSION_RATIO);

    struct stz_chunk_header small_header = make_header(STZ_CHUNK_TABLES, 0);
    small_header.content_size = 1;
    append_chunk(&wrong_size, small_header, content, STZ_MAX_CHUNK_SIZE);
    expect_error(run_table_report(&wrong_size), STZ_ERROR_MALFORMED, "no sample is left");

    for (size_t i = 0; i < STZ_MAX_CHUNK_SIZE; i += 2)
        content[i] = 2 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED; /* an empty block */
    append_chunk(&nested, make_header(STZ_CHUNK_SAMPLES, 0), content, STZ_MAX_CHUNK_SIZE);
    expect_error(run_table_report(&nested), STZ_ERROR_LIMIT, "the unpacked size of a chunk");
}

TEST(highly_compressible_valid_capture_opens)
{
    enum { NOTES = 1200000 };
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&file);
    for (size_t i = 0; i < NOTES; i++)
        expect_success(stz_writer_add_note(writer, &(struct stz_note){0}));
    expect_success(stz_writer_finish(writer));
    STZ_AUTO(stz_reader) *reader = open_intact_capture(&file);
    assert_int_equal(stz_reader_catalog(reader)->notes.count, NOTES);
}

enum invalid_field {
    HEADER_ROWS,
    TABLE_ROWS,
    NODES,
    SUCCESSORS,
    CONTEXTS,
    COLUMN_VALUES,
    LABEL_CYCLE,
    CALLER_CYCLE,
    STACK_OUT_OF_RANGE,
    CONTEXT_OUT_OF_RANGE,
    TIME_OUT_OF_RANGE,
    INVALID_FIELD_COUNT
};

static void invalidate_field(enum invalid_field field, struct capture_mutator *mutator)
{
    struct decoded_chunk *samples = capture_mutator_find_chunk(mutator, STZ_CHUNK_SAMPLES);
    Sampletrie__Tables *tables =
        capture_mutator_find_chunk(mutator, STZ_CHUNK_TABLES)->message->tables[0];
    Sampletrie__Block *block = samples->message->blocks[0];
    uint32_t *counts[INVALID_FIELD_COUNT] = {
        &samples->header.row_count, &tables->labels->rows->count, &block->paths->node_count,
        &block->paths->successor_count, &block->contexts->rows->count};
    if (counts[field]) {
        *counts[field] = UINT32_MAX;
    } else if (field == COLUMN_VALUES) {
        samples->header.row_count = STZ_MAX_CHUNK_ROWS;
        expect_success(STZ_NEW(&mutator->pool, block->stack_words, STZ_MAX_STACK_WORDS));
        while (block->n_stack_words < STZ_MAX_STACK_WORDS)
            block->stack_words[block->n_stack_words++] =
                capture_mutator_create_column(mutator, 1, 1);
    } else if (field == STACK_OUT_OF_RANGE) {
        block->path = capture_mutator_create_column(mutator, 2, 0);
    } else if (field == CONTEXT_OUT_OF_RANGE) {
        block->context = capture_mutator_create_column(mutator, 1, 0);
    } else if (field == TIME_OUT_OF_RANGE) {
        block->time = capture_mutator_create_column(mutator, samples->header.last_time + 1, 0);
    } else {
        *(field == LABEL_CYCLE ? &tables->labels->next : &tables->positions->caller) =
            capture_mutator_create_column(mutator, 1, 0);
    }
}

TEST(invalid_counts_and_cycles_give_error_or_damage)
{
    enum { TIMELINE = 2 };
    const uint64_t limits[INVALID_FIELD_COUNT] = {[HEADER_ROWS] = STZ_MAX_CHUNK_ROWS,
                                                  [TABLE_ROWS] = STZ_MAX_CHUNK_ROWS,
                                                  [CONTEXTS] = STZ_MAX_CHUNK_ROWS,
                                                  [COLUMN_VALUES] = STZ_MAX_CHUNK_CELLS};
    STZ_SCOPED(stz_memory_sink) valid_file = {0};
    STZ_AUTO(stz_writer) *writer = create_memory_writer(&valid_file);
    expect_success(stz_writer_add_label(writer, &(struct stz_label){"key"}, &(stz_id){0}));
    expect_success(
        stz_writer_add_position(writer, &(struct stz_position){.line = 1}, &(stz_id){0}));
    expect_success(stz_writer_add_sample(
        writer, &(struct stz_sample){{.labels = 1}, .pcs = &(uint64_t){1}, .depth = 1}));
    expect_success(stz_writer_finish(writer));
    for (enum invalid_field field = 0; field < INVALID_FIELD_COUNT; field++) {
        STZ_SCOPED(stz_memory_sink) file = {0};
        STZ_AUTO(capture_mutator) *mutator = capture_mutator_create(&valid_file);
        bool damaged = false;
        set_failure_context("invalid field %d", field);
        invalidate_field(field, mutator);
        capture_mutator_write(mutator, &file);
        size_t report_index =
            field == TIME_OUT_OF_RANGE ? TIMELINE : 0; /* a table reads no times */
        struct stz_error *error = run_report(&file, NULL, report_index, &damaged);
        if (limits[field])
            assert_limit_error(error, limits[field]);
        else if (error) /* the damaged chunk is the only block */
            expect_error(error, STZ_ERROR_MALFORMED, "no sample is left");
        else
            EXPECT(damaged);
    }
}

TEST(file_of_sync_words_is_rejected_in_linear_time)
{
    enum { SYNC_WORD = 12 };
    STZ_SCOPED(stz_memory_sink) header = {0};
    STZ_SCOPED(stz_memory_sink) file = {0};
    append_chunk(&header, make_header(STZ_CHUNK_END, 0), NULL, 0);
    for (size_t i = 0; i < LARGE_COUNT; i++)
        append_bytes(&file, header.bytes.items, SYNC_WORD);
    expect_error(run_table_report(&file), STZ_ERROR_UNSUPPORTED, "not a Sampletrie capture");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(sample_at_every_limit_round_trips, set_resource_limits),
        cmocka_unit_test_setup(max_name_length_and_inline_depth_round_trip, set_resource_limits),
        cmocka_unit_test_setup(overflowing_sums_return_limit_error, set_resource_limits),
        cmocka_unit_test_setup(patterned_keys_do_not_collide, set_resource_limits),
        cmocka_unit_test_setup(repeated_deep_stacks_merge_in_bounded_memory, set_resource_limits),
        cmocka_unit_test_setup(duplicate_names_are_limited_by_total_size, set_resource_limits),
        cmocka_unit_test_setup(anonymous_range_count_is_limited, set_resource_limits),
        cmocka_unit_test_setup(re_resolved_frame_count_is_limited, set_resource_limits),
        cmocka_unit_test_setup(deep_invisible_recursion_takes_linear_time, set_resource_limits),
        cmocka_unit_test_setup(compression_bombs_are_rejected, set_resource_limits),
        cmocka_unit_test_setup(highly_compressible_valid_capture_opens, set_resource_limits),
        cmocka_unit_test_setup(invalid_counts_and_cycles_give_error_or_damage, set_resource_limits),
        cmocka_unit_test_setup(file_of_sync_words_is_rejected_in_linear_time, set_resource_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
