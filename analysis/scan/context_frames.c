/* Builds the frame keys of a context's tags, exit tag and group. */
#include "analysis/scan/context_frames.h"

#include "analysis/symbols/symbol_table.h"

struct frame_builder {
    const struct stz_scan_input *input;
    struct stz_block_tree *tree;
    stz_u32_vector *tag_frames;
};

static struct stz_frame_key get_builtin_key(enum stz_builtin_symbol builtin)
{
    return (struct stz_frame_key){.kind = STZ_FRAME_KEY_BUILTIN, .number = builtin};
}

/* Returns the key of `field` in `context`; or of `fallback` if the field is 0 and has no name. */
static struct stz_frame_key get_field_key(const struct stz_scan_input *input,
                                          const struct stz_context *context,
                                          enum stz_context_field_id field,
                                          enum stz_builtin_symbol fallback)
{
    const struct stz_name *name = stz_context_find_field_name(input->reader, context, field);
    struct stz_frame_key key = {
        .kind = STZ_FRAME_KEY_FIELD,
        .context_field = (uint16_t)field,
        .owner = context->process,
        .number = stz_context_get_field_number(context, field),
    };
    if (name && name->time && stz_context_field_table[field].is_process_scoped) {
        key.kind = STZ_FRAME_KEY_RENAMED_FIELD;
        key.owner = (stz_id)(name - input->catalog->names.rows);
    }
    return key.number || name ? key : get_builtin_key(fallback);
}

static struct stz_error *intern_synthetic_frame(struct stz_block_tree *tree,
                                                struct stz_frame_key key, uint32_t *frame_index)
{
    return stz_block_tree_intern_frame(tree, &(struct stz_resolved_frame){.key = key}, frame_index);
}

static struct stz_error *append_tag_frame(const struct frame_builder *builder,
                                          struct stz_frame_key key)
{
    uint32_t frame_index;
    STZ_TRY(intern_synthetic_frame(builder->tree, key, &frame_index));
    return STZ_PUSH(builder->tree->pool, builder->tag_frames, frame_index);
}

/* Returns the stz_tag_class of the VM tag of `context`. */
static uint32_t find_vm_tag_class(const struct stz_scan_input *input,
                                  const struct stz_context *context)
{
    if (!context->vm_tag)
        return STZ_TAG_PLAIN;
    const struct stz_name *name =
        stz_context_find_field_name(input->reader, context, STZ_CONTEXT_VM_TAG);
    return name ? name->tag_class : STZ_TAG_PLAIN;
}

/* Appends the tags that the scan's tag order asks for, outermost first. */
static struct stz_error *append_tags(const struct frame_builder *builder,
                                     const struct stz_context *context)
{
    const struct stz_scan_input *input = builder->input;
    enum stz_tag_order order = input->options.tag_order;
    if (order == STZ_TAGS_NONE)
        return NULL;
    struct stz_frame_key user_tag =
        get_field_key(input, context, STZ_CONTEXT_USER_TAG, STZ_BUILTIN_NO_TAG);
    if (order == STZ_TAGS_USER || order == STZ_TAGS_USER_VM)
        STZ_TRY(append_tag_frame(builder, user_tag));
    if (order == STZ_TAGS_USER)
        return NULL;
    uint32_t tag_class = find_vm_tag_class(input, context);
    if (tag_class == STZ_TAG_RUNTIME_ENTRY)
        STZ_TRY(append_tag_frame(builder, get_builtin_key(STZ_BUILTIN_RUNTIME)));
    if (tag_class == STZ_TAG_NATIVE_ENTRY)
        STZ_TRY(append_tag_frame(builder, get_builtin_key(STZ_BUILTIN_NATIVE)));
    STZ_TRY(append_tag_frame(
        builder, get_field_key(input, context, STZ_CONTEXT_VM_TAG, STZ_BUILTIN_NO_TAG)));
    return order == STZ_TAGS_VM_USER ? append_tag_frame(builder, user_tag) : NULL;
}

/* Appends the value of the grouping field: one frame, or one for each label of a label set. */
static struct stz_error *append_group(const struct frame_builder *builder,
                                      const struct stz_context *context)
{
    const struct stz_scan_input *input = builder->input;
    enum stz_context_field_id field = input->grouping_field;
    const struct stz_context_field_info *info = &stz_context_field_table[field];
    if (info->required_sample_flags & ~context->flags || (info->is_label_set && !context->labels))
        return append_tag_frame(builder, get_builtin_key(STZ_BUILTIN_NONE));
    if (!info->is_label_set)
        return append_tag_frame(builder, get_field_key(input, context, field, STZ_BUILTIN_NONE));
    for (stz_id id = context->labels; id; id = input->catalog->labels.rows[id].next)
        STZ_TRY(append_tag_frame(builder,
                                 (struct stz_frame_key){.kind = STZ_FRAME_KEY_LABEL, .owner = id}));
    return NULL;
}

/* In STZ_SOURCE_VM_MODE the stack already contains the native frames that an exit tag replaces. */
static bool has_exit_tag(const struct stz_scan_input *input, const struct stz_context *context)
{
    stz_id source = input->catalog->processes.rows[context->process].source;
    return !(input->catalog->sources.rows[source].flags & STZ_SOURCE_VM_MODE) &&
           find_vm_tag_class(input, context) != STZ_TAG_PLAIN;
}

static struct stz_error *add_synthetic_frames(const struct frame_builder *builder,
                                              const struct stz_context *context,
                                              struct stz_synthetic_frames *frames)
{
    frames->first_tag_index = (uint32_t)builder->tag_frames->count;
    STZ_TRY(stz_scan_input_is_grouping(builder->input) ? append_group(builder, context)
                                                       : append_tags(builder, context));
    frames->tag_count = (uint32_t)builder->tag_frames->count - frames->first_tag_index;
    if (has_exit_tag(builder->input, context)) {
        struct stz_frame_key key = {
            .kind = STZ_FRAME_KEY_EXIT_TAG, .owner = context->process, .number = context->vm_tag};
        STZ_TRY(intern_synthetic_frame(builder->tree, key, &frames->exit_tag_frame));
    }
    frames->exit_node_frame = context->flags & STZ_SAMPLE_EXIT_FRAME ? frames->exit_tag_frame : 0;
    frames->is_truncated = context->flags & STZ_SAMPLE_TRUNCATED;
    frames->changes_every_stack =
        frames->tag_count || frames->exit_node_frame || frames->is_truncated;
    return NULL;
}

struct stz_error *stz_block_tree_add_context_frames(const struct stz_scan_input *input,
                                                    const struct stz_block *block,
                                                    const struct stz_sample_selection *selection,
                                                    struct stz_block_tree *tree,
                                                    struct stz_context_frames *context_frames)
{
    struct frame_builder builder = {input, tree, &context_frames->tag_frames};
    context_frames->tag_frames.count = 0;
    STZ_TRY(STZ_RESET(tree->pool, &context_frames->by_context, block->contexts.count));
    STZ_TRY(intern_synthetic_frame(tree, get_builtin_key(STZ_BUILTIN_TRUNCATED),
                                   &context_frames->truncated_frame));
    STZ_TRY(intern_synthetic_frame(tree, get_builtin_key(STZ_BUILTIN_NO_STACK),
                                   &context_frames->no_stack_frame));
    for (size_t i = 0; i < block->contexts.count; i++)
        if (selection->contexts.items[i].is_selected)
            STZ_TRY(add_synthetic_frames(&builder, &block->contexts.items[i].context,
                                         &context_frames->by_context.items[i]));
    return NULL;
}
