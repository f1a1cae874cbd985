/* Prepares a struct stz_cli_report for a command's report function, and finishes its output. */
#include "tools/cli/report.h"

#include "tools/cli/diagnostics.h"

/* Completes `report` with its output fields, and calls `write_report`. */
static struct stz_error *write_document(struct stz_cli_report report,
                                        stz_cli_report_function *write_report)
{
    struct stz_invocation *invocation = report.invocation;
    struct stz_terminal terminal;
    stz_terminal_init(&terminal, &invocation->output, &invocation->options);
    report.options = &invocation->options;
    report.terminal = &terminal;
    struct stz_csv csv = {.output = &invocation->output};
    if (stz_option_values_contains(report.options, &stz_cli_option_csv))
        report.csv = &csv;
    if (!stz_option_values_contains(report.options, &stz_cli_option_json))
        return write_report(&report);
    if (report.csv)
        return stz_error_create(STZ_ERROR_ARGUMENT, "--csv conflicts with --json");

    struct stz_json json = {.out = &invocation->output};
    report.json = &json;
    stz_json_begin_object(&json, NULL);
    STZ_TRY(write_report(&report));
    stz_json_write_losses(&json, invocation->readers.items, invocation->readers.count);
    stz_json_begin_array(&json, "damage");
    STZ_EACH (reader, &invocation->readers)
        stz_json_write_damage_items(&json, *reader);
    stz_json_end_array(&json);
    stz_json_end_object(&json);
    stz_json_end_line(&json);
    return NULL;
}

static struct stz_error *select_and_write(struct stz_invocation *invocation,
                                          size_t first_file_index, struct stz_matcher matcher,
                                          stz_cli_report_function *write_report)
{
    STZ_SCOPED(stz_selection) selection = {0};
    STZ_TRY(stz_invocation_select_samples(invocation, first_file_index, &selection));
    struct stz_cli_report report = {invocation, .selection = &selection,
                                    .profile = selection.profile, .matcher = matcher};
    STZ_TRY(write_document(report, write_report));
    STZ_TRY(stz_cli_warn_excluded_samples(&selection));
    return stz_selection_check_match_limits(&selection);
}

struct stz_error *stz_cli_run_report(struct stz_invocation *invocation,
                                     stz_cli_report_function *write_report)
{
    return select_and_write(invocation, 0, (struct stz_matcher){0}, write_report);
}

struct stz_error *stz_cli_run_regex_report(struct stz_invocation *invocation,
                                           stz_cli_report_function *write_report)
{
    STZ_AUTO(stz_regex) *regex = NULL;
    STZ_TRY(stz_regex_create(invocation->operands[0], &regex));
    STZ_TRY(select_and_write(invocation, 1, stz_regex_get_matcher(regex), write_report));
    return stz_regex_check_match_limit(regex);
}

struct stz_error *stz_cli_run_custom_report(struct stz_invocation *invocation,
                                            stz_cli_report_function *write_report)
{
    return write_document((struct stz_cli_report){invocation}, write_report);
}

size_t stz_cli_report_apply_limit(const struct stz_cli_report *report, size_t count,
                                  size_t default_limit)
{
    int64_t limit =
        stz_option_values_get_integer(report->options, &stz_option_limit,
                                      report->json || report->csv ? 0 : (int64_t)default_limit);
    return stz_count_apply_limit(count, (size_t)limit);
}

const char *stz_cli_report_get_dimension_name(const struct stz_cli_report *report)
{
    const char *name = stz_option_values_get_text(report->options, &stz_option_by);
    return name ? name : "function";
}

struct stz_error *stz_cli_report_create_no_match_error(const struct stz_cli_report *report)
{
    const char *pattern = report->invocation->operands[0];
    return stz_error_create(
        STZ_ERROR_NOT_FOUND, "no sampled function matches '%s'; 'sampletrie top' lists them%s",
        pattern, strpbrk(pattern, "(*+[") ? ", and \\Q starts literal text in a REGEX" : "");
}

void stz_terminal_print_function_heading(struct stz_terminal *terminal,
                                         struct stz_weight_scale scale, const struct stz_row *row)
{
    stz_terminal_print_symbol(terminal, STZ_STYLE_BOLD, row->symbol, row->inlined);
    stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "  self %s (%s), total %s (%s)",
                                 stz_number_format_amount(row->self, scale.type).text,
                                 stz_number_format_percent(row->self, scale.total).text,
                                 stz_number_format_amount(row->total, scale.type).text,
                                 stz_number_format_percent(row->total, scale.total).text);
}

void stz_terminal_print_omitted(struct stz_terminal *terminal, size_t column, size_t count,
                                const char *singular, const char *plural)
{
    if (!count)
        return;
    stz_terminal_pad_to_column(terminal, column);
    stz_terminal_print_paragraph(terminal, STZ_STYLE_FAINT, "%s more %s; --limit 0 shows all",
                                 stz_number_format_count(count).text,
                                 count == 1 ? singular : plural);
}
