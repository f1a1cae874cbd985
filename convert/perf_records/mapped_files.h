/*
 * Decides which file a mapping record refers to. Unless the record contains a build id, perf gives
 * only a device, an inode and a generation, and perhaps a build id that it read from the path when
 * the recording ended.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_MAPPED_FILES_H
#define STZ_CONVERT_PERF_RECORDS_MAPPED_FILES_H

#include "convert/perf_records/session.h"

/* The file that is now at a recorded path. */
struct stz_perf_local_file {
    struct stz_file_identity identity; /* zeroed if there is none */
    int64_t creation_time;             /* in Unix nanoseconds; 0 if unknown */
    int64_t last_mapping_time;         /* a sample time */
    /* It was written during the recording, and perf then read the path's build id from it. */
    bool has_late_build_id;
};

/*
 * A mapping of a file that was written during the recording, perhaps after the mapping. It has its
 * own module. `time` and `exit_time` are sample times; the others are in Unix nanoseconds.
 */
struct stz_perf_suspect_mapping {
    stz_id module_id, process_id; /* `module_id` is 0 once it is rejected */
    uint32_t path_index;
    int64_t modification_time;
    int64_t min_mapping_time; /* a lower bound of `time` */
    int64_t time, exit_time;  /* `exit_time` is 0 until the process exits */
    bool is_inherited;        /* by a child, so it can outlive the process */
};

/* A zeroed struct is empty. All of its memory is in the session's pool. */
struct stz_perf_mapped_files {
    struct stz_map paths;
    STZ_VECTOR(struct stz_perf_local_file) local_files; /* parallel to `paths` */
    /* When the recording's file was created and last written: Unix nanoseconds, 0 if unknown. */
    int64_t creation_time, completion_time;
    int64_t first_time, last_time; /* sample times of the records seen here; 0 before the first */
    STZ_VECTOR(struct stz_perf_suspect_mapping) suspects;
};

/*
 * Adds to the symbolizer of `session` `module`, which `process_id` mapped at the sample time
 * `time`, and stores its id in `*module_id`. A NULL build id defaults to the header's. `identity`
 * has the record's device, inode and generation, or zeros. Fails if the writer fails, or when out
 * of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_mapped_files_add_module(
    struct stz_perf_mapped_files *files, struct stz_perf_session *session, struct stz_module module,
    struct stz_file_identity identity, stz_id process_id, int64_t time, stz_id *module_id);

/*
 * The same for a live `session`, which opens the file at once. `mapping_path` is the mapping's
 * entry in /proc/PID/map_files, which only a privileged user can follow.
 */
STZ_MUST_USE struct stz_error *stz_perf_session_add_live_module(struct stz_perf_session *session,
                                                                struct stz_module module,
                                                                struct stz_file_identity identity,
                                                                const char *mapping_path,
                                                                int64_t time, stz_id *module_id);

/* Records in `files` that a child has inherited the mappings of `process_id`. */
void stz_perf_mapped_files_note_fork(struct stz_perf_mapped_files *files, stz_id process_id);

/* Records in `files` that `process_id` exited at the sample time `time`. */
void stz_perf_mapped_files_note_exit(struct stz_perf_mapped_files *files, stz_id process_id,
                                     int64_t time);

/*
 * Makes the symbolizer of `session` reject each local file that, by the records so far, was
 * overwritten after it was mapped. Call it before a block is symbolized; `last_time` is that of its
 * last sample. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_perf_mapped_files_reject_overwritten(struct stz_perf_mapped_files *files,
                                         struct stz_perf_session *session, int64_t last_time);

#endif
