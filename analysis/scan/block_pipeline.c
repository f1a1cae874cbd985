/*
 * Runs the stages in order, and checks the invariants after each. Times are expensive to decode and
 * most scans do not need them, so they are decoded here, just before a stage that reads them.
 */
#include "analysis/scan/block_pipeline.h"

#include "analysis/scan/invariants.h"

static struct stz_decode_options select_decode_options(const struct stz_scan_input *input)
{
    if (input->options.output == STZ_SCAN_RECORDS || input->query->predicate)
        return (struct stz_decode_options){0};
    const struct stz_value_table *values = input->value_table;
    return (struct stz_decode_options){
        .skip_stacks = !input->needs_stored_stacks,
        .skip_sample_details = true,
        .skip_times = true,
        .only_value_name =
            input->options.keep_samples_without_value || input->options.needs_all_values
                ? NULL
                : values->types[values->selected_index].name,
    };
}

void stz_block_pipeline_init(struct stz_block_pipeline *pipeline,
                             const struct stz_scan_input *input)
{
    *pipeline = (struct stz_block_pipeline){
        .input = input,
        .loader = stz_chunk_loader_from_reader(input->reader),
        .workspace = {&pipeline->loader.decoder.pool, &pipeline->loader.decoder.scratch},
    };
    pipeline->loader.block.options = select_decode_options(input);
}

void stz_block_pipeline_deinit(struct stz_block_pipeline *pipeline)
{
    stz_chunk_loader_deinit(&pipeline->loader);
}

/* Does nothing if the times of the current block are already decoded. */
static struct stz_error *decode_times(struct stz_block_pipeline *pipeline)
{
    return stz_chunk_load_times(&pipeline->loader, pipeline->chunk);
}

/* Removes from `selection` the samples that the predicate of `query` rejects. */
static void apply_predicate(const struct stz_query *query, struct stz_chunk_loader *loader,
                            struct stz_sample_selection *selection)
{
    size_t remaining_count = 0;
    STZ_EACH (sample, &selection->samples) {
        struct stz_sample record = stz_chunk_loader_get_sample(loader, sample->index);
        if (query->predicate(query->predicate_context, &record))
            selection->samples.items[remaining_count++] = *sample;
    }
    selection->samples.count = remaining_count;
}

static struct stz_error *run_selection_stages(struct stz_block_pipeline *pipeline)
{
    const struct stz_scan_input *input = pipeline->input;
    const struct stz_block *block = &pipeline->loader.block;
    struct stz_sample_selection *selection = &pipeline->selection;
    struct stz_pool *pool = pipeline->workspace.pool;
    STZ_TRY(stz_selection_match_contexts(input, block, &pipeline->header,
                                         pipeline->loader.value_type_ids, pool, selection));
    /* The totals need the times of any subset, since the header has only the range of all. */
    if (selection->has_excluded_context || selection->has_sample_filter ||
        input->has_stack_filters || input->options.needs_times)
        STZ_TRY(decode_times(pipeline));
    STZ_TRY(stz_selection_select_samples(input, block, pool, selection));
    stz_selection_count_value_exclusions(input, block, pipeline->loader.value_type_ids, selection);
    if (input->query->predicate)
        apply_predicate(input->query, &pipeline->loader, selection);
    return selection->samples.count ? stz_selection_compute_weights(block, pool, selection) : NULL;
}

static struct stz_error *run_resolution_stages(struct stz_block_pipeline *pipeline)
{
    const struct stz_scan_input *input = pipeline->input;
    const struct stz_block *block = &pipeline->loader.block;
    struct stz_sample_selection *selection = &pipeline->selection;
    struct stz_block_tree *tree = &pipeline->tree;
    if (stz_block_tree_resolve_frames(input, block, &pipeline->header, tree)) {
        STZ_TRY(decode_times(pipeline));
        STZ_TRY(stz_block_tree_reresolve_stale_samples(
            input, block, &pipeline->header, &pipeline->workspace, &pipeline->reresolve_buffers,
            tree, selection));
    }
    STZ_CHECK_INVARIANTS(stz_block_tree_assert_valid(tree, selection));
    if (!input->query->no_fixup && stz_block_has_saved_return_addresses(block)) {
        STZ_TRY(decode_times(pipeline));
        STZ_TRY(stz_block_tree_recover_callers(input, block, &pipeline->workspace,
                                               &pipeline->recovery_cache, tree, selection));
        STZ_CHECK_INVARIANTS(stz_block_tree_assert_valid(tree, selection));
    }
    return NULL;
}

struct stz_error *stz_block_pipeline_prepare_block(struct stz_block_pipeline *pipeline,
                                                   const struct stz_chunk *chunk)
{
    const struct stz_scan_input *input = pipeline->input;
    struct stz_block *block = &pipeline->loader.block;
    pipeline->chunk = chunk;
    pipeline->header = stz_reader_get_aligned_header(input->reader, chunk);
    STZ_TRY(stz_chunk_load_block(&pipeline->loader, chunk));
    STZ_TRY(run_selection_stages(pipeline));
    if (!pipeline->selection.samples.count)
        return NULL;
    STZ_CHECK_INVARIANTS(stz_selection_assert_valid(&pipeline->selection, block));

    STZ_TRY(stz_block_tree_reset(&pipeline->tree, pipeline->workspace.pool, &block->nodes,
                                 input->needs_stored_stacks ? block->frames.count : 1));
    if (input->needs_stored_stacks)
        STZ_TRY(run_resolution_stages(pipeline));
    STZ_TRY(stz_block_tree_add_context_frames(input, block, &pipeline->selection, &pipeline->tree,
                                              &pipeline->context_frames));
    STZ_CHECK_INVARIANTS(
        stz_context_frames_assert_valid(&pipeline->context_frames, &pipeline->tree));
    return NULL;
}

struct stz_error *stz_block_pipeline_symbolize_block(struct stz_block_pipeline *pipeline,
                                                     struct stz_location_table *locations,
                                                     struct stz_frame_projection *projection)
{
    STZ_TRY(stz_block_symbolize_frames(pipeline->input, &pipeline->tree, locations, projection,
                                       pipeline->workspace.pool, &pipeline->symbols));
    STZ_CHECK_INVARIANTS(stz_block_symbols_assert_valid(&pipeline->symbols, &pipeline->tree));
    return NULL;
}

static struct stz_block_result build_result(const struct stz_block_pipeline *pipeline)
{
    const struct stz_sample_selection *selection = &pipeline->selection;
    const struct stz_block_symbols *symbols = &pipeline->symbols;
    return (struct stz_block_result){
        .input = pipeline->input,
        .chunk = pipeline->chunk,
        .block = &pipeline->loader.block,
        .value_type_ids = pipeline->loader.value_type_ids,
        .samples = selection->samples.items,
        .sample_count = selection->samples.count,
        .weights = selection->weights.count ? selection->weights.items : NULL,
        .uniform_weight = selection->uniform_weight,
        .has_negative_weights = selection->absolute_weight_sum != selection->totals.weight,
        .context_matches = selection->contexts.items,
        .nodes = pipeline->tree.nodes->items,
        .node_count = pipeline->tree.nodes->count,
        .synthetic_frames = pipeline->context_frames.by_context.items,
        .frames = pipeline->tree.frames.items,
        .location_ids = symbols->location_ids.items,
        .sequence_ids = symbols->sequence_ids.items,
        .sequences = symbols->sequences.items,
        .entries = symbols->entries.items,
        .symbol_count = symbols->symbol_count,
    };
}

struct stz_error *stz_block_pipeline_finish_block(struct stz_block_pipeline *pipeline,
                                                  struct stz_block_result *result)
{
    const struct stz_scan_input *input = pipeline->input;
    const struct stz_block *block = &pipeline->loader.block;
    struct stz_sample_selection *selection = &pipeline->selection;
    struct stz_block_tree *tree = &pipeline->tree;
    STZ_TRY(stz_block_tree_transform_stacks(input, block, &pipeline->symbols,
                                            &pipeline->context_frames, &pipeline->workspace,
                                            &pipeline->transform_buffers, tree, selection));
    STZ_CHECK_INVARIANTS(stz_selection_assert_valid(selection, block));
    if (input->options.output == STZ_SCAN_STACKS)
        STZ_CHECK_INVARIANTS(stz_block_tree_assert_valid(tree, selection));

    STZ_TRY(stz_selection_compute_totals(block, &pipeline->header, selection));
    if (input->options.drop_zero_weight)
        stz_selection_drop_zero_weights(selection);
    if (input->options.collapse_empty_frames)
        stz_block_tree_collapse_empty_frames(&pipeline->symbols, tree, selection);
    *result = build_result(pipeline);
    STZ_CHECK_INVARIANTS(stz_block_result_assert_valid(result));
    assert(!pipeline->workspace.scratch->is_in_use);
    return NULL;
}
