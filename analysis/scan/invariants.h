/*
 * Assertions on the outputs of the pipeline's stages. Each function takes time linear in the size
 * of the block, and aborts if an invariant is violated. With NDEBUG, none of them is compiled.
 */
#ifndef STZ_ANALYSIS_SCAN_INVARIANTS_H
#define STZ_ANALYSIS_SCAN_INVARIANTS_H

#include "analysis/scan/block_result.h"

#ifdef NDEBUG
#define STZ_CHECK_INVARIANTS(call) ((void)0)
#else
/* Evaluates `call`, a call of one of the functions below, unless NDEBUG is defined. */
#define STZ_CHECK_INVARIANTS(call) (call)

/* Asserts that `selection` lists distinct samples of `block`, in order, with selected contexts. */
void stz_selection_assert_valid(const struct stz_sample_selection *selection,
                                const struct stz_block *block);

/* Asserts that the parents and frames of `tree`, and the leaves in `selection`, are in range. */
void stz_block_tree_assert_valid(const struct stz_block_tree *tree,
                                 const struct stz_sample_selection *selection);

/* Asserts that `context_frames` refers only to synthetic frames of `tree`. */
void stz_context_frames_assert_valid(const struct stz_context_frames *context_frames,
                                     const struct stz_block_tree *tree);

/* Asserts that `symbols` has a sequence for each frame of `tree`, with valid entries. */
void stz_block_symbols_assert_valid(const struct stz_block_symbols *symbols,
                                    const struct stz_block_tree *tree);

/* Asserts that `result` provides what its scan options ask for. */
void stz_block_result_assert_valid(const struct stz_block_result *result);
#endif

#endif
