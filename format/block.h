/*
 * The in-memory form of a block of samples, and its codec. A block contains the call tree of its
 * samples' stacks and repeats their value types, so it can be aggregated without any other chunk.
 */
#ifndef STZ_FORMAT_BLOCK_H
#define STZ_FORMAT_BLOCK_H

#include "format/column.h"
#include "format/schema.h"

/* Indices into stz_block.columns. Each column has one row per sample. */
enum stz_sample_column {
    STZ_COLUMN_TIME,
    STZ_COLUMN_CPU,
    STZ_COLUMN_PC_MARKER,
    STZ_COLUMN_LINK_REGISTER,
    STZ_COLUMN_ALLOCATION_ADDRESS,
    STZ_COLUMN_ALLOCATION_SIZE,
    STZ_COLUMN_ALLOCATION_SERIAL,
    /* Plus the index of a stack word. */
    STZ_COLUMN_STACK_WORDS,
    /* Plus an index into stz_block.value_types. */
    STZ_COLUMN_VALUES = STZ_COLUMN_STACK_WORDS + STZ_MAX_STACK_WORDS,
    STZ_COLUMN_COUNT = STZ_COLUMN_VALUES + STZ_MAX_VALUE_TYPES,
};

/*
 * The field index of `time` in the Block message. The other columns before STZ_COLUMN_STACK_WORDS
 * follow it in the same order.
 */
enum { STZ_FIRST_COLUMN_FIELD = 5 };

/* A node of a call tree. Node 0 is the root, which represents the empty stack. */
struct stz_call_node {
    uint32_t parent; /* a node index; after decoding, lower than this node's index */
    uint32_t frame;  /* an index into stz_block.frames */
};

typedef STZ_VECTOR(struct stz_call_node) stz_call_node_vector;

struct stz_block_sample {
    uint32_t context; /* an index into stz_block.contexts */
    uint32_t node;    /* the node index of the stack's leaf */
};

/* Selects the data that decoding skips. With all fields zero, everything is decoded. */
struct stz_decode_options {
    bool skip_stacks;            /* every sample gets an empty stack and no stack words */
    bool skip_sample_details;    /* what only stz_chunk_loader_get_sample needs */
    bool skip_times;             /* they are decoded later by stz_block_decode_times, if at all */
    const char *only_value_name; /* if not NULL, skips the amounts of value types not named so */
};

struct stz_block {
    struct stz_decode_options options; /* set by the caller before decoding */
    STZ_VECTOR(struct stz_block_sample) samples;
    STZ_VECTOR(struct stz_frame) frames; /* frame 0 is zeroed, and belongs to the root */
    stz_call_node_vector nodes;          /* in preorder after decoding */
    STZ_VECTOR(struct stz_block_context) contexts;
    STZ_VECTOR(struct stz_value_type) value_types;
    stz_u64_vector columns[STZ_COLUMN_COUNT]; /* rows past the end of a vector are zero */

    /* Set by decoding only. */
    bool has_untimed_samples; /* some context has STZ_SAMPLE_NO_TIME */
    bool has_unread_times;    /* the time column is still in `time_reader` */
    struct stz_column_reader time_reader;
};

/* Returns the value of `column`, a stz_sample_column, for the sample at `sample_index`. */
static inline uint64_t stz_block_get_column_value(const struct stz_block *block, size_t column,
                                                  size_t sample_index)
{
    const stz_u64_vector *values = &block->columns[column];
    return sample_index < values->count ? values->items[sample_index] : 0;
}

/* Returns the context of the sample at `sample_index` in `block`. */
static inline const struct stz_block_context *
stz_block_get_sample_context(const struct stz_block *block, size_t sample_index)
{
    return &block->contexts.items[block->samples.items[sample_index].context];
}

/*
 * Encodes `block` as `*message`, which is allocated in `encoder->message_pool` and borrows the
 * block's value type strings. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_block_encode(struct stz_chunk_encoder *encoder,
                                                const struct stz_block *block,
                                                Sampletrie__Block **message);

/*
 * Decodes `message`, from the chunk with `header`, into `block` as `block->options` specifies. The
 * block's vectors are reused and grow in `decoder->pool`; its strings are valid until `decoder`
 * decodes another payload. On success every context, node and frame index is in range. Fails with
 * STZ_ERROR_MALFORMED or STZ_ERROR_LIMIT.
 */
STZ_MUST_USE struct stz_error *stz_block_decode(struct stz_chunk_decoder *decoder,
                                                const struct stz_chunk_header *header,
                                                const Sampletrie__Block *message,
                                                struct stz_block *block);

/*
 * Decodes the time column of a `block` with `has_unread_times`, before `decoder` decodes another
 * payload. Fails with STZ_ERROR_MALFORMED if the times do not match the range in `header`.
 */
STZ_MUST_USE struct stz_error *stz_block_decode_times(struct stz_chunk_decoder *decoder,
                                                      const struct stz_chunk_header *header,
                                                      struct stz_block *block);

#endif
