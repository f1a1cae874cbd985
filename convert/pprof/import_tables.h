/*
 * The first pass over a pprof file, which reads everything but the samples. The samples are most of
 * the file and may precede the tables that they refer to. So this pass only counts them, and
 * import_samples.h reads them from the rewound stream.
 */
#ifndef STZ_CONVERT_PPROF_IMPORT_TABLES_H
#define STZ_CONVERT_PPROF_IMPORT_TABLES_H

#include "convert/pprof/fields.h"
#include "convert/pprof/pprof.h"
#include "convert/protobuf/wire.h"
#include "util/map.h"

/* The effect of the file's drop_frames on a stack that contains a location. */
enum stz_pprof_drop_action {
    STZ_PPROF_DROP_NOTHING,
    STZ_PPROF_DROP_CALLEES,
    STZ_PPROF_DROP_SELF_AND_CALLEES,
};

/* A row of the location table. */
struct stz_pprof_location_row {
    struct stz_pprof_location fields;
    /* A range of the tables' `lines`, innermost first. Empty for an unsymbolized location. */
    uint32_t first_line_index, line_count;
    enum stz_pprof_drop_action drop_action;
};

/* Maps the ids of a table to row indices. Ids almost always count from 1, and need no hashing. */
struct stz_pprof_id_map {
    uint32_t sequential_count;    /* the first rows, whose ids are 1, 2, 3 and so on */
    struct stz_map remaining_ids; /* the ids of the other rows, in row order */
};

/* Zeroed tables are empty. */
struct stz_pprof_tables {
    struct stz_pool pool;
    uint64_t parsed_size; /* of the complete top-level fields, in bytes */
    bool is_truncated;    /* if so, ids and string indices may refer to missing rows */
    size_t sample_count;

    uint64_t scalars[STZ_PPROF_FIELD_END]; /* the single-varint fields, by field number */
    struct stz_pprof_value_type period_type;
    STZ_VECTOR(struct stz_pprof_value_type) sample_types;
    STZ_VECTOR(const char *) strings;
    stz_u64_vector comment_indices; /* into `strings` */

    struct stz_pprof_id_map mapping_ids, function_ids, location_ids;
    STZ_VECTOR(struct stz_pprof_mapping) mappings;
    STZ_VECTOR(struct stz_pprof_function) functions;
    /* If `is_truncated`, an extra last row is the placeholder for all missing locations. */
    STZ_VECTOR(struct stz_pprof_location_row) locations;
    STZ_VECTOR(struct stz_pprof_line) lines;
};

/*
 * Reads the stream of `job` into the empty `tables`, and retains its bytes for the second pass.
 * Fails if the file is malformed or exceeds a limit. Truncation after the first sample is not an
 * error: it is reported to `job` as damage, and references are then not validated.
 */
STZ_MUST_USE struct stz_error *stz_pprof_tables_read_stream(struct stz_pprof_tables *tables,
                                                            struct stz_import_job *job);

/* Frees the memory of `tables`. */
void stz_pprof_tables_deinit(struct stz_pprof_tables *tables);

/*
 * Decodes `field` into `message`, one of the flat message structs of fields.h, which has `size`
 * bytes. Absent fields become 0, and additional fields are skipped. Fails if `field` is malformed.
 */
STZ_MUST_USE struct stz_error *stz_pprof_decode_flat_message(const struct stz_wire_field *field,
                                                             void *message, size_t size);

/* Fails if `index` is outside the string table of `tables`, unless the file is truncated. */
STZ_MUST_USE struct stz_error *
stz_pprof_tables_check_string_index(const struct stz_pprof_tables *tables, uint64_t index);

/* Returns the string at `index`, owned by `tables`, or "" if there is none. */
static inline const char *stz_pprof_tables_get_string(const struct stz_pprof_tables *tables,
                                                      uint64_t index)
{
    return index < tables->strings.count ? tables->strings.items[index] : "";
}

/* Returns the index of the row with `id` in `ids`, or STZ_NO_INDEX. */
static inline uint32_t stz_pprof_id_map_find_row(const struct stz_pprof_id_map *ids, uint64_t id)
{
    if (id - 1 < ids->sequential_count)
        return (uint32_t)(id - 1);
    uint32_t index = STZ_FIND(&ids->remaining_ids, &id);
    return index == STZ_NO_INDEX ? STZ_NO_INDEX : ids->sequential_count + index;
}

/* Returns the function of `line`, or a zeroed one if `tables` does not contain it. */
static inline struct stz_pprof_function
stz_pprof_tables_get_function(const struct stz_pprof_tables *tables,
                              const struct stz_pprof_line *line)
{
    uint32_t row = stz_pprof_id_map_find_row(&tables->function_ids, line->function_id);
    return row == STZ_NO_INDEX ? (struct stz_pprof_function){0} : tables->functions.items[row];
}

#endif
