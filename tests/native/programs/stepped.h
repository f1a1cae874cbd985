/* The code that the unwinder test single-steps. It has each kind of stack frame that gcc emits. */
#ifndef STZ_TESTS_NATIVE_PROGRAMS_STEPPED_H
#define STZ_TESTS_NATIVE_PROGRAMS_STEPPED_H

/* Calls the test functions with the trap flag set, which raises SIGTRAP after each instruction. */
void run_single_stepped(void);

/* Copies `size` bytes from `source` to `destination`, without sanitizer instrumentation. */
void copy_stack(unsigned char *destination, const volatile unsigned char *source,
                unsigned long size);

#endif
