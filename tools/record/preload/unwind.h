/* Unwinds the calling thread's stack by call frame information. stack.h describes the result. */
#ifndef STZ_TOOLS_RECORD_PRELOAD_UNWIND_H
#define STZ_TOOLS_RECORD_PRELOAD_UNWIND_H

#include "tools/record/preload/workspace.h"

/* Unwinds into `sample` from the exact `pc` and the registers in `workspace->leaf_registers`. */
void stz_unwind_stack_from_registers(uint64_t pc, struct stz_workspace *workspace,
                                     struct stz_sample *sample);

/*
 * Unwinds into `sample` from the return address `pc`, with stack pointer `sp` and frame pointer
 * `fp`. Returns false, and leaves `sample` unchanged, if some frame needs another register.
 */
bool stz_unwind_stack_from_caller(uint64_t pc, uint64_t sp, uint64_t fp,
                                  struct stz_workspace *workspace, struct stz_sample *sample);

/* Returns whether the bytes before `address` look like a call instruction. Any value is safe. */
bool stz_address_follows_call(uint64_t address);

#endif
