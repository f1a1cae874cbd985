/* Detects the pprof format, and reads and validates a file's tables. See import_tables.h. */
#include "convert/pprof/import_tables.h"

/* ---- The schema ---- */

/* Returns the field count of the flat message in a Profile field, or 0 if it has none. */
static size_t get_flat_field_count(uint64_t field_number)
{
    switch (field_number) {
    case STZ_PPROF_SAMPLE_TYPE:
    case STZ_PPROF_PERIOD_TYPE:
        return sizeof(struct stz_pprof_value_type) / sizeof(uint64_t);
    case STZ_PPROF_MAPPING:
        return sizeof(struct stz_pprof_mapping) / sizeof(uint64_t);
    case STZ_PPROF_FUNCTION:
        return sizeof(struct stz_pprof_function) / sizeof(uint64_t);
    default:
        return 0;
    }
}

static enum stz_wire_type get_expected_wire_type(uint64_t field_number)
{
    bool is_bytes = field_number <= STZ_PPROF_STRING || field_number == STZ_PPROF_PERIOD_TYPE;
    return is_bytes ? STZ_WIRE_BYTES : STZ_WIRE_VARINT;
}

/* `field` is a known Profile field. Comments are repeated varints, so they may be packed. */
static bool has_valid_wire_type(const struct stz_wire_field *field)
{
    return field->type == get_expected_wire_type(field->number) ||
           (field->number == STZ_PPROF_COMMENT && field->type == STZ_WIRE_BYTES);
}

/* Returns whether `field` is a known Profile field that contains no unknown field. */
static bool matches_schema(const struct stz_wire_field *field)
{
    if (field->number >= STZ_PPROF_FIELD_END || !has_valid_wire_type(field))
        return false;
    size_t flat_field_count = get_flat_field_count(field->number);
    if (!flat_field_count && field->number != STZ_PPROF_SAMPLE &&
        field->number != STZ_PPROF_LOCATION)
        return true;
    struct stz_cursor content = field->content;
    for (struct stz_wire_field subfield; stz_wire_read_field(&content, &subfield);)
        if (flat_field_count
                ? subfield.number > flat_field_count || subfield.type != STZ_WIRE_VARINT
                : subfield.number > STZ_PPROF_LOCATION_IS_FOLDED)
            return false;
    return !content.overrun;
}

/* The format has no magic number, so the first few messages must match the schema exactly. */
enum stz_probe_score stz_pprof_probe(struct stz_cursor prefix)
{
    enum { MAX_CHECKED_MESSAGES = 3 };
    size_t match_count = 0;
    struct stz_wire_field field = {0};
    while (match_count < MAX_CHECKED_MESSAGES && stz_wire_read_field(&prefix, &field)) {
        if (!matches_schema(&field))
            return STZ_PROBE_NONE;
        /* Only a nonempty message, or the empty string that starts the table, is evidence. */
        match_count += field.number <= STZ_PPROF_FUNCTION
                           ? field.value > 0
                           : field.number == STZ_PPROF_STRING && !field.value;
    }
    bool is_last_field_known = field.number && field.number < STZ_PPROF_FIELD_END;
    return match_count && is_last_field_known ? STZ_PROBE_POSSIBLE : STZ_PROBE_NONE;
}

/* ---- Reading ---- */

static struct stz_error *create_wire_type_error(const struct stz_wire_field *field,
                                                enum stz_wire_type expected_type)
{
    return stz_error_add_offset(STZ_MALFORMED("field %" PRIu64 " has wire type %" PRIu32
                                              ", expected %d",
                                              field->number, field->type, (int)expected_type),
                                stz_cursor_get_offset(&field->content));
}

struct stz_error *stz_pprof_decode_flat_message(const struct stz_wire_field *field, void *message,
                                                size_t size)
{
    uint64_t values[STZ_PPROF_MAX_FLAT_FIELDS] = {0};
    struct stz_cursor content = field->content;
    if (field->type != STZ_WIRE_BYTES)
        return create_wire_type_error(field, STZ_WIRE_BYTES);
    for (struct stz_wire_field subfield; stz_wire_read_field(&content, &subfield);) {
        if (subfield.number > size / sizeof *values)
            continue;
        if (subfield.type != STZ_WIRE_VARINT)
            return create_wire_type_error(&subfield, STZ_WIRE_VARINT);
        values[subfield.number - 1] = subfield.value;
    }
    memcpy(message, values, size);
    return stz_cursor_check_overrun(&content, "a message");
}

/* Assigns `id` to the next row of the table `table_name`. `field` contains that row. */
static struct stz_error *add_id(struct stz_pool *pool, struct stz_pprof_id_map *ids, uint64_t id,
                                const char *table_name, const struct stz_wire_field *field)
{
    if (!id || stz_pprof_id_map_find_row(ids, id) != STZ_NO_INDEX)
        return stz_error_add_offset(
            id ? STZ_MALFORMED("duplicate %s id %" PRIu64, table_name, id)
               : STZ_MALFORMED("%s id is 0, expected a nonzero id", table_name),
            stz_cursor_get_offset(&field->content));
    if (ids->remaining_ids.count || id - 1 != ids->sequential_count)
        return STZ_INTERN(pool, &ids->remaining_ids, &id, &(uint32_t){0});
    ids->sequential_count++;
    return NULL;
}

static struct stz_error *read_mapping(struct stz_pprof_tables *tables,
                                      const struct stz_wire_field *field)
{
    struct stz_pprof_mapping mapping;
    STZ_TRY(stz_pprof_decode_flat_message(field, &mapping, sizeof mapping));
    STZ_TRY(add_id(&tables->pool, &tables->mapping_ids, mapping.id, "mapping", field));
    return STZ_PUSH(&tables->pool, &tables->mappings, mapping);
}

static struct stz_error *read_function(struct stz_pprof_tables *tables,
                                       const struct stz_wire_field *field)
{
    struct stz_pprof_function function;
    STZ_TRY(stz_pprof_decode_flat_message(field, &function, sizeof function));
    STZ_TRY(add_id(&tables->pool, &tables->function_ids, function.id, "function", field));
    return STZ_PUSH(&tables->pool, &tables->functions, function);
}

static struct stz_error *read_location(struct stz_pprof_tables *tables,
                                       const struct stz_wire_field *field)
{
    struct stz_pprof_location_row location = {.first_line_index = (uint32_t)tables->lines.count};
    STZ_TRY(stz_pprof_decode_flat_message(field, &location.fields, sizeof location.fields));
    STZ_TRY(add_id(&tables->pool, &tables->location_ids, location.fields.id, "location", field));
    struct stz_cursor content = field->content;
    for (struct stz_wire_field subfield; stz_wire_read_field(&content, &subfield);) {
        if (subfield.number != STZ_PPROF_LOCATION_LINE)
            continue;
        if (location.line_count++ == STZ_MAX_INLINE_DEPTH)
            return stz_error_add_offset(
                stz_error_from_limit("the depth of inlining", STZ_MAX_INLINE_DEPTH),
                stz_cursor_get_offset(&content));
        struct stz_pprof_line line;
        STZ_TRY(stz_pprof_decode_flat_message(&subfield, &line, sizeof line));
        STZ_TRY(STZ_PUSH(&tables->pool, &tables->lines, line));
    }
    return STZ_PUSH(&tables->pool, &tables->locations, location);
}

static struct stz_error *read_sample_type(struct stz_pprof_tables *tables,
                                          const struct stz_wire_field *field)
{
    if (tables->sample_types.count == STZ_MAX_VALUE_TYPES)
        return stz_error_add_offset(
            stz_error_from_limit("the number of sample types", STZ_MAX_VALUE_TYPES),
            stz_cursor_get_offset(&field->content));
    struct stz_pprof_value_type type;
    STZ_TRY(stz_pprof_decode_flat_message(field, &type, sizeof type));
    return STZ_PUSH(&tables->pool, &tables->sample_types, type);
}

static struct stz_error *read_string(struct stz_pprof_tables *tables, struct stz_cursor content)
{
    size_t length = stz_cursor_get_remaining(&content);
    if (length && !tables->strings.count)
        return stz_error_add_offset(
            STZ_MALFORMED("string_table[0] has length %zu, expected an empty string", length),
            stz_cursor_get_offset(&content));
    if (tables->strings.count == STZ_MAX_PPROF_STRINGS)
        return stz_error_add_offset(
            stz_error_from_limit("the number of strings", STZ_MAX_PPROF_STRINGS),
            stz_cursor_get_offset(&content));
    const char *bytes = (const char *)stz_cursor_read_array(&content, length, 1);
    const char *string = length ? stz_pool_copy_string(&tables->pool, bytes, length) : "";
    STZ_TRY(stz_check_allocation(string));
    return STZ_PUSH(&tables->pool, &tables->strings, string);
}

static struct stz_error *read_profile_field(struct stz_pprof_tables *tables,
                                            const struct stz_wire_field *field)
{
    if (field->number >= STZ_PPROF_FIELD_END)
        return NULL;
    if (!has_valid_wire_type(field))
        return create_wire_type_error(field, get_expected_wire_type(field->number));
    switch (field->number) {
    case STZ_PPROF_SAMPLE:
        tables->sample_count++;
        return NULL;
    case STZ_PPROF_SAMPLE_TYPE:
        return read_sample_type(tables, field);
    case STZ_PPROF_MAPPING:
        return read_mapping(tables, field);
    case STZ_PPROF_LOCATION:
        return read_location(tables, field);
    case STZ_PPROF_FUNCTION:
        return read_function(tables, field);
    case STZ_PPROF_STRING:
        return read_string(tables, field->content);
    case STZ_PPROF_PERIOD_TYPE:
        return stz_pprof_decode_flat_message(field, &tables->period_type,
                                             sizeof tables->period_type);
    case STZ_PPROF_COMMENT:
        return stz_wire_append_varints(&tables->pool, field->content, "the number of comments",
                                       STZ_MAX_PPROF_COMMENTS, &tables->comment_indices);
    default:
        if (field->number == STZ_PPROF_TIME && tables->scalars[STZ_PPROF_TIME])
            return stz_cursor_create_error(&field->content,
                                           "time_nanos is repeated, so a second profile starts "
                                           "here; specify each profile as a separate file");
        tables->scalars[field->number] = field->value;
        return NULL;
    }
}

/*
 * Parses fields as they arrive, so invalid input is rejected before all of it is in memory. Sets
 * `tables->is_truncated` if the stream ends inside a field.
 */
static struct stz_error *read_profile_fields(struct stz_pprof_tables *tables,
                                             struct stz_stream *stream)
{
    for (size_t requested_size = STZ_MAX_FIELD_HEADER_SIZE;;) {
        struct stz_cursor window;
        STZ_TRY(stz_stream_peek(stream, requested_size, &window));
        size_t consumed_size = 0;
        struct stz_wire_field field = {0};
        for (; stz_wire_read_field(&window, &field); consumed_size = window.position)
            STZ_TRY(read_profile_field(tables, &field));
        stz_stream_consume(stream, consumed_size);
        tables->parsed_size += consumed_size;

        /* If its header is complete, only a length-delimited field can need more bytes. */
        size_t remaining_size = window.size - consumed_size;
        bool has_field_header = remaining_size >= STZ_MAX_FIELD_HEADER_SIZE;
        if (has_field_header && (!field.number || field.type != STZ_WIRE_BYTES))
            return stz_error_add_offset(
                STZ_MALFORMED("invalid protobuf field: its first byte is 0x%02x",
                              window.bytes[consumed_size]),
                tables->parsed_size);
        if (window.size < requested_size) {
            tables->is_truncated = remaining_size > 0;
            return NULL;
        }
        if (tables->parsed_size + remaining_size > STZ_MAX_PPROF_SIZE ||
            (has_field_header && field.value > STZ_MAX_PPROF_SIZE))
            return stz_error_add_offset(
                stz_error_from_limit("the size of a pprof file", STZ_MAX_PPROF_SIZE),
                tables->parsed_size);
        requested_size = remaining_size + 1;
    }
}

/* ---- Validation ---- */

struct stz_error *stz_pprof_tables_check_string_index(const struct stz_pprof_tables *tables,
                                                      uint64_t index)
{
    if (index < tables->strings.count || tables->is_truncated)
        return NULL;
    return STZ_MALFORMED("string index %" PRIu64 " is out of range: the table has %zu strings",
                         index, tables->strings.count);
}

static uint64_t find_max_string_index(const struct stz_pprof_tables *tables)
{
    uint64_t max_index = STZ_MAX(tables->period_type.name_index, tables->period_type.unit_index);
    max_index = STZ_MAX(max_index, tables->scalars[STZ_PPROF_DROP_FRAMES]);
    max_index = STZ_MAX(max_index, tables->scalars[STZ_PPROF_KEEP_FRAMES]);
    max_index = STZ_MAX(max_index, tables->scalars[STZ_PPROF_DEFAULT_TYPE]);
    STZ_EACH (type, &tables->sample_types)
        max_index = STZ_MAX(max_index, STZ_MAX(type->name_index, type->unit_index));
    STZ_EACH (comment_index, &tables->comment_indices)
        max_index = STZ_MAX(max_index, *comment_index);
    STZ_EACH (mapping, &tables->mappings)
        max_index = STZ_MAX(max_index, STZ_MAX(mapping->path_index, mapping->build_id_index));
    STZ_EACH (function, &tables->functions) {
        max_index = STZ_MAX(max_index, STZ_MAX(function->name_index, function->system_name_index));
        max_index = STZ_MAX(max_index, function->file_index);
    }
    return max_index;
}

static struct stz_error *validate_tables(const struct stz_pprof_tables *tables)
{
    if (tables->is_truncated && !tables->sample_count)
        return STZ_MALFORMED("the pprof data ends before any sample");
    if (!tables->sample_types.count)
        return STZ_MALFORMED("the pprof data has no sample type");
    STZ_TRY(stz_pprof_tables_check_string_index(tables, find_max_string_index(tables)));
    STZ_EACH (line, &tables->lines)
        if (!tables->is_truncated && line->function_id &&
            stz_pprof_id_map_find_row(&tables->function_ids, line->function_id) == STZ_NO_INDEX)
            return STZ_MALFORMED("function id %" PRIu64 " is not defined", line->function_id);
    return NULL;
}

static bool has_function_name(const struct stz_pprof_tables *tables,
                              const struct stz_pprof_line *line)
{
    struct stz_pprof_function function = stz_pprof_tables_get_function(tables, line);
    return *stz_pprof_tables_get_string(tables, function.name_index) ||
           *stz_pprof_tables_get_string(tables, function.system_name_index);
}

/* Some profilers give an unsymbolized location a line whose function has an empty name. */
static void remove_unnamed_lines(struct stz_pprof_tables *tables)
{
    STZ_EACH (location, &tables->locations) {
        bool has_name = false;
        for (size_t i = 0; i < location->line_count && !has_name; i++)
            has_name =
                has_function_name(tables, &tables->lines.items[location->first_line_index + i]);
        if (!has_name)
            location->line_count = 0;
    }
}

struct stz_error *stz_pprof_tables_read_stream(struct stz_pprof_tables *tables,
                                               struct stz_import_job *job)
{
    stz_stream_retain_stored_bytes(job->stream);
    STZ_TRY(read_profile_fields(tables, job->stream));
    /* Every complete file has a string table, and most profilers write it last. */
    tables->is_truncated |= !tables->strings.count;
    const struct stz_stream_damage *stream_damage = stz_stream_get_damage(job->stream);
    if (stream_damage && stream_damage->is_truncated)
        tables->is_truncated = true; /* the caller reports damage of the stream */
    else if (tables->is_truncated)
        stz_import_job_report_damage(job, tables->parsed_size, "the pprof data is truncated");
    STZ_TRY(stz_error_add_context(validate_tables(tables), "before byte %" PRIu64,
                                  tables->parsed_size));
    remove_unnamed_lines(tables);
    if (tables->is_truncated) /* add the placeholder location */
        STZ_TRY(STZ_EXTEND(&tables->pool, &tables->locations, tables->locations.count + 1));
    return NULL;
}

void stz_pprof_tables_deinit(struct stz_pprof_tables *tables)
{
    stz_pool_deinit(&tables->pool);
}
