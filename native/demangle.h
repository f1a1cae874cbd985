/* Validates and demangles the symbol names that compilers emit. */
#ifndef STZ_NATIVE_DEMANGLE_H
#define STZ_NATIVE_DEMANGLE_H

#include "util/pool.h"

#include <sampletrie/limits.h>

/* Returns `name`, or "" if it is NULL or has STZ_MAX_SYMBOL_LENGTH bytes or more. */
const char *stz_name_validate_length(const char *name);

/*
 * Removes the symbol version from `raw_name`, and demangles it if it is a C++ or Rust name. Returns
 * `raw_name` itself if nothing changes, otherwise a string in `pool`, or NULL when out of memory. A
 * name that would demangle to STZ_MAX_SYMBOL_LENGTH bytes or more stays mangled.
 */
const char *stz_name_demangle_symbol(struct stz_pool *pool, const char *raw_name);

/* Returns whether `raw_name` contains a hash from rustc, which differs between builds. */
bool stz_name_has_rust_hash(const char *raw_name);

#endif
