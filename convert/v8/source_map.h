/* Decodes a source map (ECMA-426), and looks up the original positions of generated code. */
#ifndef STZ_CONVERT_V8_SOURCE_MAP_H
#define STZ_CONVERT_V8_SOURCE_MAP_H

#include "convert/io/stream.h"
#include "util/map.h"

/* The start of a range of generated code. Lines and columns count from 0. */
struct stz_source_map_segment {
    uint32_t generated_line, generated_column;
    uint32_t source; /* an index into `sources`, or STZ_NO_INDEX if the code has no original */
    uint32_t line, column;
    uint32_t name; /* an index into `names`, or STZ_NO_INDEX */
    /* Set in the first segment of a generated line if that has code of several original lines. */
    bool has_mixed_line;
};

typedef STZ_VECTOR(const char *) stz_source_map_strings;

/* A zeroed struct is empty. */
struct stz_source_map {
    struct stz_pool pool;
    const char *generated_file;     /* a URL, or NULL */
    stz_source_map_strings sources; /* URLs, with "sourceRoot"; "" if unknown */
    stz_source_map_strings names;
    STZ_VECTOR(struct stz_source_map_segment) segments; /* by generated position */
};

/* Frees the memory of `map`, and makes it empty. */
void stz_source_map_deinit(struct stz_source_map *map);

/*
 * Decodes `stream`, a source map or an index map, into the empty `map`. Skips the text of the
 * sources. Fails on invalid input; `map` must then only be deinitialized.
 */
STZ_MUST_USE struct stz_error *stz_source_map_read(struct stz_source_map *map,
                                                   struct stz_stream *stream);

/* Returns the segment of `map` that contains the generated position, or NULL if it has no source.
 */
const struct stz_source_map_segment *stz_source_map_find_position(const struct stz_source_map *map,
                                                                  uint32_t line, uint32_t column);

/* Returns a segment of the generated `line` if all its code is from one original line, or NULL. */
const struct stz_source_map_segment *stz_source_map_find_line(const struct stz_source_map *map,
                                                              uint32_t line);

/*
 * Returns the original name of the function `generated_name` whose parameter list starts at the
 * generated `line` and `column`, or NULL if `map` has none. `map` owns the result.
 */
const char *stz_source_map_find_function_name(const struct stz_source_map *map, uint32_t line,
                                              uint32_t column, const char *generated_name);

#endif
