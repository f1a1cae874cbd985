/*
 * Polls one isolate. An isolate handles its own requests, and does not respond while it is blocked
 * in native code. So each has a state machine with one pending request, and none delays the others.
 */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_ISOLATE_POLLER_H
#define STZ_TOOLS_RECORD_VM_SERVICE_ISOLATE_POLLER_H

#include "tools/record/vm_service/session.h"

/* The requests of one poll, in order. A poll skips those that it does not need. */
enum stz_vm_step {
    STZ_VM_STEP_IDLE,
    STZ_VM_STEP_PAUSE_EVENT,
    STZ_VM_STEP_START_TIME,
    STZ_VM_STEP_CLASS_LIST,
    STZ_VM_STEP_TRACE_CLASS,

    STZ_VM_STEP_ALLOCATIONS,
    STZ_VM_STEP_CPU_SAMPLES,
    STZ_VM_STEP_END_TIME,
    STZ_VM_STEP_RESUME,
};

/* The position up to which one kind of sample has been recorded. */
struct stz_vm_cursor {
    int64_t time;         /* on the VM's clock */
    int64_t overlap_ns;   /* the next request starts this long before `time` */
    bool expects_overlap; /* several blocks have samples in that range */
};

/* Times are on the local monotonic clock. */
struct stz_vm_isolate {
    struct stz_pool pool;
    struct stz_vm_session *session;
    struct stz_vm_isolate_reference reference;
    uint64_t output_number; /* identifies it in the capture */

    /* Set by the recorder. */
    bool is_main;   /* the program ends with it, so it is not resumed at its exit */
    bool is_listed; /* the latest list of isolates has it */

    enum stz_vm_step step;
    struct stz_vm_request *request; /* NULL if idle */
    int64_t creation_time;
    int64_t step_time, poll_time; /* when the latest step and the latest poll started */
    unsigned failure_count;       /* consecutive polls that failed */
    struct stz_error *error;      /* of the first of those; the recorder may take it */
    bool uses_get_isolate;        /* the VM is too old for getIsolatePauseEvent */
    bool needs_samples;           /* the current poll fetches them */
    bool is_paused_on_start;
    bool has_exited;   /* it was paused at its exit */
    bool is_complete;  /* it has exited, and all of its samples have been fetched */
    bool is_collected; /* the VM no longer knows it */
    bool has_name;     /* its name has been written */

    stz_vm_class_vector classes; /* those to trace */
    bool has_classes;            /* `classes` is complete */
    size_t traced_class_count;   /* tracing has been enabled for this many */

    struct stz_vm_cursor cpu_cursor, allocation_cursor;
    struct stz_vm_time_range previous_requests,
        current_requests;  /* the latter is empty between polls */
    int64_t fetched_until; /* all samples before this time have been fetched; 0 at first */
    int64_t fetch_time;    /* when the current interval between two fetches started */
    int64_t interval_ns;   /* its preferred length */
    uint64_t slot_count;   /* ring buffer slots of the samples since `fetch_time` */
    double slots_per_second;
};

/*
 * Creates `*isolate` for the isolate `reference` of `session`, which must outlive it. The caller
 * destroys it, even after a failure. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_vm_isolate_create(struct stz_vm_session *session,
                      const struct stz_vm_isolate_reference *reference,
                      struct stz_vm_isolate **isolate);

/* Cancels the request of `isolate`, which may be NULL, and frees it. */
void stz_vm_isolate_destroy(struct stz_vm_isolate *isolate);

/*
 * Starts a poll of the idle `isolate`. It fetches the samples if `needs_samples`, or if the isolate
 * is at its exit. Fails if the request cannot be created.
 */
STZ_MUST_USE struct stz_error *stz_vm_isolate_start_poll(struct stz_vm_isolate *isolate,
                                                         bool needs_samples);

/*
 * Handles the complete request of `isolate`, and starts the next one of its poll. An invalid or
 * missing response ends the poll and increments `failure_count`; another poll then repeats the step
 * without losing or repeating a sample. Fails if the next request cannot be created.
 */
STZ_MUST_USE struct stz_error *stz_vm_isolate_handle_response(struct stz_vm_isolate *isolate);

/*
 * Returns the call, allocated in `pool`, that enables or disables tracing of the class `class_id`
 * in the group of `isolate`. Returns NULL if out of memory.
 */
const char *stz_vm_isolate_format_trace_call(const struct stz_vm_isolate *isolate,
                                             struct stz_pool *pool, uint64_t class_id,
                                             bool is_enabled);

/* Returns the call of `method` for `isolate`, allocated in `pool`, or NULL if out of memory. */
const char *stz_vm_isolate_format_call(const struct stz_vm_isolate *isolate, struct stz_pool *pool,
                                       const char *method);

#endif
