/* The options that control the layout of a report, and their conversion to analysis options. */
#ifndef STZ_TOOLS_REPORT_OPTIONS_H
#define STZ_TOOLS_REPORT_OPTIONS_H

#include "tools/report/option_values.h"
#include "tools/report/pruned_tree.h"

extern const struct stz_option stz_option_limit, stz_option_by, stz_option_bottom_up,
    stz_option_code, stz_option_min_percent;

/* NULL-terminated arrays of the options of tables (--by, --sort...) and trees (--bottom-up...). */
extern const struct stz_option *const stz_top_options[];
extern const struct stz_option *const stz_tree_options[];

/* Returns the table options that --by and --vm-ticks in `values` specify. */
struct stz_table_options
stz_option_values_get_table_options(const struct stz_option_values *values);

/* Returns whether `values` contains --sort total. */
bool stz_option_values_is_sorted_by_total(const struct stz_option_values *values);

/* Returns the trie options that --code, --bottom-up, --tags and --transitions in `values` set. */
struct stz_trie_options stz_option_values_get_trie_options(const struct stz_option_values *values);

/* Returns the pruning options that --limit, --depth and --min-percent in `values` specify. */
struct stz_pruning_options stz_option_values_get_pruning(const struct stz_option_values *values);

/* Returns the smaller of `count` and `limit`. A `limit` of 0 means unlimited. */
size_t stz_count_apply_limit(size_t count, size_t limit);

#endif
