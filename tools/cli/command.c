/* The list of commands, and the options that several of them share. */
#include "tools/cli/command.h"

#include "tools/cli/format_lists.h"
#include "tools/cli/terminal/terminal.h"
#include "tools/report/options.h"
#include "tools/report/selection.h"

extern const struct stz_command stz_cli_callers_command;
extern const struct stz_command stz_cli_diff_command;
extern const struct stz_command stz_cli_export_command;
extern const struct stz_command stz_cli_help_command;
extern const struct stz_command stz_cli_import_command;
extern const struct stz_command stz_cli_info_command;
extern const struct stz_command stz_cli_record_command;
extern const struct stz_command stz_cli_recover_command;
extern const struct stz_command stz_cli_serve_command;
extern const struct stz_command stz_cli_source_command;
extern const struct stz_command stz_cli_timeline_command;
extern const struct stz_command stz_cli_top_command;
extern const struct stz_command stz_cli_tree_command;
extern const struct stz_command stz_cli_verify_command;

// clang-format off
const struct stz_command *const stz_cli_commands[] = {
    &stz_cli_record_command,
    &stz_cli_import_command,
    &stz_cli_info_command,
    &stz_cli_timeline_command,
    &stz_cli_top_command,
    &stz_cli_tree_command,
    &stz_cli_callers_command,
    &stz_cli_source_command,
    &stz_cli_diff_command,
    &stz_cli_export_command,
    &stz_cli_serve_command,
    &stz_cli_verify_command,
    &stz_cli_recover_command,
    &stz_cli_help_command,
    NULL,
};
// clang-format on

const struct stz_option stz_cli_option_help = {"help", STZ_OPTION_FLAG, NULL,
                                               "show help and examples", .short_name = 'h'};
const struct stz_option stz_cli_option_version = {"version", STZ_OPTION_FLAG, NULL,
                                                  "show the version"};
const struct stz_option stz_cli_option_json = {"json", STZ_OPTION_FLAG, NULL,
                                               "write JSON, with exact numbers and full names"};
const struct stz_option stz_cli_option_csv = {
    "csv", STZ_OPTION_FLAG, NULL, "write a CSV table, with exact numbers and full names"};
const struct stz_option stz_cli_option_symfs = {
    "symfs", STZ_OPTION_DIRECTORY, "DIR",
    "look up the recorded paths of binaries under this root directory"};
const struct stz_option stz_cli_option_debug_dir = {
    "debug-dir", STZ_OPTION_DIRECTORY, "DIR",
    "also search this directory for binaries and debug files"};
const struct stz_option stz_cli_option_source_map = {
    "source-map", STZ_OPTION_FILE, "PATH",
    "apply this source map, or those in this directory, to JavaScript"};

static const struct stz_option *const program_options[] = {&stz_cli_option_version, NULL};
static const struct stz_option *const input_options[] = {&stz_cli_input_formats.option,
                                                         &stz_cli_option_source_map, NULL};
static const struct stz_option *const symbolization_options[] = {&stz_cli_option_symfs,
                                                                 &stz_cli_option_debug_dir, NULL};
static const struct stz_option *const table_options[] = {&stz_cli_option_csv, NULL};
static const struct stz_option *const report_options[] = {
    &stz_cli_option_json,  &stz_option_limit,     &stz_cli_option_full_names,
    &stz_cli_option_width, &stz_cli_option_color, NULL};

const struct stz_option_group stz_cli_option_groups[] = {
    {STZ_COMMAND_PRINTS_REPORT, "Output", report_options},
    {STZ_COMMAND_PRINTS_TABLE, "Tables", table_options},
    {STZ_COMMAND_FILTERS, "Filters", stz_filter_options},
    {STZ_COMMAND_SYMBOLIZES, "Symbols for native code", symbolization_options},
    {STZ_COMMAND_READS_PROFILES, "Input", input_options},
    {0},
};

struct stz_error *stz_command_find_by_name(const char *name, const struct stz_command **command)
{
    for (const struct stz_command *const *candidate = stz_cli_commands; *candidate; candidate++) {
        if (strcmp((*candidate)->name, name) == 0) {
            *command = *candidate;
            return NULL;
        }
    }
    return stz_error_create(STZ_ERROR_ARGUMENT, "unknown command '%s'", name);
}

/* Returns `options[*index]`. If `options` is too short, subtracts its length and returns NULL. */
static const struct stz_option *get_option_or_skip(const struct stz_option *const *options,
                                                   size_t *index)
{
    for (; options && *options; options++)
        if ((*index)-- == 0)
            return *options;
    return NULL;
}

const struct stz_option *stz_command_get_option(const struct stz_command *command, size_t index)
{
    const struct stz_option *option =
        get_option_or_skip(command ? command->options : program_options, &index);
    for (const struct stz_option_group *group = stz_cli_option_groups; !option && group->title;
         group++)
        if (command && command->flags & group->flag)
            option = get_option_or_skip(group->options, &index);
    return !option && index == 0 ? &stz_cli_option_help : option;
}
