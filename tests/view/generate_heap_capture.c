/*
 * Writes a capture of 1,000 allocations to standard output, one every 1,000,777 ns, in 30 threads
 * named "worker". All but the first are freed 5 ms later, so frees follow the last sample.
 *
 *   3 in 4:  libc.so.6 > stripped > remember, line 8, class 7
 *   1 in 4:  libc.so.6 > stripped > remember, line 9, class 8
 *
 * The classes and the code of the first two modules have no names. `remember` is optimized code in
 * libshop.so.
 */
#include "util/error.h"

#include <sampletrie/writer.h>
#include <stdio.h>
#include <unistd.h>

enum { SAMPLE_COUNT = 1000, SAMPLE_INTERVAL = 1000777, ALLOCATION_LIFETIME = 5000000 };
enum { THREAD_COUNT = 30, FIRST_THREAD = 200, FIRST_CLASS = 7, FIRST_LINE = 8 };
enum { MODULE_SIZE = 0x1000, LINE_SIZE = 0x10 };
enum { LIBC = 1, PROGRAM, LIBSHOP }; /* modules */

static struct stz_error *add_named_code(struct stz_writer *writer, stz_id module)
{
    struct stz_function function = {
        "shop::Cache::remember(std::map<std::string, std::vector<std::string>, "
        "std::less<std::string>, std::allocator<std::pair<std::string const, "
        "std::vector<std::string> > > > const&, std::shared_ptr<std::vector<std::string> >)",
        .file = "src/leak.cc", .line = 7};
    struct stz_code code = {.module = module, .size = MODULE_SIZE, .flags = STZ_CODE_OPTIMIZED};
    struct stz_interval interval = {.size = LINE_SIZE};
    STZ_TRY(stz_writer_add_function(writer, &function, &code.function));
    STZ_TRY(stz_writer_add_code(writer, &code, &interval.code));
    for (uint32_t i = 0; i < 2; i++, interval.offset += LINE_SIZE) {
        struct stz_position position = {.function = code.function, .line = FIRST_LINE + i};
        STZ_TRY(stz_writer_add_position(writer, &position, &interval.position));
        STZ_TRY(stz_writer_add_interval(writer, &interval));
    }
    return NULL;
}

static struct stz_error *add_metadata(struct stz_writer *writer, stz_id process)
{
    for (uint64_t i = 0; i < THREAD_COUNT; i++) {
        struct stz_name name = {STZ_NAME_THREAD, .process = process, .number = FIRST_THREAD + i,
                                .text = i ? "worker" : "it's main"};
        STZ_TRY(stz_writer_add_name(writer, &name));
    }
    const char *paths[] = {[LIBC] = "/usr/lib/libc.so.6", "/opt/stripped", "/opt/libshop.so"};
    struct stz_load load = {STZ_LOAD_MODULE, process, .size = MODULE_SIZE};
    for (uint64_t i = LIBC; i <= LIBSHOP; i++) {
        load.address = i * MODULE_SIZE;
        STZ_TRY(stz_writer_add_module(writer, &(struct stz_module){paths[i]}, &load.module));
        STZ_TRY(stz_writer_add_load(writer, &load));
    }
    return add_named_code(writer, load.module);
}

static struct stz_error *add_allocation(struct stz_writer *writer, stz_id process, uint32_t index)
{
    uint64_t variant = index % 4 == 3;
    uint64_t pcs[] = {LIBSHOP * MODULE_SIZE + 1 + variant * LINE_SIZE, PROGRAM * MODULE_SIZE + 1,
                      LIBC * MODULE_SIZE + 1};
    struct stz_sample sample = {{process, .thread = FIRST_THREAD + index % THREAD_COUNT,
                                 .flags = STZ_SAMPLE_ALLOCATION, .class_id = FIRST_CLASS + variant},
                                .time = (int64_t)index * SAMPLE_INTERVAL,
                                .pcs = pcs,
                                .depth = STZ_COUNT_OF(pcs),
                                .allocation_serial = index + 1};
    STZ_TRY(stz_writer_add_sample(writer, &sample));
    struct stz_free record = {process, sample.time + ALLOCATION_LIFETIME, sample.allocation_serial};
    return index ? stz_writer_add_free(writer, &record) : NULL;
}

static struct stz_error *write_capture(void)
{
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), NULL, &writer));
    stz_id source, process;
    STZ_TRY(stz_writer_add_source(writer, &(struct stz_source){"test"}, &source));
    STZ_TRY(stz_writer_add_process(writer, &(struct stz_process){source, FIRST_THREAD}, &process));
    STZ_TRY(add_metadata(writer, process));
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++)
        STZ_TRY(add_allocation(writer, process, i));
    return stz_writer_finish(writer);
}

int main(void)
{
    STZ_AUTO(stz_error) *error = write_capture();
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
