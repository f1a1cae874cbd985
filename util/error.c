/* An error and its message share one allocation, with the message after the struct. */
#include "util/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const struct stz_error out_of_memory = {STZ_ERROR_MEMORY, "out of memory"};

static bool is_heap_allocated(const struct stz_error *error)
{
    return error->message == (const char *)(error + 1);
}

struct stz_error *stz_error_get_out_of_memory(void)
{
    return (struct stz_error *)&out_of_memory;
}

/* Creates an error whose message is `format`, followed by ": `cause`" unless `cause` is NULL. */
__attribute__((format(printf, 3, 0))) static struct stz_error *
format_error(enum stz_error_code code, const char *cause, const char *format, va_list arguments)
{
    va_list arguments_copy;
    va_copy(arguments_copy, arguments);
    int length = vsnprintf(NULL, 0, format, arguments_copy);
    va_end(arguments_copy);
    if (length < 0)
        return stz_error_get_out_of_memory();

    size_t size = (size_t)length + (cause ? strlen(": ") + strlen(cause) : 0) + 1;
    struct stz_error *error = malloc(sizeof *error + size);
    if (!error)
        return stz_error_get_out_of_memory();
    char *message = (char *)(error + 1);
    vsnprintf(message, size, format, arguments);
    if (cause)
        snprintf(message + length, size - (size_t)length, ": %s", cause);
    *error = (struct stz_error){code, message};
    return error;
}

struct stz_error *stz_error_create(enum stz_error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct stz_error *error = format_error(code, NULL, format, arguments);
    va_end(arguments);
    return error;
}

void stz_error_destroy(struct stz_error *error)
{
    if (error && is_heap_allocated(error))
        free(error);
}

/* Returns the description of errno, which may be stored in the `size` bytes at `buffer`. */
static const char *describe_errno(char *buffer, size_t size)
{
    struct rlimit limit;
    if (errno != EFBIG || getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
        return strerror_r(errno, buffer, size);
    snprintf(buffer, size, "File too large: the file size limit (ulimit -f) is %" PRIu64 " bytes",
             (uint64_t)limit.rlim_cur);
    return buffer;
}

struct stz_error *stz_error_from_errno(const char *format, ...)
{
    char buffer[128];
    const char *cause = describe_errno(buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    struct stz_error *error = format_error(STZ_ERROR_IO, cause, format, arguments);
    va_end(arguments);
    return error;
}

struct stz_error *stz_error_from_limit(const char *subject, uint64_t limit)
{
    return stz_error_create(STZ_ERROR_LIMIT, "%s is over the limit of %" PRIu64, subject, limit);
}

struct stz_error *stz_error_add_context(struct stz_error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    struct stz_error *wrapped = format_error(error->code, error->message, format, arguments);
    va_end(arguments);
    stz_error_destroy(error);
    return wrapped;
}

struct stz_error *stz_error_add_offset(struct stz_error *error, uint64_t offset)
{
    return stz_error_add_context(error, "at byte %" PRIu64, offset);
}

struct stz_error *stz_options_copy_sized(const void *user_options, void *options, size_t size)
{
    memset(options, 0, size);
    if (!user_options)
        return NULL;
    size_t user_size = *(const size_t *)user_options;
    if (user_size < sizeof user_size)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "the options' size field is %zu, expected the size of the struct",
                                user_size);
    for (size_t i = size; i < user_size; i++)
        if (((const uint8_t *)user_options)[i])
            return stz_error_create(
                STZ_ERROR_UNSUPPORTED,
                "the option at struct offset %zu needs a newer libsampletrie, or the "
                "size field %zu is wrong: this version's struct has %zu bytes",
                i, user_size, size);
    memcpy(options, user_options, STZ_MIN(size, user_size));
    return NULL;
}
