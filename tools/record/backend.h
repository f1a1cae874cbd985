/*
 * The interface between the recorder's main loop and a sampling mechanism. The recorder calls
 * `create`, forks, calls `attach`, lets the program execute, calls `poll` until the recording ends,
 * and then calls `finish` and `destroy`. After an error it calls only `destroy`.
 */
#ifndef STZ_TOOLS_RECORD_BACKEND_H
#define STZ_TOOLS_RECORD_BACKEND_H

#include "tools/record/child_process.h"
#include "tools/record/recorder.h"
#include "util/clock.h"

/* The state of one recording that its back end can use. The recorder owns it. */
struct stz_recording {
    struct stz_pool pool; /* freed after the back end is destroyed */
    const struct stz_recorder_options *options;
    struct stz_writer *writer;
    struct stz_child_process child; /* set for `finish` */
    /* The variables to set for the program. `create` may append to it, in `pool`. */
    stz_environment_vector environment;
    /* Set by `finish` if the program could not be profiled at all. The recording then fails. */
    bool is_unprofiled;
};

/* The result of one call of `poll`. */
struct stz_poll_result {
    int64_t interval_ns;  /* the maximum time until the next call */
    uint64_t event_count; /* written to the capture since the recording started */
};

/* A function that returns an error stops the recording. `state` is the result of `create`. */
struct stz_record_backend {
    /* Prepares to sample for `recording`, which outlives `*state`. Sets `*state` on success. */
    struct stz_error *(*create)(struct stz_recording *recording, void **state);
    /* Starts sampling the process `pid`, which is paused before exec or adopted. May be NULL. */
    struct stz_error *(*attach)(void *state, pid_t pid);
    /* Writes the events that are ready, without blocking. `is_final` marks the last call. */
    struct stz_error *(*poll)(void *state, bool is_final, struct stz_poll_result *result);
    /* Returns whether a sampled process is alive. Not called while the started program runs. */
    bool (*has_running_targets)(void *state);
    /* Returns the callback that symbolizes the frames of the back end's own processes. */
    struct stz_namer (*get_symbolizer_callback)(void *state);
    /* Writes the remaining samples and notes, and reports whatever was not profiled. */
    struct stz_error *(*finish)(void *state);
    /* Stops sampling, so that a program that is still running is unaffected, and frees `state`. */
    void (*destroy)(void *state);
};

/* Timers and signal handlers in a library that is preloaded into the program. */
extern const struct stz_record_backend stz_signal_backend;
/* The kernel's perf events, with stack copies that the recorder unwinds. */
extern const struct stz_record_backend stz_perf_backend;

#endif
