/*
 * Decodes tables chunks into the catalog. Each row has its ids translated and its string ids
 * replaced by pointers. With several captures, strings and rows that they share are also
 * deduplicated; equal strings then have equal pointers, so rows can be compared as bytes.
 */
#include "reader/catalog.h"

#include "format/row_codec.h"
#include "reader/id_map.h"
#include "util/limit_check.h"

struct stz_error *stz_catalog_init(struct stz_reader *reader)
{
    for (enum stz_table_kind kind = 0; kind < STZ_TABLE_COUNT; kind++) {
        const struct stz_schema *schema = &stz_table_schemas[kind];
        STZ_TRY(STZ_RESET(&reader->pool, &reader->tables[kind].rows, schema->row_size));
        void *placeholder = stz_reader_get_row(reader, kind, 0);
        for (size_t i = 0; i < schema->field_count; i++)
            if (stz_field_is_string(&schema->fields[i]))
                stz_field_set_value(&schema->fields[i], placeholder, (uintptr_t) "");
    }
    *(const char **)stz_reader_get_row(reader, STZ_TABLE_STRINGS, 0) = "";
    return NULL;
}

/* `row` may be in the table's spare capacity, including at its final address. */
static struct stz_error *append_row(struct stz_reader *reader, enum stz_table_kind kind,
                                    const void *row, stz_id *id)
{
    struct stz_reader_table *table = &reader->tables[kind];
    if (table->row_count == STZ_MAX_ID)
        return stz_error_from_limit("the number of rows in a table", STZ_MAX_ID);
    *id = (stz_id)table->row_count + 1;
    STZ_TRY(stz_row_check_limits(&reader->pool, kind, row, *id, &table->chain_lengths));
    size_t row_size = stz_table_schemas[kind].row_size;
    STZ_TRY(STZ_RESIZE(&reader->pool, &table->rows, table->rows.count + row_size));
    if (row != stz_reader_get_row(reader, kind, *id))
        memcpy(stz_reader_get_row(reader, kind, *id), row, row_size);
    table->row_count++;
    return NULL;
}

/* Stores in `*id` the id of the earlier row with the same `key`, or else appends `row`. */
static struct stz_error *intern_row(struct stz_reader *reader, enum stz_table_kind kind,
                                    const void *row, const void *key, size_t key_size, stz_id *id)
{
    struct stz_reader_table *table = &reader->tables[kind];
    uint32_t key_index;
    STZ_TRY(stz_map_intern_bytes(&reader->pool, &table->interned_keys, key, key_size, &key_index));
    if (key_index < table->interned_ids.count) {
        *id = table->interned_ids.items[key_index];
        return NULL;
    }
    STZ_TRY(append_row(reader, kind, row, id));
    return STZ_PUSH(&reader->pool, &table->interned_ids, *id);
}

/* Adds a copy of `string` to the string table, whose rows are pointers. */
static struct stz_error *add_string(struct stz_reader *reader, const char *string, stz_id *id)
{
    size_t length = strlen(string);
    STZ_TRY(stz_value_check_limit("the length of a name", length, STZ_MAX_NAME_LENGTH));
    size_t previous_count = reader->tables[STZ_TABLE_STRINGS].row_count;
    if (reader->captures.count > 1)
        STZ_TRY(intern_row(reader, STZ_TABLE_STRINGS, &string, string, length, id));
    else
        STZ_TRY(append_row(reader, STZ_TABLE_STRINGS, &string, id));
    if (*id <= previous_count)
        return NULL;
    const char **row = stz_reader_get_row(reader, STZ_TABLE_STRINGS, *id);
    return stz_check_allocation(*row = stz_pool_copy_string(&reader->pool, string, length));
}

static struct stz_error *load_strings(struct stz_reader *reader, struct stz_input_capture *capture,
                                      const Sampletrie__Texts *message, size_t string_count)
{
    struct stz_id_map *map = &capture->id_maps[STZ_TABLE_STRINGS];
    struct stz_cursor strings = stz_cursor_from_bytes(message->texts.data, message->texts.len, 0);
    STZ_TRY(
        stz_id_map_reserve_range(&reader->pool, map, "string", message->first_id, string_count));
    for (stz_id stored_id = message->first_id; stz_cursor_get_remaining(&strings); stored_id++) {
        stz_id catalog_id = 0;
        STZ_TRY(add_string(reader, stz_cursor_read_string(&strings), &catalog_id));
        stz_id_map_append_id(map, stored_id, catalog_id);
    }
    return NULL;
}

/* Adds a zeroed row for the lost process `stored_id`, so that its loads and names still apply. */
static struct stz_error *add_placeholder_process(struct stz_reader *reader,
                                                 struct stz_input_capture *capture,
                                                 stz_id stored_id, stz_id *catalog_id)
{
    union stz_any_row row = {.bytes = {0}};
    STZ_TRY(append_row(reader, STZ_TABLE_PROCESSES, &row, catalog_id));
    STZ_TRY(STZ_PUSH(&reader->pool, &capture->placeholder_ids, *catalog_id));
    return STZ_INTERN(&reader->pool, &capture->lost_processes, &stored_id, &(uint32_t){0});
}

/* Replaces the stored ids in `row` with catalog ids, and its string ids with pointers. */
static struct stz_error *translate_row(struct stz_reader *reader, struct stz_input_capture *capture,
                                       const struct stz_schema *schema, void *row)
{
    const char *const *strings = stz_reader_get_row(reader, STZ_TABLE_STRINGS, 0);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct stz_field *field = &schema->fields[i];
        if (field->type != STZ_FIELD_ID)
            continue;
        stz_id stored_id = (stz_id)stz_field_get_value(field, row), id = stored_id;
        struct stz_error *error = stz_capture_translate_id(capture, field->table, &id);
        if (error)
            return stz_error_add_context(error, "%s.%s", schema->row_name, field->name);
        if (stored_id && !id && field->table == STZ_TABLE_PROCESSES)
            STZ_TRY(add_placeholder_process(reader, capture, stored_id, &id));
        stz_field_set_value(field, row, stz_field_is_string(field) ? (uintptr_t)strings[id] : id);
    }
    return NULL;
}

/*
 * Adds a translated `row`. Captures share a module that has a build id, along with its codes,
 * intervals and frameless ranges. A module without one may be a different file in each capture, so
 * it gets a unique variant.
 */
static struct stz_error *add_row(struct stz_reader *reader, enum stz_table_kind kind,
                                 union stz_any_row *row, stz_id *id)
{
    if (reader->captures.count == 1)
        return append_row(reader, kind, row, id);
    if (kind == STZ_TABLE_MODULES && !*row->module.build_id)
        row->module.variant = (uint32_t)reader->tables[kind].row_count;
    if (stz_row_is_interned(kind, row) || kind == STZ_TABLE_INTERVALS ||
        kind == STZ_TABLE_FRAMELESS)
        return intern_row(reader, kind, row, row, stz_table_schemas[kind].row_size, id);
    return append_row(reader, kind, row, id);
}

/* Adds the rows of `message`, the field of Tables for `kind`, which may be NULL. */
static struct stz_error *load_rows(struct stz_reader *reader, struct stz_chunk_loader *loader,
                                   struct stz_input_capture *capture, enum stz_table_kind kind,
                                   const void *message)
{
    const struct stz_schema *schema = &stz_table_schemas[kind];
    struct stz_id_map *map = &capture->id_maps[kind];
    struct stz_row_array rows = {schema};
    stz_id first_id;
    STZ_TRY(stz_rows_read_range(message, &first_id, &rows.count));
    if (!rows.count)
        return NULL;
    STZ_TRY(stz_id_map_reserve_range(&reader->pool, map, schema->row_name, first_id, rows.count));

    /* Decodes into the table's spare capacity, so a row is copied only after a duplicate. */
    stz_byte_vector *table = &reader->tables[kind].rows;
    STZ_TRY(STZ_RESERVE(&reader->pool, table, table->count + rows.count * schema->row_size));
    rows.items = memset(table->items + table->count, 0, rows.count * schema->row_size);
    STZ_TRY(stz_rows_decode(&loader->decoder, message, rows));
    char *row = rows.items;
    for (stz_id i = 0; i < rows.count; i++, row += schema->row_size) {
        stz_id catalog_id = 0;
        STZ_TRY(translate_row(reader, capture, schema, row));
        STZ_TRY(add_row(reader, kind, (union stz_any_row *)(void *)row, &catalog_id));
        stz_id_map_append_id(map, first_id + i, catalog_id);
    }
    return NULL;
}

/* Adds the number of strings in `message` to `*count`. */
static struct stz_error *count_strings(const Sampletrie__Texts *message, size_t *count)
{
    struct stz_cursor strings = stz_cursor_from_bytes(message->texts.data, message->texts.len, 0);
    for (; stz_cursor_get_remaining(&strings); ++*count)
        stz_cursor_read_string(&strings);
    if (strings.overrun)
        return STZ_MALFORMED("last byte of texts is 0x%02x, expected a NUL terminator",
                             message->texts.data[message->texts.len - 1]);
    return NULL;
}

struct stz_error *stz_catalog_load_tables(struct stz_reader *reader,
                                          struct stz_chunk_loader *loader,
                                          const struct stz_chunk *chunk)
{
    const Sampletrie__Capture *message;
    STZ_TRY(stz_chunk_load_message(loader, chunk, &message));
    const Sampletrie__Tables *tables = message->tables[0];
    size_t string_count = 0;
    if (tables->texts)
        STZ_TRY(count_strings(tables->texts, &string_count));
    size_t total_row_count = string_count;
    for (size_t kind = STZ_TABLE_STRINGS + 1; kind < STZ_TABLE_COUNT; kind++) {
        size_t row_count;
        STZ_TRY(stz_rows_read_range(*stz_message_get_field_address(tables, kind), &(stz_id){0},
                                    &row_count));
        total_row_count += row_count;
    }
    if (total_row_count > chunk->header.row_count)
        return STZ_MALFORMED("total count of rows and strings %zu exceeds header row count %u",
                             total_row_count, chunk->header.row_count);

    struct stz_input_capture *capture = stz_reader_get_capture(reader, chunk);
    if (string_count)
        STZ_TRY(load_strings(reader, capture, tables->texts, string_count));
    for (enum stz_table_kind kind = STZ_TABLE_STRINGS + 1; kind < STZ_TABLE_COUNT; kind++)
        STZ_TRY(
            load_rows(reader, loader, capture, kind, *stz_message_get_field_address(tables, kind)));
    return NULL;
}

stz_id stz_catalog_find_value_type(const struct stz_reader *reader,
                                   const struct stz_value_type *type)
{
    for (stz_id id = 1; id <= reader->tables[STZ_TABLE_VALUE_TYPES].row_count; id++) {
        const struct stz_value_type *row = stz_reader_get_row(reader, STZ_TABLE_VALUE_TYPES, id);
        if (strcmp(row->name, type->name) == 0 && strcmp(row->unit, type->unit) == 0 &&
            row->decimals == type->decimals)
            return id;
    }
    return 0;
}

struct stz_error *stz_catalog_recover_value_type(struct stz_reader *reader,
                                                 struct stz_value_type type)
{
    if (stz_catalog_find_value_type(reader, &type))
        return NULL;
    STZ_TRY(stz_check_allocation(type.name = stz_pool_duplicate_string(&reader->pool, type.name)));
    STZ_TRY(stz_check_allocation(type.unit = stz_pool_duplicate_string(&reader->pool, type.unit)));
    return append_row(reader, STZ_TABLE_VALUE_TYPES, &(union stz_any_row){.value_type = type},
                      &(stz_id){0});
}

#define PUBLISH_TABLE(member, kind)                                                                \
    reader->catalog.member.rows = stz_reader_get_row(reader, kind, 0);                             \
    reader->catalog.member.count = reader->tables[kind].row_count

void stz_catalog_publish_tables(struct stz_reader *reader)
{
    PUBLISH_TABLE(sources, STZ_TABLE_SOURCES);
    PUBLISH_TABLE(notes, STZ_TABLE_NOTES);
    PUBLISH_TABLE(processes, STZ_TABLE_PROCESSES);
    PUBLISH_TABLE(names, STZ_TABLE_NAMES);
    PUBLISH_TABLE(value_types, STZ_TABLE_VALUE_TYPES);
    PUBLISH_TABLE(labels, STZ_TABLE_LABELS);
    PUBLISH_TABLE(modules, STZ_TABLE_MODULES);
    PUBLISH_TABLE(namings, STZ_TABLE_NAMINGS);
    PUBLISH_TABLE(functions, STZ_TABLE_FUNCTIONS);
    PUBLISH_TABLE(codes, STZ_TABLE_CODES);
    PUBLISH_TABLE(loads, STZ_TABLE_LOADS);
    PUBLISH_TABLE(positions, STZ_TABLE_POSITIONS);
    PUBLISH_TABLE(intervals, STZ_TABLE_INTERVALS);
    PUBLISH_TABLE(frameless, STZ_TABLE_FRAMELESS);
}
