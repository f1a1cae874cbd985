/* Filters the samples of a block, and computes their weights and totals. */
#include "analysis/scan/select_samples.h"

#include "analysis/query/context_filter.h"

static bool is_partly_outside_window(const struct stz_scan_input *input,
                                     const struct stz_chunk_header *header)
{
    return (input->query->has_from || input->query->has_to) &&
           !(stz_interval_contains_time(input->window, header->first_time) &&
             stz_interval_contains_time(input->window, header->last_time));
}

struct stz_error *stz_selection_match_contexts(const struct stz_scan_input *input,
                                               const struct stz_block *block,
                                               const struct stz_chunk_header *header,
                                               const stz_id *value_type_ids, struct stz_pool *pool,
                                               struct stz_sample_selection *selection)
{
    const struct stz_value_table *values = input->value_table;
    STZ_TRY(STZ_RESIZE(pool, &selection->contexts, block->contexts.count));
    selection->has_excluded_context = selection->has_context_without_value = false;
    for (size_t i = 0; i < block->contexts.count; i++) {
        const struct stz_block_context *context = &block->contexts.items[i];
        struct stz_context_match *match = &selection->contexts.items[i];
        match->value_reader = stz_value_table_find_reader(values, values->selected_index, block,
                                                          value_type_ids, context);
        bool matches = stz_query_matches_context(input->reader, input->query, &context->context);
        match->is_missing_value = matches && input->requires_value && !match->value_reader.scale;
        match->is_selected = matches && !match->is_missing_value;
        selection->has_context_without_value |= match->is_missing_value;
        selection->has_excluded_context |= !match->is_selected;
        if (input->options.output == STZ_SCAN_RECORDS)
            match->value_reader = (struct stz_value_reader){0};
    }
    selection->has_sample_filter =
        is_partly_outside_window(input, header) || input->query->live || input->query->predicate;
    return NULL;
}

static bool matches_sample_filters(const struct stz_scan_input *input,
                                   const struct stz_block *block, size_t sample_index)
{
    if (!stz_interval_contains_time(input->window, stz_scan_get_sample_time(block, sample_index)))
        return false;
    if (!input->query->live)
        return true;
    stz_id process = stz_scan_get_sample_context(block, sample_index)->process;
    uint64_t serial = stz_block_get_column_value(block, STZ_COLUMN_ALLOCATION_SERIAL, sample_index);
    return stz_live_set_contains_allocation(input->live_set, process, serial);
}

struct stz_error *stz_selection_select_samples(const struct stz_scan_input *input,
                                               const struct stz_block *block, struct stz_pool *pool,
                                               struct stz_sample_selection *selection)
{
    STZ_TRY(STZ_RESIZE(pool, &selection->samples, block->samples.count));
    const struct stz_block_sample *samples = block->samples.items;
    struct stz_selected_sample *selected = selection->samples.items;
    uint32_t sample_count = (uint32_t)block->samples.count;
    bool has_sample_filter = selection->has_sample_filter;
    if (!has_sample_filter && !selection->has_excluded_context) {
        for (uint32_t i = 0; i < sample_count; i++)
            selected[i] = (struct stz_selected_sample){i, samples[i].node};
        return NULL;
    }
    size_t selected_count = 0;
    for (uint32_t i = 0; i < sample_count; i++)
        if (selection->contexts.items[samples[i].context].is_selected &&
            (!has_sample_filter || matches_sample_filters(input, block, i)))
            selected[selected_count++] = (struct stz_selected_sample){i, samples[i].node};
    selection->samples.count = selected_count;
    return NULL;
}

static stz_id get_source_id(const struct stz_catalog *catalog,
                            const struct stz_block_context *context)
{
    return catalog->processes.rows[context->context.process].source;
}

/*
 * Every sample of a pprof file has all of its value types, but amounts of 0 are not stored. Clears
 * `is_missing_value` in the contexts of such a source if it has the value.
 */
static void ignore_unstored_zeros(const struct stz_catalog *catalog, const struct stz_block *block,
                                  struct stz_sample_selection *selection)
{
    enum { MASK_WIDTH = 64 };
    /* The sources that have the value, by ID modulo the width. The catalog does not list them. */
    uint64_t source_mask = catalog->sources.count == 1 ? UINT64_MAX : 0;
    for (size_t i = 0; i < block->contexts.count; i++)
        if (selection->contexts.items[i].value_reader.scale)
            source_mask |= UINT64_C(1)
                           << get_source_id(catalog, &block->contexts.items[i]) % MASK_WIDTH;
    for (size_t i = 0; i < block->contexts.count; i++) {
        stz_id source_id = get_source_id(catalog, &block->contexts.items[i]);
        if (source_id && source_mask >> source_id % MASK_WIDTH & 1 &&
            strcmp(catalog->sources.rows[source_id].name, "pprof") == 0)
            selection->contexts.items[i].is_missing_value = false;
    }
}

void stz_selection_count_value_exclusions(const struct stz_scan_input *input,
                                          const struct stz_block *block,
                                          const stz_id *value_type_ids,
                                          struct stz_sample_selection *selection)
{
    selection->value_exclusions = (struct stz_value_exclusions){0};
    if (!selection->has_context_without_value)
        return;
    ignore_unstored_zeros(input->catalog, block, selection);
    const struct stz_block_sample *samples = block->samples.items;
    uint64_t sample_count = 0, column_mask = 0;
    for (size_t i = 0; i < block->samples.count; i++) {
        if (!selection->contexts.items[samples[i].context].is_missing_value ||
            (selection->has_sample_filter && !matches_sample_filters(input, block, i)))
            continue;
        sample_count++;
        column_mask |= block->contexts.items[samples[i].context].value_mask;
    }
    selection->value_exclusions.sample_count = sample_count;
    for (; column_mask; column_mask &= column_mask - 1) {
        stz_id type_id = value_type_ids[__builtin_ctzll(column_mask)];
        size_t index = input->value_table->index_by_type_id[type_id];
        if (index)
            selection->value_exclusions.type_mask |= UINT64_C(1) << (index - 1);
    }
}

/* If no reader has a column of amounts, all readers of one value type have the same scale. */
static bool has_uniform_weight(const struct stz_sample_selection *selection)
{
    STZ_EACH (match, &selection->contexts)
        if (match->is_selected && match->value_reader.amounts)
            return false;
    return true;
}

struct stz_error *stz_selection_compute_weights(const struct stz_block *block,
                                                struct stz_pool *pool,
                                                struct stz_sample_selection *selection)
{
    const struct stz_block_sample *samples = block->samples.items;
    const struct stz_context_match *contexts = selection->contexts.items;
    uint32_t first_context = samples[selection->samples.items[0].index].context;
    selection->uniform_weight = contexts[first_context].value_reader.scale;
    selection->weights.count = 0;
    if (has_uniform_weight(selection))
        return NULL;
    STZ_TRY(STZ_RESIZE(pool, &selection->weights, block->samples.count));
    int64_t *weights = selection->weights.items;
    STZ_EACH (sample, &selection->samples) {
        struct stz_value_reader reader = contexts[samples[sample->index].context].value_reader;
        STZ_TRY(stz_value_reader_compute_weight(reader, sample->index, &weights[sample->index]));
    }
    return NULL;
}

/* Returns the time range of the selected samples. `last` is STZ_NO_TIME if none has a time. */
static struct stz_time_interval compute_time_range(const struct stz_block *block,
                                                   const struct stz_chunk_header *header,
                                                   const struct stz_sample_selection *selection)
{
    if (header->row_count && selection->samples.count == header->row_count)
        return (struct stz_time_interval){header->first_time, header->last_time};
    struct stz_time_interval range = {INT64_MAX, STZ_NO_TIME};
    STZ_EACH (sample, &selection->samples) {
        if (block->has_untimed_samples &&
            stz_scan_get_sample_context(block, sample->index)->flags & STZ_SAMPLE_NO_TIME)
            continue;
        int64_t time = stz_scan_get_sample_time(block, sample->index);
        range.first = STZ_MIN(range.first, time);
        range.last = STZ_MAX(range.last, time);
    }
    return range;
}

struct stz_error *stz_selection_compute_totals(const struct stz_block *block,
                                               const struct stz_chunk_header *header,
                                               struct stz_sample_selection *selection)
{
    int64_t weight_sum = 0, absolute_sum = 0;
    if (selection->weights.count) {
        STZ_EACH (sample, &selection->samples) {
            int64_t weight = selection->weights.items[sample->index];
            STZ_TRY(stz_weight_add_absolute_value(&absolute_sum, weight));
            weight_sum += weight;
        }
    } else {
        if (__builtin_mul_overflow(selection->uniform_weight, selection->samples.count,
                                   &absolute_sum))
            return stz_weight_create_overflow_error();
        weight_sum = absolute_sum;
    }
    struct stz_time_interval times = compute_time_range(block, header, selection);
    selection->absolute_weight_sum = absolute_sum;
    selection->totals = (struct stz_totals){
        .samples = selection->samples.count,
        .weight = weight_sum,
        .has_times = times.last != STZ_NO_TIME,
        .first_time = times.first,
        .last_time = times.last,
    };
    return NULL;
}

void stz_selection_drop_zero_weights(struct stz_sample_selection *selection)
{
    if (!selection->weights.count && selection->uniform_weight)
        return;
    size_t remaining_count = 0;
    STZ_EACH (sample, &selection->samples) {
        selection->samples.items[remaining_count] = *sample;
        remaining_count += stz_selection_get_weight(selection, sample->index) != 0;
    }
    selection->samples.count = remaining_count;
}
