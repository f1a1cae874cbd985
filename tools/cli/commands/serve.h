/* The viewer setup that `serve` shares with the HTML format of `export`. */
#ifndef STZ_TOOLS_CLI_COMMANDS_SERVE_H
#define STZ_TOOLS_CLI_COMMANDS_SERVE_H

#include "tools/cli/invocation.h"
#include "tools/view/viewer.h"

extern const struct stz_option stz_cli_option_base;

/*
 * Opens the operands and any --base of `invocation`, and initializes `viewer` with them. Fails if
 * an input cannot be opened or a filter is invalid. `viewer` must be zero-initialized, and the
 * caller deinitializes it even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_invocation_init_viewer(struct stz_invocation *invocation,
                                                          struct stz_viewer *viewer);

/* Fails if `invocation` has an option of a comparison, such as --normalize, but no --base. */
STZ_MUST_USE struct stz_error *
stz_invocation_check_base_options(const struct stz_invocation *invocation);

#endif
