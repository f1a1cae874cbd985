/*
 * The registers and stack memory that are available while one frame is unwound, and the register
 * conventions of each architecture. Registers are identified by DWARF number.
 */
#ifndef STZ_NATIVE_UNWIND_REGISTER_STATE_H
#define STZ_NATIVE_UNWIND_REGISTER_STATE_H

#include "native/unwind/unwinder.h"
#include "util/cursor.h"

struct stz_abi {
    uint16_t elf_machine;                  /* the ELF header's e_machine */
    uint8_t word_size;                     /* in bytes */
    uint8_t stack_pointer, return_address; /* register numbers */
    /* A register number. Invalid on 32-bit Arm, where compilers use different frame layouts. */
    uint8_t frame_pointer;
    bool has_link_register;     /* if false, reading `return_address` yields the pc */
    uint64_t code_address_mask; /* clears pointer authentication bits and the Thumb bit */
};

/* Returns the ABI of `architecture`, a stz_architecture, or NULL if it cannot be unwound. */
const struct stz_abi *stz_abi_find_by_architecture(uint32_t architecture);

/* Returns the ABI of `elf_machine`, an EM_* value, or NULL if it cannot be unwound. */
const struct stz_abi *stz_abi_find_by_elf_machine(uint16_t elf_machine);

struct stz_register_state {
    const struct stz_abi *abi;
    uint64_t pc;
    uint64_t registers[STZ_REGISTER_COUNT];
    uint32_t valid_register_mask; /* bit N is set if registers[N] is valid */
    struct stz_cursor stack;      /* the stack dump; its origin is the address of its first byte */
};

/* Stores register `number` of `state` in `*value`. Returns false if it is not valid. */
static inline bool stz_register_state_get_register(const struct stz_register_state *state,
                                                   uint64_t number, uint64_t *value)
{
    if (number == state->abi->return_address && !state->abi->has_link_register)
        *value = state->pc;
    else if (number < STZ_REGISTER_COUNT && state->valid_register_mask >> number & 1)
        *value = state->registers[number];
    else
        return false;
    return true;
}

/*
 * Stores the machine word at `address` in `*value`. Returns false if it is outside the stack dump
 * of `state`.
 */
static inline bool stz_register_state_read_word(const struct stz_register_state *state,
                                                uint64_t address, uint64_t *value)
{
    struct stz_cursor stack =
        stz_cursor_from_bytes(state->stack.bytes, state->stack.size, state->stack.origin);
    stz_cursor_read_array(&stack, address - stack.origin, 1);
    *value = state->abi->word_size == sizeof *value ? stz_cursor_read_u64(&stack)
                                                    : stz_cursor_read_u32(&stack);
    return !stack.overrun;
}

/* Sets register `number` of `state` to `value`, and marks it valid. */
static inline void stz_register_state_set_register(struct stz_register_state *state,
                                                   unsigned number, uint64_t value)
{
    state->registers[number] = value;
    state->valid_register_mask |= UINT32_C(1) << number;
}

#endif
