/*
 * Writes finished blocks so that none has more than half of a large capture's samples, which bounds
 * the loss from one damaged byte. Splitting a block repeats part of its call tree, which costs size
 * and query time. So a block that is too large first waits for more samples, and is split only if
 * it must be written before they arrive.
 */
#ifndef STZ_WRITER_BLOCK_QUEUE_H
#define STZ_WRITER_BLOCK_QUEUE_H

#include "writer/block_slice.h"
#include "writer/chunk_writer.h"

enum { STZ_MAX_QUEUED_BLOCKS = 2 };

/* Why a block was finished, which determines whether it may wait. */
enum stz_flush_reason { STZ_FLUSH_BLOCK_FULL, STZ_FLUSH_REQUESTED, STZ_FLUSH_FINAL };

struct stz_block_queue {
    struct stz_chunk_writer *chunk_writer;
    int level;             /* of compression */
    bool splits_blocks;    /* otherwise each block is written at once, unchanged */
    uint64_t sample_count; /* in all blocks that have been added */
    struct stz_block_slice *blocks[STZ_MAX_QUEUED_BLOCKS]; /* the waiting copies, oldest first */
    size_t block_count;
};

/* Initializes an empty `queue` for the borrowed `chunk_writer`. The other parameters set fields. */
void stz_block_queue_init(struct stz_block_queue *queue, struct stz_chunk_writer *chunk_writer,
                          int level, bool splits_blocks);

/*
 * Writes or copies the finished `block`, whose chunk has `header`. The block may be empty. No block
 * is left waiting unless `reason` is STZ_FLUSH_BLOCK_FULL. Fails with the chunk writer's error or
 * if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_block_queue_add_block(struct stz_block_queue *queue,
                                                         const struct stz_block *block,
                                                         struct stz_chunk_header header,
                                                         enum stz_flush_reason reason);

/* Frees the waiting blocks of `queue` without writing them. */
void stz_block_queue_deinit(struct stz_block_queue *queue);

#endif
