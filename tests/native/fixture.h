/*
 * A cmocka fixture: a writer to an in-memory file, with a symbolizer, an address space and an
 * unwinder attached.
 */
#ifndef STZ_TESTS_NATIVE_FIXTURE_H
#define STZ_TESTS_NATIVE_FIXTURE_H

#include "native/unwind/unwinder.h"
#include "tests/support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

struct fixture {
    int fd;
    struct stz_writer *writer;
    struct stz_symbolizer *symbolizer;
    struct stz_address_space *space;
    struct stz_unwinder *unwinder;
    struct stz_reader *reader;
    stz_id source;
};

static inline int set_up_fixture(void **state)
{
    static struct fixture fixture;
    fixture = (struct fixture){.fd = memfd_create("capture", 0)};
    expect_success(stz_writer_create(stz_sink_from_fd(fixture.fd), NULL, &fixture.writer));
    expect_success(
        stz_writer_add_source(fixture.writer, &(struct stz_source){"test"}, &fixture.source));
    expect_success(stz_symbolizer_create(fixture.writer, NULL, &fixture.symbolizer));
    expect_success(stz_address_space_create(fixture.writer, fixture.symbolizer, &fixture.space));
    expect_success(stz_unwinder_create(fixture.symbolizer, fixture.space, &fixture.unwinder));
    stz_writer_set_namer(fixture.writer, stz_address_space_get_symbolizer_callback(fixture.space));
    *state = &fixture;
    return 0;
}

static inline int tear_down_fixture(void **state)
{
    struct fixture *fixture = *state;
    stz_reader_destroy(fixture->reader);
    stz_unwinder_destroy(fixture->unwinder);
    stz_address_space_destroy(fixture->space);
    stz_symbolizer_destroy(fixture->symbolizer);
    stz_writer_destroy(fixture->writer);
    return close(fixture->fd);
}

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_fixture, tear_down_fixture)

/* Adds a process to the capture, and returns its ID. */
static inline stz_id add_process(struct fixture *fixture)
{
    stz_id id;
    expect_success(
        stz_writer_add_process(fixture->writer, &(struct stz_process){fixture->source}, &id));
    return id;
}

/* Adds the local file `path` as a live module, and returns its ID. */
static inline stz_id add_module(struct fixture *fixture, const char *path)
{
    stz_id id;
    expect_success(stz_symbolizer_add_module(fixture->symbolizer, &(struct stz_module){path},
                                             STZ_MODULE_LIVE, &id));
    return id;
}

/* Finishes the capture and opens it. The fixture owns the returned catalog. */
static inline const struct stz_catalog *finish_and_read_catalog(struct fixture *fixture)
{
    struct stz_input input;
    expect_success(stz_writer_finish(fixture->writer));
    expect_success(stz_input_from_fd("capture", dup(fixture->fd), &input));
    expect_success(stz_reader_open(&input, 1, NULL, &fixture->reader));
    return stz_reader_catalog(fixture->reader);
}

#endif
