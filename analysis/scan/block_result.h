/*
 * The output of the block pipeline: all that a report sees of one block. It is a read-only view of
 * the stages' outputs, and is valid until the thread loads its next block. It has at least one
 * sample, and no sum of its weights can overflow.
 */
#ifndef STZ_ANALYSIS_SCAN_BLOCK_RESULT_H
#define STZ_ANALYSIS_SCAN_BLOCK_RESULT_H

#include "analysis/scan/context_frames.h"
#include "analysis/scan/symbolize_frames.h"
#include "reader/reader_internal.h"

struct stz_block_result {
    const struct stz_scan_input *input;
    const struct stz_chunk *chunk;
    const struct stz_block *block; /* its contexts and columns; for its nodes, use `nodes` */
    const stz_id *value_type_ids;  /* the catalog IDs of the block's value types */

    const struct stz_selected_sample *samples;
    size_t sample_count;
    const int64_t *weights; /* by sample index; NULL if all have `uniform_weight` */
    int64_t uniform_weight;
    bool has_negative_weights;
    const struct stz_context_match *context_matches; /* by context index */

    /* The remaining fields, and the samples' leaves, are meaningful only for STZ_SCAN_STACKS. */
    const struct stz_call_node *nodes; /* in preorder; some may be in no selected stack */
    size_t node_count;
    const struct stz_synthetic_frames *synthetic_frames; /* by context index */
    /* These four are indexed by stz_call_node.frame. */
    const struct stz_resolved_frame *frames;
    const uint32_t *location_ids;
    const uint32_t *sequence_ids;
    const struct stz_symbol_sequence *sequences;
    const uint32_t *entries; /* of `sequences`; see STZ_ENTRY_READ_WIDTH */
    size_t symbol_count;     /* exceeds every symbol index in `entries` */
};

/* Returns the weight of `sample`, one of the samples of `result`. */
static inline int64_t stz_block_result_get_weight(const struct stz_block_result *result,
                                                  const struct stz_selected_sample *sample)
{
    return result->weights ? result->weights[sample->index] : result->uniform_weight;
}

/* Returns the index among the block's contexts of that of `sample`, a sample of `result`. */
static inline size_t stz_block_result_get_context_index(const struct stz_block_result *result,
                                                        const struct stz_selected_sample *sample)
{
    return result->block->samples.items[sample->index].context;
}

#endif
