/*
 * Tests the frame pointer walk on synthetic stacks. The stack is one page between two guard pages,
 * so an out-of-bounds read crashes the test.
 */
#include "tests/buffers/fixture.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PC = 0x1000, LR = 0x2000, MAX_DEPTH = 3, STACK_WORD_COUNT = 2 };

static uint64_t *stack, *stack_end, pcs[MAX_DEPTH], words[STACK_WORD_COUNT];
static struct stz_stack_walk walk;

static int map_stack(void **state)
{
    (void)state;
    size_t page_size = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack = (void *)(pages + page_size);
    stack_end = (void *)(pages + 2 * page_size);
    walk = (struct stz_stack_walk){(uintptr_t)stack, (uintptr_t)stack_end, pcs, MAX_DEPTH, words,
                                   STACK_WORD_COUNT};
    return mprotect(stack, page_size, PROT_READ | PROT_WRITE);
}

/* Takes a sample from a signal context with the stack pointer `sp` and the frame pointer `fp`. */
static struct stz_sample sample_with_registers(const void *sp, const void *fp)
{
    ucontext_t context = {0};
#if defined(__x86_64__)
    context.uc_mcontext.gregs[REG_RIP] = PC;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)fp;
#elif defined(__aarch64__)
    context.uc_mcontext =
        (mcontext_t){.pc = PC, .sp = (uintptr_t)sp, .regs = {[29] = (uintptr_t)fp, [30] = LR}};
#else
    skip();
#endif
    struct stz_sample sample = {0};
    stz_sample_from_signal(&context, &walk, &sample);
    assert_int_equal(sample.pcs[0], PC);
    return sample;
}

static void write_frame_record(uint64_t *frame, const void *caller_frame, uint64_t return_address)
{
    frame[0] = (uintptr_t)caller_frame;
    frame[1] = return_address;
}

static void walk_captures_stack_words_pc_marker_and_callers(void **state)
{
    (void)state;
    stack[0] = 11, stack[1] = 12, stack[3] = 13;
    write_frame_record(stack + 4, stack_end - 2, 21);
    write_frame_record(stack_end - 2, stack_end, 22);
    struct stz_sample sample = sample_with_registers(stack, stack + 4);
    assert_int_equal(sample.depth, 3);
    assert_memory_equal(sample.pcs, ((uint64_t[]){PC, 21, 22}), sizeof pcs);
    assert_int_equal(sample.stack_word_count, 2);
    assert_memory_equal(sample.stack_words, ((uint64_t[]){11, 12}), sizeof words);
    assert_int_equal(sample.pc_marker, 13);
    assert_int_equal(sample.context.flags, 0);
#if defined(__aarch64__)
    assert_int_equal(sample.link_register, LR);
#endif

    stz_sample_from_frame(stack + 4, &walk, &sample);
    assert_int_equal(sample.depth, 2);
    assert_memory_equal(sample.pcs, ((uint64_t[]){21, 22}), 2 * sizeof *pcs);
}

static void walk_beyond_max_depth_sets_truncated_flag(void **state)
{
    (void)state;
    for (size_t i = 0; i < 6; i += 2)
        write_frame_record(stack + i, stack + i + 2, 21);
    struct stz_sample sample = sample_with_registers(stack, stack);
    assert_int_equal(sample.depth, MAX_DEPTH);
    assert_int_equal(sample.context.flags, STZ_SAMPLE_TRUNCATED);
}

static void walk_stops_at_invalid_or_cyclic_frame_pointer(void **state)
{
    (void)state;
    const void *invalid_frames[] = {NULL,          stack - 1, stack + 2, (char *)stack + 65,
                                    stack_end - 1, stack_end};
    for (size_t i = 0; i < sizeof invalid_frames / sizeof *invalid_frames; i++) {
        write_frame_record(stack + 2, invalid_frames[i], 21);
        assert_int_equal(sample_with_registers(stack, stack + 2).depth, 2);
        assert_int_equal(sample_with_registers(stack + 4, invalid_frames[i]).depth, 1);
    }
    assert_int_equal(sample_with_registers(stack_end - 1, NULL).stack_word_count, 1);

    struct stz_sample out_of_bounds_sample = sample_with_registers(stack - 1, stack + 2);
    assert_int_equal(out_of_bounds_sample.depth, 1);
    assert_int_equal(out_of_bounds_sample.stack_word_count, 0);
    assert_int_equal(out_of_bounds_sample.context.flags, STZ_SAMPLE_TRUNCATED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(walk_captures_stack_words_pc_marker_and_callers, map_stack),
        cmocka_unit_test_setup(walk_beyond_max_depth_sets_truncated_flag, map_stack),
        cmocka_unit_test_setup(walk_stops_at_invalid_or_cyclic_frame_pointer, map_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
