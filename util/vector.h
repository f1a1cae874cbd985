/*
 * A growable array whose memory belongs to a pool. A zero-initialized vector is empty. The macros
 * take the vector's address and evaluate it more than once. Those that take `pool` evaluate to an
 * error (out of memory) or NULL; on failure the vector is unchanged.
 */
#ifndef STZ_UTIL_VECTOR_H
#define STZ_UTIL_VECTOR_H

#include "util/pool.h"

#include <stdlib.h>
#include <string.h>

#define STZ_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef STZ_VECTOR(uint8_t) stz_byte_vector;
typedef STZ_VECTOR(uint32_t) stz_u32_vector;
typedef STZ_VECTOR(uint64_t) stz_u64_vector;
typedef STZ_VECTOR(int64_t) stz_i64_vector;

/*
 * The slow path of STZ_RESERVE: reallocates a vector for at least `min_capacity` items of
 * `item_size` bytes. `items` and `capacity` point at the vector's members. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_vector_grow(struct stz_pool *pool, void *items, size_t *capacity,
                                               size_t min_capacity, size_t item_size);

/* Ensures capacity for `min_capacity` items in total. On success `items` is not NULL. */
#define STZ_RESERVE(pool, vector, min_capacity)                                                    \
    __extension__({                                                                                \
        size_t min_capacity_ = (min_capacity);                                                     \
        min_capacity_ <= (vector)->capacity && (vector)->items                                     \
            ? NULL                                                                                 \
            : stz_vector_grow(pool, &(vector)->items, &(vector)->capacity, min_capacity_,          \
                              sizeof *(vector)->items);                                            \
    })

/* Sets the count to `new_count`. New items are uninitialized. */
#define STZ_RESIZE(pool, vector, new_count)                                                        \
    __extension__({                                                                                \
        size_t resized_ = (new_count);                                                             \
        struct stz_error *resize_error_ = STZ_RESERVE(pool, vector, resized_);                     \
        if (!resize_error_)                                                                        \
            (vector)->count = resized_;                                                            \
        resize_error_;                                                                             \
    })

/* Appends zeroed items until there are at least `min_count`. */
#define STZ_EXTEND(pool, vector, min_count)                                                        \
    __extension__({                                                                                \
        size_t old_count_ = (vector)->count, min_count_ = (min_count);                             \
        struct stz_error *extend_error_ =                                                          \
            STZ_RESIZE(pool, vector, STZ_MAX(old_count_, min_count_));                             \
        if (!extend_error_ && min_count_ > old_count_)                                             \
            memset((vector)->items + old_count_, 0,                                                \
                   (min_count_ - old_count_) * sizeof *(vector)->items);                           \
        extend_error_;                                                                             \
    })

/* Replaces the items with `new_count` zeroed ones. */
#define STZ_RESET(pool, vector, new_count)                                                         \
    ((vector)->count = 0, STZ_EXTEND(pool, vector, new_count))

/* Appends one item: an expression or a braced initializer. */
#define STZ_PUSH(pool, vector, ...)                                                                \
    __extension__({                                                                                \
        __typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                        \
        struct stz_error *push_error_ = STZ_RESERVE(pool, vector, (vector)->count + 1);            \
        if (!push_error_)                                                                          \
            (vector)->items[(vector)->count++] = pushed_;                                          \
        push_error_;                                                                               \
    })

/* Appends `source_count` items from `source`, which must not point into the vector. */
#define STZ_APPEND(pool, vector, source, source_count)                                             \
    __extension__({                                                                                \
        size_t end_ = (vector)->count, added_ = (source_count);                                    \
        struct stz_error *append_error_ = STZ_RESIZE(pool, vector, end_ + added_);                 \
        if (!append_error_ && added_)                                                              \
            memcpy((vector)->items + end_, source, added_ * sizeof *(vector)->items);              \
        append_error_;                                                                             \
    })

/* Sorts with qsort. Safe for an empty vector, whose NULL `items` qsort does not accept. */
#define STZ_QSORT(vector, compare)                                                                 \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)   \
                     : (void)0)

/*
 * Binary search: evaluates to the first index in [`start`, `end`) at which `is_before` is false, or
 * to `end`. `is_before` is an expression of `index` that is true for a prefix of the range.
 */
#define STZ_SEARCH(index, start, end, is_before)                                                   \
    __extension__({                                                                                \
        size_t low_ = (start);                                                                     \
        for (size_t high_ = (end); low_ < high_;) {                                                \
            size_t index = low_ + (high_ - low_) / 2;                                              \
            if (is_before)                                                                         \
                low_ = index + 1;                                                                  \
            else                                                                                   \
                high_ = index;                                                                     \
        }                                                                                          \
        low_;                                                                                      \
    })

/* The last item of a nonempty vector. */
#define STZ_LAST(vector) ((vector)->items[(vector)->count - 1])

/* Loops with `item` pointing at each item. The vector must not grow during the loop. */
#define STZ_EACH(item, vector)                                                                     \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

/* Exchanges the values of the lvalues `a` and `b`. */
#define STZ_SWAP(a, b)                                                                             \
    do {                                                                                           \
        __typeof__(a) swapped_ = (a);                                                              \
        (a) = (b);                                                                                 \
        (b) = swapped_;                                                                            \
    } while (0)

#endif
