/*
 * Converts between an array of structs and a message that has a Rows field followed by one Column
 * per struct field, as a stz_schema describes. At this level a string field contains the string's
 * id, not a pointer.
 */
#ifndef STZ_FORMAT_ROW_CODEC_H
#define STZ_FORMAT_ROW_CODEC_H

#include "format/chunk_codec.h"
#include "format/schema.h"

/* A borrowed array of `count` structs of the type that `schema` describes. */
struct stz_row_array {
    const struct stz_schema *schema;
    void *items;
    size_t count;
};

/*
 * Encodes `rows`, whose ids start at `first_id`, as a message of `type` in `encoder->message_pool`.
 * Stores it in the pointer at `message_address`, which is left unchanged if `rows` is empty. Fails
 * if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_rows_encode(struct stz_chunk_encoder *encoder,
                                               struct stz_row_array rows, stz_id first_id,
                                               const ProtobufCMessageDescriptor *type,
                                               void *message_address);

/*
 * Stores the id range of `message` in `*first_id` and `*row_count`. A NULL `message` has no rows.
 * Fails with STZ_ERROR_LIMIT above STZ_MAX_CHUNK_ROWS.
 */
STZ_MUST_USE struct stz_error *stz_rows_read_range(const void *message, stz_id *first_id,
                                                   size_t *row_count);

/*
 * Decodes `message` into `rows`, which must be zeroed and have the count from stz_rows_read_range.
 * Fails with STZ_ERROR_MALFORMED if a column is invalid or a value does not fit its field, or with
 * STZ_ERROR_LIMIT. It does not check that ids refer to existing rows.
 */
STZ_MUST_USE struct stz_error *stz_rows_decode(struct stz_chunk_decoder *decoder,
                                               const void *message, struct stz_row_array rows);

#endif
