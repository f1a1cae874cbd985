/*
 * Pairs the symbols of two profiles. IDs, addresses, directories and line numbers all change
 * between builds, so matching runs in passes from the strongest evidence to the weakest. Each pass
 * considers only the symbols that the earlier ones left unmatched.
 */
#ifndef STZ_ANALYSIS_DIFF_SYMBOL_MATCHING_H
#define STZ_ANALYSIS_DIFF_SYMBOL_MATCHING_H

#include "util/map.h"

#include <sampletrie/diff.h>

enum stz_diff_side { STZ_SIDE_BEFORE, STZ_SIDE_AFTER, STZ_SIDE_COUNT };

/* What is known about the captures. */
struct stz_symbol_matching {
    struct stz_map build_ids[STZ_SIDE_COUNT]; /* of the modules of each stz_diff_side */
    bool has_one_catalog;                     /* all profiles share a reader */
    bool names_are_paths;                     /* the symbols are files or modules */
    bool symbolization_differs; /* one side has much more unsymbolized code; the caller sets it */
};

/*
 * Initializes `matching`, in `pool`, for comparing `sides` by `dimension`. Fails when out of
 * memory, or if `dimension` cannot be compared, as stz_diff_create describes.
 */
STZ_MUST_USE struct stz_error *stz_symbol_matching_init(struct stz_symbol_matching *matching,
                                                        struct stz_pool *pool,
                                                        const struct stz_runs sides[STZ_SIDE_COUNT],
                                                        enum stz_dimension dimension);

/* A table row or trie node to be matched. */
struct stz_match_candidate {
    const struct stz_symbol *symbol;
    enum stz_diff_side side;
    const void *item;         /* the row or node; not NULL */
    const void *matched_item; /* initially NULL; the `item` of its match on the other side */
};

/*
 * Sets `matched_item` in each of the `candidate_count` `candidates` that has a match. Uses
 * temporary memory from `pool`, and fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_symbol_matching_pair_candidates(const struct stz_symbol_matching *matching,
                                    struct stz_pool *pool, struct stz_match_candidate *candidates,
                                    size_t candidate_count);

/* Returns stz_change.comparable for `candidate`, whose symbol belongs to `profile`. */
bool stz_symbol_matching_is_comparable(const struct stz_symbol_matching *matching,
                                       const struct stz_match_candidate *candidate,
                                       const struct stz_profile *profile);

/* Returns the item on `side` of the pair that `candidate` belongs to, or NULL if there is none. */
static inline const void *stz_match_candidate_get_item(const struct stz_match_candidate *candidate,
                                                       enum stz_diff_side side)
{
    return candidate->side == side ? candidate->item : candidate->matched_item;
}

/* Returns whether `candidate` is unmatched or the after side of a pair: once for each result. */
static inline bool stz_match_candidate_is_primary(const struct stz_match_candidate *candidate)
{
    return candidate->side == STZ_SIDE_AFTER || !candidate->matched_item;
}

#endif
