/*
 * Reads, decodes and validates chunks, and translates their ids and times to the catalog's. Threads
 * may share a reader, but each needs its own loader.
 *
 * Every fallible function here fails with STZ_ERROR_MALFORMED for a damaged chunk, with
 * STZ_ERROR_LIMIT, or with the input's read error. Pass the result to
 * stz_reader_handle_chunk_error.
 */
#ifndef STZ_READER_CHUNK_LOADER_H
#define STZ_READER_CHUNK_LOADER_H

#include "format/block.h"
#include "reader/reader_internal.h"

/* Each load overwrites the result of the previous one. All vectors are in `decoder.pool`. */
struct stz_chunk_loader {
    const struct stz_reader *reader;
    struct stz_chunk_decoder decoder;
    stz_byte_vector payload;

    struct stz_block block;
    stz_id value_type_ids[STZ_MAX_VALUE_TYPES]; /* the catalog id of each of `block.value_types` */
    STZ_VECTOR(struct stz_free) frees;

    /* The arrays that the result of stz_chunk_loader_get_sample points to. */
    stz_u64_vector pcs;
    stz_byte_vector pc_kinds;
    uint64_t stack_words[STZ_MAX_STACK_WORDS];
    struct stz_value values[STZ_MAX_VALUE_TYPES];
};

/* Returns an empty loader for `reader`, which must outlive it. Allocates nothing yet. */
struct stz_chunk_loader stz_chunk_loader_from_reader(const struct stz_reader *reader);
/* Frees all memory that `loader` owns. */
void stz_chunk_loader_deinit(struct stz_chunk_loader *loader);

/* Reads the payload of `chunk` into `loader->payload`, and checks that it belongs to the header. */
STZ_MUST_USE struct stz_error *stz_chunk_load_payload(struct stz_chunk_loader *loader,
                                                      const struct stz_chunk *chunk);
/* Reads and parses `chunk` into `*message`, which is valid until `loader` loads another chunk. */
STZ_MUST_USE struct stz_error *stz_chunk_load_message(struct stz_chunk_loader *loader,
                                                      const struct stz_chunk *chunk,
                                                      const Sampletrie__Capture **message);
/* Decodes the samples `chunk` into `loader->block`, and keeps the stored ids and times. */
STZ_MUST_USE struct stz_error *stz_chunk_load_raw_block(struct stz_chunk_loader *loader,
                                                        const struct stz_chunk *chunk);
/*
 * Decodes the samples `chunk` into `loader->block` as `loader->block.options` specifies, with
 * catalog ids and times. Also sets `loader->value_type_ids`.
 */
STZ_MUST_USE struct stz_error *stz_chunk_load_block(struct stz_chunk_loader *loader,
                                                    const struct stz_chunk *chunk);
/* Decodes the times of `loader->block` if they were skipped. `chunk` is the last one loaded. */
STZ_MUST_USE struct stz_error *stz_chunk_load_times(struct stz_chunk_loader *loader,
                                                    const struct stz_chunk *chunk);
/* Decodes the frees `chunk` into `loader->frees`, with catalog ids and times. */
STZ_MUST_USE struct stz_error *stz_chunk_load_frees(struct stz_chunk_loader *loader,
                                                    const struct stz_chunk *chunk);

/*
 * The last step of stz_chunk_load_block. Sets `named_at` in the contexts of `loader->block`, and
 * splits each context whose process, thread or isolate is renamed during `chunk`.
 */
STZ_MUST_USE struct stz_error *stz_chunk_loader_split_contexts(struct stz_chunk_loader *loader,
                                                               const struct stz_chunk *chunk);

/*
 * Returns the sample at `sample_index` in `loader->block`, which must have been loaded without any
 * skip option. Its arrays are valid until the next call with `loader`.
 */
struct stz_sample stz_chunk_loader_get_sample(struct stz_chunk_loader *loader, size_t sample_index);

#endif
