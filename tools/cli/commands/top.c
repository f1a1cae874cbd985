/* The `top` command: a table of self and total weight by function or another dimension. */
#include "tools/cli/report.h"
#include "tools/report/runtime_hints.h"

enum { DEFAULT_ROW_LIMIT = 25 };

static bool has_line_numbers(const struct stz_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].symbol->line)
            return true;
    return false;
}

static struct stz_error *report_top(const struct stz_cli_report *report)
{
    if (report->csv)
        return stz_csv_write_top_report(report->csv, report->profile, report->options);
    if (report->json)
        return stz_json_write_top_report(report->json, report->profile, report->options);
    STZ_SCOPED(stz_sorted_table) sorted = {0};
    STZ_TRY(stz_sorted_table_init(&sorted, report->profile, report->options));
    struct stz_terminal *terminal = report->terminal;
    struct stz_weight_scale scale =
        stz_terminal_print_heading(terminal, report->profile, &sorted.table->totals);
    size_t count = sorted.table->count,
           shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_ROW_LIMIT);
    if (!count)
        return NULL;
    stz_terminal_print_weight_title(terminal, "self");
    stz_terminal_print_weight_title(terminal, "total");
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "  %s",
                                 stz_cli_report_get_dimension_name(report));
    for (const struct stz_row *row = sorted.rows; row != sorted.rows + shown_count; row++) {
        stz_terminal_print_weight(terminal, scale, row->self);
        stz_terminal_print_weight(terminal, scale, row->total);
        stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
        stz_terminal_print_symbol(terminal, STZ_STYLE_NONE, row->symbol, row->inlined);
    }
    if (shown_count < count) {
        stz_terminal_print_weight(terminal, scale,
                                  stz_rows_sum_omitted_self(sorted.rows, count, shown_count));
        stz_terminal_print_omitted(terminal, 2 * stz_terminal_get_weight_width(terminal) + 2,
                                   count - shown_count, "row", "rows");
    }
    if (stz_option_values_get_integer(report->options, &stz_option_by, 0) == STZ_BY_LINE &&
        !has_line_numbers(sorted.table))
        stz_terminal_print_paragraph(
            terminal, STZ_STYLE_FAINT,
            "The capture has no line information; --by function shows where functions start.");
    const char *hint = stz_table_get_runtime_hint(
        sorted.table, stz_reader_catalog(stz_profile_reader(report->profile)));
    if (hint)
        stz_terminal_print_paragraph(terminal, STZ_STYLE_YELLOW, "Hint: %s.", hint);
    return NULL;
}

static struct stz_error *run_top(struct stz_invocation *invocation)
{
    return stz_cli_run_report(invocation, report_top);
}

const struct stz_command stz_cli_top_command = {
    .name = "top",
    .synopsis = "FILE... [--by WHAT]",
    .summary = "rank functions, lines, threads or classes by cost",
    .description =
        "Lists self and total weight, by descending absolute value. Self counts the samples whose "
        "leaf frame is in a row, so the column sums to the total of the selection. Total "
        "counts the samples whose stack contains the row, once each despite recursion.\n",
    .examples =
        (const struct stz_command_example[]){
            {"top run.stz", "List the hottest functions."},
            {"top run.stz --sort total --thread main",
             "Rank the functions of one thread by total."},
            {"top heap.stz --by class", "Rank classes by allocations."},
            {"top heap.stz --class String --by line", "Find the lines that allocate a class."},
            {"top heap.stz --live --by line", "Find the lines whose allocations were never freed."},
            {0}},
    .options = stz_top_options,
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_PRINTS_TABLE,
    .min_operand_count = 1,
    .run = run_top,
};
