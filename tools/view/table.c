/* The endpoints that are based on tables: `table`, `calls` and `search`. */
#include "tools/view/request.h"

static int compare_by_name(const void *left, const void *right)
{
    const struct stz_adapter_entry *a = left, *b = right;
    return strcmp(a->symbol->name, b->symbol->name);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct stz_adapter_entry *a = left, *b = right;
    int order = STZ_COMPARE_ABSOLUTE(b->total, a->total);
    return order ? order : compare_by_name(a, b);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct stz_adapter_entry *a = left, *b = right;
    int order = STZ_COMPARE_ABSOLUTE(b->self, a->self);
    return order ? order : compare_by_total(a, b);
}

static int (*const row_comparators[])(const void *, const void *) = {
    [STZ_ORDER_SELF] = compare_by_self,
    [STZ_ORDER_TOTAL] = compare_by_total,
    [STZ_ORDER_NAME] = compare_by_name,
    [STZ_ORDER_CHANGE] =
        compare_by_self, /* without a base; the rows of a diff are already sorted */
};

/* Writes `row`, of a table with the dimension `by`, as a Row object with the key `key`. */
static struct stz_error *write_row(struct stz_request *request, const char *key,
                                   const struct stz_adapter_entry *row, uint32_t by)
{
    stz_json_begin_object(request->json, key);
    STZ_TRY(stz_request_write_symbol(request, row->symbol_profile, row->symbol, by));
    stz_request_write_filter_value(request, by, row->symbol);
    stz_request_write_weight(request, "self", row->self);
    stz_request_write_weight(request, "total", row->total);
    stz_json_write_bool(request->json, "inlined", row->inlined);
    if (row->delta) {
        stz_request_write_change(request, "change", row->self_delta, row->compared_self,
                                 row->comparable);
        stz_request_write_change(request, "totalChange", row->delta, row->compared_total,
                                 row->comparable);
    }
    stz_json_end_object(request->json);
    return NULL;
}

struct stz_error *stz_request_write_table(struct stz_request *request)
{
    const struct stz_option_values *options = request->options;
    uint32_t by = stz_request_get_table_dimension(request);
    const struct stz_table_adapter *table;
    STZ_TRY(stz_query_cache_ensure_function_diff(request->cache));
    STZ_TRY(stz_query_cache_ensure_table(request->cache, by, &table));
    stz_request_write_selection(request, table->total_weight, table->base_total_weight);

    STZ_VECTOR(struct stz_adapter_entry) rows = {0};
    for (size_t i = 0; i < table->row_count; i++) {
        struct stz_adapter_entry row = stz_table_adapter_get_entry(table, i);
        if (!request->search_regex || stz_request_matches_search(request, row.symbol))
            STZ_TRY(STZ_PUSH(&request->pool, &rows, row));
    }
    int64_t default_order = table->base_profile ? STZ_ORDER_CHANGE : STZ_ORDER_SELF;
    int64_t order = stz_option_values_get_integer(options, &stz_option_row_order, default_order);
    if (order != STZ_ORDER_CHANGE || !table->diff)
        STZ_QSORT(&rows, row_comparators[order]);

    size_t limit = (size_t)stz_option_values_get_integer(options, &stz_option_limit, 0);
    stz_json_write_unsigned(request->json, "rowCount", rows.count);
    stz_json_begin_array(request->json, "rows");
    for (size_t i = 0; i < stz_count_apply_limit(rows.count, limit); i++)
        STZ_TRY(write_row(request, NULL, &rows.items[i], by));
    stz_json_end_array(request->json);
    return NULL;
}

static struct stz_error *write_call_edges(struct stz_request *request,
                                          const struct stz_calls *calls,
                                          enum stz_call_direction direction)
{
    bool is_callers = direction == STZ_CALLERS;
    struct stz_matcher selected_row = stz_request_get_selected_row_matcher(request);
    stz_json_begin_array(request->json, is_callers ? "callers" : "callees");
    for (size_t i = 0; i < calls->count; i++) {
        const struct stz_call *call = &calls->calls[i];
        if (!selected_row.matches(selected_row.context, is_callers ? call->callee : call->caller))
            continue;
        stz_json_begin_object(request->json, NULL);
        STZ_TRY(stz_request_write_symbol(
            request, request->profile, is_callers ? call->caller : call->callee, STZ_BY_FUNCTION));
        stz_request_write_weight(request, "weight", call->weight);
        stz_json_write_bool(request->json, "inlined", call->inlined);
        stz_json_end_object(request->json);
    }
    stz_json_end_array(request->json);
    return NULL;
}

struct stz_error *stz_request_write_calls(struct stz_request *request)
{
    STZ_AUTO(stz_calls) *calls = NULL;
    STZ_TRY(
        stz_calls_create(request->profile, stz_request_get_selected_row_matcher(request), &calls));
    const struct stz_table *functions = calls->functions;
    STZ_TRY(stz_query_cache_ensure_function_diff(request->cache));
    stz_request_write_selection(request, functions->totals.weight,
                                request->cache->function_diff.base_total_weight);
    if (functions->count) {
        struct stz_adapter_entry row =
            stz_adapter_entry_from_row(request->profile, &functions->rows[0]);
        STZ_TRY(write_row(request, "selectedFunction", &row, STZ_BY_FUNCTION));
    }
    STZ_TRY(write_call_edges(request, calls, STZ_CALLERS));
    return write_call_edges(request, calls, STZ_CALLEES);
}

struct stz_error *stz_request_write_search_result(struct stz_request *request)
{
    struct stz_matcher matcher = stz_regex_get_matcher(request->search_regex);
    uint32_t table_dimension = stz_request_get_table_dimension(request);
    uint32_t graph_dimension = stz_request_get_graph_dimension(request);
    int64_t weight;
    STZ_TRY(
        stz_profile_compute_matching_weight(request->profile, table_dimension, matcher, &weight));
    stz_request_write_weight(request, "weight", weight);
    if (graph_dimension != table_dimension)
        STZ_TRY(stz_profile_compute_matching_weight(request->profile, graph_dimension, matcher,
                                                    &weight));
    stz_request_write_weight(request, "graphWeight", weight);
    stz_json_write_value_type(request->json, request->profile);
    stz_request_write_weight(request, "total", stz_profile_get_reference_weight(request->profile));
    return NULL;
}
