/*
 * Reads and skips typed values. A constant pool has no size, so reaching the next one requires
 * skipping every constant, whatever its type.
 */
#include "convert/jfr/records.h"

#include "util/limit_check.h"

enum { CHECKPOINT_PREFIX_FIELD_COUNT = 3 }; /* start time, duration, distance to the previous */
enum { MAX_NAME_INDIRECTIONS = 3 };         /* a class, its symbol, and that symbol's string */

/* A run of structs that is being skipped. */
struct struct_run {
    const struct stz_jfr_type *type;
    uint64_t count;     /* including the current struct */
    size_t field_index; /* the next field of the current struct */
};

/* Skips `field`, unless it has structs that must be skipped field by field: those go to `*run`. */
static struct stz_error *begin_field(struct stz_cursor *cursor, const struct stz_jfr_field *field,
                                     struct struct_run *run)
{
    const struct stz_jfr_type *type = field->type;
    uint64_t count = field->is_array ? stz_jfr_read_integer(cursor) : 1;
    *run = (struct struct_run){0};
    if (count > stz_cursor_get_remaining(cursor)) {
        cursor->overrun = true;
    } else if (field->is_integer) {
        stz_jfr_skip_integers(cursor, count);
    } else if (type->has_only_integers) {
        stz_jfr_skip_integers(cursor, count * type->fields.count);
    } else if (type->kind == STZ_JFR_STRING) {
        while (count--)
            STZ_TRY(stz_jfr_skip_string(cursor));
    } else if (!stz_jfr_type_is_struct(type)) {
        size_t size = type->kind == STZ_JFR_BYTE ? 1 : type->kind == STZ_JFR_FLOAT ? 4 : 8;
        stz_cursor_read_array(cursor, count, size);
    } else if (type->fields.count) {
        *run = (struct struct_run){type, count};
    } else {
        /* Values without bytes would make the time independent of the input's size. */
        return stz_cursor_create_error(cursor, "a field's type has 0 fields: expected at least 1");
    }
    return NULL;
}

static struct stz_error *skip_field(struct stz_cursor *cursor, const struct stz_jfr_field *field)
{
    struct struct_run runs[STZ_MAX_JFR_NESTING + 1];
    for (size_t depth = 0; !cursor->overrun;) {
        STZ_TRY(stz_value_check_limit("the nesting of a value", depth, STZ_MAX_JFR_NESTING));
        STZ_TRY(begin_field(cursor, field, &runs[depth]));
        while (!runs[depth].count)
            if (!depth--)
                return NULL;
        struct struct_run *run = &runs[depth++];
        field = &run->type->fields.items[run->field_index++];
        if (run->field_index == run->type->fields.count) {
            run->field_index = 0;
            run->count--;
        }
    }
    return NULL;
}

struct stz_error *stz_jfr_record_read(struct stz_cursor *cursor, const struct stz_jfr_type *type,
                                      struct stz_jfr_record *record)
{
    *record = (struct stz_jfr_record){type};
    STZ_EACH (field, &type->fields) {
        uint64_t *value = &record->values[field->role];
        if (!field->is_array && field->is_integer) {
            *value = stz_jfr_read_integer(cursor);
        } else if (!field->is_array && field->type->kind == STZ_JFR_BYTE) {
            *value = stz_cursor_read_unsigned(cursor, 1);
        } else {
            *value = cursor->position;
            STZ_TRY(skip_field(cursor, field));
        }
    }
    return stz_cursor_check_overrun(cursor, "an event or constant");
}

static struct stz_error *skip_constant(struct stz_cursor *cursor, struct stz_jfr_type *type)
{
    if (!stz_jfr_type_is_struct(type)) {
        struct stz_jfr_field field = {type, .is_integer = type->kind == STZ_JFR_INTEGER};
        STZ_TRY(skip_field(cursor, &field));
    } else {
        STZ_EACH (field, &type->fields)
            STZ_TRY(skip_field(cursor, field));
    }
    return stz_cursor_check_overrun(cursor, "a constant pool");
}

static struct stz_error *index_pool(struct stz_jfr_metadata *metadata, struct stz_cursor *cursor)
{
    uint64_t offset = stz_cursor_get_offset(cursor), type_id = stz_jfr_read_integer(cursor);
    uint64_t count = stz_jfr_read_integer(cursor);
    STZ_TRY(stz_cursor_check_overrun(cursor, "a checkpoint"));
    struct stz_jfr_type *type = stz_jfr_metadata_find_type(metadata, type_id);
    if (!type && count)
        return STZ_MALFORMED("at byte %" PRIu64 ": a constant pool's type is %" PRIu64
                             ": expected a declared type",
                             offset, type_id);
    for (; count; count--) {
        struct stz_jfr_constant_pool *pool = &type->constants;
        uint64_t key = stz_jfr_read_integer(cursor);
        size_t position = cursor->position;
        STZ_TRY(skip_constant(cursor, type));
        uint32_t index;
        STZ_TRY(STZ_INTERN(&metadata->pool, &pool->keys, &key, &index));
        if (index < pool->positions.count)
            continue; /* the first definition of a key applies */
        STZ_TRY(STZ_PUSH(&metadata->pool, &pool->positions, (uint32_t)position));
        STZ_TRY(STZ_PUSH(&metadata->pool, &pool->results, {0}));
    }
    return NULL;
}

struct stz_error *stz_jfr_chunk_index_constants(struct stz_jfr_chunk *chunk)
{
    STZ_EACH (position, &chunk->checkpoint_positions) {
        struct stz_cursor events = stz_jfr_chunk_get_cursor(chunk, *position);
        struct stz_jfr_event event;
        stz_jfr_read_event(&events, &event);
        stz_jfr_skip_integers(&event.fields, CHECKPOINT_PREFIX_FIELD_COUNT);
        stz_cursor_read_array(&event.fields, 1, 1); /* the checkpoint's purpose */
        for (uint64_t count = stz_jfr_read_integer(&event.fields); count; count--)
            STZ_TRY(index_pool(&chunk->metadata, &event.fields));
    }
    return NULL;
}

/* Stores in `*string` where the text of a field is. Its type is NULL if there is none. */
static struct stz_error *locate_string(struct stz_jfr_text_reader *reader,
                                       const struct stz_jfr_chunk *chunk,
                                       const struct stz_jfr_record *record,
                                       enum stz_jfr_field_role role,
                                       struct stz_jfr_constant *string)
{
    struct stz_jfr_record target;
    for (int i = 0; i < MAX_NAME_INDIRECTIONS && record->type->fields_by_role[role]; i++) {
        const struct stz_jfr_field *field = record->type->fields_by_role[role];
        uint64_t value = record->values[role];
        struct stz_jfr_constant constant = field->is_reference
                                               ? stz_jfr_type_find_constant(field->type, value)
                                               : (struct stz_jfr_constant){field->type, value};
        reader->has_undefined |= !constant.type && value;
        if (constant.type && constant.type->kind == STZ_JFR_STRING)
            *string = constant;
        if (!constant.type || !stz_jfr_type_is_struct(constant.type))
            break;
        STZ_TRY(stz_jfr_constant_read_record(chunk, constant, &target));
        record = &target;
        role = STZ_JFR_NAME;
    }
    if (!string->type || chunk->events.bytes[string->position] != STZ_JFR_STRING_REFERENCE)
        return NULL;
    struct stz_cursor cursor = stz_jfr_chunk_get_cursor(chunk, string->position + 1);
    *string = stz_jfr_type_find_constant(string->type, stz_jfr_read_integer(&cursor));
    reader->has_undefined |= !string->type;
    return NULL;
}

struct stz_error *stz_jfr_text_reader_append_field(struct stz_jfr_text_reader *reader,
                                                   const struct stz_jfr_chunk *chunk,
                                                   const struct stz_jfr_record *record,
                                                   enum stz_jfr_field_role role)
{
    struct stz_jfr_constant string = {0};
    STZ_TRY(locate_string(reader, chunk, record, role, &string));
    if (!string.type) {
        STZ_TRY(STZ_PUSH(&reader->pool, &reader->text, '\0'));
        reader->text.count--;
        return NULL;
    }
    struct stz_cursor cursor = stz_jfr_chunk_get_cursor(chunk, string.position);
    STZ_TRY(stz_jfr_append_string(&cursor, &reader->pool, &reader->text));
    reader->total_size += cursor.position - string.position;
    if (reader->total_size > STZ_MAX_JFR_TEXT)
        return stz_error_from_limit("the size of a chunk's decoded names", STZ_MAX_JFR_TEXT);
    return NULL;
}
