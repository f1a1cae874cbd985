/* Reads the columns that the importer uses from either layout, and skips the others. */
#include "convert/firefox/tables.h"

#include <sampletrie/limits.h>

static const struct {
    const char *table, *key;
} column_names[STZ_FIREFOX_COLUMN_COUNT] = {
    [STZ_FIREFOX_SAMPLE_STACK] = {"samples", "stack"},
    [STZ_FIREFOX_STACK_FRAME] = {"stackTable", "frame"},
    [STZ_FIREFOX_STACK_PREFIX] = {"stackTable", "prefix"},
    [STZ_FIREFOX_STACK_PREFIX_OFFSET] = {"stackTable", "prefixOffset"},
    [STZ_FIREFOX_FRAME_LOCATION] = {"frameTable", "location"},
    [STZ_FIREFOX_FRAME_FUNCTION] = {"frameTable", "func"},
    [STZ_FIREFOX_FRAME_ADDRESS] = {"frameTable", "address"},
    [STZ_FIREFOX_FRAME_LIBRARY] = {"frameTable", "lib"},
    [STZ_FIREFOX_FRAME_LINE] = {"frameTable", "line"},
    [STZ_FIREFOX_FRAME_COLUMN] = {"frameTable", "column"},
    [STZ_FIREFOX_FRAME_FLAGS] = {"frameTable", "flags"},
    [STZ_FIREFOX_FUNCTION_NAME] = {"funcTable", "name"},
    [STZ_FIREFOX_FUNCTION_IS_SCRIPT] = {"funcTable", "isJS"},
    [STZ_FIREFOX_FUNCTION_RESOURCE] = {"funcTable", "resource"},
    [STZ_FIREFOX_FUNCTION_FILE] = {"funcTable", "fileName"},
    [STZ_FIREFOX_FUNCTION_SOURCE] = {"funcTable", "source"},
    [STZ_FIREFOX_FUNCTION_LINE] = {"funcTable", "lineNumber"},
    [STZ_FIREFOX_FUNCTION_COLUMN] = {"funcTable", "columnNumber"},
    [STZ_FIREFOX_FUNCTION_FLAGS] = {"funcTable", "flags"},
    [STZ_FIREFOX_RESOURCE_LIBRARY] = {"resourceTable", "lib"},
    [STZ_FIREFOX_SOURCE_FILE] = {"sources", "filename"},
    [STZ_FIREFOX_SAMPLE_TIME] = {"samples", "time"},
    [STZ_FIREFOX_SAMPLE_TIME_DELTA] = {"samples", "timeDeltas"},
    [STZ_FIREFOX_SAMPLE_WEIGHT] = {"samples", "weight"},
    [STZ_FIREFOX_SAMPLE_CPU_DELTA] = {"samples", "threadCPUDelta"},
};

/* A member of a Gecko table's schema. */
struct schema_entry {
    enum stz_firefox_column column;
    size_t index; /* in a row */
};

struct table_reader {
    struct stz_pool scratch;
    struct stz_json_reader *json;
    struct stz_pool *pool;
    struct stz_firefox_tables *tables;
    const char *name;
    bool has_schema;
    STZ_VECTOR(struct schema_entry) schema;
    stz_double_vector pending_rows; /* those before the schema: each has its length, then cells */
};

static void table_reader_deinit(struct table_reader *reader)
{
    stz_pool_deinit(&reader->scratch);
}

/* Returns the column that the current member names, or STZ_FIREFOX_COLUMN_COUNT. */
static enum stz_firefox_column find_column(const struct table_reader *reader)
{
    enum stz_firefox_column column = 0;
    while (column < STZ_FIREFOX_COLUMN_COUNT &&
           !(stz_json_is_key(reader->json, column_names[column].key) &&
             strcmp(reader->name, column_names[column].table) == 0))
        column++;
    return column;
}

/* Reads a number or a boolean. Any other value is NaN. */
static double read_cell(struct stz_json_reader *json)
{
    enum stz_json_kind kind = stz_json_peek_kind(json);
    if (kind == STZ_JSON_INTEGER || kind == STZ_JSON_REAL)
        return (double)stz_json_read_real(json);
    if (kind == STZ_JSON_BOOLEAN)
        return stz_json_read_boolean(json);
    stz_json_skip_value(json);
    return NAN;
}

static inline struct stz_error *append_cell(struct table_reader *reader,
                                            enum stz_firefox_column column, double cell)
{
    struct stz_firefox_tables *tables = reader->tables;
    if (column >= STZ_FIREFOX_FIRST_NUMBER_COLUMN)
        return STZ_PUSH(reader->pool, &tables->numbers[column - STZ_FIREFOX_FIRST_NUMBER_COLUMN],
                        cell);
    /* A larger number stays out of range as an index. */
    uint32_t integer = cell >= 0 ? (uint32_t)STZ_MIN(cell, STZ_NO_INDEX - 1.0) : STZ_NO_INDEX;
    return STZ_PUSH(reader->pool, &tables->integers[column], integer);
}

static struct stz_error *read_column(struct table_reader *reader, enum stz_firefox_column column)
{
    struct stz_json_reader *json = reader->json;
    size_t count;
    const uint32_t *integers = stz_json_enter_number_array(json, &count);
    for (size_t i = 0; i < count; i++)
        STZ_TRY(append_cell(reader, column, integers[i]));
    while (stz_json_next_element(json)) {
        enum stz_json_kind kind = stz_json_peek_kind(json);
        /* Reading any other kind as a number reports the error. */
        bool is_number = kind != STZ_JSON_NULL && kind != STZ_JSON_BOOLEAN;
        double cell = is_number ? (double)stz_json_read_real(json) : read_cell(json);
        if (!json->has_failed)
            STZ_TRY(append_cell(reader, column, cell));
    }
    return NULL;
}

/* A row may be shorter than the schema. */
static struct stz_error *append_row(struct table_reader *reader, const double *cells, size_t count)
{
    if (!reader->has_schema) {
        STZ_TRY(STZ_PUSH(&reader->scratch, &reader->pending_rows, (double)count));
        return STZ_APPEND(&reader->scratch, &reader->pending_rows, cells, count);
    }
    STZ_EACH (entry, &reader->schema)
        STZ_TRY(
            append_cell(reader, entry->column, entry->index < count ? cells[entry->index] : NAN));
    return NULL;
}

static struct stz_error *read_rows(struct table_reader *reader)
{
    struct stz_json_reader *json = reader->json;
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        double cells[STZ_MAX_GECKO_COLUMNS];
        size_t count;
        const uint32_t *integers = stz_json_enter_number_array(json, &count);
        count = STZ_MIN(count, STZ_COUNT_OF(cells));
        for (size_t i = 0; i < count; i++)
            cells[i] = integers[i];
        while (stz_json_next_element(json)) {
            double cell = read_cell(json);
            if (count < STZ_COUNT_OF(cells))
                cells[count++] = cell;
        }
        if (!json->has_failed)
            STZ_TRY(append_row(reader, cells, count));
    }
    return NULL;
}

static struct stz_error *read_schema(struct table_reader *reader)
{
    struct stz_json_reader *json = reader->json;
    bool is_listed[STZ_FIREFOX_COLUMN_COUNT] = {0};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        enum stz_firefox_column column = find_column(reader);
        if (column == STZ_FIREFOX_COLUMN_COUNT || is_listed[column])
            continue;
        is_listed[column] = true;
        size_t index = (size_t)stz_json_read_integer(json, 0, INT32_MAX);
        if (index >= STZ_MAX_GECKO_COLUMNS)
            stz_json_set_limit_error(json, "a table's column count", STZ_MAX_GECKO_COLUMNS);
        STZ_TRY(STZ_PUSH(&reader->scratch, &reader->schema, {column, index}));
    }
    reader->has_schema = !json->has_failed;
    const double *pending = reader->pending_rows.items;
    for (size_t i = 0; reader->has_schema && i < reader->pending_rows.count;
         i += 1 + (size_t)pending[i])
        STZ_TRY(append_row(reader, pending + i + 1, (size_t)pending[i]));
    return NULL;
}

static struct stz_error *read_table(struct table_reader *reader)
{
    struct stz_json_reader *json = reader->json;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        enum stz_firefox_column column = find_column(reader);
        if (column != STZ_FIREFOX_COLUMN_COUNT)
            STZ_TRY(read_column(reader, column));
        else if (stz_json_is_key(json, "schema") && !reader->has_schema)
            STZ_TRY(read_schema(reader));
        else if (stz_json_is_key(json, "data"))
            STZ_TRY(read_rows(reader));
        else if (stz_json_is_key(json, "weightType"))
            reader->tables->weight_type = stz_json_copy_string(json, reader->pool);
    }
    if (json->has_failed && !reader->has_schema && strcmp(reader->name, "samples") == 0)
        reader->tables->has_partial_samples = true;
    return NULL;
}

static void read_strings(struct stz_firefox_tables *tables, struct stz_pool *pool,
                         struct stz_json_reader *json)
{
    stz_json_enter_array(json);
    for (bool has_element = stz_json_next_element(json); has_element;) {
        /* The strings of markers are here too, and may exceed the limit of a name. */
        const char *text = stz_json_read_long_string(json);
        text = stz_pool_copy_string(pool, text, strnlen(text, STZ_MAX_NAME_LENGTH + 1));
        stz_json_set_error(json, stz_check_allocation(text));
        has_element = stz_json_next_element(json);
        if (!json->has_failed) /* otherwise characters may be missing */
            stz_json_set_error(json, STZ_PUSH(pool, &tables->strings, text));
    }
}

bool stz_firefox_tables_read_member(struct stz_firefox_tables *tables, struct stz_pool *pool,
                                    struct stz_json_reader *json)
{
    if (stz_json_is_key(json, "stringArray") || stz_json_is_key(json, "stringTable")) {
        read_strings(tables, pool, json);
        return true;
    }
    for (size_t i = 0; i < STZ_COUNT_OF(column_names); i++) {
        if (!stz_json_is_key(json, column_names[i].table))
            continue;
        STZ_SCOPED(table_reader) reader = {
            .json = json, .pool = pool, .tables = tables, .name = column_names[i].table};
        stz_json_set_error(json, read_table(&reader));
        return true;
    }
    return false;
}
