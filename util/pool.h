/*
 * A memory pool: it owns its allocations and frees them together, so destroying an object is one
 * call and error paths cannot leak. A zero-initialized pool is valid and uses malloc. Not
 * thread-safe.
 */
#ifndef STZ_UTIL_POOL_H
#define STZ_UTIL_POOL_H

#include "util/error.h"

struct stz_pool {
    struct stz_allocator allocator;
    struct stz_pool_block *blocks; /* doubly linked list */
    char *slab;                    /* the block that small allocations are taken from, end first */
    size_t slab_free_size;
};

/* Frees every block of `pool`, which stays usable. `pool` may itself be in one of the blocks. */
void stz_pool_deinit(struct stz_pool *pool);

/*
 * Allocates a zeroed object of `size` bytes from a new pool, and stores that pool in the object at
 * `pool_offset`. Deinitializing that member frees the object. Returns NULL if out of memory.
 */
void *stz_pool_create_owner(struct stz_allocator allocator, size_t size, size_t pool_offset);
#define STZ_CREATE_OWNER(allocator, type)                                                          \
    ((type *)stz_pool_create_owner(allocator, sizeof(type), offsetof(type, pool)))

/*
 * Like reallocarray: resizes `block`, which is NULL or from this function, to `count` items of
 * `size` bytes. Returns NULL if out of memory, and leaves `block` unchanged.
 */
void *stz_pool_resize(struct stz_pool *pool, void *block, size_t count, size_t size);
/* Frees `block`, which is NULL or from stz_pool_resize, before its pool is deinitialized. */
void stz_pool_free(struct stz_pool *pool, void *block);

/* The following results are freed only with `pool`, and are NULL if out of memory. */

/* Allocates `size` uninitialized bytes. */
void *stz_pool_allocate(struct stz_pool *pool, size_t size);
/* Allocates `count` zeroed items of `size` bytes. */
void *stz_pool_allocate_zeroed(struct stz_pool *pool, size_t count, size_t size);
/* Copies the NUL-terminated `string`. */
char *stz_pool_duplicate_string(struct stz_pool *pool, const char *string);
/* Copies `length` bytes of `string` and appends a NUL. */
char *stz_pool_copy_string(struct stz_pool *pool, const char *string, size_t length);
/* Returns the result of the printf `format`. */
char *stz_pool_format_string(struct stz_pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns the out-of-memory error if `pointer`, an allocation's result, is NULL. */
static inline STZ_MUST_USE struct stz_error *stz_check_allocation(const void *pointer)
{
    return pointer ? NULL : stz_error_get_out_of_memory();
}

/* Points `pointer` at `count` zeroed items from `pool`. Evaluates to an error or NULL. */
#define STZ_NEW(pool, pointer, count)                                                              \
    stz_check_allocation((pointer) = stz_pool_allocate_zeroed(pool, count, sizeof *(pointer)))

#endif
