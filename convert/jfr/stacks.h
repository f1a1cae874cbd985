/* Converts the stack traces, frames and methods of a chunk, each on its first use. */
#ifndef STZ_CONVERT_JFR_STACKS_H
#define STZ_CONVERT_JFR_STACKS_H

#include "convert/jfr/records.h"
#include "convert/stack_builder.h"

struct stz_jfr_stack {
    const uint64_t *addresses; /* leaf first */
    size_t depth;
    bool is_truncated;  /* the recorder omitted frames at the root */
    bool has_undefined; /* the chunk lacks the trace, or the name of one of its methods */
};

/* A frame as the chunk stores it, and the key of a converted frame. */
struct stz_jfr_frame_key {
    uint64_t method; /* a key of the pool of methods */
    uint32_t line;
    uint32_t caller; /* if it is inlined: 1 + the index of its caller's converted frame; else 0 */
};

struct stz_jfr_frame {
    uint64_t address; /* 0 until a stack has it as the innermost frame of an inline stack */
    stz_id position;
    stz_id owner; /* the function that it is inlined into, or its own */
    uint16_t inline_depth;
    bool is_native; /* of `owner` */
    bool has_undefined;
};

struct stz_jfr_method {
    stz_id function;
    bool is_native, has_undefined;
};

/* The user sets `builder` and `text_reader`, which are borrowed. The other fields are private. */
struct stz_jfr_stack_converter {
    struct stz_stack_builder *builder;
    struct stz_jfr_text_reader *text_reader;
    struct stz_pool pool;
    const struct stz_jfr_chunk *chunk;
    STZ_VECTOR(struct stz_jfr_method) methods;
    struct stz_map frame_keys;
    STZ_VECTOR(struct stz_jfr_frame) frames; /* by index in `frame_keys` */
    stz_u64_vector cache;   /* for each converted stack: its addresses, and then a header */
    uint64_t evicted_count; /* of the items that preceded those in `cache` */
    STZ_VECTOR(struct stz_jfr_frame_key) raw_frames; /* of the stack being converted */
    stz_u32_vector frame_hints; /* by distance from the root: the previous stack's frame there */
    const struct stz_jfr_type *frame_type; /* that `inlined_key` belongs to */
    uint64_t inlined_key;                  /* of the frame type "Inlined" */
};

/* Frees the memory of `converter`. */
void stz_jfr_stack_converter_deinit(struct stz_jfr_stack_converter *converter);

/* Makes `converter` read the borrowed `chunk`, whose constants have just been indexed. */
void stz_jfr_stack_converter_begin_chunk(struct stz_jfr_stack_converter *converter,
                                         const struct stz_jfr_chunk *chunk);

/*
 * Stores the stack trace of `event` in `*stack`, which the next call with `converter` invalidates.
 * Fails if a constant is invalid or too deep, with the writer's error, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_jfr_stack_converter_get_stack(struct stz_jfr_stack_converter *converter,
                                  const struct stz_jfr_record *event, struct stz_jfr_stack *stack);

#endif
