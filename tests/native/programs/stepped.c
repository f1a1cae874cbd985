/* Compiled with -O2 -fomit-frame-pointer. Each function forces a different frame layout. */
#include "tests/native/programs/stepped.h"

#include <alloca.h>
#include <stdalign.h>
#include <unistd.h>

#define NOINLINE static __attribute__((noinline))

static volatile int sink = 3;

NOINLINE int run_leaf(int n)
{
    return n * sink;
}

NOINLINE int call_through_plt(int n)
{
    return (int)getppid() + run_leaf(n);
}

NOINLINE int use_frame_pointer(int n)
{
    volatile int *dynamic_array = alloca((size_t)sink * sizeof *dynamic_array);
    dynamic_array[0] = call_through_plt(n);
    return dynamic_array[0];
}

NOINLINE int realign_stack(int n)
{
    alignas(64) volatile int aligned_value = n;
    volatile int *dynamic_array = alloca((size_t)sink * sizeof *dynamic_array);
    dynamic_array[0] = use_frame_pointer(aligned_value);
    return dynamic_array[0];
}

NOINLINE int save_registers(int a, int b, int c)
{
    return realign_stack(a) * a + run_leaf(b) * b + use_frame_pointer(c) * c;
}

void run_single_stepped(void)
{
    enum { TRAP_FLAG = 0x100 };
    /* Force a frame pointer, because clang emits no CFI for the pushes that access the flags. */
    *(volatile char *)alloca((size_t)sink) = 0;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    sink = save_registers(sink, sink, sink) & 3;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(unsigned)TRAP_FLAG);
    sink = 3;
}

void copy_stack(unsigned char *destination, const volatile unsigned char *source,
                unsigned long size)
{
    while (size--)
        *destination++ = *source++;
}
