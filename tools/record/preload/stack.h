/*
 * Samples the calling thread's stack, by frame pointers or by call frame information (CFI) as the
 * recorder requests, and sends the mappings of the modules in it.
 *
 * Each function sets the stack and adds to the flags of `sample`, whose arrays then point into
 * `workspace`. This library's own frames are omitted. If unwinding fails, the stack is marked as
 * truncated.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_STACK_H
#define STZ_TOOLS_RECORD_PRELOAD_STACK_H

#include "tools/record/preload/workspace.h"

/* Stores in `sample` the stack that the signal with `signal_context` interrupted. */
void stz_stack_sample_from_signal(const ucontext_t *signal_context, struct stz_workspace *workspace,
                                  struct stz_sample *sample);

/* Stores the current stack in `sample`. */
void stz_stack_sample_from_current_frame(struct stz_workspace *workspace,
                                         struct stz_sample *sample);

/*
 * Like stz_stack_sample_from_current_frame, but faster, because it starts at the caller of a hook.
 * `hook_frame` is the hook's frame address, and `caller_sp` is its caller's stack pointer.
 */
void stz_stack_sample_from_hook(const uint64_t *hook_frame, const void *caller_sp,
                                struct stz_workspace *workspace, struct stz_sample *sample);

#endif
