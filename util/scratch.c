/* The scratch buffer's ownership checks and AddressSanitizer annotations. */
#include "util/scratch.h"

#include <assert.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define HAS_ADDRESS_SANITIZER
#endif
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(HAS_ADDRESS_SANITIZER)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

void stz_scratch_deinit(struct stz_scratch *scratch)
{
    ASAN_UNPOISON_MEMORY_REGION(scratch->bytes.items, scratch->bytes.capacity);
    *scratch = (struct stz_scratch){0};
}

struct stz_error *stz_scratch_acquire(struct stz_pool *pool, struct stz_scratch *scratch,
                                      size_t size, void *pointer_address)
{
    assert(!scratch->is_in_use);
    stz_byte_vector *bytes = &scratch->bytes;
    /* The allocator reads the old buffer if it has to move it. */
    ASAN_UNPOISON_MEMORY_REGION(bytes->items, bytes->capacity);
    STZ_TRY(STZ_RESERVE(pool, bytes, size));
    ASAN_POISON_MEMORY_REGION(bytes->items + size, bytes->capacity - size);
    memcpy(pointer_address, &bytes->items, sizeof bytes->items);
    scratch->is_in_use = true;
    return NULL;
}

void stz_scratch_release(struct stz_scratch *scratch)
{
    assert(scratch->is_in_use);
    scratch->is_in_use = false;
    ASAN_POISON_MEMORY_REGION(scratch->bytes.items, scratch->bytes.capacity);
}
