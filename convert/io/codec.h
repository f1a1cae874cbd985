/* Decoders for gzip, zstd and Unicode text. Each is detected by its magic number. */
#ifndef STZ_CONVERT_IO_CODEC_H
#define STZ_CONVERT_IO_CODEC_H

#include "util/cursor.h"

/* The size of the longest magic number. A decoder gets at least this much unless the input ends. */
#define STZ_CODEC_LOOKAHEAD 8

/* The arguments and results of one call to stz_codec.decode. */
struct stz_codec_step {
    struct stz_cursor input; /* the decoder advances it over the bytes that it consumes */
    uint8_t *output;
    size_t output_capacity, output_size; /* in bytes; the decoder sets the size */
    /* The input may validly end here. Unchanged if the step consumes and produces nothing. */
    bool is_at_boundary;
};

struct stz_codec {
    const char *name;
    /* The size of a text encoding's byte order mark, which is skipped. 0 for compression. */
    size_t byte_order_mark_size;
    /* Allocates `*state`. May be NULL, as may destroy_state. */
    struct stz_error *(*create_state)(const struct stz_codec *codec, void **state);
    /* Consumes and produces nothing only if it cannot decode any more of the input. */
    struct stz_error *(*decode)(void *state, struct stz_codec_step *step);
    void (*destroy_state)(void *state);
    /* Of output bytes to stored bytes. 0 means STZ_MAX_EXPANSION_RATIO. */
    uint64_t max_expansion_ratio;
};

/* Returns the static codec whose magic number starts `prefix`, or NULL if it needs no decoding. */
const struct stz_codec *stz_codec_detect(struct stz_cursor prefix);

#endif
