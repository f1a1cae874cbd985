/* Records and looks up the catalog id of each id that is stored in a capture. */
#ifndef STZ_READER_ID_MAP_H
#define STZ_READER_ID_MAP_H

#include "reader/reader_internal.h"

/*
 * Prepares `map`, which grows in `pool`, for `count` (at least 1) consecutive stored ids from
 * `first_stored_id`. Fails with STZ_ERROR_MALFORMED, naming `row_name`, unless they are above all
 * earlier ones and at most STZ_MAX_ID.
 */
STZ_MUST_USE struct stz_error *stz_id_map_reserve_range(struct stz_pool *pool,
                                                        struct stz_id_map *map,
                                                        const char *row_name,
                                                        stz_id first_stored_id, size_t count);

/* Maps `stored_id`, the next id of the reserved range, to `catalog_id`. */
static inline void stz_id_map_append_id(struct stz_id_map *map, stz_id stored_id, stz_id catalog_id)
{
    map->catalog_ids.items[map->catalog_ids.count++] = catalog_id;
    map->max_identity_id += stored_id == map->max_identity_id + 1 && catalog_id == stored_id;
}

/* Returns the catalog id of the placeholder for the lost process `stored_id`, or 0 if none. */
stz_id stz_capture_find_placeholder(const struct stz_input_capture *capture, stz_id stored_id);

/* The slow path of stz_capture_translate_id, with the same contract for an `*id` other than 0. */
STZ_MUST_USE struct stz_error *
stz_capture_translate_id_slow(const struct stz_input_capture *capture, enum stz_table_kind table,
                              stz_id *id);

/*
 * Replaces `*id`, a stored id of `table` in `capture`, with the catalog id. A lost row becomes 0,
 * or its placeholder if it has one. An unknown id in a capture that lost no rows is an
 * STZ_ERROR_MALFORMED.
 */
static inline STZ_MUST_USE struct stz_error *
stz_capture_translate_id(const struct stz_input_capture *capture, enum stz_table_kind table,
                         stz_id *id)
{
    if (*id <= capture->id_maps[table].max_identity_id)
        return NULL;
    return stz_capture_translate_id_slow(capture, table, id);
}

#endif
