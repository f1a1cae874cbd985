/*
 * The reader's data structures. An input can contain several concatenated captures, and a reader
 * can have several inputs. Each capture has its own ids and times, which the reader translates to
 * those of one merged catalog.
 *
 * Once the reader is open, only the damage records change, through stz_reader_handle_chunk_error.
 */
#ifndef STZ_READER_READER_INTERNAL_H
#define STZ_READER_READER_INTERNAL_H

#include "format/framing.h"
#include "format/schema.h"
#include "util/map.h"
#include "util/sort.h"

#include <sampletrie/reader.h>

/* A range of consecutive stored ids. It ends where the next range starts in `catalog_ids`. */
struct stz_id_range {
    stz_id first_stored_id;
    uint32_t start_index; /* in stz_id_map.catalog_ids */
};

/* Maps the ids stored in one table of one capture to catalog ids. */
struct stz_id_map {
    STZ_VECTOR(struct stz_id_range) ranges; /* ascending; a lost chunk leaves a gap between two */
    stz_u32_vector catalog_ids;             /* one per stored row, in file order */
    stz_id max_identity_id; /* ids up to this map to themselves; all do in one intact capture */
};

/* One of the captures that the reader merges. */
struct stz_input_capture {
    const struct stz_input *input;
    struct stz_id_map id_maps[STZ_TABLE_COUNT];
    /* A chunk is missing or a tables chunk is damaged, so an unknown id is lost, not invalid. */
    bool may_have_lost_rows;
    struct stz_map lost_processes;  /* the stored ids of lost processes that rows refer to */
    stz_u32_vector placeholder_ids; /* by index in `lost_processes`: a catalog id */
    int64_t time_origin; /* the minimum among the captures on its clock, before shifting */
    int64_t time_shift;  /* nanoseconds to add to a stored time to get a catalog time */
};

struct stz_chunk {
    struct stz_chunk_header header; /* with stored times; see stz_reader_get_aligned_header */
    uint64_t input_offset;          /* of the header, in bytes */
    uint32_t capture_index;         /* in stz_reader.captures */
    bool damaged;                   /* it has been reported as damage, and must be skipped */
};

/* The storage of one catalog table. */
struct stz_reader_table {
    stz_byte_vector rows; /* structs, starting with the placeholder row 0 */
    size_t row_count;     /* excluding row 0 */
    /* With several captures: the rows or strings that another capture may repeat. */
    struct stz_map interned_keys;
    stz_u32_vector interned_ids;  /* by index in `interned_keys` */
    stz_u32_vector chain_lengths; /* see stz_row_check_limits */
};

struct stz_reader {
    struct stz_pool pool; /* owns the reader and everything in it */
    bool verify;          /* from stz_reader_options */
    STZ_VECTOR(struct stz_input) inputs;
    STZ_VECTOR(struct stz_input_capture) captures;
    STZ_VECTOR(struct stz_chunk) chunks; /* grouped by capture, in file order */
    STZ_VECTOR(struct stz_damage) damage;
    struct stz_loss loss;
    uint64_t intact_sample_count; /* in the blocks not known to be damaged; 0 while opening */

    struct stz_reader_table tables[STZ_TABLE_COUNT];
    struct stz_catalog catalog; /* the public view of `tables` */

    struct stz_map name_keys; /* the distinct (kind, scope, number) of the names */
    /* Per name: its index in `name_keys`, and its id. Sorted by that index and then by time. */
    stz_sort_entry_vector sorted_names;
    bool has_timed_names; /* some process, thread or isolate name takes effect after time 0 */
};

/* Returns the catalog row `id` of `table`. Appending to the table invalidates the pointer. */
static inline void *stz_reader_get_row(const struct stz_reader *reader, enum stz_table_kind table,
                                       size_t id)
{
    return reader->tables[table].rows.items + id * stz_table_schemas[table].row_size;
}

/* Returns the capture that `chunk` belongs to. */
static inline struct stz_input_capture *stz_reader_get_capture(const struct stz_reader *reader,
                                                               const struct stz_chunk *chunk)
{
    return &reader->captures.items[chunk->capture_index];
}

/* ---- chunk_index.c ---- */

/*
 * Appends the captures and chunks of `input` to `reader`, and records damage to its framing. Fails
 * with STZ_ERROR_UNSUPPORTED if `input` is not a supported capture, with STZ_ERROR_LIMIT, or with
 * the input's read error.
 */
STZ_MUST_USE struct stz_error *stz_reader_index_chunks(struct stz_reader *reader,
                                                       const struct stz_input *input);

/* ---- clock_alignment.c ---- */

/*
 * Computes the time shift of each capture of `reader`, applies it to the loaded tables, and sets
 * the catalog's times and counts. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_reader_align_captures(struct stz_reader *reader);
/* Returns the header of `chunk`, with `first_time` and `last_time` converted to catalog times. */
struct stz_chunk_header stz_reader_get_aligned_header(const struct stz_reader *reader,
                                                      const struct stz_chunk *chunk);

/* ---- name_index.c ---- */

/* Builds the name index of `reader` from its aligned catalog. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_reader_index_names(struct stz_reader *reader);
/*
 * Like stz_reader_find_name, but `process` must be in range. If the result changes after `time`,
 * lowers `*valid_until` to the last time before that change.
 */
const struct stz_name *stz_reader_find_name_with_expiry(const struct stz_reader *reader,
                                                        enum stz_name_kind kind, stz_id process,
                                                        uint64_t number, int64_t time,
                                                        int64_t *valid_until);

/* ---- damage.c ---- */

/* Returns the STZ_ERROR_MALFORMED for a reader that `damage` leaves without a sample. */
STZ_MUST_USE struct stz_error *stz_error_from_total_loss(const struct stz_damage *damage);

/* Adds the losses that the catalog's notes record to `reader->loss`. */
void stz_reader_count_noted_losses(struct stz_reader *reader);

/* Appends `damage` to the list of `reader`, copying `damage.what`. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_reader_add_damage(struct stz_reader *reader,
                                                     struct stz_damage damage);

/*
 * Takes ownership of `error`, the result of loading `chunk`, which may be NULL. Records an
 * STZ_ERROR_MALFORMED as damage, sets `chunk->damaged` and returns NULL, unless no sample would be
 * left. Returns any other error with the input's name and the chunk's offset added. Not
 * thread-safe.
 */
STZ_MUST_USE struct stz_error *stz_reader_handle_chunk_error(struct stz_reader *reader,
                                                             struct stz_chunk *chunk,
                                                             struct stz_error *error);

#endif
