/* Accumulates the self and total weight of each symbol over the blocks of a scan. */
#ifndef STZ_ANALYSIS_AGGREGATE_SYMBOL_WEIGHTS_H
#define STZ_ANALYSIS_AGGREGATE_SYMBOL_WEIGHTS_H

#include "analysis/aggregate/subtree_weights.h"
#include "analysis/profile_internal.h"

/* The sums of one thread, or the merged sums of all. It is initially zero. */
struct stz_symbol_weights {
    stz_weight_accumulator_vector by_symbol; /* by stz_symbol.index */
    uint64_t next_position;                  /* for stz_subtree_weights_visit_block */
};

/*
 * Adds `result` to `weights`, which grows in the pool of `workspace`. With `vm_ticks`, follows
 * stz_table_options.vm_ticks, which needs the original leaves: the scan must set
 * `collapse_empty_frames` exactly if `vm_ticks` is false. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_weights_add_block(struct stz_symbol_weights *weights,
                             const struct stz_scan_workspace *workspace,
                             const struct stz_block_result *result, bool vm_ticks);

/* Adds `thread_weights` to `sum`, which grows in `pool`. Fails only when out of memory. */
STZ_MUST_USE struct stz_error *
stz_symbol_weights_merge_thread(struct stz_pool *pool, struct stz_symbol_weights *sum,
                                const struct stz_symbol_weights *thread_weights);

/*
 * Sets the rows of `table`, allocated in `pool`, to the symbols of `profile` that occur in
 * `weights`. Unless `is_sorted`, they are in order of index. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_weights_build_rows(const struct stz_symbol_weights *weights,
                              const struct stz_profile *profile, bool is_sorted,
                              struct stz_pool *pool, struct stz_table *table);

#endif
