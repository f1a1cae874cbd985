/*
 * sample_module PATH BUILD_ID [--symfs DIR] [--debug-dir DIR]... <offsets >capture
 *
 * Reads file offsets in a module, one per line, and writes a symbolized capture with a one-frame
 * sample at each. With "--unwind ARCHITECTURE", each line is instead a thread to unwind: the offset
 * of its pc, 32 register values, and the 64-bit words of its stack.
 */
#include "native/kallsyms.h"
#include "native/unwind/unwinder.h"
#include "util/vector.h"

#include <stdio.h>
#include <unistd.h>

#define LOAD_ADDRESS UINT64_C(0x10000000)

struct configuration {
    struct stz_module module;
    struct stz_import_options options;
    uint32_t architecture; /* a stz_architecture; 0 without --unwind */
};

/* Completes `state` from one input `line`, unwinds it, and writes the sample. */
static struct stz_error *add_sample(struct stz_writer *writer, struct stz_unwinder *unwinder,
                                    struct stz_thread_state state, char *line)
{
    state.pc = LOAD_ADDRESS + strtoull(line, &line, 0);
    for (size_t i = 0; i < STZ_REGISTER_COUNT; i++)
        state.registers[i] = strtoull(line, &line, 0);
    uint64_t stack_words[64];
    for (size_t i = 0; i < STZ_COUNT_OF(stack_words) && *line == ' '; i++) {
        stack_words[i] = strtoull(line, &line, 0);
        state.stack_size += sizeof *stack_words;
    }
    state.stack = (const uint8_t *)stack_words;

    struct stz_unwound_stack stack;
    STZ_TRY(stz_unwinder_unwind_stack(unwinder, &state, &stack));
    struct stz_sample sample = {
        .context.process = state.process,
        .context.flags = state.architecture && !stack.is_complete ? STZ_SAMPLE_TRUNCATED : 0,
        .pcs = stack.pcs,
        .pc_kinds = stack.pc_kinds,
        .depth = stack.depth,
    };
    return stz_writer_add_sample(writer, &sample);
}

static struct stz_error *write_capture(const struct configuration *configuration)
{
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_AUTO(stz_symbolizer) *symbolizer = NULL;
    STZ_AUTO(stz_address_space) *space = NULL;
    STZ_AUTO(stz_unwinder) *unwinder = NULL;
    STZ_TRY(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), NULL, &writer));
    STZ_TRY(stz_symbolizer_create(writer, &configuration->options, &symbolizer));
    STZ_TRY(stz_address_space_create(writer, symbolizer, &space));
    STZ_TRY(stz_unwinder_create(symbolizer, space, &unwinder));
    stz_writer_set_namer(writer, stz_address_space_get_symbolizer_callback(space));

    struct stz_process process = {0};
    struct stz_thread_state state = {.architecture = configuration->architecture,
                                     .valid_register_mask = UINT32_MAX};
    struct stz_mapping mapping = {LOAD_ADDRESS, UINT32_MAX};
    bool is_kernel = stz_kernel_matches_path(configuration->module.path);
    STZ_TRY(stz_writer_add_source(writer, &(struct stz_source){"test"}, &process.source));
    STZ_TRY(stz_writer_add_process(writer, &process, &state.process));
    STZ_TRY(stz_symbolizer_add_module(symbolizer, &configuration->module,
                                      is_kernel ? STZ_MODULE_KERNEL : STZ_MODULE_RECORDED,
                                      &mapping.module));
    STZ_TRY(stz_address_space_add_mapping(space, is_kernel ? STZ_KERNEL_SPACE : state.process, 0,
                                          &mapping));
    for (char line[4096]; fgets(line, sizeof line, stdin);)
        STZ_TRY(add_sample(writer, unwinder, state, line));
    return stz_writer_finish(writer);
}

int main(int argc, char **argv)
{
    const char *debug_directories[8];
    struct configuration configuration = {
        {argv[1], argv[2]}, {sizeof configuration.options, .debug_dirs = debug_directories}};
    for (int i = 3; i + 1 < argc; i += 2) {
        if (strcmp(argv[i], "--symfs") == 0)
            configuration.options.symfs = argv[i + 1];
        else if (strcmp(argv[i], "--debug-dir") == 0)
            debug_directories[configuration.options.debug_dir_count++] = argv[i + 1];
        else
            configuration.architecture = (uint32_t)strtoul(argv[i + 1], NULL, 0);
    }
    STZ_AUTO(stz_error) *error = write_capture(&configuration);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
