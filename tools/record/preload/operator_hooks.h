/* The hooks for the C++ operators new and delete. */
#ifndef STZ_TOOLS_RECORD_PRELOAD_OPERATOR_HOOKS_H
#define STZ_TOOLS_RECORD_PRELOAD_OPERATOR_HOOKS_H

#include <stddef.h>

/* Every overload takes at most three word-sized arguments, and ignores any extra ones. */
typedef void *stz_new_function(size_t size, size_t argument2, size_t argument3);

/*
 * Calls `next_function` with the other arguments, and returns its result. Reports the allocation
 * once, although the function may call further hooks or throw.
 */
void *stz_operator_hooks_forward_new(stz_new_function *next_function, size_t size, size_t argument2,
                                     size_t argument3);

/*
 * Resolves the interposed operators, detects whether the program has replaced any of them, and
 * hides the hooks that have nothing to interpose. Not async-signal-safe.
 */
void stz_operator_hooks_init(void);

#endif
