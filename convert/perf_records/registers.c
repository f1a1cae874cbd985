/* Maps the register numbers of <asm/perf_regs.h> to those of DWARF. See registers.h. */
#include "convert/perf_records/registers.h"

/* Results of get_dwarf_register other than a register number. */
enum { PC = -1, NONE = -2 };

enum { ARM_LR = 14, ARM_PC = 15, ARM64_LR = 30, ARM64_PC = 32 };

#define THUMB_BIT UINT64_C(1)

/* The values of sample_regs_user that perf uses for unwinding. */
#define X86_64_REGISTER_MASK UINT64_C(0xff0fff)
#define ARM64_REGISTER_MASK UINT64_C(0x1ffffffff)

/* Returns the architecture of the sampled thread, which may be 32-bit under a 64-bit kernel. */
static uint32_t get_architecture(const struct stz_perf_sample *sample,
                                 const struct stz_perf_header *header)
{
    /* If the header does not identify the kernel's architecture, the register mask may. */
    uint32_t kernel_architecture = header->architecture;
    uint64_t register_mask = sample->attr->sample_regs_user;
    if (!kernel_architecture && register_mask == X86_64_REGISTER_MASK)
        kernel_architecture = STZ_ARCH_X86_64;
    if (!kernel_architecture && (register_mask & ARM64_REGISTER_MASK) == ARM64_REGISTER_MASK)
        kernel_architecture = STZ_ARCH_ARM64;
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_32)
        return kernel_architecture;
    return kernel_architecture == STZ_ARCH_X86_64  ? STZ_ARCH_IA32
           : kernel_architecture == STZ_ARCH_ARM64 ? STZ_ARCH_ARM
                                                   : kernel_architecture;
}

/* Returns the DWARF number of `perf_register`, or PC, or NONE if unwinding does not use it. */
static int get_dwarf_register(uint32_t architecture, int perf_register)
{
    /* ax bx cx dx si di bp sp ip, flags and six segment registers, r8 to r15 */
    static const int x86_64[] = {0,    3,    2,    1,    4, 5, 6,  7,  PC, NONE, NONE, NONE,
                                 NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
    static const int ia32[] = {0, 3, 1, 2, 6, 7, 5, 4, PC};
    switch (architecture) {
    case STZ_ARCH_X86_64:
        return perf_register < (int)STZ_COUNT_OF(x86_64) ? x86_64[perf_register] : NONE;
    case STZ_ARCH_IA32:
        return perf_register < (int)STZ_COUNT_OF(ia32) ? ia32[perf_register] : NONE;
    case STZ_ARCH_ARM: /* an arm64 kernel stores r0 to r14 in x0 to x14 */
        if (perf_register <= ARM_LR)
            return perf_register;
        return perf_register == ARM_PC || perf_register == ARM64_PC ? PC : NONE;
    case STZ_ARCH_ARM64:
        if (perf_register < ARM64_PC)
            return perf_register;
        return perf_register == ARM64_PC ? PC : NONE;
    default:
        return NONE;
    }
}

struct stz_thread_state stz_perf_sample_get_thread_state(const struct stz_perf_sample *sample,
                                                         const struct stz_perf_header *header,
                                                         stz_id process_id)
{
    struct stz_thread_state state = {
        .process = process_id,
        .architecture = get_architecture(sample, header),
        .stack = sample->stack.bytes,
        .stack_size = sample->stack.size,
    };
    struct stz_cursor values = sample->registers;
    for (uint64_t mask = sample->attr->sample_regs_user; mask; mask &= mask - 1) {
        int dwarf_register = get_dwarf_register(state.architecture, __builtin_ctzll(mask));
        uint64_t value = stz_cursor_read_u64(&values);
        if (dwarf_register == PC) {
            state.pc = value;
        } else if (dwarf_register != NONE) {
            state.registers[dwarf_register] = value;
            state.valid_register_mask |= UINT32_C(1) << dwarf_register;
        }
    }
    return state;
}

uint64_t stz_perf_thread_state_get_link_register(const struct stz_thread_state *state)
{
    if (state->architecture == STZ_ARCH_ARM64)
        return state->registers[ARM64_LR];
    if (state->architecture == STZ_ARCH_ARM)
        return state->registers[ARM_LR] & ~THUMB_BIT;
    return 0;
}
