/* Converts the headers of samples to a source, processes, thread names, value types and labels. */
#ifndef STZ_CONVERT_PERF_SCRIPT_METADATA_H
#define STZ_CONVERT_PERF_SCRIPT_METADATA_H

#include "convert/importer.h"
#include "convert/perf_events.h"
#include "convert/perf_script/header.h"
#include "util/map.h"

/* An event, as it is printed. */
struct stz_script_event {
    stz_id value_type; /* 0 if STZ_MAX_VALUE_TYPES was reached */
    stz_id labels;
    bool is_clock;
};

struct stz_script_process {
    stz_id id;
    uint32_t comm_index;
};

struct stz_script_thread {
    uint32_t process_index, comm_index;
};

/* Zero-initialize it, and set `job`, which is borrowed. */
struct stz_script_metadata {
    struct stz_pool pool;
    struct stz_import_job *job;
    stz_id source; /* 0 before the first sample */

    struct stz_map comms, pids, thread_keys;
    STZ_VECTOR(struct stz_script_process) processes; /* parallel to `pids` */
    STZ_VECTOR(struct stz_script_thread) threads;    /* parallel to `thread_keys` */

    struct stz_map event_names;
    STZ_VECTOR(struct stz_script_event) events; /* parallel to `event_names` */
    struct stz_map value_names;
    stz_u32_vector value_types; /* parallel to `value_names` */
    size_t value_type_count;
    const char *preferred_name; /* of the first value type with the highest priority, or NULL */
    struct stz_perf_period_statistics periods;
    bool has_unknown_periods;

    uint32_t comm_index, thread_index, event_index; /* of the previous sample */
    struct stz_value value;                         /* of the previous sample */
};

/*
 * Initializes all of `*sample` but its stack from `header`. Its value is valid until the next call.
 * Fails if the time or the period is out of range, or with the writer's error.
 */
STZ_MUST_USE struct stz_error *
stz_script_metadata_fill_sample(struct stz_script_metadata *metadata,
                                const struct stz_script_header *header, struct stz_sample *sample);

/* Writes the default value and the warnings about events. Fails with the writer's error. */
STZ_MUST_USE struct stz_error *stz_script_metadata_add_notes(struct stz_script_metadata *metadata);

#endif
