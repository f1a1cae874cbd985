/* A table is created sorted by self weight, so only sorting by total needs a copy of its rows. */
#include "tools/report/sorted_table.h"

int stz_row_compare_by_total(const void *left, const void *right)
{
    const struct stz_row *a = left, *b = right;
    int order = STZ_COMPARE_ABSOLUTE(b->total, a->total);
    order = order ? order : STZ_COMPARE_ABSOLUTE(b->self, a->self);
    return order ? order : strcmp(a->symbol->name, b->symbol->name);
}

struct stz_error *stz_sorted_table_init(struct stz_sorted_table *sorted_table,
                                        struct stz_profile *profile,
                                        const struct stz_option_values *values)
{
    *sorted_table = (struct stz_sorted_table){0};
    struct stz_table_options options = stz_option_values_get_table_options(values);
    STZ_TRY(stz_table_create(profile, &options, &sorted_table->table));
    const struct stz_table *table = sorted_table->table;
    sorted_table->rows = table->rows;
    if (!stz_option_values_is_sorted_by_total(values))
        return NULL;
    STZ_VECTOR(struct stz_row) rows = {0};
    STZ_TRY(STZ_APPEND(&sorted_table->pool, &rows, table->rows, table->count));
    STZ_QSORT(&rows, stz_row_compare_by_total);
    sorted_table->rows = rows.items;
    return NULL;
}

void stz_sorted_table_deinit(struct stz_sorted_table *sorted_table)
{
    stz_table_destroy(sorted_table->table);
    stz_pool_deinit(&sorted_table->pool);
}

int64_t stz_rows_sum_omitted_self(const struct stz_row *rows, size_t row_count, size_t shown_count)
{
    int64_t self_weight = 0;
    for (size_t i = shown_count; i < row_count; i++)
        self_weight = stz_weight_add_wrapping(self_weight, rows[i].self);
    return self_weight;
}
