/*
 * Unwinds a stack offline, from saved registers and a stack dump, using the modules' call frame
 * information. Falls back to the frame pointer in code that has none.
 */
#ifndef STZ_NATIVE_UNWIND_UNWINDER_H
#define STZ_NATIVE_UNWIND_UNWINDER_H

#include "native/address_space.h"

struct stz_unwinder;

/*
 * Stores in `*unwinder` a new unwinder, which the caller must destroy. `symbolizer` and `space`
 * must outlive it. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_unwinder_create(struct stz_symbolizer *symbolizer,
                                                   const struct stz_address_space *space,
                                                   struct stz_unwinder **unwinder);

/* Frees `unwinder`, which may be NULL. */
void stz_unwinder_destroy(struct stz_unwinder *unwinder);
STZ_DEFINE_AUTO(stz_unwinder)

enum { STZ_REGISTER_COUNT = 32 };

/* The snapshot of a thread that was taken with a sample. */
struct stz_thread_state {
    stz_id process;
    uint32_t architecture; /* a stz_architecture; if unsupported, the stack is only `pc` */
    uint64_t pc;
    /*
     * By DWARF number. x86-64: ax dx cx bx si di bp sp r8-r15. ia32: ax cx dx bx sp bp si di. arm:
     * r0-r12 sp lr. arm64: x0-x30 sp.
     */
    uint64_t registers[STZ_REGISTER_COUNT];
    uint32_t valid_register_mask; /* bit N is set if registers[N] was saved */
    const uint8_t *stack;         /* a copy of the memory from the stack pointer upward */
    size_t stack_size;            /* in bytes */

    /* Optional: the pc and the return addresses that a frame pointer walk of the live stack found.
     */
    const uint64_t *chain;
    size_t chain_length;
    bool is_chain_truncated;    /* the walk stopped at its depth limit */
    bool trusts_frame_pointers; /* use `chain` even through code that may omit the frame pointer */

    /*
     * If set, a caller that is neither in a file nor within these bounds of all generated code ends
     * the stack. Such a word is data, which must not become part of a profile.
     */
    bool rejects_non_code;
    uint64_t generated_start, generated_end;
};

/* The unwinder owns the arrays, and its next call invalidates them. */
struct stz_unwound_stack {
    const uint64_t *pcs;     /* leaf first */
    const uint8_t *pc_kinds; /* STZ_PC_EXACT for the leaf and at signals, else STZ_PC_RETURN */
    size_t depth;            /* from 1 to STZ_MAX_STACK_DEPTH */
    bool is_complete;        /* the last frame is the thread's entry point */
};

/*
 * Unwinds `thread` through the active mappings of its process, and stores the frames in `*stack`.
 * Where the stack copy ends, continues along `thread->chain`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_unwinder_unwind_stack(struct stz_unwinder *unwinder,
                                                         const struct stz_thread_state *thread,
                                                         struct stz_unwound_stack *stack);

#endif
