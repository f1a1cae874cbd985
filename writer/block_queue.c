/* Decides whether a finished block is written whole, is split, or waits. */
#include "writer/block_queue.h"

/* In a capture with at least this many samples, no block has more than half of them. */
enum { MIN_SPLIT_SAMPLE_COUNT = 16384 };

static struct stz_error *write_block(struct stz_block_queue *queue, const struct stz_block *block,
                                     struct stz_chunk_header header, bool is_split)
{
    queue->chunk_writer->encoder.prefers_small_size = is_split; /* offsets the cost of splitting */
    Sampletrie__Block *message;
    STZ_TRY(stz_block_encode(&queue->chunk_writer->encoder, block, &message));
    queue->chunk_writer->encoder.prefers_small_size = false;
    Sampletrie__Capture capture = SAMPLETRIE__CAPTURE__INIT;
    capture.n_blocks = 1;
    capture.blocks = &message;
    return stz_chunk_writer_write_message(queue->chunk_writer, header, &capture, queue->level);
}

/* Writes `block` as chunks of at most `max_count` samples. */
static struct stz_error *split_and_write_block(struct stz_block_queue *queue,
                                               const struct stz_block *block,
                                               struct stz_chunk_header header, size_t max_count)
{
    size_t count = block->samples.count;
    if (count <= max_count)
        return count ? write_block(queue, block, header, false) : NULL;
    for (size_t start = 0; start < count; start += max_count) {
        STZ_AUTO(stz_block_slice) *slice = NULL;
        STZ_TRY(stz_block_slice_create(queue->chunk_writer->pool->allocator, block, start,
                                       STZ_MIN(max_count, count - start), &slice));
        STZ_TRY(write_block(queue, &slice->block, slice->header, true));
    }
    return NULL;
}

static struct stz_error *write_oldest_block(struct stz_block_queue *queue, size_t max_count)
{
    STZ_AUTO(stz_block_slice) *oldest = queue->blocks[0];
    queue->block_count--;
    for (size_t i = 0; i < queue->block_count; i++)
        queue->blocks[i] = queue->blocks[i + 1];
    return split_and_write_block(queue, &oldest->block, oldest->header, max_count);
}

static size_t compute_max_block_samples(const struct stz_block_queue *queue, bool is_final)
{
    if (!queue->splits_blocks || (is_final && queue->sample_count < MIN_SPLIT_SAMPLE_COUNT))
        return STZ_MAX_CHUNK_ROWS;
    return STZ_MAX(queue->sample_count, MIN_SPLIT_SAMPLE_COUNT) / 2;
}

struct stz_error *stz_block_queue_add_block(struct stz_block_queue *queue,
                                            const struct stz_block *block,
                                            struct stz_chunk_header header,
                                            enum stz_flush_reason reason)
{
    size_t count = block->samples.count;
    queue->sample_count += count;
    size_t max_count = compute_max_block_samples(queue, reason == STZ_FLUSH_FINAL);
    bool can_wait = reason == STZ_FLUSH_BLOCK_FULL;
    while (queue->block_count && (!can_wait || queue->block_count == STZ_MAX_QUEUED_BLOCKS ||
                                  queue->blocks[0]->block.samples.count <= max_count))
        STZ_TRY(write_oldest_block(queue, max_count));
    if (!can_wait || !count || (!queue->block_count && count <= max_count))
        return split_and_write_block(queue, block, header, max_count);
    STZ_TRY(stz_block_slice_create(queue->chunk_writer->pool->allocator, block, 0, count,
                                   &queue->blocks[queue->block_count]));
    queue->block_count++;
    return NULL;
}

void stz_block_queue_init(struct stz_block_queue *queue, struct stz_chunk_writer *chunk_writer,
                          int level, bool splits_blocks)
{
    *queue = (struct stz_block_queue){chunk_writer, level, splits_blocks};
}

void stz_block_queue_deinit(struct stz_block_queue *queue)
{
    for (size_t i = 0; i < queue->block_count; i++)
        stz_block_slice_destroy(queue->blocks[i]);
}
