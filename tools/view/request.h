/*
 * The handlers of the viewer's endpoints, and the functions that they share. All of them write
 * members into the current object of `request->json`. Capitalized type names refer to
 * page/api_types.js.
 */
#ifndef STZ_TOOLS_VIEW_REQUEST_H
#define STZ_TOOLS_VIEW_REQUEST_H

#include "tools/report/json_reports.h"
#include "tools/view/viewer.h"

#define STZ_SYMBOL_KEY_LENGTH 10

/* The state of a request while its response is written. */
struct stz_request {
    struct stz_viewer *viewer;
    struct stz_query_cache *cache; /* the viewer's, with the request's filters already applied */
    struct stz_profile *profile;   /* the profile of the cache's selection */
    const struct stz_option_values *options;
    struct stz_regex *search_regex; /* NULL if there is no `search` parameter */
    struct stz_json *json;          /* receives the response */
    struct stz_pool pool;           /* freed when the response is complete */
};

/* Identifies a symbol in a URL. It is a hash in hexadecimal, and is independent of the filters. */
struct stz_symbol_url_key {
    char text[STZ_SYMBOL_KEY_LENGTH + 1];
};

/* The values of stz_option_row_order. */
enum stz_row_order { STZ_ORDER_SELF, STZ_ORDER_TOTAL, STZ_ORDER_NAME, STZ_ORDER_CHANGE };

/* The parameters `zoom`, `function` and `sort`, which only the page uses. */
extern const struct stz_option stz_option_zoom, stz_option_function, stz_option_row_order;

/* Endpoint handlers. They fail if a scan of the capture does, or if out of memory. */

/* Writes a Capture: the title, value types, context fields and initial options. */
STZ_MUST_USE struct stz_error *stz_request_write_capture(struct stz_request *request);
/* Writes the Menus: the context fields that have several values in the samples, but no names. */
STZ_MUST_USE struct stz_error *stz_request_write_menus(struct stz_request *request);
/* Writes the Warnings about damage, lost samples, and missing or ambiguous symbols. */
STZ_MUST_USE struct stz_error *stz_request_write_warnings(struct stz_request *request);
/* Writes a Timeline, or nothing if the capture has no timestamps. */
STZ_MUST_USE struct stz_error *stz_request_write_timeline(struct stz_request *request);
/* Writes the FlameGraph at the node that the parameter `zoom` identifies. */
STZ_MUST_USE struct stz_error *stz_request_write_flame_graph(struct stz_request *request);
/* Writes the Table that the parameters `by`, `search`, `sort` and `limit` specify. */
STZ_MUST_USE struct stz_error *stz_request_write_table(struct stz_request *request);
/* Writes the Calls of the function whose key is the parameter `function`. */
STZ_MUST_USE struct stz_error *stz_request_write_calls(struct stz_request *request);
/* Writes a SearchResult: the weight of the rows and frames that the parameter `search` matches. */
STZ_MUST_USE struct stz_error *stz_request_write_search_result(struct stz_request *request);

/* Shared functions. */

/* Returns the stz_dimension of the table of `request`: its parameter `by`. */
uint32_t stz_request_get_table_dimension(const struct stz_request *request);

/* Returns the stz_dimension of the flame graph of `request`: by function or by code. */
uint32_t stz_request_get_graph_dimension(const struct stz_request *request);

/* Returns `hash` extended with the bytes of `text`. */
uint64_t stz_hash_append_text(uint64_t hash, const char *text);

/* Returns the key of `symbol`, a row or frame in the stz_dimension `by`. */
struct stz_symbol_url_key stz_symbol_compute_url_key(const struct stz_symbol *symbol, uint32_t by);

/* Returns a matcher for the table row whose key is the parameter `function` of `request`. */
struct stz_matcher stz_request_get_selected_row_matcher(struct stz_request *request);

/* Returns whether `request` has a search pattern and `symbol` matches it. */
bool stz_request_matches_search(const struct stz_request *request, const struct stz_symbol *symbol);

/* Writes `weight` as the member `key`. It is a string, because JavaScript would round a number. */
void stz_request_write_weight(struct stz_request *request, const char *key, int64_t weight);

/* Like stz_request_write_weight, for a `weight` of the base capture, which must exist. */
void stz_request_write_base_weight(struct stz_request *request, const char *key, int64_t weight);

/* Writes a Selection with these totals. `base_total` is ignored if there is no base capture. */
void stz_request_write_selection(struct stz_request *request, int64_t total, int64_t base_total);

/* Writes "from" and "to" of a Selection: the ends of the time window that `request` has. */
void stz_request_write_time_window(struct stz_request *request);

/*
 * Writes the SymbolInfo of `symbol`, which belongs to `profile` and is in the stz_dimension `by`.
 * Fails only if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_request_write_symbol(struct stz_request *request,
                                                        const struct stz_profile *profile,
                                                        const struct stz_symbol *symbol,
                                                        uint32_t by);

/*
 * Writes "filterValue": the argument with which the filter of the dimension `by` selects `symbol`,
 * and "filterAliases", the other arguments that do. Writes nothing if `by` is not a context field,
 * or if `symbol` is "[none]".
 */
void stz_request_write_filter_value(struct stz_request *request, uint32_t by,
                                    const struct stz_symbol *symbol);

/* Writes the Change of `delta`, `compared` and `is_comparable` as the member `key`. */
void stz_request_write_change(struct stz_request *request, const char *key,
                              const struct stz_shift *delta, const struct stz_delta *compared,
                              bool is_comparable);

#endif
