/* Decodes a chunk's events and constants by their declared types. */
#ifndef STZ_CONVERT_JFR_RECORDS_H
#define STZ_CONVERT_JFR_RECORDS_H

#include "convert/jfr/chunk.h"

/* A decoded event or constant. */
struct stz_jfr_record {
    const struct stz_jfr_type *type;
    /*
     * By role: the value of an integer, a byte or a reference, the position in the chunk of any
     * other field, or 0 if the type has no such field.
     */
    uint64_t values[STZ_JFR_ROLE_COUNT];
};

/* The target of a reference. Its pointers are valid until the next chunk is loaded. */
struct stz_jfr_constant {
    const struct stz_jfr_type *type; /* NULL if the reference is null or undefined */
    size_t position;                 /* in the chunk */
    struct stz_jfr_results *results; /* initially zeroed */
};

/*
 * Consumes a value of the struct `type` from `cursor`, and stores it in `*record`. Fails if it is
 * truncated, invalid or nested too deeply.
 */
STZ_MUST_USE struct stz_error *stz_jfr_record_read(struct stz_cursor *cursor,
                                                   const struct stz_jfr_type *type,
                                                   struct stz_jfr_record *record);

/*
 * Fills the constant pools of `chunk` from its checkpoints. Fails like stz_jfr_record_read, if a
 * pool's type is not declared, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_jfr_chunk_index_constants(struct stz_jfr_chunk *chunk);

/* Returns the constant of `type` that has `key`. */
static inline struct stz_jfr_constant stz_jfr_type_find_constant(const struct stz_jfr_type *type,
                                                                 uint64_t key)
{
    const struct stz_jfr_constant_pool *pool = &type->constants;
    uint32_t index = STZ_FIND(&pool->keys, &key);
    if (index == STZ_NO_INDEX)
        return (struct stz_jfr_constant){0};
    return (struct stz_jfr_constant){type, pool->positions.items[index],
                                     &pool->results.items[index]};
}

/* Returns the struct that the field with `role` of `record` refers to. */
static inline struct stz_jfr_constant
stz_jfr_record_find_constant(const struct stz_jfr_record *record, enum stz_jfr_field_role role)
{
    const struct stz_jfr_field *field = record->type->fields_by_role[role];
    if (!field || !field->is_reference || !stz_jfr_type_is_struct(field->type))
        return (struct stz_jfr_constant){0};
    return stz_jfr_type_find_constant(field->type, record->values[role]);
}

/*
 * Prefetches what stz_jfr_record_find_constant reads for `role` of `record`. Call it first with
 * `is_slot_loaded` false, and some time later with true.
 */
static inline void stz_jfr_record_prefetch_constant(const struct stz_jfr_record *record,
                                                    enum stz_jfr_field_role role,
                                                    bool is_slot_loaded)
{
    const struct stz_jfr_field *field = record->type->fields_by_role[role];
    if (!field)
        return;
    const struct stz_jfr_constant_pool *pool = &field->type->constants;
    if (!is_slot_loaded) {
        STZ_PREFETCH_SLOT(&pool->keys, &record->values[role]);
        return;
    }
    uint32_t index = STZ_FIND(&pool->keys, &record->values[role]);
    if (index != STZ_NO_INDEX) {
        __builtin_prefetch(&pool->results.items[index]);
        __builtin_prefetch(&pool->positions.items[index]);
    }
}

/* Decodes the defined struct `constant` of `chunk`. Fails like stz_jfr_record_read. */
static inline STZ_MUST_USE struct stz_error *
stz_jfr_constant_read_record(const struct stz_jfr_chunk *chunk, struct stz_jfr_constant constant,
                             struct stz_jfr_record *record)
{
    struct stz_cursor cursor = stz_jfr_chunk_get_cursor(chunk, constant.position);
    return stz_jfr_record_read(&cursor, constant.type, record);
}

/* Decodes strings into a buffer that it reuses. */
struct stz_jfr_text_reader {
    struct stz_pool pool;
    stz_jfr_text text;   /* NUL-terminated after a read */
    uint64_t total_size; /* of the strings read from the current chunk */
    bool has_undefined;  /* a read met an undefined reference; only the caller clears it */
};

/*
 * Appends to `reader->text` the string in the field with `role` of `record`, a record of `chunk`.
 * A constant such as a symbol, a class or a thread state stands for its name. Appends nothing if
 * the field is absent, null or undefined. Fails like stz_jfr_append_string and stz_jfr_record_read,
 * or if `total_size` exceeds STZ_MAX_JFR_TEXT.
 */
STZ_MUST_USE struct stz_error *stz_jfr_text_reader_append_field(struct stz_jfr_text_reader *reader,
                                                                const struct stz_jfr_chunk *chunk,
                                                                const struct stz_jfr_record *record,
                                                                enum stz_jfr_field_role role);

/* Like stz_jfr_text_reader_append_field, but replaces the text of `reader`. */
static inline STZ_MUST_USE struct stz_error *
stz_jfr_text_reader_read_field(struct stz_jfr_text_reader *reader,
                               const struct stz_jfr_chunk *chunk,
                               const struct stz_jfr_record *record, enum stz_jfr_field_role role)
{
    reader->text.count = 0;
    return stz_jfr_text_reader_append_field(reader, chunk, record, role);
}

#endif
