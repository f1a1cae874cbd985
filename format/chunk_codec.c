/*
 * Serializes and compresses chunk messages, and the reverse. The encoder gives each long byte field
 * its own zstd block, because the byte planes of different columns have different statistics and
 * compress better with separate entropy tables.
 */
#include "format/chunk_codec.h"

#include "util/protobuf_allocator.h"

#include <sampletrie/limits.h>

#include <zstd.h>
#include <zstd_errors.h>

enum {
    WINDOW_LOG = 20, /* keeps an embedded writer small; columns are shorter than this window */
    MIN_ZSTD_BLOCK_SIZE = 512, /* the fewest bytes that justify separate entropy tables */
    MIN_MATCH_LENGTH = 7,      /* in chunks without strings */
    FAST_HASH_LOG = 12,        /* the hash table fits in the L1 cache */
    MAX_PARSED_SIZE = 2 * STZ_MAX_CHUNK_SIZE, /* bytes that protobuf-c may allocate per message */
    FRAME_DESCRIPTOR_OFFSET = 4,              /* RFC 8878, 3.1.1.1.1 */
    CHECKSUM_FLAG = 1 << 2,                   /* in the frame descriptor */
};

void stz_chunk_encoder_init(struct stz_chunk_encoder *encoder, struct stz_allocator allocator)
{
    *encoder = (struct stz_chunk_encoder){.pool.allocator = allocator,
                                          .message_pool.allocator = allocator};
}

void stz_chunk_encoder_deinit(struct stz_chunk_encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    stz_pool_deinit(&encoder->message_pool);
    stz_pool_deinit(&encoder->pool);
}

void stz_chunk_decoder_init(struct stz_chunk_decoder *decoder, struct stz_allocator allocator)
{
    *decoder = (struct stz_chunk_decoder){.pool.allocator = allocator,
                                          .message_pool.allocator = allocator};
}

void stz_chunk_decoder_deinit(struct stz_chunk_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
    stz_scratch_deinit(&decoder->scratch);
    stz_pool_deinit(&decoder->message_pool);
    stz_pool_deinit(&decoder->pool);
}

void *stz_chunk_encoder_create_message(struct stz_chunk_encoder *encoder,
                                       const ProtobufCMessageDescriptor *type)
{
    void *message = stz_pool_allocate_zeroed(&encoder->message_pool, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

/* Converts the `result` of a zstd call to an error, whose message names `operation`. */
static struct stz_error *check_zstd_result(size_t result, const char *operation)
{
    if (!ZSTD_isError(result))
        return NULL;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return stz_error_get_out_of_memory();
    return STZ_MALFORMED("zstd %s failed: %s", operation, ZSTD_getErrorName(result));
}

/* The output buffer that protobuf-c serializes into. */
struct serializer {
    ProtobufCBuffer buffer;
    struct stz_chunk_encoder *encoder;
};

/* Adds a split at the end of the content, unless the zstd block would be too short. */
static void add_split_offset(struct stz_chunk_encoder *encoder)
{
    stz_u32_vector *offsets = &encoder->split_offsets;
    size_t previous_offset = offsets->count ? STZ_LAST(offsets) : 0;
    if (encoder->content.count - previous_offset >= MIN_ZSTD_BLOCK_SIZE)
        offsets->items[offsets->count++] = (uint32_t)encoder->content.count;
}

/*
 * The callback of `struct serializer`. protobuf-c passes each byte plane and the string table in a
 * single call, so a long write marks where to split. The capacity is already reserved.
 */
static void append_content(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    struct stz_chunk_encoder *encoder =
        STZ_CONTAINER_OF(buffer, struct serializer, buffer)->encoder;
    if (size >= MIN_ZSTD_BLOCK_SIZE)
        add_split_offset(encoder);
    if (size)
        memcpy(encoder->content.items + encoder->content.count, bytes, size);
    encoder->content.count += size;
    if (size >= MIN_ZSTD_BLOCK_SIZE)
        add_split_offset(encoder);
}

/* Sets `encoder->content` and `encoder->split_offsets`, whose last element is the content size. */
static struct stz_error *serialize_message(struct stz_chunk_encoder *encoder,
                                           const Sampletrie__Capture *message)
{
    stz_u32_vector *offsets = &encoder->split_offsets;
    size_t size = sampletrie__capture__get_packed_size(message);
    encoder->content.count = offsets->count = 0;
    STZ_TRY(STZ_RESERVE(&encoder->pool, &encoder->content, size));
    STZ_TRY(STZ_RESERVE(&encoder->pool, offsets, size / MIN_ZSTD_BLOCK_SIZE + 1));
    struct serializer serializer = {{append_content}, encoder};
    sampletrie__capture__pack_to_buffer(message, &serializer.buffer);
    if (!offsets->count || STZ_LAST(offsets) != size)
        offsets->items[offsets->count++] = (uint32_t)size;
    stz_pool_deinit(&encoder->message_pool);
    return NULL;
}

/* A parameter value of 0 selects zstd's default for `level`. */
static void set_compression_parameters(ZSTD_CCtx *zstd, int level, bool has_strings)
{
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    /* Short matches in numeric data are coincidental, and cost more than the bytes they replace. */
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, has_strings ? 0 : MIN_MATCH_LENGTH);
    bool use_fast_strategy = !has_strings && level <= ZSTD_CLEVEL_DEFAULT;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_strategy, use_fast_strategy ? ZSTD_fast : 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, use_fast_strategy ? FAST_HASH_LOG : 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
}

struct stz_error *stz_chunk_encode_payload(struct stz_chunk_encoder *encoder,
                                           const Sampletrie__Capture *message, int level,
                                           struct stz_chunk_header *header,
                                           struct stz_pool *payload_pool, stz_byte_vector *payload)
{
    STZ_TRY(serialize_message(encoder, message));
    size_t content_size = encoder->content.count;
    if (!encoder->zstd)
        STZ_TRY(stz_check_allocation(encoder->zstd = ZSTD_createCCtx()));
    set_compression_parameters(encoder->zstd, level, header->kind == STZ_CHUNK_TABLES);
    ZSTD_CCtx_setPledgedSrcSize(encoder->zstd, content_size);

    ZSTD_inBuffer input = {encoder->content.items};
    payload->count = 0;
    STZ_EACH (split_offset, &encoder->split_offsets) {
        input.size = *split_offset;
        ZSTD_EndDirective directive = input.size == content_size ? ZSTD_e_end : ZSTD_e_flush;
        for (size_t unflushed_size = 1; unflushed_size;) {
            STZ_TRY(STZ_RESERVE(payload_pool, payload, payload->count + ZSTD_CStreamOutSize()));
            ZSTD_outBuffer output = {payload->items, payload->capacity, payload->count};
            unflushed_size = ZSTD_compressStream2(encoder->zstd, &output, &input, directive);
            STZ_TRY(check_zstd_result(unflushed_size, "compression"));
            payload->count = output.pos;
        }
    }
    header->content_size = (uint32_t)content_size;
    return NULL;
}

/* Checks that `payload` is exactly one zstd frame, and that the frame has a checksum. */
static struct stz_error *check_zstd_frame(const uint8_t *payload, size_t payload_size)
{
    if (payload_size <= FRAME_DESCRIPTOR_OFFSET)
        return STZ_MALFORMED("payload_size is %zu, expected more than %d bytes for a zstd frame",
                             payload_size, FRAME_DESCRIPTOR_OFFSET);
    if (!(payload[FRAME_DESCRIPTOR_OFFSET] & CHECKSUM_FLAG))
        return STZ_MALFORMED("zstd frame descriptor is 0x%02x, expected checksum flag 0x%02x in it",
                             payload[FRAME_DESCRIPTOR_OFFSET], CHECKSUM_FLAG);
    size_t frame_size = ZSTD_findFrameCompressedSize(payload, payload_size);
    STZ_TRY(check_zstd_result(frame_size, "frame parsing"));
    if (frame_size != payload_size)
        return STZ_MALFORMED("zstd frame size is %zu bytes, expected payload_size %zu", frame_size,
                             payload_size);
    return NULL;
}

/* `content` has a capacity of `header->content_size` bytes. */
static struct stz_error *decompress_payload(struct stz_chunk_decoder *decoder,
                                            const struct stz_chunk_header *header,
                                            const uint8_t *payload, void *content)
{
    STZ_TRY(check_zstd_frame(payload, header->payload_size));
    if (!decoder->zstd)
        STZ_TRY(stz_check_allocation(decoder->zstd = ZSTD_createDCtx()));
    size_t size = ZSTD_decompressDCtx(decoder->zstd, content, header->content_size, payload,
                                      header->payload_size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall)
        return STZ_MALFORMED("decompressed size exceeds content_size %u", header->content_size);
    STZ_TRY(check_zstd_result(size, "decompression"));
    if (size != header->content_size)
        return STZ_MALFORMED("decompressed size is %zu bytes, expected content_size %u", size,
                             header->content_size);
    return NULL;
}

/* Checks that the Capture field `field_name` has one entry in a chunk of `kind`, else none. */
static struct stz_error *check_entry_count(const struct stz_chunk_header *header,
                                           enum stz_chunk_kind kind, const char *field_name,
                                           size_t entry_count)
{
    size_t expected_count = header->kind == kind;
    if (entry_count == expected_count)
        return NULL;
    return STZ_MALFORMED("Capture.%s has %zu entries, expected %zu in a chunk of kind %u",
                         field_name, entry_count, expected_count, header->kind);
}

struct stz_error *stz_chunk_decode_payload(struct stz_chunk_decoder *decoder,
                                           const struct stz_chunk_header *header,
                                           const uint8_t *payload,
                                           const Sampletrie__Capture **message)
{
    stz_pool_deinit(&decoder->message_pool);
    void *content = NULL;
    STZ_TRY(stz_scratch_acquire(&decoder->pool, &decoder->scratch, header->content_size, &content));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(&decoder->scratch);
    STZ_TRY(decompress_payload(decoder, header, payload, content));

    struct stz_protobuf_allocator allocator = {.pool = &decoder->message_pool,
                                               .budget = MAX_PARSED_SIZE};
    ProtobufCAllocator callbacks = stz_protobuf_allocator_get_callbacks(&allocator);
    const Sampletrie__Capture *capture =
        sampletrie__capture__unpack(&callbacks, header->content_size, content);
    STZ_TRY(stz_protobuf_allocator_check_failure(&allocator, "the unpacked size of a chunk"));
    if (!capture)
        return STZ_MALFORMED("the %u bytes of content are not a valid Capture protobuf message",
                             header->content_size);
    STZ_TRY(check_entry_count(header, STZ_CHUNK_TABLES, "tables", capture->n_tables));
    STZ_TRY(check_entry_count(header, STZ_CHUNK_SAMPLES, "blocks", capture->n_blocks));
    STZ_TRY(check_entry_count(header, STZ_CHUNK_FREES, "frees", capture->n_frees));
    decoder->content_size = header->content_size;
    decoder->column_value_budget = STZ_MAX_CHUNK_CELLS;
    *message = capture;
    return NULL;
}
