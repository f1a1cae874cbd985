/* Reference model: the sequence of nodes that a sample contributes to each kind of report. */
#include "tests/support/model.h"

static void add_node(struct model_nodes *path, struct model_node node)
{
    EXPECT(path->length < MAX_MODEL_NODES);
    path->nodes[path->length++] = node;
}

static void add_builtin_node(struct model_nodes *path, const char *name)
{
    add_node(path, (struct model_node){name});
}

static void add_marker(struct model_nodes *path, const char *name)
{
    add_node(path, (struct model_node){name, .is_marker = true});
}

static const char *format_source_position(struct model *model, const char *function,
                                          const char *file, const struct stz_position *position,
                                          enum stz_dimension by)
{
    const char *name = MODEL_FORMAT(model, "%s, %s, %u", function, file, position->line);
    return by == STZ_BY_LINE ? name
                             : MODEL_FORMAT(model, "%s, %u, %d", name, position->column,
                                            position->token_position);
}

const char *model_get_symbol_name(struct model *model, const struct stz_catalog *catalog,
                                  const struct stz_symbol *symbol, enum stz_dimension by)
{
    if ((by == STZ_BY_LINE || by == STZ_BY_POSITION) && symbol->kind != STZ_SYMBOL_TAG) {
        const struct stz_position *position = &catalog->positions.rows[symbol->position];
        EXPECT(symbol->line == position->line);
        return format_source_position(model, symbol->plain_name, symbol->file, position, by);
    }
    if ((by == STZ_BY_CODE || by == STZ_BY_ADDRESS) && symbol->code)
        return MODEL_FORMAT(model, "%u: %s", symbol->code, symbol->name);
    return symbol->name;
}

static void add_functions(struct model *model, struct model_nodes *path,
                          const struct model_frame *frame, enum stz_dimension by, bool is_executing)
{
    size_t count = model->query.no_inline ? 1 : frame->function_count;
    for (size_t i = 0; i < count; i++) {
        const struct model_function *function = &frame->functions[i];
        struct model_node node = {function->name, false, true, i > 0,
                                  is_executing && i == count - 1};
        if (by == STZ_BY_FILE)
            node.name = *function->file ? function->file : "[no source]";
        else if (by != STZ_BY_FUNCTION)
            node.name =
                format_source_position(model, node.name, function->file, &function->position, by);
        if (i == 1)
            add_marker(path, "[Inline Start]");
        if (function->visible)
            add_node(path, node);
    }
    if (count > 1)
        add_marker(path, "[Inline End]");
}

static void add_code(struct model *model, struct model_nodes *path, const struct model_frame *frame,
                     enum stz_dimension by, bool is_executing)
{
    struct model_node node = {frame->code_name, .is_frame = true, .is_executing = is_executing};
    if (by == STZ_BY_MODULE)
        node.name = frame->module ? MODEL_FORMAT(model, "m%u.so", frame->module) : "[no module]";
    else if (by == STZ_BY_ADDRESS && (frame->code || frame->is_anonymous))
        node.name =
            MODEL_FORMAT(model, "%s+0x%" PRIx64, node.name, frame->offset + frame->is_return);
    bool all_hidden = true;
    for (size_t i = 0; i < frame->function_count; i++)
        all_hidden &= frame->functions[i].hidden;
    if (!all_hidden)
        add_node(path, node);
}

static const char *get_code_marker(const struct stz_code *code)
{
    if (code->kind == STZ_CODE_NATIVE)
        return "[No Code]";
    return code->flags & STZ_CODE_OPTIMIZED ? "[Optimized Code]" : "[Unoptimized Code]";
}

static struct model_nodes get_context_nodes(struct model *model, const struct stz_context *context,
                                            enum stz_dimension by)
{
    static const enum stz_name_kind kinds[] = {STZ_NAME_CLASS,  STZ_NAME_VM_TAG, STZ_NAME_USER_TAG,
                                               STZ_NAME_TASK,   STZ_NAME_THREAD, STZ_NAME_ISOLATE,
                                               STZ_NAME_PROCESS};
    struct model_nodes path = {0};
    if (by == STZ_BY_LABEL) {
        for (stz_id id = context->labels; id; id = model->capture->labels.rows[id].next)
            add_builtin_node(&path, model_format_label(model, id));
        if (path.length)
            STZ_SWAP(path.nodes[0], path.nodes[path.length - 1]); /* self is the first label's */
    } else if (by != STZ_BY_CLASS || context->flags & STZ_SAMPLE_ALLOCATION) {
        add_builtin_node(&path,
                         model_format_field(model, context, kinds[by - STZ_BY_CLASS], "[none]"));
    }
    if (!path.length)
        add_builtin_node(&path, "[none]");
    return path;
}

struct model_nodes model_get_stack_nodes(struct model *model, const struct model_stack *stack,
                                         enum stz_dimension by, bool transitions)
{
    if (by >= STZ_BY_CLASS)
        return get_context_nodes(model, &stack->sample->context, by);
    uint32_t flags = stack->sample->context.flags;
    bool is_executing = !(flags & STZ_SAMPLE_EXIT_FRAME) || flags & STZ_SAMPLE_ALLOCATION;
    bool is_per_frame = by == STZ_BY_CODE || by == STZ_BY_ADDRESS || by == STZ_BY_MODULE;
    struct model_nodes nodes_with_markers = {0}, path = {0};
    for (size_t i = stack->depth; i-- > 0;) {
        add_marker(&nodes_with_markers,
                   get_code_marker(&model->capture->codes.rows[stack->frames[i].code]));
        (is_per_frame ? add_code : add_functions)(model, &nodes_with_markers, &stack->frames[i], by,
                                                  is_executing && i == 0);
    }
    bool has_frame = false;
    if (flags & STZ_SAMPLE_TRUNCATED)
        add_builtin_node(&path, "[Truncated]");
    for (size_t i = 0; i < nodes_with_markers.length; i++) {
        has_frame |= nodes_with_markers.nodes[i].is_frame;
        if (transitions || !nodes_with_markers.nodes[i].is_marker)
            add_node(&path, nodes_with_markers.nodes[i]);
    }
    if (stack->exit_node && !model_matches(model->query.hide, stack->exit_node))
        add_builtin_node(&path, stack->exit_node);
    else if (!has_frame)
        add_builtin_node(&path, "[No stack]");
    return path;
}

struct model_nodes model_get_tag_nodes(struct model *model, const struct stz_context *context,
                                       enum stz_tag_order order)
{
    static const char *const orders[] = {"", "U", "UV", "V", "VU"};
    const struct stz_name *tag = model_find_name(model->capture, context, STZ_NAME_VM_TAG);
    struct model_nodes path = {0};
    for (const char *letter = orders[order]; *letter; letter++) {
        if (*letter == 'V' && tag && tag->tag_class >= STZ_TAG_RUNTIME_ENTRY)
            add_builtin_node(&path, tag->tag_class == STZ_TAG_RUNTIME_ENTRY ? "Runtime" : "Native");
        enum stz_name_kind kind = *letter == 'V' ? STZ_NAME_VM_TAG : STZ_NAME_USER_TAG;
        add_builtin_node(&path, model_format_field(model, context, kind, "[No tag]"));
    }
    return path;
}
