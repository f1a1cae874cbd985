/* Converts the events in the shared memory to writer calls, and symbolizes their stacks. */
#ifndef STZ_TOOLS_RECORD_CAPTURE_BUILDER_H
#define STZ_TOOLS_RECORD_CAPTURE_BUILDER_H

#include "tools/record/event_reader.h"

struct stz_capture_builder;

struct stz_capture_builder_totals {
    size_t image_count; /* process images that have sent an event */
    struct stz_event_counts events;
    int64_t cpu_time_ns;         /* attributed to samples */
    int64_t sampled_cpu_time_ns; /* the part of it that has stacks */
    uint64_t allocation_count;   /* allocation samples */
};

/*
 * Creates a builder in `*result` that writes the events in `shared_memory` to `writer`. Adds the
 * source and the value types for `options`, and installs the builder as the symbolizer callback of
 * `writer`. `shared_memory` and `writer` must outlive the builder. Fails if memory runs out or the
 * writer fails.
 */
STZ_MUST_USE struct stz_error *
stz_capture_builder_create(const struct stz_shared_memory *shared_memory,
                           const struct stz_recorder_options *options, struct stz_writer *writer,
                           struct stz_capture_builder **result);

/*
 * Frees `builder`, which may be NULL, and removes the writer's symbolizer callback. Flush the
 * writer first, or its pending samples are not symbolized.
 */
void stz_capture_builder_destroy(struct stz_capture_builder *builder);
STZ_DEFINE_AUTO(stz_capture_builder)

/*
 * Writes the events that are ready for `builder`, without blocking. With `is_final`, unfinished
 * records count as lost. Fails if the writer fails, memory runs out or a buffer is corrupt.
 */
STZ_MUST_USE struct stz_error *stz_capture_builder_write_events(struct stz_capture_builder *builder,
                                                                bool is_final);

/*
 * Writes `nanoseconds` of CPU time that no target has reported to the capture of `builder`, as
 * unsampled time of a synthetic process. Fails if the writer fails or memory runs out.
 */
STZ_MUST_USE struct stz_error *
stz_capture_builder_add_unreported_time(struct stz_capture_builder *builder, int64_t nanoseconds);

/* Returns the callback that symbolizes the frames of `builder`, which it borrows. */
struct stz_namer stz_capture_builder_get_symbolizer_callback(struct stz_capture_builder *builder);

/* Flushes the writer of `builder`, and symbolizes all sampled JIT code. Fails if the writer does.
 */
STZ_MUST_USE struct stz_error *
stz_capture_builder_symbolize_jit_code(struct stz_capture_builder *builder);

/* Adds `message` as a warning note to the capture of `builder`. Fails if the writer fails. */
STZ_MUST_USE struct stz_error *stz_capture_builder_add_warning(struct stz_capture_builder *builder,
                                                               const char *message);

/* Returns the totals of the events that `builder` has processed so far. */
struct stz_capture_builder_totals
stz_capture_builder_get_totals(const struct stz_capture_builder *builder);

#endif
