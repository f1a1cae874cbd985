/* Decodes the events of a Chrome trace that describe profiles, spans and names. */
#ifndef STZ_CONVERT_V8_TRACE_EVENTS_H
#define STZ_CONVERT_V8_TRACE_EVENTS_H

#include "convert/v8/profile.h"

/* A "pid" or a "tid", which may be a string. It has no padding, so it can be a key. */
struct stz_trace_id {
    uint64_t number;
    uint64_t string; /* a string id if the id is not a number, and otherwise 0 */
};

enum stz_trace_part_kind {
    STZ_TRACE_PROFILE_START, /* "Profile" */
    STZ_TRACE_PROFILE_CHUNK, /* "ProfileChunk" */
    STZ_TRACE_WHOLE_PROFILE, /* "CpuProfile" */
};

/* An event that is part of a CPU profile. */
struct stz_trace_part {
    enum stz_trace_part_kind kind;
    struct stz_trace_id profile_id;
    uint32_t thread; /* an index into `threads` */
    int64_t time;
    size_t sequence_number; /* in the file */
    struct stz_v8_profile profile;
};

struct stz_trace_thread {
    uint32_t process; /* an index into `processes` */
    uint32_t name;    /* a string id */
    uint64_t tid;
    STZ_VECTOR(struct stz_span_event) spans; /* in file order */
};

struct stz_trace_process {
    uint32_t pid;
    uint32_t name;                           /* a string id */
    stz_u32_vector threads;                  /* indices into `threads` */
    STZ_VECTOR(struct stz_trace_part) parts; /* in file order */
};

/* A zeroed struct is empty. The pool of `tables` owns all memory. */
struct stz_trace {
    struct stz_v8_tables tables;
    struct stz_map process_ids, thread_ids;
    STZ_VECTOR(struct stz_trace_process) processes; /* by index in `process_ids` */
    STZ_VECTOR(struct stz_trace_thread) threads;    /* by index in `thread_ids` */
    int64_t min_span_time;                          /* at most 0 */
    bool has_samples;
};

/* Frees the memory of `trace`. */
void stz_trace_deinit(struct stz_trace *trace);

/* Decodes `stream` into `trace`. On failure, `trace` has the complete events before the error. */
STZ_MUST_USE struct stz_error *stz_trace_read(struct stz_trace *trace, struct stz_stream *stream);

#endif
