/*
 * The stages that decide which samples of a block the query selects, and what they weigh. The
 * filters on stacks come later, in transform_stacks.h.
 */
#ifndef STZ_ANALYSIS_SCAN_SELECT_SAMPLES_H
#define STZ_ANALYSIS_SCAN_SELECT_SAMPLES_H

#include "analysis/scan/scan_input.h"

struct stz_selected_sample {
    uint32_t index; /* in the block's samples and columns */
    uint32_t leaf;  /* the node of the block tree at which its stack ends; 0 for an empty stack */
};

/* What the query makes of one context of a block. */
struct stz_context_match {
    bool is_selected;      /* it satisfies the filters that depend only on the context */
    bool is_missing_value; /* it satisfies them too, but is excluded for its missing value */
    struct stz_value_reader value_reader;
};

/* The selected samples of one block. A zeroed selection is empty; its vectors are reused. */
struct stz_sample_selection {
    STZ_VECTOR(struct stz_context_match) contexts; /* by context index */
    bool has_excluded_context;
    bool has_context_without_value;
    struct stz_value_exclusions value_exclusions;
    bool has_sample_filter; /* the window, `live` or the predicate must be tested on each sample */

    STZ_VECTOR(struct stz_selected_sample) samples; /* in ascending order of index */
    stz_i64_vector weights; /* by sample index; empty if all have `uniform_weight` */
    int64_t uniform_weight;

    struct stz_totals totals;
    int64_t absolute_weight_sum;
};

/* Returns the weight of the sample at `sample_index` of the block, which is in `selection`. */
static inline int64_t stz_selection_get_weight(const struct stz_sample_selection *selection,
                                               size_t sample_index)
{
    return selection->weights.count ? selection->weights.items[sample_index]
                                    : selection->uniform_weight;
}

/*
 * Starts `selection` for `block` by evaluating the query on each context. `header` is the block's,
 * on the catalog's clock, and `value_type_ids` has the catalog IDs of its value types. Allocates in
 * `pool`, and fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_selection_match_contexts(const struct stz_scan_input *input, const struct stz_block *block,
                             const struct stz_chunk_header *header, const stz_id *value_type_ids,
                             struct stz_pool *pool, struct stz_sample_selection *selection);

/*
 * Lists in `selection` the samples of `block` that have a selected context and satisfy the window
 * and `live`. Needs decoded times if the selection has a sample filter. Allocates in `pool`, and
 * fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_selection_select_samples(const struct stz_scan_input *input,
                                                            const struct stz_block *block,
                                                            struct stz_pool *pool,
                                                            struct stz_sample_selection *selection);

/*
 * Sets `selection->value_exclusions` to the samples of `block` that stz_selection_select_samples
 * excludes only because the value is missing. `value_type_ids` is as above.
 */
void stz_selection_count_value_exclusions(const struct stz_scan_input *input,
                                          const struct stz_block *block,
                                          const stz_id *value_type_ids,
                                          struct stz_sample_selection *selection);

/*
 * Computes the weights of the samples of `block` in `selection`, which must not be empty. Allocates
 * in `pool`. Fails when out of memory, or if a weight overflows.
 */
STZ_MUST_USE struct stz_error *
stz_selection_compute_weights(const struct stz_block *block, struct stz_pool *pool,
                              struct stz_sample_selection *selection);

/*
 * Computes the totals of `selection`, after all filters. `header` is that of `block`, on the
 * catalog's clock. Needs decoded times if any sample is excluded. Fails if a sum overflows.
 */
STZ_MUST_USE struct stz_error *stz_selection_compute_totals(const struct stz_block *block,
                                                            const struct stz_chunk_header *header,
                                                            struct stz_sample_selection *selection);

/* Removes the samples whose weight is 0 from `selection`. Its totals do not change. */
void stz_selection_drop_zero_weights(struct stz_sample_selection *selection);

#endif
