/* Writes the `top` and `callers` reports as JSON, and the members that all reports share. */
#include "tools/report/callers_callees.h"
#include "tools/report/excluded_samples.h"
#include "tools/report/json_reports.h"

#include <string.h>

static const char *const symbol_kind_names[] = {
    [STZ_SYMBOL_NATIVE] = "native",       [STZ_SYMBOL_MANAGED] = "managed",
    [STZ_SYMBOL_STUB] = "stub",           [STZ_SYMBOL_UNNAMED] = "unnamed",
    [STZ_SYMBOL_COLLECTED] = "collected", [STZ_SYMBOL_TAG] = "tag",
    [STZ_SYMBOL_MARKER] = "marker",       [STZ_SYMBOL_GROUP] = "group",
};

const char *stz_symbol_get_kind_name(const struct stz_symbol *symbol)
{
    return symbol_kind_names[symbol->kind];
}

void stz_json_write_weight(struct stz_json *json, const char *key,
                           const struct stz_profile *profile, int64_t weight)
{
    stz_json_write_amount(json, key, weight, stz_profile_value(profile)->decimals);
}

void stz_json_write_value_type(struct stz_json *json, const struct stz_profile *profile)
{
    stz_json_write_string(json, "value", stz_profile_value(profile)->name);
    stz_json_write_string(json, "unit", stz_profile_value(profile)->unit);
}

void stz_json_write_selection_header(struct stz_json *json, const struct stz_profile *profile,
                                     const struct stz_totals *totals)
{
    stz_json_write_value_type(json, profile);
    stz_json_write_unsigned(json, "records", totals->samples);
    int64_t reference_weight = stz_profile_get_reference_weight(profile);
    if (reference_weight != totals->weight)
        stz_json_write_weight(json, "reference_total", profile, reference_weight);
    stz_json_write_excluded_samples(json, profile);
}

void stz_json_write_symbol(struct stz_json *json, const struct stz_symbol *symbol, bool inlined)
{
    stz_json_write_string(json, "name", symbol->name);
    stz_json_write_string(json, "kind", stz_symbol_get_kind_name(symbol));
    if (*symbol->file)
        stz_json_write_string(json, "file", symbol->file);
    if (symbol->line)
        stz_json_write_unsigned(json, "line", symbol->line);
    if (inlined)
        stz_json_write_bool(json, "inlined", true);
    if (symbol->guessed)
        stz_json_write_bool(json, "guessed", true);
}

void stz_json_write_row(struct stz_json *json, const struct stz_profile *profile,
                        const struct stz_row *row)
{
    stz_json_write_symbol(json, row->symbol, row->inlined);
    stz_json_write_weight(json, "self", profile, row->self);
    stz_json_write_weight(json, "total", profile, row->total);
}

void stz_json_write_omitted_count(struct stz_json *json, const char *key, size_t count)
{
    stz_json_begin_object(json, "omitted");
    stz_json_write_unsigned(json, key, count);
    stz_json_end_object(json);
}

void stz_json_write_linkage(struct stz_json *json, const struct stz_profile *profile,
                            const struct stz_symbol *symbol)
{
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(profile));
    const char *raw_name = *symbol->raw_name ? symbol->raw_name : symbol->plain_name;
    if (strcmp(raw_name, symbol->name) != 0)
        stz_json_write_string(json, "raw_name", raw_name);
    if (symbol->module)
        stz_json_write_string(json, "module", catalog->modules.rows[symbol->module].path);
}

struct stz_error *stz_json_write_top_report(struct stz_json *json, struct stz_profile *profile,
                                            const struct stz_option_values *values)
{
    STZ_SCOPED(stz_sorted_table) sorted_table = {0};
    STZ_TRY(stz_sorted_table_init(&sorted_table, profile, values));
    size_t row_count = sorted_table.table->count;
    size_t shown_count =
        stz_count_apply_limit(row_count, stz_option_values_get_pruning(values).limit);
    stz_json_write_selection_header(json, profile, &sorted_table.table->totals);
    stz_json_write_weight(json, "total", profile, sorted_table.table->totals.weight);
    stz_json_begin_array(json, "rows");
    for (size_t i = 0; i < shown_count; i++) {
        stz_json_begin_object(json, NULL);
        stz_json_write_row(json, profile, &sorted_table.rows[i]);
        stz_json_write_linkage(json, profile, sorted_table.rows[i].symbol);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
    stz_json_begin_object(json, "omitted");
    stz_json_write_unsigned(json, "rows", row_count - shown_count);
    stz_json_write_weight(json, "self", profile,
                          stz_rows_sum_omitted_self(sorted_table.rows, row_count, shown_count));
    stz_json_end_object(json);
    return NULL;
}

static void write_function_calls(struct stz_json *json, const struct stz_profile *profile,
                                 const struct stz_function_calls *function_calls)
{
    stz_json_begin_object(json, NULL);
    stz_json_write_row(json, profile, function_calls->function);
    for (int direction = 0; direction < STZ_CALL_DIRECTION_COUNT; direction++) {
        stz_json_begin_array(json, direction == STZ_CALLERS ? "callers" : "callees");
        STZ_EACH (edge, &function_calls->edges[direction]) {
            stz_json_begin_object(json, NULL);
            stz_json_write_symbol(json, edge->symbol, edge->inlined);
            stz_json_write_weight(json, "weight", profile, edge->weight);
            stz_json_end_object(json);
        }
        stz_json_end_array(json);
    }
    stz_json_end_object(json);
}

void stz_json_write_callers_report(struct stz_json *json, const struct stz_profile *profile,
                                   const struct stz_callers_callees *report, size_t limit)
{
    const struct stz_totals *totals = &report->calls->functions->totals;
    size_t shown_count = stz_count_apply_limit(report->functions.count, limit);
    stz_json_write_selection_header(json, profile, totals);
    stz_json_write_weight(json, "total", profile, totals->weight);
    stz_json_begin_array(json, "functions");
    for (size_t i = 0; i < shown_count; i++)
        write_function_calls(json, profile, &report->functions.items[i]);
    stz_json_end_array(json);
    stz_json_write_omitted_count(json, "functions", report->functions.count - shown_count);
}
