/* The endpoints `capture` and `menus`: the properties that the page needs to build its UI. */
#include "tools/view/request.h"

#include "tools/report/comparison.h"
#include "tools/report/context_fields.h"

/* A comparison offers the values that both captures have, and the default that pairs two others. */
static void write_value_types(struct stz_request *request)
{
    const struct stz_profile *base = request->cache->base_selection.profile;
    const char *default_name = stz_profile_value(request->profile)->name;
    const struct stz_value_type *types;
    size_t type_count = stz_profile_values(request->profile, &types);
    stz_json_begin_array(request->json, "valueTypes");
    for (size_t i = 0; i < type_count; i++)
        if (!base || stz_profile_has_value(base, types[i].name) ||
            strcmp(types[i].name, default_name) == 0)
            stz_json_write_string(request->json, NULL, types[i].name);
    stz_json_end_array(request->json);
    if (base && !stz_profile_has_value(base, default_name))
        stz_json_write_string(request->json, "implicitValue", default_name);
}

/* Writes every field, including those without a menu: a URL may filter by any of them. */
static void write_context_fields(struct stz_request *request, const struct stz_catalog *catalog)
{
    struct stz_json *json = request->json;
    stz_json_begin_array(json, "contextFields");
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        const struct stz_report_context_field *field = &stz_report_context_fields[i];
        bool has_menu =
            stz_report_context_field_count_names(field, catalog) >= field->min_menu_name_count &&
            !(field->is_capture_specific && request->viewer->base_reader);
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "name", field->option.name);
        stz_json_write_string(json, "title", field->title);
        stz_json_write_bool(json, "hasMenu", has_menu);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

/* Writes only the filter and tree options. The others would disclose local file paths. */
static void write_initial_options(struct stz_json *json, const struct stz_option_values *options)
{
    stz_json_begin_array(json, "initialOptions");
    STZ_EACH (value, &options->list) {
        const char *name = value->option->name;
        if (!stz_option_find_by_name(stz_filter_options, name) &&
            !stz_option_find_by_name(stz_tree_options, name))
            continue;
        stz_json_begin_array(json, NULL);
        stz_json_write_string(json, NULL, name);
        stz_json_write_string(json, NULL,
                              value->option->kind == STZ_OPTION_FLAG ? "1" : value->text);
        stz_json_end_array(json);
    }
    stz_json_end_array(json);
}

struct stz_error *stz_request_write_capture(struct stz_request *request)
{
    struct stz_json *json = request->json;
    const struct stz_viewer *viewer = request->viewer;
    const struct stz_catalog *catalog = stz_reader_catalog(viewer->reader);
    /* Filters apply to both captures, so the page offers only those that both support. */
    const struct stz_catalog *base_catalog =
        viewer->base_reader ? stz_reader_catalog(viewer->base_reader) : catalog;
    stz_json_write_string(json, "title", viewer->title);
    stz_json_write_bool(json, "hasBase", viewer->base_reader != NULL);
    stz_json_write_bool(json, "hasTimes", catalog->has_times && base_catalog->has_times);
    int64_t end_time = STZ_MAX(catalog->last_time - catalog->time_origin,
                               base_catalog->last_time - base_catalog->time_origin);
    stz_json_write_quoted_amount(json, "endTime", end_time, 0);
    stz_json_write_bool(json, "hasFrees", catalog->free_count > 0 && base_catalog->free_count > 0);
    write_value_types(request);
    write_context_fields(request, catalog);
    write_initial_options(json, viewer->initial_options);
    return NULL;
}

/* Stores in `*count` the number of values of `field` in `profile` that have an ID other than 0. */
static struct stz_error *count_field_values(struct stz_profile *profile,
                                            const struct stz_report_context_field *field,
                                            size_t *count)
{
    STZ_AUTO(stz_table) *table = NULL;
    STZ_TRY(stz_profile_create_table(profile, field->by, &table));
    *count = 0;
    for (size_t i = 0; i < table->count; i++)
        *count += table->rows[i].symbol->number != 0 &&
                  strcmp(table->rows[i].symbol->name, "[none]") != 0;
    return NULL;
}

/* It scans the capture, so it is separate from `capture`, which precedes the first graph. */
struct stz_error *stz_request_write_menus(struct stz_request *request)
{
    struct stz_reader *reader = request->viewer->reader;
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_TRY(stz_profile_create(
        reader, &(struct stz_query){.size = sizeof(struct stz_query), .value = "samples"},
        &profile));
    uint32_t used_dimensions;
    STZ_TRY(stz_profile_groupings(profile, &used_dimensions, &(struct stz_totals){0}));
    stz_json_begin_array(request->json, "fieldNames");
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        const struct stz_report_context_field *field = &stz_report_context_fields[i];
        size_t count = stz_report_context_field_count_names(field, stz_reader_catalog(reader));
        /* The IDs of unnamed values have no meaning in a base capture. */
        if (!(used_dimensions >> field->by & 1) || count >= field->min_menu_name_count ||
            request->viewer->base_reader)
            continue;
        STZ_TRY(count_field_values(profile, field, &count));
        if (count >= field->min_menu_name_count)
            stz_json_write_string(request->json, NULL, field->option.name);
    }
    stz_json_end_array(request->json);
    return NULL;
}
