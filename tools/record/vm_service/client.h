/*
 * Sends concurrent HTTP requests to one Dart VM service. It follows no redirect and uses no proxy.
 *
 * The path of the service's URL is an authentication token that allows running code in the VM, so
 * no message contains it. A response is stored in an unlinked file, since it can be very large.
 */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_CLIENT_H
#define STZ_TOOLS_RECORD_VM_SERVICE_CLIENT_H

#include "util/pool.h"

struct stz_vm_client;

/* One request and its response. A user may read `is_complete` and `path`. */
struct stz_vm_request {
    struct stz_pool pool;
    bool is_complete; /* it has succeeded or failed */
    const char *path; /* opens the body of the response */

    struct stz_vm_client *client;
    void *handle; /* libcurl's */
    int fd;
    uint64_t size; /* bytes of the body so far */
    struct stz_error *error;
};

/*
 * Loads libcurl, and creates `*client` for the service at `url`, without connecting. The caller
 * destroys it, even after a failure. Anything but an http or https URL is an STZ_ERROR_ARGUMENT.
 */
STZ_MUST_USE struct stz_error *stz_vm_client_create(const char *url, struct stz_vm_client **client);

/* Frees `client`, which may be NULL. All of its requests must have been destroyed. */
void stz_vm_client_destroy(struct stz_vm_client *client);

/* Returns the scheme, host and port of `client`, which owns the string. */
const char *stz_vm_client_get_origin(const struct stz_vm_client *client);

/*
 * Returns `error` with the token of `client` masked, for a message that quotes the server. Takes
 * ownership of `error`, and returns NULL if it is NULL.
 */
STZ_MUST_USE struct stz_error *stz_vm_client_redact_error(const struct stz_vm_client *client,
                                                          struct stz_error *error);

/*
 * Starts `*request` for `call`, a method and its query such as "resume?isolateId=isolates/1". It
 * fails after `timeout_ns`, unless that is 0. The caller destroys it, even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_vm_client_start_request(struct stz_vm_client *client,
                                                           const char *call, int64_t timeout_ns,
                                                           struct stz_vm_request **request);

/*
 * Advances the requests of `client`. First waits up to `timeout_ns` for network activity, or until
 * `wakeup_fd`, which may be -1, is readable. Fails only on an internal error of libcurl.
 */
STZ_MUST_USE struct stz_error *stz_vm_client_run_requests(struct stz_vm_client *client,
                                                          int wakeup_fd, int64_t timeout_ns);

/*
 * Returns the error of the complete `request`, which the caller then owns, or NULL if it has a
 * complete response with HTTP status 200.
 */
STZ_MUST_USE struct stz_error *stz_vm_request_take_error(struct stz_vm_request *request);

/* Cancels and frees `request`, which may be NULL, and deletes its response. */
void stz_vm_request_destroy(struct stz_vm_request *request);
STZ_DEFINE_AUTO(stz_vm_request)

#endif
