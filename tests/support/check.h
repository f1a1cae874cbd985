/* Assertions that abort, so that tests and fuzz targets can share them, and in-memory captures. */
#ifndef STZ_TESTS_SUPPORT_CHECK_H
#define STZ_TESTS_SUPPORT_CHECK_H

#include "util/memory_sink.h"

#include <sampletrie/sampletrie.h>

#include <inttypes.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

/* Sets a printf description of the current case, such as its seed, for abort_test to print. */
void set_failure_context(const char *format, ...) PRINTF_LIKE(1);
/* Prints the printf `format` and the failure context, and aborts. */
_Noreturn void abort_test(const char *format, ...) PRINTF_LIKE(1);

/* Aborts if `condition` is false. Unlike assert, it is active in every build. */
#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : abort_test("%s:%d: %s", __FILE__, __LINE__, #condition))

/* Aborts unless `error` is NULL. */
void expect_success(struct stz_error *error);
/* Aborts unless `error` has `code` and its message contains `message_part`. Destroys `error`. */
void expect_error(struct stz_error *error, enum stz_error_code code, const char *message_part);

/* Compares two strings. NULL equals "". */
static inline bool strings_equal(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

/* Appends `size` `bytes` to `file`. */
void append_bytes(struct stz_memory_sink *file, const void *bytes, size_t size);
/* Returns a writer with default options that appends to `file`. The caller destroys it. */
struct stz_writer *create_memory_writer(struct stz_memory_sink *file);

/* Opens the `size` `bytes`, which must outlive `*reader`, with the reader option `verify`. */
STZ_MUST_USE struct stz_error *open_memory_capture(const void *bytes, size_t size, bool verify,
                                                   struct stz_reader **reader);
/* Opens and verifies `file`, and aborts if it is damaged. The caller destroys the reader. */
struct stz_reader *open_intact_capture(const struct stz_memory_sink *file);
/* Returns the number of damage records that `reader` has found so far. */
size_t count_damage(const struct stz_reader *reader);

#endif
