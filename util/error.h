/*
 * Creating and propagating errors, scope guards and general macros. A fallible function returns an
 * error that its caller owns, or NULL on success.
 */
#ifndef STZ_UTIL_ERROR_H
#define STZ_UTIL_ERROR_H

#include <sampletrie/base.h>

#define STZ_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define STZ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define STZ_MAX(a, b) ((a) > (b) ? (a) : (b))
/* Three-way comparison, for qsort: -1, 0 or 1. */
#define STZ_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* Like STZ_COMPARE, for the absolute values of two int64_t. Neither may be INT64_MIN. */
#define STZ_COMPARE_ABSOLUTE(a, b) STZ_COMPARE(STZ_MAX(a, -(a)), STZ_MAX(b, -(b)))
#define STZ_CONTAINER_OF(pointer, type, member)                                                    \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Returns the error of `call`, if any, from the enclosing function. */
#define STZ_TRY(call)                                                                              \
    do {                                                                                           \
        struct stz_error *try_error_ = (call);                                                     \
        if (__builtin_expect(try_error_ != NULL, 0))                                               \
            return try_error_;                                                                     \
    } while (0)

/* `STZ_SCOPED(stz_x) x` calls stz_x_deinit when it leaves scope. */
#define STZ_SCOPED(type) __attribute__((cleanup(type##_deinit))) struct type
/* Evaluates to `pointer` and sets it to NULL: transfers ownership out of a scope guard. */
#define STZ_MOVE(pointer)                                                                          \
    __extension__({                                                                                \
        __typeof__(pointer) moved_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        moved_;                                                                                    \
    })

/* The return type of a function that always returns an error. */
#define STZ_RETURNS_ERROR STZ_MUST_USE __attribute__((returns_nonnull)) struct stz_error *

/* Creates a STZ_ERROR_MALFORMED error from printf arguments. */
#define STZ_MALFORMED(...) stz_error_create(STZ_ERROR_MALFORMED, __VA_ARGS__)
/* Returns the static out-of-memory error, without allocating. Destroying it has no effect. */
STZ_RETURNS_ERROR stz_error_get_out_of_memory(void);
/* Creates a STZ_ERROR_IO error: the printf `format`, ": " and the description of errno. */
STZ_RETURNS_ERROR stz_error_from_errno(const char *format, ...)
    __attribute__((format(printf, 1, 2)));
/*
 * Creates a STZ_ERROR_LIMIT error, "`subject` is over the limit of `limit`", for a count that stops
 * at the limit. Where the complete value is known, use stz_value_check_limit.
 */
STZ_RETURNS_ERROR stz_error_from_limit(const char *subject, uint64_t limit);
/*
 * Returns `error` with the printf `format` and ": " before its message. Takes ownership of `error`.
 * Returns NULL if `error` is NULL.
 */
STZ_MUST_USE struct stz_error *stz_error_add_context(struct stz_error *error, const char *format,
                                                     ...) __attribute__((format(printf, 2, 3)));
/* Like stz_error_add_context, with the prefix "at byte `offset`". */
STZ_MUST_USE struct stz_error *stz_error_add_offset(struct stz_error *error, uint64_t offset);

/*
 * Copies `user_options`, a struct whose first member is its size, to `options`, which has `size`
 * bytes. Fields beyond the size in `user_options`, or all fields if it is NULL, become 0. Fails if
 * the size is unset, or if a field that this version does not know is nonzero.
 */
STZ_MUST_USE struct stz_error *stz_options_copy_sized(const void *user_options, void *options,
                                                      size_t size);

#endif
