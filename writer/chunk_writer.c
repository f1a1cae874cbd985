/* Frames and writes chunks, records them for the index, and inserts padding where it is needed. */
#include "writer/chunk_writer.h"

#include "util/limit_check.h"

void stz_chunk_writer_init(struct stz_chunk_writer *writer, struct stz_pool *pool,
                           struct stz_sink sink)
{
    *writer = (struct stz_chunk_writer){.pool = pool, .sink = sink, .time_origin = STZ_NO_TIME};
    stz_chunk_encoder_init(&writer->encoder, pool->allocator);
}

void stz_chunk_writer_deinit(struct stz_chunk_writer *writer)
{
    stz_chunk_encoder_deinit(&writer->encoder);
}

static struct stz_error *flush_output(struct stz_chunk_writer *writer)
{
    size_t size = writer->output.count;
    writer->bytes_written += size;
    writer->output.count = 0;
    return writer->sink.write(writer->sink.context, writer->output.items, size);
}

struct stz_error *stz_chunk_writer_write_magic(struct stz_chunk_writer *writer)
{
    STZ_TRY(stz_framing_append_magic(writer->pool, &writer->output));
    return flush_output(writer);
}

/* Completes `header` for `payload`, and writes both. */
static struct stz_error *write_chunk(struct stz_chunk_writer *writer,
                                     struct stz_chunk_header header, const stz_byte_vector *payload)
{
    header.version = STZ_FORMAT_VERSION;
    header.sequence = (uint32_t)writer->index.count;
    header.payload_size = (uint32_t)payload->count;
    header.payload_checksum = stz_payload_get_checksum(payload->items, payload->count);
    /* The first chunk's checksum is deterministic, yet likely to differ between captures. */
    header.capture_tag = (writer->index.count ? writer->index.items[0] : header).payload_checksum;
    header.offset = writer->bytes_written;
    header.time_origin = writer->time_origin;
    STZ_TRY(STZ_PUSH(writer->pool, &writer->index, header));
    STZ_TRY(stz_framing_append_header(writer->pool, &writer->output, &header));
    STZ_TRY(STZ_APPEND(writer->pool, &writer->output, payload->items, payload->count));
    return flush_output(writer);
}

/*
 * Writes a padding chunk if the chunk with `next_header` would exceed STZ_MAX_EXPANSION. Very
 * regular data compresses so well that a reader would otherwise reject it as a decompression bomb.
 */
static struct stz_error *write_required_padding(struct stz_chunk_writer *writer,
                                                const struct stz_chunk_header *next_header)
{
    writer->expansion += stz_chunk_compute_expansion(next_header);
    uint64_t max_expansion = STZ_MAX_EXPANSION(writer->bytes_written);
    if (writer->expansion <= max_expansion)
        return NULL;
    stz_byte_vector padding = {0};
    size_t padding_size = (writer->expansion - max_expansion) / STZ_MAX_EXPANSION_RATIO;
    STZ_TRY(stz_framing_append_padding(writer->pool, &padding, padding_size));
    STZ_TRY(write_chunk(writer, stz_chunk_header_from_kind(STZ_CHUNK_PADDING), &padding));
    stz_pool_free(writer->pool, padding.items);
    return NULL;
}

struct stz_error *stz_chunk_writer_write_message(struct stz_chunk_writer *writer,
                                                 struct stz_chunk_header header,
                                                 const Sampletrie__Capture *message, int level)
{
    STZ_TRY(stz_chunk_encode_payload(&writer->encoder, message, level, &header, writer->pool,
                                     &writer->payload));
    STZ_TRY(stz_value_check_limit("the size of a chunk", header.content_size, STZ_MAX_CHUNK_SIZE));
    STZ_TRY(write_required_padding(writer, &header));
    return write_chunk(writer, header, &writer->payload);
}

struct stz_error *stz_chunk_writer_write_index(struct stz_chunk_writer *writer)
{
    writer->payload.count = 0;
    STZ_TRY(stz_framing_append_index(writer->pool, &writer->payload, &writer->index));
    return write_chunk(writer, stz_chunk_header_from_kind(STZ_CHUNK_END), &writer->payload);
}
