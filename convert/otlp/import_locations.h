/*
 * Converts the stacks of a dictionary to synthetic addresses. All processes share a dictionary, so
 * a location has one address in all of them, and each process loads only the ranges that it uses.
 * A range is either a code, in which an offset is the ID of a position, or the file of a module.
 */
#ifndef STZ_CONVERT_OTLP_IMPORT_LOCATIONS_H
#define STZ_CONVERT_OTLP_IMPORT_LOCATIONS_H

#include "convert/otlp/dictionary.h"
#include "util/map.h"

#include <sampletrie/writer.h>

/* The user sets `writer`, and zeroes the other fields. It serves all messages of a file. */
struct stz_otlp_location_importer {
    struct stz_writer *writer;
    struct stz_pool pool;
    struct stz_map range_keys;             /* a function, or 0, and a module */
    stz_u32_vector code_ids;               /* by range */
    stz_u32_vector last_users;             /* by range: the process that used it last */
    struct stz_map loads;                  /* a process and a range */
    struct stz_map address_set;            /* the addresses of all converted locations */
    STZ_VECTOR(struct stz_position) lines; /* of the location being converted */
    stz_u64_vector attribute_indices;      /* of its mapping */
    stz_u64_vector stack;                  /* the latest result, leaf first */
};

/* Frees the memory of `importer`. */
void stz_otlp_location_importer_deinit(struct stz_otlp_location_importer *importer);

/*
 * Sets `importer->stack` to the addresses of the stack at `index` in `dictionary`, and loads them
 * in `process`. Fails on an invalid entry, with the writer's error, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_otlp_location_importer_convert_stack(struct stz_otlp_location_importer *importer,
                                         struct stz_otlp_dictionary *dictionary, uint64_t index,
                                         stz_id process);

#endif
