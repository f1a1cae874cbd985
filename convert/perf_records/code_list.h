/*
 * The address ranges and names of generated code, from a perf map, a jitdump or the kernel's
 * KSYMBOL records. Entries may overlap, because a runtime reuses addresses. If the list has times,
 * they resolve the overlaps. Otherwise an index finds the last entry at an address.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_CODE_LIST_H
#define STZ_CONVERT_PERF_RECORDS_CODE_LIST_H

#include "convert/io/stream.h"
#include "util/map.h"

/* The source line of a code's bytes from `offset` up to the next entry's. */
struct stz_perf_code_line {
    uint64_t offset;
    uint32_t line;
    uint32_t file_index; /* in the list's `file_names` */
};

struct stz_perf_code {
    uint64_t address, size;
    int64_t time;        /* when the code was loaded, in nanoseconds, if the list has times */
    uint32_t name_index; /* in the list's `names`; equal names have equal indices */
    uint32_t first_line_index, line_count; /* in the list's `lines` */
    /* The writer's ids for the code as [0] certain and [1] ambiguous. 0 until it is written. */
    stz_id writer_ids[2];
};

/* The result of looking up an address in a list without times. */
struct stz_perf_code_match {
    uint32_t code_number; /* 1 + the index of the last code that covers the address; 0 if none */
    bool is_ambiguous;    /* an earlier code with a different name also covers it */
};

/* A zeroed list is empty. */
struct stz_perf_code_list {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_perf_code) codes; /* in input order */
    struct stz_map names;
    STZ_VECTOR(struct stz_perf_code_line) lines;
    struct stz_map file_names; /* each includes its NUL */
    bool has_times;
    bool is_damaged; /* part of its file could not be parsed */

    /*
     * The index. `boundaries` contains the distinct start and end addresses of all codes, sorted.
     * Segment i is the range from boundaries[i] up to boundaries[i + 1].
     *
     * In `segment_tree`, node n has the children 2n and 2n + 1, and segment i is the leaf
     * boundaries.count + i. A node's match applies to all segments below it.
     */
    stz_u64_vector boundaries;
    STZ_VECTOR(struct stz_perf_code_match) segment_tree;
};

/* Frees the memory of `list`. */
void stz_perf_code_list_deinit(struct stz_perf_code_list *list);

/*
 * Appends `code` to `list`, unless it is empty or its end address overflows. Fails only when out of
 * memory, as do the next two functions.
 */
STZ_MUST_USE struct stz_error *stz_perf_code_list_add_code(struct stz_perf_code_list *list,
                                                           struct stz_perf_code code);

/* Copies the `length` bytes of `name` into `list` if it is new, and stores its `name_index`. */
STZ_MUST_USE struct stz_error *stz_perf_code_list_intern_name(struct stz_perf_code_list *list,
                                                              const void *name, size_t length,
                                                              uint32_t *name_index);

/* Builds the index of `list`. Call it once, after the last code is added. */
STZ_MUST_USE struct stz_error *stz_perf_code_list_build_index(struct stz_perf_code_list *list);

/*
 * Looks up `address` in the index of `list`. If a code matches, `*segment_index` is the segment
 * that contains `address`. All addresses of that segment have the same match.
 */
struct stz_perf_code_match stz_perf_code_list_find_code(const struct stz_perf_code_list *list,
                                                        uint64_t address, size_t *segment_index);

/* Returns the number of items in `sorted_addresses` that are less than `address`. */
size_t stz_perf_addresses_find_lower_bound(const stz_u64_vector *sorted_addresses,
                                           uint64_t address);

/*
 * Adds the entries of the perf map in `stream` to `list`. Skips malformed lines, and sets
 * `list->is_damaged` if there are any. Fails if `stream` fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_code_list_read_perf_map(struct stz_perf_code_list *list,
                                                                struct stz_stream *stream);

/*
 * The same for a jitdump. Sets `list->has_times` if the file's times are from CLOCK_MONOTONIC, as
 * opposed to the CPU's timestamp counter.
 */
STZ_MUST_USE struct stz_error *stz_perf_code_list_read_jitdump(struct stz_perf_code_list *list,
                                                               struct stz_stream *stream);

#endif
