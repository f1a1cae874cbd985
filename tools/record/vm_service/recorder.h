/* The entry point of `sampletrie record --vm-service`, which records a running Dart VM. */
#ifndef STZ_TOOLS_RECORD_VM_SERVICE_RECORDER_H
#define STZ_TOOLS_RECORD_VM_SERVICE_RECORDER_H

#include "util/error.h"

#include <sampletrie/writer.h>

struct stz_vm_recorder_options {
    const char *url;                /* of the VM service, with its authentication token */
    const char *const *class_names; /* the classes whose allocations are traced */
    size_t class_count;
    int64_t period_ns;   /* the sampling period to set; 0 keeps the VM's */
    int64_t duration_ns; /* 0 is unlimited */

    /* Called once, when the VM has first responded with samples. An error stops the recording. */
    struct stz_error *(*on_started)(void *context);
    /* Called for each gap in the profile. The capture records the gap too. */
    void (*on_warning)(void *context, const char *message);
    void *context; /* passed to both callbacks */
};

/*
 * Writes the samples of all isolates to `writer`, until the duration has elapsed, SIGINT, SIGTERM
 * or SIGHUP arrives, the program exits or the connection is lost. Then restores the settings of the
 * VM. Once `on_started` has been called, it finishes `writer` even after an error.
 *
 * The calling process must be single-threaded. Those signals stay blocked afterwards.
 */
STZ_MUST_USE struct stz_error *stz_vm_recorder_run(const struct stz_vm_recorder_options *options,
                                                   struct stz_writer *writer);

#endif
