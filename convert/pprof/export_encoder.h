/*
 * Builds a gzip-compressed Profile message in memory, one field at a time, with the string table
 * last. The encoder stores its first error, later additions have no effect, and
 * stz_pprof_encoder_finish returns the error.
 */
#ifndef STZ_CONVERT_PPROF_EXPORT_ENCODER_H
#define STZ_CONVERT_PPROF_EXPORT_ENCODER_H

#include "convert/io/gzip_writer.h"
#include "convert/pprof/fields.h"
#include "convert/protobuf/wire.h"
#include "util/map.h"

struct stz_pprof_encoder {
    struct stz_pool pool;
    struct stz_error *error; /* the first error, or NULL */
    struct stz_gzip_writer *gzip;
    stz_byte_vector profile; /* the Profile fields that have not been passed to `gzip` yet */
    struct stz_map strings;  /* the string table from index 1; index 0 is the empty string */
    uint32_t last_mapping_id, last_function_id, last_location_id; /* 0 while there is none */
};

/* Initializes `encoder`. Fails when out of memory. Call stz_pprof_encoder_deinit in either case. */
STZ_MUST_USE struct stz_error *stz_pprof_encoder_init(struct stz_pprof_encoder *encoder);

/* Frees the memory and any stored error of `encoder`. */
void stz_pprof_encoder_deinit(struct stz_pprof_encoder *encoder);

/* Appends the string table and writes the file to `sink`. Fails with the stored error, if any. */
STZ_MUST_USE struct stz_error *stz_pprof_encoder_finish(struct stz_pprof_encoder *encoder,
                                                        struct stz_sink sink);

/*
 * Takes ownership of `error`, which may be NULL, and stores it if it is the first. Returns true if
 * `encoder` has no error.
 */
bool stz_pprof_encoder_check_error(struct stz_pprof_encoder *encoder, struct stz_error *error);

/* Copies `string` to the string table if it is new, and returns its index; 0 after an error. */
uint64_t stz_pprof_encoder_intern_string(struct stz_pprof_encoder *encoder, const char *string);

/*
 * Appends the varint field `field_number` to `message`, unless `value` is 0. Here and below,
 * `message` is `&encoder->profile`, or the vector of a submessage in the encoder's pool.
 */
void stz_pprof_encoder_add_varint(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                                  uint32_t field_number, uint64_t value);

/* Appends the length-delimited field `field_number`, with the `size` bytes at `bytes`. */
void stz_pprof_encoder_add_bytes(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                                 uint32_t field_number, const void *bytes, size_t size);

/* Appends `flat_message`, a struct of fields.h with `size` bytes, as the field `field_number`. */
void stz_pprof_encoder_add_flat_message(struct stz_pprof_encoder *encoder, stz_byte_vector *message,
                                        uint32_t field_number, const void *flat_message,
                                        size_t size);

#endif
