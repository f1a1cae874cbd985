/* The diff of tables: sums the runs of each side, pairs the sides' rows, and tests each pair. */
#include "analysis/diff/diff_internal.h"
#include "analysis/profile_internal.h"

#include <math.h>

/* A difference in unsymbolized share of this many points makes one-sided rows incomparable. */
#define MAX_UNNAMED_DIFFERENCE 20

typedef STZ_VECTOR(struct stz_match_candidate) candidate_vector;

static void add_table_row(struct stz_side_row *sum, const struct stz_run *run,
                          const struct stz_row *row)
{
    stz_run_add_weight(run, row->self, &sum->self);
    stz_run_add_weight(run, row->total, &sum->total);
}

/* Appends the rows of `side` to `candidates`, as those of `candidate_side`. */
static struct stz_error *add_candidates(struct stz_diff_report *report, enum stz_diff_side side,
                                        enum stz_diff_side candidate_side,
                                        candidate_vector *candidates)
{
    STZ_EACH (row, &report->rows[side])
        STZ_TRY(STZ_PUSH(&report->pool, candidates, {row->symbol, candidate_side, row}));
    return NULL;
}

/* Adds each row of `table`, the table of `run`, to the matching row of `side`, or to a new one. */
static struct stz_error *merge_table(struct stz_diff_report *report, enum stz_diff_side side,
                                     const struct stz_run *run, const struct stz_table *table)
{
    struct stz_pool *pool = &report->pool;
    __typeof__(*report->rows) *rows = &report->rows[side];
    STZ_TRY(STZ_RESERVE(pool, rows, rows->count + table->count)); /* candidates point into it */
    candidate_vector candidates = {0};
    if (rows->count) {
        for (size_t i = 0; i < table->count; i++)
            STZ_TRY(STZ_PUSH(pool, &candidates,
                             {table->rows[i].symbol, STZ_SIDE_AFTER, &table->rows[i]}));
        STZ_TRY(add_candidates(report, side, STZ_SIDE_BEFORE, &candidates));
        STZ_TRY(stz_symbol_matching_pair_candidates(&report->matching, pool, candidates.items,
                                                    candidates.count));
    }
    for (size_t i = 0; i < table->count; i++) {
        const struct stz_side_row *match =
            candidates.count ? candidates.items[i].matched_item : NULL;
        size_t index = match ? (size_t)(match - rows->items) : rows->count++;
        if (!match)
            rows->items[index] = (struct stz_side_row){table->rows[i].symbol, run->profile};
        add_table_row(&rows->items[index], run, &table->rows[i]);
    }
    stz_pool_free(pool, candidates.items);
    return NULL;
}

static double compute_unnamed_percent(const struct stz_diff_report *report, enum stz_diff_side side)
{
    double unnamed_amount = 0, amount = 0;
    STZ_EACH (row, &report->rows[side]) {
        amount += fabs(row->self.amount.sum);
        if (row->symbol->kind == STZ_SYMBOL_UNNAMED)
            unnamed_amount += fabs(row->self.amount.sum);
    }
    return amount > 0 ? 100 * unnamed_amount / amount : 0;
}

/* Scans the `run_count` runs of `side`, and fills in `totals`, except its weight, and `info`. */
static struct stz_error *scan_side(struct stz_diff_report *report, enum stz_diff_side side,
                                   size_t run_count, const struct stz_diff_options *options,
                                   struct stz_totals *totals, struct stz_diff_side_info *info)
{
    struct stz_test_side *test_side = &report->test.sides[side];
    struct stz_run *runs = report->runs[side];
    test_side->run_count = (double)run_count;
    test_side->unit = 1 / pow(10, stz_profile_value(runs[0].profile)->decimals);
    test_side->is_unscaled = run_count == 1 && runs[0].scale == test_side->unit;
    double duration = 0;
    for (struct stz_run *run = runs; run < runs + run_count; run++) {
        STZ_AUTO(stz_table) *table = NULL;
        STZ_TRY(stz_sampling_noise_scan_profile(&test_side->noise, run->profile, options,
                                                run->scale, &table));
        run->absolute_weight = run->profile->absolute_weight;
        report->test.has_negative_weights |= run->absolute_weight != table->totals.weight;
        stz_run_add_weight(run, table->totals.weight, &report->test.total.sides[side]);
        stz_run_add_weight(run, run->absolute_weight, &report->test.absolute_total.sides[side]);
        STZ_TRY(merge_table(report, side, run, table));
        if (run->is_first)
            *totals = table->totals;
        else
            totals->samples += table->totals.samples;
        duration += stz_run_compute_duration(run, &table->totals) / (double)run_count;
    }
    *info = (struct stz_diff_side_info){
        .run_count = run_count,
        .duration = duration < (double)INT64_MAX ? (int64_t)duration : INT64_MAX,
        .sample_count = stz_sampling_noise_count_samples(&test_side->noise) / (double)run_count,
        .unnamed_percent = compute_unnamed_percent(report, side),
        .absolute_weight = stz_test_side_compute_integer_weight(
            test_side, &report->test.absolute_total.sides[side]),
    };
    return NULL;
}

static struct stz_row_pair get_pair(const struct stz_match_candidate *candidate)
{
    return (struct stz_row_pair){{stz_match_candidate_get_item(candidate, STZ_SIDE_BEFORE),
                                  stz_match_candidate_get_item(candidate, STZ_SIDE_AFTER)}};
}

struct row_measurements {
    struct stz_measurement self, total;
};

static struct row_measurements get_measurements(struct stz_row_pair pair)
{
    struct row_measurements measurements = {0};
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        if (!pair.sides[side])
            continue;
        measurements.self.sides[side] = pair.sides[side]->self;
        measurements.total.sides[side] = pair.sides[side]->total;
    }
    return measurements;
}

/* Builds the row of `candidate`, and raises the resolution if the row varies more between runs. */
static struct stz_diff_row test_row(struct stz_diff_report *report,
                                    const struct stz_match_candidate *candidate)
{
    struct stz_diff_row row = {.pair = get_pair(candidate)};
    const struct stz_side_row *before = row.pair.sides[STZ_SIDE_BEFORE];
    const struct stz_side_row *after = row.pair.sides[STZ_SIDE_AFTER];
    struct stz_change *change = &row.change;
    *change = (struct stz_change){
        .symbol = candidate->symbol,
        .before = before ? before->symbol : NULL,
        .after = after ? after->symbol : NULL,
        .comparable = stz_symbol_matching_is_comparable(
            &report->matching, candidate, ((const struct stz_side_row *)candidate->item)->profile),
    };
    const struct stz_significance_test *test = &report->test;
    struct row_measurements measurements = get_measurements(row.pair);
    stz_significance_test_evaluate(test, &measurements.self, &change->self, &row.deltas.self);
    stz_significance_test_evaluate(test, &measurements.total, &change->total, &row.deltas.total);
    change->self.significant &= change->comparable;
    change->total.significant &= change->comparable;
    if (report->diff.noise_model == STZ_NOISE_RUNS && change->comparable)
        report->diff.resolution = stz_significance_test_compute_resolution(
            test, &measurements.total, report->diff.resolution);
    return row;
}

static struct stz_error *compare_sides(struct stz_diff_report *report)
{
    struct stz_pool *pool = &report->pool;
    struct stz_significance_test *test = &report->test;
    candidate_vector candidates = {0};
    STZ_TRY(STZ_RESERVE(pool, &candidates,
                        report->rows[STZ_SIDE_BEFORE].count + report->rows[STZ_SIDE_AFTER].count));
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++)
        STZ_TRY(add_candidates(report, side, side, &candidates));
    STZ_TRY(stz_symbol_matching_pair_candidates(&report->matching, pool, candidates.items,
                                                candidates.count));
    size_t row_count = 0;
    stz_significance_test_add_row(test, NULL, NULL);
    STZ_EACH (candidate, &candidates) {
        if (!stz_match_candidate_is_primary(candidate))
            continue;
        struct row_measurements measurements = get_measurements(get_pair(candidate));
        stz_significance_test_add_row(test, &measurements.self, &measurements.total);
        candidates.items[row_count++] = *candidate;
    }

    struct stz_diff *diff = &report->diff;
    diff->noise_model = stz_significance_test_get_noise_model(test);
    diff->resolution = stz_significance_test_compute_resolution(test, NULL, 0);
    stz_significance_test_evaluate(test, &test->total, &diff->total, &diff->total_delta);
    diff->before.weight = diff->total.before;
    diff->after.weight = diff->total.after;
    STZ_VECTOR(struct stz_diff_row) rows = {0};
    STZ_TRY(STZ_RESIZE(pool, &rows, row_count));
    for (size_t i = 0; i < row_count; i++)
        rows.items[i] = test_row(report, &candidates.items[i]);
    stz_pool_free(pool, candidates.items);
    STZ_TRY(stz_diff_report_store_sorted_rows(report, rows.items, row_count));
    stz_pool_free(pool, rows.items);
    return NULL;
}

struct stz_error *stz_diff_create_from_runs(struct stz_runs before, struct stz_runs after,
                                            const struct stz_diff_options *user_options,
                                            struct stz_diff **created_diff)
{
    struct stz_diff_options options;
    STZ_TRY(stz_options_copy_sized(user_options, &options, sizeof options));
    struct stz_allocator allocator =
        after.count ? after.profiles[0]->pool.allocator : (struct stz_allocator){0};
    struct stz_diff_report *report = STZ_CREATE_OWNER(allocator, struct stz_diff_report);
    STZ_TRY(stz_check_allocation(report));
    STZ_AUTO(stz_diff) *diff = &report->diff;

    const struct stz_runs sides[STZ_SIDE_COUNT] = {before, after};
    STZ_TRY(stz_runs_prepare(&report->pool, sides, &options, diff, report->runs));
    STZ_TRY(stz_symbol_matching_init(&report->matching, &report->pool, sides, options.by));
    report->test.compares_shares = diff->comparison == STZ_COMPARISON_SHARES;
    STZ_TRY(scan_side(report, STZ_SIDE_BEFORE, before.count, &options, &diff->before,
                      &diff->before_info));
    STZ_TRY(
        scan_side(report, STZ_SIDE_AFTER, after.count, &options, &diff->after, &diff->after_info));
    report->matching.symbolization_differs =
        fabs(diff->before_info.unnamed_percent - diff->after_info.unnamed_percent) >
        MAX_UNNAMED_DIFFERENCE;
    STZ_TRY(compare_sides(report));
    *created_diff = STZ_MOVE(diff);
    return NULL;
}

struct stz_error *stz_diff_create(struct stz_profile *before, struct stz_profile *after,
                                  const struct stz_diff_options *options, struct stz_diff **diff)
{
    return stz_diff_create_from_runs((struct stz_runs){&before, 1}, (struct stz_runs){&after, 1},
                                     options, diff);
}

double stz_diff_estimate_required_factor(const struct stz_diff *diff, const struct stz_shift *shift)
{
    const struct stz_diff_report *report = STZ_CONTAINER_OF(diff, struct stz_diff_report, diff);
    if (shift == &diff->total)
        return stz_significance_test_estimate_required_factor(&report->test, &report->test.total);
    size_t index =
        (size_t)((const char *)shift - (const char *)diff->changes) / sizeof *diff->changes;
    if (!diff->changes[index].comparable)
        return INFINITY;
    struct row_measurements measurements = get_measurements(report->pairs[index]);
    return stz_significance_test_estimate_required_factor(
        &report->test,
        shift == &diff->changes[index].self ? &measurements.self : &measurements.total);
}

void stz_diff_destroy(struct stz_diff *diff)
{
    if (diff)
        stz_pool_deinit(&STZ_CONTAINER_OF(diff, struct stz_diff_report, diff)->pool);
}
