/*
 * The "samples" array of a CpuSamples response, from getCpuSamples or getAllocationTraces.
 *
 * A sample is written as soon as it is read if the tables, the pid and the period precede it, as in
 * the VM's own output. If a tool has reordered the keys, samples are buffered until the end.
 */
#ifndef STZ_CONVERT_DART_CPU_SAMPLES_H
#define STZ_CONVERT_DART_CPU_SAMPLES_H

#include "convert/dart/stacks.h"

/* A sample that has been read but not written. Its two stacks are ranges of `indices`. */
struct stz_dart_pending_sample {
    struct stz_dart_sample sample;
    size_t stack_start, stack_depth; /* "stack" */
    size_t code_start, code_depth;   /* "_codeStack" */
};

struct stz_dart_cpu_samples {
    struct stz_dart_writer *writer;
    struct stz_dart_tables tables;
    struct stz_dart_stacks *stacks; /* NULL until the first flush */
    STZ_VECTOR(struct stz_dart_pending_sample) pending_samples;
    stz_u32_vector indices;
};

/* Initializes `samples` to use the borrowed `writer` and its pool. */
void stz_dart_cpu_samples_init(struct stz_dart_cpu_samples *samples,
                               struct stz_dart_writer *writer);

/* Frees the tables of `samples`. */
void stz_dart_cpu_samples_deinit(struct stz_dart_cpu_samples *samples);

/* Reads the array at `json`, and writes or buffers it in `samples`. Any error is set on `json`. */
void stz_dart_cpu_samples_read_array(struct stz_json_reader *json,
                                     struct stz_dart_cpu_samples *samples);

/* Writes the pending samples of `samples`. Fails with the writer's error. */
STZ_MUST_USE struct stz_error *stz_dart_cpu_samples_flush(struct stz_dart_cpu_samples *samples);

/*
 * If the current member of `json` is "vmTag" or "userTag", interns it in `writer` and stores its ID
 * in `sample`. DevTools events have these members too. Any error is set on `json`.
 */
void stz_dart_read_tag(struct stz_json_reader *json, struct stz_dart_writer *writer,
                       struct stz_dart_sample *sample);

/* Reads a time in microseconds from `json`, and returns nanoseconds. Any error is set on `json`. */
int64_t stz_dart_read_time(struct stz_json_reader *json);

#endif
