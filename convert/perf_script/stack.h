/*
 * Collects the frame lines of one sample, and converts them to addresses. A few thousand distinct
 * lines make up most of a file, so each is parsed once and then found in a cache.
 */
#ifndef STZ_CONVERT_PERF_SCRIPT_STACK_H
#define STZ_CONVERT_PERF_SCRIPT_STACK_H

#include "convert/printed_frames.h"

/* A distinct frame line. */
struct stz_script_line {
    uint64_t address; /* as printed */
    stz_id function;
    uint32_t inlined_symbol; /* an index in `strings`, or STZ_NO_INDEX if it has a module */
    uint32_t next_index;     /* of the line that followed it last */
    bool is_inlined;
};

/* A frame line of the current sample, and the source line that `-F +srcline` prints under it. */
struct stz_script_frame {
    uint32_t line_index;
    uint32_t file_index; /* in `strings`; valid if `line_number` is nonzero */
    uint32_t line_number;
    bool is_inlined;
};

/* Zero-initialize it, and set `output.writer`. */
struct stz_script_stack {
    struct stz_printed_frames output; /* its pool has the memory of all other members */
    struct stz_map line_texts;
    STZ_VECTOR(struct stz_script_line) lines;   /* parallel to `line_texts` */
    struct stz_map strings;                     /* NUL-terminated file names and symbols */
    STZ_VECTOR(struct stz_script_frame) frames; /* leaf first */
    stz_u64_vector addresses;
    stz_byte_vector is_root; /* by function ID: it was the outermost frame of a sample */
    STZ_VECTOR(char) string_buffer;
};

/* The following functions that return an error fail on a limit, or with the writer's error. */

/* Returns the index of the cached frame line `text`, or STZ_NO_INDEX. */
uint32_t stz_script_stack_find_line(struct stz_script_stack *stack, struct stz_span text);

/* Caches the new line `text`, which was parsed into `frame`, and stores its `*index`. */
STZ_MUST_USE struct stz_error *stz_script_stack_add_line(struct stz_script_stack *stack,
                                                         struct stz_span text,
                                                         const struct stz_printed_frame *frame,
                                                         uint32_t *index);

/* Appends the cached line at `index` to `stack`, as the caller of its frames. */
STZ_MUST_USE struct stz_error *stz_script_stack_push_frame(struct stz_script_stack *stack,
                                                           uint32_t index);

/* Applies the source line `text`, such as "main.c:12 (inlined)", to the last frame of `stack`. */
STZ_MUST_USE struct stz_error *stz_script_stack_set_source_line(struct stz_script_stack *stack,
                                                                struct stz_span text);

/* Returns whether the last frame of `stack` is in a function at which an earlier stack ended. */
bool stz_script_stack_has_known_root(const struct stz_script_stack *stack);

/* Writes `sample` with the frames of `stack`, and removes them. Invalidates all line indices. */
STZ_MUST_USE struct stz_error *stz_script_stack_write_sample(struct stz_script_stack *stack,
                                                             struct stz_sample *sample);

#endif
