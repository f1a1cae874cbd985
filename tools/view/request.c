/* Writes the parts that several responses have in common: weights, symbols and changes. */
#include "tools/view/request.h"

#include "tools/report/comparison.h"
#include "tools/report/context_fields.h"
#include "tools/view/row_frames.h"
#include "util/text/unicode.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Keys are FNV-1a hashes, XOR-folded to KEY_BITS. Changing them breaks users' saved links. */
#define FNV_OFFSET_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define KEY_BITS (4 * STZ_SYMBOL_KEY_LENGTH)

uint32_t stz_request_get_table_dimension(const struct stz_request *request)
{
    return (uint32_t)stz_option_values_get_integer(request->options, &stz_option_by,
                                                   STZ_BY_FUNCTION);
}

uint32_t stz_request_get_graph_dimension(const struct stz_request *request)
{
    return stz_option_values_contains(request->options, &stz_option_code) ? STZ_BY_CODE
                                                                          : STZ_BY_FUNCTION;
}

uint64_t stz_hash_append_text(uint64_t hash, const char *text)
{
    for (const char *byte = text; *byte; byte++)
        hash = (hash ^ (uint8_t)*byte) * FNV_PRIME;
    return hash;
}

struct stz_symbol_url_key stz_symbol_compute_url_key(const struct stz_symbol *symbol, uint32_t by)
{
    /* Display names are unique among functions, but two code objects may have the same one. */
    uint64_t hash = stz_hash_append_text(FNV_OFFSET_BASIS ^ (by == STZ_BY_CODE ? symbol->code : 0),
                                         symbol->name);
    uint64_t folded_hash = (hash ^ hash >> KEY_BITS) & ((UINT64_C(1) << KEY_BITS) - 1);
    struct stz_symbol_url_key key;
    snprintf(key.text, sizeof key.text, "%0*" PRIx64, STZ_SYMBOL_KEY_LENGTH, folded_hash);
    return key;
}

static bool is_selected_row(void *context, const struct stz_symbol *symbol)
{
    const struct stz_request *request = context;
    const char *key = stz_option_values_get_text(request->options, &stz_option_function);
    uint32_t by = stz_request_get_table_dimension(request);
    return key && strcmp(stz_symbol_compute_url_key(symbol, by).text, key) == 0;
}

struct stz_matcher stz_request_get_selected_row_matcher(struct stz_request *request)
{
    return (struct stz_matcher){is_selected_row, request};
}

bool stz_request_matches_search(const struct stz_request *request, const struct stz_symbol *symbol)
{
    struct stz_matcher matcher = stz_regex_get_matcher(request->search_regex);
    return matcher.matches && matcher.matches(matcher.context, symbol);
}

void stz_request_write_weight(struct stz_request *request, const char *key, int64_t weight)
{
    uint32_t decimals = stz_profile_value(request->profile)->decimals;
    stz_json_write_quoted_amount(request->json, key, weight, decimals);
}

void stz_request_write_base_weight(struct stz_request *request, const char *key, int64_t weight)
{
    uint32_t decimals = stz_profile_value(request->cache->base_selection.profile)->decimals;
    stz_json_write_quoted_amount(request->json, key, weight, decimals);
}

static void write_comparison(struct stz_request *request, const struct stz_diff *diff)
{
    stz_json_begin_object(request->json, "comparison");
    stz_json_write_string(request->json, "kind", stz_diff_get_comparison_name(diff));
    stz_json_write_string(request->json, "noise", stz_diff_get_noise_name(diff));
    stz_json_write_double(request->json, "resolution", diff->resolution);
    stz_request_write_base_weight(request, "baseReferenceTotal", diff->before_info.absolute_weight);
    stz_request_write_change(request, "totalChange", &diff->total, &diff->total_delta, true);
    stz_json_end_object(request->json);
}

void stz_request_write_selection(struct stz_request *request, int64_t total, int64_t base_total)
{
    stz_json_write_value_type(request->json, request->profile);
    stz_request_write_weight(request, "total", total);
    if (stz_profile_get_absolute_weight(request->profile) != total)
        stz_request_write_weight(request, "referenceTotal",
                                 stz_profile_get_reference_weight(request->profile));
    if (request->viewer->base_reader)
        stz_request_write_base_weight(request, "baseTotal", base_total);
    if (request->cache->function_diff.diff)
        write_comparison(request, request->cache->function_diff.diff);
    stz_request_write_time_window(request);
}

void stz_request_write_time_window(struct stz_request *request)
{
    const struct stz_query *query = &request->cache->selection.query;
    if (query->has_from)
        stz_json_write_quoted_amount(request->json, "from", query->from, 0);
    if (query->has_to)
        stz_json_write_quoted_amount(request->json, "to", query->to, 0);
}

struct stz_error *stz_request_write_symbol(struct stz_request *request,
                                           const struct stz_profile *profile,
                                           const struct stz_symbol *symbol, uint32_t by)
{
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(profile));
    const char *location =
        *symbol->file ? symbol->file : catalog->modules.rows[symbol->module].path;
    if (*symbol->file && symbol->line) {
        location = stz_pool_format_string(&request->pool, "%s:%" PRIu32, location, symbol->line);
        STZ_TRY(stz_check_allocation(location));
    }
    stz_json_write_symbol(request->json, symbol, false);
    stz_json_write_string(request->json, "key", stz_symbol_compute_url_key(symbol, by).text);
    stz_json_write_string(request->json, "location", location);
    if (stz_request_get_graph_dimension(request) == STZ_BY_CODE)
        stz_json_write_quoted_amount(request->json, "functionHash",
                                     (int64_t)(stz_symbol_hash_function(profile, symbol) >> 1), 0);
    return NULL;
}

void stz_request_write_filter_value(struct stz_request *request, uint32_t by,
                                    const struct stz_symbol *symbol)
{
    if (!stz_report_context_field_find(by) || strcmp(symbol->name, "[none]") == 0)
        return;
    /*
     * The name is preferred, because a thread's ID also selects the samples from when it had
     * another name. A name that is not valid UTF-8 cannot be put in a URL, so it needs the ID.
     */
    char id[STZ_AMOUNT_SIZE];
    snprintf(id, sizeof id, "%" PRIu64, symbol->number);
    bool use_name = by == STZ_BY_LABEL ||
                    stz_utf8_sanitize_string(&request->pool, symbol->name) == symbol->name;
    stz_json_write_string(request->json, "filterValue", use_name ? symbol->name : id);
    stz_json_begin_array(request->json, "filterAliases");
    if (by != STZ_BY_LABEL) {
        stz_json_write_string(request->json, NULL, id);
        stz_json_write_string(request->json, NULL, symbol->plain_name);
    }
    stz_json_end_array(request->json);
}

void stz_request_write_change(struct stz_request *request, const char *key,
                              const struct stz_shift *delta, const struct stz_delta *compared,
                              bool is_comparable)
{
    stz_json_begin_object(request->json, key);
    stz_request_write_base_weight(request, "baseWeight", delta->before);
    stz_json_write_double(request->json, "points", delta->points);
    stz_json_write_double(request->json, "percent", compared->percent);
    /* A scaled base has fractional weights, which the page shows rounded. */
    double scale =
        pow(10, STZ_MAX(stz_profile_value(request->profile)->decimals,
                        stz_profile_value(request->cache->base_selection.profile)->decimals));
    stz_json_write_double(request->json, "amount",
                          round((compared->after - compared->before) * scale) / scale);
    stz_json_write_bool(request->json, "significant", delta->significant);
    if (!is_comparable)
        stz_json_write_bool(request->json, "isUnmatched", true);
    stz_json_end_object(request->json);
}
