/* Filters samples by their stacks, and attaches synthetic frames to the stacks that remain. */
#include "analysis/scan/transform_stacks.h"

/* A cache entry for a re-rooted stack: `copy` is the node that was created under `root`. */
struct rerooted_node {
    uint32_t copy, root;
};

struct transformer {
    const struct stz_scan_input *input;
    const struct stz_block_sample *block_samples;
    const struct stz_symbol_sequence *sequences; /* by frame index */
    const struct stz_context_frames *context_frames;
    const struct stz_scan_workspace *workspace;
    struct stz_transform_buffers *buffers;
    struct stz_block_tree *tree;
    /* By node, for those in `buffers->stack_flags`. In the scratch buffer; NULL until needed. */
    struct rerooted_node *rerooted_nodes;
};

static void transformer_deinit(struct transformer *transformer)
{
    if (transformer->rerooted_nodes)
        stz_scratch_release(transformer->workspace->scratch);
}

static uint8_t get_frame_flags(const struct transformer *transformer, uint32_t frame_index)
{
    return (uint8_t)transformer->sequences[frame_index].flags;
}

static const struct stz_synthetic_frames *
get_synthetic_frames(const struct transformer *transformer,
                     const struct stz_selected_sample *sample)
{
    uint32_t context_index = transformer->block_samples[sample->index].context;
    return &transformer->context_frames->by_context.items[context_index];
}

static struct stz_error *compute_stack_flags(const struct transformer *transformer)
{
    const struct stz_block_tree *tree = transformer->tree;
    const struct stz_call_node *nodes = tree->nodes->items;
    const struct stz_symbol_sequence *sequences = transformer->sequences;
    size_t node_count = tree->nodes->count;
    STZ_TRY(STZ_RESIZE(tree->pool, &transformer->buffers->stack_flags, node_count));
    uint8_t *flags = transformer->buffers->stack_flags.items;
    flags[0] = 0;

    /* Without stack filters only visibility is read, and usually every frame is visible. */
    bool is_uniform = !transformer->input->has_stack_filters;
    for (size_t i = 1; i < tree->frames.count; i++)
        is_uniform &= (sequences[i].flags & STZ_SEQUENCE_HAS_VISIBLE_SYMBOL) != 0;
    if (is_uniform) {
        memset(flags + 1, STZ_SEQUENCE_HAS_VISIBLE_SYMBOL, node_count - 1);
        return NULL;
    }
    for (size_t node = 1; node < node_count; node++)
        flags[node] = flags[nodes[node].parent] | (uint8_t)sequences[nodes[node].frame].flags;
    return NULL;
}

/* `focus` and `ignore` also match the exit node, [No stack] and [Truncated], but not tags. */
static void apply_stack_filters(const struct transformer *transformer,
                                struct stz_sample_selection *selection)
{
    const struct stz_context_frames *context_frames = transformer->context_frames;
    const uint8_t *stack_flags = transformer->buffers->stack_flags.items;
    uint8_t required_flags =
        transformer->input->query->focus.matches ? STZ_SEQUENCE_MATCHES_FOCUS : 0;
    size_t remaining_count = 0;
    STZ_EACH (sample, &selection->samples) {
        const struct stz_synthetic_frames *synthetic = get_synthetic_frames(transformer, sample);
        uint8_t flags =
            stack_flags[sample->leaf] | get_frame_flags(transformer, synthetic->exit_node_frame);
        if (!(flags & STZ_SEQUENCE_HAS_VISIBLE_FUNCTION))
            flags |= get_frame_flags(transformer, context_frames->no_stack_frame);
        if (synthetic->is_truncated)
            flags |= get_frame_flags(transformer, context_frames->truncated_frame);
        if ((flags & (STZ_SEQUENCE_MATCHES_FOCUS | STZ_SEQUENCE_MATCHES_IGNORE)) == required_flags)
            selection->samples.items[remaining_count++] = *sample;
    }
    selection->samples.count = remaining_count;
}

/* Replaces `*leaf` with a copy of its stack under `root`, reusing the cached ancestors. */
static struct stz_error *copy_stack_under_root(struct transformer *transformer, uint32_t root,
                                               uint32_t *leaf)
{
    struct stz_block_tree *tree = transformer->tree;
    if (!transformer->rerooted_nodes) {
        size_t node_count = transformer->buffers->stack_flags.count;
        STZ_TRY(STZ_WORKSPACE_ACQUIRE_ARRAY(transformer->workspace, transformer->rerooted_nodes,
                                            node_count));
        memset(transformer->rerooted_nodes, 0, node_count * sizeof *transformer->rerooted_nodes);
    }
    struct rerooted_node *cache = transformer->rerooted_nodes;
    stz_u32_vector *ancestors = &transformer->buffers->ancestor_stack;
    cache[0] = (struct rerooted_node){root, root};
    uint32_t node = *leaf;
    ancestors->count = 0;
    for (; cache[node].root != root; node = tree->nodes->items[node].parent)
        STZ_TRY(STZ_PUSH(tree->pool, ancestors, node));
    for (*leaf = cache[node].copy; ancestors->count;) {
        node = ancestors->items[--ancestors->count];
        STZ_TRY(stz_block_tree_intern_child(tree, leaf, tree->nodes->items[node].frame));
        cache[node] = (struct rerooted_node){*leaf, root};
    }
    return NULL;
}

/* Adds a chain of the tags of `synthetic` under `*node`, and replaces `*node` with its end. */
static struct stz_error *append_tag_nodes(const struct transformer *transformer,
                                          const struct stz_synthetic_frames *synthetic,
                                          bool is_reversed, uint32_t *node)
{
    const uint32_t *tag_frames = transformer->context_frames->tag_frames.items;
    for (uint32_t i = 0; i < synthetic->tag_count; i++) {
        size_t index =
            synthetic->first_tag_index + (is_reversed ? synthetic->tag_count - 1 - i : i);
        STZ_TRY(stz_block_tree_intern_child(transformer->tree, node, tag_frames[index]));
    }
    return NULL;
}

/* From the root: tags, [Truncated], the stack, the exit node or [No stack], tags at the leaf. */
static struct stz_error *attach_synthetic_frames(struct transformer *transformer,
                                                 struct stz_selected_sample *sample)
{
    const struct stz_context_frames *context_frames = transformer->context_frames;
    const struct stz_synthetic_frames *synthetic = get_synthetic_frames(transformer, sample);
    struct stz_block_tree *tree = transformer->tree;
    bool tags_at_leaf = transformer->input->options.tags_at_leaf;
    bool has_visible_symbol =
        transformer->buffers->stack_flags.items[sample->leaf] & STZ_SEQUENCE_HAS_VISIBLE_SYMBOL;
    uint32_t root = 0;
    if (!tags_at_leaf)
        STZ_TRY(append_tag_nodes(transformer, synthetic, false, &root));
    if (synthetic->is_truncated)
        STZ_TRY(stz_block_tree_intern_child(tree, &root, context_frames->truncated_frame));
    if (root)
        STZ_TRY(copy_stack_under_root(transformer, root, &sample->leaf));
    if (get_frame_flags(transformer, synthetic->exit_node_frame) & STZ_SEQUENCE_HAS_VISIBLE_SYMBOL)
        STZ_TRY(stz_block_tree_intern_child(tree, &sample->leaf, synthetic->exit_node_frame));
    else if (!has_visible_symbol)
        STZ_TRY(stz_block_tree_intern_child(tree, &sample->leaf, context_frames->no_stack_frame));
    return tags_at_leaf ? append_tag_nodes(transformer, synthetic, true, &sample->leaf) : NULL;
}

static struct stz_error *attach_to_all_stacks(struct transformer *transformer,
                                              struct stz_sample_selection *selection)
{
    const struct stz_block_sample *block_samples = transformer->block_samples;
    const struct stz_synthetic_frames *by_context = transformer->context_frames->by_context.items;
    const uint8_t *stack_flags = transformer->buffers->stack_flags.items;
    struct stz_selected_sample *sample = selection->samples.items;
    for (const struct stz_selected_sample *end = sample + selection->samples.count; sample < end;
         sample++)
        if (by_context[block_samples[sample->index].context].changes_every_stack ||
            !(stack_flags[sample->leaf] & STZ_SEQUENCE_HAS_VISIBLE_SYMBOL))
            STZ_TRY(attach_synthetic_frames(transformer, sample));
    return NULL;
}

/* The frames of a group are reversed, so that the first label is the leaf and gets self weight. */
static struct stz_error *replace_stacks_with_groups(const struct transformer *transformer,
                                                    struct stz_sample_selection *selection)
{
    const struct stz_synthetic_frames *by_context = transformer->context_frames->by_context.items;
    size_t context_count = transformer->context_frames->by_context.count;
    uint32_t *leaf_by_context; /* 0 until the context's stack is built */
    STZ_TRY(STZ_WORKSPACE_ACQUIRE_ARRAY(transformer->workspace, leaf_by_context, context_count));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(transformer->workspace->scratch);
    memset(leaf_by_context, 0, context_count * sizeof *leaf_by_context);
    stz_block_tree_clear_nodes(transformer->tree);
    STZ_EACH (sample, &selection->samples) {
        uint32_t context_index = transformer->block_samples[sample->index].context;
        uint32_t *leaf = &leaf_by_context[context_index];
        if (!*leaf)
            STZ_TRY(append_tag_nodes(transformer, &by_context[context_index], true, leaf));
        sample->leaf = *leaf;
    }
    return NULL;
}

struct stz_error *stz_block_tree_transform_stacks(
    const struct stz_scan_input *input, const struct stz_block *block,
    const struct stz_block_symbols *symbols, const struct stz_context_frames *context_frames,
    const struct stz_scan_workspace *workspace, struct stz_transform_buffers *buffers,
    struct stz_block_tree *tree, struct stz_sample_selection *selection)
{
    STZ_SCOPED(transformer) transformer = {
        .input = input,
        .block_samples = block->samples.items,
        .sequences = symbols->sequences.items,
        .context_frames = context_frames,
        .workspace = workspace,
        .buffers = buffers,
        .tree = tree,
    };
    if (input->needs_stored_stacks)
        STZ_TRY(compute_stack_flags(&transformer));
    if (input->has_stack_filters)
        apply_stack_filters(&transformer, selection);
    if (input->options.output != STZ_SCAN_STACKS)
        return NULL;
    STZ_TRY(stz_scan_input_is_grouping(input) ? replace_stacks_with_groups(&transformer, selection)
                                              : attach_to_all_stacks(&transformer, selection));
    return stz_block_tree_sort_nodes(tree, selection);
}

void stz_block_tree_collapse_empty_frames(const struct stz_block_symbols *symbols,
                                          struct stz_block_tree *tree,
                                          struct stz_sample_selection *selection)
{
    const struct stz_call_node *nodes = tree->nodes->items;
    const struct stz_symbol_sequence *sequences = symbols->sequences.items;
    size_t first_empty_frame = 1;
    while (first_empty_frame < symbols->sequences.count && sequences[first_empty_frame].entry_count)
        first_empty_frame++;
    if (first_empty_frame == symbols->sequences.count)
        return;
    /* A parent precedes its children, so its own parent is already final. */
    STZ_EACH (node, tree->nodes)
        if (!sequences[nodes[node->parent].frame].entry_count)
            node->parent = nodes[node->parent].parent;
    STZ_EACH (sample, &selection->samples)
        if (!sequences[nodes[sample->leaf].frame].entry_count)
            sample->leaf = nodes[sample->leaf].parent;
}
