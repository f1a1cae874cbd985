/* Invalid library calls, and their error messages. */
#include "tests/core/fake_vm.h"

static void assert_query_error(struct vm *vm, struct stz_query query, enum stz_error_code code,
                               const char *message_part)
{
    query.size = sizeof query;
    expect_error(stz_profile_create(vm->reader, &query, &(struct stz_profile *){NULL}), code,
                 message_part);
}

TEST(unmatched_filter_error_lists_available_values)
{
    enum { THREADS = 40 };
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    struct stz_sample sample = vm_make_sample(vm, "f");
    for (sample.context.thread = 1; sample.context.thread <= THREADS; sample.context.thread++)
        vm_add_sample(vm, sample);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.threads = FILTER("40")}), 1);
    assert_query_error(vm, (struct stz_query){.threads = FILTER("41")}, STZ_ERROR_NOT_FOUND,
                       "and 10 more");
    assert_query_error(vm, (struct stz_query){.tasks = FILTER("gc")}, STZ_ERROR_NOT_FOUND,
                       "there is no task \"gc\"; the samples have: mutator");
    assert_query_error(vm, (struct stz_query){.labels = FILTER("a=b")}, STZ_ERROR_NOT_FOUND,
                       "have none");
    assert_query_error(vm, (struct stz_query){.value = "joules"}, STZ_ERROR_NOT_FOUND,
                       "are: samples");
    assert_query_error(vm, (struct stz_query){.live = true}, STZ_ERROR_NOT_FOUND,
                       "does not track frees");
}

TEST(ambiguous_value_name_returns_error)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    expect_success(stz_writer_add_value_type(vm->writer, &(struct stz_value_type){"cpu", "cycles"},
                                             &(stz_id){0}));
    expect_success(stz_writer_add_value_type(vm->writer, &(struct stz_value_type){"cpu", "seconds"},
                                             &(stz_id){0}));
    vm_run_query(vm, (struct stz_query){0});
    assert_query_error(vm, (struct stz_query){.value = "cpu"}, STZ_ERROR_NOT_FOUND,
                       "cpu (cycles), cpu (seconds)");
}

TEST(window_requires_times_and_ordered_bounds)
{
    STZ_AUTO(vm) *timed = vm_create((struct vm_options){0});
    STZ_AUTO(vm) *untimed = vm_create((struct vm_options){0});
    vm_add_samples(timed, "f", 1);
    vm_add_sample(untimed, (struct stz_sample){{.flags = STZ_SAMPLE_NO_TIME}});
    assert_int_equal(
        vm_run_query(timed,
                     (struct stz_query){.has_from = true, .has_to = true, INT64_MIN, INT64_MAX}),
        1);
    assert_int_equal(vm_run_query(untimed, (struct stz_query){0}), 1);
    assert_query_error(timed, (struct stz_query){.has_from = true, .has_to = true, 2, 1},
                       STZ_ERROR_ARGUMENT, "ends before");
    assert_query_error(untimed, (struct stz_query){.has_to = true}, STZ_ERROR_NOT_FOUND,
                       "no times");
}

TEST(invalid_options_return_argument_error)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_run_query(vm, (struct stz_query){0});
    struct stz_table_options table = {sizeof table, STZ_BY_LABEL + 1};
    struct stz_trie_options trie = {sizeof trie, .tags = STZ_TAGS_VM_USER + 1};
    struct stz_stacks_options stacks = {sizeof stacks, .live_values = true};
    assert_query_error(vm, (struct stz_query){.kind = STZ_ALLOCATION_SAMPLES + 1},
                       STZ_ERROR_ARGUMENT, "kind");
    expect_error(stz_table_create(vm->profile, &table, &(struct stz_table *){NULL}),
                 STZ_ERROR_ARGUMENT, "dimension");
    expect_error(stz_trie_create(vm->profile, &trie, &(struct stz_trie *){NULL}),
                 STZ_ERROR_ARGUMENT, "tags");
    expect_error(stz_stacks_create(vm->profile, &stacks, &(struct stz_stacks *){NULL}),
                 STZ_ERROR_ARGUMENT, "all values");
    expect_error(stz_timeline_create(vm->profile, 0, 1, &(struct stz_timeline *){NULL}),
                 STZ_ERROR_ARGUMENT, "buckets");
    expect_error(stz_profile_locate(vm->profile, (struct stz_frame){.process = 2}, 0,
                                    &(struct stz_location){0}),
                 STZ_ERROR_ARGUMENT, "process");
}

static void write_capture(struct stz_memory_sink *file, bool with_invalid_calls)
{
    STZ_AUTO(stz_writer) *writer = create_memory_writer(file);
    struct stz_value duplicate_values[] = {{1, 5}, {1, 6}};
    expect_success(
        stz_writer_add_value_type(writer, &(struct stz_value_type){"work"}, &(stz_id){0}));
    if (with_invalid_calls) {
        expect_error(stz_writer_add_sample(writer, &(struct stz_sample){{.process = 1}}),
                     STZ_ERROR_ARGUMENT, "process");
        expect_error(
            stz_writer_add_sample(writer, &(struct stz_sample){.values = duplicate_values, 2}),
            STZ_ERROR_ARGUMENT, "repeated");
        expect_error(stz_writer_add_free(writer, &(struct stz_free){.process = 1}),
                     STZ_ERROR_ARGUMENT, "process");
        expect_error(
            stz_writer_add_label(writer, &(struct stz_label){"self", .next = 1}, &(stz_id){0}),
            STZ_ERROR_ARGUMENT, "not been added");
        expect_error(stz_writer_add_value_type(
                         writer, &(struct stz_value_type){"fine", .decimals = STZ_MAX_EXPONENT + 1},
                         &(stz_id){0}),
                     STZ_ERROR_LIMIT, "decimals");
        expect_error(stz_writer_derive_frameless(writer, 0, &(struct stz_x86_code){STZ_ARCH_ARM}),
                     STZ_ERROR_ARGUMENT, "x86");
    }
    expect_success(
        stz_writer_add_sample(writer, &(struct stz_sample){.values = duplicate_values, 1}));
    expect_success(stz_writer_finish(writer));
    expect_error(stz_writer_flush(writer), STZ_ERROR_ARGUMENT, "finished");
}

TEST(rejected_writer_calls_leave_output_unchanged)
{
    STZ_SCOPED(stz_memory_sink) clean = {0};
    STZ_SCOPED(stz_memory_sink) after_errors = {0};
    write_capture(&clean, false);
    write_capture(&after_errors, true);
    assert_int_equal(after_errors.bytes.count, clean.bytes.count);
    assert_memory_equal(after_errors.bytes.items, clean.bytes.items, clean.bytes.count);
}

static struct stz_error *symbolize_frames(void *context, const struct stz_frame *frames,
                                          size_t count, int64_t first_time, int64_t last_time)
{
    struct vm *vm = context;
    assert_true(count == 2 && frames[0].pc == 0x111 && frames[1].pc == 0x222);
    assert_true(first_time == 0 && last_time == 1);
    expect_error(stz_writer_flush(vm->writer), STZ_ERROR_ARGUMENT, "only add metadata");
    vm->now = 0;
    vm_add_load(vm, STZ_LOAD_CODE, vm_compile_frame(vm, "named late").id, frames[0].pc, 1);
    return NULL;
}

TEST(symbolizer_callback_may_add_only_metadata)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    stz_writer_set_namer(vm->writer, (struct stz_namer){symbolize_frames, vm});
    for (uint64_t pc = 0x222; pc > 0; pc -= 0x111)
        vm_add_sample(vm, (struct stz_sample){{vm->process}, .pcs = &pc, .depth = 1});
    vm_run_query(vm, (struct stz_query){0});
    assert_table(vm, BY(FUNCTION), "[unknown]+0x222 1 1; named late 1 1");
}

TEST(writer_rejects_fields_that_have_no_effect)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    struct stz_writer *writer = vm->writer;
    stz_id code = vm_compile_frame(vm, "f").id, process = vm->process;
    const struct {
        struct stz_error *error;
        const char *message_part;
    } cases[] = {
        {stz_writer_add_load(writer, &(struct stz_load){0, process, .code = code, .size = 1}),
         "expected STZ_LOAD_CODE"},
        {stz_writer_add_load(writer, &(struct stz_load){STZ_LOAD_CODE, process, .code = code}),
         "load.size is 0"},
        {stz_writer_add_load(writer, &(struct stz_load){STZ_LOAD_CODE, process, .size = 1}),
         "load.code is 0"},
        {stz_writer_add_load(writer, &(struct stz_load){9, process, .size = 1}), "load.kind is 9"},
        {stz_writer_add_name(writer, &(struct stz_name){STZ_NAME_THREAD, vm->source}),
         "name.process is 0"},
        {stz_writer_add_name(writer, &(struct stz_name){9}), "name.kind is 9"},
        {stz_writer_add_naming(writer, &(struct stz_naming){0}), "naming.module is 0"},
        {stz_writer_add_interval(writer, &(struct stz_interval){.size = 1}), "interval.code is 0"},
        {stz_writer_add_frameless(writer, &(struct stz_frameless){.size = 1}),
         "frameless.code is 0"},
        {stz_writer_add_sample(writer, &(struct stz_sample){.context.class_id = 3}),
         "class_id is 3"},
        {stz_writer_add_sample(writer, &(struct stz_sample){.depth = 1}), "sample.pcs is NULL"},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(cases); i++)
        expect_error(cases[i].error, STZ_ERROR_ARGUMENT, cases[i].message_part);
    assert_int_equal(vm_run_query(vm, (struct stz_query){0}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unmatched_filter_error_lists_available_values),
        cmocka_unit_test(ambiguous_value_name_returns_error),
        cmocka_unit_test(window_requires_times_and_ordered_bounds),
        cmocka_unit_test(invalid_options_return_argument_error),
        cmocka_unit_test(rejected_writer_calls_leave_output_unchanged),
        cmocka_unit_test(writer_rejects_fields_that_have_no_effect),
        cmocka_unit_test(symbolizer_callback_may_add_only_metadata),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
