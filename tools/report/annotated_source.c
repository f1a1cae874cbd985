/* Joins a profile's table by function with its table by line. */
#include "tools/report/annotated_source.h"

#include "tools/report/json_reports.h"

const struct stz_option stz_option_source_path = {
    "source-path", STZ_OPTION_DIRECTORY, "DIR",
    "allow reading this directory, and search it first for each suffix of a recorded path"};

static int compare_lines(const void *left, const void *right)
{
    const struct stz_symbol *a = ((const struct stz_row *)left)->symbol;
    const struct stz_symbol *b = ((const struct stz_row *)right)->symbol;
    if (a->function != b->function)
        return STZ_COMPARE(a->function, b->function);
    int order = strcmp(a->file, b->file);
    return order ? order : STZ_COMPARE(a->line, b->line);
}

struct stz_error *stz_annotated_source_init(struct stz_annotated_source *source,
                                            struct stz_profile *profile, struct stz_matcher matcher,
                                            const struct stz_option_values *values)
{
    *source = (struct stz_annotated_source){0};
    struct stz_choice directories;
    STZ_TRY(stz_option_values_collect_texts(values, &stz_option_source_path, &source->pool,
                                            &directories));
    STZ_TRY(stz_source_cache_init(&source->files, &source->pool, directories));

    STZ_AUTO(stz_table) *functions = NULL;
    STZ_TRY(stz_profile_create_table(profile, STZ_BY_FUNCTION, &functions));
    source->totals = functions->totals;
    for (size_t i = 0; i < functions->count; i++)
        if (matcher.matches(matcher.context, functions->rows[i].symbol))
            STZ_TRY(STZ_PUSH(&source->pool, &source->functions, functions->rows[i]));
    if (!source->functions.count)
        return NULL;

    STZ_AUTO(stz_table) *lines = NULL;
    STZ_TRY(stz_profile_create_table(profile, STZ_BY_LINE, &lines));
    STZ_TRY(STZ_APPEND(&source->pool, &source->lines, lines->rows, lines->count));
    STZ_QSORT(&source->lines, compare_lines);
    return NULL;
}

void stz_annotated_source_deinit(struct stz_annotated_source *source)
{
    stz_pool_deinit(&source->pool);
}

struct stz_line_rows stz_annotated_source_get_lines(const struct stz_annotated_source *source,
                                                    const struct stz_row *function)
{
    const struct stz_row *lines = source->lines.items;
    stz_id id = function->symbol->function; /* 0 for a symbol that is not a source function */
    size_t first = STZ_SEARCH(i, 0, source->lines.count, lines[i].symbol->function < id);
    size_t end = first;
    while (id && end < source->lines.count && lines[end].symbol->function == id)
        end++;
    return (struct stz_line_rows){lines + first, end - first};
}

static struct stz_error *write_function(struct stz_json *json, const struct stz_profile *profile,
                                        struct stz_annotated_source *source,
                                        const struct stz_row *function)
{
    stz_json_begin_object(json, NULL);
    stz_json_write_row(json, profile, function);
    stz_json_begin_array(json, "lines");
    struct stz_line_rows lines = stz_annotated_source_get_lines(source, function);
    STZ_EACH (row, &lines) {
        struct stz_source_file file;
        STZ_TRY(stz_source_cache_find_file(&source->files, row->symbol->file, &file));
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "file", row->symbol->file);
        stz_json_write_unsigned(json, "line", row->symbol->line);
        stz_json_write_weight(json, "self", profile, row->self);
        stz_json_write_weight(json, "total", profile, row->total);
        stz_json_write_string(json, "text", stz_source_file_get_line(&file, row->symbol->line));
        if (file.rejection)
            stz_json_write_string(json, "not_read", file.rejection);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
    stz_json_end_object(json);
    return NULL;
}

struct stz_error *stz_json_write_source_report(struct stz_json *json,
                                               const struct stz_profile *profile,
                                               struct stz_annotated_source *source,
                                               size_t shown_count)
{
    stz_json_write_selection_header(json, profile, &source->totals);
    stz_json_write_weight(json, "total", profile, source->totals.weight);
    stz_json_begin_array(json, "functions");
    for (size_t i = 0; i < shown_count; i++)
        STZ_TRY(write_function(json, profile, source, &source->functions.items[i]));
    stz_json_end_array(json);
    stz_json_write_omitted_count(json, "functions", source->functions.count - shown_count);
    return NULL;
}
