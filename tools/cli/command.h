/*
 * The definition of a subcommand. Argument parsing, the help text, the man page and the shell
 * completions are all derived from these definitions.
 */
#ifndef STZ_TOOLS_CLI_COMMAND_H
#define STZ_TOOLS_CLI_COMMAND_H

#include "tools/report/option_values.h"

struct stz_invocation;

enum stz_exit_status {
    STZ_EXIT_SUCCESS,
    STZ_EXIT_FAILURE,
    STZ_EXIT_USAGE,
    STZ_EXIT_DAMAGED,      /* the output covers only the intact part of an input */
    STZ_EXIT_REGRESSION,   /* diff exceeded --fail-above */
    STZ_EXIT_INCONCLUSIVE, /* diff was undecided, with --fail-inconclusive */
    STZ_EXIT_STATUS_COUNT,
};

enum stz_command_flag {
    /* Each of the first four adds a group of options: see stz_cli_option_groups. */
    STZ_COMMAND_READS_PROFILES = 1 << 0, /* --input-format */
    STZ_COMMAND_SYMBOLIZES = 1 << 1,     /* --symfs and --debug-dir */
    STZ_COMMAND_FILTERS = 1 << 2,        /* stz_filter_options */
    STZ_COMMAND_PRINTS_REPORT = 1 << 3,  /* --json, --limit and the options of text output */
    STZ_COMMAND_RUNS_PROGRAM = 1 << 4,   /* option parsing stops at the first operand */
    /* The report includes the capture's warnings, so standard error omits them. */
    STZ_COMMAND_LISTS_WARNINGS = 1 << 5,
    /* The reader checks every byte, and every damaged region is printed. */
    STZ_COMMAND_VERIFIES = 1 << 6,
    STZ_COMMAND_PRINTS_TABLE = 1 << 7, /* adds the option --csv */
};

/* The flags of a command that accepts all the options for reading and selecting samples. */
#define STZ_COMMAND_SELECTS_SAMPLES                                                                \
    (STZ_COMMAND_READS_PROFILES | STZ_COMMAND_SYMBOLIZES | STZ_COMMAND_FILTERS)

struct stz_command_example {
    const char *arguments; /* the command line after "sampletrie " */
    const char *description;
};

struct stz_command {
    const char *name;
    const char *synopsis;                       /* the usage line after the name */
    const char *summary;                        /* one line, for the list of commands */
    const char *description;                    /* paragraphs, each terminated by a newline */
    const struct stz_command_example *examples; /* terminated by NULL `arguments` */
    const struct stz_option *const *options;    /* not in any group; NULL-terminated, or NULL */
    uint32_t flags;                             /* stz_command_flag */
    size_t min_operand_count;
    /* Executes the command. An STZ_ERROR_ARGUMENT is reported as a usage error. */
    struct stz_error *(*run)(struct stz_invocation *invocation);
};

/* Options that all commands with `flag` accept. */
struct stz_option_group {
    uint32_t flag;                           /* stz_command_flag */
    const char *title;                       /* the heading in the help text */
    const struct stz_option *const *options; /* NULL-terminated */
};

/* All commands, in the order of the help text. NULL-terminated. */
extern const struct stz_command *const stz_cli_commands[];
/* Terminated by a NULL `title`. */
extern const struct stz_option_group stz_cli_option_groups[];

extern const struct stz_option stz_cli_option_help, stz_cli_option_version, stz_cli_option_json,
    stz_cli_option_csv, stz_cli_option_symfs, stz_cli_option_debug_dir, stz_cli_option_source_map;

/* Stores the command called `name` in `*command`. An unknown name is an STZ_ERROR_ARGUMENT. */
STZ_MUST_USE struct stz_error *stz_command_find_by_name(const char *name,
                                                        const struct stz_command **command);

/*
 * Returns the option at `index` among all that `command` accepts: its own, those of its groups, and
 * --help. Returns NULL past the last one. A NULL `command` selects the program's top-level options.
 */
const struct stz_option *stz_command_get_option(const struct stz_command *command, size_t index);

#endif
