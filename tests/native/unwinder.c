/*
 * Single-steps a thread and takes a snapshot after each instruction. libgcc unwinds each one at
 * once, and its stack is the expected result for the offline unwinder.
 */
#include "tests/native/fixture.h"
#include "tests/native/programs/stepped.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unwind.h>

enum { STACK_SIZE = 1 << 20, DUMP_SIZE = 32 << 10, MAX_SNAPSHOTS = 1500, MAX_DEPTH = 32 };

struct snapshot {
    struct stz_thread_state state;
    uint8_t dump[DUMP_SIZE];
    uint64_t pcs[MAX_DEPTH]; /* from libgcc, starting at the interrupted instruction */
    size_t depth;
};

static _Alignas(4096) uint8_t thread_stack[STACK_SIZE];
static struct snapshot snapshots[MAX_SNAPSHOTS], handler_snapshot;
static size_t snapshot_count;

static void save_snapshot(const ucontext_t *context, struct snapshot *snapshot)
{
    /* Indexed by DWARF register number. */
    static const int greg_indices[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                       REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *registers = context->uc_mcontext.gregs;
    size_t stack_offset = (uintptr_t)registers[REG_RSP] - (uintptr_t)thread_stack;
    snapshot->state = (struct stz_thread_state){
        .architecture = STZ_ARCH_X86_64,
        .pc = (uint64_t)registers[REG_RIP],
        .valid_register_mask = (1 << STZ_COUNT_OF(greg_indices)) - 1,
        .stack = snapshot->dump,
        .stack_size = STZ_MIN(DUMP_SIZE, STACK_SIZE - stack_offset),
    };
    for (size_t i = 0; i < STZ_COUNT_OF(greg_indices); i++)
        snapshot->state.registers[i] = (uint64_t)registers[greg_indices[i]];
    copy_stack(snapshot->dump, thread_stack + stack_offset, snapshot->state.stack_size);
}

static _Unwind_Reason_Code record_libgcc_frame(struct _Unwind_Context *frame, void *context)
{
    struct snapshot *snapshot = context;
    uint64_t pc = _Unwind_GetIP(frame);
    if (pc && snapshot->depth < MAX_DEPTH && (snapshot->depth || pc == snapshot->state.pc))
        snapshot->pcs[snapshot->depth++] = pc;
    return _URC_NO_REASON;
}

/* Runs after each instruction. The first call also takes a snapshot of the handler itself. */
static void handle_sigtrap(int signal, siginfo_t *info, void *interrupted_context)
{
    (void)signal, (void)info;
    if (snapshot_count == 0) {
        static ucontext_t handler_context;
        getcontext(&handler_context);
        save_snapshot(&handler_context, &handler_snapshot);
    }
    if (snapshot_count < MAX_SNAPSHOTS) {
        save_snapshot(interrupted_context, &snapshots[snapshot_count]);
        _Unwind_Backtrace(record_libgcc_frame, &snapshots[snapshot_count++]);
    }
}

static void *run_thread(void *unused)
{
    run_single_stepped();
    return unused;
}

static int record_snapshots(void **state)
{
    (void)state;
    pthread_attr_t attributes;
    pthread_t thread;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = handle_sigtrap, .sa_flags = SA_SIGINFO},
              NULL);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, thread_stack, sizeof thread_stack);
    return pthread_create(&thread, &attributes, run_thread, NULL) || pthread_join(thread, NULL) ||
           pthread_attr_destroy(&attributes) || snapshot_count < 100;
}

/* Adds a process with this program's executable file mappings, and returns its ID. */
static stz_id map_this_process(struct fixture *fixture)
{
    stz_id process = add_process(fixture);
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[4096], *remaining; fgets(line, sizeof line, maps);) {
        char *path = strchr(line, '/');
        if (!path || !strstr(line, " r-xp "))
            continue;
        path[strcspn(path, "\n")] = '\0';
        struct stz_mapping mapping = {strtoull(line, &remaining, 16),
                                      .module = add_module(fixture, path)};
        mapping.size = strtoull(remaining + 1, &remaining, 16) - mapping.address;
        mapping.offset = strtoull(remaining + strlen(" r-xp "), NULL, 16);
        expect_success(stz_address_space_add_mapping(fixture->space, process, 0, &mapping));
    }
    fclose(maps);
    return process;
}

static struct stz_unwound_stack unwind_thread(struct fixture *fixture, stz_id process,
                                              struct stz_thread_state state)
{
    struct stz_unwound_stack stack;
    state.process = process;
    expect_success(stz_unwinder_unwind_stack(fixture->unwinder, &state, &stack));
    return stack;
}

TEST(unwind_matches_libgcc_at_every_instruction)
{
    stz_id process = map_this_process(*state);
    for (const struct snapshot *snapshot = snapshots; snapshot < snapshots + snapshot_count;
         snapshot++) {
        struct stz_unwound_stack stack = unwind_thread(*state, process, snapshot->state);
        assert_int_equal(stack.depth, snapshot->depth);
        assert_memory_equal(stack.pcs, snapshot->pcs, snapshot->depth * sizeof *snapshot->pcs);
        assert_true(stack.is_complete);
    }
}

TEST(unwind_through_signal_frame_yields_exact_pc)
{
    struct stz_unwound_stack stack =
        unwind_thread(*state, map_this_process(*state), handler_snapshot.state);
    assert_true(stack.is_complete);
    size_t interrupted_index = stack.depth - snapshots[0].depth;
    assert_in_range(interrupted_index, 2, MAX_DEPTH);
    assert_memory_equal(stack.pcs + interrupted_index, snapshots[0].pcs,
                        snapshots[0].depth * sizeof(uint64_t));
    assert_int_equal(stack.pc_kinds[interrupted_index], STZ_PC_EXACT);
    assert_int_equal(stack.pc_kinds[interrupted_index + 1], STZ_PC_RETURN);
}

TEST(unwind_of_truncated_dump_yields_incomplete_prefix)
{
    stz_id process = map_this_process(*state);
    const struct snapshot *snapshot = &snapshots[snapshot_count / 2];
    struct stz_thread_state truncated_state = snapshot->state;
    for (truncated_state.stack_size = 0; truncated_state.stack_size < snapshot->state.stack_size;
         truncated_state.stack_size += 4) {
        struct stz_unwound_stack stack = unwind_thread(*state, process, truncated_state);
        assert_memory_equal(stack.pcs, snapshot->pcs, stack.depth * sizeof *stack.pcs);
        assert_int_equal(stack.is_complete, stack.depth == snapshot->depth);
        assert_true(truncated_state.stack_size || stack.depth == 1);
    }
}

TEST(unwind_uses_frame_pointer_for_jit_code_but_not_missing_file)
{
    struct fixture *fixture = *state;
    enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
    const uint64_t words[] = {0x8010, 0x2000, 0x8010, 0x3000}; /* frame 2 points to itself */
    struct stz_thread_state thread = {
        .architecture = STZ_ARCH_X86_64,
        .pc = 0x1000,
        .valid_register_mask = UINT32_MAX,
        .registers = {[FRAME_POINTER] = 0x8000, [STACK_POINTER] = 0x8000},
        .stack = (const uint8_t *)words,
        .stack_size = sizeof words,
    };
    stz_id process = add_process(fixture);
    struct stz_unwound_stack stack = unwind_thread(fixture, process, thread);
    assert_int_equal(stack.depth, 3);
    assert_memory_equal(stack.pcs, ((uint64_t[]){0x1000, 0x2000, 0x3000}), 3 * sizeof(uint64_t));
    assert_false(stack.is_complete);

    struct stz_mapping missing_file = {0x1000, 16, .module = add_module(fixture, "/absent")};
    expect_success(stz_address_space_add_mapping(fixture->space, process, 0, &missing_file));
    assert_int_equal(unwind_thread(fixture, process, thread).depth, 1);
}

static const struct stz_frameless *find_frameless(const struct stz_catalog *catalog,
                                                  struct stz_module_address address)
{
    for (size_t i = 1; i <= catalog->frameless.count; i++) {
        const struct stz_frameless *range = &catalog->frameless.rows[i];
        if (range->module == address.module && address.offset - range->offset < range->size)
            return range;
    }
    return NULL;
}

TEST(frameless_ranges_locate_the_return_address)
{
    struct fixture *fixture = *state;
    stz_id process = map_this_process(fixture);
    stz_symbolizer_enable_frameless_ranges(fixture->symbolizer);
    for (const struct snapshot *snapshot = snapshots; snapshot < snapshots + snapshot_count;
         snapshot++) {
        struct stz_sample sample = {{process}, .pcs = snapshot->pcs, .depth = 1};
        expect_success(stz_writer_add_sample(fixture->writer, &sample));
    }
    const struct stz_catalog *catalog = finish_and_read_catalog(fixture);
    size_t frameless_count = 0;
    for (const struct snapshot *snapshot = snapshots; snapshot < snapshots + snapshot_count;
         snapshot++) {
        const struct stz_frameless *range =
            find_frameless(catalog, stz_address_space_resolve_address(fixture->space, process,
                                                                      snapshot->state.pc));
        if (range)
            assert_memory_equal(snapshot->dump + (size_t)range->return_address * sizeof(uint64_t),
                                &snapshot->pcs[1], sizeof(uint64_t));
        else /* a function's first instruction must be frameless */
            assert_true(snapshot == snapshots || snapshot->depth <= snapshot[-1].depth);
        frameless_count += range != NULL;
    }
    assert_in_range(frameless_count, 20, snapshot_count - 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(unwind_matches_libgcc_at_every_instruction),
        FIXTURE_TEST(unwind_through_signal_frame_yields_exact_pc),
        FIXTURE_TEST(unwind_of_truncated_dump_yields_incomplete_prefix),
        FIXTURE_TEST(unwind_uses_frame_pointer_for_jit_code_but_not_missing_file),
        FIXTURE_TEST(frameless_ranges_locate_the_return_address),
    };
    return cmocka_run_group_tests(tests, record_snapshots, NULL);
}
