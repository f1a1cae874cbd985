/*
 * Generates the completion scripts for bash, zsh and fish. The names of commands, options and
 * choices contain no shell metacharacters, so only descriptions are quoted.
 */
#include "tools/cli/help/help.h"

/*
 * Writes `text` for use inside single quotes. `quote` replaces each single quote, and each
 * character in `special` gets a backslash.
 */
static void write_quoted(struct stz_output *output, const char *text, const char *quote,
                         const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            stz_output_write_char(output, '\\');
        if (*text == '\'')
            stz_output_write_string(output, quote);
        else
            stz_output_write_char(output, *text);
    }
}

static void write_choices(struct stz_output *output, const struct stz_option *option)
{
    for (const struct stz_option_choice *choice = option->choices; choice && choice->name; choice++)
        stz_output_write_format(output, choice[1].name ? "%s " : "%s", choice->name);
}

/* Writes the `case` branch that completes the argument of `option`. */
static void write_bash_argument(struct stz_output *output, const struct stz_option *option)
{
    stz_output_write_format(output, "        --%s", option->name);
    if (option->short_name)
        stz_output_write_format(output, " | -%c", option->short_name);
    if (option->kind == STZ_OPTION_FILE) {
        stz_output_write_string(output, ") compopt -o default");
    } else if (option->kind == STZ_OPTION_DIRECTORY) {
        stz_output_write_string(output, ") compopt -o dirnames");
    } else {
        stz_output_write_string(output, ") _sampletrie_reply '");
        write_choices(output, option);
        stz_output_write_char(output, '\'');
    }
    stz_output_write_string(output, "; return ;;\n");
}

static void write_bash_command(struct stz_output *output, const struct stz_command *command)
{
    const struct stz_option *option;
    stz_output_write_format(output, "    %s)\n        case $previous in\n", command->name);
    for (size_t i = 0; (option = stz_command_get_option(command, i)); i++)
        if (option->argument_name && !option->implied_argument)
            write_bash_argument(output, option);
    stz_output_write_string(output, "        esac\n        options='");
    for (size_t i = 0; (option = stz_command_get_option(command, i)); i++)
        stz_output_write_format(output, "--%s ", option->name);
    stz_output_write_string(output, "' ;;\n");
}

void stz_help_write_bash_completions(struct stz_output *output)
{
    stz_output_write_string(
        output,
        "# shellcheck shell=bash\n"
        "_sampletrie_reply() { mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$word\"); }\n"
        "_sampletrie() {\n"
        "    local word=${2#=} previous=$3 options\n"
        "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
        "    if ((COMP_CWORD == 1)) || [[ $previous == help && $word != -* ]]; then\n"
        "        _sampletrie_reply '");
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++)
        stz_output_write_format(output, "%s ", (*command)->name);
    stz_output_write_string(
        output, "--help --version'\n        return\n    fi\n    case ${COMP_WORDS[1]} in\n");
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++)
        write_bash_command(output, *command);
    stz_output_write_string(output,
                            "    esac\n"
                            "    if [[ $word == -* ]]; then _sampletrie_reply \"$options\"; else "
                            "compopt -o default; fi\n"
                            "}\n"
                            "complete -F _sampletrie sampletrie\n");
}

static void write_zsh_text(struct stz_output *output, const char *text)
{
    write_quoted(output, text, "'\\''", "[]:\\");
}

/* Writes the part of an _arguments specification that follows the name of `option`. */
static void write_zsh_specification(struct stz_output *output, const struct stz_option *option)
{
    stz_output_write_char(output, '[');
    write_zsh_text(output, option->help);
    stz_output_write_char(output, ']');
    if (option->argument_name)
        stz_output_write_format(output, "%s:%s:", option->implied_argument ? ":" : "",
                                option->argument_name);
    if (option->kind == STZ_OPTION_FILE || option->kind == STZ_OPTION_DIRECTORY)
        stz_output_write_string(output, option->kind == STZ_OPTION_FILE ? "_files" : "_files -/");
    if (option->choices) {
        stz_output_write_char(output, '(');
        write_choices(output, option);
        stz_output_write_char(output, ')');
    }
    stz_output_write_string(output, "' \\\n");
}

static void write_zsh_command(struct stz_output *output, const struct stz_command *command)
{
    stz_output_write_format(output, "%s) _arguments -S \\\n", command->name);
    const struct stz_option *option;
    for (size_t i = 0; (option = stz_command_get_option(command, i)); i++) {
        stz_output_write_format(output, "    '*--%s%s", option->name,
                                option->implied_argument ? "=-"
                                : option->argument_name  ? "="
                                                         : "");
        write_zsh_specification(output, option);
        if (option->short_name) {
            stz_output_write_format(output, "    '-%c%s", option->short_name,
                                    option->argument_name ? "+" : "");
            write_zsh_specification(output, option);
        }
    }
    stz_output_write_format(output, "    '%s' ;;\n",
                            command->flags & STZ_COMMAND_RUNS_PROGRAM ? "*::program:_normal"
                                                                      : "*:file:_files");
}

void stz_help_write_zsh_completions(struct stz_output *output)
{
    stz_output_write_string(output, "#compdef sampletrie\nlocal -a subcommands=(\n");
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++) {
        stz_output_write_format(output, "    '%s:", (*command)->name);
        write_zsh_text(output, (*command)->summary);
        stz_output_write_string(output, "'\n");
    }
    stz_output_write_string(
        output, ")\nif ((CURRENT == 2)); then\n    _describe command subcommands\n    return\nfi\n"
                "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++)
        write_zsh_command(output, *command);
    stz_output_write_string(output, "esac\n");
}

static void write_fish_description(struct stz_output *output, const char *text)
{
    stz_output_write_string(output, " -d '");
    write_quoted(output, text, "\\'", "\\");
    stz_output_write_string(output, "'\n");
}

static void write_fish_option(struct stz_output *output, const struct stz_command *command,
                              const struct stz_option *option)
{
    stz_output_write_format(output,
                            "complete -c sampletrie -n '__fish_seen_subcommand_from %s' -l %s",
                            command->name, option->name);
    if (option->short_name)
        stz_output_write_format(output, " -s %c", option->short_name);
    if (option->argument_name && !option->implied_argument)
        stz_output_write_string(output, option->kind == STZ_OPTION_FILE ? " -r" : " -x");
    if (option->choices || option->kind == STZ_OPTION_DIRECTORY) {
        stz_output_write_string(output,
                                option->choices ? " -a '" : " -a '(__fish_complete_directories)");
        write_choices(output, option);
        stz_output_write_char(output, '\'');
    }
    write_fish_description(output, option->help);
}

void stz_help_write_fish_completions(struct stz_output *output)
{
    for (const struct stz_command *const *command = stz_cli_commands; *command; command++) {
        stz_output_write_format(output, "complete -c sampletrie -n __fish_use_subcommand -f -a %s",
                                (*command)->name);
        write_fish_description(output, (*command)->summary);
        const struct stz_option *option;
        for (size_t i = 0; (option = stz_command_get_option(*command, i)); i++)
            write_fish_option(output, *command, option);
    }
}
