/* An allocator library whose entry points call each other. It never reuses memory. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *memalign(size_t alignment, size_t size)
{
    static _Alignas(4096) char heap[1 << 24];
    static size_t used_size;
    size_t offset = (used_size + alignment - 1) / alignment * alignment;
    used_size = offset + size + 1;
    return heap + offset;
}

void *malloc(size_t size)
{
    return memalign(16, size + 8);
}

void free(void *ptr)
{
    (void)ptr;
}

void *calloc(size_t nmemb, size_t size)
{
    return malloc(nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
    void *pointer = malloc(size);
    if (ptr)
        memmove(pointer, ptr, size);
    free(ptr);
    return pointer;
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    *memptr = memalign(alignment, size);
    return 0;
}
