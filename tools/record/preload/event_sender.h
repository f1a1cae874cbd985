/*
 * Sends events from the calling thread to the recorder. The process must be profiled.
 *
 * When a metadata or allocation buffer is full, these functions block until the recorder drains it
 * or exits. The CPU buffer overwrites its oldest events instead. Callers must preserve errno.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_EVENT_SENDER_H
#define STZ_TOOLS_RECORD_PRELOAD_EVENT_SENDER_H

#include "tools/record/preload/preload.h"

/*
 * Returns the origin of an event that occurs now on the calling thread. Call it after unwinding, so
 * that the sample's time is later than the mappings that unwinding sends.
 */
struct stz_event_origin stz_sender_get_origin(void);

/*
 * Sends a CPU event of `kind` from `origin`, which attributes `nanoseconds` to the stack in
 * `sample`. Overwrites the time, context and values of `sample`.
 */
void stz_sender_send_cpu_time(enum stz_event_kind kind, struct stz_event_origin origin,
                              int64_t nanoseconds, struct stz_sample *sample);

/*
 * Sends the allocation in `sample`, which represents `weight` allocations. Overwrites the time,
 * context and values of `sample`. Not async-signal-safe.
 */
void stz_sender_send_allocation(int64_t weight, struct stz_sample *sample);

/* Sends the free of the allocation whose serial number is `serial`. Not async-signal-safe. */
void stz_sender_send_free(uint64_t serial);

/* Sends `mapping`, which takes effect now. */
void stz_sender_send_mapping(const struct stz_event_mapping *mapping);

/* Sends the calling thread's name, if it differs from the last name that the thread sent. */
void stz_sender_send_thread_name(void);

/* Notes that `nanoseconds` of CPU time, or an unknown amount if 0, have no samples for `cause`. */
void stz_sender_report_gap(enum stz_gap_cause cause, int64_t nanoseconds);

/*
 * Passes an open descriptor of the file at `path` to the recorder, which can then read the
 * file after it is deleted. Never blocks, and does nothing on any failure.
 */
void stz_sender_send_file(const char *path);

#endif
