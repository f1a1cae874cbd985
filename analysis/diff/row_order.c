/* The one order of the rows of a diff, which puts the likely cause of a change first. */
#include "analysis/diff/diff_internal.h"

#include <math.h>

enum { SORT_KEY_COUNT = 4 };

/* The keys are floats, so that rounding errors do not break ties. Larger keys sort first. */
struct sort_entry {
    float keys[SORT_KEY_COUNT];
    const struct stz_diff_row *row;
    const char *name; /* of `row`, for ties */
};

/* A change in self share locates the cause, so it precedes the callers whose totals it changes. */
static struct sort_entry build_share_entry(const struct stz_diff_row *row)
{
    const struct stz_shift *self = &row->change.self, *total = &row->change.total;
    float group = self->significant ? 2.0F : total->significant ? 1.0F : 0.0F;
    float points = (float)(!self->significant && total->significant ? total : self)->points;
    return (struct sort_entry){{group, fabsf(points), points, (float)fabs(total->points)}, row};
}

/*
 * Returns the change in standard deviations of a Poisson count, or 0 if it is not significant. If
 * `is_signed`, a net weight does not show the count, so the score is the change itself.
 */
static float compute_score(const struct stz_shift *shift, struct stz_delta delta, bool is_signed)
{
    if (!shift->significant)
        return 0;
    double deviation = is_signed ? 1 : sqrt(delta.before + delta.after);
    return (float)(fabs(delta.after - delta.before) / deviation);
}

/* An absolute change recurs in every caller and in shared callees, where its score is lower. */
static struct sort_entry build_absolute_entry(const struct stz_diff_row *row, bool is_signed)
{
    struct stz_delta self = row->deltas.self, total = row->deltas.total;
    float score = fmaxf(compute_score(&row->change.self, self, is_signed),
                        compute_score(&row->change.total, total, is_signed));
    float self_growth = (float)(self.after - self.before);
    return (struct sort_entry){
        {score, fabsf(self_growth), self_growth, (float)fabs(total.after - total.before)}, row};
}

static int compare_entries(const void *first, const void *second)
{
    const struct sort_entry *a = first, *b = second;
    for (size_t i = 0; i < SORT_KEY_COUNT; i++)
        if (a->keys[i] != b->keys[i])
            return STZ_COMPARE(b->keys[i], a->keys[i]);
    return strcmp(a->name, b->name);
}

struct stz_error *stz_diff_report_store_sorted_rows(struct stz_diff_report *report,
                                                    const struct stz_diff_row *rows,
                                                    size_t row_count)
{
    STZ_VECTOR(struct sort_entry) entries = {0};
    STZ_TRY(STZ_RESIZE(&report->pool, &entries, row_count));
    for (size_t i = 0; i < row_count; i++) {
        entries.items[i] = report->test.compares_shares
                               ? build_share_entry(&rows[i])
                               : build_absolute_entry(&rows[i], report->test.has_negative_weights);
        entries.items[i].name = rows[i].change.symbol->name;
    }
    STZ_QSORT(&entries, compare_entries);
    struct stz_change *changes;
    struct stz_change_deltas *deltas;
    STZ_TRY(STZ_NEW(&report->pool, changes, row_count));
    STZ_TRY(STZ_NEW(&report->pool, deltas, row_count));
    STZ_TRY(STZ_NEW(&report->pool, report->pairs, row_count));
    for (size_t i = 0; i < row_count; i++) {
        changes[i] = entries.items[i].row->change;
        deltas[i] = entries.items[i].row->deltas;
        report->pairs[i] = entries.items[i].row->pair;
    }
    report->diff.changes = changes;
    report->diff.deltas = deltas;
    report->diff.count = row_count;
    stz_pool_free(&report->pool, entries.items);
    return NULL;
}
