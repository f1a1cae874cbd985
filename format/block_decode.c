/*
 * Decodes and validates a Block message. The per-sample loops only accumulate a validity flag,
 * without branching; a cold function then searches for the invalid value to report it.
 */
#include "format/block.h"

#include "format/call_tree_codec.h"
#include "format/row_codec.h"
#include "util/limit_check.h"

static struct stz_error *decode_frames(struct stz_chunk_decoder *decoder,
                                       const Sampletrie__Frames *message, struct stz_block *block)
{
    struct stz_row_array rows = {&stz_frame_schema};
    STZ_TRY(stz_rows_read_range(message, &(stz_id){0}, &rows.count));
    STZ_TRY(STZ_RESET(&decoder->pool, &block->frames, rows.count + 1));
    rows.items = block->frames.items + 1;
    STZ_TRY(stz_rows_decode(decoder, message, rows));
    STZ_EACH (frame, &block->frames)
        if (frame->kind > STZ_PC_EXACT)
            return STZ_MALFORMED("frame.kind is %u, expected 0 (return address) or 1 (exact)",
                                 frame->kind);
    return NULL;
}

/* Requires `block->value_types`. */
static struct stz_error *decode_contexts(struct stz_chunk_decoder *decoder,
                                         const Sampletrie__Contexts *message,
                                         struct stz_block *block)
{
    struct stz_row_array rows = {&stz_context_schema};
    STZ_TRY(stz_rows_read_range(message, &(stz_id){0}, &rows.count));
    if (rows.count > block->samples.count)
        return STZ_MALFORMED("context count %zu exceeds sample count %zu", rows.count,
                             block->samples.count);
    STZ_TRY(STZ_RESET(&decoder->pool, &block->contexts, rows.count));
    rows.items = block->contexts.items;
    STZ_TRY(stz_rows_decode(decoder, message, rows));
    size_t type_count = block->value_types.count;
    block->has_untimed_samples = false;
    STZ_EACH (context, &block->contexts) {
        block->has_untimed_samples |= (context->context.flags & STZ_SAMPLE_NO_TIME) != 0;
        STZ_TRY(stz_value_check_limit("the number of stack words", context->stack_word_count,
                                      STZ_MAX_STACK_WORDS));
        if (type_count < STZ_MAX_VALUE_TYPES && context->value_mask >> type_count)
            return STZ_MALFORMED("context.value_mask is 0x%" PRIx64
                                 ", expected only bits below the block's value type count %zu",
                                 context->value_mask, type_count);
    }
    return NULL;
}

/* Validates `message` and, unless `is_skipped`, decodes it into `block->columns[column]`. */
static struct stz_error *decode_sample_column(struct stz_chunk_decoder *decoder,
                                              const Sampletrie__Column *message,
                                              const char *column_name, bool is_skipped,
                                              struct stz_block *block, size_t column)
{
    if (!message)
        return NULL;
    struct stz_column_reader reader;
    STZ_TRY(stz_column_reader_init(decoder, message, column_name, block->samples.count, &reader));
    return is_skipped ? NULL : stz_column_read_all(decoder, &reader, &block->columns[column]);
}

/* Stores in `*string` a NUL-terminated copy of `bytes` in `decoder->message_pool`. */
static struct stz_error *decode_string(struct stz_chunk_decoder *decoder, ProtobufCBinaryData bytes,
                                       const char **string)
{
    STZ_TRY(stz_value_check_limit("the length of a name", bytes.len, STZ_MAX_NAME_LENGTH));
    *string = stz_pool_copy_string(&decoder->message_pool, (const char *)bytes.data, bytes.len);
    return stz_check_allocation(*string);
}

/* Decodes the value types and their columns of amounts. */
static struct stz_error *decode_values(struct stz_chunk_decoder *decoder,
                                       const Sampletrie__Block *message, struct stz_block *block)
{
    STZ_TRY(
        stz_value_check_limit("the number of value types", message->n_values, STZ_MAX_VALUE_TYPES));
    STZ_TRY(STZ_RESET(&decoder->pool, &block->value_types, message->n_values));
    for (size_t i = 0; i < message->n_values; i++) {
        const Sampletrie__Values *values = message->values[i];
        struct stz_value_type *type = &block->value_types.items[i];
        type->decimals = values->decimals;
        STZ_TRY(decode_string(decoder, values->name, &type->name));
        STZ_TRY(decode_string(decoder, values->unit, &type->unit));
        const char *requested_name = block->options.only_value_name;
        bool is_skipped = requested_name && strcmp(type->name, requested_name) != 0;
        STZ_TRY(decode_sample_column(decoder, values->amounts, "amounts", is_skipped, block,
                                     STZ_COLUMN_VALUES + i));
    }
    return NULL;
}

/* Reports the first out-of-range index in a batch of `contexts` and `nodes`. There must be one. */
__attribute__((cold)) static struct stz_error *
create_index_error(const struct stz_block *block, const uint64_t *contexts, const uint64_t *nodes)
{
    size_t i = 0;
    while (contexts[i] < block->contexts.count && nodes[i] < block->nodes.count)
        i++;
    if (contexts[i] >= block->contexts.count)
        return STZ_MALFORMED("sample.context is %" PRIu64 ", expected less than context count %zu",
                             contexts[i], block->contexts.count);
    return STZ_MALFORMED("sample.path is %" PRIu64 ", expected at most node_count %zu", nodes[i],
                         block->nodes.count - 1);
}

/* Decodes each sample's context and leaf node. Requires `block->contexts` and `block->nodes`. */
static struct stz_error *decode_samples(struct stz_chunk_decoder *decoder,
                                        const Sampletrie__Block *message, struct stz_block *block)
{
    struct stz_column_reader context_reader, node_reader;
    const Sampletrie__Column *node_column = block->options.skip_stacks ? NULL : message->path;
    size_t sample_count = block->samples.count;
    STZ_TRY(stz_column_reader_init(decoder, message->context, "context", sample_count,
                                   &context_reader));
    STZ_TRY(stz_column_reader_init(decoder, node_column, "path", sample_count, &node_reader));

    uint64_t contexts[STZ_COLUMN_BATCH_SIZE], nodes[STZ_COLUMN_BATCH_SIZE];
    uint64_t max_context = block->contexts.count - 1, max_node = block->nodes.count - 1;
    struct stz_block_sample *samples = block->samples.items;
    for (size_t count; (count = stz_column_read_batch(&context_reader, contexts));) {
        stz_column_read_batch(&node_reader, nodes);
        uint64_t sign_bits = 0; /* an index is out of range if it or maximum - index is negative */
        for (size_t i = 0; i < count; i++) {
            sign_bits |=
                contexts[i] | (max_context - contexts[i]) | nodes[i] | (max_node - nodes[i]);
            samples[i] = (struct stz_block_sample){(uint32_t)contexts[i], (uint32_t)nodes[i]};
        }
        if ((int64_t)sign_bits < 0)
            return create_index_error(block, contexts, nodes);
        samples += count;
    }
    return NULL;
}

static struct stz_error *check_cpu_range(const stz_u64_vector *cpus)
{
    uint64_t used_bits = 0;
    for (size_t i = 0; i < cpus->count; i++)
        used_bits |= cpus->items[i];
    if (used_bits <= UINT32_MAX)
        return NULL;
    const uint64_t *cpu = cpus->items;
    while (*cpu <= UINT32_MAX)
        cpu++;
    return STZ_MALFORMED("sample.cpu is %" PRIu64 ", expected at most %u", *cpu, UINT32_MAX);
}

/*
 * Checks that untimed samples have time 0, and that the other times span exactly the range in
 * `header`. The reader has validated that range, so this also proves that every time is valid.
 */
static struct stz_error *check_times(const struct stz_chunk_header *header,
                                     const struct stz_block *block)
{
    const uint64_t *times = block->columns[STZ_COLUMN_TIME].items;
    uint64_t min_time = UINT64_MAX, max_time = 0, max_untimed_value = 0;
    for (size_t i = 0; i < block->samples.count; i++) {
        if (block->has_untimed_samples &&
            stz_block_get_sample_context(block, i)->context.flags & STZ_SAMPLE_NO_TIME) {
            max_untimed_value = STZ_MAX(max_untimed_value, times[i]);
        } else {
            min_time = STZ_MIN(min_time, times[i]);
            max_time = STZ_MAX(max_time, times[i]);
        }
    }
    if (max_untimed_value)
        return STZ_MALFORMED("time of an untimed sample is %" PRIu64 ", expected 0",
                             max_untimed_value);
    bool has_timed_samples = min_time <= max_time;
    if (has_timed_samples == (header->first_time == STZ_NO_TIME))
        return STZ_MALFORMED("header first_time is %" PRId64 ", expected %s", header->first_time,
                             has_timed_samples ? "0 or more because a sample has a time"
                                               : "-1 because no sample has a time");
    if (has_timed_samples && min_time != (uint64_t)header->first_time)
        return STZ_MALFORMED("minimum sample time is %" PRIu64
                             ", expected header first_time %" PRId64,
                             min_time, header->first_time);
    if (has_timed_samples && max_time != (uint64_t)header->last_time)
        return STZ_MALFORMED("maximum sample time is %" PRIu64
                             ", expected header last_time %" PRId64,
                             max_time, header->last_time);
    return NULL;
}

struct stz_error *stz_block_decode_times(struct stz_chunk_decoder *decoder,
                                         const struct stz_chunk_header *header,
                                         struct stz_block *block)
{
    block->has_unread_times = false;
    STZ_TRY(stz_column_read_all(decoder, &block->time_reader, &block->columns[STZ_COLUMN_TIME]));
    return check_times(header, block);
}

/* Decodes the columns from STZ_COLUMN_CPU to the last stack word. */
static struct stz_error *decode_optional_columns(struct stz_chunk_decoder *decoder,
                                                 const Sampletrie__Block *message,
                                                 struct stz_block *block)
{
    for (size_t column = STZ_COLUMN_CPU; column < STZ_COLUMN_STACK_WORDS; column++) {
        size_t field_index = STZ_FIRST_COLUMN_FIELD + column;
        bool is_skipped =
            column == STZ_COLUMN_ALLOCATION_ADDRESS && block->options.skip_sample_details;
        STZ_TRY(decode_sample_column(decoder, *stz_message_get_field_address(message, field_index),
                                     message->base.descriptor->fields[field_index].name, is_skipped,
                                     block, column));
    }
    for (size_t i = 0; i < message->n_stack_words; i++)
        STZ_TRY(decode_sample_column(decoder, message->stack_words[i], "stack_words",
                                     block->options.skip_stacks, block,
                                     STZ_COLUMN_STACK_WORDS + i));
    return check_cpu_range(&block->columns[STZ_COLUMN_CPU]);
}

struct stz_error *stz_block_decode(struct stz_chunk_decoder *decoder,
                                   const struct stz_chunk_header *header,
                                   const Sampletrie__Block *message, struct stz_block *block)
{
    STZ_TRY(STZ_RESIZE(&decoder->pool, &block->samples, header->row_count));
    for (size_t column = 0; column < STZ_COLUMN_COUNT; column++)
        block->columns[column].count = 0;
    STZ_TRY(stz_value_check_limit("the number of stack words", message->n_stack_words,
                                  STZ_MAX_STACK_WORDS));

    bool skip_stacks = block->options.skip_stacks;
    STZ_TRY(decode_frames(decoder, skip_stacks ? NULL : message->frames, block));
    STZ_TRY(stz_call_tree_decode(decoder, skip_stacks ? NULL : message->paths, block));
    STZ_TRY(decode_values(decoder, message, block));
    STZ_TRY(decode_contexts(decoder, message->contexts, block));
    STZ_TRY(decode_samples(decoder, message, block));
    STZ_TRY(decode_optional_columns(decoder, message, block));
    bool untimed_flag = header->flags & STZ_CHUNK_HAS_UNTIMED_SAMPLES;
    if (untimed_flag != block->has_untimed_samples)
        return STZ_MALFORMED("header flag for untimed samples is %d, expected %d from the contexts",
                             untimed_flag, block->has_untimed_samples);
    block->has_unread_times = true;
    STZ_TRY(stz_column_reader_init(decoder, message->time, "time", header->row_count,
                                   &block->time_reader));
    return block->options.skip_times ? NULL : stz_block_decode_times(decoder, header, block);
}
