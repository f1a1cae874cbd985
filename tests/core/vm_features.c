/* Tests of behavior that the Dart VM's profiler had but did not test. */
#include "tests/core/fake_vm.h"

#include <sampletrie/stacks.h>

static const struct stz_query no_filters;

/* A nop, the prologue, a nop, pop fp, ret. */
static const uint8_t x86_64_code[] = {0x90, 0x55, 0x48, 0x89, 0xe5, 0x90, 0x5d, 0xc3};
static const uint8_t ia32_code[] = {0x90, 0x55, 0x89, 0xe5, 0x90, 0x5d, 0xc3};

struct leaf {
    uint32_t architecture, code_flags, sample_flags;
    uint64_t offset;
    size_t saved_words;
    bool is_marker_in_leaf, is_stack_word_data;
};

/* Each saved register points into a function that is named after the register. */
static void assert_caller(struct leaf leaf, const char *walk)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){leaf.architecture});
    struct vm_code code = vm_install_code(
        vm, (struct stz_code){"leaf", .kind = STZ_CODE_STUB, .flags = leaf.code_flags});
    struct stz_x86_code bytes = {leaf.architecture, x86_64_code, sizeof x86_64_code, 1};
    if (leaf.architecture == STZ_ARCH_IA32)
        bytes = (struct stz_x86_code){leaf.architecture, ia32_code, sizeof ia32_code, 1};
    if (leaf.architecture >= STZ_ARCH_ARM)
        expect_success(stz_writer_add_frameless(
            vm->writer, &(struct stz_frameless){code.id, 0, 0, 4, STZ_IN_LINK_REGISTER}));
    else
        expect_success(stz_writer_derive_frameless(vm->writer, code.id, &bytes));

    const uint64_t *return_addresses =
        vm_make_sample(vm, "unused > word0 > word1 > marker > lr > main").pcs;
    uint64_t words[] = {leaf.is_stack_word_data ? 42 : return_addresses[1], return_addresses[2]};
    vm_add_sample(vm,
                  (struct stz_sample){
                      {vm->process, .flags = leaf.sample_flags},
                      .pcs = (uint64_t[]){code.address + leaf.offset, return_addresses[5]},
                      .pc_kinds = (uint8_t[]){STZ_PC_EXACT, STZ_PC_RETURN},
                      .depth = 2,
                      .stack_words = words,
                      .stack_word_count = leaf.saved_words,
                      .pc_marker = leaf.is_marker_in_leaf ? code.address + 1 : return_addresses[3],
                      .link_register = return_addresses[4] + (leaf.architecture == STZ_ARCH_ARM)});
    vm_run_query(vm, no_filters);
    assert_both_walks(vm, EXCLUSIVE_FUNCTION, walk);
    vm_run_query(vm, (struct stz_query){.no_fixup = true});
    assert_walk(vm, EXCLUSIVE_FUNCTION, "leaf > main");
}

TEST(x86_caller_is_recovered_from_stack_words)
{
    for (uint32_t x86 = STZ_ARCH_X86_64; x86 <= STZ_ARCH_IA32; x86++) {
        uint64_t body = x86 == STZ_ARCH_IA32 ? 4 : 5;
        assert_caller((struct leaf){x86, .offset = 0, 2}, "leaf > word0 > main");
        assert_caller((struct leaf){x86, .offset = 1, 2}, "leaf > word0 > main");
        assert_caller((struct leaf){x86, .offset = 2, 2}, "leaf > word1 > main");
        assert_caller((struct leaf){x86, .offset = body, 2}, "leaf > main");
        assert_caller((struct leaf){x86, .offset = body + 1, 2}, "leaf > main");
        assert_caller((struct leaf){x86, .offset = body + 2, 2}, "leaf > word0 > main");
        assert_caller((struct leaf){x86, .offset = 2, 1}, "leaf > main");
    }
}

TEST(arm_caller_is_recovered_from_link_register)
{
    for (uint32_t arm = STZ_ARCH_ARM; arm <= STZ_ARCH_ARM64; arm++) {
        assert_caller((struct leaf){arm, .offset = 0, 2}, "leaf > lr > main");
        assert_caller((struct leaf){arm, .offset = 4, 2}, "leaf > main");
    }
}

TEST(pc_marker_is_fallback_unless_stack_word_was_rejected)
{
    enum { X86 = STZ_ARCH_X86_64, KEEPS = STZ_CODE_KEEPS_PC_MARKER };
    assert_caller((struct leaf){X86, KEEPS, .offset = 5, 2}, "leaf > marker > main");
    assert_caller((struct leaf){X86, KEEPS, .offset = 5, 2, .is_marker_in_leaf = true},
                  "leaf > main");
    assert_caller((struct leaf){X86, KEEPS, .offset = 0, 2, .is_stack_word_data = true},
                  "leaf > main");
}

TEST(exit_frames_and_unwound_stacks_skip_caller_recovery)
{
    assert_caller((struct leaf){STZ_ARCH_X86_64, 0, STZ_SAMPLE_EXIT_FRAME, 0, 2}, "leaf > main");
    assert_caller((struct leaf){STZ_ARCH_X86_64, 0, STZ_SAMPLE_UNWOUND, 0, 2}, "leaf > main");
}

TEST(recovered_caller_resolves_at_sample_time)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){STZ_ARCH_X86_64});
    struct vm_code leaf = vm_install_code(
        vm, (struct stz_code){"leaf", .kind = STZ_CODE_STUB, .flags = STZ_CODE_KEEPS_PC_MARKER});
    struct vm_code old = vm_compile_frame(vm, "old"), new = vm_compile_frame(vm, "new");
    struct stz_sample sample = {
        {vm->process}, .pcs = &leaf.address, .depth = 1, .pc_marker = old.address + VM_CALL_END};
    vm_add_sample(vm, sample);
    vm_add_load(vm, STZ_LOAD_CODE, new.id, old.address, VM_CODE_SIZE);
    vm_add_sample(vm, sample);
    vm_add_sample(vm, sample);
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(FUNCTION), "leaf 3 3; new 0 2; old 0 1");
}

TEST(collected_code_has_one_function_and_one_code_per_pc)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_load(vm, STZ_LOAD_CODE_HEAP, 0, 0x100, 0x100);
    for (uint64_t pc = 0x1fe; pc <= 0x200; pc++)
        vm_add_sample(vm, (struct stz_sample){{vm->process}, .pcs = &pc, .depth = 1});
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(CODE),
                 "[Collected] [1fe, 1ff) 1 1; [Collected] [1ff, 200) 1 1; [unknown]+0x200 1 1");
    assert_table(vm, BY(FUNCTION), "<unknown Dart function> 2 2; [unknown]+0x200 1 1");
}

TEST(stack_over_depth_limit_has_truncated_root)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    const char *retained_stack = "leaf";
    for (size_t depth = 1; depth < VM_MAX_DEPTH; depth++)
        retained_stack = stz_pool_format_string(&vm->pool, "%s > f", retained_stack);
    vm_add_samples(vm, stz_pool_format_string(&vm->pool, "%s > main", retained_stack), 2);
    vm_run_query(vm, no_filters);
    const char *walk =
        stz_pool_format_string(&vm->pool, "%s > [Truncated] | n2 i2 x0", retained_stack);
    assert_both_walks(vm, EXCLUSIVE_CODE, walk);
    assert_both_walks(vm, EXCLUSIVE_FUNCTION, walk);
}

static void assert_tags(struct vm *vm, enum stz_tag_order order, const char *prefix)
{
    for (enum trie_kind kind = INCLUSIVE_FUNCTION; kind <= EXCLUSIVE_CODE; kind++) {
        struct stz_trie_options options = make_trie_options(kind);
        options.tags = order;
        assert_walk_with(
            vm, options,
            stz_pool_format_string(&vm->pool, "%s%s", prefix,
                                   kind < EXCLUSIVE_FUNCTION ? "main > f" : "f > main"));
    }
}

TEST(tag_nodes_follow_root_in_requested_order)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){.source_flags = STZ_SOURCE_VM_MODE});
    vm_add_name(vm, STZ_NAME_VM_TAG, TAG_ENTRY, "File_Read", STZ_TAG_NATIVE_ENTRY);
    struct stz_sample sample = vm_make_sample(vm, "f > main");
    sample.context.flags = STZ_SAMPLE_EXIT_FRAME;
    for (sample.context.vm_tag = TAG_GC; sample.context.vm_tag <= TAG_ENTRY;
         sample.context.vm_tag++)
        vm_add_sample(vm, sample);
    vm_run_query(vm, (struct stz_query){.vm_tags = FILTER("GCNewSpace")});
    assert_tags(vm, STZ_TAGS_NONE, "");
    assert_tags(vm, STZ_TAGS_USER, "Default | n1 i0 x0 > ");
    assert_tags(vm, STZ_TAGS_USER_VM, "Default > GCNewSpace | n1 i0 x0 > ");
    assert_tags(vm, STZ_TAGS_VM, "GCNewSpace > ");
    assert_tags(vm, STZ_TAGS_VM_USER, "GCNewSpace > Default > ");
    vm_run_query(vm, (struct stz_query){.vm_tags = FILTER("DRT_AllocateObject")});
    assert_tags(vm, STZ_TAGS_USER_VM, "Default > Runtime > DRT_AllocateObject > ");
    vm_run_query(vm, (struct stz_query){.vm_tags = FILTER("File_Read")});
    assert_tags(vm, STZ_TAGS_VM_USER, "Native > File_Read > Default > ");
}

TEST(recursion_makes_separate_nodes_and_ticks_once)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "f > g > f > f > main", 2);
    vm_run_query(vm, no_filters);
    for (enum trie_kind kind = EXCLUSIVE_FUNCTION; kind <= EXCLUSIVE_CODE; kind++)
        assert_both_walks(vm, kind, "f | n2 i2 x2 > g | n2 i2 x0 > f | n2 i2 x2 > f | n2 > main");
}

/* Above the leaf f, both stacks reach one location: one continues with f, the other with g. */
TEST(bottom_up_trie_separates_inline_frames_of_one_location)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "~h > f in g", 1);
    vm_add_samples(vm, "f > f in g", 2);
    vm_run_query(vm, no_filters);
    assert_walk(vm, EXCLUSIVE_FUNCTION, "f | n3 > f | n2 s2 > g | n2");
}

TEST(invisible_functions_keep_markers_and_code_nodes)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "~inner in middle in *~outer > main", 1);
    vm_run_query(vm, no_filters);
    struct stz_trie_options marked = make_trie_options(INCLUSIVE_FUNCTION);
    marked.transitions = true;
    assert_walk_with(
        vm, marked,
        "[Unoptimized Code] > main > [Optimized Code] > [Inline Start] > middle > [Inline End]");
    assert_both_walks(vm, EXCLUSIVE_FUNCTION, "middle | i1 x0 > main");
    assert_both_walks(vm, EXCLUSIVE_CODE, "*outer | i1 x1 > main");
    assert_table(vm, BY(FUNCTION), "middle 1 1; main 0 1");
    vm_run_query(vm, (struct stz_query){.show_invisible = true});
    assert_both_walks(vm, EXCLUSIVE_FUNCTION, "inner | x1 > middle > outer > main");
}

TEST(sample_without_visible_frames_counts_as_no_stack)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "~hidden", 1);
    vm_add_samples(vm, "", 2);
    assert_int_equal(vm_run_query(vm, no_filters), 3);
    assert_table(vm, BY(FUNCTION), "[No stack] 3 3");
}

TEST(walker_visits_siblings_by_descending_weight)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    STZ_AUTO(stz_walker) *walker = NULL;
    vm_add_samples(vm, "light", 1);
    vm_add_samples(vm, "heavy", 2);
    vm_run_query(vm, no_filters);
    expect_success(stz_walker_create(vm->profile, &walker));
    const struct stz_step *step = stz_walker_current(walker);
    bool moved;
    expect_success(stz_walker_down(walker, &moved));
    assert_false(moved || stz_walker_next_sibling(walker) || step->name || step->token);
    assert_true(step->node_ticks == -1 && step->inclusive_ticks == -1 &&
                step->exclusive_bytes == -1);

    expect_success(stz_walker_reset(walker, NULL));
    assert_string_equal(step->name, "Root");
    assert_true(step->node_ticks == 3 && step->inclusive_ticks == 0 && step->exclusive_ticks == 0);
    assert_false(stz_walker_next_sibling(walker));
    expect_success(stz_walker_down(walker, &moved));
    assert_true(moved && strings_equal(step->name, "heavy") && step->sibling_count == 2);
    assert_true(stz_walker_next_sibling(walker));
    assert_false(stz_walker_next_sibling(walker));
    assert_true(strings_equal(step->name, "light") && step->sibling_count == 2 &&
                step->node_ticks == 1);
}

TEST(only_a_function_with_one_position_has_a_token)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "[Stub] S > f \"a\" > main \"f\"", 2);
    vm_add_samples(vm, "f \"b\" > main \"f\"", 1);
    vm_run_query(vm, no_filters);
    assert_walk(vm, EXCLUSIVE_FUNCTION, "[Stub] S | - > f | - > main | \"f\"");
    assert_walk(vm, EXCLUSIVE_CODE, "[Stub] S | - > f | - > main | -");
}

TEST(ticks_are_counted_at_each_recorded_pc)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    vm_add_samples(vm, "f > f > f > main", 2);
    vm_add_samples(vm, "main", 1);
    vm_run_query(vm, no_filters);
    assert_table(vm, BY(ADDRESS, .vm_ticks = true),
                 "f+0xf 2 2; main+0xf 1 1; f+0x10 0 2; main+0x10 0 2");
}

TEST(stacks_distinguish_addresses_on_one_line)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){0});
    uint64_t start = vm_compile_frame(vm, "f").address;
    for (uint64_t pc = start; pc < start + 2; pc++)
        vm_add_sample(vm, (struct stz_sample){{vm->process}, .pcs = &pc, .depth = 1});
    vm_run_query(vm, no_filters);
    STZ_AUTO(stz_stacks) *stacks = NULL;
    const struct stz_location *locations;
    expect_success(stz_stacks_create(vm->profile, NULL, &stacks));
    assert_int_equal(stz_stacks_locations(stacks, &locations), 2);
    assert_int_equal(locations[0].address, start);
    assert_int_equal(locations[1].address, start + 1);
}

/* A free is a record, and an allocation that reuses the address has a new serial number. */
TEST(reallocated_address_is_live_once)
{
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){.buffer = STZ_BUFFER_ALLOCATION});
    const char *callers[] = {"first", "second"};
    for (uint64_t serial = 1; serial <= 2; serial++) {
        struct stz_sample sample = vm_make_sample(vm, callers[serial - 1]);
        sample.context.flags = STZ_SAMPLE_ALLOCATION;
        sample.allocation_address = 0x5000;
        sample.allocation_size = 100 * serial;
        sample.allocation_serial = serial;
        vm_add_sample(vm, sample);
        if (serial == 1)
            assert_true(stz_buffer_add_free(vm->buffer,
                                            &(struct stz_free){vm->process, vm->now++, 1}, NULL));
    }
    assert_int_equal(vm_run_query(vm, (struct stz_query){.live = true}), 1);
    assert_walk(vm, EXCLUSIVE_FUNCTION, "second | b200 e200");
    assert_int_equal(vm_run_query(vm, (struct stz_query){.live = true, .has_to = true, .to = 0}),
                     1);
    assert_walk(vm, EXCLUSIVE_FUNCTION, "first | b100 e100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_caller_is_recovered_from_stack_words),
        cmocka_unit_test(arm_caller_is_recovered_from_link_register),
        cmocka_unit_test(pc_marker_is_fallback_unless_stack_word_was_rejected),
        cmocka_unit_test(exit_frames_and_unwound_stacks_skip_caller_recovery),
        cmocka_unit_test(recovered_caller_resolves_at_sample_time),
        cmocka_unit_test(collected_code_has_one_function_and_one_code_per_pc),
        cmocka_unit_test(stack_over_depth_limit_has_truncated_root),
        cmocka_unit_test(tag_nodes_follow_root_in_requested_order),
        cmocka_unit_test(recursion_makes_separate_nodes_and_ticks_once),
        cmocka_unit_test(bottom_up_trie_separates_inline_frames_of_one_location),
        cmocka_unit_test(invisible_functions_keep_markers_and_code_nodes),
        cmocka_unit_test(sample_without_visible_frames_counts_as_no_stack),
        cmocka_unit_test(walker_visits_siblings_by_descending_weight),
        cmocka_unit_test(only_a_function_with_one_position_has_a_token),
        cmocka_unit_test(ticks_are_counted_at_each_recorded_pc),
        cmocka_unit_test(stacks_distinguish_addresses_on_one_line),
        cmocka_unit_test(reallocated_address_is_live_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
