/*
 * The selected samples of a profile, grouped by thread and sorted by time, with their stacks as one
 * call tree. This is the input of the exporters whose formats have a timeline.
 */
#ifndef STZ_CONVERT_THREAD_SAMPLES_H
#define STZ_CONVERT_THREAD_SAMPLES_H

#include "convert/exporter.h"
#include "util/map.h"
#include "util/units.h"

enum stz_frame_detail {
    STZ_DETAIL_FUNCTIONS, /* a frame is a function */
    STZ_DETAIL_LINES,     /* it also has a line and an inline depth, and a function has a module */
};

struct stz_exported_function {
    const struct stz_symbol *symbol;
    const char *name;
    stz_id module;
};

struct stz_exported_frame {
    uint32_t function; /* an index into stz_thread_samples.functions */
    uint32_t line;     /* in the function's file; 0 if unknown */
    uint32_t inline_depth;
};

/* A node of the call tree. A parent's index is lower than its children's. */
struct stz_exported_node {
    uint32_t parent; /* STZ_NO_INDEX for an outermost frame */
    uint32_t frame;
};

struct stz_exported_sample {
    int64_t time;   /* in nanoseconds from the capture's start; 0 if it has none */
    int64_t weight; /* an amount of stz_thread_samples.value_type; never 0 */
    uint32_t leaf;  /* a node, or STZ_NO_INDEX for an empty stack */
};

struct stz_exported_thread {
    stz_id source;
    uint32_t pid;
    uint64_t tid;
    const char *name, *process_name; /* at its last sample; "" if unknown */
    struct stz_exported_sample *samples;
    size_t sample_count;
};

struct stz_thread_samples {
    struct stz_pool pool;
    /* The profile's, but in nanoseconds or bytes if it measures a time or a size. */
    struct stz_value_type value_type;
    enum stz_quantity quantity;
    bool has_times; /* at least one sample has a time */
    STZ_VECTOR(struct stz_exported_function) functions;
    struct stz_map frames; /* of struct stz_exported_frame */
    struct stz_map nodes;  /* of struct stz_exported_node */
    /* By descending absolute weight. Without samples there is one empty thread. */
    STZ_VECTOR(struct stz_exported_thread) threads;
};

/*
 * Initializes the zeroed `result` with the samples of `profile`, which must outlive it, and with
 * frames of the given `detail`. Fails as a scan does, or with STZ_ERROR_LIMIT if the converted
 * weights overflow. The caller deinitializes `result`, even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_thread_samples_init(struct stz_thread_samples *result,
                                                       struct stz_profile *profile,
                                                       enum stz_frame_detail detail);

/* Frees the memory of `result`. */
void stz_thread_samples_deinit(struct stz_thread_samples *result);

#endif
