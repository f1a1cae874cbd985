/*
 * Fuzzes the recorder's .eh_frame parser and CFI interpreter. The input is a module's memory from
 * .eh_frame_hdr on, and the pcs that are looked up lie just before it.
 */
#include "tools/record/preload/eh_apply.c" // NOLINT(bugprone-suspicious-include)
#include "tools/record/preload/eh_find.c"  // NOLINT(bugprone-suspicious-include)

enum { LOAD_ADDRESS = 0x10000, CODE_SIZE = 64, STACK_END = 0x1000 };

/* Emulates a stack below STACK_END in which each word contains its own address. */
static bool read_synthetic_stack(void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = address;
    return address < STACK_END;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct stz_eh_frame cfi;
    struct stz_cursor module = stz_cursor_from_bytes(data, size, LOAD_ADDRESS);
    struct stz_eh_registers callee = {.valid_mask = ~UINT32_C(1)}, caller;
    for (uint64_t pc = LOAD_ADDRESS - CODE_SIZE; pc < LOAD_ADDRESS; pc += 7)
        if (stz_eh_frame_find_row(module, pc, &cfi))
            stz_eh_frame_apply_row(module, &cfi.row, &callee,
                                   (struct stz_eh_memory_reader){read_synthetic_stack}, &caller);
    return 0;
}
