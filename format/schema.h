/*
 * Run-time descriptions of the structs that are stored as rows, so that one implementation encodes,
 * decodes, validates and renumbers all of them. The fields of a schema are in the order of their
 * columns in capture.proto.
 */
#ifndef STZ_FORMAT_SCHEMA_H
#define STZ_FORMAT_SCHEMA_H

#include "util/vector.h"

#include <sampletrie/model.h>

/*
 * The metadata tables, in the order of the fields of the Tables message. A row may refer only to
 * earlier tables, and to earlier rows of its own table.
 */
enum stz_table_kind {
    STZ_TABLE_STRINGS,
    STZ_TABLE_SOURCES,
    STZ_TABLE_NOTES,
    STZ_TABLE_PROCESSES,
    STZ_TABLE_NAMES,
    STZ_TABLE_VALUE_TYPES,
    STZ_TABLE_LABELS,
    STZ_TABLE_MODULES,
    STZ_TABLE_NAMINGS,
    STZ_TABLE_FUNCTIONS,
    STZ_TABLE_CODES,
    STZ_TABLE_LOADS,
    STZ_TABLE_POSITIONS,
    STZ_TABLE_INTERVALS,
    STZ_TABLE_FRAMELESS,
    STZ_TABLE_COUNT,
};

enum stz_field_type { STZ_FIELD_UNSIGNED, STZ_FIELD_SIGNED, STZ_FIELD_TIME, STZ_FIELD_ID };

/*
 * One member of a row struct. A string field is an STZ_FIELD_ID into STZ_TABLE_STRINGS. Its member
 * is a pointer, which contains the string's id while the row is being encoded or decoded.
 */
struct stz_field {
    const char *name;     /* for error messages */
    uint8_t offset, size; /* in bytes; `size` is 4 or 8 */
    uint8_t type;         /* stz_field_type */
    uint8_t table;        /* for STZ_FIELD_ID, the stz_table_kind that it refers to */
};

struct stz_schema {
    const char *row_name; /* for error messages */
    size_t row_size;      /* in bytes */
    const struct stz_field *fields;
    size_t field_count;
    bool is_interned; /* equal rows share one id; see stz_row_is_interned */
};

/* Storage that is large enough for a row of any metadata table. */
union stz_any_row {
    struct stz_source source;
    struct stz_note note;
    struct stz_value_type value_type;
    struct stz_label label;
    struct stz_module module;
    struct stz_position position;
    struct stz_code code;
    struct stz_load load;
    uint8_t bytes[64];
};

/* A context as a block stores it: the public context, and which optional data its samples have. */
struct stz_block_context {
    struct stz_context context;
    uint64_t value_mask; /* bit i is set if the samples have a value of stz_block.value_types[i] */
    uint64_t stack_word_count;
};

/* Indexed by stz_table_kind. */
extern const struct stz_schema stz_table_schemas[STZ_TABLE_COUNT];
/* For struct stz_free, struct stz_frame and struct stz_block_context. */
extern const struct stz_schema stz_free_schema, stz_frame_schema, stz_context_schema;

/*
 * Returns whether `row` of `table` shares its id with equal rows. Generated code never does,
 * because each compilation is a separate code.
 */
bool stz_row_is_interned(enum stz_table_kind table, const void *row);

/*
 * Checks the limits that apply to adding `row` to `table` as `id`, and fails with STZ_ERROR_LIMIT.
 * Labels and positions form linked lists, whose length is limited. For those tables,
 * `chain_lengths` has the list length of each id; this extends it in `pool` and records that of
 * `id`.
 */
STZ_MUST_USE struct stz_error *stz_row_check_limits(struct stz_pool *pool,
                                                    enum stz_table_kind table, const void *row,
                                                    stz_id id, stz_u32_vector *chain_lengths);

/* Returns whether `time` is in the range that a capture can store. */
static inline bool stz_time_is_valid(int64_t time)
{
    return time >= 0 && time <= STZ_MAX_TIME;
}

/* Returns the value of `field` in `row`, sign-extended if the field is signed. */
static inline uint64_t stz_field_get_value(const struct stz_field *field, const void *row)
{
    uint64_t value64;
    uint32_t value32;
    if (field->size == sizeof value64) {
        memcpy(&value64, (const char *)row + field->offset, sizeof value64);
        return value64;
    }
    memcpy(&value32, (const char *)row + field->offset, sizeof value32);
    return field->type == STZ_FIELD_SIGNED ? (uint64_t)(int32_t)value32 : value32;
}

/* Sets `field` in `row` to `value`, truncated to the field's size. */
static inline void stz_field_set_value(const struct stz_field *field, void *row, uint64_t value)
{
    if (field->size == sizeof value)
        memcpy((char *)row + field->offset, &value, sizeof value);
    else
        memcpy((char *)row + field->offset, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

/* Returns the string `field` of a `row` that contains pointers rather than string ids. */
static inline const char *stz_field_get_string(const struct stz_field *field, const void *row)
{
    const char *string;
    memcpy(&string, (const char *)row + field->offset, sizeof string);
    return string;
}

/* Returns whether `field` refers to the string table. */
static inline bool stz_field_is_string(const struct stz_field *field)
{
    return field->type == STZ_FIELD_ID && field->table == STZ_TABLE_STRINGS;
}

#endif
