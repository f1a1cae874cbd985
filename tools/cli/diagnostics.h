/* Messages on standard error: errors, warnings about the data, and damage reports. */
#ifndef STZ_TOOLS_CLI_DIAGNOSTICS_H
#define STZ_TOOLS_CLI_DIAGNOSTICS_H

#include "tools/cli/invocation.h"

/* Prints "sampletrie: " and the printf-style `format` as one line, escaping control characters. */
void stz_cli_print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns whether `reader` is damaged, or lost enough records to affect a report. */
bool stz_cli_has_significant_loss(const struct stz_reader *reader);

/* Prints the first few warnings that the capture of `reader` stores, and its lost records. */
void stz_cli_print_capture_warnings(const struct stz_reader *reader);

/* Prints a warning if the time window of `selection` excludes samples that have no timestamp. */
void stz_cli_warn_untimed_samples(const struct stz_selection *selection);

/*
 * Prints a warning that starts with `prefix` if the reports of `profile` have excluded samples that
 * do not have its value. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_cli_warn_samples_without_value(const struct stz_profile *profile,
                                                                  const char *prefix);

/* Prints both of those warnings for `selection`, after its report. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_cli_warn_excluded_samples(const struct stz_selection *selection);

/*
 * Prints `damage`, unless too many reports precede it, and changes a successful exit status to
 * STZ_EXIT_DAMAGED. This is a stz_damage_listener callback whose `context` is the invocation.
 */
void stz_invocation_report_damage(void *context, const struct stz_damage *damage);

/* Prints the warnings, and reports the damage, of every reader of `invocation`. */
void stz_invocation_print_diagnostics(struct stz_invocation *invocation);

#endif
