/*
 * The base samples of a profile that `pprof -diff_base` wrote. They are negated and have the label
 * pprof::base=true, and percentages are relative to their weight.
 */
#ifndef STZ_ANALYSIS_SCAN_DIFF_BASE_H
#define STZ_ANALYSIS_SCAN_DIFF_BASE_H

#include "analysis/scan/block_result.h"

/* Returns the sum of the absolute weights of the base samples in `result`. */
int64_t stz_block_result_sum_diff_base(const struct stz_block_result *result);

/* Returns whether `catalog` has the label of base samples. */
bool stz_catalog_has_diff_base(const struct stz_catalog *catalog);

#endif
