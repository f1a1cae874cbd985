/*
 * The metadata of a recording: events, build ids, architecture and clock. In file mode it is in
 * sections before and after the records. In pipe mode it arrives as records of the perf tool.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_HEADER_H
#define STZ_CONVERT_PERF_RECORDS_HEADER_H

#include "convert/perf_records/records.h"
#include "native/elf/build_id.h"
#include "util/map.h"

#include <sampletrie/model.h>

/* A zeroed header is empty. An event index is an index into `events`. */
struct stz_perf_header {
    struct stz_pool pool;
    uint64_t data_start, data_end; /* file offsets of the range that contains the records */
    bool is_pipe_format;           /* `perf record -o -` */
    bool is_directory_format;      /* `perf record --threads`: see data_files.h */

    STZ_VECTOR(struct perf_event_attr) events;
    /* By event index. May be shorter or longer than `events`, and may contain NULL. */
    STZ_VECTOR(const char *) event_names;
    struct stz_map event_ids;         /* an event has one id for each CPU or thread */
    stz_u32_vector event_index_by_id; /* parallel to `event_ids` */

    struct stz_map build_id_paths;
    STZ_VECTOR(const char *) build_ids; /* in hex; parallel to `build_id_paths` */

    uint32_t architecture;    /* stz_architecture of the kernel */
    int64_t wall_origin;      /* wall clock time minus sample time, in nanoseconds; 0 if unknown */
    int64_t last_sample_time; /* in nanoseconds; 0 if unknown */

    uint64_t max_branch_count; /* the lowest capacity of a PMU's branch records; 0 if unknown */

    uint64_t damage_offset;
    char damage[STZ_PERF_DAMAGE_SIZE]; /* describes missing or damaged sections; empty if none */
};

/* Frees the memory of `header`. */
void stz_perf_header_deinit(struct stz_perf_header *header);

/*
 * Reads the file header of `input`, and the sections that it refers to, into the empty `header`.
 * Fails if the file is big-endian or its events cannot be read. A truncated or unfinished file is
 * not an error: it sets `header->damage`.
 */
STZ_MUST_USE struct stz_error *stz_perf_header_read_sections(struct stz_perf_header *header,
                                                             const struct stz_input *input);

/*
 * Adds the metadata in `record` to `header`, and ignores records that have none. Leaves the body of
 * a malformed record overrun. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_header_handle_record(struct stz_perf_header *header,
                                                             struct stz_perf_record *record);

/* Records in `header` that `id` belongs to the event `event_index`. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_perf_header_add_event_id(struct stz_perf_header *header,
                                                            uint64_t id, uint32_t event_index);

/* Returns the index of the event that `id` belongs to, or STZ_NO_INDEX. */
static inline uint32_t stz_perf_header_find_event(const struct stz_perf_header *header, uint64_t id)
{
    uint32_t id_index = STZ_FIND(&header->event_ids, &id);
    return id_index == STZ_NO_INDEX ? STZ_NO_INDEX : header->event_index_by_id.items[id_index];
}

/* Returns the recorded build id of the file at `path`, in hex and owned by `header`, or NULL. */
const char *stz_perf_header_find_build_id(const struct stz_perf_header *header, const char *path);

/* Converts a record's build id field. `size` is untrusted, and is clamped to the field's size. */
static inline struct stz_build_id stz_perf_build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    return stz_build_id_from_bytes(bytes, STZ_MIN(size, STZ_PERF_MAX_BUILD_ID_SIZE));
}

#endif
