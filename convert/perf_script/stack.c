/* The line cache, and the grouping of inlined frames. See stack.h. */
#include "convert/perf_script/stack.h"

#include "convert/perf_events.h"

/* The cache is cleared at this size, so that memory does not grow with the number of addresses. */
#define MAX_CACHE_SIZE (12 << 20)

uint32_t stz_script_stack_find_line(struct stz_script_stack *stack, struct stz_span text)
{
    size_t length = stz_span_get_length(text), predicted_length;
    if (!stack->frames.count)
        return stz_map_find_bytes(&stack->line_texts, text.start, length);
    /* A frame usually has the same caller as last time, and a comparison is faster than a hash. */
    uint32_t *index = &stack->lines.items[STZ_LAST(&stack->frames).line_index].next_index;
    if (*index != STZ_NO_INDEX) {
        const void *predicted =
            stz_map_get_key_bytes(&stack->line_texts, *index, &predicted_length);
        if (predicted_length == length && memcmp(predicted, text.start, length) == 0)
            return *index;
    }
    return *index = stz_map_find_bytes(&stack->line_texts, text.start, length);
}

static struct stz_error *intern_string(struct stz_script_stack *stack, struct stz_span text,
                                       uint32_t *index)
{
    struct stz_pool *pool = &stack->output.pool;
    stack->string_buffer.count = 0;
    STZ_TRY(STZ_APPEND(pool, &stack->string_buffer, text.start, stz_span_get_length(text)));
    STZ_TRY(STZ_PUSH(pool, &stack->string_buffer, '\0'));
    return stz_map_intern_bytes(pool, &stack->strings, stack->string_buffer.items,
                                stack->string_buffer.count, index);
}

static const char *get_string(const struct stz_script_stack *stack, uint32_t index)
{
    return stz_map_get_key_bytes(&stack->strings, index, &(size_t){0});
}

struct stz_error *stz_script_stack_add_line(struct stz_script_stack *stack, struct stz_span text,
                                            const struct stz_printed_frame *frame, uint32_t *index)
{
    struct stz_printed_frames *output = &stack->output;
    struct stz_script_line line = {frame->address, .inlined_symbol = STZ_NO_INDEX,
                                   .next_index = STZ_NO_INDEX, .is_inlined = frame->is_inlined};
    stz_id module;
    STZ_TRY(stz_printed_frames_intern_module(output, frame->module, &module));
    /* An inlined function gets the module of a later line, so it is not written yet. */
    if (frame->is_inlined || !frame->has_module_field)
        STZ_TRY(intern_string(stack, frame->symbol, &line.inlined_symbol));
    else
        STZ_TRY(stz_printed_frames_intern_function(output, frame->symbol, module, &line.function));
    STZ_TRY(STZ_PUSH(&output->pool, &stack->lines, line));
    return stz_map_intern_bytes(&output->pool, &stack->line_texts, text.start,
                                stz_span_get_length(text), index);
}

struct stz_error *stz_script_stack_push_frame(struct stz_script_stack *stack, uint32_t index)
{
    if (stack->frames.count == STZ_MAX_STACK_DEPTH)
        return stz_error_from_limit("the depth of a stack", STZ_MAX_STACK_DEPTH);
    return STZ_PUSH(&stack->output.pool, &stack->frames,
                    {index, .is_inlined = stack->lines.items[index].is_inlined});
}

struct stz_error *stz_script_stack_set_source_line(struct stz_script_stack *stack,
                                                   struct stz_span text)
{
    struct stz_script_frame *frame = &STZ_LAST(&stack->frames);
    frame->is_inlined |= stz_span_consume_suffix(&text, " (inlined)");
    const char *discriminator = stz_span_find_string(text, " (discriminator ");
    if (discriminator)
        text.end = discriminator;
    const char *colon = stz_span_find_last(text, ':');
    uint64_t number;
    if (!colon || !stz_span_parse_number((struct stz_span){colon + 1, text.end}, 10, &number) ||
        number > UINT32_MAX)
        return NULL;
    frame->line_number = (uint32_t)number;
    return intern_string(stack, stz_span_trim_blanks((struct stz_span){text.start, colon}),
                         &frame->file_index);
}

static struct stz_script_line *get_line(const struct stz_script_stack *stack, size_t frame_index)
{
    return &stack->lines.items[stack->frames.items[frame_index].line_index];
}

bool stz_script_stack_has_known_root(const struct stz_script_stack *stack)
{
    stz_id function = stack->frames.count ? get_line(stack, stack->frames.count - 1)->function : 0;
    return function < stack->is_root.count && stack->is_root.items[function];
}

/* Sets the function of `line`, if it has no module of its own, to the one in `module`. */
static struct stz_error *resolve_function(struct stz_script_stack *stack,
                                          struct stz_script_line *line, stz_id module)
{
    if (line->inlined_symbol == STZ_NO_INDEX ||
        (line->function && stack->output.functions.items[line->function].module == module))
        return NULL;
    struct stz_span symbol = stz_span_from_string(get_string(stack, line->inlined_symbol));
    return stz_printed_frames_intern_function(&stack->output, symbol, module, &line->function);
}

/* Stores the `*address` of the frames from `first` to `last`; each is inlined into the next. */
static struct stz_error *convert_inline_stack(struct stz_script_stack *stack, size_t first,
                                              size_t last, uint64_t *address)
{
    STZ_TRY(resolve_function(stack, get_line(stack, last), 0));
    stz_id function = get_line(stack, last)->function, position_id = 0;
    if (first < last || stack->frames.items[last].line_number) {
        stz_id module = stack->output.functions.items[function].module;
        for (size_t i = last + 1; i-- > first;) {
            const struct stz_script_frame *frame = &stack->frames.items[i];
            STZ_TRY(resolve_function(stack, get_line(stack, i), module));
            struct stz_position position = {
                position_id, get_line(stack, i)->function,
                frame->line_number ? get_string(stack, frame->file_index) : NULL,
                frame->line_number};
            STZ_TRY(stz_writer_add_position(stack->output.writer, &position, &position_id));
        }
        STZ_TRY(stz_printed_frames_add_position(&stack->output, function, position_id));
    }
    *address = stz_printed_frames_get_address(function, position_id);
    return NULL;
}

static struct stz_error *convert_frames(struct stz_script_stack *stack)
{
    stz_u64_vector *addresses = &stack->addresses;
    addresses->count = 0;
    STZ_TRY(STZ_RESERVE(&stack->output.pool, addresses, stack->frames.count));
    for (size_t first = 0, i = 0; i < stack->frames.count; i++) {
        /* perf omits the containing frame if its symbol differs from its name in DWARF. */
        if (stack->frames.items[i].is_inlined && i + 1 < stack->frames.count &&
            get_line(stack, i)->address == get_line(stack, i + 1)->address)
            continue;
        STZ_TRY(convert_inline_stack(stack, first, i, &addresses->items[addresses->count++]));
        first = i + 1;
    }
    return NULL;
}

/* Records the root of the nonempty stack, and treats it as the import of perf.data does. */
static struct stz_error *classify_root(struct stz_script_stack *stack, struct stz_sample *sample)
{
    const struct stz_script_line *root = get_line(stack, stack->frames.count - 1);
    STZ_TRY(STZ_EXTEND(&stack->output.pool, &stack->is_root, (size_t)root->function + 1));
    stack->is_root.items[root->function] = true;
    /* perf's DWARF unwinder ends an incomplete stack with the address -1. */
    if (stack->addresses.count == STZ_PERF_DEFAULT_MAX_STACK || root->address == UINT64_MAX)
        sample->context.flags |= STZ_SAMPLE_TRUNCATED;
    bool is_terminator = root->address == UINT64_MAX ||
                         (!root->address && !stack->output.functions.items[root->function].module);
    stack->addresses.count -= is_terminator && stack->addresses.count > 1;
    return NULL;
}

struct stz_error *stz_script_stack_write_sample(struct stz_script_stack *stack,
                                                struct stz_sample *sample)
{
    STZ_TRY(convert_frames(stack));
    if (stack->frames.count)
        STZ_TRY(classify_root(stack, sample));
    stack->frames.count = 0;
    if (stack->line_texts.keys.count + stack->lines.count * sizeof *stack->lines.items >
        MAX_CACHE_SIZE) {
        stz_map_clear(&stack->line_texts);
        stack->lines.count = 0;
    }
    return stz_printed_frames_add_sample(&stack->output, &stack->addresses, sample);
}
