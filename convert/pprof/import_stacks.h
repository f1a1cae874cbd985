/*
 * Converts each sample's location ids to pcs. The ids are ordered from the leaf, and consecutive
 * samples often have the same callers, so their encoded ids have a common suffix. Only the ids
 * before that suffix are decoded and looked up.
 */
#ifndef STZ_CONVERT_PPROF_IMPORT_STACKS_H
#define STZ_CONVERT_PPROF_IMPORT_STACKS_H

#include "convert/pprof/import_tables.h"

/* A stack, relative to the previous one. */
struct stz_pprof_stack_delta {
    uint32_t shared_count;  /* frames at the root that are those of the previous stack */
    uint32_t added_count;   /* new frames at the leaf */
    uint32_t dropped_count; /* frames at the leaf of the resulting stack that drop_frames removes */
};

struct stz_pprof_stack_decoder {
    struct stz_pool *pool;
    const struct stz_pprof_tables *tables;
    const uint64_t *location_pcs;
    stz_byte_vector encoded_ids, previous_encoded_ids; /* varints of this sample and the last */
    uint64_t encoded_ids_offset;                       /* in the file, for error messages */
    stz_u64_vector added_ids; /* the decoded ids before the common suffix */
    /* STZ_MAX_STACK_DEPTH location indices. The last `depth` are the latest stack, leaf first. */
    uint32_t *location_rows;
    size_t depth;
};

/*
 * Initializes `decoder`, whose memory `pool` owns. It borrows `tables`, and `location_pcs`, which
 * has the pc of each location. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_pprof_stack_decoder_init(struct stz_pprof_stack_decoder *decoder,
                                                            struct stz_pool *pool,
                                                            const struct stz_pprof_tables *tables,
                                                            const uint64_t *location_pcs);

/*
 * Adds `content`, of a packed or unpacked location_id field, to the current sample of `decoder`.
 * Fails if its last varint is truncated or the stack is too deep, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_pprof_stack_decoder_add_ids(struct stz_pprof_stack_decoder *decoder, struct stz_cursor content);

/*
 * Ends the current sample. Stores its stack in `delta`, and appends the pcs of the added frames,
 * leaf first, to `pcs`, a vector in the decoder's pool. Fails if an id is invalid or undefined, if
 * the stack is too deep, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_pprof_stack_decoder_finish_stack(struct stz_pprof_stack_decoder *decoder, stz_u64_vector *pcs,
                                     struct stz_pprof_stack_delta *delta);

#endif
