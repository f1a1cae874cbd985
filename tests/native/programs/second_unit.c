/*
 * A second compilation unit for inlined.c. It has a static function with a duplicate name, and a
 * large unreferenced function for the linker to discard.
 */
extern volatile int sink;
void discarded(void);
int second_unit(int n);

#define TIMES_8(step) step step step step step step step step

void discarded(void)
{
#ifndef SMALL /* the body takes most of the compile time */
    TIMES_8(TIMES_8(TIMES_8(sink = sink + 1;)))
    TIMES_8(TIMES_8(TIMES_8(sink = sink + 2;)))
#endif
}

static __attribute__((noinline)) void duplicate_name(int n)
{
    sink = n - 7;
}

int second_unit(int n)
{
    duplicate_name(n);
    return sink ^ n;
}
