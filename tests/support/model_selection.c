/* Reference model: which samples a query selects, and their weights. */
#include "tests/support/model.h"

uint64_t model_get_field(const struct stz_context *context, enum stz_name_kind kind)
{
    switch (kind) {
    case STZ_NAME_PROCESS:
        return context->pid;
    case STZ_NAME_THREAD:
        return context->thread;
    case STZ_NAME_ISOLATE:
        return context->isolate;
    case STZ_NAME_TASK:
        return context->task;
    case STZ_NAME_VM_TAG:
        return context->vm_tag;
    case STZ_NAME_USER_TAG:
        return context->user_tag;
    default:
        return context->class_id;
    }
}

const struct stz_name *model_find_name(const struct random_capture *capture,
                                       const struct stz_context *context, enum stz_name_kind kind)
{
    const struct stz_name *specific_name = NULL, *global_name = NULL;
    stz_id source = capture->processes.rows[context->process].source;
    EACH_ID (id, capture->names) {
        const struct stz_name *name = &capture->names.rows[id];
        if (name->kind != kind ||
            (kind != STZ_NAME_PROCESS && name->number != model_get_field(context, kind)))
            continue;
        if (name->process &&
            (name->time > context->named_at || (specific_name && specific_name->time > name->time)))
            continue;
        if (name->process ? name->process == context->process : name->source == source)
            specific_name = name;
        else if (!name->process && !name->source)
            global_name = name;
    }
    return specific_name ? specific_name : global_name;
}

const char *model_format_field(struct model *model, const struct stz_context *context,
                               enum stz_name_kind kind, const char *zero_name)
{
    static const char *const nouns[] = {"process", "thread",   "isolate", "task",
                                        "vm tag",  "user tag", "class"};
    const struct stz_name *name = model_find_name(model->capture, context, kind);
    uint64_t number = model_get_field(context, kind);
    if (!name)
        return number ? MODEL_FORMAT(model, "%s %" PRIu64, nouns[kind], number) : zero_name;
    return name->process ? MODEL_FORMAT(model, "%s (%" PRIu64 ")", name->text, number) : name->text;
}

const char *model_format_label(struct model *model, stz_id id)
{
    const struct stz_label *label = &model->capture->labels.rows[id];
    return label->text ? MODEL_FORMAT(model, "%s=%s", label->key, label->text)
                       : MODEL_FORMAT(model, "%s=%" PRId64, label->key, label->number);
}

bool model_get_time_origin(const struct random_capture *capture, int64_t *origin)
{
    bool has_times = false;
    *origin = capture->sets_origin ? capture->start : INT64_MAX;
    for (size_t i = 0; i < capture->sample_count; i++) {
        const struct stz_sample *sample = &capture->samples[i].sample;
        if (!(sample->context.flags & STZ_SAMPLE_NO_TIME)) {
            *origin = STZ_MIN(*origin, sample->time);
            has_times = true;
        }
    }
    return has_times;
}

static bool is_at_or_before_window_end(const struct model *model, int64_t time)
{
    int64_t origin;
    return !model->query.has_to ||
           (model_get_time_origin(model->capture, &origin) && time - origin <= model->query.to);
}

bool model_is_in_window(const struct model *model, int64_t time)
{
    int64_t origin;
    return is_at_or_before_window_end(model, time) &&
           (!model->query.has_from ||
            (model_get_time_origin(model->capture, &origin) && time - origin >= model->query.from));
}

bool model_is_live(const struct model *model, const struct stz_sample *sample)
{
    EACH_ID (id, model->capture->frees) {
        const struct stz_free *record = &model->capture->frees.rows[id];
        if (record->process == sample->context.process &&
            record->serial == sample->allocation_serial &&
            is_at_or_before_window_end(model, record->time))
            return false;
    }
    return sample->allocation_serial != 0;
}

static const char *get_selected_value(const struct model *model)
{
    if (model->query.value)
        return model->query.value;
    EACH_ID (id, model->capture->notes)
        if (model->capture->notes.rows[id].kind == STZ_NOTE_DEFAULT_VALUE)
            return model->capture->notes.rows[id].text;
    return "samples";
}

bool model_compute_weight(const struct model *model, const struct stz_sample *sample,
                          const char *value, int64_t *amount)
{
    const struct stz_value_type *types = model->capture->value_types.rows;
    value = value ? value : get_selected_value(model);
    bool found = strings_equal(value, "samples");
    uint32_t decimals = 0;
    *amount = found;
    for (size_t i = 0; i < sample->value_count; i++) {
        if (strings_equal(types[sample->values[i].type].name, value)) {
            *amount = sample->values[i].amount;
            decimals = types[sample->values[i].type].decimals;
            found = true;
        }
    }
    EACH_ID (id, model->capture->value_types)
        for (; strings_equal(types[id].name, value) && decimals < types[id].decimals; decimals++)
            *amount *= 10;
    return found;
}

static bool matches_field_filter(struct model *model, struct stz_choice filter,
                                 const struct stz_context *context, enum stz_name_kind kind)
{
    const struct stz_name *name = model_find_name(model->capture, context, kind);
    for (size_t i = 0; i < filter.count; i++)
        if ((name && strings_equal(filter.values[i], name->text)) ||
            strings_equal(filter.values[i],
                          MODEL_FORMAT(model, "%" PRIu64, model_get_field(context, kind))))
            return true;
    return filter.count == 0;
}

static bool matches_label_filter(struct model *model, const char *key, stz_id first_label)
{
    bool is_key_filtered = false;
    for (size_t i = 0; i < model->query.labels.count; i++) {
        const char *requested = model->query.labels.values[i];
        if (strncmp(requested, key, strlen(key)) != 0)
            continue;
        is_key_filtered = true;
        for (stz_id id = first_label; id; id = model->capture->labels.rows[id].next)
            if (strings_equal(requested, model_format_label(model, id)))
                return true;
    }
    return !is_key_filtered;
}

static bool matches_sample_filters(struct model *model, const struct stz_sample *sample)
{
    const struct stz_query *query = &model->query;
    const struct stz_context *context = &sample->context;
    bool is_allocation = context->flags & STZ_SAMPLE_ALLOCATION;
    if ((query->has_from || query->has_to) &&
        (context->flags & STZ_SAMPLE_NO_TIME || !model_is_in_window(model, sample->time)))
        return false;
    if (query->kind == (is_allocation ? STZ_CPU_SAMPLES : STZ_ALLOCATION_SAMPLES) ||
        (query->classes.count && !is_allocation) || (query->live && !model_is_live(model, sample)))
        return false;
    return matches_field_filter(model, query->processes, context, STZ_NAME_PROCESS) &&
           matches_field_filter(model, query->threads, context, STZ_NAME_THREAD) &&
           matches_field_filter(model, query->isolates, context, STZ_NAME_ISOLATE) &&
           matches_field_filter(model, query->tasks, context, STZ_NAME_TASK) &&
           matches_field_filter(model, query->vm_tags, context, STZ_NAME_VM_TAG) &&
           matches_field_filter(model, query->user_tags, context, STZ_NAME_USER_TAG) &&
           matches_field_filter(model, query->classes, context, STZ_NAME_CLASS) &&
           matches_label_filter(model, "size=", context->labels) &&
           matches_label_filter(model, "route=", context->labels) &&
           (!query->predicate || query->predicate(query->predicate_context, sample));
}

/* Whether `matcher` accepts any function of `stack`, even a hidden one, or a built-in node. */
static bool stack_matches(struct model *model, const struct model_stack *stack,
                          struct stz_matcher matcher)
{
    bool found = stack->exit_node && model_matches(matcher, stack->exit_node);
    for (size_t i = 0; i < stack->depth; i++)
        for (size_t inline_index = 0; inline_index < stack->frames[i].function_count;
             inline_index++)
            found |= model_matches(matcher, stack->frames[i].functions[inline_index].name);
    struct model_nodes path = model_get_stack_nodes(model, stack, STZ_BY_FUNCTION, false);
    for (size_t i = 0; i < path.length; i++)
        found |= model_matches(matcher, path.nodes[i].name);
    return found;
}

model_stacks model_select_samples(struct model *model, bool any_value)
{
    const struct stz_query *query = &model->query;
    model_stacks selection = {0};
    for (size_t i = 0; i < model->capture->sample_count; i++) {
        const struct stz_sample *sample = &model->capture->samples[i].sample;
        if (model->capture->samples[i].lost || !matches_sample_filters(model, sample))
            continue;
        struct model_stack stack = model_resolve_stack(model, sample);
        if ((model_compute_weight(model, sample, NULL, &stack.weight) ||
             (any_value && !query->value)) &&
            (!query->focus.matches || stack_matches(model, &stack, query->focus)) &&
            !stack_matches(model, &stack, query->ignore))
            expect_success(STZ_PUSH(&model->pool, &selection, stack));
    }
    return selection;
}
