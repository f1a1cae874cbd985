/* usage: leak_blocks COUNT SIZE. Leaks COUNT blocks of SIZE bytes, and frees one other. */
#include <stdlib.h>

static void *volatile last_block;

__attribute__((noinline)) static void leak_blocks(long count, size_t size)
{
    for (long i = 0; i < count; i++)
        last_block = malloc(size);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    last_block = malloc(1);
    free(last_block);
    leak_blocks(strtol(argv[1], NULL, 10), strtoul(argv[2], NULL, 10));
    return 0;
}
