/*
 * Finds and loads the source map of each script of a profile.
 *
 * A profile is untrusted, so a path in it selects only JavaScript files and their maps. Nothing is
 * fetched, and no warning quotes a file that the user did not name.
 */
#ifndef STZ_CONVERT_V8_SCRIPT_MAPS_H
#define STZ_CONVERT_V8_SCRIPT_MAPS_H

#include "convert/importer.h"
#include "convert/v8/profile.h"
#include "convert/v8/source_map.h"

/* A zeroed struct has no maps. */
struct stz_script_maps {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_source_map) maps; /* their sources are resolved to paths if possible */
    stz_u32_vector map_numbers; /* by the string id of a URL: an index into `maps` plus 1, or 0 */
};

/*
 * Loads into `maps` those for the scripts of `tables`: from the source map paths in the options of
 * `job`, or else from beside each script. Adds a warning for `source` about each unusable map.
 * Fails if a file in the options cannot be read or is invalid, or with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_script_maps_load(struct stz_script_maps *maps,
                                                    struct stz_import_job *job, stz_id source,
                                                    const struct stz_v8_tables *tables);

/* Frees the memory of `maps`. */
void stz_script_maps_deinit(struct stz_script_maps *maps);

/* Returns the map in `maps` for the string id `url`, or NULL if there is none. */
static inline const struct stz_source_map *stz_script_maps_find(const struct stz_script_maps *maps,
                                                                uint32_t url)
{
    uint32_t number = url < maps->map_numbers.count ? maps->map_numbers.items[url] : 0;
    return number ? &maps->maps.items[number - 1] : NULL;
}

#endif
