/*
 * Errors, memory allocation and I/O, and the conventions that every other header follows:
 *
 * - A function declared STZ_FALLIBLE returns NULL on success. Otherwise it returns an error, which
 *   the caller owns and frees with stz_error_destroy. Results are stored through the last
 *   parameters. Any such function may fail with STZ_ERROR_MEMORY.
 * - The first member of an options struct is `size`, which the caller sets to the struct's sizeof.
 *   Zero selects the default in every other field, and a NULL pointer selects all defaults.
 * - Destroy functions accept NULL.
 * - The library has no global state and never prints, exits or aborts. One thread at a time may use
 *   a handle and the handles created from it.
 */
#ifndef SAMPLETRIE_BASE_H
#define SAMPLETRIE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function that the shared library exports. */
#ifdef __cplusplus
#define STZ_API extern "C" __attribute__((visibility("default")))
#else
#define STZ_API __attribute__((visibility("default")))
#endif
#define STZ_MUST_USE __attribute__((warn_unused_result))
/* The return type of an exported function that returns NULL or an error. */
#define STZ_FALLIBLE STZ_API STZ_MUST_USE struct stz_error *

/*
 * Scope guards. A handle declared as `STZ_AUTO(stz_reader) *reader = NULL;` is destroyed when the
 * variable goes out of scope. STZ_DEFINE_AUTO(type) enables that for `struct type`, which must have
 * a function `type_destroy`. These headers enable it for every type that has one.
 */
#define STZ_DEFINE_AUTO(type)                                                                      \
    static inline __attribute__((unused)) void type##_cleanup(struct type **variable)              \
    {                                                                                              \
        type##_destroy(*variable);                                                                 \
    }
#define STZ_AUTO(type) __attribute__((cleanup(type##_cleanup))) struct type

/* Returns the library's version as a static string, such as "0.1.0". */
STZ_API const char *stz_version(void);

enum stz_error_code {
    STZ_ERROR_MEMORY = 1,  /* an allocation failed */
    STZ_ERROR_IO,          /* a read, write or other system call failed */
    STZ_ERROR_ARGUMENT,    /* the caller passed an invalid argument or violated a precondition */
    STZ_ERROR_MALFORMED,   /* the input violates its format */
    STZ_ERROR_UNSUPPORTED, /* the input has an unknown format, version or required feature */
    STZ_ERROR_LIMIT,       /* a limit in limits.h was exceeded */
    STZ_ERROR_NOT_FOUND,   /* a query refers to something that the capture does not contain */
};

struct stz_error {
    enum stz_error_code code;
    /*
     * The cause and, for invalid input, the file name and byte offset. It may contain unescaped
     * bytes of the input. Valid until the error is destroyed.
     */
    const char *message;
};

/*
 * Creates an error with `code` and a printf-style message, for a callback to return. Never returns
 * NULL: if allocation fails, the result is an STZ_ERROR_MEMORY error.
 */
STZ_FALLIBLE stz_error_create(enum stz_error_code code, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
/* Frees `error` and its message. */
STZ_API void stz_error_destroy(struct stz_error *error);
STZ_DEFINE_AUTO(stz_error)

/*
 * A custom allocator, used for everything except errors and zstd's contexts. It must be
 * thread-safe, because queries call it from several threads.
 */
struct stz_allocator {
    /*
     * Resizes `block` to `size` bytes like realloc; a `size` of 0 frees it. A NULL function selects
     * the C library's allocator.
     */
    void *(*reallocate)(void *context, void *block, size_t size);
    void *context; /* passed to the callback */
};

/* A sequential output stream. The library never seeks in it. */
struct stz_sink {
    /* Writes all `size` bytes at `bytes`, or returns an error. */
    struct stz_error *(*write)(void *context, const void *bytes, size_t size);
    /* Makes the bytes written so far durable, like fsync. May be NULL. */
    struct stz_error *(*sync)(void *context);
    void *context; /* passed to the callbacks */
};

/* Returns a sink that writes to `fd`. The caller keeps ownership of `fd` and closes it. */
STZ_API struct stz_sink stz_sink_from_fd(int fd);

/* A random-access input from which a reader reads captures. */
struct stz_input {
    const char *name; /* shown in error messages and damage reports */
    uint64_t size;    /* in bytes */
    /*
     * Copies exactly `size` bytes from `offset` into `bytes`, or returns an error. Called from
     * several threads concurrently.
     */
    struct stz_error *(*read)(void *context, uint64_t offset, void *bytes, size_t size);
    /* Called once, when the reader is destroyed or fails to open. May be NULL. */
    void (*close)(void *context);
    void *context; /* passed to the callbacks */
};

/*
 * Returns an input called `name` that reads the `size` bytes at `bytes`. They are not copied, and
 * must outlive the reader.
 */
STZ_API struct stz_input stz_input_from_memory(const char *name, const void *bytes, size_t size);
/*
 * Stores in `*input` an input called `name` that reads `fd`. Takes ownership of `fd`, even on
 * failure. Fails with STZ_ERROR_IO unless `fd` refers to a regular file.
 */
STZ_FALLIBLE stz_input_from_fd(const char *name, int fd, struct stz_input *input);

#endif
