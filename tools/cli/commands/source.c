/* The `source` command: prints the sampled lines of each matching function, with some context. */
#include "tools/cli/report.h"
#include "tools/report/annotated_source.h"

enum { DEFAULT_FUNCTION_LIMIT = 5, CONTEXT_LINE_COUNT = 2, LINE_NUMBER_WIDTH = 6, TAB_WIDTH = 4 };

struct source_printer {
    struct stz_terminal *terminal;
    struct stz_weight_scale scale;
    struct stz_annotated_source *source;
};

/* Prints one line of source code, with tabs expanded, truncated at the terminal's width. */
static void print_code(struct stz_terminal *terminal, enum stz_terminal_style style,
                       const char *text)
{
    for (size_t start_column = terminal->column; *text;) {
        size_t size = strcspn(text, "\t"), width = stz_terminal_get_remaining_columns(terminal);
        if (terminal->is_bounded && stz_terminal_fit_prefix(text, width) < size) {
            stz_terminal_print_prefix(terminal, style, text,
                                      stz_terminal_fit_prefix(text, width - (width > 0)));
            stz_terminal_print(terminal, STZ_STYLE_FAINT, width ? "…" : "");
            return;
        }
        stz_terminal_print_prefix(terminal, style, text, size);
        text += size;
        if (*text) {
            size_t tab_stop =
                terminal->column + TAB_WIDTH - (terminal->column - start_column) % TAB_WIDTH;
            stz_terminal_pad_to_column(
                terminal, terminal->is_bounded ? STZ_MIN(tab_stop, terminal->width) : tab_stop);
            text++;
        }
    }
}

/* `line_number` is 0 if unknown. `row` has the line's weights, or is NULL for a context line. */
static void print_line(const struct source_printer *printer, const struct stz_source_file *file,
                       uint32_t line_number, const struct stz_row *row)
{
    struct stz_terminal *terminal = printer->terminal;
    if (row) {
        stz_terminal_print_weight(terminal, printer->scale, row->self);
        stz_terminal_print_weight(terminal, printer->scale, row->total);
    }
    stz_terminal_pad_to_column(terminal, 2 * stz_terminal_get_weight_width(terminal));
    const char *text = stz_source_file_get_line(file, line_number);
    if (line_number)
        stz_terminal_print_format(terminal, STZ_STYLE_FAINT, "%*u%s", LINE_NUMBER_WIDTH,
                                  line_number, text && *text ? "  " : "");
    else
        stz_terminal_print_format(terminal, STZ_STYLE_FAINT, "%*s  (unknown line)",
                                  LINE_NUMBER_WIDTH, "?");
    if (text)
        print_code(terminal, row ? STZ_STYLE_NONE : STZ_STYLE_FAINT, text);
    else if (line_number && file->path)
        stz_terminal_print(terminal, STZ_STYLE_YELLOW, "  (past the end: the file has changed)");
    stz_terminal_end_line(terminal);
}

/*
 * Prints the lines between `previous_line` and `next_line`, eliding the middle of a long gap. If
 * one of the two is 0, prints only the context of the other.
 */
static void print_context(const struct source_printer *printer, const struct stz_source_file *file,
                          uint32_t previous_line, uint32_t next_line)
{
    size_t first = previous_line ? (size_t)previous_line + 1
                                 : next_line - STZ_MIN(next_line - 1, CONTEXT_LINE_COUNT);
    size_t end = STZ_MIN(next_line ? next_line : first + CONTEXT_LINE_COUNT, file->lines.count + 1);
    for (size_t line = first; line < end; line++) {
        if (line == first + CONTEXT_LINE_COUNT && end - line > CONTEXT_LINE_COUNT + 1) {
            struct stz_terminal *terminal = printer->terminal;
            stz_terminal_pad_to_column(terminal, 2 * stz_terminal_get_weight_width(terminal) +
                                                     LINE_NUMBER_WIDTH - 1);
            stz_terminal_print_paragraph(terminal, STZ_STYLE_FAINT, "⋮");
            line = end - CONTEXT_LINE_COUNT;
        }
        print_line(printer, file, (uint32_t)line, NULL);
    }
}

static void print_file_heading(struct stz_terminal *terminal, const char *recorded_path,
                               const struct stz_source_file *file)
{
    const char *path = file->path ? file->path : *recorded_path ? recorded_path : "no file";
    stz_terminal_print_weight_title(terminal, "self");
    stz_terminal_print_weight_title(terminal, "total");
    stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
    stz_terminal_print_name(terminal, STZ_STYLE_CYAN, path,
                            terminal->is_bounded ? stz_terminal_get_remaining_columns(terminal)
                                                 : SIZE_MAX);
    stz_terminal_end_line(terminal);
    if (*recorded_path && !file->path) {
        stz_terminal_pad_to_column(terminal, 2 * stz_terminal_get_weight_width(terminal) + 2);
        stz_terminal_print_paragraph(
            terminal, STZ_STYLE_YELLOW, "%s",
            file->rejection ? file->rejection
                            : "file not found; specify its directory with --source-path");
    }
}

/* Prints `lines`, which are the sampled lines of `function` in one file, and its first line. */
static struct stz_error *print_file(const struct source_printer *printer,
                                    const struct stz_symbol *function, struct stz_line_rows lines)
{
    const char *recorded_path = lines.items->symbol->file;
    struct stz_source_file file;
    STZ_TRY(stz_source_cache_find_file(&printer->source->files, recorded_path, &file));
    print_file_heading(printer->terminal, recorded_path, &file);
    uint32_t start_line = strcmp(recorded_path, function->file) == 0 ? function->line : 0;
    uint32_t previous_line = 0;
    STZ_EACH (row, &lines) {
        uint32_t line = row->symbol->line;
        if (!previous_line && start_line < line && stz_source_file_get_line(&file, start_line)) {
            print_line(printer, &file, start_line, NULL);
            previous_line = start_line;
        }
        if (line && (previous_line || line != start_line))
            print_context(printer, &file, previous_line, line);
        print_line(printer, &file, line, row);
        previous_line = line;
    }
    if (previous_line)
        print_context(printer, &file, previous_line, 0);
    return NULL;
}

static struct stz_error *print_function(const struct source_printer *printer,
                                        const struct stz_row *function)
{
    struct stz_terminal *terminal = printer->terminal;
    stz_terminal_print_function_heading(terminal, printer->scale, function);
    struct stz_line_rows lines = stz_annotated_source_get_lines(printer->source, function);
    if (!lines.count || (lines.count == 1 && !lines.items->symbol->line)) {
        stz_terminal_pad_to_column(terminal, 2);
        stz_terminal_print_paragraph(
            terminal, STZ_STYLE_FAINT, "The capture has no line information for this function%s.",
            function->symbol->line ? ", so all weight is shown at its first line"
                                   : "; 'sampletrie info' lists missing symbols");
        lines = (struct stz_line_rows){function, function->symbol->line != 0};
    }
    for (size_t first = 0, end = 0; first < lines.count; first = end) {
        while (end < lines.count &&
               strcmp(lines.items[end].symbol->file, lines.items[first].symbol->file) == 0)
            end++;
        struct stz_line_rows file_lines = {lines.items + first, end - first};
        STZ_TRY(print_file(printer, function->symbol, file_lines));
    }
    stz_terminal_end_line(terminal);
    return NULL;
}

static struct stz_error *report_source(const struct stz_cli_report *report)
{
    STZ_SCOPED(stz_annotated_source) source = {0};
    STZ_TRY(stz_annotated_source_init(&source, report->profile, report->matcher, report->options));
    size_t count = source.functions.count;
    if (!count)
        return stz_cli_report_create_no_match_error(report);
    size_t shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_FUNCTION_LIMIT);
    if (report->csv)
        return stz_csv_write_source_report(report->csv, report->profile, &source, shown_count);
    if (report->json)
        return stz_json_write_source_report(report->json, report->profile, &source, shown_count);

    struct stz_weight_scale scale =
        stz_terminal_print_heading(report->terminal, report->profile, &source.totals);
    struct source_printer printer = {report->terminal, scale, &source};
    for (size_t i = 0; i < shown_count; i++)
        STZ_TRY(print_function(&printer, &source.functions.items[i]));
    stz_terminal_print_omitted(report->terminal, 0, count - shown_count, "function matches",
                               "functions match");
    return NULL;
}

static struct stz_error *run_source(struct stz_invocation *invocation)
{
    return stz_cli_run_regex_report(invocation, report_source);
}

const struct stz_command stz_cli_source_command = {
    .name = "source",
    .synopsis = "REGEX FILE... [--source-path DIR]",
    .summary = "show a function's source with the cost of each line",
    .description =
        "For each function that matches, shows its lines with self and total weight. An "
        "inlined function has its own lines, and counts in the total of the line that "
        "calls it; --no-inline adds it to that line's self weight instead.\n" STZ_CLI_REGEX_HELP,
    .examples =
        (const struct stz_command_example[]){
            {"source parse_line run.stz --source-path src", "Show the hot lines of a function."},
            {"source . heap.stz --class String", "Show the source that allocates a class."},
            {0}},
    .options = (const struct stz_option *const[]){&stz_option_source_path, NULL},
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_PRINTS_TABLE,
    .min_operand_count = 2,
    .run = run_source,
};
