/* The --help text, and the `help` command. */
#include "tools/cli/help/help.h"

#include "tools/cli/terminal/terminal.h"
#include "util/text/number_format.h"

#include <stdio.h>

enum {
    INDENT = 2,
    SUMMARY_COLUMN = 13,
    FORMAT_COLUMN = 16,
    OPTION_HELP_COLUMN = 26,
    MAX_HELP_WIDTH = 100
};

const struct stz_command stz_help_program = {
    .name = "sampletrie",
    .synopsis = "COMMAND [OPTION...] [FILE...]",
    .summary = "record, store and analyze sampling profiles",
    .description =
        "A FILE is a profile in any input format, and may be compressed with gzip or zstd. Its "
        "format is detected from its content. Multiple files are merged, and - is standard input. "
        "Other formats are converted on every run, so import a large file once.\n"
        "Self is the cost of a function's own code, and total includes its callees. The same "
        "filters work in every command. Times are relative to the start of the capture.\n",
    .examples =
        (const struct stz_command_example[]){
            {"record -o run.stz -- ./app", "Profile a program."},
            {"import perf.data -o run.stz",
             "Convert a recording to a compact, symbolized capture."},
            {"timeline run.stz", "Show activity over time, to find a stall."},
            {"tree run.stz --from 2s --to 3s", "Show the call tree of that second."},
            {"top heap.stz --class String --by line", "Find the lines that allocate a class."},
            {"tree heap.stz --live --bottom-up", "Find leaks in a capture from record --alloc."},
            {"diff old.stz new.stz", "Find regressions between two builds."},
            {0}},
};

const char *const stz_help_exit_statuses[] = {
    [STZ_EXIT_SUCCESS] = "Success.",
    [STZ_EXIT_FAILURE] = "Failure.",
    [STZ_EXIT_USAGE] = "Invalid usage.",
    [STZ_EXIT_DAMAGED] = "An input is truncated or damaged; the output covers its intact part.",
    [STZ_EXIT_REGRESSION] = "diff found a regression above the --fail-above threshold.",
    [STZ_EXIT_INCONCLUSIVE] = "diff --fail-inconclusive found such a growth, but within noise.",
};

static void append_description(struct stz_help_entry *entry, const char *separator,
                               const char *text)
{
    size_t length = strlen(entry->description);
    snprintf(entry->description + length, sizeof entry->description - length, "%s%s", separator,
             text);
}

struct stz_help_entry stz_help_describe_option(const struct stz_option *option)
{
    struct stz_help_entry entry = {0};
    const char short_form[] = {'-', option->short_name, ',', ' ', '\0'};
    const char *argument = option->argument_name ? option->argument_name : "";
    const char *argument_prefix = option->implied_argument ? "[=" : *argument ? " " : "";
    snprintf(entry.term, sizeof entry.term, "%s--%s%s%s%s", option->short_name ? short_form : "",
             option->name, argument_prefix, argument, option->implied_argument ? "]" : "");
    append_description(&entry, "", option->help);
    for (const struct stz_option_choice *choice = option->choices; choice && choice->name;
         choice++) {
        const char *separator = choice == option->choices ? ": " : choice[1].name ? ", " : " or ";
        append_description(&entry, separator, choice->name);
    }
    return entry;
}

struct stz_help_entry stz_help_describe_format(const struct stz_format_list *list,
                                               const struct stz_format_info *format)
{
    struct stz_help_entry entry = {0};
    snprintf(entry.term, sizeof entry.term, "%s", format->name);
    append_description(&entry, "", format->description);
    for (size_t i = 0; list->uses_extensions && format->extensions[i]; i++)
        append_description(&entry, i ? ", " : ": ", format->extensions[i]);
    return entry;
}

static void print_title(struct stz_terminal *terminal, const char *title)
{
    stz_terminal_end_line(terminal);
    stz_terminal_print_format(terminal, STZ_STYLE_BOLD, "%s:", title);
    stz_terminal_end_line(terminal);
}

/* Prints `term`, and `text` from `column`: on the next line if `term` is too long. */
static void print_entry(struct stz_terminal *terminal, const char *term, size_t column,
                        const char *text)
{
    stz_terminal_pad_to_column(terminal, INDENT);
    stz_terminal_print(terminal, STZ_STYLE_CYAN, term);
    if (terminal->column + INDENT > column)
        stz_terminal_end_line(terminal);
    stz_terminal_print_wrapped(terminal, STZ_STYLE_NONE, column, text);
    stz_terminal_end_line(terminal);
}

static void print_options(struct stz_terminal *terminal, const char *title,
                          const struct stz_option *const *options)
{
    print_title(terminal, title);
    for (; *options; options++) {
        struct stz_help_entry entry = stz_help_describe_option(*options);
        print_entry(terminal, entry.term, OPTION_HELP_COLUMN, entry.description);
    }
}

static void print_formats(struct stz_terminal *terminal, const struct stz_format_list *list)
{
    print_title(terminal, list->title);
    STZ_EACH (format, &list->formats) {
        struct stz_help_entry entry = stz_help_describe_format(list, *format);
        print_entry(terminal, entry.term, FORMAT_COLUMN, entry.description);
    }
}

static void print_description(struct stz_terminal *terminal, const char *text)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        stz_terminal_end_line(terminal);
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%.*s", (int)size, text);
        text += size + (text[size] != '\0');
    }
}

static void print_examples(struct stz_terminal *terminal, const struct stz_command_example *example)
{
    print_title(terminal, "Examples");
    for (; example->arguments; example++) {
        stz_terminal_pad_to_column(terminal, INDENT);
        stz_terminal_print_format(terminal, STZ_STYLE_CYAN, "sampletrie %s", example->arguments);
        stz_terminal_end_line(terminal);
        stz_terminal_pad_to_column(terminal, 3 * INDENT);
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", example->description);
    }
}

static void print_program_help(struct stz_terminal *terminal)
{
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "Usage: sampletrie %s",
                                 stz_help_program.synopsis);
    print_title(terminal, "Commands");
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++)
        print_entry(terminal, (*command)->name, SUMMARY_COLUMN, (*command)->summary);
    print_description(terminal, stz_help_program.description);
    print_formats(terminal, &stz_cli_input_formats);
    print_examples(terminal, stz_help_program.examples);
    print_title(terminal, "Exit status");
    for (size_t i = 0; i < STZ_COUNT_OF(stz_help_exit_statuses); i++)
        print_entry(terminal, stz_number_format_count(i).text, 2 * INDENT + 1,
                    stz_help_exit_statuses[i]);
    print_description(terminal,
                      "sampletrie COMMAND --help shows a command's options and the filters.");
}

static void print_command_help(struct stz_terminal *terminal, const struct stz_command *command)
{
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "Usage: sampletrie %s %s", command->name,
                                 command->synopsis);
    print_description(terminal, command->description);
    if (command->examples)
        print_examples(terminal, command->examples);
    if (command->options)
        print_options(terminal, "Options", command->options);
    for (const struct stz_option_group *group = stz_cli_option_groups; group->title; group++)
        if (command->flags & group->flag)
            print_options(terminal, group->title, group->options);
    const struct stz_option *option;
    for (size_t i = 0; (option = stz_command_get_option(command, i)); i++) {
        const struct stz_format_list *list = stz_format_list_find_by_option(option);
        if (list)
            print_formats(terminal, list);
    }
}

void stz_help_print_page(struct stz_invocation *invocation, const struct stz_command *command)
{
    struct stz_terminal terminal;
    stz_terminal_init(&terminal, &invocation->output, &invocation->options);
    terminal.width = STZ_MIN(terminal.width, MAX_HELP_WIDTH);
    if (command)
        print_command_help(&terminal, command);
    else
        print_program_help(&terminal);
}

void stz_help_print_usage(const struct stz_command *command)
{
    if (command) {
        fprintf(stderr, "Usage: sampletrie %s %s\nMore:  sampletrie %s --help\n", command->name,
                command->synopsis, command->name);
        return;
    }
    fprintf(stderr, "Usage: sampletrie %s\nCommands:", stz_help_program.synopsis);
    for (const struct stz_command *const *entry = stz_cli_commands; *entry; entry++)
        fprintf(stderr, " %s", (*entry)->name);
    fputs("\nMore:  sampletrie --help\n", stderr);
}

/* The value of each choice is an index into `document_writers`. */
static const struct stz_option_choice document_choices[] = {
    {"man", 0}, {"bash", 1}, {"zsh", 2}, {"fish", 3}, {0}};
static void (*const document_writers[])(struct stz_output *) = {
    stz_help_write_man_page, stz_help_write_bash_completions, stz_help_write_zsh_completions,
    stz_help_write_fish_completions};

static const struct stz_option format_option = {
    "format", STZ_OPTION_CHOICE, "FORMAT",
    "write the man page, or the completion script for a shell", document_choices};

static struct stz_error *run_help(struct stz_invocation *invocation)
{
    const struct stz_command *command = NULL;
    if (invocation->operand_count)
        STZ_TRY(stz_command_find_by_name(invocation->operands[0], &command));
    const struct stz_option_value *format =
        stz_option_values_find_last(&invocation->options, &format_option);
    if (format)
        document_writers[format->integer](&invocation->output);
    else
        stz_help_print_page(invocation, command);
    return NULL;
}

const struct stz_command stz_cli_help_command = {
    .name = "help",
    .synopsis = "[COMMAND]",
    .summary = "show help, the man page or shell completions",
    .description = "Shows the help of a command, or of the program.\n",
    .examples =
        (const struct stz_command_example[]){
            {"help --format bash", "Write the completion script for bash."}, {0}},
    .options = (const struct stz_option *const[]){&format_option, NULL},
    .run = run_help,
};
