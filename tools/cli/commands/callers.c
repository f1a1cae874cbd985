/* The `callers` command: the direct callers and callees of the functions that match a pattern. */
#include "tools/cli/report.h"
#include "tools/report/callers_callees.h"

enum { DEFAULT_FUNCTION_LIMIT = 5, DEFAULT_EDGE_LIMIT = 10, INDENT = 2 };

/* Prints the callers or the callees of `calls`, as percentages of `scale`. */
static void print_edges(const struct stz_cli_report *report, const struct stz_function_calls *calls,
                        enum stz_call_direction direction, struct stz_weight_scale scale)
{
    struct stz_terminal *terminal = report->terminal;
    size_t count = calls->edges[direction].count,
           shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_EDGE_LIMIT);
    if (!count)
        return;
    stz_terminal_pad_to_column(terminal, INDENT);
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD,
                                 direction == STZ_CALLERS ? "called by" : "calls");
    for (size_t i = 0; i < shown_count; i++) {
        const struct stz_call_edge *edge = &calls->edges[direction].items[i];
        stz_terminal_print_weight(terminal, scale, edge->weight);
        stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
        stz_terminal_print_symbol(terminal, STZ_STYLE_NONE, edge->symbol, edge->inlined);
    }
    stz_terminal_print_omitted(terminal, stz_terminal_get_weight_width(terminal) + 2,
                               count - shown_count, "function", "functions");
}

static struct stz_error *report_callers(const struct stz_cli_report *report)
{
    STZ_SCOPED(stz_callers_callees) result = {0};
    STZ_TRY(stz_callers_callees_init(&result, report->profile, report->matcher));
    size_t count = result.functions.count,
           shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_FUNCTION_LIMIT);
    if (!count)
        return stz_cli_report_create_no_match_error(report);
    if (report->csv) {
        stz_csv_write_callers_report(report->csv, report->profile, &result, shown_count);
        return NULL;
    }
    if (report->json) {
        stz_json_write_callers_report(report->json, report->profile, &result, shown_count);
        return NULL;
    }
    struct stz_weight_scale scale = stz_terminal_print_heading(report->terminal, report->profile,
                                                               &result.calls->functions->totals);
    /* With negative weights, a function's total can be 0 however large its calls are. */
    bool is_signed =
        stz_profile_has_negative_weights(report->profile, &result.calls->functions->totals);
    for (size_t i = 0; i < shown_count; i++) {
        const struct stz_function_calls *calls = &result.functions.items[i];
        struct stz_weight_scale call_scale = {scale.type,
                                              is_signed ? scale.total : calls->function->total};
        stz_terminal_print_function_heading(report->terminal, scale, calls->function);
        print_edges(report, calls, STZ_CALLERS, call_scale);
        print_edges(report, calls, STZ_CALLEES, call_scale);
        stz_terminal_end_line(report->terminal);
    }
    stz_terminal_print_omitted(report->terminal, 0, count - shown_count, "function matches",
                               "functions match");
    if (!is_signed)
        stz_terminal_print_paragraph(report->terminal, STZ_STYLE_FAINT,
                                     "Call percentages are relative to the function's total.");
    return NULL;
}

static struct stz_error *run_callers(struct stz_invocation *invocation)
{
    return stz_cli_run_regex_report(invocation, report_callers);
}

const struct stz_command stz_cli_callers_command = {
    .name = "callers",
    .synopsis = "REGEX FILE...",
    .summary = "show the callers and callees of a function",
    .description = "For each function that matches, lists its direct callers and callees with the "
                   "weight of the samples that contain each call.\n" STZ_CLI_REGEX_HELP,
    .examples =
        (const struct stz_command_example[]){
            {"callers '^malloc$' run.stz", "List the callers of malloc."}, {0}},
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_PRINTS_TABLE,
    .min_operand_count = 2,
    .run = run_callers,
};
