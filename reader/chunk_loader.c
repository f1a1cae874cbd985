/* Loads sample and free chunks, and converts them from stored ids and times to the catalog's. */
#include "reader/chunk_loader.h"

#include "format/row_codec.h"
#include "reader/catalog.h"
#include "reader/id_map.h"

struct stz_chunk_loader stz_chunk_loader_from_reader(const struct stz_reader *reader)
{
    struct stz_chunk_loader loader = {.reader = reader};
    stz_chunk_decoder_init(&loader.decoder, reader->pool.allocator);
    return loader;
}

void stz_chunk_loader_deinit(struct stz_chunk_loader *loader)
{
    stz_chunk_decoder_deinit(&loader->decoder);
}

struct stz_error *stz_chunk_load_payload(struct stz_chunk_loader *loader,
                                         const struct stz_chunk *chunk)
{
    const struct stz_input *input = stz_reader_get_capture(loader->reader, chunk)->input;
    stz_byte_vector *payload = &loader->payload;
    STZ_TRY(STZ_RESIZE(&loader->decoder.pool, payload, chunk->header.payload_size));
    STZ_TRY(input->read(input->context, chunk->input_offset + STZ_HEADER_SIZE, payload->items,
                        payload->count));
    uint32_t checksum = stz_payload_get_checksum(payload->items, payload->count);
    if (checksum != chunk->header.payload_checksum)
        return STZ_MALFORMED("payload checksum is 0x%08x, expected 0x%08x from the header",
                             checksum, chunk->header.payload_checksum);
    return NULL;
}

struct stz_error *stz_chunk_load_message(struct stz_chunk_loader *loader,
                                         const struct stz_chunk *chunk,
                                         const Sampletrie__Capture **message)
{
    STZ_TRY(stz_chunk_load_payload(loader, chunk));
    return stz_chunk_decode_payload(&loader->decoder, &chunk->header, loader->payload.items,
                                    message);
}

struct stz_error *stz_chunk_load_raw_block(struct stz_chunk_loader *loader,
                                           const struct stz_chunk *chunk)
{
    const Sampletrie__Capture *message;
    STZ_TRY(stz_chunk_load_message(loader, chunk, &message));
    return stz_block_decode(&loader->decoder, &chunk->header, message->blocks[0], &loader->block);
}

/* Converts the time column of `loader->block`, if it is decoded, to catalog times. */
static void shift_sample_times(struct stz_chunk_loader *loader, const struct stz_chunk *chunk)
{
    const struct stz_block *block = &loader->block;
    const stz_u64_vector *times = &block->columns[STZ_COLUMN_TIME];
    int64_t shift = stz_reader_get_capture(loader->reader, chunk)->time_shift;
    for (size_t i = 0; shift && i < times->count; i++)
        if (!(stz_block_get_sample_context(block, i)->context.flags & STZ_SAMPLE_NO_TIME))
            times->items[i] += (uint64_t)shift;
}

struct stz_error *stz_chunk_load_times(struct stz_chunk_loader *loader,
                                       const struct stz_chunk *chunk)
{
    if (!loader->block.has_unread_times)
        return NULL;
    STZ_TRY(stz_block_decode_times(&loader->decoder, &chunk->header, &loader->block));
    shift_sample_times(loader, chunk);
    return NULL;
}

/* Sets `loader->value_type_ids`. */
static struct stz_error *resolve_value_types(struct stz_chunk_loader *loader)
{
    stz_id *ids = loader->value_type_ids;
    for (size_t i = 0; i < loader->block.value_types.count; i++) {
        const struct stz_value_type *type = &loader->block.value_types.items[i];
        ids[i] = stz_catalog_find_value_type(loader->reader, type);
        if (!ids[i])
            return STZ_MALFORMED("values[%zu] has name \"%.64s\", unit \"%.64s\" and decimals %u, "
                                 "expected a row of the value_types table",
                                 i, type->name, type->unit, type->decimals);
        for (size_t j = 0; j < i; j++)
            if (ids[j] == ids[i])
                return STZ_MALFORMED("values[%zu] repeats the type \"%.64s\" of values[%zu], "
                                     "expected distinct types",
                                     i, type->name, j);
    }
    return NULL;
}

struct stz_error *stz_chunk_load_block(struct stz_chunk_loader *loader,
                                       const struct stz_chunk *chunk)
{
    const struct stz_input_capture *capture = stz_reader_get_capture(loader->reader, chunk);
    struct stz_block *block = &loader->block;
    STZ_TRY(stz_chunk_load_raw_block(loader, chunk));
    STZ_EACH (frame, &block->frames)
        STZ_TRY(stz_capture_translate_id(capture, STZ_TABLE_PROCESSES, &frame->process));
    STZ_EACH (context, &block->contexts) {
        STZ_TRY(stz_capture_translate_id(capture, STZ_TABLE_PROCESSES, &context->context.process));
        STZ_TRY(stz_capture_translate_id(capture, STZ_TABLE_LABELS, &context->context.labels));
    }
    STZ_TRY(resolve_value_types(loader));
    /* Reserved here so that stz_chunk_loader_get_sample cannot fail. */
    size_t max_depth =
        block->options.skip_sample_details ? 0 : STZ_MIN(block->nodes.count, STZ_MAX_STACK_DEPTH);
    STZ_TRY(STZ_RESERVE(&loader->decoder.pool, &loader->pcs, max_depth));
    STZ_TRY(STZ_RESERVE(&loader->decoder.pool, &loader->pc_kinds, max_depth));
    shift_sample_times(loader, chunk);
    return loader->reader->has_timed_names ? stz_chunk_loader_split_contexts(loader, chunk) : NULL;
}

struct stz_error *stz_chunk_load_frees(struct stz_chunk_loader *loader,
                                       const struct stz_chunk *chunk)
{
    const struct stz_input_capture *capture = stz_reader_get_capture(loader->reader, chunk);
    const struct stz_chunk_header *header = &chunk->header;
    const Sampletrie__Capture *message;
    struct stz_row_array rows = {&stz_free_schema};
    STZ_TRY(stz_chunk_load_message(loader, chunk, &message));
    STZ_TRY(stz_rows_read_range(message->frees[0], &(stz_id){0}, &rows.count));
    if (rows.count != header->row_count)
        return STZ_MALFORMED("free count is %zu, expected header row count %u", rows.count,
                             header->row_count);
    STZ_TRY(STZ_RESET(&loader->decoder.pool, &loader->frees, rows.count));
    rows.items = loader->frees.items;
    STZ_TRY(stz_rows_decode(&loader->decoder, message->frees[0], rows));
    STZ_EACH (record, &loader->frees) {
        if (record->time < header->first_time || record->time > header->last_time)
            return STZ_MALFORMED("free.time is %" PRId64 ", expected the header's range %" PRId64
                                 " to %" PRId64,
                                 record->time, header->first_time, header->last_time);
        record->time += capture->time_shift;
        STZ_TRY(stz_capture_translate_id(capture, STZ_TABLE_PROCESSES, &record->process));
    }
    return NULL;
}

struct stz_sample stz_chunk_loader_get_sample(struct stz_chunk_loader *loader, size_t sample_index)
{
    const struct stz_block *block = &loader->block;
    const struct stz_block_context *context = stz_block_get_sample_context(block, sample_index);
#define GET_COLUMN(column) stz_block_get_column_value(block, column, sample_index)
    struct stz_sample sample = {
        .context = context->context,
        .time = (int64_t)GET_COLUMN(STZ_COLUMN_TIME),
        .cpu = (uint32_t)GET_COLUMN(STZ_COLUMN_CPU),
        .pcs = loader->pcs.items,
        .pc_kinds = loader->pc_kinds.items,
        .stack_words = loader->stack_words,
        .stack_word_count = context->stack_word_count,
        .pc_marker = GET_COLUMN(STZ_COLUMN_PC_MARKER),
        .link_register = GET_COLUMN(STZ_COLUMN_LINK_REGISTER),
        .allocation_address = GET_COLUMN(STZ_COLUMN_ALLOCATION_ADDRESS),
        .allocation_size = GET_COLUMN(STZ_COLUMN_ALLOCATION_SIZE),
        .allocation_serial = GET_COLUMN(STZ_COLUMN_ALLOCATION_SERIAL),
        .values = loader->values,
    };
    const struct stz_call_node *nodes = block->nodes.items;
    for (size_t node = block->samples.items[sample_index].node; node; node = nodes[node].parent) {
        const struct stz_frame *frame = &block->frames.items[nodes[node].frame];
        loader->pcs.items[sample.depth] = frame->pc;
        loader->pc_kinds.items[sample.depth++] = (uint8_t)frame->kind;
    }
    for (size_t i = 0; i < sample.stack_word_count; i++)
        loader->stack_words[i] = GET_COLUMN(STZ_COLUMN_STACK_WORDS + i);
    for (size_t i = 0; i < block->value_types.count; i++)
        if (context->value_mask >> i & 1)
            loader->values[sample.value_count++] = (struct stz_value){
                loader->value_type_ids[i], (int64_t)GET_COLUMN(STZ_COLUMN_VALUES + i)};
#undef GET_COLUMN
    return sample;
}
