/* Generates the man page, using the troff `man` macros. */
#include "tools/cli/help/help.h"

/* Writes `text`, escaped, and ends the line. A newline in `text` starts a paragraph. */
static void write_text(struct stz_output *output, const char *text)
{
    stz_output_write_string(output, "\\&");
    for (; *text; text++) {
        switch (*text) {
        case '-':
            stz_output_write_string(output, "\\-");
            break;
        case '\\':
            stz_output_write_string(output, "\\e");
            break;
        case '\'':
            stz_output_write_string(output, "\\(aq");
            break;
        case '^':
            stz_output_write_string(output, "\\(ha");
            break;
        case '\n':
            stz_output_write_string(output, text[1] ? "\n.PP\n\\&" : "");
            break;
        default:
            stz_output_write_char(output, *text);
        }
    }
    stz_output_write_char(output, '\n');
}

static void write_entry(struct stz_output *output, const char *prefix, const char *term,
                        const char *text)
{
    stz_output_write_format(output, ".TP\n.B\n%s", prefix);
    write_text(output, term);
    write_text(output, text);
}

static void write_options(struct stz_output *output, const struct stz_option *const *options)
{
    for (; options && *options; options++) {
        struct stz_help_entry entry = stz_help_describe_option(*options);
        write_entry(output, "", entry.term, entry.description);
    }
}

static void write_examples(struct stz_output *output, const struct stz_command_example *example)
{
    for (; example && example->arguments; example++)
        write_entry(output, "sampletrie ", example->arguments, example->description);
}

static void write_formats(struct stz_output *output, const struct stz_format_list *list)
{
    stz_output_write_format(output, ".SS %s\n", list->title);
    STZ_EACH (format, &list->formats) {
        struct stz_help_entry entry = stz_help_describe_format(list, *format);
        write_entry(output, "", entry.term, entry.description);
    }
}

static void write_group(struct stz_output *output, const struct stz_option_group *group)
{
    stz_output_write_format(output, ".SS %s\n", group->title);
    const char *separator = "For ";
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++) {
        if ((*command)->flags & group->flag) {
            stz_output_write_format(output, "%s\\fB%s\\fR", separator, (*command)->name);
            separator = ", ";
        }
    }
    stz_output_write_string(output, ":\n");
    write_options(output, group->options);
}

void stz_help_write_man_page(struct stz_output *output)
{
    stz_output_write_format(output, ".TH SAMPLETRIE 1 \"\" \"sampletrie %s\"\n.nh\n.ad l\n",
                            stz_version());
    stz_output_write_format(output, ".SH NAME\nsampletrie \\- %s\n", stz_help_program.summary);
    stz_output_write_string(output, ".SH SYNOPSIS\n.B sampletrie\n");
    write_text(output, stz_help_program.synopsis);
    stz_output_write_string(output, ".SH DESCRIPTION\n");
    write_text(output, stz_help_program.description);
    stz_output_write_string(output, ".SH COMMANDS\n");
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++) {
        stz_output_write_format(output, ".SS\n%s ", (*command)->name);
        write_text(output, (*command)->synopsis);
        write_text(output, (*command)->description);
        write_options(output, (*command)->options);
        write_examples(output, (*command)->examples);
    }
    stz_output_write_string(output, ".SH OPTIONS\n");
    for (const struct stz_option_group *group = stz_cli_option_groups; group->title; group++)
        write_group(output, group);
    stz_output_write_string(output, ".SH FILE FORMATS\n");
    write_formats(output, &stz_cli_input_formats);
    write_formats(output, &stz_cli_output_formats);
    stz_output_write_string(output, ".SH EXIT STATUS\n");
    for (size_t i = 0; i < STZ_COUNT_OF(stz_help_exit_statuses); i++) {
        stz_output_write_format(output, ".TP\n.B %zu\n", i);
        write_text(output, stz_help_exit_statuses[i]);
    }
    stz_output_write_string(output, ".SH ENVIRONMENT\n");
    write_entry(output, "", "NO_COLOR",
                "If set and not empty, disables color unless --color always is specified.");
    stz_output_write_string(output, ".SH EXAMPLES\n");
    write_examples(output, stz_help_program.examples);
    stz_output_write_string(output, ".SH SEE ALSO\n.BR perf\\-record (1)\n");
}
