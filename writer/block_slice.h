/* Extracts a range of a block's samples as a block of its own. */
#ifndef STZ_WRITER_BLOCK_SLICE_H
#define STZ_WRITER_BLOCK_SLICE_H

#include "format/block.h"

struct stz_block_slice {
    struct stz_pool pool;           /* owns the slice */
    struct stz_block block;         /* borrows only the strings of its value types */
    struct stz_chunk_header header; /* the kind, flags, row count and time range of `block` */
};

/*
 * Stores in `*slice` a copy of the `count` samples from index `start` of the finished block
 * `original`, with only the nodes, frames and contexts that they use. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_block_slice_create(struct stz_allocator allocator,
                                                      const struct stz_block *original,
                                                      size_t start, size_t count,
                                                      struct stz_block_slice **slice);

/* Frees `slice`, which may be NULL. */
void stz_block_slice_destroy(struct stz_block_slice *slice);
STZ_DEFINE_AUTO(stz_block_slice)

#endif
