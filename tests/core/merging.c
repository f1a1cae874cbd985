/* Tests of reading several captures as one. */
#include "tests/core/fake_vm.h"
#include "tests/support/model.h"

enum { SAMPLE_COUNT = 10, ADDRESS = 0x1000, SIZE = 0x100, WALL_ORIGIN = 1000000 };

/* Describes a capture of ten allocations, 1 ns apart. Halfway, a code load replaces the module's
 * symbol. With `frees`, the first allocation is freed at the end. */
struct capture_options {
    const char *clock, *build_id;
    int64_t start;
    uint32_t decimals;
    bool frees;
};

static stz_id add_code(struct stz_writer *writer, const char *name, stz_id module)
{
    stz_id code;
    struct stz_code row = {.module = module, .size = SIZE};
    expect_success(stz_writer_add_function(writer, &(struct stz_function){name, .file = "a.c"},
                                           &row.function));
    expect_success(stz_writer_add_code(writer, &row, &code));
    return code;
}

static void write_capture(struct stz_memory_sink *file, struct capture_options options)
{
    STZ_AUTO(stz_writer) *writer = create_memory_writer(file);
    stz_id source, process, module, type;
    expect_success(stz_writer_add_source(
        writer, &(struct stz_source){"test", options.clock, WALL_ORIGIN}, &source));
    expect_success(stz_writer_add_process(writer, &(struct stz_process){source, 1}, &process));
    expect_success(
        stz_writer_add_module(writer, &(struct stz_module){"/bin/a", options.build_id}, &module));
    expect_success(stz_writer_add_value_type(
        writer, &(struct stz_value_type){"work", "joules", options.decimals}, &type));
    add_code(writer, "early", module);
    struct stz_load load = {STZ_LOAD_MODULE, process, module, .address = ADDRESS, SIZE};
    expect_success(stz_writer_add_load(writer, &load));
    load = (struct stz_load){
        STZ_LOAD_CODE, process, 0, add_code(writer, "late", 0), options.start + SAMPLE_COUNT / 2,
        ADDRESS,       SIZE};
    expect_success(stz_writer_add_load(writer, &load));
    struct stz_name name = {STZ_NAME_THREAD, .process = process, .text = "old"};
    expect_success(stz_writer_add_name(writer, &name));
    name.text = "new";
    name.time = load.time + 1;
    expect_success(stz_writer_add_name(writer, &name));
    for (int64_t i = 0; i < SAMPLE_COUNT; i++) {
        struct stz_sample sample = {{process, .flags = STZ_SAMPLE_ALLOCATION},
                                    options.start + i,
                                    .pcs = (uint64_t[]){ADDRESS + 1},
                                    .depth = 1,
                                    .allocation_serial = (uint64_t)i + 1,
                                    .values = &(struct stz_value){type, 1},
                                    .value_count = 1};
        expect_success(stz_writer_add_sample(writer, &sample));
    }
    if (options.frees)
        expect_success(stz_writer_add_free(
            writer, &(struct stz_free){process, options.start + SAMPLE_COUNT, 1}));
    expect_success(stz_writer_finish(writer));
}

/* Opens both captures as two inputs or, if `is_concatenated`, as one file. */
static struct vm *open_merged(struct capture_options first, struct capture_options second,
                              bool is_concatenated)
{
    struct vm *vm = vm_create((struct vm_options){0});
    vm->file.bytes.count = 0;
    write_capture(&vm->file, first);
    size_t size = vm->file.bytes.count;
    write_capture(&vm->file, second);
    struct stz_input inputs[] = {
        stz_input_from_memory("first", vm->file.bytes.items,
                              is_concatenated ? vm->file.bytes.count : size),
        stz_input_from_memory("second", vm->file.bytes.items + size, vm->file.bytes.count - size)};
    expect_success(stz_reader_open(inputs, is_concatenated ? 1 : 2, NULL, &vm->reader));
    assert_int_equal(count_damage(vm->reader), 0);
    return vm;
}

static struct stz_query query_until(int64_t end)
{
    return (struct stz_query){.has_to = true, .to = end};
}

TEST(captures_with_same_clock_keep_time_offset)
{
    for (int is_concatenated = 0; is_concatenated < 2; is_concatenated++) {
        STZ_AUTO(vm) *vm =
            open_merged((struct capture_options){"boot", .start = 600},
                        (struct capture_options){"boot", .start = 100}, is_concatenated);
        const struct stz_catalog *catalog = stz_reader_catalog(vm->reader);
        assert_true(catalog->time_origin == 100 && catalog->first_time == 100 &&
                    catalog->last_time == 609);
        assert_int_equal(vm_run_query(vm, query_until(500)), SAMPLE_COUNT + 1);
        assert_table(vm, BY(FUNCTION), "early 6 6; late 5 5");
    }
}

TEST(captures_with_different_clocks_align_at_start)
{
    const char *clocks[][2] = {{"boot", "another boot"}, {NULL, NULL}, {"boot", NULL}};
    for (size_t i = 0; i < STZ_COUNT_OF(clocks); i++) {
        STZ_AUTO(vm) *vm =
            open_merged((struct capture_options){clocks[i][0], .start = 100, .frees = true},
                        (struct capture_options){clocks[i][1], .start = 600}, i % 2);
        const struct stz_catalog *catalog = stz_reader_catalog(vm->reader);
        assert_int_equal(catalog->last_time - catalog->time_origin, SAMPLE_COUNT - 1);
        assert_int_equal(catalog->sources.rows[1].wall_origin + catalog->first_time,
                         WALL_ORIGIN + 100);
        assert_int_equal(catalog->sources.rows[2].wall_origin + catalog->first_time,
                         WALL_ORIGIN + 600);
        for (stz_id process = 1; process <= 2; process++) /* for samples without times */
            assert_non_null(stz_reader_find_name(vm->reader, STZ_NAME_THREAD, process, 0, 0));
        vm_run_query(vm, (struct stz_query){0});
        assert_table(vm, BY(THREAD), "old (0) 12 12; new (0) 8 8");
        vm_run_query(vm, query_until(SAMPLE_COUNT / 2));
        assert_table(vm, BY(FUNCTION), "early 10 10; late 2 2");
        assert_int_equal(
            vm_run_query(vm,
                         (struct stz_query){.has_to = true, .to = SAMPLE_COUNT - 1, .live = true}),
            2 * SAMPLE_COUNT);
        assert_int_equal(
            vm_run_query(vm, (struct stz_query){.has_to = true, .to = SAMPLE_COUNT, .live = true}),
            2 * SAMPLE_COUNT - 1);
    }
}

TEST(modules_share_code_only_with_equal_build_id)
{
    const char *builds[][2] = {{"aa", "aa"}, {"aa", "bb"}, {NULL, NULL}};
    for (size_t i = 0; i < STZ_COUNT_OF(builds); i++) {
        STZ_AUTO(vm) *vm = open_merged((struct capture_options){.build_id = builds[i][0]},
                                       (struct capture_options){.build_id = builds[i][1]}, false);
        vm_run_query(vm, query_until(0));
        assert_table(vm, BY(FUNCTION), "early 2 2");
        assert_table(vm, BY(CODE), i == 0 ? "early 2 2" : "early 1 1; early 1 1");
    }
}

TEST(values_with_different_decimals_sum_at_finer_scale)
{
    STZ_AUTO(vm) *vm = open_merged((struct capture_options){.decimals = 0},
                                   (struct capture_options){.decimals = 2}, false);
    vm_run_query(vm, (struct stz_query){.value = "work"});
    assert_int_equal(stz_profile_value(vm->profile)->decimals, 2);
    assert_table(vm, BY(FUNCTION), "early 505 505; late 505 505");
}

/* Writes a row in every table that has ids, and no samples, to shift the next capture's ids. */
static void write_unrelated_capture(struct stz_memory_sink *file)
{
    STZ_AUTO(stz_writer) *writer = create_memory_writer(file);
    stz_id id;
    expect_success(stz_writer_add_source(writer, &(struct stz_source){"unrelated"}, &id));
    expect_success(stz_writer_add_process(writer, &(struct stz_process){1}, &id));
    expect_success(stz_writer_add_value_type(writer, &(struct stz_value_type){"unrelated"}, &id));
    expect_success(stz_writer_add_label(writer, &(struct stz_label){"unrelated"}, &id));
    expect_success(stz_writer_add_module(writer, &(struct stz_module){"unrelated"}, &id));
    expect_success(stz_writer_add_position(writer, &(struct stz_position){.line = 1}, &id));
    add_code(writer, "unrelated", 1);
    expect_success(stz_writer_finish(writer));
}

TEST(id_remapping_preserves_reports)
{
    enum { CAPTURE_COUNT = 20, RANDOM_SAMPLE_COUNT = 50 };
    for (uint64_t seed = 1; seed <= CAPTURE_COUNT; seed++) {
        STZ_AUTO(random_capture) *capture =
            random_capture_create(&(struct rng){splitmix64(seed)}, RANDOM_SAMPLE_COUNT);
        STZ_SCOPED(stz_memory_sink) file = {0};
        set_failure_context("seed %" PRIu64, seed);
        write_unrelated_capture(&file);
        random_capture_save(capture, &file);
        STZ_AUTO(stz_reader) *reader = open_intact_capture(&file);
        STZ_AUTO(stz_profile) *profile = NULL;
        STZ_SCOPED(model) model = {.capture = capture,
                                   .query = {sizeof model.query, .value = "work"}};
        expect_success(stz_profile_create(reader, &model.query, &profile));
        struct comparison comparison = {&model, profile, stz_reader_catalog(reader),
                                        model_select_samples(&model, false)};
        for (uint32_t by = STZ_BY_LINE; by <= STZ_BY_LABEL; by++)
            compare_table(&comparison,
                          (struct stz_table_options){sizeof(struct stz_table_options), by});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(captures_with_same_clock_keep_time_offset),
        cmocka_unit_test(captures_with_different_clocks_align_at_start),
        cmocka_unit_test(modules_share_code_only_with_equal_build_id),
        cmocka_unit_test(values_with_different_decimals_sum_at_finer_scale),
        cmocka_unit_test(id_remapping_preserves_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
