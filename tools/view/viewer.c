/* Parses the parameters of a request, and dispatches it to its endpoint's handler. */
#include "tools/view/request.h"

#include "tools/report/comparison.h"

static const struct stz_option_choice row_orders[] = {{"self", STZ_ORDER_SELF},
                                                      {"total", STZ_ORDER_TOTAL},
                                                      {"name", STZ_ORDER_NAME},
                                                      {"change", STZ_ORDER_CHANGE},
                                                      {0}};

const struct stz_option stz_option_zoom = {"zoom", STZ_OPTION_TEXT};
const struct stz_option stz_option_function = {"function", STZ_OPTION_TEXT};
const struct stz_option stz_option_row_order = {"sort", STZ_OPTION_CHOICE, .choices = row_orders};
static const struct stz_option search_option = {"search", STZ_OPTION_TEXT};

/* The parameters that a request accepts in addition to the filter and tree options. */
static const struct stz_option *const page_options[] = {
    &stz_option_zoom,
    &stz_option_function,
    &stz_option_row_order,
    &search_option,
    &stz_option_by,
    &stz_option_limit,
    NULL,
};

static const struct endpoint {
    const char *name;
    struct stz_error *(*write_response)(struct stz_request *request);
} endpoints[] = {
    {"capture", stz_request_write_capture},      {"warnings", stz_request_write_warnings},
    {"flame", stz_request_write_flame_graph},    {"timeline", stz_request_write_timeline},
    {"table", stz_request_write_table},          {"calls", stz_request_write_calls},
    {"search", stz_request_write_search_result}, {"menus", stz_request_write_menus},
};

static size_t count_damage(const struct stz_viewer *viewer)
{
    const struct stz_damage *damage;
    return stz_reader_damage(viewer->reader, &damage) +
           (viewer->base_reader ? stz_reader_damage(viewer->base_reader, &damage) : 0);
}

struct stz_error *stz_viewer_init(struct stz_viewer *viewer, struct stz_reader *reader,
                                  struct stz_reader *base_reader, const char *title,
                                  const struct stz_option_values *initial_options)
{
    *viewer = (struct stz_viewer){
        .reader = reader,
        .base_reader = base_reader,
        .title = title,
        .initial_options = initial_options,
    };
    viewer->file_watch.verified_damage_count = count_damage(viewer);
    STZ_TRY(stz_option_values_get_diff_options(initial_options, &viewer->diff_options));
    STZ_TRY(stz_query_cache_apply_filters(&viewer->cache, reader, base_reader,
                                          &viewer->diff_options, initial_options));
    return stz_query_cache_ensure_function_diff(&viewer->cache);
}

void stz_viewer_deinit(struct stz_viewer *viewer)
{
    stz_query_cache_deinit(&viewer->cache);
    stz_file_watch_deinit(&viewer->file_watch);
}

struct stz_error *stz_viewer_parse_parameter(struct stz_option_values *options, const char *name,
                                             const char *text)
{
    const struct stz_option *const *option_lists[] = {stz_filter_options, page_options,
                                                      stz_tree_options};
    for (size_t i = 0; i < STZ_COUNT_OF(option_lists); i++) {
        const struct stz_option *option = stz_option_find_by_name(option_lists[i], name);
        if (option)
            return stz_option_values_add(options, option, text);
    }
    return stz_error_create(STZ_ERROR_ARGUMENT, "unknown parameter '%s'", name);
}

static const struct endpoint *find_endpoint(const char *name)
{
    for (size_t i = 0; i < STZ_COUNT_OF(endpoints); i++)
        if (strcmp(endpoints[i].name, name) == 0)
            return &endpoints[i];
    return NULL;
}

static void stz_request_deinit(struct stz_request *request)
{
    stz_regex_destroy(request->search_regex);
    stz_pool_deinit(&request->pool);
}

static struct stz_error *run_endpoint(struct stz_viewer *viewer, const struct endpoint *endpoint,
                                      const struct stz_option_values *options,
                                      struct stz_json *json, const char *key)
{
    struct stz_query_cache *cache = &viewer->cache;
    STZ_TRY(stz_query_cache_apply_filters(cache, viewer->reader, viewer->base_reader,
                                          &viewer->diff_options, options));
    STZ_SCOPED(stz_request) request = {
        .viewer = viewer,
        .cache = cache,
        .profile = cache->selection.profile,
        .options = options,
        .json = json,
    };
    const char *pattern = stz_option_values_get_text(options, &search_option);
    if (pattern)
        STZ_TRY(stz_error_add_context(stz_regex_create(pattern, &request.search_regex), "search"));

    stz_json_begin_object(json, key);
    STZ_TRY(endpoint->write_response(&request));
    stz_json_end_object(json);

    STZ_TRY(stz_regex_check_match_limit(request.search_regex));
    STZ_TRY(stz_selection_check_match_limits(&cache->base_selection));
    return stz_selection_check_match_limits(&cache->selection);
}

struct stz_error *stz_viewer_write_response(struct stz_viewer *viewer, const char *endpoint_name,
                                            const struct stz_option_values *options,
                                            struct stz_json *json, const char *key)
{
    const struct endpoint *endpoint = find_endpoint(endpoint_name);
    if (!endpoint)
        return stz_error_create(STZ_ERROR_NOT_FOUND, "unknown endpoint '%s'", endpoint_name);
    STZ_AUTO(stz_error) *error = run_endpoint(viewer, endpoint, options, json, key);
    STZ_TRY(stz_file_watch_check(&viewer->file_watch, count_damage(viewer)));
    return STZ_MOVE(error);
}
