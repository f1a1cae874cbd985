/* Converts the URLs of scripts to file paths. */
#ifndef STZ_CONVERT_URL_H
#define STZ_CONVERT_URL_H

#include "util/pool.h"

/*
 * Returns the path of a local file URL, allocated in `pool`, or any other `url` unchanged. Returns
 * NULL when out of memory.
 */
const char *stz_url_convert_to_path(struct stz_pool *pool, const char *url);

/*
 * Like stz_url_convert_to_path, but also converts a `url` without a scheme, relative to the file at
 * the absolute `base_path`. Does not access the file system.
 */
const char *stz_url_resolve(struct stz_pool *pool, const char *base_path, const char *url);

#endif
