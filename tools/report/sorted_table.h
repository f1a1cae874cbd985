/* A table whose rows are in the order that --sort specifies. */
#ifndef STZ_TOOLS_REPORT_SORTED_TABLE_H
#define STZ_TOOLS_REPORT_SORTED_TABLE_H

#include "tools/report/options.h"

struct stz_sorted_table {
    struct stz_table *table;
    const struct stz_row *rows; /* the `table->count` rows of `table`, sorted */
    struct stz_pool pool;
};

/*
 * Initializes `sorted_table` with the table of `profile` that --by, --vm-ticks and --sort in
 * `values` specify. `profile` must outlive it. Fails if the scan does, or if out of memory;
 * deinitialize `sorted_table` even then.
 */
STZ_MUST_USE struct stz_error *stz_sorted_table_init(struct stz_sorted_table *sorted_table,
                                                     struct stz_profile *profile,
                                                     const struct stz_option_values *values);

/* Frees the contents of `sorted_table`, which may also be zero-initialized. */
void stz_sorted_table_deinit(struct stz_sorted_table *sorted_table);

/* qsort comparator for rows `left` and `right`: by descending absolute total and self; then name.
 */
int stz_row_compare_by_total(const void *left, const void *right);

/* Returns the sum of the self weights of `rows[shown_count]` to `rows[row_count - 1]`. */
int64_t stz_rows_sum_omitted_self(const struct stz_row *rows, size_t row_count, size_t shown_count);

#endif
