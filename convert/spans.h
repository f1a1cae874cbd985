/*
 * Converts the spans of one thread to weighted stacks, for formats that record when each frame is
 * entered and exited instead of samples.
 */
#ifndef STZ_CONVERT_SPANS_H
#define STZ_CONVERT_SPANS_H

#include "util/vector.h"

#include <sampletrie/limits.h>

/* The maximum absolute time of an event, so that the difference of two is a valid sample time. */
#define STZ_MAX_SPAN_TIME (STZ_MAX_TIME >> 1)
/* The frame of an STZ_SPAN_END that ends the innermost span. */
#define STZ_INNERMOST_FRAME UINT32_MAX

enum stz_span_event_kind { STZ_SPAN_BEGIN, STZ_SPAN_END, STZ_SPAN_COMPLETE };

struct stz_span_event {
    int64_t time;
    int64_t end_time; /* with STZ_SPAN_COMPLETE */
    uint32_t frame;   /* the importer's own index */
    uint32_t kind;    /* stz_span_event_kind */
};

/* A period during which the stack does not change. */
struct stz_span_interval {
    int64_t time, duration;
    const uint32_t *frames; /* root first */
    size_t depth;
};

struct stz_span_visitor {
    struct stz_error *(*visit)(void *context, const struct stz_span_interval *interval);
    void *context;
    /* Incremented for each event that is unmatched, out of order or not nested in its parent. */
    uint64_t repair_count;
};

/* The text of a warning, for the printf argument `repair_count`. */
#define STZ_SPAN_REPAIR_WARNING                                                                    \
    "events that are unmatched, out of order or not nested were repaired: %" PRIu64

/*
 * Calls `visitor` in time order for each interval in which a span is open. Overwrites the `count`
 * `events`. Begin and end events must be in order; one that precedes its predecessor is moved to
 * that time. A span that never ends lasts until the latest time of all events. Fails with the
 * visitor's error, on more than STZ_MAX_STACK_DEPTH open spans, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_spans_visit_intervals(struct stz_span_event *events,
                                                         size_t count,
                                                         struct stz_span_visitor *visitor);

#endif
