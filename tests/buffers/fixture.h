/* A test fixture: a buffer in shared memory, and a drain that writes it to an in-memory capture. */
#ifndef STZ_TESTS_BUFFERS_FIXTURE_H
#define STZ_TESTS_BUFFERS_FIXTURE_H

#include <sampletrie/sampletrie.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Fails the current test with the message of `error`, unless it is NULL. */
void assert_success(struct stz_error *error);

struct fixture {
    struct stz_buffer *buffer; /* shared with forked children */
    size_t buffer_size;        /* in bytes */
    int capture_fd;
    struct stz_writer *writer;
    struct stz_drain_options drain_options;
    struct stz_drain *drain;
};

/*
 * Returns a fixture with `buffer_options`, whose `size` need not be set. `timeout_ms` is the
 * drain's timeout for an unfinished record, or 0 for the default. Free it with fixture_finish.
 */
struct fixture fixture_create(struct stz_buffer_options buffer_options, uint32_t timeout_ms);

/*
 * Finishes the drain and the capture, reads the capture with `visitor`, and frees `fixture`.
 * Returns the counts in the capture, after asserting that they equal the drain's.
 */
struct stz_drain_counts fixture_finish(struct fixture *fixture, struct stz_visitor visitor);

/* Dumps the buffer of `fixture` to a capture, reads it with `visitor`, and returns its counts. */
struct stz_drain_counts fixture_dump(const struct fixture *fixture, struct stz_visitor visitor);

#endif
