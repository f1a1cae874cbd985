/* Decodes the VM service responses that control a recording: all but samples and class lists. */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_RESPONSE_H
#define STZ_TOOLS_RECORD_VM_SERVICE_RESPONSE_H

#include "convert/io/stream.h"
#include "util/clock.h"
#include "util/vector.h"

/* JSON-RPC error codes. */
enum { STZ_VM_ERROR_METHOD_NOT_FOUND = -32601, STZ_VM_ERROR_NOT_PAUSED = 106 };

/* An element of a VM's "isolates". */
struct stz_vm_isolate_reference {
    uint64_t number;       /* from its id, "isolates/NUMBER" */
    uint64_t group_number; /* from "isolateGroups/NUMBER"; 0 if unknown */
    const char *name;
};

/* The VM flags that affect a recording. Those that the VM does not list are zero. */
struct stz_vm_flags {
    bool is_profiler_disabled, pauses_on_start, pauses_on_exit;
    int64_t period_us, max_depth, buffer_seconds;
};

/* The members of a response. Which of them are set depends on its type. No string is NULL. */
struct stz_vm_response {
    struct stz_pool pool;
    const char *type;
    const char *pause_kind; /* of an Event, or of the "pauseEvent" of an Isolate */
    int64_t time;           /* of a Timestamp, in nanoseconds */
    STZ_VECTOR(struct stz_vm_isolate_reference) isolates;
    struct stz_vm_flags flags;
    bool has_error;
    int64_t error_code;
    const char *error_message;
};

/*
 * Decodes the JSON-RPC response in `stream` into the zeroed `response`, which the caller
 * deinitializes even after a failure. Fails on invalid JSON, but not on a JSON-RPC error.
 */
STZ_MUST_USE struct stz_error *stz_vm_response_read_stream(struct stz_vm_response *response,
                                                           struct stz_stream *stream);

/* Like stz_vm_response_read_stream, for the file at `path`. */
STZ_MUST_USE struct stz_error *stz_vm_response_read_file(struct stz_vm_response *response,
                                                         const char *path);

/* Fails if `response` is a JSON-RPC error, or if its type is not `expected_type`. */
STZ_MUST_USE struct stz_error *stz_vm_response_check_type(const struct stz_vm_response *response,
                                                          const char *expected_type);

/* Frees the memory of `response`. */
void stz_vm_response_deinit(struct stz_vm_response *response);

#endif
