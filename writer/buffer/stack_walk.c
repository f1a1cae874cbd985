/*
 * Captures a stack from saved registers by following frame pointers. It runs in signal handlers on
 * arbitrary code, so it checks every address against the stack bounds before reading it.
 */
#include <sampletrie/buffer.h>
#include <ucontext.h>

#define WORD_SIZE sizeof(uint64_t)

struct registers {
    uint64_t pc, sp, fp, lr; /* program counter, stack pointer, frame pointer, link register */
};

static struct registers get_registers(const ucontext_t *context)
{
#if defined(__x86_64__)
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct registers){
        .pc = (uint64_t)saved[REG_RIP],
        .sp = (uint64_t)saved[REG_RSP],
        .fp = (uint64_t)saved[REG_RBP],
        .lr = 0,
    };
#elif defined(__aarch64__)
    const mcontext_t *saved = &context->uc_mcontext;
    return (struct registers){
        .pc = saved->pc, .sp = saved->sp, .fp = saved->regs[29], .lr = saved->regs[30]};
#else
    (void)context;
    return (struct registers){0};
#endif
}

/* Removes the arm64 pointer authentication code from a return address. */
static uint64_t strip_pointer_authentication(uint64_t address)
{
#if defined(__aarch64__)
    register uint64_t lr __asm__("x30") = address;
    __asm__("hint 7" : "+r"(lr)); /* xpaclri; a no-op on older processors */
    return lr;
#else
    return address;
#endif
}

/* Returns whether `word_count` aligned words at `address` are within the stack bounds. */
static bool is_in_stack(const struct stz_stack_walk *walk, uint64_t address, size_t word_count)
{
    return address % WORD_SIZE == 0 && address >= walk->low && address < walk->high &&
           walk->high - address >= word_count * WORD_SIZE;
}

/* Not instrumented, because other functions' frames contain red zones and uninitialized words. */
__attribute__((no_sanitize("address", "thread"))) static uint64_t read_stack_word(uint64_t address)
{
    return *(const volatile uint64_t *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/*
 * Follows the frame pointer chain from `frame`, which must be at least `min_frame`. A frame record
 * is the caller's frame pointer followed by the return address. Addresses must increase along the
 * chain, which rules out cycles.
 */
static void append_return_addresses(uint64_t frame, uint64_t min_frame,
                                    const struct stz_stack_walk *walk, struct stz_sample *sample)
{
    for (; frame >= min_frame && is_in_stack(walk, frame, 2); frame = read_stack_word(frame)) {
        uint64_t return_address = strip_pointer_authentication(read_stack_word(frame + WORD_SIZE));
        if (!return_address)
            return;
        if (sample->depth == walk->max_depth) {
            sample->context.flags |= STZ_SAMPLE_TRUNCATED;
            return;
        }
        walk->pcs[sample->depth++] = return_address;
        min_frame = frame + 2 * WORD_SIZE;
    }
}

void stz_sample_from_signal(const void *signal_context, const struct stz_stack_walk *walk,
                            struct stz_sample *sample)
{
    struct registers registers = get_registers(signal_context);
    sample->pcs = walk->pcs;
    sample->depth = 0;
    sample->stack_words = walk->stack_words;
    sample->stack_word_count = 0;
    sample->pc_marker = 0;
    sample->link_register = strip_pointer_authentication(registers.lr);
    if (registers.pc && walk->max_depth)
        walk->pcs[sample->depth++] = registers.pc;
    if (!is_in_stack(walk, registers.sp, 1)) {
        sample->context.flags |= STZ_SAMPLE_TRUNCATED; /* the thread is on another stack */
        return;
    }
    for (size_t i = 0; i < walk->stack_word_count && is_in_stack(walk, registers.sp, i + 1); i++)
        walk->stack_words[sample->stack_word_count++] =
            read_stack_word(registers.sp + i * WORD_SIZE);
    if (registers.fp > registers.sp && is_in_stack(walk, registers.fp - WORD_SIZE, 1))
        sample->pc_marker = read_stack_word(registers.fp - WORD_SIZE);
    append_return_addresses(registers.fp, registers.sp, walk, sample);
}

void stz_sample_from_frame(const void *frame, const struct stz_stack_walk *walk,
                           struct stz_sample *sample)
{
    sample->pcs = walk->pcs;
    sample->depth = 0;
    if (!is_in_stack(walk, (uintptr_t)frame, 2))
        sample->context.flags |= STZ_SAMPLE_TRUNCATED;
    append_return_addresses((uintptr_t)frame, 0, walk, sample);
}
