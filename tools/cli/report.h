/* The code that all report commands share: opening the input, the JSON envelope, common lines. */
#ifndef STZ_TOOLS_CLI_REPORT_H
#define STZ_TOOLS_CLI_REPORT_H

#include "tools/cli/invocation.h"
#include "tools/cli/terminal/name_elision.h"
#include "tools/cli/terminal/weight_columns.h"
#include "tools/report/csv_reports.h"
#include "tools/report/json_reports.h"

/* The flags of a command that prints a report on a selection of samples. */
#define STZ_COMMAND_REPORT_FLAGS (STZ_COMMAND_SELECTS_SAMPLES | STZ_COMMAND_PRINTS_REPORT)

/* A paragraph for the description of a command that has a REGEX operand. */
#define STZ_CLI_REGEX_HELP                                                                         \
    "REGEX uses Perl syntax, and may match anywhere in a function's name or raw name.\n"

/* The arguments of a report function. They are valid only during the call. */
struct stz_cli_report {
    struct stz_invocation *invocation;
    const struct stz_option_values *options; /* of `invocation` */
    struct stz_json *json;         /* positioned inside the top-level object; NULL without --json */
    struct stz_csv *csv;           /* NULL without --csv */
    struct stz_terminal *terminal; /* for text output */

    const struct stz_selection *selection; /* NULL with stz_cli_run_custom_report */
    struct stz_profile *profile;           /* of `selection` */
    struct stz_matcher matcher;            /* the REGEX operand, with stz_cli_run_regex_report */
};

/* Writes a report to `report->json` or `report->csv`, or else to `report->terminal`. */
typedef struct stz_error *stz_cli_report_function(const struct stz_cli_report *report);

/*
 * Selects samples from the operands of `invocation`, which are all files, and calls `write_report`.
 * With --json, wraps its output in an object and adds the key "damage". Returns the first error.
 */
STZ_MUST_USE struct stz_error *stz_cli_run_report(struct stz_invocation *invocation,
                                                  stz_cli_report_function *write_report);

/* Like stz_cli_run_report, but the first operand is a REGEX for function names. */
STZ_MUST_USE struct stz_error *stz_cli_run_regex_report(struct stz_invocation *invocation,
                                                        stz_cli_report_function *write_report);

/* Like stz_cli_run_report, but `write_report` opens the operands itself. */
STZ_MUST_USE struct stz_error *stz_cli_run_custom_report(struct stz_invocation *invocation,
                                                         stz_cli_report_function *write_report);

/*
 * Returns how many of `count` entries `report` shows. Without --limit, JSON and CSV show all, and
 * text shows up to `default_limit`.
 */
size_t stz_cli_report_apply_limit(const struct stz_cli_report *report, size_t count,
                                  size_t default_limit);

/* Returns the argument of --by in `report`, or "function", for the heading of the name column. */
const char *stz_cli_report_get_dimension_name(const struct stz_cli_report *report);

/* Returns a new error which says that the REGEX of `report` matches no sampled function. */
STZ_RETURNS_ERROR stz_cli_report_create_no_match_error(const struct stz_cli_report *report);

/* Prints two lines: the name of the function `row`, and its self and total weight in `scale`. */
void stz_terminal_print_function_heading(struct stz_terminal *terminal,
                                         struct stz_weight_scale scale, const struct stz_row *row);

/*
 * Completes the current line, from `column`, with a note that `count` entries were omitted.
 * `singular` and `plural` name the entries. Prints nothing if `count` is 0.
 */
void stz_terminal_print_omitted(struct stz_terminal *terminal, size_t column, size_t count,
                                const char *singular, const char *plural);

#endif
