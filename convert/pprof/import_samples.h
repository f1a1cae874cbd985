/*
 * The second pass over a pprof file, which decodes its samples in batches. A worker thread decodes
 * the next batch while the caller writes the current one.
 */
#ifndef STZ_CONVERT_PPROF_IMPORT_SAMPLES_H
#define STZ_CONVERT_PPROF_IMPORT_SAMPLES_H

#include "convert/pprof/import_stacks.h"

struct stz_pprof_sample {
    uint64_t offset; /* in the decompressed file */
    struct stz_pprof_stack_delta stack;
    uint32_t label_count;
};

/*
 * `pcs`, `amounts` and `labels` contain the items of all samples, in sample order. A sample has
 * `stack.added_count` pcs, one amount for each sample type, and `label_count` labels.
 */
struct stz_pprof_batch {
    STZ_VECTOR(struct stz_pprof_sample) samples;
    stz_u64_vector pcs, amounts;
    STZ_VECTOR(struct stz_pprof_label) labels;
};

struct stz_pprof_sample_reader;

/*
 * Creates `*reader` for the `stream` that `tables` was read from, and starts to decode the first
 * batch. `location_pcs` has the pc of each location. All three must remain unchanged until the
 * reader is destroyed. Fails if the stream cannot be rewound, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_pprof_sample_reader_create(const struct stz_stream *stream,
                               const struct stz_pprof_tables *tables, const uint64_t *location_pcs,
                               struct stz_pprof_sample_reader **reader);

/* Waits for the worker thread and frees `reader`, which may be NULL. */
void stz_pprof_sample_reader_destroy(struct stz_pprof_sample_reader *reader);
STZ_DEFINE_AUTO(stz_pprof_sample_reader)

/*
 * Stores the next samples in `batch`, which is empty at the end. `reader` owns its memory, which is
 * valid until the next call. Fails if a sample is malformed or exceeds a limit.
 */
STZ_MUST_USE struct stz_error *
stz_pprof_sample_reader_read_batch(struct stz_pprof_sample_reader *reader,
                                   struct stz_pprof_batch *batch);

/* Prefixes `error`, which may be NULL, with a sample's file `offset`. Takes ownership of it. */
static inline STZ_MUST_USE struct stz_error *
stz_pprof_error_add_sample_offset(struct stz_error *error, uint64_t offset)
{
    return error ? stz_error_add_context(error, "the sample at byte %" PRIu64, offset) : NULL;
}

#endif
