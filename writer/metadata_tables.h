/*
 * The writer's metadata tables. They assign ids, intern strings and rows, and buffer the new rows
 * until those are written as a tables chunk.
 */
#ifndef STZ_WRITER_METADATA_TABLES_H
#define STZ_WRITER_METADATA_TABLES_H

#include "format/schema.h"
#include "util/map.h"
#include "writer/chunk_writer.h"

struct stz_metadata_table {
    stz_id row_count, written_row_count; /* ids run from 1 to `row_count` */
    /* The unwritten rows, with string ids. For STZ_TABLE_STRINGS, NUL-terminated strings. */
    stz_byte_vector pending_rows;
    struct stz_map interned_rows;
    stz_u32_vector interned_ids;  /* by index in `interned_rows`; a string's id is its index + 1 */
    stz_u32_vector chain_lengths; /* see stz_row_check_limits */
};

struct stz_metadata {
    struct stz_pool *pool; /* owns all its memory */
    struct stz_metadata_table tables[STZ_TABLE_COUNT];
    size_t pending_row_count; /* over all tables, including strings */
};

/* Initializes `metadata` with empty tables. `pool` must outlive it. */
void stz_metadata_init(struct stz_metadata *metadata, struct stz_pool *pool);

/*
 * Validates the fields of `row`, which `schema` describes. Fails with STZ_ERROR_ARGUMENT for an id
 * that is not in `metadata`, and with STZ_ERROR_LIMIT for an invalid time or too long a string.
 */
STZ_MUST_USE struct stz_error *stz_metadata_validate_row(const struct stz_metadata *metadata,
                                                         const struct stz_schema *schema,
                                                         const void *row);

/*
 * Adds or interns a validated `row` in the table `kind`, and stores its id in `*id`. An
 * STZ_ERROR_LIMIT leaves `metadata` unchanged; after running out of memory it is unusable.
 */
STZ_MUST_USE struct stz_error *stz_metadata_add_row(struct stz_metadata *metadata,
                                                    enum stz_table_kind kind, const void *row,
                                                    stz_id *id);

/* Returns whether the pending rows of `metadata` must be written before another is added. */
bool stz_metadata_needs_flush(const struct stz_metadata *metadata);

/*
 * Writes the pending rows of `metadata`, if any, to `chunk_writer` as one chunk at zstd `level`.
 * Fails like stz_chunk_writer_write_message.
 */
STZ_MUST_USE struct stz_error *stz_metadata_flush_rows(struct stz_metadata *metadata,
                                                       struct stz_chunk_writer *chunk_writer,
                                                       int level);

/*
 * Returns the STZ_ERROR_ARGUMENT for `id`, the value of `row_name`.`field_name`, when only ids up
 * to `max_id` exist.
 */
STZ_RETURNS_ERROR stz_error_from_unknown_id(const char *row_name, const char *field_name,
                                            uint64_t id, stz_id max_id) __attribute__((cold));

/* Returns the STZ_ERROR_LIMIT for a `time`, named by `description`, that is out of range. */
STZ_RETURNS_ERROR stz_error_from_invalid_time(const char *description, int64_t time)
    __attribute__((cold));

#endif
