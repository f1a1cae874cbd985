/*
 * Writes the page with its responses embedded as JSON. An exported page cannot send requests, so
 * the responses have more rows and narrower frames than are initially visible.
 */
#include "tools/view/request.h"

#define EXPORTED_ROW_LIMIT "10000"
#define EXPORTED_MIN_PERCENT "0.002"

/* Writes an object that maps each endpoint's name to its response. */
static struct stz_error *write_responses(struct stz_viewer *viewer, struct stz_json *json)
{
    STZ_SCOPED(stz_option_values) options = {0};
    STZ_EACH (value, &viewer->initial_options->list)
        STZ_TRY(stz_option_values_add(&options, value->option, value->text));
    const char *row_order = viewer->base_reader ? "change" : "total";
    STZ_TRY(stz_option_values_add(&options, &stz_option_limit, EXPORTED_ROW_LIMIT));
    STZ_TRY(stz_option_values_add(&options, &stz_option_row_order, row_order));
    STZ_TRY(stz_option_values_add(&options, &stz_option_min_percent, EXPORTED_MIN_PERCENT));

    /* The warnings come last, so that they include the damage that the other scans find. */
    static const char *const endpoints[] = {"capture", "flame", "table", "timeline", "warnings"};
    stz_json_begin_object(json, NULL);
    for (size_t i = 0; i < STZ_COUNT_OF(endpoints); i++)
        STZ_TRY(stz_viewer_write_response(viewer, endpoints[i], &options, json, endpoints[i]));
    stz_json_end_object(json);
    return NULL;
}

struct stz_error *stz_viewer_export_html(struct stz_viewer *viewer, struct stz_sink sink)
{
    STZ_SCOPED(stz_output) output = {.sink = sink};
    struct stz_json json = {.out = &output};
    stz_output_write_string(&output, stz_viewer_page);
    stz_output_write_string(&output, "<script type=\"application/json\" id=\"responses\">");
    STZ_TRY(write_responses(viewer, &json));
    stz_output_write_string(&output, "</script>\n");
    return stz_output_flush(&output);
}
