/*
 * The stage that recovers missing callers. A frame pointer walk skips the caller of a leaf function
 * that has no frame of its own. A sample can carry that return address in a saved stack word, in
 * the link register or in a pc marker; docs/format.md has the rules.
 */
#ifndef STZ_ANALYSIS_SCAN_RECOVER_CALLERS_H
#define STZ_ANALYSIS_SCAN_RECOVER_CALLERS_H

#include "analysis/scan/block_tree.h"

/* The result of recovering one return address under one leaf, which is valid during `times`. */
struct stz_recovered_stack {
    uint32_t leaf; /* the new leaf; the original one if the address is not in any code */
    struct stz_time_interval times;
};

/* Private to stz_block_tree_recover_callers, and reused for each block. Initially zero. */
struct stz_recovery_cache {
    struct stz_map keys;                           /* each is a leaf node and a return address */
    STZ_VECTOR(struct stz_recovered_stack) stacks; /* indexed like `keys` */
};

/* Returns whether any sample of `block` has a stack word, a link register or a pc marker. */
bool stz_block_has_saved_return_addresses(const struct stz_block *block);

/*
 * Moves the leaf of each sample in `selection` whose caller is missing to a stack in `tree` that
 * includes the caller. The frames of `tree` must be resolved, and the times of `block` decoded.
 * Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_block_tree_recover_callers(const struct stz_scan_input *input, const struct stz_block *block,
                               const struct stz_scan_workspace *workspace,
                               struct stz_recovery_cache *cache, struct stz_block_tree *tree,
                               struct stz_sample_selection *selection);

#endif
