/* Lets a later layer read the blocks of a table's scan, so that it needs no scan of its own. */
#ifndef STZ_ANALYSIS_REPORTS_TABLE_INTERNAL_H
#define STZ_ANALYSIS_REPORTS_TABLE_INTERNAL_H

#include "analysis/scan/block_result.h"

#include <sampletrie/table.h>

/* `observe_block` is optional, and is called as stz_scan.merge_block is. */
struct stz_block_observer {
    struct stz_error *(*observe_block)(void *context, const struct stz_block_result *result);
    void *context;
    bool needs_all_values; /* see stz_scan_options */
    bool skips_sorting;    /* the rows of the table are in order of symbol index */
};

/* Like stz_table_create, but also passes each block to `observer`, and fails if that does. */
STZ_MUST_USE struct stz_error *
stz_table_create_with_observer(struct stz_profile *profile, const struct stz_table_options *options,
                               struct stz_block_observer observer, struct stz_table **table);

#endif
