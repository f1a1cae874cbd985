/* main calls outer; middle is inlined in outer, inner in middle. inner is also out of line. */
#include <stdio.h>
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

volatile int sink;
int second_unit(int n);
void outer(int n);

INLINE void inner(int n)
{
    sink = n * 3; /* inner's line */
}

INLINE void middle(int n)
{
    inner(n); /* middle's line */
    sink = 1;
}

__attribute__((noinline)) void outer(int n)
{
    middle(n); /* outer's line */
    sink = 2;
}

static __attribute__((noinline)) void duplicate_name(int n)
{
    sink = n + 5;
}

void (*volatile inner_pointer)(int) = inner;

int main(int argc, char **argv)
{
    outer(argc);
    duplicate_name(atoi(argv[0]));
    inner_pointer(argc);
    sink = second_unit(argc);
    return puts(argv[0]);
}
