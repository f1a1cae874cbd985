/*
 * Writes the browser tests' capture to standard output: a sample every millisecond for 4 s.
 *
 *   thread "parser", first 2 s:  main > parse > scan, which is inlined into parse
 *   thread "parser", last 2 s:   main > parse > read, allocating two Tokens for each Tree
 *   thread "painter", 1 in 4:    main > paint > read
 */
#include "util/error.h"

#include <sampletrie/writer.h>
#include <stdio.h>
#include <unistd.h>

enum { SAMPLE_COUNT = 4000, MILLISECOND = 1000000, CODE_SIZE = 0x100, INLINED_OFFSET = 0x80 };
enum { MAIN = 1, PARSE, PAINT, READ }; /* functions */
enum { PARSER = 101, PAINTER };        /* thread IDs */
enum { TOKEN = 7, TREE };              /* class IDs */

/* Returns an address in the code of `function_index`, one byte after its start. */
static uint64_t get_function_pc(int function_index)
{
    return (uint64_t)function_index * CODE_SIZE + 1;
}

/* Inlines "scan" into `code`, the code of the function `owner`, from INLINED_OFFSET to its end. */
static struct stz_error *add_inlined_function(struct stz_writer *writer, stz_id code, stz_id owner)
{
    struct stz_position call_site = {.function = owner, .line = 12}, body = {.line = 31};
    struct stz_function scan = {"scan", .file = "src/scan.c", .line = 30};
    struct stz_interval interval = {code, .offset = INLINED_OFFSET,
                                    .size = CODE_SIZE - INLINED_OFFSET};
    STZ_TRY(stz_writer_add_function(writer, &scan, &body.function));
    STZ_TRY(stz_writer_add_position(writer, &call_site, &body.caller));
    STZ_TRY(stz_writer_add_position(writer, &body, &interval.position));
    return stz_writer_add_interval(writer, &interval);
}

static struct stz_error *add_metadata(struct stz_writer *writer, stz_id source, stz_id process)
{
    const struct stz_name names[] = {
        {STZ_NAME_THREAD, .process = process, .number = PARSER, .text = "parser"},
        {STZ_NAME_THREAD, .process = process, .number = PAINTER, .text = "<b>painter"},
        {STZ_NAME_CLASS, source, .number = TOKEN, .text = "Token"},
        {STZ_NAME_CLASS, source, .number = TREE, .text = "Tree<\xff>"},
    };
    for (size_t i = 0; i < STZ_COUNT_OF(names); i++)
        STZ_TRY(stz_writer_add_name(writer, &names[i]));

    const char *functions[] = {[MAIN] = "main", "parse", "paint", "read"};
    for (int i = MAIN; i <= READ; i++) {
        struct stz_function function = {functions[i], .file = "src/main.c", .line = 10};
        struct stz_code code = {.size = CODE_SIZE, .kind = STZ_CODE_MANAGED};
        struct stz_load load = {STZ_LOAD_CODE, process, .address = get_function_pc(i) - 1,
                                CODE_SIZE};
        STZ_TRY(stz_writer_add_function(writer, &function, &code.function));
        STZ_TRY(stz_writer_add_code(writer, &code, &load.code));
        STZ_TRY(stz_writer_add_load(writer, &load));
        if (i == PARSE)
            STZ_TRY(add_inlined_function(writer, load.code, code.function));
    }
    return NULL;
}

static struct stz_error *add_sample(struct stz_writer *writer, stz_id process, int index)
{
    uint64_t pcs[] = {get_function_pc(READ), get_function_pc(PARSE), get_function_pc(MAIN)};
    struct stz_sample sample = {{process, .thread = PARSER},
                                .time = (int64_t)index * MILLISECOND,
                                .pcs = pcs,
                                .depth = STZ_COUNT_OF(pcs)};
    if (index % 4 == 3) {
        sample.context.thread = PAINTER;
        pcs[1] = get_function_pc(PAINT);
    } else if (index < SAMPLE_COUNT / 2) {
        pcs[1] += INLINED_OFFSET;
        sample.pcs++, sample.depth--;
    } else {
        sample.context.flags = STZ_SAMPLE_ALLOCATION;
        sample.context.class_id = index % 4 ? TOKEN : TREE;
    }
    return stz_writer_add_sample(writer, &sample);
}

static struct stz_error *write_capture(void)
{
    struct stz_writer_options options = {.size = sizeof options, .block_samples = SAMPLE_COUNT / 8};
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), &options, &writer));
    stz_id source, process;
    STZ_TRY(stz_writer_add_source(writer, &(struct stz_source){"test"}, &source));
    STZ_TRY(stz_writer_add_process(writer, &(struct stz_process){source, PARSER}, &process));
    STZ_TRY(add_metadata(writer, source, process));
    for (int i = 0; i < SAMPLE_COUNT; i++)
        STZ_TRY(add_sample(writer, process, i));
    return stz_writer_finish(writer);
}

int main(void)
{
    STZ_AUTO(stz_error) *error = write_capture();
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
