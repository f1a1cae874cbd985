/* Parses the text with which the Gecko format names a frame. */
#ifndef STZ_CONVERT_FIREFOX_LOCATION_H
#define STZ_CONVERT_FIREFOX_LOCATION_H

#include "util/pool.h"

#include <sampletrie/model.h>

struct stz_gecko_location {
    struct stz_function function; /* its name, and for a script its URL, line and column */
    const char *library;          /* NULL unless the text names one */
};

/* Returns whether all of `text` is a hexadecimal number after "0x", and sets `*address` if so. */
bool stz_gecko_parse_address(const char *text, uint64_t *address);

/*
 * Splits `text` of the form `name (url:line:column)`, `url:line:column` or `name (in library)` into
 * `*location`, whose strings are in `pool`. The column is optional. Any other text is a name. Fails
 * when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_gecko_parse_location(struct stz_pool *pool, const char *text,
                                                        struct stz_gecko_location *location);

#endif
