/* Accumulates samples in a block: their stacks in a call tree, their other fields in columns. */
#ifndef STZ_WRITER_BLOCK_BUILDER_H
#define STZ_WRITER_BLOCK_BUILDER_H

#include "writer/call_tree_builder.h"

/*
 * The maximum of a block's node count plus its sample count. A block of this size stays in the CPU
 * cache, both in the writer and in readers.
 */
enum { STZ_MAX_BLOCK_ITEMS = 5 << 15 };

/* It contains pointers to itself, so it must not be moved after initialization. */
struct stz_block_builder {
    struct stz_pool *pool; /* owns all its memory */
    struct stz_block block;
    struct stz_chunk_header header; /* the block's kind, flags, row count and time range */
    size_t max_stack_word_count;    /* over the block's samples */

    struct stz_map contexts;    /* the distinct stz_block_context values */
    uint32_t context_hints[64]; /* by the low bits of a thread id: its last context index */
    struct stz_call_tree_builder call_tree;
};

/* Initializes `builder` with an empty block. `pool` must outlive it. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_block_builder_init(struct stz_block_builder *builder,
                                                      struct stz_pool *pool);

/* Empties the block of `builder`, except for its value types. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_block_builder_reset_block(struct stz_block_builder *builder);

/* Returns whether the block of `builder` is certain to stay within its limits with `sample`. */
bool stz_block_builder_has_capacity(const struct stz_block_builder *builder,
                                    const struct stz_sample *sample);

/*
 * Adds a validated `sample` to `builder`, and stores it with `context`. Fails if out of memory, and
 * `builder` is then unusable.
 */
STZ_MUST_USE struct stz_error *
stz_block_builder_add_sample(struct stz_block_builder *builder, const struct stz_sample *sample,
                             const struct stz_block_context *context);

/*
 * Completes `builder->block` for encoding, with its frames sorted by process and pc. Reset the
 * block before adding more samples. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_block_builder_finish_block(struct stz_block_builder *builder);

#endif
