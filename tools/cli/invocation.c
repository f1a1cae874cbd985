/* Connects an invocation to standard output, and opens its input files. */
#include "tools/cli/invocation.h"

#include "tools/cli/format_lists.h"
#include "tools/cli/malloc_tuning.h"
#include "tools/cli/terminal/progress.h"

#include <sys/stat.h>
#include <unistd.h>

static struct stz_error *write_standard_output(void *context, const void *bytes, size_t size)
{
    (void)context;
    stz_progress_clear_line();
    struct stz_sink sink = stz_sink_from_fd(STDOUT_FILENO);
    return stz_error_add_context(sink.write(sink.context, bytes, size), "standard output");
}

void stz_invocation_init(struct stz_invocation *invocation)
{
    *invocation = (struct stz_invocation){.output.sink = {write_standard_output}};
}

void stz_invocation_deinit(struct stz_invocation *invocation)
{
    STZ_EACH (reader, &invocation->readers)
        stz_reader_destroy(*reader);
    stz_output_deinit(&invocation->output);
    stz_option_values_deinit(&invocation->options);
    stz_pool_deinit(&invocation->pool);
}

struct stz_error *stz_invocation_get_import_options(struct stz_invocation *invocation,
                                                    struct stz_import_options *options)
{
    struct stz_choice debug_dirs, source_maps;
    STZ_TRY(stz_option_values_collect_texts(&invocation->options, &stz_cli_option_source_map,
                                            &invocation->pool, &source_maps));
    STZ_TRY(stz_option_values_collect_texts(&invocation->options, &stz_cli_option_debug_dir,
                                            &invocation->pool, &debug_dirs));
    struct stz_progress_callback progress = stz_progress_create_callback("Reading");
    *options = (struct stz_import_options){
        .size = sizeof *options,
        .symfs = stz_option_values_get_text(&invocation->options, &stz_cli_option_symfs),
        .debug_dirs = debug_dirs.values,
        .debug_dir_count = debug_dirs.count,
        .progress = progress.report,
        .progress_context = progress.context,
        .verify = invocation->command->flags & STZ_COMMAND_VERIFIES,
        .format = stz_option_values_get_text(&invocation->options, &stz_cli_input_formats.option),
        .source_maps = source_maps.values,
        .source_map_count = source_maps.count,
    };
    return NULL;
}

struct stz_error *stz_invocation_open_paths(struct stz_invocation *invocation,
                                            const char *const *paths, size_t count,
                                            struct stz_reader **reader)
{
    struct stat first_file;
    if (count && stat(paths[0], &first_file) == 0)
        stz_cli_prefault_heap((uint64_t)first_file.st_size);
    struct stz_import_options options;
    STZ_TRY(stz_invocation_get_import_options(invocation, &options));
    /* Reserved first, so that nothing can fail between opening the reader and owning it. */
    STZ_TRY(STZ_RESERVE(&invocation->pool, &invocation->readers, invocation->readers.count + 1));
    STZ_TRY(stz_import_open(paths, count, &options, reader));
    invocation->readers.items[invocation->readers.count++] = *reader;
    return NULL;
}

struct stz_error *stz_invocation_open_operands(struct stz_invocation *invocation,
                                               size_t first_index, size_t count,
                                               struct stz_reader **reader)
{
    const char *const *paths = (const char *const *)invocation->operands + first_index;
    return stz_invocation_open_paths(invocation, paths, count, reader);
}

struct stz_error *stz_invocation_select_samples(struct stz_invocation *invocation,
                                                size_t first_index, struct stz_selection *selection)
{
    struct stz_reader *reader;
    size_t count = invocation->operand_count - first_index;
    STZ_TRY(stz_invocation_open_operands(invocation, first_index, count, &reader));
    return stz_selection_init(selection, reader, &invocation->options,
                              stz_progress_create_callback("Counting"));
}
