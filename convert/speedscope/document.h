/*
 * Decodes a speedscope file into memory. Nothing can be written earlier, because the frames, the
 * weights and the unit may all follow the stacks.
 */
#ifndef STZ_CONVERT_SPEEDSCOPE_DOCUMENT_H
#define STZ_CONVERT_SPEEDSCOPE_DOCUMENT_H

#include "convert/io/stream.h"
#include "util/vector.h"

struct stz_speedscope_frame {
    const char *name, *file; /* `file` may be NULL */
    uint32_t line, column;
};

/* A value of "unit", and the value type that it is converted to. */
struct stz_speedscope_unit {
    const char *name;
    const char *value_name, *value_unit;
    uint32_t scale; /* `value_unit`s per unit */
    bool is_time;
};

struct stz_speedscope_event {
    uint32_t frame;
    bool is_close;
};

struct stz_speedscope_profile {
    const char *name;
    const struct stz_speedscope_unit *unit; /* NULL only if decoding failed before it */
    uint64_t offset;                        /* in bytes */
    /*
     * For each of the `stack_count` stacks: the number of outermost frames that it shares with the
     * previous one, the number of other frames, and their indices from the root to the leaf.
     */
    stz_u32_vector stacks;
    size_t stack_count;
    STZ_VECTOR(long double) weights;
    STZ_VECTOR(struct stz_speedscope_event) events;
    STZ_VECTOR(long double) event_times; /* by event */
};

/* A zeroed struct is empty. */
struct stz_speedscope_document {
    struct stz_pool pool;
    const char *exporter; /* NULL if the file does not name it */
    STZ_VECTOR(struct stz_speedscope_frame) frames;
    STZ_VECTOR(struct stz_speedscope_profile) profiles;
};

/* Frees the memory of `document`. */
void stz_speedscope_document_deinit(struct stz_speedscope_document *document);

/*
 * Decodes `stream` into `document`. Does not validate frame indices. On failure, `document` has the
 * complete frames, stacks, weights and events before the error.
 */
STZ_MUST_USE struct stz_error *
stz_speedscope_document_read(struct stz_speedscope_document *document, struct stz_stream *stream);

#endif
