/*
 * The framing of a capture: the magic, the chunk headers, the index and padding. Each is a zstd
 * skippable frame with a four-byte tag and its own CRC-32. docs/format.md gives the byte layout.
 */
#ifndef STZ_FORMAT_FRAMING_H
#define STZ_FORMAT_FRAMING_H

#include "util/cursor.h"
#include "util/vector.h"

enum {
    STZ_FORMAT_VERSION = 1,
    STZ_KNOWN_FEATURES = 0,  /* the bits of `required_features` that this build supports */
    STZ_MAGIC_SIZE = 20,     /* bytes in the magic frame */
    STZ_HEADER_SIZE = 80,    /* bytes in a chunk header frame */
    STZ_INDEX_TAIL_SIZE = 8, /* the last bytes of the index frame: its size and its checksum */
    STZ_NO_TIME = -1,        /* the value of an absent time */
};

enum stz_chunk_kind {
    STZ_CHUNK_TABLES = 1, /* metadata rows */
    STZ_CHUNK_SAMPLES,    /* one block */
    STZ_CHUNK_FREES,
    STZ_CHUNK_END,     /* its payload is the index, or empty */
    STZ_CHUNK_PADDING, /* enlarges the file so that it stays within STZ_MAX_EXPANSION */
};

/* The bits of stz_chunk_header.flags. */
enum { STZ_CHUNK_HAS_UNTIMED_SAMPLES = 1 << 0 };

/*
 * The body of a chunk header frame, with exactly the layout that it has in the file. The payload is
 * the stored bytes after the header, and the content is the payload after decompression.
 */
struct stz_chunk_header {
    uint16_t version;
    uint8_t kind, flags; /* `kind` is a stz_chunk_kind */
    uint32_t required_features;
    uint32_t sequence;                   /* the chunk's index in its capture */
    uint32_t row_count;                  /* samples, frees or metadata rows */
    uint32_t payload_size, content_size; /* in bytes */
    uint32_t payload_checksum;           /* a copy of the payload's last four bytes */
    uint32_t capture_tag;                /* equal in all headers of one capture */
    uint64_t offset;                     /* of this header, in bytes from the capture's magic */
    /* The capture's time origin so far, and the chunk's time range. Each may be STZ_NO_TIME. */
    int64_t time_origin, first_time, last_time;
};

typedef STZ_VECTOR(struct stz_chunk_header) stz_chunk_header_vector;

/*
 * Each of these appends one frame to `output`, which grows in `pool`. They fail if out of memory,
 * or with STZ_ERROR_LIMIT if the frame's size does not fit in 32 bits.
 */
STZ_MUST_USE struct stz_error *stz_framing_append_magic(struct stz_pool *pool,
                                                        stz_byte_vector *output);
STZ_MUST_USE struct stz_error *stz_framing_append_header(struct stz_pool *pool,
                                                         stz_byte_vector *output,
                                                         const struct stz_chunk_header *header);
/* The index has one entry for each of `headers`. */
STZ_MUST_USE struct stz_error *stz_framing_append_index(struct stz_pool *pool,
                                                        stz_byte_vector *output,
                                                        const stz_chunk_header_vector *headers);
/* The frame's body is `body_size` zero bytes. */
STZ_MUST_USE struct stz_error *
stz_framing_append_padding(struct stz_pool *pool, stz_byte_vector *output, size_t body_size);

/* Returns whether `input` starts with a valid magic frame, and if so sets `*major_version`. */
bool stz_framing_parse_magic(struct stz_cursor input, uint16_t *major_version);
/* Returns whether `input` starts with a valid chunk header frame, and if so sets `*header`. */
bool stz_framing_parse_header(struct stz_cursor input, struct stz_chunk_header *header);
/* Returns whether `input` is exactly one valid index frame, and if so points `*entries` into it. */
bool stz_framing_parse_index(struct stz_cursor input, struct stz_cursor *entries);
/* Reads the next index entry from `entries`. Returns a zeroed header if none remains. */
struct stz_chunk_header stz_framing_read_index_entry(struct stz_cursor *entries);
/* Returns whether the `size` bytes at `bytes` are one frame with a valid checksum and any tag. */
bool stz_framing_is_valid_frame(const uint8_t *bytes, size_t size);

/* Returns the offset of the first valid magic or chunk header in `bytes`, or `size` if none. */
size_t stz_framing_find_sync_point(const uint8_t *bytes, size_t size);

/* Returns the checksum stored in the last four of the `size` bytes of `payload`; 0 if shorter. */
uint32_t stz_payload_get_checksum(const uint8_t *payload, size_t size);

/* Returns how many bytes the chunk with `header` counts for against STZ_MAX_EXPANSION. */
uint64_t stz_chunk_compute_expansion(const struct stz_chunk_header *header);

#endif
