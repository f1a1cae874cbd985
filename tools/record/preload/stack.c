/*
 * Gets the initial registers of a stack walk and runs the selected unwinder. A frame-pointer walk
 * is filtered afterwards, so that none of the program's data leaves the process.
 */
#include "tools/record/preload/stack.h"

#include "tools/record/preload/unwind.h"

static struct stz_stack_walk create_frame_pointer_walk(struct stz_workspace *workspace)
{
    return (struct stz_stack_walk){
        .low = stz_current_thread.stack_low,
        .high = stz_current_thread.stack_high,
        .pcs = workspace->pcs,
        .max_depth = STZ_MAX_RECORDED_DEPTH,
        .stack_words = workspace->stack_words,
        .stack_word_count = STZ_MAX_STACK_WORDS,
    };
}

/* Raises `walk->high`, page by page, to at least `end`. Returns false at an unreadable page. */
static bool extend_stack_bounds(struct stz_stack_walk *walk, uint64_t end)
{
    for (uint8_t byte; walk->high < end; walk->high += STZ_MIN_PAGE_SIZE)
        if (!stz_memory_try_read(walk->high, &byte, sizeof byte))
            return false;
    return true;
}

/*
 * If `sp` is not in the thread's own stack, as in a coroutine, sets the bounds of `walk` to the
 * readable memory that contains the chain of frames from `fp`, and returns true.
 */
static bool probe_auxiliary_stack(struct stz_stack_walk *walk, uint64_t sp, uint64_t fp)
{
    enum { MAX_FRAME_SIZE = 128 * 1024, FRAME_RECORD_SIZE = 2 * sizeof(uint64_t) };
    if (sp >= walk->low && sp < walk->high)
        return false;
    walk->low = walk->high = sp - sp % STZ_MIN_PAGE_SIZE;
    extend_stack_bounds(walk, sp + STZ_MAX_STACK_WORDS * sizeof(uint64_t));
    for (size_t depth = 0; depth < walk->max_depth && fp - sp < MAX_FRAME_SIZE &&
                           extend_stack_bounds(walk, fp + FRAME_RECORD_SIZE);
         depth++) {
        sp = fp + FRAME_RECORD_SIZE;
        memcpy(&fp, stz_pointer_from_address(fp), sizeof fp);
    }
    return true;
}

/*
 * Flags a `sample` from such an auxiliary stack as truncated, unless it ends with a return address
 * that no call has pushed, which is how makecontext and Go mark the root of a coroutine. A signal
 * handler's return address is one too, so `is_in_handler` says whether this is an alternate signal
 * stack.
 */
static void check_auxiliary_root(bool is_in_handler, struct stz_sample *sample)
{
    if (is_in_handler || sample->depth < 2 ||
        stz_address_follows_call(sample->pcs[sample->depth - 1]))
        sample->context.flags |= STZ_SAMPLE_TRUNCATED;
}

/* Returns `word` if it points into the code of a module other than this library, or else 0. */
static uint64_t filter_return_address(uint64_t word, struct stz_workspace *workspace)
{
    struct stz_loaded_module module_buffer;
    const struct stz_loaded_module *module =
        stz_modules_find_by_address(word - 1, false, workspace, &module_buffer);
    return module && !module->is_profiler ? word : 0;
}

/*
 * In code without frame pointers, a frame-pointer walk reads the program's data as addresses. This
 * truncates `sample` at the first pc that is not code, drops this library's frames, and zeroes the
 * stack words and link register unless they point into code.
 */
static void remove_non_code_addresses(struct stz_workspace *workspace, bool is_leaf_exact,
                                      struct stz_sample *sample)
{
    const struct stz_loaded_module *module = NULL;
    struct stz_loaded_module module_buffer;
    size_t frame_count = 0;
    for (size_t i = 0; i < sample->depth; i++) {
        bool is_exact = i == 0 && is_leaf_exact;
        uint64_t pc = workspace->pcs[i];
        if (!module || !stz_loaded_module_contains_address(module, pc - !is_exact))
            module =
                stz_modules_find_by_address(pc - !is_exact, is_exact, workspace, &module_buffer);
        if (!module && !is_exact && !stz_address_follows_call(pc)) {
            sample->context.flags |= STZ_SAMPLE_TRUNCATED;
            break;
        }
        if (!module || !module->is_profiler) {
            workspace->pcs[frame_count] = pc;
            workspace->pc_kinds[frame_count++] = is_exact ? STZ_PC_EXACT : STZ_PC_RETURN;
        } else if (i == 0) {
            sample->context.flags |=
                STZ_SAMPLE_UNWOUND; /* the leaf is dropped: no caller recovery */
        }
    }
    sample->depth = frame_count;
    sample->pc_kinds = workspace->pc_kinds;
    for (size_t i = 0; i < sample->stack_word_count; i++)
        workspace->stack_words[i] = filter_return_address(workspace->stack_words[i], workspace);
    if (sample->link_register)
        sample->link_register = filter_return_address(sample->link_register, workspace);
    sample->pc_marker = 0;
}

/*
 * When another signal is pending together with a tick, the kernel enters both handlers at once. If
 * `context` is at the entry of such a handler, returns the context that this one interrupted, which
 * is what used the CPU time. Otherwise returns NULL. The entry is recognized by the arguments.
 */
static const ucontext_t *find_outer_context(const ucontext_t *context)
{
#if defined(__aarch64__)
    const unsigned long long *registers = context->uc_mcontext.regs;
    uint64_t signal_number = registers[0], outer_address = registers[2];
    bool is_signal_frame = registers[1] == context->uc_mcontext.sp &&
                           outer_address == registers[1] + sizeof(siginfo_t);
#else
    enum { KERNEL_CONTEXT_SIZE = offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t) };
    const uint64_t *registers = (const uint64_t *)context->uc_mcontext.gregs;
    uint64_t signal_number = registers[REG_RDI], outer_address = registers[REG_RDX];
    bool is_signal_frame = !registers[REG_RAX] &&
                           outer_address == registers[REG_RSP] + sizeof(uint64_t) &&
                           registers[REG_RSI] == outer_address + KERNEL_CONTEXT_SIZE;
#endif
    return is_signal_frame && signal_number - 1 < NSIG - 1 ? stz_pointer_from_address(outer_address)
                                                           : NULL;
}

void stz_stack_sample_from_signal(const ucontext_t *signal_context, struct stz_workspace *workspace,
                                  struct stz_sample *sample)
{
    for (const ucontext_t *outer_context; (outer_context = find_outer_context(signal_context));)
        signal_context = outer_context;
    if (stz_current_image.header->use_frame_pointers) {
        struct stz_stack_walk walk = create_frame_pointer_walk(workspace);
        const mcontext_t *saved = &signal_context->uc_mcontext;
#if defined(__aarch64__)
        uint64_t sp = saved->sp, fp = saved->regs[STZ_EH_FP];
#else
        uint64_t sp = (uint64_t)saved->gregs[REG_RSP], fp = (uint64_t)saved->gregs[REG_RBP];
#endif
        bool is_auxiliary = probe_auxiliary_stack(&walk, sp, fp);
        stz_sample_from_signal(signal_context, &walk, sample);
        remove_non_code_addresses(workspace, true, sample);
        if (is_auxiliary)
            check_auxiliary_root(sp - (uintptr_t)signal_context->uc_stack.ss_sp <
                                     signal_context->uc_stack.ss_size,
                                 sample);
        return;
    }
    struct stz_eh_registers *registers = &workspace->leaf_registers;
    const mcontext_t *machine_context = &signal_context->uc_mcontext;
    registers->valid_mask = (uint32_t)((UINT64_C(1) << STZ_EH_REGISTER_COUNT) - 1);
#if defined(__aarch64__)
    memcpy(registers->values, machine_context->regs, sizeof machine_context->regs);
    registers->values[STZ_EH_SP] = machine_context->sp;
    stz_unwind_stack_from_registers(machine_context->pc, workspace, sample);
#else
    /* The index in `gregs` of each DWARF register. */
    static const uint8_t greg_indices[STZ_EH_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < STZ_EH_REGISTER_COUNT; i++)
        registers->values[i] = (uint64_t)machine_context->gregs[greg_indices[i]];
    stz_unwind_stack_from_registers(registers->values[STZ_EH_RA], workspace, sample);
#endif
}

__attribute__((noinline)) void stz_stack_sample_from_current_frame(struct stz_workspace *workspace,
                                                                   struct stz_sample *sample)
{
    if (stz_current_image.header->use_frame_pointers) {
        struct stz_stack_walk walk = create_frame_pointer_walk(workspace);
        const void *frame = __builtin_frame_address(0);
        bool is_auxiliary = probe_auxiliary_stack(&walk, (uintptr_t)frame, (uintptr_t)frame);
        stz_sample_from_frame(frame, &walk, sample);
        remove_non_code_addresses(workspace, false, sample);
        if (is_auxiliary)
            check_auxiliary_root(false, sample);
        sample->context.flags |= STZ_SAMPLE_UNWOUND;
        return;
    }
    /* Store the callee-saved registers, each at byte offset 8 times its DWARF number. */
    uint64_t pc;
#if defined(__aarch64__)
    workspace->leaf_registers.valid_mask = 0xfff80000; /* x19 to x30, and sp */
    __asm__ volatile("stp x19, x20, [%1, 152]; stp x21, x22, [%1, 168]; stp x23, x24, [%1, 184]\n"
                     "stp x25, x26, [%1, 200]; stp x27, x28, [%1, 216]; stp x29, x30, [%1, 232]\n"
                     "mov %0, sp; str %0, [%1, 248]; adr %0, ."
                     : "=&r"(pc)
                     : "r"(workspace->leaf_registers.values)
                     : "memory");
#else
    workspace->leaf_registers.valid_mask = 0xf0c8; /* rbx, rbp, rsp, and r12 to r15 */
    __asm__ volatile("mov %%rbx, 24(%1); mov %%rbp, 48(%1); mov %%rsp, 56(%1); mov %%r12, 96(%1)\n"
                     "mov %%r13, 104(%1); mov %%r14, 112(%1); mov %%r15, 120(%1); lea (%%rip), %0"
                     : "=&r"(pc)
                     : "r"(workspace->leaf_registers.values)
                     : "memory");
#endif
    stz_unwind_stack_from_registers(pc, workspace, sample);
    __asm__ volatile("" ::: "memory"); /* prevents a tail call, which would pop this frame */
}

void stz_stack_sample_from_hook(const uint64_t *hook_frame, const void *caller_sp,
                                struct stz_workspace *workspace, struct stz_sample *sample)
{
    /* A frame record contains the caller's frame pointer, then the return address. */
    if (stz_current_image.header->use_frame_pointers ||
        !stz_unwind_stack_from_caller(hook_frame[1], (uintptr_t)caller_sp, hook_frame[0], workspace,
                                      sample))
        stz_stack_sample_from_current_frame(workspace, sample);
}
