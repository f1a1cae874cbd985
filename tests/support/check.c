/* Test assertions and in-memory captures. Failures print to standard error and abort. */
#include "tests/support/check.h"

#include <stdarg.h>
#include <stdio.h>

static char failure_context[256];

void set_failure_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure_context, sizeof failure_context, format, arguments);
    va_end(arguments);
}

void abort_test(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\n%s%s\n", *failure_context ? "context:  " : "", failure_context);
    abort();
}

void expect_success(struct stz_error *error)
{
    if (error)
        abort_test("unexpected error: %s", error->message);
}

void expect_error(struct stz_error *error, enum stz_error_code code, const char *message_part)
{
    if (!error)
        abort_test("expected an error containing \"%s\", got success", message_part);
    if (error->code != code || !strstr(error->message, message_part))
        abort_test("got error %d \"%s\", expected error %d containing \"%s\"", error->code,
                   error->message, code, message_part);
    stz_error_destroy(error);
}

void append_bytes(struct stz_memory_sink *file, const void *bytes, size_t size)
{
    expect_success(STZ_APPEND(&file->pool, &file->bytes, bytes, size));
}

struct stz_writer *create_memory_writer(struct stz_memory_sink *file)
{
    struct stz_writer *writer;
    expect_success(stz_writer_create(stz_sink_from_memory(file), NULL, &writer));
    return writer;
}

struct stz_error *open_memory_capture(const void *bytes, size_t size, bool verify,
                                      struct stz_reader **reader)
{
    struct stz_input input = stz_input_from_memory("test.stz", bytes, size);
    struct stz_reader_options options = {sizeof options, verify};
    return stz_reader_open(&input, 1, &options, reader);
}

struct stz_reader *open_intact_capture(const struct stz_memory_sink *file)
{
    struct stz_reader *reader;
    const struct stz_damage *damage;
    expect_success(open_memory_capture(file->bytes.items, file->bytes.count, true, &reader));
    if (stz_reader_damage(reader, &damage))
        abort_test("damage at byte %" PRIu64 ": %s", damage->offset, damage->what);
    return reader;
}

size_t count_damage(const struct stz_reader *reader)
{
    return stz_reader_damage(reader, &(const struct stz_damage *){NULL});
}
