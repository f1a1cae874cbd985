/* Encodes and compresses the fields of a Profile message. See export_encoder.h. */
#include "convert/pprof/export_encoder.h"

#include "util/text/unicode.h"

/* The buffered Profile fields are passed to the gzip writer when they reach this size. */
#define GZIP_SEGMENT_SIZE (512 << 10)

struct stz_error *stz_pprof_encoder_init(struct stz_pprof_encoder *encoder)
{
    *encoder = (struct stz_pprof_encoder){0};
    return stz_gzip_writer_create(&encoder->gzip);
}

void stz_pprof_encoder_deinit(struct stz_pprof_encoder *encoder)
{
    stz_gzip_writer_destroy(encoder->gzip);
    stz_error_destroy(encoder->error);
    stz_pool_deinit(&encoder->pool);
}

bool stz_pprof_encoder_check_error(struct stz_pprof_encoder *encoder, struct stz_error *error)
{
    if (!encoder->error)
        encoder->error = error;
    else
        stz_error_destroy(error);
    return !encoder->error;
}

uint64_t stz_pprof_encoder_intern_string(struct stz_pprof_encoder *encoder, const char *string)
{
    if (!*string)
        return 0;
    uint32_t key_index;
    struct stz_error *error = stz_map_intern_bytes(&encoder->pool, &encoder->strings, string,
                                                   strlen(string) + 1, &key_index);
    return stz_pprof_encoder_check_error(encoder, error) ? key_index + 1 : 0;
}

/* For STZ_WIRE_BYTES, `value` is the length of `bytes`. */
static void append_field(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                         uint32_t field_number, enum stz_wire_type type, uint64_t value,
                         const void *bytes)
{
    struct stz_error *error =
        stz_wire_append_field(&encoder->pool, message, field_number, type, value, bytes);
    if (!stz_pprof_encoder_check_error(encoder, error))
        return;
    if (message == &encoder->profile && message->count >= GZIP_SEGMENT_SIZE)
        stz_pprof_encoder_check_error(encoder, stz_gzip_writer_add_segment(encoder->gzip, message));
}

void stz_pprof_encoder_add_varint(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                                  uint32_t field_number, uint64_t value)
{
    if (value)
        append_field(encoder, message, field_number, STZ_WIRE_VARINT, value, NULL);
}

void stz_pprof_encoder_add_bytes(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                                 uint32_t field_number, const void *bytes, size_t size)
{
    append_field(encoder, message, field_number, STZ_WIRE_BYTES, size, bytes);
}

void stz_pprof_encoder_add_flat_message(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                                        uint32_t field_number, const void *flat_message,
                                        size_t size)
{
    uint64_t values[STZ_PPROF_MAX_FLAT_FIELDS];
    memcpy(values, flat_message, size);
    uint8_t bytes[STZ_PPROF_MAX_FLAT_FIELDS * STZ_MAX_FIELD_HEADER_SIZE], *end = bytes;
    for (uint32_t i = 0; i < size / sizeof *values; i++)
        if (values[i])
            end = stz_wire_write_header(end, i + 1, STZ_WIRE_VARINT, values[i]);
    stz_pprof_encoder_add_bytes(encoder, message, field_number, bytes, (size_t)(end - bytes));
}

/* Protobuf strings must be valid UTF-8, so invalid bytes are replaced. */
static void encode_string_table(struct stz_pprof_encoder *encoder)
{
    stz_pprof_encoder_add_bytes(encoder, &encoder->profile, STZ_PPROF_STRING, "", 0);
    for (uint32_t i = 0; i < encoder->strings.count; i++) {
        const char *string = stz_map_get_key_bytes(&encoder->strings, i, &(size_t){0});
        string = stz_utf8_sanitize_string(&encoder->pool, string);
        if (stz_pprof_encoder_check_error(encoder, stz_check_allocation(string)))
            stz_pprof_encoder_add_bytes(encoder, &encoder->profile, STZ_PPROF_STRING, string,
                                        strlen(string));
    }
}

struct stz_error *stz_pprof_encoder_finish(struct stz_pprof_encoder *encoder, struct stz_sink sink)
{
    encode_string_table(encoder);
    STZ_TRY(STZ_MOVE(encoder->error));
    return stz_gzip_writer_finish(encoder->gzip, &encoder->profile, sink);
}
