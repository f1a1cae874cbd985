/*
 * Parses the first line of a sample. Each of its fields is optional:
 *
 *     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: TRAILER
 */
#ifndef STZ_CONVERT_PERF_SCRIPT_HEADER_H
#define STZ_CONVERT_PERF_SCRIPT_HEADER_H

#include "convert/text_span.h"

#define STZ_SCRIPT_ADDRESS_WIDTH 16 /* perf pads an address on the left */

struct stz_script_header {
    struct stz_span comm, event;
    struct stz_span trailer; /* a tracepoint's arguments, a data address, or the only frame */
    uint32_t pid, tid, cpu;
    uint64_t time; /* in nanoseconds; UINT64_MAX on overflow */
    uint64_t period;
    bool has_pid, has_tid, has_cpu, has_time, has_period;
};

/*
 * Splits `line` into `*header`, which borrows from it. Any line parses, if only as a COMM. Returns
 * whether it has a time, or an event and a number, which distinguish a header from other text.
 */
bool stz_script_header_parse(struct stz_span line, struct stz_script_header *header);

/* Returns whether `event`, with any modifiers, has the form of a tracepoint: "GROUP:NAME". */
bool stz_script_event_is_tracepoint(struct stz_span event);

/*
 * Returns the text of the frame in the trailer of `header`, which is empty if there is none. perf
 * prints a frame there if the sample has no call chain.
 */
struct stz_span stz_script_header_find_frame(const struct stz_script_header *header);

#endif
