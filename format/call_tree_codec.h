/*
 * Converts between a block's call tree and the Paths message.
 *
 * A frame's successors are the frames that occur as its callees anywhere in the tree. Most frames
 * have few, so the message lists them once per frame, the most frequent first. Each node is then
 * one small "step", in preorder, which selects its frame from the successor list of its parent's
 * frame.
 */
#ifndef STZ_FORMAT_CALL_TREE_CODEC_H
#define STZ_FORMAT_CALL_TREE_CODEC_H

#include "format/block.h"

/* The bit layout of a step. */
enum {
    STZ_STEP_HAS_NEXT_SIBLING = 1 << 0,
    /* Often implied by the frame, but storing it spares the decoder a dependent load. */
    STZ_STEP_IS_LEAF = 1 << 1,
    /* The higher bits count the successors skipped since the previous sibling or the list start. */
    STZ_STEP_SKIP_SHIFT = 2,
};

/*
 * Encodes `block->nodes` as `*message`. Stores in `*preorder_indices` an array that maps each node
 * index to its index in the encoded tree. Both are allocated in `encoder->message_pool`. Fails if
 * out of memory.
 */
STZ_MUST_USE struct stz_error *stz_call_tree_encode(struct stz_chunk_encoder *encoder,
                                                    const struct stz_block *block,
                                                    Sampletrie__Paths **message,
                                                    uint32_t **preorder_indices);

/*
 * Decodes `message` into `block->nodes`, which grows in `decoder->pool`. `block->frames` must be
 * decoded already, and `decoder->scratch` must not be in use. A NULL `message` is a tree with only
 * the root. Fails with STZ_ERROR_MALFORMED or STZ_ERROR_LIMIT.
 */
STZ_MUST_USE struct stz_error *stz_call_tree_decode(struct stz_chunk_decoder *decoder,
                                                    const Sampletrie__Paths *message,
                                                    struct stz_block *block);

#endif
