/*
 * Writes stacks for formats whose frames have names but no addresses.
 *
 * A capture stores a stack as addresses. So the builder gives each distinct function a code, loads
 * that code at a synthetic address, and returns the address as the frame's identity:
 *
 *     stz_stack_builder_intern_frame(&builder, &(struct stz_named_frame){.function.name = name},
 *                                    &addresses[i]);
 *     stz_stack_builder_add_sample(&builder, addresses, depth, &sample);
 *
 * Ranges are assigned in order of first use: the nth starts at n * range_size, so 0 is never an
 * address. Every function fails with the writer's error, or when out of memory.
 */
#ifndef STZ_CONVERT_STACK_BUILDER_H
#define STZ_CONVERT_STACK_BUILDER_H

#include "util/vector.h"

#include <sampletrie/writer.h>

struct stz_named_frame {
    struct stz_function function; /* its name, and any of raw name, file, line and column */
    enum stz_code_kind kind;
};

/* A `range_size` for formats that have source lines. */
#define STZ_LINE_RANGE_SIZE 4096

/* The code that receives the next source position of a function. */
struct stz_position_range {
    stz_id code; /* 0 if the function has no position yet */
    uint32_t used_size;
    uint64_t address;
};

struct stz_stack_builder {
    struct stz_pool pool;
    struct stz_writer *writer;
    stz_id process;
    uint64_t range_size;               /* in bytes */
    uint64_t range_count;              /* assigned so far */
    stz_u64_vector function_addresses; /* by function ID; 0 if it has none yet */
    stz_u64_vector position_addresses; /* by position ID; 0 if it has none yet */
    STZ_VECTOR(struct stz_position_range) position_ranges; /* by function ID */
    stz_byte_vector pc_kinds; /* all STZ_PC_EXACT; as long as the deepest stack so far */
};

/*
 * Initializes `builder` to write to the borrowed `writer`. `process` must have the flag
 * STZ_PROCESS_MADE_UP_ADDRESSES. `range_size` is the number of addresses in each code: 1, unless
 * the format has inline stacks or offsets.
 */
void stz_stack_builder_init(struct stz_stack_builder *builder, struct stz_writer *writer,
                            stz_id process, uint64_t range_size);

/* Frees the memory of `builder`, which may be zeroed. */
void stz_stack_builder_deinit(struct stz_stack_builder *builder);

/*
 * Stores the address of `frame` in `*address`, and writes its function and code on first use. Equal
 * functions get the same address and the first one's kind. Copies the strings of `frame`.
 */
STZ_MUST_USE struct stz_error *stz_stack_builder_intern_frame(struct stz_stack_builder *builder,
                                                              const struct stz_named_frame *frame,
                                                              uint64_t *address);

/* Like stz_stack_builder_intern_frame, for a `function` that the caller has already written. */
STZ_MUST_USE struct stz_error *stz_stack_builder_intern_function(struct stz_stack_builder *builder,
                                                                 stz_id function,
                                                                 enum stz_code_kind kind,
                                                                 uint64_t *address);

/*
 * Like stz_stack_builder_intern_function, for a frame that is at `position`, such as a line of a
 * function. A position without a line stands for the function itself.
 */
STZ_MUST_USE struct stz_error *
stz_stack_builder_intern_position(struct stz_stack_builder *builder,
                                  const struct stz_position *position, enum stz_code_kind kind,
                                  uint64_t *address);

/*
 * Writes `sample` with the `depth` frames at `addresses`, leaf first. Sets the stack and the
 * process of `sample`, and marks it as unwound; the caller sets all other fields.
 */
STZ_MUST_USE struct stz_error *stz_stack_builder_add_sample(struct stz_stack_builder *builder,
                                                            const uint64_t *addresses, size_t depth,
                                                            struct stz_sample *sample);

/* ---- For formats that also describe machine code or inlining ---- */

/*
 * Like stz_stack_builder_intern_position, for the written position `id`, which is the innermost of
 * an inline stack whose outermost function is `function`. An `id` of 0 stands for `function`.
 */
STZ_MUST_USE struct stz_error *
stz_stack_builder_intern_inline_stack(struct stz_stack_builder *builder, stz_id function, stz_id id,
                                      enum stz_code_kind kind, uint64_t *address);

/* Writes `load` with the builder's process and a new range, whose start it stores in `*address`. */
STZ_MUST_USE struct stz_error *stz_stack_builder_add_range(struct stz_stack_builder *builder,
                                                           struct stz_load load, uint64_t *address);

/* Writes `code` with the size of a range, and loads it. Stores its `*id` and start `*address`. */
STZ_MUST_USE struct stz_error *stz_stack_builder_add_code(struct stz_stack_builder *builder,
                                                          struct stz_code code, stz_id *id,
                                                          uint64_t *address);

/*
 * Records that the byte at `offset` in `code` has the `count` inline `functions`, innermost first.
 */
STZ_MUST_USE struct stz_error *stz_stack_builder_add_inline_stack(struct stz_stack_builder *builder,
                                                                  stz_id code, uint64_t offset,
                                                                  const stz_id *functions,
                                                                  size_t count);

#endif
