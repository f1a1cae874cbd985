/* Definitions that all exporters share. */
#ifndef STZ_CONVERT_EXPORTER_H
#define STZ_CONVERT_EXPORTER_H

#include "util/vector.h"

#include <sampletrie/export.h>
#include <sampletrie/stacks.h>

/* Appended to the name of a function whose code is marked STZ_CODE_GUESSED. */
#define STZ_AMBIGUOUS_NAME_SUFFIX " (guessed)"

/*
 * Returns the name under which `symbol` is exported: its own, or a longer one in `pool`. Returns
 * NULL when out of memory.
 */
static inline const char *stz_symbol_get_exported_name(struct stz_pool *pool,
                                                       const struct stz_symbol *symbol)
{
    return symbol->guessed
               ? stz_pool_format_string(pool, "%s" STZ_AMBIGUOUS_NAME_SUFFIX, symbol->name)
               : symbol->name;
}

/* Returns the ID in `catalog` of the module that contains `location`, or 0. */
static inline stz_id stz_location_get_module(const struct stz_catalog *catalog,
                                             const struct stz_location *location)
{
    stz_id module = catalog->loads.rows[location->load].module;
    if (module || !location->code)
        return module;
    return catalog->functions.rows[catalog->codes.rows[location->code->code].function].module;
}

#endif
