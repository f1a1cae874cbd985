/* Display names: distinct symbols never share one, and synthetic addresses are not shown. */
#include "tests/core/fake_vm.h"

static stz_id add_module(struct vm *vm, const char *path, const char *build_id)
{
    stz_id module;
    expect_success(
        stz_writer_add_module(vm->writer, &(struct stz_module){path, build_id}, &module));
    return module;
}

static void add_sample_at(struct vm *vm, uint64_t pc)
{
    vm_add_sample(vm, (struct stz_sample){{vm->process}, .pcs = &pc, .depth = 1});
}

static void add_sample_in_function(struct vm *vm, struct stz_function function)
{
    struct stz_code code = {0};
    expect_success(stz_writer_add_function(vm->writer, &function, &code.function));
    add_sample_at(vm, vm_install_code(vm, code).address);
}

static void assert_functions(const struct stz_function *functions, const char *rows)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    add_module(vm, "/lib/x.so", NULL);
    add_module(vm, "/lib/y.so", NULL);
    for (; functions->name; functions++)
        add_sample_in_function(vm, *functions);
    vm_run_query(vm, (struct stz_query){0});
    assert_table(vm, BY(FUNCTION), rows);
}

#define FUNCTIONS(...) ((const struct stz_function[]){__VA_ARGS__, {NULL}})

TEST(equal_functions_share_one_row)
{
    assert_functions(FUNCTIONS({"f", NULL, "a.c", 1}, {"f", "", "a.c", 1}), "f 2 2");
}

TEST(duplicate_names_get_source_or_module_suffix)
{
    assert_functions(FUNCTIONS({"f", .file = "src/a.c", 1}, {"f", .file = "src/b.c", 2},
                               {"g", .file = "a.c", 3}),
                     "f (a.c:1) 1 1; f (b.c:2) 1 1; g 1 1");
    assert_functions(FUNCTIONS({"f", .file = "a.c", 1, 5}, {"f", .file = "a.c", 1, 9}),
                     "f (a.c:1:5) 1 1; f (a.c:1:9) 1 1");
    assert_functions(FUNCTIONS({"f", .file = "x/a.c"}, {"f", .file = "y/a.c"}),
                     "f (x/a.c) 1 1; f (y/a.c) 1 1");
    assert_functions(FUNCTIONS({"f", .module = 1}, {"f", .module = 2}),
                     "f (x.so) 1 1; f (y.so) 1 1");
}

TEST(duplicate_names_without_source_get_unused_number)
{
    assert_functions(FUNCTIONS({"f", "_Z1fv"}, {"f", "_Z1fi"}), "f #1 1 1; f #2 1 1");
    assert_functions(FUNCTIONS({"f", "_Z1fv"}, {"f", "_Z1fi"}, {"f #1"}),
                     "f #1 1 1; f #2 1 1; f #3 1 1");
}

TEST(code_without_function_is_distinct_from_same_named_function)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    add_sample_at(vm, vm_install_code(vm, (struct stz_code){"f"}).address);
    add_sample_in_function(vm, (struct stz_function){"f", .file = "a.c", 1});
    vm_run_query(vm, (struct stz_query){0});
    assert_table(vm, BY(FUNCTION), "f #1 1 1; f (a.c:1) 1 1");
}

TEST(unsymbolized_address_shows_module_and_offset)
{
    enum { SIZE = 0x1000 };
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    const char *paths[] = {"/old/x.so", "/new/x.so", "/lib/y.so"};
    for (uint64_t i = 0; i < STZ_COUNT_OF(paths); i++) {
        struct stz_load load = {STZ_LOAD_MODULE,     vm->process, add_module(vm, paths[i], NULL),
                                .address = i * SIZE, SIZE,        0x20};
        struct stz_code adjacent_code = {"adjacent", .module = load.module, .offset = 0x20,
                                         .size = 0x10};
        expect_success(stz_writer_add_code(vm->writer, &adjacent_code, &(stz_id){0}));
        expect_success(stz_writer_add_load(vm->writer, &load));
        add_sample_at(vm, load.address + adjacent_code.size);
    }
    vm_run_query(vm, (struct stz_query){0});
    assert_table(vm, BY(FUNCTION), "/new/x.so+0x30 1 1; /old/x.so+0x30 1 1; y.so+0x30 1 1");
}

TEST(synthetic_addresses_are_not_displayed)
{
    for (uint32_t flag = STZ_PROCESS_MADE_UP_ADDRESSES; flag <= STZ_PROCESS_SOME_MADE_UP; flag++) {
        STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
        expect_success(
            stz_writer_add_process(vm->writer, &(struct stz_process){.flags = flag}, &vm->process));
        vm_add_load(vm, STZ_LOAD_CODE, vm_compile_frame(vm, "f").id, STZ_MADE_UP_START,
                    VM_CODE_SIZE);
        add_sample_at(vm, STZ_MADE_UP_START + 1);
        add_sample_at(vm, STZ_MADE_UP_START + VM_CODE_SIZE);
        add_sample_at(vm, 0x77);
        vm_run_query(vm, (struct stz_query){0});
        assert_table(vm, BY(ADDRESS),
                     flag == STZ_PROCESS_SOME_MADE_UP ? "[unknown] 1 1; [unknown]+0x77 1 1; f 1 1"
                                                      : "[unknown] 2 2; f 1 1");
    }
}

/* Renames thread 7 to `name`, then adds `samples` samples of it. */
static void add_named_thread_samples(struct vm *vm, const char *name, size_t samples)
{
    struct stz_sample sample = vm_make_sample(vm, "f");
    sample.context.thread = 7;
    expect_success(stz_writer_add_name(
        vm->writer, &(struct stz_name){STZ_NAME_THREAD, .process = vm->process, .number = 7,
                                       .text = name, .time = vm->now}));
    for (; samples > 0; samples--)
        vm_add_sample(vm, sample);
}

TEST(renamed_thread_has_filterable_row_for_each_name)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    add_named_thread_samples(vm, "a", 1);
    add_named_thread_samples(vm, "unseen", 0);
    add_named_thread_samples(vm, "b", 2);
    add_named_thread_samples(vm, "", 4);
    add_named_thread_samples(vm, "a", 8);
    vm_run_query(vm, (struct stz_query){0});
    assert_table(vm, BY(THREAD), "a (7) 9 9; thread 7 4 4; b (7) 2 2");
    assert_int_equal(vm_run_query(vm, (struct stz_query){.threads = FILTER("a (7)")}), 9);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.threads = FILTER("b")}), 2);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.threads = FILTER("thread 7")}), 4);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.threads = FILTER("7")}), 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_functions_share_one_row),
        cmocka_unit_test(duplicate_names_get_source_or_module_suffix),
        cmocka_unit_test(duplicate_names_without_source_get_unused_number),
        cmocka_unit_test(code_without_function_is_distinct_from_same_named_function),
        cmocka_unit_test(unsymbolized_address_shows_module_and_offset),
        cmocka_unit_test(synthetic_addresses_are_not_displayed),
        cmocka_unit_test(renamed_thread_has_filterable_row_for_each_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
