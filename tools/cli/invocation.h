/* The state of one execution of a command, and the functions that open its input files. */
#ifndef STZ_TOOLS_CLI_INVOCATION_H
#define STZ_TOOLS_CLI_INVOCATION_H

#include "tools/cli/command.h"
#include "tools/report/selection.h"
#include "util/text/buffered_output.h"

#include <sampletrie/import.h>

struct stz_invocation {
    const struct stz_command *command; /* NULL until the arguments name one */
    struct stz_option_values options;
    char **operands; /* the arguments that are not options; NULL-terminated */
    size_t operand_count;
    struct stz_output output; /* standard output; main flushes it unless the command fails */
    int exit_status;          /* ignored if the command returns an error */

    STZ_VECTOR(struct stz_reader *) readers; /* all that were opened; owned */
    size_t damage_count; /* damaged regions so far; not counted for STZ_COMMAND_VERIFIES */
    struct stz_pool pool;
};

/* Initializes `invocation` without a command, and connects its output to standard output. */
void stz_invocation_init(struct stz_invocation *invocation);

/* Frees the contents of `invocation`, including its readers. Discards unflushed output. */
void stz_invocation_deinit(struct stz_invocation *invocation);

/*
 * Fills `*options` from the input and symbolization options, and enables the progress line.
 * `invocation` owns what `*options` points to. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_invocation_get_import_options(struct stz_invocation *invocation,
                                  struct stz_import_options *options);

/*
 * Opens the `count` files at `paths` as one capture. `invocation` owns `*reader`, and its warnings
 * and damage are printed when the command ends. Fails if stz_import_open does.
 */
STZ_MUST_USE struct stz_error *stz_invocation_open_paths(struct stz_invocation *invocation,
                                                         const char *const *paths, size_t count,
                                                         struct stz_reader **reader);

/* Like stz_invocation_open_paths, for `count` operands from `first_index`. */
STZ_MUST_USE struct stz_error *stz_invocation_open_operands(struct stz_invocation *invocation,
                                                            size_t first_index, size_t count,
                                                            struct stz_reader **reader);

/*
 * Opens all operands from `first_index`, and initializes `selection` with the filter options.
 * `selection` must be zero-initialized, and the caller deinitializes it even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_invocation_select_samples(struct stz_invocation *invocation,
                                                             size_t first_index,
                                                             struct stz_selection *selection);

#endif
