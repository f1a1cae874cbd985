/* The allocation behind a public stz_diff, from which a diff trie copies its test. */
#ifndef STZ_ANALYSIS_DIFF_DIFF_INTERNAL_H
#define STZ_ANALYSIS_DIFF_DIFF_INTERNAL_H

#include "analysis/diff/runs.h"
#include "util/vector.h"

/* One symbol, summed over the runs of one side. */
struct stz_side_row {
    const struct stz_symbol *symbol;
    const struct stz_profile *profile; /* owns `symbol` */
    struct stz_weight_sums self, total;
};

/* The rows of one symbol on each side; NULL if a side has none. */
struct stz_row_pair {
    const struct stz_side_row *sides[STZ_SIDE_COUNT];
};

/* Arrays of STZ_SIDE_COUNT items are indexed by stz_diff_side. */
struct stz_diff_report {
    struct stz_pool pool;
    struct stz_diff diff;
    struct stz_run *runs[STZ_SIDE_COUNT];
    struct stz_significance_test test;
    struct stz_symbol_matching matching;
    STZ_VECTOR(struct stz_side_row) rows[STZ_SIDE_COUNT];
    struct stz_row_pair *pairs; /* in the order of `diff.changes` */
};

/* A tested row before sorting. */
struct stz_diff_row {
    struct stz_change change;
    struct stz_change_deltas deltas;
    struct stz_row_pair pair;
};

/*
 * Sets `changes`, `deltas`, `count` and `pairs` of `report` to the `row_count` `rows`, in the order
 * that stz_diff.changes describes. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_diff_report_store_sorted_rows(struct stz_diff_report *report,
                                                                 const struct stz_diff_row *rows,
                                                                 size_t row_count);

#endif
