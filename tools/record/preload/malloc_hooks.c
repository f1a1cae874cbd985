/*
 * Hooks the malloc family, and forwards each call to the allocator that the program would otherwise
 * use. reallocarray needs no hook, because it tail-calls realloc.
 */
#include "tools/record/preload/allocation_sampler.h"

#include <malloc.h>
#include <stdlib.h>

STZ_DECLARE_NEXT(malloc);
STZ_DECLARE_NEXT(calloc);
STZ_DECLARE_NEXT(realloc);
STZ_DECLARE_NEXT(free);
STZ_DECLARE_NEXT(posix_memalign);
STZ_DECLARE_NEXT(aligned_alloc);
STZ_DECLARE_NEXT(memalign);
STZ_DECLARE_NEXT(valloc);
STZ_DECLARE_NEXT(pvalloc);

STZ_HOOK void *malloc(size_t size)
{
    return STZ_SAMPLE_ALLOCATION_CALL(STZ_NEXT(malloc)(size), size);
}

STZ_HOOK void *calloc(size_t nmemb, size_t size)
{
    return STZ_SAMPLE_ALLOCATION_CALL(STZ_NEXT(calloc)(nmemb, size), nmemb * size);
}

STZ_HOOK void free(void *ptr)
{
    stz_allocation_sampler_handle_free(ptr);
    STZ_NEXT(free)(ptr);
}

STZ_HOOK void *realloc(void *ptr, size_t size)
{
    return STZ_SAMPLE_REALLOCATION_CALL(STZ_NEXT(realloc)(ptr, size), ptr, size);
}

STZ_HOOK int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    enum stz_allocator_nesting nesting = stz_allocation_sampler_enter_allocator();
    int error_number = STZ_NEXT(posix_memalign)(memptr, alignment, size);
    stz_allocation_sampler_leave_allocator(nesting, error_number ? NULL : *memptr, size);
    return error_number;
}

STZ_HOOK void *aligned_alloc(size_t alignment, size_t size)
{
    return STZ_SAMPLE_ALLOCATION_CALL(STZ_NEXT(aligned_alloc)(alignment, size), size);
}

STZ_HOOK void *memalign(size_t alignment, size_t size)
{
    return STZ_SAMPLE_ALLOCATION_CALL(STZ_NEXT(memalign)(alignment, size), size);
}

STZ_HOOK void *valloc(size_t size)
{
    return STZ_SAMPLE_ALLOCATION_CALL(STZ_NEXT(valloc)(size), size);
}

STZ_HOOK void *pvalloc(size_t size)
{
    return STZ_SAMPLE_ALLOCATION_CALL(STZ_NEXT(pvalloc)(size), size);
}
