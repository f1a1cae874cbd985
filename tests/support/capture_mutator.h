/*
 * Makes invalid captures with valid checksums: decodes a capture, lets a test change any field, and
 * encodes it again.
 */
#ifndef STZ_TESTS_SUPPORT_CAPTURE_MUTATOR_H
#define STZ_TESTS_SUPPORT_CAPTURE_MUTATOR_H

#include "format/chunk_codec.h"
#include "tests/support/check.h"
#include "tests/support/random.h"

struct decoded_chunk {
    struct stz_chunk_header header; /* writing recomputes its sizes, offset and checksum */
    size_t position, size;          /* in the original file, including the header */
    Sampletrie__Capture *message;
};

struct capture_mutator {
    struct stz_pool pool;
    STZ_VECTOR(struct decoded_chunk) chunks; /* without the end chunk */
};

/* Decodes every chunk of the valid capture `original`. */
struct capture_mutator *capture_mutator_create(const struct stz_memory_sink *original);
/* Frees `mutator`, which may be NULL. */
void capture_mutator_destroy(struct capture_mutator *mutator);
STZ_DEFINE_AUTO(capture_mutator)

/* Returns the first chunk of `kind`; aborts if there is none. */
struct decoded_chunk *capture_mutator_find_chunk(struct capture_mutator *mutator,
                                                 enum stz_chunk_kind kind);
/* Returns an empty message of `type`, owned by `mutator`. */
void *capture_mutator_create_message(struct capture_mutator *mutator,
                                     const ProtobufCMessageDescriptor *type);
/* Returns a column of `start`, `start` + `step`, and so on, owned by `mutator`. */
Sampletrie__Column *capture_mutator_create_column(struct capture_mutator *mutator, int64_t start,
                                                  int64_t step);

/* Changes one random field of a header or a message. */
void capture_mutator_mutate_field(struct capture_mutator *mutator, struct rng *rng);
/* Appends the chunks to `file` as a capture with valid checksums and no index. */
void capture_mutator_write(const struct capture_mutator *mutator, struct stz_memory_sink *file);

/*
 * Appends to `file` a chunk of `size` arbitrary bytes of `content`. Keeps the sequence number of
 * `header`, and its content size unless that is 0.
 */
void append_chunk(struct stz_memory_sink *file, struct stz_chunk_header header, const void *content,
                  size_t size);

/* Appends to `file` a random capture with a few random mutations. */
void write_mutated_capture(struct rng *rng, struct stz_memory_sink *file);

#endif
