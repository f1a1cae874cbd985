/* Writes a capture of synthetic samples to a file, reads it back and prints its call tree. */
#include "check.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sampletrie/sampletrie.h>
#include <unistd.h>

enum {
    MAIN_ADDRESS = 0x1000,
    PARSE_ADDRESS = 0x2000,
    RENDER_ADDRESS = 0x3000,
    CODE_SIZE = 0x100,
    MILLISECOND = 1000000
};

/* Adds a function called `name` and its code, and maps that code at `address` in `process`. */
static void add_function_code(struct stz_writer *writer, stz_id process, const char *name,
                              uint64_t address)
{
    struct stz_code code = {.size = CODE_SIZE, .kind = STZ_CODE_MANAGED};
    struct stz_load load = {STZ_LOAD_CODE, process, .address = address, .size = CODE_SIZE};
    check(stz_writer_add_function(writer, &(struct stz_function){.name = name}, &code.function));
    check(stz_writer_add_code(writer, &code, &load.code));
    check(stz_writer_add_load(writer, &load));
}

static void write_capture(int fd)
{
    struct stz_writer *writer;
    stz_id source, process;
    check(stz_writer_create(stz_sink_from_fd(fd), NULL, &writer));
    check(stz_writer_add_source(writer, &(struct stz_source){.name = "example"}, &source));
    check(stz_writer_add_process(writer, &(struct stz_process){.source = source}, &process));
    add_function_code(writer, process, "main", MAIN_ADDRESS);
    add_function_code(writer, process, "parse", PARSE_ADDRESS);
    add_function_code(writer, process, "render", RENDER_ADDRESS);

    for (int i = 0; i < 100; i++) {
        uint64_t pcs[] = {i < 30 ? PARSE_ADDRESS : RENDER_ADDRESS, MAIN_ADDRESS + CODE_SIZE / 2};
        struct stz_sample sample = {{process}, .time = i * MILLISECOND, .pcs = pcs, .depth = 2};
        check(stz_writer_add_sample(writer, &sample));
    }
    check(stz_writer_finish(writer));
    stz_writer_destroy(writer);
}

/* Prints the call tree of the samples from 20 ms on. */
static void print_tree(const char *path)
{
    struct stz_reader *reader;
    struct stz_profile *profile;
    struct stz_trie *trie;
    struct stz_query query = {sizeof query, .has_from = true, .from = 20 * MILLISECOND};
    check(stz_reader_open_path(path, NULL, &reader));
    check(stz_profile_create(reader, &query, &profile));
    check(stz_trie_create(profile, NULL, &trie));
    for (const struct stz_node *node = stz_trie_root(trie); node;
         check(stz_trie_step(trie, false, &node)))
        printf("%*s%s %" PRId64 "\n", 2 * (int)node->depth, "", node->symbol->name, node->weight);
    stz_trie_destroy(trie);
    stz_profile_destroy(profile);
    stz_reader_destroy(reader);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "first.stz";
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (fd < 0) {
        perror(path);
        return EXIT_FAILURE;
    }
    write_capture(fd);
    close(fd);
    print_tree(path);
}
