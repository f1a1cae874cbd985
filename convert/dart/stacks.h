/*
 * Converts a sample's "stack" and "_codeStack" to addresses. Writes only the functions and codes
 * that some sample uses.
 *
 * "_codeStack" lists the physical frames. "stack" lists the functions in those frames, including
 * inlined ones, but omits every function of a frame whose owner the VM hides. Aligning the two
 * lists gives each physical frame its inline stack.
 */
#ifndef STZ_CONVERT_DART_STACKS_H
#define STZ_CONVERT_DART_STACKS_H

#include "convert/dart/sample_writer.h"
#include "convert/dart/tables.h"

/* A stack of indices into a table, leaf first. They come from the input, and may be invalid. */
struct stz_dart_indices {
    const uint32_t *items;
    size_t count;
};

struct stz_dart_stacks;

/*
 * Creates `*stacks` in the pool of `writer`, which owns it. `tables` is borrowed; entries added to
 * it later are treated as missing. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_dart_stacks_create(const struct stz_dart_tables *tables,
                                                      struct stz_dart_writer *writer,
                                                      struct stz_dart_stacks **stacks);

/*
 * Writes `sample`, whose "stack" is `functions` and whose "_codeStack" is `codes`. If `codes` is
 * empty or cannot be aligned, each function becomes one frame. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_dart_stacks_add_sample(struct stz_dart_stacks *stacks,
                                                          const struct stz_dart_sample *sample,
                                                          struct stz_dart_indices functions,
                                                          struct stz_dart_indices codes);

#endif
