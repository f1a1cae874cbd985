/*
 * Encodes and decodes a Column message: one 64-bit value per row.
 *
 * The encoder reduces the values to small "numbers" by removing their minimum and common factor,
 * and optionally by delta encoding. It then splits the numbers into byte planes, where plane k has
 * byte k of every number, so that zstd sees similar bytes together and decoding needs no branches.
 * A short column is stored as a list instead, and one with few distinct numbers as a dictionary.
 */
#ifndef STZ_FORMAT_COLUMN_H
#define STZ_FORMAT_COLUMN_H

#include "format/rank_codec.h"

enum stz_column_encoding {
    STZ_ENCODING_AUTO,     /* selects deltas and a dictionary where they appear to be smaller */
    STZ_ENCODING_VALUES,   /* no deltas */
    STZ_ENCODING_DELTAS,   /* always deltas */
    STZ_ENCODING_VERBATIM, /* no deltas, and at least one byte per row even if all are equal */
};

/*
 * Encodes the `row_count` elements of `values`, and overwrites them in the process. Stores in
 * `*column` a message in `encoder->message_pool`, or NULL if the column can be omitted because it
 * is empty or all zeros. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_column_encode(struct stz_chunk_encoder *encoder,
                                                 uint64_t *values, size_t row_count,
                                                 enum stz_column_encoding encoding,
                                                 Sampletrie__Column **column);

/* Rows per decoding batch. A batch fits in the L1 cache. */
enum { STZ_COLUMN_BATCH_SIZE = 1024 };

/* A sequential reader of one column. */
struct stz_column_reader {
    const Sampletrie__Column *column;
    size_t next_row, row_count;
    uint64_t base; /* added to the next row: the column's start, or with deltas the last value */
    struct stz_rank_reader ranks; /* used if the column has a dictionary */
};

/*
 * Validates that `column` has `row_count` rows, and initializes `reader` at the first. A NULL
 * `column` reads as zeros. `reader` is valid until `decoder` decodes another payload. Fails with
 * STZ_ERROR_MALFORMED, whose message starts with `column_name`, or with STZ_ERROR_LIMIT if
 * `row_count` exceeds `decoder->column_value_budget`.
 */
STZ_MUST_USE struct stz_error *stz_column_reader_init(struct stz_chunk_decoder *decoder,
                                                      const Sampletrie__Column *column,
                                                      const char *column_name, size_t row_count,
                                                      struct stz_column_reader *reader);

/*
 * Decodes up to STZ_COLUMN_BATCH_SIZE further rows of `reader` into `values`, and returns their
 * number. Returns 0 at the end of the column.
 */
size_t stz_column_read_batch(struct stz_column_reader *reader, uint64_t *restrict values);

/*
 * Decodes all rows of a newly initialized `reader` into `values`, which is resized in
 * `decoder->pool`. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_column_read_all(struct stz_chunk_decoder *decoder,
                                                   struct stz_column_reader *reader,
                                                   stz_u64_vector *values);

#endif
