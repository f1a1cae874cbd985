/*
 * One reusable buffer for temporary arrays. The steps that decode and analyze a block take turns
 * with it, because the page faults of new memory would cost more than most of those steps do.
 *
 * It has one user at a time: every successful acquire is followed by exactly one release before the
 * next acquire. Builds without NDEBUG assert this. Under AddressSanitizer only the acquired bytes
 * are addressable, so an overrun or a use after release is reported. It is not thread-safe.
 */
#ifndef STZ_UTIL_SCRATCH_H
#define STZ_UTIL_SCRATCH_H

#include "util/vector.h"

/* A zeroed scratch buffer is empty and not in use. */
struct stz_scratch {
    stz_byte_vector bytes; /* grows to the largest size acquired; `count` is unused */
    bool is_in_use;
};

/*
 * Makes the memory of `scratch` addressable again. Call it before deinitializing the pool that owns
 * that memory, since a custom allocator may reuse it. `scratch` may still be in use.
 */
void stz_scratch_deinit(struct stz_scratch *scratch);

/*
 * Marks `scratch` as in use, and stores the address of `size` uninitialized bytes, aligned for any
 * type, in the object pointer that `pointer_address` points to. They are valid until the release.
 * The buffer grows in `pool`, which must be the same in every call. Fails only when out of memory,
 * and `scratch` is then not in use.
 */
STZ_MUST_USE struct stz_error *stz_scratch_acquire(struct stz_pool *pool,
                                                   struct stz_scratch *scratch, size_t size,
                                                   void *pointer_address);

/* Calls stz_scratch_acquire to point the lvalue `pointer` at `count` uninitialized items. */
#define STZ_SCRATCH_ACQUIRE_ARRAY(pool, scratch, pointer, count)                                   \
    stz_scratch_acquire(pool, scratch, (count) * sizeof *(pointer), &(pointer))

/* Ends the use of `scratch`, which must be in use, and invalidates the acquired pointer. */
void stz_scratch_release(struct stz_scratch *scratch);

/* The cleanup function of STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT: releases `*guard`. */
static inline void stz_scratch_release_guard(struct stz_scratch **guard)
{
    stz_scratch_release(*guard);
}

/* Declares a guard that releases `scratch` on every exit from the scope. Follows the acquire. */
#define STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(scratch)                                                 \
    __attribute__((cleanup(stz_scratch_release_guard),                                             \
                   unused)) struct stz_scratch *scratch_guard_ = (scratch)

#endif
