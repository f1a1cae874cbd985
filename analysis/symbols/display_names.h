/*
 * Gives every distinct function and module a unique display name, by qualifying duplicate names:
 * "parse" becomes "parse (lexer.c:12)". The names depend only on the catalog, so they are the same
 * for every query.
 */
#ifndef STZ_ANALYSIS_SYMBOLS_DISPLAY_NAMES_H
#define STZ_ANALYSIS_SYMBOLS_DISPLAY_NAMES_H

#include "util/pool.h"

#include <sampletrie/reader.h>

#define STZ_UNKNOWN_NAME "[unknown]"

/* Rows with equal display names are the same function or module, from different captures. */
struct stz_display_name {
    const char *text;
    /*
     * Equal exactly for equal texts. It is less than the number of modules, or less than the number
     * of functions plus the number of codes.
     */
    size_t index;
};

/* Each array is indexed by catalog ID. */
struct stz_display_names {
    struct stz_display_name *modules;
    struct stz_display_name *functions;
    /* For a named code without a function, which acts as a function. Otherwise `text` is NULL. */
    struct stz_display_name *codes;
};

/*
 * Computes `names` for `catalog`. They are allocated in `pool` or point into the catalog. Fails
 * when out of memory, or if long duplicate names exceed STZ_MAX_LONG_NAMESAKES bytes.
 */
STZ_MUST_USE struct stz_error *stz_display_names_init(struct stz_display_names *names,
                                                      struct stz_pool *pool,
                                                      const struct stz_catalog *catalog);

#endif
