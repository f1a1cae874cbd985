/* Decodes the fields of OTLP messages, and indexes the dictionary that they refer to. */
#ifndef STZ_CONVERT_OTLP_DICTIONARY_H
#define STZ_CONVERT_OTLP_DICTIONARY_H

#include "convert/otlp/fields.h"
#include "convert/protobuf/wire.h"

#include <sampletrie/model.h>

#define STZ_OTLP_FIELD_END 9 /* the importer reads no field from this number on */

/* The last occurrence of each field of a message, by number. Absent ones are zeroed. */
struct stz_otlp_fields {
    uint64_t numbers[STZ_OTLP_FIELD_END];
    struct stz_cursor contents[STZ_OTLP_FIELD_END]; /* of the length-delimited ones */
    uint32_t number_mask, content_mask;             /* bit n is set if field n is present */
};

/* Decodes `message` into `*fields`. Fails if it is invalid, after decoding the earlier fields. */
STZ_MUST_USE struct stz_error *stz_otlp_fields_read(struct stz_cursor message,
                                                    struct stz_otlp_fields *fields);

/*
 * Advances `message` past its next length-delimited field with `number`, and stores that field's
 * `*content`. Returns false at the end of `message`, or at an invalid field.
 */
bool stz_otlp_message_find_next(struct stz_cursor *message, uint32_t number,
                                struct stz_cursor *content);

/* Like stz_otlp_message_find_next, but also finds the start of a field that is truncated. */
bool stz_otlp_message_find_partial(struct stz_cursor *message, uint32_t number,
                                   struct stz_cursor *content);

/*
 * Replaces `values`, a vector in `pool`, with the repeated varint field `number` of `message`.
 * Fails like stz_wire_append_varints, with `limit_name` and `max_count`.
 */
STZ_MUST_USE struct stz_error *
stz_otlp_message_read_varints(struct stz_cursor message, uint32_t number, struct stz_pool *pool,
                              const char *limit_name, size_t max_count, stz_u64_vector *values);

struct stz_otlp_entry {
    uint32_t start, end; /* positions in the dictionary's cursor */
    uint32_t result;     /* for the importer to cache its conversion; initially 0 */
};

/* A zeroed one is empty. Every function that reads it fails on an index that is out of range. */
struct stz_otlp_dictionary {
    struct stz_pool pool;
    struct stz_cursor content;
    STZ_VECTOR(struct stz_otlp_entry) tables[STZ_OTLP_TABLE_END];
    const char **strings;                /* by index; NULL until it is used */
    STZ_VECTOR(struct stz_label) labels; /* of the attributes that have been used */
};

/* Indexes the borrowed `content` in the empty `dictionary`. Fails if it is invalid or too large. */
STZ_MUST_USE struct stz_error *stz_otlp_dictionary_init(struct stz_otlp_dictionary *dictionary,
                                                        struct stz_cursor content);

/* Frees the memory of `dictionary`. */
void stz_otlp_dictionary_deinit(struct stz_otlp_dictionary *dictionary);

/* Stores in `*entry` the entry at `index` in `table` of `dictionary`, which owns it. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_get_entry(const struct stz_otlp_dictionary *dictionary,
                              enum stz_otlp_table table, uint64_t index,
                              struct stz_otlp_entry **entry);

/* Returns the bytes of `entry`, an entry of `dictionary`. */
static inline struct stz_cursor
stz_otlp_dictionary_get_content(const struct stz_otlp_dictionary *dictionary,
                                const struct stz_otlp_entry *entry)
{
    return (struct stz_cursor){dictionary->content.bytes, entry->end, entry->start,
                               dictionary->content.origin};
}

/* Decodes the entry at `index` in `table` of `dictionary` into `*fields`. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_read_entry(const struct stz_otlp_dictionary *dictionary,
                               enum stz_otlp_table table, uint64_t index,
                               struct stz_otlp_fields *fields);

/* Stores in `*string` the string at `index` in `dictionary`, which owns it. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_get_string(struct stz_otlp_dictionary *dictionary, uint64_t index,
                               const char **string);

/*
 * Stores in `*label` the attribute at `index` in `dictionary`, which owns its strings. The key is
 * empty if the value is neither a nonempty string, a boolean nor a number.
 */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_get_attribute(struct stz_otlp_dictionary *dictionary, uint64_t index,
                                  struct stz_label *label);

/* Like stz_otlp_dictionary_get_attribute, for `pair`, an attribute of a resource or scope. */
STZ_MUST_USE struct stz_error *stz_otlp_dictionary_read_pair(struct stz_otlp_dictionary *dictionary,
                                                             struct stz_cursor pair,
                                                             struct stz_label *label);

#endif
