/* An id map is a sorted list of ranges, so a gap in the stored ids costs no memory. */
#include "reader/id_map.h"

struct stz_error *stz_id_map_reserve_range(struct stz_pool *pool, struct stz_id_map *map,
                                           const char *row_name, stz_id first_stored_id,
                                           size_t count)
{
    struct stz_id_range last_range =
        map->ranges.count ? STZ_LAST(&map->ranges) : (struct stz_id_range){1, 0};
    uint64_t next_id =
        last_range.first_stored_id + (map->catalog_ids.count - last_range.start_index);
    if (first_stored_id < next_id)
        return STZ_MALFORMED("first_id of the %s rows is %u, expected at least %" PRIu64, row_name,
                             first_stored_id, next_id);
    size_t last_stored_id = first_stored_id + count - 1;
    if (last_stored_id > STZ_MAX_ID)
        return STZ_MALFORMED("last id of the %s rows is %zu, expected at most %d", row_name,
                             last_stored_id, STZ_MAX_ID);
    if (first_stored_id > next_id || !map->ranges.count)
        STZ_TRY(STZ_PUSH(pool, &map->ranges, {first_stored_id, (uint32_t)map->catalog_ids.count}));
    return STZ_RESERVE(pool, &map->catalog_ids, map->catalog_ids.count + count);
}

/* Returns 0 if `stored_id` is in no range. */
static stz_id find_catalog_id(const struct stz_id_map *map, stz_id stored_id)
{
    const struct stz_id_range *ranges = map->ranges.items;
    size_t next_range = STZ_SEARCH(i, 0, map->ranges.count, ranges[i].first_stored_id <= stored_id);
    if (!next_range)
        return 0;
    const struct stz_id_range *range = &ranges[next_range - 1];
    size_t end_index =
        next_range < map->ranges.count ? ranges[next_range].start_index : map->catalog_ids.count;
    size_t index = (size_t)range->start_index + (stored_id - range->first_stored_id);
    return index < end_index ? map->catalog_ids.items[index] : 0;
}

stz_id stz_capture_find_placeholder(const struct stz_input_capture *capture, stz_id stored_id)
{
    uint32_t index = STZ_FIND(&capture->lost_processes, &stored_id);
    return index == STZ_NO_INDEX ? 0 : capture->placeholder_ids.items[index];
}

struct stz_error *stz_capture_translate_id_slow(const struct stz_input_capture *capture,
                                                enum stz_table_kind table, stz_id *id)
{
    stz_id stored_id = *id;
    *id = find_catalog_id(&capture->id_maps[table], stored_id);
    if (!*id && table == STZ_TABLE_PROCESSES)
        *id = stz_capture_find_placeholder(capture, stored_id);
    if (*id || capture->may_have_lost_rows)
        return NULL;
    return STZ_MALFORMED("%s id is %u, expected 0 or the id of an earlier row",
                         stz_table_schemas[table].row_name, stored_id);
}
