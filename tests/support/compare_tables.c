/*
 * Compares tables, calls and timelines with the reference model. Zero-weight samples add no rows.
 */
#include "tests/support/model.h"

void compare_totals(const model_stacks *selection, const struct stz_totals *totals)
{
    struct stz_totals expected = {selection->count};
    STZ_EACH (stack, selection) {
        int64_t time = stack->sample->time;
        expected.weight += stack->weight;
        if (stack->sample->context.flags & STZ_SAMPLE_NO_TIME)
            continue;
        expected.first_time = expected.has_times ? STZ_MIN(expected.first_time, time) : time;
        expected.last_time = STZ_MAX(expected.last_time, time);
        expected.has_times = true;
    }
    EXPECT(totals->samples == expected.samples);
    EXPECT(totals->weight == expected.weight);
    EXPECT(totals->has_times == expected.has_times);
    EXPECT(totals->first_time == expected.first_time && totals->last_time == expected.last_time);
}

static void add_model_row(struct keyed_sums *sums, const char *name, bool is_inlined,
                          const struct model_stack *stack)
{
    mark_entry(sums, "count", name);
    add_sum_once(sums, "total", name, stack->weight, stack);
    if (!is_inlined)
        mark_entry(sums, "outlined", name);
}

static void add_library_row(struct keyed_sums *sums, const char *name, bool is_inlined,
                            int64_t total)
{
    add_sum(sums, "count", name, 1);
    add_sum(sums, "total", name, total);
    add_sum(sums, "outlined", name, !is_inlined);
}

static void add_model_stack(struct model *model, struct keyed_sums *sums,
                            const struct model_stack *stack, struct stz_table_options options,
                            const struct stz_matcher *row_filter)
{
    struct model_nodes path = model_get_stack_nodes(model, stack, options.by, false);
    bool vm_ticks = options.vm_ticks && options.by < STZ_BY_CLASS;
    for (size_t i = 0; i < path.length; i++) {
        if (row_filter && !model_matches(*row_filter, path.nodes[i].name))
            continue;
        add_model_row(sums, path.nodes[i].name, path.nodes[i].is_inlined, stack);
        if (vm_ticks ? path.nodes[i].is_executing : i == path.length - 1)
            add_sum(sums, "self", path.nodes[i].name, stack->weight);
    }
    if (vm_ticks && stack->exit_tag && !model_matches(model->query.hide, stack->exit_tag)) {
        add_model_row(sums, stack->exit_tag, false, stack);
        add_sum(sums, "self", stack->exit_tag, stack->weight);
    }
}

static bool is_in_order(const struct stz_row *a, const struct stz_row *b)
{
    if (llabs(a->self) != llabs(b->self))
        return llabs(a->self) > llabs(b->self);
    return llabs(a->total) != llabs(b->total) ? llabs(a->total) > llabs(b->total)
                                              : strcmp(a->symbol->name, b->symbol->name) <= 0;
}

void compare_rows(const struct comparison *comparison, const struct stz_table *table,
                  struct stz_table_options options, const struct stz_matcher *row_filter)
{
    struct model *model = comparison->model;
    STZ_SCOPED(keyed_sums) expected = {0};
    STZ_SCOPED(keyed_sums) actual = {0};
    compare_totals(&comparison->selection, &table->totals);
    STZ_EACH (stack, &comparison->selection)
        if (stack->weight)
            add_model_stack(model, &expected, stack, options, row_filter);
    for (size_t i = 0; i < table->count; i++) {
        const struct stz_row *row = &table->rows[i];
        const char *name =
            model_get_symbol_name(model, comparison->catalog, row->symbol, options.by);
        add_library_row(&actual, name, row->inlined, row->total);
        add_sum(&actual, "self", name, row->self);
        EXPECT(i == 0 || is_in_order(row - 1, row));
    }
    compare_keyed_sums(
        &expected, &actual,
        MODEL_FORMAT(model, "table by %u, vm ticks %d", options.by, options.vm_ticks));
}

void compare_table(const struct comparison *comparison, struct stz_table_options options)
{
    STZ_AUTO(stz_table) *table = NULL;
    expect_success(stz_table_create(comparison->profile, &options, &table));
    compare_rows(comparison, table, options, NULL);
    int64_t absolute_weight = 0;
    STZ_EACH (stack, &comparison->selection)
        absolute_weight += llabs(stack->weight);
    EXPECT(stz_profile_get_absolute_weight(comparison->profile) == absolute_weight);
    EXPECT(stz_profile_get_reference_weight(comparison->profile) == absolute_weight);
}

void compare_groupings(const struct comparison *comparison)
{
    uint32_t used_dimensions;
    struct stz_totals totals;
    expect_success(stz_profile_groupings(comparison->profile, &used_dimensions, &totals));
    compare_totals(&comparison->selection, &totals);
    STZ_EACH (stack, &comparison->selection) {
        for (uint32_t by = STZ_BY_CLASS; stack->weight && by <= STZ_BY_LABEL; by++) {
            struct model_nodes path = model_get_stack_nodes(comparison->model, stack, by, false);
            EXPECT(used_dimensions >> by & 1 || strings_equal(path.nodes[0].name, "[none]"));
        }
    }
}

void compare_calls(const struct comparison *comparison, struct stz_matcher matcher)
{
    struct model *model = comparison->model;
    STZ_AUTO(stz_calls) *calls = NULL;
    STZ_SCOPED(keyed_sums) expected = {0};
    STZ_SCOPED(keyed_sums) actual = {0};
    expect_success(stz_calls_create(comparison->profile, matcher, &calls));
    compare_rows(comparison, calls->functions, (struct stz_table_options){.by = STZ_BY_FUNCTION},
                 &matcher);
    STZ_EACH (stack, &comparison->selection) {
        struct model_nodes path = model_get_stack_nodes(model, stack, STZ_BY_FUNCTION, false);
        for (size_t i = 1; stack->weight && i < path.length; i++) {
            const char *caller = path.nodes[i - 1].name, *callee = path.nodes[i].name;
            if (model_matches(matcher, caller) || model_matches(matcher, callee))
                add_model_row(&expected, MODEL_FORMAT(model, "%s > %s", caller, callee),
                              path.nodes[i].is_inlined, stack);
        }
    }
    for (size_t i = 0; i < calls->count; i++) {
        const struct stz_call *call = &calls->calls[i];
        add_library_row(&actual,
                        MODEL_FORMAT(model, "%s > %s", call->caller->name, call->callee->name),
                        call->inlined, call->weight);
        EXPECT(i == 0 || llabs(call[-1].weight) >= llabs(call->weight));
    }
    compare_keyed_sums(&expected, &actual, "calls");
}

static void add_library_lane(struct model *model, struct keyed_sums *sums,
                             const struct stz_lane *lane, size_t bucket_count)
{
    const char *name = lane->thread ? lane->thread->name : "all";
    add_sum(sums, "weight", name, lane->weight);
    for (size_t i = 0; i < bucket_count; i++)
        add_sum(sums, MODEL_FORMAT(model, "bucket %zu", i), name, lane->buckets[i]);
}

static int64_t sum_absolute_buckets(const struct stz_lane *lane, size_t bucket_count)
{
    int64_t sum = 0;
    for (size_t i = 0; i < bucket_count; i++)
        sum += llabs(lane->buckets[i]);
    return sum;
}

void compare_timeline(const struct comparison *comparison, size_t bucket_count)
{
    struct model *model = comparison->model;
    STZ_AUTO(stz_timeline) *timeline = NULL;
    STZ_SCOPED(keyed_sums) expected = {0};
    STZ_SCOPED(keyed_sums) actual = {0};
    int64_t origin;
    model_get_time_origin(model->capture, &origin);
    expect_success(
        stz_timeline_create(comparison->profile, bucket_count, MAX_RANDOM_SAMPLES, &timeline));
    EXPECT(timeline->bucket_count == bucket_count);
    EXPECT(timeline->start == (model->query.has_from ? STZ_MAX(model->query.from, 0) : 0));
    STZ_EACH (stack, &comparison->selection) {
        const struct stz_sample *sample = stack->sample;
        if (sample->context.flags & STZ_SAMPLE_NO_TIME)
            continue;
        int64_t bucket = (sample->time - origin - timeline->start) / timeline->bucket_width;
        const char *lanes[] = {
            "all", model_format_field(model, &sample->context, STZ_NAME_THREAD, "[none]")};
        for (size_t i = 0; i < STZ_COUNT_OF(lanes); i++) {
            add_sum(&expected, "weight", lanes[i], stack->weight);
            add_sum(&expected, MODEL_FORMAT(model, "bucket %" PRId64, bucket), lanes[i],
                    stack->weight);
        }
    }
    add_library_lane(model, &actual, &timeline->all, bucket_count);
    for (size_t i = 0; i < timeline->lane_count; i++) {
        add_library_lane(model, &actual, &timeline->lanes[i], bucket_count);
        EXPECT(i == 0 || sum_absolute_buckets(&timeline->lanes[i - 1], bucket_count) >=
                             sum_absolute_buckets(&timeline->lanes[i], bucket_count));
    }
    compare_keyed_sums(&expected, &actual, "timeline");
}
