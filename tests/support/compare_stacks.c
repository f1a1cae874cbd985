/*
 * Compares what exporters read, the distinct stacks and the raw samples, with the reference model.
 */
#include "tests/support/model.h"

static const char *format_context(struct model *model, const struct stz_context *context)
{
    const char *text =
        MODEL_FORMAT(model, "%u %u %u", context->process, context->flags, context->labels);
    for (enum stz_name_kind kind = 0; kind <= STZ_NAME_CLASS; kind++)
        text = MODEL_FORMAT(model, "%s %" PRIu64 " %s", text, model_get_field(context, kind),
                            model_format_field(model, context, kind, ""));
    return text;
}

static const char *append_line(struct model *model, const char *prefix, const char *code,
                               const char *function, struct stz_line line)
{
    return MODEL_FORMAT(model, "%s > %s in %s at %s:%u:%u", prefix, function, code, line.file,
                        line.line, line.column);
}

static const char *format_model_stack(struct model *model, const struct model_stack *stack,
                                      const char *text)
{
    const struct stz_line no_source = {.file = ""};
    if (stack->sample->context.flags & STZ_SAMPLE_TRUNCATED)
        text = append_line(model, text, "[Truncated]", "[Truncated]", no_source);
    for (size_t i = stack->depth; i-- > 0;) {
        const struct model_frame *frame = &stack->frames[i];
        for (size_t inline_index = 0; inline_index < frame->function_count; inline_index++) {
            const struct model_function *function = &frame->functions[inline_index];
            struct stz_line line = {NULL, function->file, function->position.line,
                                    function->position.column};
            if (function->visible)
                text = append_line(model, text, frame->code_name, function->name, line);
        }
    }
    struct model_nodes path = model_get_stack_nodes(model, stack, STZ_BY_FUNCTION, false);
    struct model_node last = path.nodes[path.length - 1];
    return last.is_frame ? text : append_line(model, text, last.name, last.name, no_source);
}

static const char *format_library_stack(const struct comparison *comparison,
                                        const struct stz_stacks *stacks, struct stz_stack stack)
{
    struct model *model = comparison->model;
    const struct stz_location *locations;
    size_t location_count = stz_stacks_locations(stacks, &locations);
    const char *text = format_context(model, stack.context);
    for (size_t i = stack.depth; i-- > 0;) {
        EXPECT(stack.locations[i] < location_count);
        const struct stz_location *location = &locations[stack.locations[i]];
        const char *code =
            model_get_symbol_name(model, comparison->catalog, location->code, STZ_BY_CODE);
        EXPECT(location->line_count > 0);
        for (const struct stz_line *line = location->lines;
             line < location->lines + location->line_count; line++)
            text = append_line(model, text, code, line->function->name, *line);
    }
    return text;
}

static void check_shared_depths(struct stz_stacks *stacks)
{
    STZ_SCOPED(stz_pool) pool = {0};
    stz_u32_vector last = {0};
    for (size_t index = 0; index < stz_stacks_count(stacks); index++) {
        struct stz_stack stack = stz_stacks_get(stacks, index);
        size_t shared_depth = 0;
        while (shared_depth < STZ_MIN(last.count, stack.depth) &&
               last.items[last.count - 1 - shared_depth] ==
                   stack.locations[stack.depth - 1 - shared_depth])
            shared_depth++;
        EXPECT(stack.shared_depth == shared_depth);
        last.count = 0;
        expect_success(STZ_APPEND(&pool, &last, stack.locations, stack.depth));
    }
}

void compare_stacks(const struct comparison *comparison, struct stz_stacks_options options)
{
    struct model *model = comparison->model;
    STZ_AUTO(stz_stacks) *stacks = NULL;
    STZ_SCOPED(keyed_sums) expected = {0};
    STZ_SCOPED(keyed_sums) actual = {0};
    const struct stz_value_type *values;
    size_t value_count = options.all_values ? stz_profile_values(comparison->profile, &values) : 0;
    model_stacks selection = model_select_samples(model, options.all_values);
    expect_success(stz_stacks_create(comparison->profile, &options, &stacks));
    compare_totals(&selection, stz_stacks_totals(stacks));
    STZ_EACH (stack, &selection) {
        struct stz_context context =
            options.by_context ? stack->sample->context : (struct stz_context){0};
        const char *name = format_model_stack(model, stack, format_context(model, &context));
        add_sum(&expected, "weight", name, stack->weight);
        for (size_t i = 0; i < value_count; i++) {
            int64_t amount;
            model_compute_weight(model, stack->sample, values[i].name, &amount);
            add_sum(&expected, values[i].name, name, amount);
            if (options.live_values && model_is_live(model, stack->sample))
                add_sum(&expected, MODEL_FORMAT(model, "live %s", values[i].name), name, amount);
        }
    }
    for (size_t index = 0; index < stz_stacks_count(stacks); index++) {
        struct stz_stack stack = stz_stacks_get(stacks, index);
        const char *name = format_library_stack(comparison, stacks, stack);
        add_sum(&actual, "weight", name, stack.weight);
        for (size_t i = 0; i < value_count; i++) {
            add_sum(&actual, values[i].name, name, stack.values[i]);
            if (options.live_values)
                add_sum(&actual, MODEL_FORMAT(model, "live %s", values[i].name), name,
                        stack.live_values[i]);
        }
    }
    compare_keyed_sums(&expected, &actual, "stacks");
    check_shared_depths(stacks);
}

struct visit {
    const struct comparison *comparison;
    model_stacks remaining;
    size_t frees;
};

static struct stz_error *check_visited_sample(void *context, const struct stz_sample *sample)
{
    struct visit *visit = context;
    STZ_EACH (stack, &visit->remaining) {
        if (is_sample_equal(visit->comparison->model->capture,
                            STZ_CONTAINER_OF(stack->sample, struct random_sample, sample),
                            visit->comparison->catalog, sample)) {
            stack->sample = visit->remaining.items[--visit->remaining.count].sample;
            return NULL;
        }
    }
    abort_test("a sample was visited that the model does not select");
}

static struct stz_error *count_free(void *context, const struct stz_free *record)
{
    struct visit *visit = context;
    EXPECT(model_is_in_window(visit->comparison->model, record->time));
    visit->frees++;
    return NULL;
}

void compare_visit(const struct comparison *comparison)
{
    struct model *model = comparison->model;
    struct visit visit = {comparison, model_select_samples(model, true)};
    expect_success(stz_profile_visit(
        comparison->profile, (struct stz_visitor){check_visited_sample, count_free, &visit}));
    size_t frees = 0;
    EACH_ID (id, model->capture->frees)
        frees += model_is_in_window(model, model->capture->frees.rows[id].time);
    EXPECT(visit.remaining.count == 0);
    EXPECT(visit.frees == frees);
}
