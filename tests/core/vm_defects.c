/*
 * Regression tests for defects of the Dart VM's profiler, from which the analysis descends. Those
 * that concern the sample buffers have more tests in tests/buffers.
 */
#include "tests/core/fake_vm.h"

static const struct stz_query no_filters;

TEST(reused_address_resolves_to_code_at_sample_time)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    struct stz_sample sample = vm_make_sample(vm, "old");
    uint64_t address = vm_compile_frame(vm, "old").address;
    vm_add_load(vm, STZ_LOAD_CODE_HEAP, 0, address, VM_CODE_SIZE);
    vm_add_samples(vm, "old", 3);
    vm_add_load(vm, STZ_UNLOAD_CODE, 0, address, VM_CODE_SIZE);
    vm_add_sample(vm, sample);
    vm_add_load(vm, STZ_LOAD_CODE, vm_compile_frame(vm, "new").id, address, VM_CODE_SIZE);
    vm_add_sample(vm, sample);
    vm_add_sample(vm, sample);
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(FUNCTION), "old 3 3; new 2 2; <unknown Dart function> 1 1");
}

TEST(only_the_innermost_inlined_function_is_exclusive)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    struct stz_sample sample = vm_make_sample(vm, "inner in middle in *outer");
    sample.context.flags = STZ_SAMPLE_ALLOCATION;
    sample.allocation_size = 8;
    vm_add_sample(vm, sample);
    vm_run_query(vm, no_filters);
    assert_both_walks(vm, EXCLUSIVE_FUNCTION,
                      "inner | x1 b8 e8 > middle | x0 b8 e0 > outer | x0 b8 e0");
}

TEST(equal_stacks_share_nodes_regardless_of_previous_sample)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "f > main", 2);
    vm_add_samples(vm, "*g", 1);
    vm_add_samples(vm, "f > main", 1);
    vm_run_query(vm, no_filters);
    struct stz_trie_options options = make_trie_options(INCLUSIVE_FUNCTION);
    options.transitions = true;
    assert_walk_with(vm, options, "[Unoptimized Code] | n3 s2 > main | n3 > f | n3");
}

static void add_tagged_sample(struct vm *vm, const char *stack, uint64_t tag, uint32_t flags)
{
    struct stz_sample sample = vm_make_sample(vm, stack);
    sample.context.vm_tag = tag;
    sample.context.flags = flags;
    vm_add_sample(vm, sample);
}

TEST(self_sums_to_the_selection_where_exclusive_ticks_do_not)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    add_tagged_sample(vm, "allocates", TAG_ALLOCATE_OBJECT,
                      STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_ALLOCATION);
    add_tagged_sample(vm, "stays", TAG_GC, 0);
    add_tagged_sample(vm, "waits", TAG_IDLE, STZ_SAMPLE_EXIT_FRAME);
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(FUNCTION), "DRT_AllocateObject 1 1; stays 1 1; waits 1 1; allocates 0 1");
    assert_table(vm, BY(FUNCTION, .vm_ticks = true),
                 "DRT_AllocateObject 1 1; GCNewSpace 1 1; allocates 1 1; stays 1 1; waits 0 1");
}

TEST(tag_order_applies_in_both_modes_and_to_tag_0)
{
    for (uint32_t mode = 0; mode <= STZ_SOURCE_VM_MODE; mode++) {
        STZ_AUTO(vm) *vm = vm_create((struct vm_options){.source_flags = mode});
        struct stz_trie_options options = make_trie_options(INCLUSIVE_FUNCTION);
        options.tags = STZ_TAGS_VM;
        add_tagged_sample(vm, "f", 0, 0);
        add_tagged_sample(vm, "f", TAG_GC, STZ_SAMPLE_EXIT_FRAME);
        vm_run_query(vm, (struct stz_query){.vm_tags = FILTER("0")});
        assert_walk_with(vm, options, "[No tag] > f");
        vm_run_query(vm, (struct stz_query){.vm_tags = FILTER("GCNewSpace")});
        assert_walk_with(vm, options, mode ? "GCNewSpace > f" : "GCNewSpace > f > GCNewSpace");
    }
}

TEST(anonymous_ranges_merge_and_named_ranges_do_not)
{
    enum { SIZE = 0x10 };
    const char *names[] = {NULL, NULL, "left", "right"};
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    for (uint64_t i = 0, pc = SIZE; i < STZ_COUNT_OF(names); i++, pc += SIZE) {
        stz_id code;
        expect_success(
            stz_writer_add_code(vm->writer, &(struct stz_code){names[i], .size = SIZE}, &code));
        vm_add_load(vm, STZ_LOAD_CODE, code, pc, SIZE);
        vm_add_load(vm, STZ_LOAD_CODE, 1, pc + 1, 1); /* anonymous, and clipped to an empty range */
        vm_add_sample(vm, (struct stz_sample){{vm->process}, .pcs = &pc, .depth = 1});
    }
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(CODE, .vm_ticks = true), "[Native] [10, 30) 2 2; left 1 1; right 1 1");
}

TEST(ties_do_not_depend_on_the_order_of_samples)
{
    for (int first = 0; first < 3; first++) {
        STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
        for (int i = 0; i < 3; i++)
            vm_add_samples(vm, stz_pool_format_string(&vm->pool, "%c", 'a' + (first + i) % 3), 1);
        vm_run_query(vm, no_filters);
        for (enum trie_kind kind = INCLUSIVE_FUNCTION; kind <= EXCLUSIVE_CODE; kind++)
            assert_walk(vm, kind, "a | s3");
        assert_table(vm, BY(FUNCTION), "a 1 1; b 1 1; c 1 1");
    }
}

TEST(leaf_that_is_not_executing_is_still_counted)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){.source_flags = STZ_SOURCE_VM_MODE});
    add_tagged_sample(vm, "f > main", TAG_GC, STZ_SAMPLE_EXIT_FRAME);
    vm_run_query(vm, no_filters);
    for (enum trie_kind kind = EXCLUSIVE_FUNCTION; kind <= EXCLUSIVE_CODE; kind++)
        assert_both_walks(vm, kind, "f | n1 i1 x0 > main | n1");
}

TEST(corrupted_record_is_counted_as_lost)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    struct stz_sample sample =
        vm_make_sample(vm, "a > b > c > d > e > f > g > h > i > j > k > l > m > n > o > p");
    vm_add_sample(vm, sample);
    vm_add_samples(vm, "intact", 1);
    uint64_t *root = memmem(vm->memory, stz_buffer_size(&vm->buffer_options),
                            &sample.pcs[sample.depth - 1], sizeof *root);
    assert_non_null(root);
    *root = 0;
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(FUNCTION), "intact 1 1");
    const struct stz_note *note = &stz_reader_catalog(vm->reader)->notes.rows[1];
    assert_true(note->kind == STZ_NOTE_LOST_SAMPLES && note->count == 1);
}

TEST(return_address_at_code_end_resolves_to_caller)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    uint64_t end = vm_compile_frame(vm, "caller").address + VM_CODE_SIZE;
    assert_int_equal(vm_compile_frame(vm, "next").address, end);
    vm_add_sample(vm,
                  (struct stz_sample){{vm->process}, .pcs = (uint64_t[]){end, end}, .depth = 2});
    vm_run_query(vm, no_filters);
    assert_both_walks(vm, EXCLUSIVE_CODE, "next > caller");
}

TEST(repeated_pcs_are_recursion)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    uint64_t pc = vm_compile_frame(vm, "f").address + 1;
    vm_add_sample(vm,
                  (struct stz_sample){{vm->process}, .pcs = (uint64_t[]){pc, pc, pc}, .depth = 3});
    vm_run_query(vm, no_filters);
    assert_walk(vm, EXCLUSIVE_CODE, "f > f > f");
}

TEST(native_allocations_are_read_from_their_own_buffer)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){.buffer = STZ_BUFFER_ALLOCATION});
    struct stz_sample sample = vm_make_sample(vm, "dart::malloc");
    sample.context = (struct stz_context){vm->process, .flags = STZ_SAMPLE_ALLOCATION};
    for (sample.allocation_serial = 1; sample.allocation_serial <= 3; sample.allocation_serial++) {
        sample.allocation_size = 10 * sample.allocation_serial;
        vm_add_sample(vm, sample);
    }
    vm_run_query(vm, (struct stz_query){.live = true});
    assert_walk(vm, EXCLUSIVE_CODE, "dart::malloc | n3 b60 e60");
}

TEST(windows_are_closed_and_may_be_one_sided)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "f", 10);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.has_from = true, .has_to = true, 4, 4}),
                     1);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.has_from = true, .has_to = true, -1, 4}),
                     5);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.has_from = true, .from = 7}), 3);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.has_to = true, .to = 1}), 2);
}

TEST(allocation_flag_applies_to_class_0)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    add_tagged_sample(vm, "allocates", TAG_DART, STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_ALLOCATION);
    vm_add_samples(vm, "computes", 2);
    assert_int_equal(vm_run_query(vm, (struct stz_query){.classes = FILTER("0")}), 1);
    assert_walk(vm, EXCLUSIVE_FUNCTION, "allocates | x1");
}

TEST(tries_are_built_on_demand_and_without_recursion)
{
    enum { WIDTH = 100000 };
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    uint64_t *pcs;
    expect_success(STZ_NEW(&vm->pool, pcs, STZ_MAX_STACK_DEPTH));
    expect_success(stz_writer_add_sample(
        vm->writer, &(struct stz_sample){.pcs = pcs, .depth = STZ_MAX_STACK_DEPTH}));
    for (uint64_t pc = 1; pc <= WIDTH; pc++)
        expect_success(
            stz_writer_add_sample(vm->writer, &(struct stz_sample){.pcs = &pc, .depth = 1}));
    vm_run_query(vm, no_filters);
    for (enum trie_kind kind = INCLUSIVE_FUNCTION; kind <= EXCLUSIVE_CODE; kind++) {
        STZ_AUTO(stz_trie) *trie = NULL;
        struct stz_trie_options options = make_trie_options(kind);
        expect_success(stz_trie_create(vm->profile, &options, &trie));
        assert_null(stz_node_child(stz_trie_root(trie), 0));
        size_t count = 0;
        for (const struct stz_node *node = stz_trie_root(trie); node; count++)
            expect_success(stz_trie_step(trie, false, &node));
        assert_int_equal(count, 1 + STZ_MAX_STACK_DEPTH + WIDTH);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reused_address_resolves_to_code_at_sample_time),
        cmocka_unit_test(only_the_innermost_inlined_function_is_exclusive),
        cmocka_unit_test(equal_stacks_share_nodes_regardless_of_previous_sample),
        cmocka_unit_test(self_sums_to_the_selection_where_exclusive_ticks_do_not),
        cmocka_unit_test(tag_order_applies_in_both_modes_and_to_tag_0),
        cmocka_unit_test(anonymous_ranges_merge_and_named_ranges_do_not),
        cmocka_unit_test(ties_do_not_depend_on_the_order_of_samples),
        cmocka_unit_test(leaf_that_is_not_executing_is_still_counted),
        cmocka_unit_test(corrupted_record_is_counted_as_lost),
        cmocka_unit_test(return_address_at_code_end_resolves_to_caller),
        cmocka_unit_test(repeated_pcs_are_recursion),
        cmocka_unit_test(native_allocations_are_read_from_their_own_buffer),
        cmocka_unit_test(windows_are_closed_and_may_be_one_sided),
        cmocka_unit_test(allocation_flag_applies_to_class_0),
        cmocka_unit_test(tries_are_built_on_demand_and_without_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
