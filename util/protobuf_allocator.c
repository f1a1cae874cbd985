/* The allocation callbacks for protobuf-c. */
#include "util/protobuf_allocator.h"

enum { BLOCK_OVERHEAD = 32 }; /* bytes charged for each allocation, besides its size */

static void *allocate_within_budget(void *context, size_t size)
{
    struct stz_protobuf_allocator *allocator = context;
    allocator->allocated_size += size + BLOCK_OVERHEAD;
    if (allocator->allocated_size > allocator->budget)
        return NULL;
    void *block = stz_pool_allocate(allocator->pool, size);
    allocator->is_out_of_memory |= !block;
    return block;
}

static void ignore_free(void *context, void *block)
{
    (void)context;
    (void)block;
}

ProtobufCAllocator stz_protobuf_allocator_get_callbacks(struct stz_protobuf_allocator *allocator)
{
    return (ProtobufCAllocator){allocate_within_budget, ignore_free, allocator};
}

struct stz_error *
stz_protobuf_allocator_check_failure(const struct stz_protobuf_allocator *allocator,
                                     const char *limit_name)
{
    if (allocator->is_out_of_memory)
        return stz_error_get_out_of_memory();
    return allocator->allocated_size > allocator->budget
               ? stz_error_from_limit(limit_name, allocator->budget)
               : NULL;
}
