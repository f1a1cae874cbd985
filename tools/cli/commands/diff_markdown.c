/* Writes `diff` as a short summary in GitHub Flavored Markdown, for a pull request comment. */
#include "tools/cli/commands/diff_summary.h"

enum {
    DEFAULT_ROW_LIMIT = 10,
    MIN_ROW_COUNT = 3,
    MAX_NAME_COLUMNS = 120, /* comments have a size limit, and C++ names have none */
};

/*
 * Writes `text` as a code span, in which neither markup nor @mentions, #references and URLs are
 * interpreted. A "|" would still end a table cell, so `is_in_table` escapes it.
 */
static void write_code_span(const struct stz_cli_report *report, const char *text, bool is_in_table)
{
    struct stz_output *output = report->terminal->output;
    STZ_SCOPED(stz_pool) pool = {0};
    text = stz_terminal_escape_string(&pool, text);
    stz_terminal_check_allocation(report->terminal, text);
    if (!text)
        return;
    size_t size = report->terminal->shows_full_names
                      ? strlen(text)
                      : stz_terminal_fit_prefix(text, MAX_NAME_COLUMNS);
    size_t delimiter_length = 1; /* must exceed every run of backticks in the text */
    for (size_t i = 0, run_length = 0; i < size; i++) {
        run_length = text[i] == '`' ? run_length + 1 : 0;
        delimiter_length = STZ_MAX(delimiter_length, run_length + 1);
    }
    const char *padding = delimiter_length > 1 || !size ? " " : "";
    for (size_t i = 0; i < delimiter_length; i++)
        stz_output_write_char(output, '`');
    stz_output_write_string(output, padding);
    for (size_t i = 0; i < size; i++) {
        /* Renderers disagree on whether a backslash before "\|" cancels it, so separate them. */
        if (text[i] == '|' && is_in_table)
            stz_output_write_string(output, i && text[i - 1] == '\\' ? " \\" : "\\");
        stz_output_write_char(output, text[i]);
    }
    stz_output_write_format(output, "%s%s", text[size] ? "…" : "", padding);
    for (size_t i = 0; i < delimiter_length; i++)
        stz_output_write_char(output, '`');
}

/* Writes `text`, which has no user's text, with "~" escaped because it means strikethrough. */
static void write_plain_text(struct stz_output *output, const char *text)
{
    for (; *text; text++) {
        if (*text == '~')
            stz_output_write_char(output, '\\');
        stz_output_write_char(output, *text);
    }
}

static void write_gate_status(const struct stz_diff_summary *summary,
                              const struct stz_cli_report *report)
{
    static const char *const titles[] = {
        [STZ_GATE_PASSED] = "Passed",
        [STZ_GATE_UNDECIDED] = "Undecided",
        [STZ_GATE_FAILED] = "Regression",
    };
    struct stz_output *output = report->terminal->output;
    stz_output_write_format(output, "**%s:** ", titles[summary->regression.status]);
    if (summary->regression.symbol)
        write_code_span(report, summary->gate_subject, false);
    else if (summary->gate_subject)
        stz_output_write_string(output, summary->gate_subject);
    stz_output_write_format(output, "%s%s.\n\n", summary->gate_subject ? " " : "",
                            summary->gate_message);
}

static void write_change_cell(struct stz_output *output, const struct stz_diff_cells *cells)
{
    stz_output_write_format(output, " %s%s", cells->change.text, *cells->change.text ? " (" : "");
    write_plain_text(output, cells->percent.text);
    stz_output_write_string(output, *cells->change.text ? ") |" : " |");
}

static void write_rows(const struct stz_diff_summary *summary, const struct stz_cli_report *report)
{
    struct stz_output *output = report->terminal->output;
    const struct stz_diff *diff = summary->diff;
    size_t default_limit =
        STZ_MIN(STZ_MAX(summary->significant_count, MIN_ROW_COUNT), DEFAULT_ROW_LIMIT);
    size_t shown_count = stz_cli_report_apply_limit(report, diff->count, default_limit);
    stz_output_write_format(output,
                            "| %s | old total | new total | change in total | change in self |\n"
                            "|---|--:|--:|--:|--:|\n",
                            stz_cli_report_get_dimension_name(report));
    for (size_t i = 0; i < shown_count; i++) {
        const struct stz_change *change = &diff->changes[i];
        struct stz_diff_cells total =
            stz_diff_summary_format_cells(summary, &change->total, diff->deltas[i].total);
        struct stz_diff_cells self =
            stz_diff_summary_format_cells(summary, &change->self, diff->deltas[i].self);
        stz_output_write_string(output, "| ");
        write_code_span(report, change->symbol->name, true);
        stz_output_write_format(output, " | %s | %s |", total.before.text, total.after.text);
        write_change_cell(output, &total);
        write_change_cell(output, &self);
        stz_output_write_char(output, '\n');
    }
}

void stz_diff_summary_write_markdown(const struct stz_diff_summary *summary,
                                     const struct stz_cli_report *report)
{
    struct stz_output *output = report->terminal->output;
    if (summary->gate_message)
        write_gate_status(summary, report);
    /* These lines contain the name of the value type, which is a user's text. */
    write_code_span(report, summary->headline, false);
    stz_output_write_string(output, "\n\n- old: ");
    write_code_span(report, summary->old_side, false);
    stz_output_write_string(output, "\n- new: ");
    write_code_span(report, summary->new_side, false);
    stz_output_write_string(output, "\n\n");
    write_rows(summary, report);
    stz_output_write_char(output, '\n');
    write_plain_text(output, summary->conclusion);
    stz_output_write_char(output, '\n');
    if (summary->has_lost_records)
        stz_output_write_string(
            output, "\n> An input is damaged or lost records, so the amounts may be wrong.\n");
    STZ_EACH (caveat, &summary->caveats)
        stz_output_write_format(output, "\n> %s\n", *caveat);
}
