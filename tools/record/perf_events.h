/* The recorder's perf events: their attributes, what the kernel permits, and opening them. */
#ifndef STZ_TOOLS_RECORD_PERF_EVENTS_H
#define STZ_TOOLS_RECORD_PERF_EVENTS_H

#include "convert/perf_records/abi.h"
#include "tools/record/recorder.h"

/* The event indexes in the decoder's header. */
enum stz_perf_event_kind {
    STZ_PERF_EVENT_TASKS,    /* no samples: mappings, names, forks, exits and context switches */
    STZ_PERF_EVENT_CLOCK,    /* a sample for each period of CPU time */
    STZ_PERF_EVENT_SWITCH,   /* a sample at each context switch */
    STZ_PERF_EVENT_SNAPSHOT, /* never opened: the samples of wait_sampler.h */
    STZ_PERF_EVENT_COUNT,
};

/* A record has at most 65,535 bytes. The kernel shortens a stack copy to fit the other fields. */
enum { STZ_MAX_STACK_COPY_SIZE = 65528 };

struct stz_perf_access {
    int error_number; /* why no event can be opened, or 0 */
    bool samples_kernel;
    bool has_lost_counts; /* reading an event also gives the number of its lost records */
    bool has_build_ids;   /* the kernel can put them in mapping records */
};

/* Returns what the kernel permits, by opening disabled events on the calling thread. */
struct stz_perf_access stz_perf_probe_access(void);

/* Creates the error for a failure to open an event on `subject`, with its remedy. */
STZ_RETURNS_ERROR stz_perf_create_open_error(int error_number, const char *subject);

/*
 * Returns the attributes of the event `kind` for `options` and `access`. A sample copies at most
 * `max_stack_size` bytes of its stack.
 */
struct perf_event_attr stz_perf_get_event_attr(enum stz_perf_event_kind kind,
                                               const struct stz_recorder_options *options,
                                               struct stz_perf_access access,
                                               uint32_t max_stack_size);

/* Returns the attributes of an event that never writes a record, to own a ring buffer. */
struct perf_event_attr stz_perf_get_inactive_attr(void);

/* Opens `attr` for the thread `tid` on `cpu`. Returns a file descriptor, or -1 and sets errno. */
int stz_perf_open_event(const struct perf_event_attr *attr, pid_t tid, int cpu);

#endif
