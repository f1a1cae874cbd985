/*
 * Encodes a block as a Block message. Samples are stored grouped by thread, in their original order
 * within each thread. That compresses better, because one thread's times advance evenly and its
 * consecutive stacks are similar.
 */
#include "format/block.h"

#include "format/call_tree_codec.h"
#include "format/column.h"
#include "format/row_codec.h"
#include "util/sort.h"

struct block_encoder {
    struct stz_chunk_encoder *chunk_encoder;
    const struct stz_block *block;
    stz_u32_vector sample_order; /* by output row: the index of the sample */
    uint32_t *preorder_indices;  /* by node index: the node's index in the encoded call tree */
};

/* Stores in `thread_indices`, which is zeroed, a dense index for the thread of each context. */
static struct stz_error *assign_thread_indices(struct stz_pool *pool, const struct stz_block *block,
                                               uint32_t *thread_indices)
{
    stz_sort_entry_vector sorted = {0};
    STZ_TRY(STZ_RESIZE(pool, &sorted, block->contexts.count));
    for (size_t i = 0; i < sorted.count; i++)
        sorted.items[i] = (struct stz_sort_entry){block->contexts.items[i].context.thread, i};
    STZ_TRY(stz_radix_sort_entries(pool, &sorted));
    for (uint32_t i = 1, thread_index = 0; i < sorted.count; i++) {
        thread_index += sorted.items[i].key != sorted.items[i - 1].key;
        thread_indices[sorted.items[i].item] = thread_index;
    }
    return NULL;
}

/* Sets `encoder->sample_order` with a stable sort. */
static struct stz_error *sort_samples_by_thread(struct block_encoder *encoder)
{
    struct stz_pool *pool = &encoder->chunk_encoder->message_pool;
    const struct stz_block *block = encoder->block;
    uint32_t *thread_indices; /* by context index */
    stz_u32_vector keys = {0};
    STZ_TRY(STZ_NEW(pool, thread_indices, block->contexts.count));
    STZ_TRY(STZ_RESIZE(pool, &keys, block->samples.count));
    STZ_TRY(assign_thread_indices(pool, block, thread_indices));
    for (size_t i = 0; i < keys.count; i++)
        keys.items[i] = thread_indices[block->samples.items[i].context];
    return stz_counting_sort_indices(pool, &keys, block->contexts.count, &encoder->sample_order);
}

/* Encodes each sample's context index and leaf node. */
static struct stz_error *encode_samples(const struct block_encoder *encoder,
                                        Sampletrie__Block *message)
{
    const struct stz_block_sample *samples = encoder->block->samples.items;
    struct stz_chunk_encoder *chunk_encoder = encoder->chunk_encoder;
    size_t count = encoder->block->samples.count;
    STZ_TRY(STZ_RESIZE(&chunk_encoder->pool, &chunk_encoder->column_values, count));
    uint64_t *values = chunk_encoder->column_values.items;
    for (size_t i = 0; i < count; i++)
        values[i] = samples[encoder->sample_order.items[i]].context;
    STZ_TRY(stz_column_encode(chunk_encoder, values, count, STZ_ENCODING_AUTO, &message->context));
    for (size_t i = 0; i < count; i++)
        values[i] = encoder->preorder_indices[samples[encoder->sample_order.items[i]].node];
    return stz_column_encode(chunk_encoder, values, count, STZ_ENCODING_AUTO, &message->path);
}

/* Encodes `column`, a stz_sample_column. `*message` is NULL if all its values are zero. */
static struct stz_error *encode_sample_column(const struct block_encoder *encoder, size_t column,
                                              Sampletrie__Column **message)
{
    const struct stz_block *block = encoder->block;
    struct stz_chunk_encoder *chunk_encoder = encoder->chunk_encoder;
    size_t count = block->columns[column].count ? block->samples.count : 0;
    STZ_TRY(STZ_RESIZE(&chunk_encoder->pool, &chunk_encoder->column_values, count));
    uint64_t *values = chunk_encoder->column_values.items;
    for (size_t i = 0; i < count; i++)
        values[i] = stz_block_get_column_value(block, column, encoder->sample_order.items[i]);
    return stz_column_encode(chunk_encoder, values, count, STZ_ENCODING_AUTO, message);
}

/* Omits trailing columns of zeros. Earlier ones become empty messages, to keep the indices. */
static struct stz_error *encode_stack_words(const struct block_encoder *encoder,
                                            Sampletrie__Block *message)
{
    struct stz_chunk_encoder *chunk_encoder = encoder->chunk_encoder;
    STZ_TRY(STZ_NEW(&chunk_encoder->message_pool, message->stack_words, STZ_MAX_STACK_WORDS));
    for (size_t i = 0; i < STZ_MAX_STACK_WORDS; i++) {
        Sampletrie__Column **column = &message->stack_words[i];
        STZ_TRY(encode_sample_column(encoder, STZ_COLUMN_STACK_WORDS + i, column));
        if (*column) {
            message->n_stack_words = i + 1;
            continue;
        }
        *column = stz_chunk_encoder_create_message(chunk_encoder, &sampletrie__column__descriptor);
        STZ_TRY(stz_check_allocation(*column));
    }
    return NULL;
}

static ProtobufCBinaryData get_string_bytes(const char *string)
{
    return (ProtobufCBinaryData){strlen(string), (uint8_t *)string};
}

/* Encodes the value types and their columns of amounts. */
static struct stz_error *encode_values(const struct block_encoder *encoder,
                                       Sampletrie__Block *message)
{
    struct stz_chunk_encoder *chunk_encoder = encoder->chunk_encoder;
    STZ_TRY(
        STZ_NEW(&chunk_encoder->message_pool, message->values, encoder->block->value_types.count));
    STZ_EACH (type, &encoder->block->value_types) {
        Sampletrie__Values *values =
            stz_chunk_encoder_create_message(chunk_encoder, &sampletrie__values__descriptor);
        STZ_TRY(stz_check_allocation(values));
        values->name = get_string_bytes(type->name);
        values->unit = get_string_bytes(type->unit);
        values->decimals = type->decimals;
        STZ_TRY(
            encode_sample_column(encoder, STZ_COLUMN_VALUES + message->n_values, &values->amounts));
        message->values[message->n_values++] = values;
    }
    return NULL;
}

struct stz_error *stz_block_encode(struct stz_chunk_encoder *encoder, const struct stz_block *block,
                                   Sampletrie__Block **message)
{
    Sampletrie__Block *encoded = *message =
        stz_chunk_encoder_create_message(encoder, &sampletrie__block__descriptor);
    STZ_TRY(stz_check_allocation(encoded));
    struct stz_row_array frames = {&stz_frame_schema, block->frames.items + 1,
                                   block->frames.count - 1};
    struct stz_row_array contexts = {&stz_context_schema, block->contexts.items,
                                     block->contexts.count};
    STZ_TRY(stz_rows_encode(encoder, frames, 0, &sampletrie__frames__descriptor, &encoded->frames));
    STZ_TRY(stz_rows_encode(encoder, contexts, 0, &sampletrie__contexts__descriptor,
                            &encoded->contexts));

    struct block_encoder block_encoder = {encoder, block};
    STZ_TRY(stz_call_tree_encode(encoder, block, &encoded->paths, &block_encoder.preorder_indices));
    STZ_TRY(sort_samples_by_thread(&block_encoder));
    STZ_TRY(encode_samples(&block_encoder, encoded));
    for (size_t column = 0; column < STZ_COLUMN_STACK_WORDS; column++) {
        Sampletrie__Column *column_message;
        STZ_TRY(encode_sample_column(&block_encoder, column, &column_message));
        *stz_message_get_field_address(encoded, STZ_FIRST_COLUMN_FIELD + column) = column_message;
    }
    STZ_TRY(encode_stack_words(&block_encoder, encoded));
    return encode_values(&block_encoder, encoded);
}
