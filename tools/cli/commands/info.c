/* The `info` command: the sources, values, activity, contexts and missing symbols of a capture. */
#include "tools/cli/report.h"
#include "tools/cli/terminal/chart.h"
#include "tools/report/summary.h"
#include "tools/report/warnings.h"

#include <time.h>

enum { INDENT = 2, VALUE_COLUMN = 12, DEFAULT_ROW_LIMIT = 8, NS_PER_SECOND = 1000000000 };

/* The achieved period is shown if it exceeds the nominal one by more than one part in this. */
enum { MAX_PERIOD_EXCESS_DIVISOR = 10 };

static void print_section_title(struct stz_terminal *terminal, const char *title)
{
    stz_terminal_end_line(terminal);
    stz_terminal_print_paragraph(terminal, STZ_STYLE_BOLD, "%s", title);
}

/* Starts a line of the overview with `title`, and pads it to the column of the values. */
static void print_label(struct stz_terminal *terminal, enum stz_terminal_style style,
                        const char *title)
{
    stz_terminal_print(terminal, style, title);
    stz_terminal_pad_to_column(terminal, VALUE_COLUMN);
}

static void print_source(struct stz_terminal *terminal, const struct stz_catalog *catalog,
                         const struct stz_source *source)
{
    struct stz_value_type period = {source->period_type, source->period_unit};
    /* The start date is shown only for a single source: the reader may shift the times of several.
     */
    time_t start = source->wall_origin / NS_PER_SECOND +
                   (source->wall_origin % NS_PER_SECOND + catalog->time_origin) / NS_PER_SECOND;
    struct tm utc;
    char date[64];
    bool has_date = source->wall_origin && catalog->sources.count == 1 && gmtime_r(&start, &utc) &&
                    strftime(date, sizeof date, ", started %F %T UTC", &utc);
    const char *name = *source->name ? source->name : "unnamed";
    if (source->period)
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s, a sample every %s %s%s", name,
                                     stz_number_format_amount(source->period, &period).text,
                                     period.name, has_date ? date : "");
    else
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s%s", name, has_date ? date : "");
}

/* Returns the total of the value type `name` in `summary`, or 0 if there is none. */
static int64_t find_value_total(const struct stz_summary *summary, const char *name)
{
    STZ_EACH (value, &summary->values)
        if (strcmp(value->type->name, name) == 0 && !value->type->decimals)
            return value->totals.weight;
    return 0;
}

/* A recorder can be limited by the kernel's tick or by throttling, and miss its nominal period. */
static void print_achieved_period(struct stz_terminal *terminal, const struct stz_summary *summary,
                                  const struct stz_source *source)
{
    int64_t sample_count = find_value_total(summary, "samples");
    if (sample_count <= 0 || source->period <= 0)
        return;
    int64_t period = find_value_total(summary, source->period_type) / sample_count;
    if (period <= source->period ||
        period - source->period <= source->period / MAX_PERIOD_EXCESS_DIVISOR)
        return;
    struct stz_value_type type = {source->period_type, source->period_unit};
    print_label(terminal, STZ_STYLE_BOLD, "Achieved");
    stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "a sample every %s %s",
                                 stz_number_format_amount(period, &type).text, type.name);
}

static void print_overview(const struct stz_cli_report *report, const struct stz_summary *summary,
                           const struct stz_catalog *catalog)
{
    struct stz_terminal *terminal = report->terminal;
    size_t shown_count =
        stz_cli_report_apply_limit(report, catalog->sources.count, DEFAULT_ROW_LIMIT);
    for (size_t id = 1; id <= shown_count; id++) {
        print_label(terminal, STZ_STYLE_BOLD, id == 1 ? "Source" : "");
        print_source(terminal, catalog, &catalog->sources.rows[id]);
    }
    stz_terminal_print_omitted(terminal, VALUE_COLUMN, catalog->sources.count - shown_count,
                               "source", "sources");
    if (catalog->sources.count == 1)
        print_achieved_period(terminal, summary, &catalog->sources.rows[1]);

    print_label(terminal, STZ_STYLE_BOLD, "Span");
    if (summary->totals.has_times) {
        stz_terminal_print(
            terminal, STZ_STYLE_NONE,
            stz_number_format_duration(summary->totals.last_time - summary->totals.first_time)
                .text);
        stz_terminal_print_time_range(terminal, summary->profile, &summary->totals);
    } else {
        stz_terminal_print(terminal, STZ_STYLE_NONE,
                           summary->totals.samples ? "the samples have no timestamps"
                                                   : "no samples are selected");
    }
    stz_terminal_end_line(terminal);

    STZ_EACH (value, &summary->values) {
        print_label(terminal, STZ_STYLE_BOLD, value == summary->values.items ? "Values" : "");
        stz_terminal_print_value(terminal, STZ_STYLE_NONE, value->totals.weight, value->type);
        const char *hint = "  (default; --value selects another)";
        if (summary->values.count > 1 &&
            strcmp(value->type->name, stz_profile_value(report->profile)->name) == 0)
            stz_terminal_print(
                terminal, STZ_STYLE_FAINT,
                strlen(hint) > stz_terminal_get_remaining_columns(terminal) ? "  (default)" : hint);
        stz_terminal_end_line(terminal);
    }
    int64_t sample_count = find_value_total(summary, "samples");
    if (sample_count > 0 && (uint64_t)sample_count < summary->totals.samples) {
        print_label(terminal, STZ_STYLE_BOLD, "Records");
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE,
                                     "%s, which report headings count; some are not timer samples",
                                     stz_number_format_count(summary->totals.samples).text);
    }
    if (catalog->free_count) {
        print_label(terminal, STZ_STYLE_BOLD, "Frees");
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE,
                                     "%s; --live shows what was not freed",
                                     stz_number_format_count(catalog->free_count).text);
    }
}

static void print_notes(struct stz_terminal *terminal, const struct stz_reader *reader)
{
    /* Read damage goes to standard error instead. */
    struct stz_warning_iterator iterator;
    stz_warning_iterator_init(&iterator, reader, ~(uint32_t)STZ_WARNING_READ_DAMAGE);
    for (struct stz_warning warning; stz_warning_iterator_read_next(&iterator, &warning);) {
        print_label(terminal, STZ_STYLE_YELLOW, warning.title);
        if (warning.count)
            stz_terminal_print_paragraph(
                terminal, STZ_STYLE_NONE, "%s%s",
                stz_number_format_with_noun(warning.count, warning.singular_noun,
                                            warning.plural_noun)
                    .text,
                stz_reader_get_loss(reader)->has_damage ? " or more, counting damage"
                                                        : " while recording");
        else
            stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", warning.text);
    }
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    for (size_t id = 1; id <= catalog->notes.count; id++) {
        if (catalog->notes.rows[id].kind != STZ_NOTE_COMMENT)
            continue;
        print_label(terminal, STZ_STYLE_BOLD, "Comment");
        stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", catalog->notes.rows[id].text);
    }
}

static struct stz_error *print_activity(const struct stz_cli_report *report,
                                        const struct stz_summary *summary)
{
    if (!summary->totals.has_times || summary->totals.first_time == summary->totals.last_time)
        return NULL;
    STZ_AUTO(stz_timeline) *timeline = NULL;
    STZ_TRY(stz_timeline_create(summary->profile,
                                stz_terminal_get_chart_bucket_count(report->terminal),
                                DEFAULT_ROW_LIMIT, &timeline));
    stz_terminal_end_line(report->terminal);
    stz_terminal_print(report->terminal, STZ_STYLE_BOLD, "Activity  ");
    stz_terminal_print_paragraph(report->terminal, STZ_STYLE_FAINT,
                                 "%s in each %s; timeline shows what ran when",
                                 stz_profile_value(summary->profile)->name,
                                 stz_number_format_duration(timeline->bucket_width).text);
    stz_terminal_print_chart(report->terminal, timeline);
    return NULL;
}

static void print_context_tables(const struct stz_cli_report *report,
                                 const struct stz_summary *summary, struct stz_weight_scale scale)
{
    struct stz_terminal *terminal = report->terminal;
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        const struct stz_row *rows = summary->groups[i].items;
        size_t count = summary->groups[i].count,
               shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_ROW_LIMIT);
        if (count)
            print_section_title(terminal, stz_report_context_fields[i].plural_title);
        for (size_t j = 0; j < shown_count; j++) {
            stz_terminal_print_weight(terminal, scale, rows[j].total);
            stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
            stz_terminal_print_symbol(terminal, STZ_STYLE_NONE, rows[j].symbol, false);
        }
        stz_terminal_print_omitted(terminal, stz_terminal_get_weight_width(terminal) + 2,
                                   count - shown_count, "row", "rows");
    }
}

static void print_module(struct stz_terminal *terminal, const struct stz_module_summary *module,
                         struct stz_weight_scale scale)
{
    stz_terminal_print_weight(terminal, scale, module->unnamed_weight);
    stz_terminal_print(terminal, STZ_STYLE_NONE, "  ");
    size_t column = terminal->column;
    stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", module->module->path);
    stz_terminal_pad_to_column(terminal, column);
    if (module->symbolization && *module->reason)
        stz_terminal_print_paragraph(terminal, STZ_STYLE_FAINT, "%s", module->reason);
    else if (module->unnamed_address_count)
        stz_terminal_print_paragraph(
            terminal, STZ_STYLE_FAINT, "no symbol for %s",
            stz_number_format_with_noun(module->unnamed_address_count, "address", "addresses")
                .text);
    else
        stz_terminal_print_paragraph(terminal, STZ_STYLE_FAINT, "no line information");
    if (*module->module->build_id) {
        stz_terminal_pad_to_column(terminal, column);
        stz_terminal_print_paragraph(terminal, STZ_STYLE_FAINT, "build id %s",
                                     module->module->build_id);
    }
}

/* A module with line information is not listed merely for unsymbolized return addresses. */
static bool is_missing_symbols(const struct stz_module_summary *module)
{
    return module->symbolization
               ? module->symbolization->level < STZ_NAMED_LINES || module->unnamed_weight
               : module->unnamed_address_count > 0;
}

static void print_missing_symbols(const struct stz_cli_report *report,
                                  const struct stz_summary *summary, struct stz_weight_scale scale)
{
    struct stz_terminal *terminal = report->terminal;
    size_t count = 0;
    int64_t unmapped_weight = summary->unnamed_weight; /* unsymbolized, and in no module */
    STZ_EACH (module, &summary->modules) {
        count += is_missing_symbols(module);
        unmapped_weight = (int64_t)((uint64_t)unmapped_weight - (uint64_t)module->unnamed_weight);
    }
    if (!count && !unmapped_weight)
        return;
    print_section_title(terminal,
                        "Missing symbols or lines, with the self weight of unsymbolized code");
    size_t shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_ROW_LIMIT),
           remaining_count = shown_count;
    STZ_EACH (module, &summary->modules) {
        if (is_missing_symbols(module) && remaining_count) {
            print_module(terminal, module, scale);
            remaining_count--;
        }
    }
    if (unmapped_weight) {
        stz_terminal_print_weight(terminal, scale, unmapped_weight);
        stz_terminal_print_paragraph(
            terminal, STZ_STYLE_NONE,
            "  outside any module; generated code needs a perf map or jitdump");
    }
    stz_terminal_print_omitted(terminal, stz_terminal_get_weight_width(terminal) + 2,
                               count - shown_count, "module", "modules");
    if (!count)
        return;
    stz_terminal_pad_to_column(terminal, INDENT);
    stz_terminal_print_paragraph(
        terminal, STZ_STYLE_NONE,
        "To add them, import this file again with --debug-dir DIR, a directory with the same "
        "builds' binaries or debug files, or with --symfs DIR, a copy of the recording machine's "
        "root directory.");
}

static void print_unverified_modules(const struct stz_cli_report *report,
                                     const struct stz_summary *summary)
{
    struct stz_terminal *terminal = report->terminal;
    size_t count = 0;
    STZ_EACH (module, &summary->modules)
        count += module->is_unverified;
    if (!count)
        return;
    print_section_title(terminal, "Unverified files, used without a recorded build id");
    size_t shown_count = stz_cli_report_apply_limit(report, count, DEFAULT_ROW_LIMIT),
           remaining_count = shown_count;
    STZ_EACH (module, &summary->modules) {
        if (module->is_unverified && remaining_count) {
            stz_terminal_pad_to_column(terminal, INDENT);
            stz_terminal_print_paragraph(terminal, STZ_STYLE_NONE, "%s", module->module->path);
            remaining_count--;
        }
    }
    stz_terminal_print_omitted(terminal, INDENT, count - shown_count, "module", "modules");
}

static void print_ambiguous_weight(struct stz_terminal *terminal, const struct stz_summary *summary,
                                   struct stz_weight_scale scale)
{
    if (!summary->ambiguous_weight)
        return;
    print_section_title(terminal, "Guessed names");
    stz_terminal_print_weight(terminal, scale, summary->ambiguous_weight);
    stz_terminal_pad_to_column(terminal, terminal->column + 2);
    stz_terminal_print_paragraph(
        terminal, STZ_STYLE_NONE,
        "in generated code whose address had several names. A perf map has no timestamps, so "
        "the last name is used. Record with jitdump (node --perf-prof, with perf record -k "
        "mono) for exact names.");
}

static struct stz_error *report_info(const struct stz_cli_report *report)
{
    if (report->json)
        return stz_json_write_info_report(report->json, report->selection, report->options);
    STZ_SCOPED(stz_summary) summary = {0};
    STZ_TRY(stz_summary_init(&summary, report->selection));
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(report->profile));
    struct stz_weight_scale scale = {stz_profile_value(summary.profile),
                                     stz_profile_get_reference_weight(summary.profile)};
    print_overview(report, &summary, catalog);
    print_notes(report->terminal, stz_profile_reader(report->profile));
    STZ_TRY(print_activity(report, &summary));
    print_context_tables(report, &summary, scale);
    print_missing_symbols(report, &summary, scale);
    print_unverified_modules(report, &summary);
    print_ambiguous_weight(report->terminal, &summary, scale);
    return NULL;
}

static struct stz_error *run_info(struct stz_invocation *invocation)
{
    return stz_cli_run_report(invocation, report_info);
}

const struct stz_command stz_cli_info_command = {
    .name = "info",
    .synopsis = "FILE...",
    .summary = "summarize the contents of a file, and any missing data",
    .description =
        "Shows the time range and value types, the activity over time, the threads, tags "
        "and classes that filters accept, and any lost samples, damage or missing symbols.\n",
    .examples =
        (const struct stz_command_example[]){
            {"info run.stz", "Get an overview of an unfamiliar file."},
            {"info run.stz --focus malloc", "Show when, and on which threads, a function ran."},
            {0}},
    .flags = STZ_COMMAND_REPORT_FLAGS | STZ_COMMAND_LISTS_WARNINGS,
    .min_operand_count = 1,
    .run = run_info,
};
