/*
 * Writes a capture's sequence of chunks to a sink, each with a single write call. Every fallible
 * function here fails with the sink's error or if out of memory, and the writer is then unusable.
 */
#ifndef STZ_WRITER_CHUNK_WRITER_H
#define STZ_WRITER_CHUNK_WRITER_H

#include "format/chunk_codec.h"

struct stz_chunk_writer {
    struct stz_pool *pool; /* owns the vectors */
    struct stz_sink sink;
    struct stz_chunk_encoder encoder;
    stz_byte_vector payload;       /* of the current chunk */
    stz_byte_vector output;        /* the header and payload for the next write call */
    stz_chunk_header_vector index; /* the headers written so far */
    uint64_t bytes_written;
    uint64_t expansion;  /* the sum of stz_chunk_compute_expansion over the chunks so far */
    int64_t time_origin; /* stored in each header; STZ_NO_TIME until it is known */
};

/* Initializes `writer` for `sink`, and writes nothing yet. `pool` must outlive it. */
void stz_chunk_writer_init(struct stz_chunk_writer *writer, struct stz_pool *pool,
                           struct stz_sink sink);
/* Frees the memory of `writer` that is not in its pool. */
void stz_chunk_writer_deinit(struct stz_chunk_writer *writer);

/* Writes the magic, which must be the first output of `writer`. */
STZ_MUST_USE struct stz_error *stz_chunk_writer_write_magic(struct stz_chunk_writer *writer);
/*
 * Compresses `message` at zstd `level` and writes it as a chunk. The caller sets the kind, flags,
 * row count and time range of `header`. Also fails with STZ_ERROR_LIMIT above STZ_MAX_CHUNK_SIZE.
 */
STZ_MUST_USE struct stz_error *stz_chunk_writer_write_message(struct stz_chunk_writer *writer,
                                                              struct stz_chunk_header header,
                                                              const Sampletrie__Capture *message,
                                                              int level);
/* Writes the end chunk with the index, which must be the last output of `writer`. */
STZ_MUST_USE struct stz_error *stz_chunk_writer_write_index(struct stz_chunk_writer *writer);

/* Returns a header of `kind` with no rows and no time range. */
static inline struct stz_chunk_header stz_chunk_header_from_kind(enum stz_chunk_kind kind)
{
    return (struct stz_chunk_header){
        .kind = (uint8_t)kind, .first_time = STZ_NO_TIME, .last_time = STZ_NO_TIME};
}

/* Sets `*minimum` to `time` if it is greater than `time` or is STZ_NO_TIME. */
static inline void stz_time_update_minimum(int64_t *minimum, int64_t time)
{
    if (*minimum == STZ_NO_TIME || time < *minimum)
        *minimum = time;
}

/* Extends the time range of `header` to contain `time`. */
static inline void stz_chunk_header_include_time(struct stz_chunk_header *header, int64_t time)
{
    stz_time_update_minimum(&header->first_time, time);
    header->last_time = STZ_MAX(header->last_time, time);
}

#endif
