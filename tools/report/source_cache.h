/* Finds the source files that a capture refers to, and reads those that source_policy.h allows. */
#ifndef STZ_TOOLS_REPORT_SOURCE_CACHE_H
#define STZ_TOOLS_REPORT_SOURCE_CACHE_H

#include "tools/report/source_policy.h"
#include "util/map.h"
#include "util/vector.h"

#include <sampletrie/profile.h>

struct stz_source_file {
    const char *path;               /* where the file was found; NULL if it was not read */
    STZ_VECTOR(const char *) lines; /* without line terminators */
    const char *rejection;          /* names a file that exists and why it was not read; or NULL */
};

/* Each recorded path is searched for once, and each file is read once. The fields are private. */
struct stz_source_cache {
    struct stz_pool *pool;
    struct stz_choice directories;
    struct stz_source_policy policy;
    struct stz_map recorded_paths, real_paths;
    STZ_VECTOR(struct stz_source_file) results;  /* by index in `recorded_paths` */
    STZ_VECTOR(struct stz_source_file) contents; /* by index in `real_paths` */
};

/*
 * Initializes `cache` to search `directories`, which must outlive it, and to allocate in `pool`.
 * Fails only if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_source_cache_init(struct stz_source_cache *cache,
                                                     struct stz_pool *pool,
                                                     struct stz_choice directories);

/*
 * Looks for each suffix of `recorded_path` in the search directories, longest first, and then for
 * the path itself. Stores the result in `*file`, whose contents the pool owns. A missing file is
 * not an error; fails only if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_source_cache_find_file(struct stz_source_cache *cache,
                                                          const char *recorded_path,
                                                          struct stz_source_file *file);

/* Returns line `line_number` of `file`, counting from 1, or NULL if there is no such line. */
const char *stz_source_file_get_line(const struct stz_source_file *file, uint32_t line_number);

#endif
