/* Merges the distinct stacks into a call tree of frames, and distributes the samples to threads. */
#include "convert/thread_samples.h"

#include "util/sort.h"
#include "util/units.h"

/* A thread keeps its identity across an exec, which starts a new process of the capture. */
struct thread_key {
    uint64_t tid;
    uint32_t pid;
    stz_id scope; /* the source, or the process if `pid` is unknown */
};

struct function_key {
    uint32_t symbol_index;
    stz_id module;
};

/* What a distinct stack became. */
struct stack_target {
    uint32_t leaf, context_index;
};

struct context_target {
    const struct stz_context *context; /* NULL until a stack has it */
    uint32_t thread_index;
};

struct collector {
    struct stz_pool pool;
    struct stz_thread_samples *result;
    const struct stz_reader *reader;
    const struct stz_catalog *catalog;
    struct stz_stacks *stacks;
    int64_t unit_ratio;

    struct stz_map function_keys, thread_keys;
    stz_u32_vector location_frames; /* the frames of each location's lines, concatenated */
    stz_u64_vector location_starts; /* by location, and one more: an index into the above */
    stz_u32_vector ancestors;       /* the node at each location of the previous stack */
    STZ_VECTOR(struct stack_target) stack_targets;
    STZ_VECTOR(struct context_target) context_targets;
    stz_sort_entry_vector thread_weights; /* by thread: its absolute weight and its index */
};

static void collector_deinit(struct collector *collector)
{
    stz_stacks_destroy(collector->stacks);
    stz_pool_deinit(&collector->pool);
}

void stz_thread_samples_deinit(struct stz_thread_samples *result)
{
    stz_pool_deinit(&result->pool);
}

static struct stz_error *select_unit(struct collector *collector, const struct stz_profile *profile)
{
    struct stz_thread_samples *result = collector->result;
    const struct stz_value_type *type = stz_profile_value(profile);
    result->value_type = *type;
    if (stz_unit_find_common(type->unit, "nanoseconds")) {
        result->quantity = STZ_QUANTITY_TIME;
        result->value_type.unit = "nanoseconds";
    } else if (stz_unit_find_common(type->unit, "bytes")) {
        result->quantity = STZ_QUANTITY_SIZE;
        result->value_type.unit = "bytes";
    }
    collector->unit_ratio = stz_unit_get_ratio(type->unit, result->value_type.unit);
    if (stz_profile_get_absolute_weight(profile) > INT64_MAX / collector->unit_ratio)
        return stz_error_from_limit("the sum of the weights in nanoseconds or bytes", INT64_MAX);
    return NULL;
}

static struct stz_error *intern_function(struct collector *collector,
                                         const struct stz_symbol *symbol, stz_id module,
                                         uint32_t *index)
{
    struct stz_thread_samples *result = collector->result;
    struct function_key key = {symbol->index, module};
    STZ_TRY(STZ_INTERN(&collector->pool, &collector->function_keys, &key, index));
    if (*index < result->functions.count)
        return NULL;
    const char *name = stz_symbol_get_exported_name(&result->pool, symbol);
    STZ_TRY(stz_check_allocation(name));
    return STZ_PUSH(&result->pool, &result->functions, {symbol, name, module});
}

static struct stz_error *intern_frames(struct collector *collector, enum stz_frame_detail detail)
{
    struct stz_thread_samples *result = collector->result;
    const struct stz_location *locations;
    size_t count = stz_stacks_locations(collector->stacks, &locations);
    STZ_TRY(STZ_RESET(&collector->pool, &collector->location_starts, count + 1));
    for (size_t i = 0; i < count; i++) {
        for (uint32_t depth = 0; depth < locations[i].line_count; depth++) {
            const struct stz_line *line = &locations[i].lines[depth];
            struct stz_exported_frame frame = {0};
            stz_id module = 0;
            if (detail == STZ_DETAIL_LINES) {
                frame.line = strcmp(line->file, line->function->file) == 0 ? line->line : 0;
                frame.inline_depth = depth;
                module = stz_location_get_module(collector->catalog, &locations[i]);
            }
            uint32_t index;
            STZ_TRY(intern_function(collector, line->function, module, &frame.function));
            STZ_TRY(STZ_INTERN(&result->pool, &result->frames, &frame, &index));
            STZ_TRY(STZ_PUSH(&collector->pool, &collector->location_frames, index));
        }
        collector->location_starts.items[i + 1] = collector->location_frames.count;
    }
    return NULL;
}

static struct stz_error *intern_thread(struct collector *collector, const struct stz_stack *stack)
{
    STZ_TRY(STZ_EXTEND(&collector->pool, &collector->context_targets, stack->context_index + 1));
    struct context_target *target = &collector->context_targets.items[stack->context_index];
    if (target->context)
        return NULL;
    const struct stz_context *context = target->context = stack->context;
    stz_id source = collector->catalog->processes.rows[context->process].source;
    struct thread_key key = {context->thread, context->pid,
                             context->pid ? source : context->process};
    return STZ_INTERN(&collector->pool, &collector->thread_keys, &key, &target->thread_index);
}

static struct stz_error *add_stack(struct collector *collector, struct stz_stack stack)
{
    struct stz_thread_samples *result = collector->result;
    const uint64_t *starts = collector->location_starts.items;
    collector->ancestors.count = stack.shared_depth;
    uint32_t node = stack.shared_depth ? STZ_LAST(&collector->ancestors) : STZ_NO_INDEX;
    for (size_t i = stack.depth - stack.shared_depth; i-- > 0;) {
        for (size_t j = starts[stack.locations[i]]; j < starts[stack.locations[i] + 1]; j++) {
            struct stz_exported_node child = {node, collector->location_frames.items[j]};
            STZ_TRY(STZ_INTERN(&result->pool, &result->nodes, &child, &node));
        }
        STZ_TRY(STZ_PUSH(&collector->pool, &collector->ancestors, node));
    }
    STZ_TRY(intern_thread(collector, &stack));
    return STZ_PUSH(&collector->pool, &collector->stack_targets,
                    {node, (uint32_t)stack.context_index});
}

static const struct context_target *get_context_target(const struct collector *collector,
                                                       const struct stz_stack_sample *sample)
{
    uint32_t index = collector->stack_targets.items[sample->stack_index].context_index;
    return &collector->context_targets.items[index];
}

/* Creates the threads, each with the capacity for its share of the `count` `samples`. */
static struct stz_error *create_threads(struct collector *collector,
                                        const struct stz_stack_sample *samples, size_t count)
{
    struct stz_thread_samples *result = collector->result;
    size_t thread_count = STZ_MAX(collector->thread_keys.count, (size_t)1);
    STZ_TRY(STZ_RESET(&result->pool, &result->threads, thread_count));
    STZ_TRY(STZ_RESET(&collector->pool, &collector->thread_weights, thread_count));
    for (size_t i = 0; i < count; i++) {
        uint32_t index = get_context_target(collector, &samples[i])->thread_index;
        result->threads.items[index].sample_count++;
        collector->thread_weights.items[index].key += (uint64_t)llabs(samples[i].weight);
    }
    struct stz_exported_sample *next =
        stz_pool_resize(&result->pool, NULL, count + 1, sizeof *next);
    STZ_TRY(stz_check_allocation(next));
    STZ_EACH (thread, &result->threads) {
        size_t capacity = thread->sample_count;
        *thread = (struct stz_exported_thread){.name = "", .process_name = "", .samples = next};
        next += capacity;
    }
    return NULL;
}

static const char *find_name(const struct collector *collector, enum stz_name_kind kind,
                             const struct stz_context *context, uint64_t number)
{
    const struct stz_name *name =
        stz_reader_find_name(collector->reader, kind, context->process, number, context->named_at);
    return name ? name->text : "";
}

static void describe_thread(const struct collector *collector, const struct stz_context *context,
                            struct stz_exported_thread *thread)
{
    thread->source = collector->catalog->processes.rows[context->process].source;
    thread->pid = context->pid;
    thread->tid = context->thread;
    thread->name = find_name(collector, STZ_NAME_THREAD, context, context->thread);
    thread->process_name = find_name(collector, STZ_NAME_PROCESS, context, context->pid);
}

/* Fills `order` with the indices of the `count` `samples` by time, unless they have that order. */
static struct stz_error *sort_by_time(struct stz_pool *pool, const struct stz_stack_sample *samples,
                                      size_t count, stz_sort_entry_vector *order)
{
    size_t sorted_count = 1;
    while (sorted_count < count && samples[sorted_count - 1].time <= samples[sorted_count].time)
        sorted_count++;
    if (sorted_count >= count)
        return NULL;
    STZ_TRY(STZ_RESIZE(pool, order, count));
    for (size_t i = 0; i < count; i++)
        order->items[i] = (struct stz_sort_entry){(uint64_t)samples[i].time, i};
    return stz_radix_sort_entries(pool, order);
}

static struct stz_error *distribute_samples(struct collector *collector)
{
    const struct stz_stack_sample *samples;
    size_t count = stz_stacks_get_samples(collector->stacks, &samples);
    STZ_TRY(create_threads(collector, samples, count));
    stz_sort_entry_vector order = {0};
    STZ_TRY(sort_by_time(&collector->pool, samples, count, &order));
    struct stz_exported_thread *threads = collector->result->threads.items;
    const struct context_target **last_targets; /* by thread */
    STZ_TRY(STZ_NEW(&collector->pool, last_targets, collector->result->threads.count));
    for (size_t i = 0; i < count; i++) {
        const struct stz_stack_sample *sample = &samples[order.count ? order.items[i].item : i];
        const struct context_target *target = get_context_target(collector, sample);
        struct stz_exported_thread *thread = &threads[target->thread_index];
        last_targets[target->thread_index] = target;
        thread->samples[thread->sample_count++] =
            (struct stz_exported_sample){STZ_MAX(sample->time - collector->catalog->time_origin, 0),
                                         sample->weight * collector->unit_ratio,
                                         collector->stack_targets.items[sample->stack_index].leaf};
    }
    for (size_t i = 0; i < collector->result->threads.count; i++)
        if (last_targets[i])
            describe_thread(collector, last_targets[i]->context, &threads[i]);
    return NULL;
}

static struct stz_error *sort_threads(struct collector *collector)
{
    struct stz_thread_samples *result = collector->result;
    stz_sort_entry_vector *entries = &collector->thread_weights;
    for (size_t i = 0; i < entries->count; i++)
        entries->items[i] = (struct stz_sort_entry){~entries->items[i].key, i};
    STZ_TRY(stz_radix_sort_entries(&collector->pool, entries));
    STZ_VECTOR(struct stz_exported_thread) unsorted = {0};
    STZ_TRY(STZ_APPEND(&collector->pool, &unsorted, result->threads.items, entries->count));
    for (size_t i = 0; i < entries->count; i++)
        result->threads.items[i] = unsorted.items[entries->items[i].item];
    return NULL;
}

struct stz_error *stz_thread_samples_init(struct stz_thread_samples *result,
                                          struct stz_profile *profile, enum stz_frame_detail detail)
{
    const struct stz_reader *reader = stz_profile_reader(profile);
    STZ_SCOPED(collector) collector = {
        .result = result, .reader = reader, .catalog = stz_reader_catalog(reader)};
    struct stz_stacks_options options = {sizeof options, .by_context = true, .list_samples = true};
    STZ_TRY(stz_stacks_create(profile, &options, &collector.stacks));
    result->has_times = stz_stacks_totals(collector.stacks)->has_times;
    STZ_TRY(select_unit(&collector, profile));
    STZ_TRY(intern_frames(&collector, detail));
    for (size_t i = 0, count = stz_stacks_count(collector.stacks); i < count; i++)
        STZ_TRY(add_stack(&collector, stz_stacks_get(collector.stacks, i)));
    STZ_TRY(distribute_samples(&collector));
    return sort_threads(&collector);
}
