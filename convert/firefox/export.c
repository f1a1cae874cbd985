/*
 * Exports the processed format. The Firefox Profiler upgrades old versions, so this writes the
 * first one in which all threads share their tables.
 */
#include "convert/firefox/firefox.h"

#include "convert/thread_samples.h"
#include "util/text/json_writer.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    PROCESSED_VERSION = 60,
    GECKO_VERSION = 33, /* the one that was current at that version */
    LIBRARY_RESOURCE_TYPE = 1,
    MILLISECOND_DECIMALS = 6,   /* of an amount of nanoseconds */
    DEFAULT_INTERVAL = 1000000, /* in nanoseconds; also separates samples that have no times */
};

enum category { OTHER_CATEGORY, NATIVE_CATEGORY, MANAGED_CATEGORY };

static const struct {
    const char *name, *color;
} categories[] = {
    [OTHER_CATEGORY] = {"Other", "grey"},
    [NATIVE_CATEGORY] = {"Native", "blue"},
    [MANAGED_CATEGORY] = {"Managed", "yellow"},
};

static const char *const weight_type_names[] = {
    [STZ_QUANTITY_OTHER] = "samples",
    [STZ_QUANTITY_TIME] = "tracing-ms",
    [STZ_QUANTITY_SIZE] = "bytes",
};

/* The strings are the names of the functions, then the files, then the names of the libraries. */
struct exporter {
    struct stz_pool pool;
    const struct stz_catalog *catalog;
    struct stz_thread_samples samples;
    struct stz_json *json;
    struct stz_map files;   /* with their NULs; the index is that of a source */
    struct stz_map modules; /* of stz_id; the index is that of a library and of its resource */
    stz_u32_vector function_sources, function_resources; /* STZ_NO_INDEX for none */
};

static void exporter_deinit(struct exporter *exporter)
{
    stz_thread_samples_deinit(&exporter->samples);
    stz_pool_deinit(&exporter->pool);
}

/* Writes the column `key`, with one call of `write_cell`, an expression of `index`, for each row.
 */
#define WRITE_COLUMN(json, key, index, row_count, write_cell)                                      \
    do {                                                                                           \
        stz_json_begin_array(json, key);                                                           \
        for (size_t index = 0; index < (row_count); index++)                                       \
            write_cell;                                                                            \
        stz_json_end_array(json);                                                                  \
    } while (0)

/* Writes `index` as an element, or null if it is STZ_NO_INDEX. */
static void write_index(struct stz_json *json, uint32_t index)
{
    if (index == STZ_NO_INDEX)
        stz_json_write_string(json, NULL, NULL);
    else
        stz_json_write_unsigned(json, NULL, index);
}

static void write_line(struct stz_json *json, uint32_t line)
{
    write_index(json, line ? line : STZ_NO_INDEX);
}

static void write_null_column(struct stz_json *json, const char *key, size_t row_count)
{
    WRITE_COLUMN(json, key, i, row_count, write_index(json, STZ_NO_INDEX));
}

static void write_empty_array(struct stz_json *json, const char *key)
{
    write_null_column(json, key, 0);
}

static void begin_table(struct stz_json *json, const char *key, size_t row_count)
{
    stz_json_begin_object(json, key);
    stz_json_write_unsigned(json, "length", row_count);
}

/* `columns` ends with NULL. */
static void write_empty_table(struct stz_json *json, const char *key, const char *const *columns)
{
    begin_table(json, key, 0);
    for (; *columns; columns++)
        write_empty_array(json, *columns);
    stz_json_end_object(json);
}

static struct stz_error *intern_files_and_modules(struct exporter *exporter)
{
    struct stz_pool *pool = &exporter->pool;
    STZ_EACH (function, &exporter->samples.functions) {
        const char *file = function->symbol->file;
        uint32_t source = STZ_NO_INDEX, resource = STZ_NO_INDEX;
        if (*file)
            STZ_TRY(stz_map_intern_bytes(pool, &exporter->files, file, strlen(file) + 1, &source));
        if (function->module)
            STZ_TRY(STZ_INTERN(pool, &exporter->modules, &function->module, &resource));
        STZ_TRY(STZ_PUSH(pool, &exporter->function_sources, source));
        STZ_TRY(STZ_PUSH(pool, &exporter->function_resources, resource));
    }
    return NULL;
}

static void write_categories(struct stz_json *json)
{
    stz_json_begin_array(json, "categories");
    for (size_t i = 0; i < STZ_COUNT_OF(categories); i++) {
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "name", categories[i].name);
        stz_json_write_string(json, "color", categories[i].color);
        WRITE_COLUMN(json, "subcategories", j, 1, stz_json_write_string(json, NULL, "Other"));
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

static struct stz_error *write_meta(struct exporter *exporter)
{
    struct stz_json *json = exporter->json;
    const struct stz_thread_samples *samples = &exporter->samples;
    const struct stz_source *source =
        &exporter->catalog->sources.rows[samples->threads.items->source];
    int64_t start_time = 0, interval = DEFAULT_INTERVAL;
    if (source->wall_origin &&
        __builtin_add_overflow(source->wall_origin, exporter->catalog->time_origin, &start_time))
        start_time = 0;
    if (samples->has_times && source->period > 0 && strcmp(source->period_unit, "nanoseconds") == 0)
        interval = source->period;
    const char *product =
        stz_pool_format_string(&exporter->pool, "Sampletrie: %s", samples->value_type.name);
    STZ_TRY(stz_check_allocation(product));

    stz_json_begin_object(json, "meta");
    stz_json_write_unsigned(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    stz_json_write_unsigned(json, "version", GECKO_VERSION);
    stz_json_write_string(json, "product", product);
    stz_json_write_amount(json, "startTime", start_time, MILLISECOND_DECIMALS);
    stz_json_write_amount(json, "interval", interval, MILLISECOND_DECIMALS);
    stz_json_write_unsigned(json, "processType", 0);
    stz_json_write_unsigned(json, "stackwalk", 1);
    /* Otherwise the viewer sends the libraries' identifiers to a symbol server. */
    stz_json_write_bool(json, "symbolicated", true);
    stz_json_write_bool(json, "sourceCodeIsNotOnSearchfox", true);
    write_empty_array(json, "markerSchema");
    write_categories(json);
    stz_json_begin_object(json, "sampletrie");
    stz_json_write_string(json, "value", samples->value_type.name);
    stz_json_write_string(json, "unit", samples->value_type.unit);
    stz_json_write_bool(json, "syntheticTimes", !samples->has_times);
    stz_json_end_object(json);
    stz_json_end_object(json);
    return NULL;
}

static const struct stz_module *get_module(const struct exporter *exporter, size_t index)
{
    return &exporter->catalog->modules.rows[STZ_KEYS(&exporter->modules, stz_id)[index]];
}

static void write_libraries(struct exporter *exporter)
{
    struct stz_json *json = exporter->json;
    stz_json_begin_array(json, "libs");
    for (size_t i = 0; i < exporter->modules.count; i++) {
        const struct stz_module *module = get_module(exporter, i);
        stz_json_begin_object(json, NULL);
        stz_json_write_string(json, "name", basename(module->path));
        stz_json_write_string(json, "path", module->path);
        stz_json_write_string(json, "debugName", basename(module->path));
        stz_json_write_string(json, "debugPath", module->path);
        stz_json_write_string(json, "breakpadId", "");
        stz_json_write_string(json, "codeId", *module->build_id ? module->build_id : NULL);
        stz_json_write_string(json, "arch", NULL);
        stz_json_end_object(json);
    }
    stz_json_end_array(json);
}

static void write_strings_and_resources(struct exporter *exporter)
{
    struct stz_json *json = exporter->json;
    size_t first_file = exporter->samples.functions.count, file_count = exporter->files.count;
    size_t first_module = first_file + file_count, module_count = exporter->modules.count;
    stz_json_begin_array(json, "stringArray");
    STZ_EACH (function, &exporter->samples.functions)
        stz_json_write_string(json, NULL, function->name);
    for (uint32_t i = 0; i < file_count; i++)
        stz_json_write_string(json, NULL, stz_map_get_key_bytes(&exporter->files, i, &(size_t){0}));
    for (size_t i = 0; i < module_count; i++)
        stz_json_write_string(json, NULL, basename(get_module(exporter, i)->path));
    stz_json_end_array(json);

    begin_table(json, "sources", file_count);
    WRITE_COLUMN(json, "filename", i, file_count,
                 stz_json_write_unsigned(json, NULL, first_file + i));
    write_null_column(json, "uuid", file_count);
    stz_json_end_object(json);

    begin_table(json, "resourceTable", module_count);
    WRITE_COLUMN(json, "lib", i, module_count, stz_json_write_unsigned(json, NULL, i));
    WRITE_COLUMN(json, "name", i, module_count,
                 stz_json_write_unsigned(json, NULL, first_module + i));
    WRITE_COLUMN(json, "type", i, module_count, write_index(json, LIBRARY_RESOURCE_TYPE));
    write_null_column(json, "host", module_count);
    stz_json_end_object(json);
}

static enum category get_category(const struct stz_exported_function *function)
{
    uint32_t kind = function->symbol->kind;
    if (kind == STZ_SYMBOL_MANAGED)
        return MANAGED_CATEGORY;
    return kind == STZ_SYMBOL_NATIVE || kind == STZ_SYMBOL_UNNAMED ? NATIVE_CATEGORY
                                                                   : OTHER_CATEGORY;
}

static void write_function_table(struct exporter *exporter)
{
    struct stz_json *json = exporter->json;
    const struct stz_exported_function *functions = exporter->samples.functions.items;
    size_t count = exporter->samples.functions.count;
    begin_table(json, "funcTable", count);
    WRITE_COLUMN(json, "name", i, count, stz_json_write_unsigned(json, NULL, i));
    WRITE_COLUMN(json, "isJS", i, count,
                 stz_json_write_bool(json, NULL, get_category(&functions[i]) == MANAGED_CATEGORY));
    WRITE_COLUMN(json, "relevantForJS", i, count, stz_json_write_bool(json, NULL, false));
    /* Unlike the other columns, this one has -1 for none. */
    WRITE_COLUMN(json, "resource", i, count,
                 stz_json_write_signed(json, NULL, (int32_t)exporter->function_resources.items[i]));
    WRITE_COLUMN(json, "source", i, count, write_index(json, exporter->function_sources.items[i]));
    WRITE_COLUMN(json, "lineNumber", i, count, write_line(json, functions[i].symbol->line));
    write_null_column(json, "columnNumber", count);
    stz_json_end_object(json);
}

static void write_frame_table(struct exporter *exporter)
{
    struct stz_json *json = exporter->json;
    const struct stz_exported_function *functions = exporter->samples.functions.items;
    const struct stz_exported_frame *frames =
        STZ_KEYS(&exporter->samples.frames, struct stz_exported_frame);
    size_t count = exporter->samples.frames.count;
    begin_table(json, "frameTable", count);
    WRITE_COLUMN(json, "func", i, count, write_index(json, frames[i].function));
    WRITE_COLUMN(json, "line", i, count, write_line(json, frames[i].line));
    WRITE_COLUMN(json, "inlineDepth", i, count, write_index(json, frames[i].inline_depth));
    WRITE_COLUMN(json, "category", i, count,
                 write_index(json, get_category(&functions[frames[i].function])));
    WRITE_COLUMN(json, "subcategory", i, count, write_index(json, 0));
    WRITE_COLUMN(json, "address", i, count, stz_json_write_signed(json, NULL, -1));
    WRITE_COLUMN(json, "innerWindowID", i, count, write_index(json, 0));
    write_null_column(json, "nativeSymbol", count);
    write_null_column(json, "column", count);
    stz_json_end_object(json);
}

static void write_shared_tables(struct exporter *exporter)
{
    struct stz_json *json = exporter->json;
    const struct stz_exported_node *nodes =
        STZ_KEYS(&exporter->samples.nodes, struct stz_exported_node);
    size_t node_count = exporter->samples.nodes.count;
    stz_json_begin_object(json, "shared");
    write_strings_and_resources(exporter);
    write_function_table(exporter);
    write_frame_table(exporter);
    begin_table(json, "stackTable", node_count);
    WRITE_COLUMN(json, "frame", i, node_count, write_index(json, nodes[i].frame));
    WRITE_COLUMN(json, "prefix", i, node_count, write_index(json, nodes[i].parent));
    stz_json_end_object(json);
    write_empty_table(json, "nativeSymbols",
                      (const char *[]){"libIndex", "address", "name", "functionSize", NULL});
    stz_json_end_object(json);
}

static void write_weight(const struct exporter *exporter, int64_t weight)
{
    uint32_t decimals = exporter->samples.value_type.decimals;
    uint32_t unit_decimals =
        exporter->samples.quantity == STZ_QUANTITY_TIME ? MILLISECOND_DECIMALS : 0;
    if (decimals + unit_decimals <= STZ_MAX_EXPONENT) {
        stz_json_write_amount(exporter->json, NULL, weight, decimals + unit_decimals);
    } else {
        stz_json_write_amount(exporter->json, NULL, weight, decimals);
        stz_output_write_format(exporter->json->out, "e-%" PRIu32, unit_decimals);
    }
}

static int64_t get_time_delta(const struct exporter *exporter,
                              const struct stz_exported_sample *samples, size_t index)
{
    if (!exporter->samples.has_times)
        return index ? DEFAULT_INTERVAL : 0;
    return samples[index].time - (index ? samples[index - 1].time : 0);
}

static void write_samples(const struct exporter *exporter, const struct stz_exported_thread *thread)
{
    struct stz_json *json = exporter->json;
    const struct stz_exported_sample *samples = thread->samples;
    size_t count = thread->sample_count;
    begin_table(json, "samples", count);
    stz_json_write_string(json, "weightType", weight_type_names[exporter->samples.quantity]);
    WRITE_COLUMN(json, "stack", i, count, write_index(json, samples[i].leaf));
    WRITE_COLUMN(json, "timeDeltas", i, count,
                 stz_json_write_amount(json, NULL, get_time_delta(exporter, samples, i),
                                       MILLISECOND_DECIMALS));
    WRITE_COLUMN(json, "weight", i, count, write_weight(exporter, samples[i].weight));
    stz_json_end_object(json);
}

/* The viewer needs distinct ids, so those of the second and later sources get a suffix. */
static void write_identifier(struct stz_json *json, const char *key, uint64_t number, stz_id source)
{
    char text[sizeof "18446744073709551615.4294967295"];
    if (source > 1)
        snprintf(text, sizeof text, "%" PRIu64 ".%" PRIu32, number, source - 1);
    else
        snprintf(text, sizeof text, "%" PRIu64, number);
    stz_json_write_string(json, key, text);
}

static void write_thread(const struct exporter *exporter, const struct stz_exported_thread *thread)
{
    struct stz_json *json = exporter->json;
    char default_name[sizeof "thread 18446744073709551615"];
    snprintf(default_name, sizeof default_name, "thread %" PRIu64, thread->tid);
    stz_json_begin_object(json, NULL);
    stz_json_write_string(json, "name", *thread->name ? thread->name : default_name);
    stz_json_write_string(json, "processName", thread->process_name);
    write_identifier(json, "pid", thread->pid, thread->source);
    write_identifier(json, "tid", thread->tid, thread->source);
    stz_json_write_bool(json, "isMainThread", thread->pid == thread->tid);
    stz_json_write_string(json, "processType", "default");
    stz_json_write_unsigned(json, "processStartupTime", 0);
    stz_json_write_string(json, "processShutdownTime", NULL);
    stz_json_write_unsigned(json, "registerTime", 0);
    stz_json_write_string(json, "unregisterTime", NULL);
    write_empty_array(json, "pausedRanges");
    write_empty_table(
        json, "markers",
        (const char *[]){"data", "name", "startTime", "endTime", "phase", "category", NULL});
    write_samples(exporter, thread);
    stz_json_end_object(json);
}

struct stz_error *stz_firefox_export(struct stz_profile *profile,
                                     const struct stz_export_options *options, struct stz_sink sink)
{
    (void)options;
    STZ_SCOPED(stz_output) output = {.sink = sink};
    struct stz_json json = {&output};
    STZ_SCOPED(exporter) exporter = {.catalog = stz_reader_catalog(stz_profile_reader(profile)),
                                     .json = &json};
    STZ_TRY(stz_thread_samples_init(&exporter.samples, profile, STZ_DETAIL_LINES));
    STZ_TRY(intern_files_and_modules(&exporter));
    stz_json_begin_object(&json, NULL);
    STZ_TRY(write_meta(&exporter));
    write_libraries(&exporter);
    write_shared_tables(&exporter);
    stz_json_begin_array(&json, "threads");
    STZ_EACH (thread, &exporter.samples.threads)
        write_thread(&exporter, thread);
    stz_json_end_array(&json);
    stz_json_end_object(&json);
    stz_json_end_line(&json);
    return stz_output_flush(&output);
}
