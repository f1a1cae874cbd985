/* Allocates in a function called FUNCTION, prints "ready", and waits for the end of its input. */
#include <stdlib.h>
#include <unistd.h>

#ifndef FUNCTION
#define FUNCTION allocate
#define SIZE 1
#endif

static void *volatile block;

__attribute__((noipa)) static void FUNCTION(void)
{
    block = malloc(SIZE);
}

int main(void)
{
    FUNCTION();
    char byte;
    return write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) < 0;
}
