/* The state that the parts of a VM service recording share: the connection and the output. */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_SESSION_H
#define STZ_TOOLS_RECORD_VM_SERVICE_SESSION_H

#include "tools/record/vm_service/client.h"
#include "tools/record/vm_service/recorder.h"
#include "tools/record/vm_service/response.h"
#include "tools/record/vm_service/sample_merger.h"

/* For a request that the VM handles itself. An isolate can take any time to respond. */
#define STZ_VM_REQUEST_TIMEOUT_NS (30 * STZ_NS_PER_SECOND)

struct stz_vm_session {
    const struct stz_vm_recorder_options *options;
    struct stz_vm_client *client;
    struct stz_vm_merger merger;
    struct stz_vm_flags flags; /* their values during the recording */
    double ring_capacity;      /* in slots */
    int64_t start_time;        /* on the VM's clock; earlier samples are not recorded */
    uint64_t isolate_count;    /* so far, including those that have exited */
    bool has_started;          /* `on_started` has been called */
};

/*
 * Decodes the response of the complete `request` into the zeroed `response`, which the caller
 * deinitializes. Fails if the request did, or if the response's type is not `expected_type`.
 */
STZ_MUST_USE struct stz_error *stz_vm_request_read_response(struct stz_vm_request *request,
                                                            const char *expected_type,
                                                            struct stz_vm_response *response);

/*
 * Sends `call`, waits up to `timeout_ns`, and reads the response like stz_vm_request_read_response.
 * `call` is as for stz_vm_client_start_request; NULL means out of memory.
 */
STZ_MUST_USE struct stz_error *stz_vm_session_call_method(struct stz_vm_session *session,
                                                          const char *call, int64_t timeout_ns,
                                                          const char *expected_type,
                                                          struct stz_vm_response *response);

/*
 * Writes the class names and calls `on_started` of `session`, unless it already has. Call it after
 * merging a response. Fails with the error of the writer or the callback.
 */
STZ_MUST_USE struct stz_error *stz_vm_session_start_output(struct stz_vm_session *session);

/*
 * Reports the warning `message` to the caller and notes it in the capture, unless `session` already
 * has. NULL means out of memory. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_vm_session_report_warning(struct stz_vm_session *session,
                                                             const char *message);

#endif
