/* Prints `diff` as a table for a terminal. */
#include "tools/cli/commands/diff_summary.h"

enum {
    DEFAULT_ROW_LIMIT = 25,
    DEFAULT_INSIGNIFICANT_ROW_LIMIT = 5,
    POINTS_WIDTH = 8,
    PERCENT_CHANGE_WIDTH = 9,
    MIN_WIDTH_FOR_AMOUNTS = 110, /* of the terminal, for the old and new amounts */
};

/* The width of each column of one weight, or 0 if the column is omitted. */
struct column_widths {
    size_t side, change, percent;
};

static struct column_widths select_columns(const struct stz_terminal *terminal,
                                           const struct stz_diff *diff)
{
    if (diff->comparison == STZ_COMPARISON_SHARES)
        return (struct column_widths){terminal->is_narrow ? 0 : STZ_PERCENT_WIDTH, 0, POINTS_WIDTH};
    bool is_wide = !terminal->is_bounded || terminal->width >= MIN_WIDTH_FOR_AMOUNTS;
    return (struct column_widths){is_wide ? STZ_AMOUNT_WIDTH : 0,
                                  terminal->is_narrow ? 0 : STZ_AMOUNT_WIDTH + 1,
                                  PERCENT_CHANGE_WIDTH};
}

static void print_cells(struct stz_terminal *terminal, struct column_widths widths,
                        const struct stz_diff_cells *cells, enum stz_terminal_style side_style,
                        enum stz_terminal_style change_style)
{
    if (widths.side) {
        stz_terminal_print_cell(terminal, side_style, widths.side, cells->before.text);
        stz_terminal_print_cell(terminal, side_style, widths.side, cells->after.text);
    }
    if (widths.change)
        stz_terminal_print_cell(terminal, change_style, widths.change, cells->change.text);
    stz_terminal_print_cell(terminal, change_style, widths.percent, cells->percent.text);
}

static void print_weight(struct stz_terminal *terminal, const struct stz_diff_summary *summary,
                         const struct stz_shift *shift, struct stz_delta delta)
{
    struct stz_diff_cells cells = stz_diff_summary_format_cells(summary, shift, delta);
    enum stz_terminal_style color = delta.percent > 0 ? STZ_STYLE_RED : STZ_STYLE_GREEN;
    print_cells(terminal, select_columns(terminal, summary->diff), &cells,
                shift->significant ? STZ_STYLE_NONE : STZ_STYLE_FAINT,
                shift->significant ? color : STZ_STYLE_FAINT);
}

static void print_headings(const struct stz_diff_summary *summary,
                           const struct stz_cli_report *report)
{
    struct stz_terminal *terminal = report->terminal;
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "%s", summary->headline);
    stz_terminal_print(terminal, STZ_STYLE_NONE, "old  ");
    stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", summary->old_side);
    stz_terminal_print(terminal, STZ_STYLE_NONE, "new  ");
    stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", summary->new_side);
    stz_terminal_end_line(terminal);
    struct column_widths widths = select_columns(terminal, summary->diff);
    static const struct stz_formatted_number titles[] = {{"self"}, {"total"}};
    for (size_t i = 0; i < STZ_COUNT_OF(titles); i++) {
        struct stz_diff_cells cells = {{"old"}, {"new"}, titles[i], {"%"}};
        if (!widths.change)
            cells.percent = titles[i];
        print_cells(terminal, widths, &cells, STZ_STYLE_BOLD, STZ_STYLE_BOLD);
    }
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "  %s",
                                 stz_cli_report_get_dimension_name(report));
}

void stz_diff_summary_print_text(const struct stz_diff_summary *summary,
                                 const struct stz_cli_report *report)
{
    struct stz_terminal *terminal = report->terminal;
    const struct stz_diff *diff = summary->diff;
    size_t default_limit =
        STZ_MIN(summary->significant_count + DEFAULT_INSIGNIFICANT_ROW_LIMIT, DEFAULT_ROW_LIMIT);
    size_t shown_count = stz_cli_report_apply_limit(report, diff->count, default_limit);
    print_headings(summary, report);
    for (size_t i = 0; i < shown_count; i++) {
        print_weight(terminal, summary, &diff->changes[i].self, diff->deltas[i].self);
        print_weight(terminal, summary, &diff->changes[i].total, diff->deltas[i].total);
        stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
        stz_terminal_print_symbol(terminal,
                                  i < summary->significant_count ? STZ_STYLE_NONE : STZ_STYLE_FAINT,
                                  diff->changes[i].symbol, false);
    }
    stz_terminal_print_omitted(terminal, 0, diff->count - shown_count, "row", "rows");
    stz_terminal_end_line(terminal);
    stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", summary->conclusion);
}
