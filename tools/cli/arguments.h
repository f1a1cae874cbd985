/* Parses the command line into a command, its option values and its operands. */
#ifndef STZ_TOOLS_CLI_ARGUMENTS_H
#define STZ_TOOLS_CLI_ARGUMENTS_H

#include "tools/cli/invocation.h"

/*
 * Parses `argc` and `argv` of main into `invocation`, which must be initialized and empty, and
 * which the caller deinitializes even after a failure. `argv` may be reordered, and must outlive
 * `invocation`. On success, the command is NULL only if the options contain --help or --version.
 * Invalid usage is an STZ_ERROR_ARGUMENT; a directory argument that does not exist is an I/O error.
 */
STZ_MUST_USE struct stz_error *stz_invocation_parse_arguments(struct stz_invocation *invocation,
                                                              int argc, char **argv);

#endif
