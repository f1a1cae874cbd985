/* The help text, the man page and the shell completions, generated from the command definitions. */
#ifndef STZ_TOOLS_CLI_HELP_HELP_H
#define STZ_TOOLS_CLI_HELP_HELP_H

#include "tools/cli/format_lists.h"
#include "tools/cli/invocation.h"

/* The synopsis, description and examples of the program itself. It cannot be run. */
extern const struct stz_command stz_help_program;
extern const char *const stz_help_exit_statuses[STZ_EXIT_STATUS_COUNT];

/* One entry of a two-column list. Longer strings are truncated. */
struct stz_help_entry {
    char term[64];
    char description[512];
};

/* Returns the entry of `option`: its syntax, as in "-o, --output OUT", and its help and choices. */
struct stz_help_entry stz_help_describe_option(const struct stz_option *option);

/* Returns the entry of `format`: its name, its description, and its extensions if `list` uses them.
 */
struct stz_help_entry stz_help_describe_format(const struct stz_format_list *list,
                                               const struct stz_format_info *format);

/* Prints the help of `command`, or of the program if it is NULL, to the output of `invocation`. */
void stz_help_print_page(struct stz_invocation *invocation, const struct stz_command *command);

/* Prints the synopsis of `command`, or of the program if it is NULL, to standard error. */
void stz_help_print_usage(const struct stz_command *command);

/* Writes the man page to `output`, in troff. */
void stz_help_write_man_page(struct stz_output *output);

/* Each writes the completion script for one shell to `output`. */
void stz_help_write_bash_completions(struct stz_output *output);
void stz_help_write_zsh_completions(struct stz_output *output);
void stz_help_write_fish_completions(struct stz_output *output);

#endif
