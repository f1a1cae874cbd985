/*
 * Converts between a chunk's protobuf message and its payload, which is one zstd frame. The encoder
 * and the decoder reuse their buffers from chunk to chunk, and also provide the working memory of
 * the other codecs in this directory. Neither is thread-safe.
 */
#ifndef STZ_FORMAT_CHUNK_CODEC_H
#define STZ_FORMAT_CHUNK_CODEC_H

#include "format/framing.h"
#include "util/scratch.h"

#include "capture.pb-c.h"

struct stz_chunk_encoder {
    struct stz_pool pool;         /* owns the vectors below */
    struct stz_pool message_pool; /* owns the message being built; cleared once it is serialized */
    struct ZSTD_CCtx_s *zstd;     /* created on first use */
    stz_byte_vector content;      /* the serialized message */
    stz_u64_vector column_values; /* temporary input of stz_column_encode */
    stz_u32_vector split_offsets; /* the offsets in `content` at which to end a zstd block */
    bool prefers_small_size; /* use dictionaries that save few bytes, and take longer to decode */
};

struct stz_chunk_decoder {
    struct stz_pool pool;         /* owns `scratch` and the decoded arrays */
    struct stz_pool message_pool; /* owns the current message */
    struct ZSTD_DCtx_s *zstd;     /* created on first use */
    struct stz_scratch scratch;   /* shared with the analysis; no codec keeps it between calls */
    size_t content_size;          /* of the current message, in bytes */
    size_t column_value_budget;   /* what remains of STZ_MAX_CHUNK_CELLS for the current message */
};

/* Initializes `encoder` to allocate with `allocator`. Allocates nothing yet. */
void stz_chunk_encoder_init(struct stz_chunk_encoder *encoder, struct stz_allocator allocator);
/* Frees all memory that `encoder` owns. */
void stz_chunk_encoder_deinit(struct stz_chunk_encoder *encoder);

/* Initializes `decoder` to allocate with `allocator`. Allocates nothing yet. */
void stz_chunk_decoder_init(struct stz_chunk_decoder *decoder, struct stz_allocator allocator);
/* Frees all memory that `decoder` owns. */
void stz_chunk_decoder_deinit(struct stz_chunk_decoder *decoder);

/* Returns an empty message of `type` in `encoder->message_pool`, or NULL if out of memory. */
void *stz_chunk_encoder_create_message(struct stz_chunk_encoder *encoder,
                                       const ProtobufCMessageDescriptor *type);

/*
 * Serializes `message` and compresses it at zstd `level` into `payload`, which is overwritten and
 * grows in `payload_pool`. Reads `header->kind` and sets `header->content_size`. Clears
 * `encoder->message_pool`, which invalidates the messages in it. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_chunk_encode_payload(struct stz_chunk_encoder *encoder,
                                                        const Sampletrie__Capture *message,
                                                        int level, struct stz_chunk_header *header,
                                                        struct stz_pool *payload_pool,
                                                        stz_byte_vector *payload);

/*
 * Decompresses and parses the `header->payload_size` bytes at `payload` into `*message`, which is
 * valid until the next call on `decoder`. On success it has exactly one entry, of `header->kind`,
 * or none for an unknown kind. Fails with STZ_ERROR_MALFORMED, or with STZ_ERROR_LIMIT if the
 * parsed message needs too much memory.
 */
STZ_MUST_USE struct stz_error *stz_chunk_decode_payload(struct stz_chunk_decoder *decoder,
                                                        const struct stz_chunk_header *header,
                                                        const uint8_t *payload,
                                                        const Sampletrie__Capture **message);

/*
 * Returns the address of the submessage pointer in `message` that is field number `field_index` + 1
 * in capture.proto.
 */
static inline void **stz_message_get_field_address(const void *message, size_t field_index)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    return (void **)((char *)message + type->fields[field_index].offset);
}

#endif
