/*
 * Tests sample buffers with a single producer. A test that is ported from the Dart VM names the
 * original in its comment.
 */
#include "tests/buffers/fixture.h"
#include "util/memory_sink.h"
#include "writer/buffer/buffer_layout.h"

#include <unistd.h>

enum { MAX_COLLECTED_SAMPLES = 8, DEEP_STACK_DEPTH = 100 };

static const struct stz_visitor null_visitor;

/* Copies of the samples in a capture. Their `pcs` pointers are stale; use the `pcs` array. */
struct sample_collection {
    size_t count;
    uint64_t leaf_pc_sum;
    struct stz_sample samples[MAX_COLLECTED_SAMPLES];
    uint64_t pcs[MAX_COLLECTED_SAMPLES][DEEP_STACK_DEPTH];
};

static struct stz_error *collect_sample(void *context, const struct stz_sample *sample)
{
    struct sample_collection *collected = context;
    assert_in_range(collected->count, 0, MAX_COLLECTED_SAMPLES - 1);
    for (size_t i = 0; i < sample->depth; i++)
        collected->pcs[collected->count][i] = sample->pcs[i];
    collected->leaf_pc_sum += collected->pcs[collected->count][0];
    collected->samples[collected->count++] = *sample;
    return NULL;
}

static struct stz_visitor create_collecting_visitor(struct sample_collection *collected)
{
    *collected = (struct sample_collection){0};
    return (struct stz_visitor){collect_sample, NULL, collected};
}

/* Adds a sample whose pcs are `leaf_pc`, `leaf_pc` + 1 and so on. Returns false if it is lost. */
static bool add_sample(struct fixture *fixture, uint64_t leaf_pc, size_t depth,
                       const struct stz_waiter *waiter)
{
    uint64_t pcs[DEEP_STACK_DEPTH];
    for (size_t i = 0; i < depth; i++)
        pcs[i] = leaf_pc + i;
    struct stz_sample sample = {.context.isolate = 123, .pcs = pcs, .depth = depth};
    return stz_buffer_add_sample(fixture->buffer, &sample, waiter);
}

static void assert_counts(struct stz_drain_counts counts, uint64_t expected_written,
                          uint64_t expected_lost)
{
    assert_int_equal(counts.samples, expected_written);
    assert_int_equal(counts.lost_samples, expected_lost);
}

/* The Dart VM's SampleBufferWrapTest. */
static void full_ring_overwrites_oldest_record(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){.slots = 3}, 0);
    const uint64_t expected_leaf_pc_sums[] = {0, 2, 6, 12, 18};
    struct sample_collection collected;
    for (size_t i = 0; i < STZ_COUNT_OF(expected_leaf_pc_sums); i++) {
        assert_true(i == 0 || add_sample(&fixture, 2 * i, 1, NULL));
        fixture_dump(&fixture, create_collecting_visitor(&collected));
        assert_int_equal(collected.leaf_pc_sum, expected_leaf_pc_sums[i]);
    }
    assert_counts(fixture_finish(&fixture, null_visitor), 3, 1);
}

/* The Dart VM's SampleBufferIterateTest. */
static void ring_capacity_equals_slot_count(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){.slots = 3}, 0);
    const uint64_t expected_counts[] = {0, 1, 2, 3, 3};
    for (size_t i = 0; i < STZ_COUNT_OF(expected_counts); i++) {
        assert_true(i == 0 || add_sample(&fixture, 0, 0, NULL));
        assert_counts(fixture_dump(&fixture, null_visitor), expected_counts[i],
                      i - expected_counts[i]);
    }
    fixture_finish(&fixture, null_visitor);
}

/* The Dart VM's AllocationSampleTest. */
static void allocation_sample_preserves_class_id(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){0}, 0);
    struct stz_sample sample = {.context = {.flags = STZ_SAMPLE_ALLOCATION, .class_id = 99}};
    assert_true(stz_buffer_add_sample(fixture.buffer, &sample, NULL));
    struct sample_collection collected;
    assert_counts(fixture_finish(&fixture, create_collecting_visitor(&collected)), 1, 0);
    assert_int_equal(collected.samples[0].context.flags, STZ_SAMPLE_ALLOCATION);
    assert_int_equal(collected.samples[0].context.class_id, 99);
}

static struct stz_error *expect_sample(void *context, const struct stz_sample *actual)
{
    const struct stz_sample *expected = context;
    assert_memory_equal(&actual->context, &expected->context, sizeof actual->context);
    assert_int_equal(actual->time, expected->time);
    assert_int_equal(actual->cpu, expected->cpu);
    assert_int_equal(actual->depth, expected->depth);
    assert_memory_equal(actual->pcs, expected->pcs, expected->depth * sizeof *actual->pcs);
    assert_memory_equal(actual->pc_kinds, expected->pc_kinds, expected->depth);
    assert_int_equal(actual->stack_word_count, 2);
    assert_memory_equal(actual->stack_words, expected->stack_words,
                        2 * sizeof *actual->stack_words);
    assert_int_equal(actual->pc_marker, expected->pc_marker);
    assert_int_equal(actual->link_register, expected->link_register);
    assert_int_equal(actual->allocation_address, expected->allocation_address);
    assert_int_equal(actual->allocation_size, expected->allocation_size);
    assert_int_equal(actual->allocation_serial, expected->allocation_serial);
    assert_int_equal(actual->value_count, 1);
    assert_int_equal(actual->values->amount, expected->values->amount);
    return NULL;
}

static struct stz_error *expect_free(void *context, const struct stz_free *actual)
{
    const struct stz_sample *expected = context;
    assert_int_equal(actual->time, expected->time + 1);
    assert_int_equal(actual->serial, expected->allocation_serial);
    return NULL;
}

static void record_past_last_slot_preserves_all_fields(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){.slots = 10}, 0);
    uint64_t pcs[DEEP_STACK_DEPTH], words[] = {11, UINT64_MAX};
    uint8_t kinds[DEEP_STACK_DEPTH];
    for (size_t i = 0; i < DEEP_STACK_DEPTH; i++) {
        pcs[i] = UINT64_MAX - i;
        kinds[i] = i % 7 ? STZ_PC_RETURN : STZ_PC_EXACT;
    }
    struct stz_value value = {.amount = -5};
    uint32_t flags = STZ_SAMPLE_ALLOCATION | STZ_SAMPLE_HAS_CPU;
    struct stz_sample sample = {
        .context = {.process = fixture.drain_options.process,
                    .pid = 1,
                    .flags = flags,
                    .thread = 2,
                    .isolate = 3,
                    .task = 4,
                    .vm_tag = 5,
                    .user_tag = 6,
                    .class_id = 7},
        .time = 8,
        .cpu = 9,
        .pcs = pcs,
        .pc_kinds = kinds,
        .depth = DEEP_STACK_DEPTH,
        .stack_words = words,
        .stack_word_count = 2,
        .pc_marker = 12,
        .link_register = 13,
        .allocation_address = 14,
        .allocation_size = 15,
        .allocation_serial = 16,
        .values = &value,
        .value_count = 1,
    };
    assert_success(
        stz_writer_add_value_type(fixture.writer, &(struct stz_value_type){"cost"}, &value.type));
    assert_success(stz_writer_add_label(fixture.writer, &(struct stz_label){"k", "v"},
                                        &sample.context.labels));
    for (int i = 0; i < 3; i++) {
        assert_true(stz_buffer_add_sample(fixture.buffer, &sample, NULL));
        assert_true(
            stz_buffer_add_free(fixture.buffer, &(struct stz_free){.time = 9, .serial = 16}, NULL));
        assert_success(stz_drain_run(fixture.drain));
    }
    struct stz_drain_counts counts =
        fixture_finish(&fixture, (struct stz_visitor){expect_sample, expect_free, &sample});
    assert_counts(counts, 3, 0);
    assert_int_equal(counts.frees, 3);
}

static void stack_is_truncated_only_above_max_depth(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){.max_depth = 32}, 0);
    add_sample(&fixture, 1, 32, NULL);
    add_sample(&fixture, 1, 33, NULL);
    struct sample_collection collected;
    fixture_finish(&fixture, create_collecting_visitor(&collected));
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(collected.samples[i].depth, 32);
        assert_int_equal(collected.pcs[i][31], 32);
        assert_int_equal(collected.samples[i].context.flags, i ? STZ_SAMPLE_TRUNCATED : 0);
    }
}

/* The Dart VM reported such a sample with a shortened stack that appeared to be complete. */
static void drain_drops_record_with_any_corrupted_word(void **state)
{
    (void)state;
    enum { DEPTH = 44, RECORD_WORDS = 3 * STZ_SLOT_WORDS };
    for (size_t word = 0; word < RECORD_WORDS; word++) {
        struct fixture fixture = fixture_create((struct stz_buffer_options){.slots = 8}, 0);
        add_sample(&fixture, 100, DEPTH, NULL);
        add_sample(&fixture, 200, 1, NULL);
        fixture.buffer->words[word] ^= UINT64_C(1) << word;
        struct sample_collection collected;
        assert_counts(fixture_finish(&fixture, create_collecting_visitor(&collected)), 1, 1);
        assert_int_equal(collected.leaf_pc_sum, 200);
    }
}

static void drain_drops_partially_overwritten_record(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){.slots = 4}, 0);
    add_sample(&fixture, 100, 44, NULL);
    add_sample(&fixture, 200, 1, NULL);
    add_sample(&fixture, 300, 1, NULL);
    struct sample_collection collected;
    assert_counts(fixture_finish(&fixture, create_collecting_visitor(&collected)), 2, 1);
    assert_int_equal(collected.leaf_pc_sum, 500);
}

/* The Dart VM never used the last slot, and reused slots through a free list. */
static void allocation_buffer_uses_all_slots_and_reuses_drained_slots(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_create((struct stz_buffer_options){.kind = STZ_BUFFER_ALLOCATION, .slots = 3}, 0);
    for (uint64_t pass = 0; pass < 2; pass++) {
        for (uint64_t i = 1; i <= 3; i++)
            assert_true(add_sample(&fixture, 10 * pass + i, 1, NULL));
        assert_counts(fixture_dump(&fixture, null_visitor), 3, 0);
        assert_false(add_sample(&fixture, 1000, 1, NULL));
        assert_false(stz_buffer_add_free(fixture.buffer, &(struct stz_free){.serial = 1}, NULL));
        assert_success(stz_drain_run(fixture.drain));
    }
    struct sample_collection collected;
    struct stz_drain_counts counts =
        fixture_finish(&fixture, create_collecting_visitor(&collected));
    assert_counts(counts, 6, 2);
    assert_int_equal(counts.lost_frees, 2);
    assert_int_equal(collected.leaf_pc_sum, 1 + 2 + 3 + 11 + 12 + 13);
}

/* Equal consecutive pcs may be recursion, so they must not be deduplicated. */
static void repeated_pcs_are_preserved(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){0}, 0);
    const uint64_t pcs[] = {7, 7, 7};
    stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){.pcs = pcs, .depth = 3}, NULL);
    struct sample_collection collected;
    fixture_finish(&fixture, create_collecting_visitor(&collected));
    assert_int_equal(collected.samples[0].depth, 3);
    assert_memory_equal(collected.pcs[0], pcs, sizeof pcs);
}

static bool drain_and_retry(void *drain)
{
    assert_success(stz_drain_run(drain));
    return true;
}

static bool stop_on_third_call(void *call_count)
{
    return ++*(int *)call_count < 3;
}

/*
 * An is_anyone_adding callback. It simulates a producer that commits the second record just before
 * the drain checks for active producers.
 */
static bool commit_second_record(void *context)
{
    struct stz_buffer *buffer = context;
    buffer->words[STZ_SLOT_WORDS + STZ_WORD_COMMIT_MARKER] = stz_record_compute_commit_marker(1);
    return false;
}

static void drain_skips_timeout_without_active_producer(void **state)
{
    (void)state;
    /* With a dead_count of 1, the first record is never committed, as if its producer had died. */
    for (uint64_t dead_count = 0; dead_count <= 1; dead_count++) {
        struct fixture fixture =
            fixture_create((struct stz_buffer_options){.slots = 8}, UINT32_MAX);
        stz_drain_destroy(fixture.drain);
        fixture.drain_options.is_anyone_adding = commit_second_record;
        fixture.drain_options.context = fixture.buffer;
        assert_success(stz_drain_create(fixture.buffer, fixture.buffer_size, fixture.writer,
                                        &fixture.drain_options, &fixture.drain));
        for (int i = 0; i < 3; i++)
            add_sample(&fixture, 1, 1, NULL);
        fixture.buffer->words[STZ_WORD_COMMIT_MARKER] ^= dead_count;
        fixture.buffer->words[STZ_SLOT_WORDS + STZ_WORD_COMMIT_MARKER] = 0;
        assert_success(stz_drain_run(fixture.drain));
        assert_counts(*stz_drain_counts(fixture.drain), 3 - dead_count, dead_count);
        fixture_finish(&fixture, null_visitor);
    }
}

static void full_buffer_retries_until_waiter_returns_false(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_create((struct stz_buffer_options){.kind = STZ_BUFFER_ALLOCATION, .slots = 2}, 0);
    struct stz_waiter draining_waiter = {drain_and_retry, fixture.drain};
    for (int i = 0; i < 6; i++)
        assert_true(add_sample(&fixture, 1, 1, &draining_waiter));
    int call_count = 0;
    assert_false(add_sample(&fixture, 1, 1, &(struct stz_waiter){stop_on_third_call, &call_count}));
    assert_int_equal(call_count, 3);
    assert_false(add_sample(&fixture, 1, DEEP_STACK_DEPTH,
                            &draining_waiter)); /* larger than the entire buffer */
    assert_counts(fixture_finish(&fixture, null_visitor), 6, 2);
}

static void ignored_and_rejected_samples_count_as_lost(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){0}, 0);
    stz_buffer_ignore_sample(fixture.buffer);
    stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){.time = -1}, NULL);
    stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){.context.labels = 77}, NULL);
    stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){.stack_word_count = 256}, NULL);
    add_sample(&fixture, 1, 1, NULL);
    assert_counts(fixture_finish(&fixture, null_visitor), 1, 4);
}

static void drain_reports_first_rejection_reason(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){0}, 0);
    stz_buffer_ignore_sample(fixture.buffer);
    stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){.context.labels = 77}, NULL);
    stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){.time = -1}, NULL);
    assert_success(stz_drain_run(fixture.drain));
    const struct stz_drain_counts *counts = stz_drain_counts(fixture.drain);
    assert_int_equal(counts->rejected_records, 2);
    assert_non_null(strstr(counts->rejection_reason, "labels id 77 has not been added"));
    assert_counts(fixture_finish(&fixture, null_visitor), 0, 3);
}

static void drain_to_finished_writer_fails_and_keeps_records(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_create((struct stz_buffer_options){.kind = STZ_BUFFER_ALLOCATION}, 0);
    enum { SAMPLE_COUNT = 2000 }; /* more than the drain releases at once */
    for (int i = 0; i < SAMPLE_COUNT; i++)
        assert_true(stz_buffer_add_sample(fixture.buffer, &(struct stz_sample){0}, NULL));
    STZ_SCOPED(stz_memory_sink) file = {0};
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_AUTO(stz_drain) *drain = NULL;
    assert_success(stz_writer_create(stz_sink_from_memory(&file), NULL, &writer));
    assert_success(stz_writer_finish(writer));
    assert_success(stz_drain_create(fixture.buffer, fixture.buffer_size, writer, NULL, &drain));
    STZ_AUTO(stz_error) *error = stz_drain_run(drain);
    assert_string_equal(error ? error->message : "", "the writer is finished");
    assert_int_equal(atomic_load(&fixture.buffer->tail), 0);
    assert_counts(fixture_finish(&fixture, null_visitor), SAMPLE_COUNT, 0);
}

static struct stz_error *expect_pid_and_exact_pc(void *context, struct stz_sample *sample)
{
    (void)context;
    assert_int_equal(sample->context.process, 0);
    assert_int_equal(sample->context.pid, 42);
    assert_int_equal(sample->pc_kinds[0], STZ_PC_EXACT);
    return NULL;
}

static void pid_and_pc_kinds_mean_the_same_as_in_the_writer(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){0}, 0);
    struct stz_sample sample = {
        .context.pid = 42, .pcs = &(uint64_t){1}, .pc_kinds = &(uint8_t){2}, .depth = 1};
    assert_true(stz_buffer_add_sample(fixture.buffer, &sample, NULL));
    struct stz_drain_options options = {sizeof options, .add_sample = expect_pid_and_exact_pc};
    STZ_AUTO(stz_drain) *drain = NULL;
    assert_success(
        stz_drain_create(fixture.buffer, fixture.buffer_size, fixture.writer, &options, &drain));
    assert_success(stz_drain_run(drain));
    assert_int_equal(stz_drain_counts(drain)->samples, 1);
    assert_counts(fixture_finish(&fixture, null_visitor), 1, 0);
}

static void buffer_size_ignores_options_past_their_size(void **state)
{
    (void)state;
    struct stz_buffer_options options = {offsetof(struct stz_buffer_options, slots), .slots = 64};
    assert_int_equal(stz_buffer_size(&options), stz_buffer_size(NULL));
}

static void unfinished_record_blocks_drain_until_timeout(void **state)
{
    (void)state;
    for (int has_long_timeout = 0; has_long_timeout < 2; has_long_timeout++) {
        struct fixture fixture =
            fixture_create((struct stz_buffer_options){.kind = STZ_BUFFER_ALLOCATION},
                           has_long_timeout ? UINT32_MAX : 1);
        add_sample(&fixture, 100, 1, NULL);
        add_sample(&fixture, 200, 1, NULL);
        uint64_t commit_marker = atomic_exchange(&fixture.buffer->words[STZ_WORD_COMMIT_MARKER], 0);
        assert_success(stz_drain_run(fixture.drain));
        assert_counts(*stz_drain_counts(fixture.drain), 0, 0);
        usleep(2000);
        assert_success(stz_drain_run(fixture.drain));
        fixture.buffer->words[STZ_WORD_COMMIT_MARKER] = commit_marker;
        assert_counts(fixture_finish(&fixture, null_visitor), has_long_timeout ? 2 : 1,
                      has_long_timeout ? 0 : 1);
    }
}

static void class_tracing_affects_only_selected_class(void **state)
{
    (void)state;
    struct fixture fixture =
        fixture_create((struct stz_buffer_options){.slots = 1, .class_count = 130}, 0);
    assert_true(stz_buffer_trace_class(fixture.buffer, 64, true));
    assert_true(stz_buffer_trace_class(fixture.buffer, 65, true));
    assert_true(stz_buffer_trace_class(fixture.buffer, 129, true));
    assert_true(stz_buffer_trace_class(fixture.buffer, 65, false));
    assert_false(stz_buffer_trace_class(fixture.buffer, 130, true));
    add_sample(&fixture, UINT64_MAX - 20, 12, NULL);
    for (uint64_t id = 0; id < 200; id++)
        assert_int_equal(stz_buffer_traces_class(fixture.buffer, id), id == 64 || id == 129);
    assert_counts(fixture_finish(&fixture, null_visitor), 1, 0);
}

static void assert_error_code(struct stz_error *error, enum stz_error_code code)
{
    assert_non_null(error);
    assert_int_equal(error->code, code);
    stz_error_destroy(error);
}

static void undersized_or_corrupt_memory_is_rejected(void **state)
{
    (void)state;
    struct fixture fixture = fixture_create((struct stz_buffer_options){.slots = 4}, 0);
    struct stz_buffer *buffer;
    struct stz_drain *drain;
    assert_error_code(stz_buffer_init(fixture.buffer, fixture.buffer_size, NULL, &buffer),
                      STZ_ERROR_ARGUMENT);
    assert_error_code(
        stz_drain_create(fixture.buffer, fixture.buffer_size - 1, fixture.writer, NULL, &drain),
        STZ_ERROR_MALFORMED);
    fixture.buffer->magic++;
    assert_error_code(stz_drain_dump(fixture.buffer, fixture.buffer_size, fixture.writer, NULL),
                      STZ_ERROR_MALFORMED);
    fixture_finish(&fixture, null_visitor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_ring_overwrites_oldest_record),
        cmocka_unit_test(ring_capacity_equals_slot_count),
        cmocka_unit_test(allocation_sample_preserves_class_id),
        cmocka_unit_test(record_past_last_slot_preserves_all_fields),
        cmocka_unit_test(stack_is_truncated_only_above_max_depth),
        cmocka_unit_test(drain_drops_record_with_any_corrupted_word),
        cmocka_unit_test(drain_drops_partially_overwritten_record),
        cmocka_unit_test(allocation_buffer_uses_all_slots_and_reuses_drained_slots),
        cmocka_unit_test(repeated_pcs_are_preserved),
        cmocka_unit_test(full_buffer_retries_until_waiter_returns_false),
        cmocka_unit_test(ignored_and_rejected_samples_count_as_lost),
        cmocka_unit_test(drain_reports_first_rejection_reason),
        cmocka_unit_test(drain_to_finished_writer_fails_and_keeps_records),
        cmocka_unit_test(pid_and_pc_kinds_mean_the_same_as_in_the_writer),
        cmocka_unit_test(buffer_size_ignores_options_past_their_size),
        cmocka_unit_test(unfinished_record_blocks_drain_until_timeout),
        cmocka_unit_test(drain_skips_timeout_without_active_producer),
        cmocka_unit_test(class_tracing_affects_only_selected_class),
        cmocka_unit_test(undersized_or_corrupt_memory_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
