/* Makes system calls without the C library, so that neither errno nor any interposer is involved.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_SYSTEM_CALL_H
#define STZ_TOOLS_RECORD_PRELOAD_SYSTEM_CALL_H

#include <stdint.h>
#include <sys/syscall.h>

/* Makes the system call `number` with four arguments. Returns its result, or a negated errno. */
static inline long stz_system_call_invoke(long number, uintptr_t argument1, uintptr_t argument2,
                                          uintptr_t argument3, uintptr_t argument4)
{
#if defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register uintptr_t x0 __asm__("x0") = argument1, x1 __asm__("x1") = argument2,
                          x2 __asm__("x2") = argument3, x3 __asm__("x3") = argument4;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return (long)x0;
#else
    register uintptr_t r10 __asm__("r10") = argument4;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(argument1), "S"(argument2), "d"(argument3), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#endif
}

/* Makes the system call SYS_`name`, whose arguments may be integers or pointers. */
#define STZ_SYSTEM_CALL(name, argument1, argument2, argument3, argument4)                          \
    stz_system_call_invoke(SYS_##name, (uintptr_t)(argument1), (uintptr_t)(argument2),             \
                           (uintptr_t)(argument3), (uintptr_t)(argument4))

#endif
