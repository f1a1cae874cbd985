/*
 * A library with one function, NAME, that allocates SIZE bytes. It is built twice, so that two
 * libraries with the same layout are loaded alternately at the same address.
 */
#include "target_program.h"

NO_IPA void *NAME(void)
{
    use_cpu_ms(2);
    void *volatile pointer = malloc(SIZE);
    return pointer;
}
