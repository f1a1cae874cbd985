/* Decodes a V8 profile: a call tree, and the nodes at which samples were taken. */
#ifndef STZ_CONVERT_V8_PROFILE_H
#define STZ_CONVERT_V8_PROFILE_H

#include "convert/json/json_reader.h"
#include "convert/spans.h"
#include "util/map.h"

#define STZ_V8_NANOSECONDS_PER_TICK 1000 /* times in the input are in microseconds */

/* A function. It has no padding, so it can be a key. */
struct stz_v8_frame {
    uint32_t name, url;    /* string ids */
    uint32_t line, column; /* the number in the input plus 1, so 0 is unknown */
};

/* An element of "positionTicks". */
struct stz_v8_line_ticks {
    uint32_t line;
    uint64_t cumulative_count; /* of this and the preceding elements */
};

struct stz_v8_node {
    uint32_t id;
    uint32_t frame;        /* an index into `frames`, or STZ_NO_INDEX if it was truncated */
    uint32_t parent_index; /* of the node in which this one is nested, or STZ_NO_INDEX */
    uint32_t line_count;   /* of its elements of `line_ticks` */
    size_t first_line;     /* an index into `line_ticks` */
    int64_t self_weight;   /* "hitCount" or "selfSize" */
};

struct stz_v8_edge {
    uint32_t parent_id, child_id;
};

/* What all profiles of one file share. A zeroed struct is empty. */
struct stz_v8_tables {
    struct stz_pool pool;   /* also owns the vectors of the profiles */
    struct stz_map strings; /* NUL-terminated. A string id is an index plus 1, or 0 for "". */
    struct stz_map frames;  /* of stz_v8_frame */
    STZ_VECTOR(struct stz_v8_line_ticks) line_ticks;
    bool has_one_based_lines; /* as in most profiles whose nodes have no "callFrame" */
};

/* A profile, or one chunk of it. Times are in nanoseconds. A zeroed struct is empty. */
struct stz_v8_profile {
    STZ_VECTOR(struct stz_v8_node) nodes;
    STZ_VECTOR(struct stz_v8_edge) edges;
    stz_u32_vector samples; /* node ids */
    stz_i64_vector times;   /* by sample: the time since the previous one */
    stz_i64_vector lines;   /* by sample; may be shorter than `samples` */
    int64_t start_time, end_time;
    bool has_timestamps; /* `times` is from "timestamps" */
    bool is_nested;      /* the tree is under "head" */
    bool is_heap;
    bool is_incomplete; /* decoding failed */
};

/* Frees the memory of `tables` and of its profiles. */
void stz_v8_tables_deinit(struct stz_v8_tables *tables);

/* Reads a string from `json`, and returns its id in `tables`. */
uint32_t stz_v8_tables_read_string(struct stz_v8_tables *tables, struct stz_json_reader *json);

/* Returns the string `id` of `tables`. The next new string invalidates it. */
const char *stz_v8_tables_get_string(const struct stz_v8_tables *tables, uint32_t id);

/* Returns the index of `frame` in `tables`. On failure, stops `json` and returns STZ_NO_INDEX. */
uint32_t stz_v8_tables_intern_frame(struct stz_v8_tables *tables, struct stz_json_reader *json,
                                    struct stz_v8_frame frame);

/* Reads a number of microseconds from `json`, and returns it in nanoseconds. */
int64_t stz_v8_read_time(struct stz_json_reader *json);

/* Reads an array as by stz_v8_read_time, and appends it to `times`, which is in `tables`. */
void stz_v8_read_times(struct stz_json_reader *json, struct stz_v8_tables *tables,
                       stz_i64_vector *times);

/* Reads an object from `json` into `profile`, which keeps what precedes a failure. */
void stz_v8_profile_read(struct stz_v8_profile *profile, struct stz_v8_tables *tables,
                         struct stz_json_reader *json);

/* Fails if `profile`, which ends at byte `offset`, has times but not one for each sample. */
STZ_MUST_USE struct stz_error *stz_v8_profile_check_times(const struct stz_v8_profile *profile,
                                                          uint64_t offset);

/* Appends the nodes and samples of `chunk` to `profile`. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_v8_profile_append_chunk(struct stz_v8_profile *profile,
                                                           struct stz_v8_tables *tables,
                                                           const struct stz_v8_profile *chunk);

#endif
