/*
 * Adds and writes metadata rows. A row is first converted to its stored form, which has string ids
 * instead of pointers and zeroed padding, so that it can be interned by its bytes.
 */
#include "writer/metadata_tables.h"

#include "format/row_codec.h"
#include "util/limit_check.h"

/* Flush thresholds. They are far enough below the limits of a chunk for any one more row to fit. */
enum { MAX_PENDING_ROWS = 1 << 17, MAX_PENDING_STRING_BYTES = 4 << 20 };

void stz_metadata_init(struct stz_metadata *metadata, struct stz_pool *pool)
{
    *metadata = (struct stz_metadata){.pool = pool};
}

struct stz_error *stz_error_from_unknown_id(const char *row_name, const char *field_name,
                                            uint64_t id, stz_id max_id)
{
    return stz_error_create(STZ_ERROR_ARGUMENT,
                            "%s.%s id %" PRIu64 " has not been added, expected at most %u",
                            row_name, field_name, id, max_id);
}

struct stz_error *stz_error_from_invalid_time(const char *description, int64_t time)
{
    return stz_error_create(STZ_ERROR_LIMIT,
                            "%s is %" PRId64 ", which is negative or over the limit of %" PRId64,
                            description, time, STZ_MAX_TIME);
}

struct stz_error *stz_metadata_validate_row(const struct stz_metadata *metadata,
                                            const struct stz_schema *schema, const void *row)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct stz_field *field = &schema->fields[i];
        uint64_t value = stz_field_get_value(field, row);
        if (stz_field_is_string(field)) {
            size_t length = value ? strlen(stz_field_get_string(field, row)) : 0;
            STZ_TRY(stz_value_check_limit("the length of a name", length, STZ_MAX_NAME_LENGTH));
        } else if (field->type == STZ_FIELD_ID) {
            stz_id max_id = metadata->tables[field->table].row_count;
            if (value > max_id)
                return stz_error_from_unknown_id(schema->row_name, field->name, value, max_id);
        } else if (field->type == STZ_FIELD_TIME && !stz_time_is_valid((int64_t)value)) {
            return stz_error_from_invalid_time(field->name, (int64_t)value);
        }
    }
    return NULL;
}

/* Copies `row` into the zeroed `stored_row`. A string not yet interned gets STZ_NO_INDEX. */
static void convert_to_stored_row(const struct stz_metadata *metadata,
                                  const struct stz_schema *schema, const void *row,
                                  union stz_any_row *stored_row)
{
    const struct stz_map *strings = &metadata->tables[STZ_TABLE_STRINGS].interned_rows;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct stz_field *field = &schema->fields[i];
        uint64_t value = stz_field_get_value(field, row);
        if (stz_field_is_string(field) && value) {
            const char *string = stz_field_get_string(field, row);
            uint32_t index = stz_map_find_bytes(strings, string, strlen(string));
            uint32_t string_id = index == STZ_NO_INDEX ? STZ_NO_INDEX : index + 1;
            value = *string ? string_id : 0;
        }
        stz_field_set_value(field, stored_row, value);
    }
}

/* Interns each string of `row` that is STZ_NO_INDEX in `stored_row`, and stores its id there. */
static struct stz_error *intern_new_strings(struct stz_metadata *metadata,
                                            const struct stz_schema *schema, const void *row,
                                            union stz_any_row *stored_row)
{
    struct stz_metadata_table *strings = &metadata->tables[STZ_TABLE_STRINGS];
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct stz_field *field = &schema->fields[i];
        if (!stz_field_is_string(field) || stz_field_get_value(field, stored_row) != STZ_NO_INDEX)
            continue;
        const char *string = stz_field_get_string(field, row);
        size_t length = strlen(string);
        uint32_t index;
        STZ_TRY(
            stz_map_intern_bytes(metadata->pool, &strings->interned_rows, string, length, &index));
        if (index == strings->row_count) { /* unless an earlier field had the same string */
            STZ_TRY(STZ_APPEND(metadata->pool, &strings->pending_rows, string, length + 1));
            strings->row_count++;
            metadata->pending_row_count++;
        }
        stz_field_set_value(field, stored_row, index + 1);
    }
    return NULL;
}

struct stz_error *stz_metadata_add_row(struct stz_metadata *metadata, enum stz_table_kind kind,
                                       const void *row, stz_id *id)
{
    const struct stz_schema *schema = &stz_table_schemas[kind];
    struct stz_metadata_table *table = &metadata->tables[kind];
    union stz_any_row stored_row = {.bytes = {0}};
    convert_to_stored_row(metadata, schema, row, &stored_row);

    bool is_interned = stz_row_is_interned(kind, &stored_row);
    uint32_t index = is_interned
                         ? stz_map_find(&table->interned_rows, &stored_row, schema->row_size, false)
                         : STZ_NO_INDEX;
    if (index != STZ_NO_INDEX) {
        *id = table->interned_ids.items[index];
        return NULL;
    }
    if (table->row_count == STZ_MAX_ID)
        return stz_error_from_limit("the number of rows in a table", STZ_MAX_ID);
    STZ_TRY(stz_row_check_limits(metadata->pool, kind, &stored_row, table->row_count + 1,
                                 &table->chain_lengths));
    /* Strings are added after the checks, so that a rejected row leaves none behind. */
    STZ_TRY(intern_new_strings(metadata, schema, row, &stored_row));
    STZ_TRY(STZ_APPEND(metadata->pool, &table->pending_rows, stored_row.bytes, schema->row_size));
    *id = ++table->row_count;
    metadata->pending_row_count++;
    if (!is_interned)
        return NULL;
    STZ_TRY(stz_map_intern(metadata->pool, &table->interned_rows, &stored_row, schema->row_size,
                           false, &index));
    return STZ_PUSH(metadata->pool, &table->interned_ids, *id);
}

bool stz_metadata_needs_flush(const struct stz_metadata *metadata)
{
    return metadata->pending_row_count >= MAX_PENDING_ROWS ||
           metadata->tables[STZ_TABLE_STRINGS].pending_rows.count >= MAX_PENDING_STRING_BYTES;
}

struct stz_error *stz_metadata_flush_rows(struct stz_metadata *metadata,
                                          struct stz_chunk_writer *chunk_writer, int level)
{
    if (!metadata->pending_row_count)
        return NULL;
    Sampletrie__Tables tables = SAMPLETRIE__TABLES__INIT;
    Sampletrie__Texts strings = SAMPLETRIE__TEXTS__INIT;
    for (size_t kind = 0; kind < STZ_TABLE_COUNT; kind++) {
        struct stz_metadata_table *table = &metadata->tables[kind];
        stz_id first_id = table->written_row_count + 1;
        struct stz_row_array rows = {&stz_table_schemas[kind], table->pending_rows.items,
                                     table->row_count - table->written_row_count};
        if (kind == STZ_TABLE_STRINGS) {
            strings.first_id = first_id;
            strings.texts =
                (ProtobufCBinaryData){table->pending_rows.count, table->pending_rows.items};
            tables.texts = rows.count ? &strings : NULL;
        } else {
            STZ_TRY(stz_rows_encode(&chunk_writer->encoder, rows, first_id,
                                    tables.base.descriptor->fields[kind].descriptor,
                                    stz_message_get_field_address(&tables, kind)));
        }
        table->written_row_count = table->row_count;
        table->pending_rows.count = 0;
    }

    struct stz_chunk_header header = stz_chunk_header_from_kind(STZ_CHUNK_TABLES);
    header.row_count = (uint32_t)metadata->pending_row_count;
    metadata->pending_row_count = 0;
    Sampletrie__Capture capture = SAMPLETRIE__CAPTURE__INIT;
    capture.n_tables = 1;
    capture.tables = &(Sampletrie__Tables *){&tables};
    return stz_chunk_writer_write_message(chunk_writer, header, &capture, level);
}
