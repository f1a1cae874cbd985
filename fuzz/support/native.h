/* Shared by the native fuzz targets: the input as a file, and a symbolizer with no output. */
#ifndef STZ_FUZZ_SUPPORT_NATIVE_H
#define STZ_FUZZ_SUPPORT_NATIVE_H

#include "native/unwind/unwinder.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Aborts on `error`. No file content may cause an error in the native code. */
static inline void expect_success(struct stz_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
}

/* Stores the `size` bytes at `data` in an in-memory file. Returns its path, which is constant. */
static inline const char *write_input_file(const uint8_t *data, size_t size)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", 0));
    if (ftruncate(fd, 0) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return path;
}

/* A sink callback that ignores its input. */
static inline struct stz_error *discard_output(void *context, const void *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return NULL;
}

struct native_fixture {
    struct stz_writer *writer;
    struct stz_symbolizer *symbolizer;
};

/* Returns a new writer and symbolizer. `symfs` is the root for recorded paths, or NULL. */
static inline struct native_fixture create_fixture(const char *symfs)
{
    struct native_fixture fixture;
    struct stz_import_options options = {sizeof options, symfs};
    expect_success(stz_writer_create((struct stz_sink){discard_output}, NULL, &fixture.writer));
    expect_success(stz_symbolizer_create(fixture.writer, &options, &fixture.symbolizer));
    return fixture;
}

/* Finishes the capture of `fixture`, and frees its members. */
static inline void native_fixture_deinit(struct native_fixture *fixture)
{
    expect_success(stz_writer_finish(fixture->writer));
    stz_symbolizer_destroy(fixture->symbolizer);
    stz_writer_destroy(fixture->writer);
}

enum { ADDRESS_COUNT = 512 };

/* Symbolizes ADDRESS_COUNT offsets in `module`, `step` bytes apart and starting at 0. */
static inline void symbolize_offsets(const struct native_fixture *fixture, stz_id module,
                                     uint64_t step)
{
    struct stz_module_address addresses[ADDRESS_COUNT];
    for (size_t i = 0; i < ADDRESS_COUNT; i++)
        addresses[i] = (struct stz_module_address){module, i * step};
    expect_success(
        stz_symbolizer_symbolize_addresses(fixture->symbolizer, addresses, ADDRESS_COUNT));
}

#endif
