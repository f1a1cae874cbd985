/*
 * Dictionary encoding for a column with few distinct numbers. The dictionary (Column.ranked) is
 * sorted by frequency, and each row stores its rank: its index in the dictionary. This is smaller
 * than byte planes for such a column, because the bytes of each number are correlated and separate
 * planes would encode that information repeatedly.
 */
#ifndef STZ_FORMAT_RANK_CODEC_H
#define STZ_FORMAT_RANK_CODEC_H

#include "format/chunk_codec.h"

/*
 * Encodes the `row_count` elements of `numbers` into the `ranked`, `ranks` and `rank_tails` fields
 * of `column`, allocated in `encoder->message_pool`. Succeeds without changing `column` if there
 * are too many distinct numbers. Fails if out of memory.
 */
STZ_MUST_USE struct stz_error *stz_ranks_encode(struct stz_chunk_encoder *encoder,
                                                const uint64_t *numbers, size_t row_count,
                                                Sampletrie__Column *column);

struct stz_rank_reader {
    const uint8_t *heads, *tails; /* the next unread bytes of `ranks` and `rank_tails` */
    const uint64_t *dictionary;   /* indexed by rank; an extra 0 serves all out-of-range ranks */
    size_t dictionary_size;       /* without that extra element */
};

/*
 * Validates the dictionary fields of `column`, and initializes `reader` at its first row. `reader`
 * is valid until `decoder` decodes another payload. Fails with STZ_ERROR_MALFORMED.
 */
STZ_MUST_USE struct stz_error *stz_rank_reader_init(struct stz_chunk_decoder *decoder,
                                                    const Sampletrie__Column *column,
                                                    struct stz_rank_reader *reader);
/* Decodes the next `row_count` rows of `reader`, which must exist, into `numbers`. */
void stz_rank_reader_read_numbers(struct stz_rank_reader *reader, size_t row_count,
                                  uint64_t *restrict numbers);

#endif
