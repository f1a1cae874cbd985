/*
 * Scenarios of the Dart VM's profiler tests of 2017. They keep the VM's test names, so that each
 * can be compared with its original. Those of the ring buffer alone are in tests/buffers.
 */
#include "tests/core/fake_vm.h"

#define RUNTIME_ENTRY "DRT_AllocateObject"
#define STUB "[Stub] Allocate A"

enum { TRACED_CLASS = 7, OTHER_CLASS, LATER_WINDOW = 16000 };

static struct vm *create_tracing_vm(void)
{
    struct vm *vm = vm_create((struct vm_options){STZ_ARCH_X86_64});
    vm_add_name(vm, STZ_NAME_CLASS, TRACED_CLASS, "A", 0);
    stz_buffer_trace_class(vm->buffer, TRACED_CLASS, true);
    return vm;
}

static struct stz_sample make_allocation_sample(struct vm *vm, const char *stack)
{
    struct stz_sample sample = vm_make_sample(vm, stack);
    sample.context.flags = STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_ALLOCATION;
    sample.context.vm_tag = TAG_ALLOCATE_OBJECT;
    sample.context.class_id = TRACED_CLASS;
    return sample;
}

static bool is_outside_vm(void *context, const struct stz_sample *sample)
{
    (void)context;
    return sample->context.vm_tag != TAG_VM;
}

/* Applies the VM tests' allocation filter, after adding one sample that fails each condition. */
static uint64_t query_allocations(struct vm *vm, struct stz_query query)
{
    if (!vm->reader) {
        struct stz_sample dropped[4];
        for (size_t i = 0; i < STZ_COUNT_OF(dropped); i++)
            dropped[i] = make_allocation_sample(vm, "dropped");
        dropped[0].context.flags = 0;
        dropped[1].context.class_id = OTHER_CLASS;
        dropped[2].context.task = TASK_COMPILER;
        dropped[3].context.vm_tag = TAG_VM;
        for (size_t i = 0; i < STZ_COUNT_OF(dropped); i++)
            vm_add_sample(vm, dropped[i]);
    }
    query.classes = FILTER("A");
    query.tasks = FILTER("mutator");
    query.predicate = is_outside_vm;
    return vm_run_query(vm, query);
}

/* Returns a VM whose profile has `count` allocations at `stack`. */
static struct vm *profile_allocations(const char *stack, uint64_t count)
{
    struct vm *vm = create_tracing_vm();
    struct stz_sample sample = make_allocation_sample(vm, stack);
    for (uint64_t i = 0; i < count; i++)
        vm_add_sample(vm, sample);
    assert_int_equal(query_allocations(vm, (struct stz_query){0}), count);
    return vm;
}

static struct stz_query make_window_query(int64_t from, int64_t extent)
{
    return (struct stz_query){.has_from = true, .has_to = true, .from = from, .to = from + extent};
}

TEST(TrivialRecordAllocation)
{
    STZ_AUTO(vm) *vm = create_tracing_vm();
    int64_t before = vm->now = 1000;
    vm_add_sample(vm, make_allocation_sample(vm, STUB " > B.boo > main"));
    assert_int_equal(query_allocations(vm, make_window_query(before, vm->now - before)), 1);
    assert_both_walks(vm, EXCLUSIVE_CODE, RUNTIME_ENTRY " > " STUB " > B.boo > main");
    assert_both_walks(vm, EXCLUSIVE_FUNCTION, RUNTIME_ENTRY " > " STUB " > B.boo > main");
    assert_int_equal(query_allocations(vm, make_window_query(before + 1, LATER_WINDOW)), 0);
}

/* One program, run once for each step, and the count of samples after each. */
struct toggle_case {
    const char *entry, *stack;
    const char *steps; /* + traced, - not; c clears the profile, and allocates another class */
    const char *counts;
};

static void run_toggle_step(struct vm *vm, const struct toggle_case *test, char step)
{
    struct stz_sample sample = make_allocation_sample(vm, test->stack);
    sample.context.vm_tag = TAG_ENTRY;
    if (step == 'c') {
        vm_clear_buffer(vm);
        sample.context.class_id = OTHER_CLASS;
    }
    stz_buffer_trace_class(vm->buffer, TRACED_CLASS, step != '-');
    if (stz_buffer_traces_class(vm->buffer, sample.context.class_id))
        vm_add_sample(vm, sample);
}

static void assert_toggle_case(struct toggle_case test)
{
    for (size_t last = 0; test.steps[last]; last++) {
        STZ_AUTO(vm) *vm = create_tracing_vm();
        vm_add_name(vm, STZ_NAME_VM_TAG, TAG_ENTRY, test.entry,
                    strstr(test.entry, "DRT_") ? STZ_TAG_RUNTIME_ENTRY : STZ_TAG_NATIVE_ENTRY);
        for (size_t step = 0; step <= last; step++)
            run_toggle_step(vm, &test, test.steps[step]);
        uint64_t count = query_allocations(vm, (struct stz_query){0});
        assert_int_equal(count, test.counts[last] - '0');
        const char *walk =
            count ? stz_pool_format_string(&vm->pool, "%s > %s", test.entry, test.stack) : "";
        assert_both_walks(vm, EXCLUSIVE_CODE, walk);
        assert_both_walks(vm, EXCLUSIVE_FUNCTION, walk);
    }
}

TEST(ToggleRecordAllocation)
{
    assert_toggle_case((struct toggle_case){RUNTIME_ENTRY, STUB " > B.boo > main", "-+-", "011"});
}

TEST(IntrinsicAllocation)
{
    assert_toggle_case(
        (struct toggle_case){"Double_add", "_Double._add > _Double.+ > foo", "-+-", "011"});
}

TEST(ArrayAllocation)
{
    const char *stack = "[Stub] AllocateArray > new _List > new List._internal > foo";
    assert_toggle_case((struct toggle_case){"DRT_AllocateArray", stack, "-+-c", "0110"});
}

TEST(ContextAllocation)
{
    const char *stack = "[Stub] AllocateContext > foo";
    assert_toggle_case((struct toggle_case){"DRT_AllocateContext", stack, "-+-", "011"});
}

TEST(ClosureAllocation)
{
    assert_toggle_case(
        (struct toggle_case){RUNTIME_ENTRY, "[Stub] Allocate _Closure > foo", "+-", "11"});
}

TEST(TypedArrayAllocation)
{
    const char *stack = "new Float32List > foo";
    assert_toggle_case((struct toggle_case){"TypedData_Float32Array_new", stack, "-+-+", "0112"});
}

TEST(StringAllocation)
{
    assert_toggle_case(
        (struct toggle_case){"String_concat", "_StringBase.+ > foo", "-+-+", "0112"});
}

TEST(StringInterpolation)
{
    const char *stack =
        "_OneByteString._allocate > _OneByteString._concatAll > _StringBase._interpolate > foo";
    assert_toggle_case((struct toggle_case){"OneByteString_allocate", stack, "-+-+", "0112"});
}

static void assert_ticks(enum trie_kind kind)
{
    STZ_AUTO(vm) *vm = profile_allocations(STUB " > B.boo > main", 3);
    assert_both_walks(vm, kind,
                      RUNTIME_ENTRY " | i3 x3 > " STUB " | x3 > B.boo | n3 i3 > main | n3 i3 x0");
}

TEST(CodeTicks)
{
    assert_ticks(EXCLUSIVE_CODE);
}

TEST(FunctionTicks)
{
    assert_ticks(EXCLUSIVE_FUNCTION);
}

static void assert_marked_walk(struct vm *vm, enum trie_kind kind, const char *walk)
{
    struct stz_trie_options options = make_trie_options(kind);
    options.transitions = true;
    assert_walk_with(vm, options, walk);
}

#define ALL_TICKS " | s1 n50000 i50000"

TEST(FunctionInline)
{
    STZ_AUTO(vm) *vm = profile_allocations(STUB " > B.choo in B.foo in *B.boo > mainA", 50000);
    assert_both_walks(vm, EXCLUSIVE_CODE,
                      RUNTIME_ENTRY " > " STUB " | x50000 > *B.boo" ALL_TICKS " > mainA" ALL_TICKS
                                    " x0");
    assert_both_walks(vm, EXCLUSIVE_FUNCTION,
                      RUNTIME_ENTRY " > " STUB " | x50000 > B.choo" ALL_TICKS " > B.foo" ALL_TICKS
                                    " x0 > B.boo" ALL_TICKS " x0 > mainA" ALL_TICKS " x0");
    assert_marked_walk(
        vm, EXCLUSIVE_CODE,
        RUNTIME_ENTRY
        " > " STUB
        " > [Unoptimized Code] > *B.boo > [Optimized Code] > mainA > [Unoptimized Code]");
    assert_marked_walk(
        vm, INCLUSIVE_CODE,
        "[Unoptimized Code] > mainA > [Optimized Code] > *B.boo > [Unoptimized Code] > " STUB
        " > " RUNTIME_ENTRY);
    assert_marked_walk(vm, EXCLUSIVE_FUNCTION,
                       RUNTIME_ENTRY
                       " > " STUB " > [Unoptimized Code] > [Inline End] > B.choo > B.foo > [Inline "
                       "Start] > B.boo > [Optimized Code] > mainA > [Unoptimized Code]");
    /* The VM omitted the first marker, because it kept the previous trie's state. */
    assert_marked_walk(vm, INCLUSIVE_FUNCTION,
                       "[Unoptimized Code] > mainA > [Optimized Code] > B.boo > [Inline Start] > "
                       "B.foo > B.choo > [Inline End] > [Unoptimized Code] > " STUB
                       " > " RUNTIME_ENTRY);
}

TEST(InliningIntervalBoundry)
{
    STZ_AUTO(vm) *vm = create_tracing_vm();
    struct stz_sample sample =
        make_allocation_sample(vm, STUB " > maybeAlloc > right in *a > mainAlloc > main");
    vm_add_inline_range(vm, vm_compile_frame(vm, "right in *a").id, "wrong in a", VM_CALL_END,
                        VM_CALL_END);
    ((uint64_t *)sample.pcs)[sample.depth - 1] = 0x778;
    vm_add_sample(vm, sample);
    assert_int_equal(query_allocations(vm, (struct stz_query){0}), 1);
    assert_both_walks(vm, EXCLUSIVE_FUNCTION,
                      RUNTIME_ENTRY " > " STUB
                                    " > maybeAlloc > right > a > mainAlloc > [unknown]+0x777");
}

#define CHAIN                                                                                      \
    STUB " > B.boo > orange > napkin > mayo > lemon > kindle > jeep > ice > haystack > granola > " \
         "fred > elephant > dog > cantaloupe > banana > apple > secondInit > init > go > main"

TEST(ChainedSamples)
{
    STZ_AUTO(vm) *vm = profile_allocations(CHAIN, 1);
    assert_walk(vm, EXCLUSIVE_CODE, RUNTIME_ENTRY " > " CHAIN);
}

static void assert_positions(const char *stack, const char *walk)
{
    STZ_AUTO(vm) *vm = profile_allocations(stack, 1);
    assert_walk(vm, EXCLUSIVE_FUNCTION, walk);
}

#define CALLER(name, token) " > " name " | n1 i1 x0 \"" token "\""
#define WALK_TO_BOO RUNTIME_ENTRY " > " STUB " | x1 > B.boo | n1 i1 \"A\""
#define BASIC_WALK WALK_TO_BOO CALLER("main", "boo")
#define WALK_TO_FOX WALK_TO_BOO CALLER("B.oats", "boo") CALLER("C.fox", "oats")
#define CALL_WALK WALK_TO_FOX CALLER("C.bacon", "fox") CALLER("main", "bacon")
#define OPERATOR_WALK                                                                              \
    WALK_TO_FOX CALLER("C.+", "fox") CALLER("C.bacon", "+") CALLER("main", "bacon")

TEST(BasicSourcePosition)
{
    assert_positions(STUB " > B.boo \"A\" > main \"boo\"", BASIC_WALK);
}

TEST(BasicSourcePositionOptimized)
{
    assert_positions(STUB " > B.boo \"A\" in *main \"boo\"", BASIC_WALK);
}

TEST(SourcePosition)
{
    assert_positions(
        STUB " > B.boo \"A\" > B.oats \"boo\" > C.fox \"oats\" > C.bacon \"fox\" > main \"bacon\"",
        CALL_WALK);
}

TEST(SourcePositionOptimized)
{
    assert_positions(
        STUB
        " > B.boo \"A\" in *B.oats \"boo\" > C.fox \"oats\" in *C.bacon \"fox\" > main \"bacon\"",
        CALL_WALK);
}

TEST(BinaryOperatorSourcePosition)
{
    assert_positions(STUB
                     " > B.boo \"A\" > B.oats \"boo\" > C.fox \"oats\" > C.+ \"fox\" > C.bacon "
                     "\"+\" > main \"bacon\"",
                     OPERATOR_WALK);
}

TEST(BinaryOperatorSourcePositionOptimized)
{
    assert_positions(STUB " > B.boo \"A\" in *B.oats \"boo\" > C.fox \"oats\" in C.+ \"fox\" in "
                          "*C.bacon \"+\" > main \"bacon\"",
                     OPERATOR_WALK);
}

/* Installs a code with one instruction at token position `number`; returns its address. */
static uint64_t add_instruction(struct vm *vm, const char *name, int32_t number,
                                const char *sentinel)
{
    struct stz_position position = {.token_position = number, .token = sentinel};
    expect_success(
        stz_writer_add_function(vm->writer, &(struct stz_function){name}, &position.function));
    struct vm_code code = vm_install_code(vm, (struct stz_code){.function = position.function});
    struct stz_interval interval = {code.id, .size = 1};
    expect_success(stz_writer_add_position(vm->writer, &position, &interval.position));
    expect_success(stz_writer_add_interval(vm->writer, &interval));
    return code.address;
}

TEST(GetSourceReport)
{
    STZ_AUTO(vm) *vm = create_tracing_vm();
    uint64_t work = add_instruction(vm, "doWork", 6, NULL);
    uint64_t flow = add_instruction(vm, "doWork", -7, "ControlFlow");
    uint64_t call = add_instruction(vm, "main", 39, NULL) + 1;
    uint64_t move = add_instruction(vm, "main", -4, "TempMove");
    const uint64_t stacks[][2] = {{work, call}, {work}, {flow, call}, {move}};
    for (size_t i = 0; i < STZ_COUNT_OF(stacks); i++)
        vm_add_sample(vm, (struct stz_sample){
                              {vm->process}, .pcs = stacks[i], .depth = stacks[i][1] ? 2 : 1});
    assert_int_equal(vm_run_query(vm, (struct stz_query){0}), 4);
    assert_table(
        vm, BY(POSITION, .vm_ticks = true),
        "doWork @6 2 2; doWork @-7 \"ControlFlow\" 1 1; main @-4 \"TempMove\" 1 1; main @39 0 2");
}

#define ALLOCATOR_CALLER " | b1024 e0 > "

TEST(NativeAllocation)
{
    enum { FREED_AT = 500 };
    STZ_AUTO(vm) *vm = vm_create((struct vm_options){.buffer = STZ_BUFFER_ALLOCATION});
    vm_install_code(vm, (struct stz_code){.kind = STZ_CODE_NATIVE});
    struct stz_sample sample = vm_make_sample(
        vm, "[hook] > dart::Dart_TestProfiler_NativeAllocation() > dart::TestCase::Run() "
            "> dart::TestCaseBase::RunTest() > dart::TestCaseBase::RunAll() > main");
    *(uint64_t *)sample.pcs = vm->codes[0].address + VM_CALL_END;
    sample.context = (struct stz_context){vm->process, .flags = STZ_SAMPLE_ALLOCATION};
    sample.allocation_size = 1024;
    sample.allocation_serial = 1;
    vm_add_sample(vm, sample);
    assert_true(
        stz_buffer_add_free(vm->buffer, &(struct stz_free){vm->process, FREED_AT, 1}, NULL));

    struct stz_query queries[] = {make_window_query(0, FREED_AT - 1),
                                  make_window_query(0, FREED_AT),
                                  make_window_query(FREED_AT, LATER_WINDOW)};
    for (size_t i = 0; i < STZ_COUNT_OF(queries); i++)
        queries[i].live = true;
    assert_int_equal(vm_run_query(vm, queries[0]), 1);
    for (enum trie_kind kind = EXCLUSIVE_FUNCTION; kind <= EXCLUSIVE_CODE; kind++)
        assert_both_walks(vm, kind,
                          "[Native] [10000, 10100) | b1024 e1024 > "
                          "dart::Dart_TestProfiler_NativeAllocation()" ALLOCATOR_CALLER
                          "dart::TestCase::Run()" ALLOCATOR_CALLER
                          "dart::TestCaseBase::RunTest()" ALLOCATOR_CALLER
                          "dart::TestCaseBase::RunAll()" ALLOCATOR_CALLER "main | b1024 e0");
    assert_int_equal(vm_run_query(vm, queries[1]), 0);
    assert_int_equal(vm_run_query(vm, queries[2]), 0);
}

struct range {
    uint64_t begin, end;
};

/* Looks up every address up to 100 in a capture with these ranges. */
static void assert_code_table(const struct range *inserted, size_t count,
                              const struct range table[5])
{
    STZ_AUTO(vm) *vm = create_tracing_vm();
    for (const struct range *range = inserted; range < inserted + count; range++) {
        stz_id code;
        expect_success(stz_writer_add_code(
            vm->writer, &(struct stz_code){.size = range->end - range->begin}, &code));
        vm_add_load(vm, STZ_LOAD_CODE, code, range->begin, range->end - range->begin);
    }
    vm_run_query(vm, (struct stz_query){0});
    for (uint64_t pc = 0; pc <= 100; pc++) {
        struct stz_location location;
        expect_success(stz_profile_locate(
            vm->profile, (struct stz_frame){pc, vm->process, STZ_PC_EXACT}, 0, &location));
        table += table->end && pc >= table->end;
        const char *name =
            table->end && pc >= table->begin
                ? stz_pool_format_string(&vm->pool, "[Native] [%" PRIx64 ", %" PRIx64 ")",
                                         table->begin, table->end)
                : stz_pool_format_string(&vm->pool, "[unknown]+0x%" PRIx64, pc);
        assert_string_equal(location.code->name, name);
    }
}

TEST(ProfileCodeTableTest)
{
    const struct range inserted[] = {{50, 60}, {10, 20}, {80, 90}, {65, 75},
                                     {15, 25}, {45, 55}, {20, 50}};
    const struct range tables[][5] = {
        {{0, 0}},
        {{50, 60}},
        {{10, 20}, {50, 60}},
        {{10, 20}, {50, 60}, {80, 90}},
        {{10, 20}, {50, 60}, {65, 75}, {80, 90}},
        {{10, 25}, {50, 60}, {65, 75}, {80, 90}},
        {{10, 25}, {45, 60}, {65, 75}, {80, 90}},
        {{10, 45}, {45, 60}, {65, 75}, {80, 90}},
    };
    for (size_t count = 0; count < STZ_COUNT_OF(tables); count++)
        assert_code_table(inserted, count, tables[count]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(TrivialRecordAllocation),
        cmocka_unit_test(ToggleRecordAllocation),
        cmocka_unit_test(IntrinsicAllocation),
        cmocka_unit_test(ArrayAllocation),
        cmocka_unit_test(ContextAllocation),
        cmocka_unit_test(ClosureAllocation),
        cmocka_unit_test(TypedArrayAllocation),
        cmocka_unit_test(StringAllocation),
        cmocka_unit_test(StringInterpolation),
        cmocka_unit_test(CodeTicks),
        cmocka_unit_test(FunctionTicks),
        cmocka_unit_test(FunctionInline),
        cmocka_unit_test(InliningIntervalBoundry),
        cmocka_unit_test(ChainedSamples),
        cmocka_unit_test(BasicSourcePosition),
        cmocka_unit_test(BasicSourcePositionOptimized),
        cmocka_unit_test(SourcePosition),
        cmocka_unit_test(SourcePositionOptimized),
        cmocka_unit_test(BinaryOperatorSourcePosition),
        cmocka_unit_test(BinaryOperatorSourcePositionOptimized),
        cmocka_unit_test(GetSourceReport),
        cmocka_unit_test(NativeAllocation),
        cmocka_unit_test(ProfileCodeTableTest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
