/* The invariants that hold between the stages of the block pipeline. */
#include "analysis/scan/invariants.h"

#ifndef NDEBUG

void stz_selection_assert_valid(const struct stz_sample_selection *selection,
                                const struct stz_block *block)
{
    assert(selection->contexts.count == block->contexts.count);
    assert(!selection->weights.count || selection->weights.count == block->samples.count);
    for (size_t i = 0; i < selection->samples.count; i++) {
        uint32_t index = selection->samples.items[i].index;
        assert(index < block->samples.count);
        assert(i == 0 || index > selection->samples.items[i - 1].index);
        assert(selection->contexts.items[block->samples.items[index].context].is_selected);
    }
}

void stz_block_tree_assert_valid(const struct stz_block_tree *tree,
                                 const struct stz_sample_selection *selection)
{
    const struct stz_call_node *nodes = tree->nodes->items;
    assert(tree->nodes->count == tree->stored_node_count + tree->added_nodes.count);
    assert(tree->frames.count == tree->stored_frame_count + tree->added_frames.count);
    assert(nodes[0].parent == 0 && nodes[0].frame == 0);
    for (size_t node = 1; node < tree->nodes->count; node++)
        assert(nodes[node].parent < node && nodes[node].frame < tree->frames.count);
    for (size_t i = 1; i < tree->stored_frame_count; i++)
        assert(stz_frame_key_has_address(tree->frames.items[i].key));
    STZ_EACH (sample, &selection->samples)
        assert(sample->leaf < tree->nodes->count);
}

static void assert_frame_is_synthetic(const struct stz_block_tree *tree, uint32_t frame_index)
{
    assert(frame_index >= tree->stored_frame_count && frame_index < tree->frames.count);
    assert(!stz_frame_key_has_address(tree->frames.items[frame_index].key));
}

void stz_context_frames_assert_valid(const struct stz_context_frames *context_frames,
                                     const struct stz_block_tree *tree)
{
    assert_frame_is_synthetic(tree, context_frames->truncated_frame);
    assert_frame_is_synthetic(tree, context_frames->no_stack_frame);
    STZ_EACH (frame_index, &context_frames->tag_frames)
        assert_frame_is_synthetic(tree, *frame_index);
    STZ_EACH (frames, &context_frames->by_context) {
        assert(frames->first_tag_index + frames->tag_count <= context_frames->tag_frames.count);
        if (frames->exit_tag_frame)
            assert_frame_is_synthetic(tree, frames->exit_tag_frame);
    }
}

void stz_block_symbols_assert_valid(const struct stz_block_symbols *symbols,
                                    const struct stz_block_tree *tree)
{
    assert(symbols->sequences.count == tree->frames.count);
    assert(symbols->sequences.items[0].entry_count == 0);
    assert(symbols->entries.count + STZ_ENTRY_READ_WIDTH <= symbols->entries.capacity);
    STZ_EACH (sequence, &symbols->sequences) {
        size_t end = (size_t)sequence->first_entry + sequence->entry_count;
        assert(end <= symbols->entries.count);
        for (size_t i = sequence->first_entry; i < end; i++)
            assert(stz_entry_get_symbol_index(symbols->entries.items[i]) < symbols->symbol_count);
    }
}

/* In preorder, the parent of a node is the previous node or one of that node's ancestors. */
static void assert_nodes_in_preorder(const struct stz_call_node *nodes, size_t node_count)
{
    for (size_t node = 1; node < node_count; node++) {
        size_t ancestor = node - 1;
        while (ancestor > nodes[node].parent)
            ancestor = nodes[ancestor].parent;
        assert(ancestor == nodes[node].parent);
    }
}

static bool has_symbols(const struct stz_block_result *result, uint32_t node)
{
    return result->sequences[result->nodes[node].frame].entry_count > 0;
}

void stz_block_result_assert_valid(const struct stz_block_result *result)
{
    const struct stz_scan_options *options = &result->input->options;
    assert(!options->needs_times || !result->block->has_unread_times);
    for (size_t i = 0; options->drop_zero_weight && i < result->sample_count; i++)
        assert(stz_block_result_get_weight(result, &result->samples[i]) != 0);
    if (options->output != STZ_SCAN_STACKS)
        return;
    assert_nodes_in_preorder(result->nodes, result->node_count);
    for (size_t i = 0; i < result->sample_count; i++) {
        assert(result->samples[i].leaf != 0);
        assert(!options->collapse_empty_frames || has_symbols(result, result->samples[i].leaf));
    }
    for (size_t node = 1; options->collapse_empty_frames && node < result->node_count; node++)
        assert(!result->nodes[node].parent || has_symbols(result, result->nodes[node].parent));
}

#endif
