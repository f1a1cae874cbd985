/*
 * Writes to standard output a small capture with every feature that an export must preserve.
 * pprof_export.py runs it.
 */
#include "util/error.h"

#include <sampletrie/writer.h>

#include <stdio.h>
#include <unistd.h>

#define PROGRAM_ADDRESS 0x400000
#define LIBRARY_ADDRESS 0x7f0000000000
#define JIT_ADDRESS 0xfffff80130408b00
#define WALL_ORIGIN_NS INT64_C(1700000000000000001)

enum { THREAD_ID = 11, GC_TAG = 3, CLASS_ID = 5 };

struct capture {
    struct stz_writer *writer;
    stz_id source, process, clock_type, objects_type, space_type, labels;
};

static struct stz_error *add_module(struct capture *capture, const char *path, uint64_t address,
                                    stz_id *module)
{
    STZ_TRY(stz_writer_add_module(capture->writer, &(struct stz_module){path, "abcd"}, module));
    struct stz_load load = {STZ_LOAD_MODULE,    capture->process, *module,
                            .address = address, .size = 0x1000,   .offset = 0x2000};
    return stz_writer_add_load(capture->writer, &load);
}

/* Adds a code of 0x100 bytes, all with one inline stack of `count` functions, outermost first. */
static struct stz_error *add_code(struct capture *capture, stz_id module, uint64_t offset,
                                  const struct stz_function *inline_stack, size_t count)
{
    struct stz_code code = {.module = module, .offset = 0x2000 + offset, .size = 0x100};
    struct stz_interval interval = {.size = code.size};
    for (size_t i = 0; i < count; i++) {
        struct stz_position position = {interval.position, .line = inline_stack[i].line + 1,
                                        .column = 7};
        STZ_TRY(stz_writer_add_function(capture->writer, &inline_stack[i], &position.function));
        STZ_TRY(stz_writer_add_position(capture->writer, &position, &interval.position));
        code.function = i ? code.function : position.function;
    }
    STZ_TRY(stz_writer_add_code(capture->writer, &code, &interval.code));
    return stz_writer_add_interval(capture->writer, &interval);
}

static struct stz_error *add_codes(struct capture *capture)
{
    static const struct stz_function functions[] = {
        {"main", NULL, "main.c", 10},  {"outer(int)", "_Z5outeri", "outer.cc", 20},
        {"mid", NULL, "mid.h", 30},    {"f<[u8; 2]>", NULL, "inner.h", 40},
        {"twin", NULL, "one.c", 1},    {"twin", NULL, "two.c", 1},
        {"bad\xff", NULL, "bad.c", 1}, {"bad\xfe", NULL, "bad.c", 1},
    };
    stz_id library, program;
    STZ_TRY(add_module(capture, "/lib/libc.so.6", LIBRARY_ADDRESS, &library));
    STZ_TRY(add_module(capture, "/bin/program", PROGRAM_ADDRESS, &program));
    STZ_TRY(add_code(capture, program, 0, &functions[0], 1));
    STZ_TRY(add_code(capture, program, 0x100, &functions[1], 3));
    for (size_t i = 4; i < STZ_COUNT_OF(functions); i++)
        STZ_TRY(add_code(capture, program, 0x100 * i, &functions[i], 1));

    struct stz_code ambiguous_code = {"jitted", .size = 0x100, .kind = STZ_CODE_MANAGED,
                                      .flags = STZ_CODE_GUESSED};
    struct stz_load load = {STZ_LOAD_CODE, capture->process, .address = JIT_ADDRESS,
                            .size = ambiguous_code.size};
    STZ_TRY(stz_writer_add_code(capture->writer, &ambiguous_code, &load.code));
    return stz_writer_add_load(capture->writer, &load);
}

static struct stz_error *add_tables(struct capture *capture)
{
    struct stz_writer *writer = capture->writer;
    struct stz_source source = {"test", "clock", WALL_ORIGIN_NS, 1000, "cpu", "nanoseconds"};
    STZ_TRY(stz_writer_add_source(writer, &source, &capture->source));
    STZ_TRY(stz_writer_add_process(writer, &(struct stz_process){capture->source, 10},
                                   &capture->process));
    const struct stz_name names[] = {
        {STZ_NAME_THREAD, .process = capture->process, .number = THREAD_ID, .text = "worker"},
        {STZ_NAME_VM_TAG, capture->source, 0, STZ_TAG_EXIT, GC_TAG, "GC"},
        {STZ_NAME_CLASS, capture->source, .number = CLASS_ID, .text = "Order"},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(names); i++)
        STZ_TRY(stz_writer_add_name(writer, &names[i]));

    STZ_TRY(stz_writer_add_value_type(writer, &(struct stz_value_type){"cpu-clock", "nanoseconds"},
                                      &capture->clock_type));
    STZ_TRY(stz_writer_add_value_type(writer, &(struct stz_value_type){"alloc_objects", "count"},
                                      &capture->objects_type));
    STZ_TRY(stz_writer_add_value_type(writer, &(struct stz_value_type){"alloc_space", "bytes"},
                                      &capture->space_type));
    STZ_TRY(stz_writer_add_note(
        writer, &(struct stz_note){capture->source, STZ_NOTE_DEFAULT_VALUE, .text = "cpu-clock"}));
    STZ_TRY(stz_writer_add_label(writer, &(struct stz_label){"retries"}, &capture->labels));
    struct stz_label label = {"pprof::base", "mine", .next = capture->labels};
    STZ_TRY(stz_writer_add_label(writer, &label, &capture->labels));
    return add_codes(capture);
}

static struct stz_error *add_cpu_samples(struct capture *capture)
{
    static const struct {
        uint64_t leaf;
        uint32_t flags;
    } samples[] = {
        {PROGRAM_ADDRESS + 0x110},
        {PROGRAM_ADDRESS + 0x110},
        {PROGRAM_ADDRESS + 0x400},
        {PROGRAM_ADDRESS + 0x500},
        {PROGRAM_ADDRESS + 0x600},
        {PROGRAM_ADDRESS + 0x700},
        {LIBRARY_ADDRESS + 0x34},
        {JIT_ADDRESS + 0xb5},
        {PROGRAM_ADDRESS + 0x20, STZ_SAMPLE_TRUNCATED},
        {PROGRAM_ADDRESS + 0x20, STZ_SAMPLE_EXIT_FRAME},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(samples); i++) {
        struct stz_sample sample = {
            .context = {capture->process, .flags = samples[i].flags, .thread = THREAD_ID},
            .time = 100 * ((int64_t)i + 1),
            .pcs =
                (uint64_t[]){samples[i].leaf, PROGRAM_ADDRESS + 0x100}, /* returns just past main */
            .depth = 2,
            .values = &(struct stz_value){capture->clock_type, 1000},
            .value_count = 1};
        sample.context.labels = i < 2 ? capture->labels : 0;
        sample.context.vm_tag = samples[i].flags & STZ_SAMPLE_EXIT_FRAME ? GC_TAG : 0;
        STZ_TRY(stz_writer_add_sample(capture->writer, &sample));
    }
    return NULL;
}

/* Adds allocations of 16, 32 and 48 bytes, and frees the second. */
static struct stz_error *add_allocations(struct capture *capture)
{
    for (int64_t serial = 1; serial <= 3; serial++) {
        struct stz_sample sample = {.context = {capture->process, .flags = STZ_SAMPLE_ALLOCATION,
                                                .thread = THREAD_ID, .class_id = CLASS_ID},
                                    .time = 2000 + serial,
                                    .pcs = (uint64_t[]){PROGRAM_ADDRESS + 0x30},
                                    .depth = 1,
                                    .allocation_address = 0x9000,
                                    .allocation_size = 16 * (uint64_t)serial,
                                    .allocation_serial = (uint64_t)serial,
                                    .values =
                                        (struct stz_value[]){{capture->objects_type, 1},
                                                             {capture->space_type, 16 * serial}},
                                    .value_count = 2};
        STZ_TRY(stz_writer_add_sample(capture->writer, &sample));
    }
    return stz_writer_add_free(capture->writer, &(struct stz_free){capture->process, 3000, 2});
}

static struct stz_error *write_capture(struct capture *capture, bool with_allocations)
{
    STZ_TRY(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), NULL, &capture->writer));
    STZ_TRY(add_tables(capture));
    STZ_TRY(add_cpu_samples(capture));
    if (with_allocations)
        STZ_TRY(add_allocations(capture));
    return stz_writer_finish(capture->writer);
}

/* With any argument, the capture has allocations too. */
int main(int argc, char **argv)
{
    struct capture capture = {0};
    STZ_AUTO(stz_error) *error = write_capture(&capture, argc > 1);
    stz_writer_destroy(capture.writer);
    if (error)
        fprintf(stderr, "%s: %s\n", argv[0], error->message);
    return error != NULL;
}
