/* The growth policy of vectors. */
#include "util/vector.h"

struct stz_error *stz_vector_grow(struct stz_pool *pool, void *items, size_t *capacity,
                                  size_t min_capacity, size_t item_size)
{
    /* Over-allocate: a reused buffer is often requested again with a slightly larger size. */
    size_t new_capacity = STZ_MAX(min_capacity + min_capacity / 8, *capacity + *capacity / 2 + 4);
    void *block;
    memcpy(&block, items, sizeof block);
    block =
        new_capacity < min_capacity ? NULL : stz_pool_resize(pool, block, new_capacity, item_size);
    if (!block)
        return stz_error_get_out_of_memory();
    memcpy(items, &block, sizeof block);
    *capacity = new_capacity;
    return NULL;
}
