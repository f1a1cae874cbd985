/*
 * A protobuf-c allocator with a size budget: two bytes of input can request a complete struct, so
 * unpacking must be bounded. Unpacked messages are freed only with the pool.
 */
#ifndef STZ_UTIL_PROTOBUF_ALLOCATOR_H
#define STZ_UTIL_PROTOBUF_ALLOCATOR_H

#include "util/pool.h"

#include <protobuf-c/protobuf-c.h>

struct stz_protobuf_allocator {
    struct stz_pool *pool;
    size_t budget;         /* maximum of allocated_size, in bytes */
    size_t allocated_size; /* bytes requested so far, with overhead */
    bool is_out_of_memory; /* an allocation within the budget failed */
};

/* Returns protobuf-c callbacks that use `allocator`, which must outlive them. */
ProtobufCAllocator stz_protobuf_allocator_get_callbacks(struct stz_protobuf_allocator *allocator);
/*
 * Call after unpacking. Returns an error if an allocation failed: out of memory, or a limit error
 * that calls the budget `limit_name`.
 */
STZ_MUST_USE struct stz_error *
stz_protobuf_allocator_check_failure(const struct stz_protobuf_allocator *allocator,
                                     const char *limit_name);

#endif
