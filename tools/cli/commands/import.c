/* The `import` and `recover` commands. `recover` is `import` without the filter options. */
#include "tools/cli/diagnostics.h"
#include "tools/cli/output_file.h"
#include "util/text/number_format.h"

#include <sys/stat.h>
#include <unistd.h>

static struct stz_error *copy_all_samples(struct stz_invocation *invocation,
                                          struct stz_writer *writer)
{
    struct stz_import_options options;
    STZ_TRY(stz_invocation_get_import_options(invocation, &options));
    return stz_import((const char *const *)invocation->operands, invocation->operand_count,
                      &options, writer,
                      (struct stz_damage_listener){stz_invocation_report_damage, invocation});
}

static struct stz_error *copy_selection(struct stz_invocation *invocation,
                                        struct stz_writer *writer)
{
    STZ_SCOPED(stz_selection) selection = {0};
    STZ_TRY(stz_invocation_select_samples(invocation, 0, &selection));
    STZ_TRY(stz_profile_copy(selection.profile, writer));
    return stz_selection_check_match_limits(&selection);
}

/* Prints the warnings of the new capture at `path`, and its size if stderr is a terminal. */
static struct stz_error *print_result(const struct stz_invocation *invocation, const char *path)
{
    STZ_AUTO(stz_reader) *reader = NULL;
    STZ_TRY(stz_reader_open_path(path, NULL, &reader));
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    /* With filters, the warnings are printed from the invocation's own reader. */
    if (!invocation->readers.count)
        stz_cli_print_capture_warnings(reader);
    struct stat status;
    if (isatty(STDERR_FILENO) && stat(path, &status) == 0)
        stz_cli_print_message(
            "wrote %s to %s (%s)",
            stz_number_format_with_noun(catalog->sample_count, "record", "records").text, path,
            stz_number_format_bytes((uint64_t)status.st_size).text);
    return NULL;
}

static struct stz_error *run_import(struct stz_invocation *invocation)
{
    STZ_TRY(stz_option_values_reject_frame_options(&invocation->options));
    STZ_SCOPED(stz_output_file) file = {0};
    STZ_TRY(stz_output_file_open(&file, invocation, true));
    STZ_AUTO(stz_writer) *writer = NULL;
    STZ_TRY(stz_writer_create(file.sink, NULL, &writer));
    STZ_TRY(stz_option_values_has_filters(&invocation->options)
                ? copy_selection(invocation, writer)
                : copy_all_samples(invocation, writer));
    STZ_TRY(stz_writer_finish(writer));
    STZ_TRY(stz_output_file_commit(&file));
    return file.final_path ? print_result(invocation, file.name) : NULL;
}

static const struct stz_option *const output_options[] = {&stz_cli_option_output, NULL};

const struct stz_command stz_cli_import_command = {
    .name = "import",
    .synopsis = "FILE... -o OUT",
    .summary = "convert, merge or filter files into one capture",
    .description =
        "Writes the files as one capture, which contains its symbols and can be read without the "
        "binaries. With filters, it contains only the matching samples, and times remain relative "
        "to the original start.\n"
        "Importing a capture again with --symfs or --debug-dir adds missing symbols.\n",
    .examples =
        (const struct stz_command_example[]){
            {"import perf.data -o run.stz", "Convert a perf recording."},
            {"import a.stz b.stz -o both.stz", "Merge two captures."},
            {"import run.stz --from 2s --to 3s -o stall.stz", "Extract one second."},
            {"import run.stz --debug-dir symbols -o symbolized.stz",
             "Symbolize a capture of stripped binaries."},
            {0}},
    .options = output_options,
    .flags = STZ_COMMAND_SELECTS_SAMPLES,
    .min_operand_count = 1,
    .run = run_import,
};

const struct stz_command stz_cli_recover_command = {
    .name = "recover",
    .synopsis = "FILE... -o OUT",
    .summary = "save the intact part of a damaged file as a valid capture",
    .description =
        "Writes the intact data of a truncated or damaged file as a valid capture, and reports "
        "what was lost. The exit status is 3 if the input was damaged.\n",
    .examples = (const struct stz_command_example[]){{"recover crashed.stz -o recovered.stz",
                                                      "Recover the output of a killed writer."},
                                                     {0}},
    .options = output_options,
    .flags = STZ_COMMAND_READS_PROFILES | STZ_COMMAND_SYMBOLIZES,
    .min_operand_count = 1,
    .run = run_import,
};
