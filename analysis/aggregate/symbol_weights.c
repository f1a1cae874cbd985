/* The inner loop of every table: adds each node's weights to the symbols of its frame. */
#include "analysis/aggregate/symbol_weights.h"

enum {
    BATCH_SIZE = 512, /* in entries; the last node of a batch may exceed it */
    BATCH_CAPACITY = BATCH_SIZE + STZ_MAX_INLINE_DEPTH + STZ_ENTRY_READ_WIDTH,
};

struct accumulate_context {
    struct stz_weight_accumulator *by_symbol;
    bool adds_self_weight;
};

/* Returns the accumulator of the last symbol of `frame_index`, whose sequence is not empty. */
static struct stz_weight_accumulator *
get_innermost_accumulator(struct stz_symbol_weights *weights, const struct stz_block_result *result,
                          uint32_t frame_index)
{
    struct stz_symbol_sequence sequence = result->sequences[frame_index];
    uint32_t entry = result->entries[sequence.first_entry + sequence.entry_count - 1];
    return &weights->by_symbol.items[stz_entry_get_symbol_index(entry)];
}

/*
 * Adds the exclusive ticks of `sample` as the Dart VM does. An exit tag always gets them, even if
 * it is not in the stack. The leaf frame gets them if it was executing or allocating.
 */
static void add_vm_ticks(struct stz_symbol_weights *weights, const struct stz_block_result *result,
                         const struct stz_selected_sample *sample)
{
    int64_t weight = stz_block_result_get_weight(result, sample);
    size_t context_index = stz_block_result_get_context_index(result, sample);
    uint32_t exit_tag_frame = result->synthetic_frames[context_index].exit_tag_frame;
    struct stz_call_node leaf = result->nodes[sample->leaf];
    if (result->sequences[exit_tag_frame].entry_count) {
        struct stz_weight_accumulator *exit_tag =
            get_innermost_accumulator(weights, result, exit_tag_frame);
        exit_tag->self += weight;
        exit_tag->complemented_bits = UINT32_MAX; /* it has a row, and is not inlined */
        if (leaf.frame == exit_tag_frame)
            leaf = result->nodes[leaf.parent];
        else
            exit_tag->total += weight;
    }
    uint32_t flags = stz_scan_get_sample_context(result->block, sample->index)->flags;
    bool is_leaf_active = !(flags & STZ_SAMPLE_EXIT_FRAME) || flags & STZ_SAMPLE_ALLOCATION;
    if (is_leaf_active && stz_frame_key_has_address(result->frames[leaf.frame].key) &&
        result->sequences[leaf.frame].flags & STZ_SEQUENCE_HAS_INNERMOST_SYMBOL)
        get_innermost_accumulator(weights, result, leaf.frame)->self += weight;
}

/*
 * A loop over each node's entries would be slow, because its trip count is unpredictable. Instead,
 * each node copies a fixed number of entries to a batch, where the next node overwrites the excess,
 * and a single loop then accumulates the batch.
 */
static struct stz_error *accumulate_nodes(void *opaque_context,
                                          const struct stz_subtree_weights *subtree_weights,
                                          const struct stz_block_result *result)
{
    uint32_t batch_entries[BATCH_CAPACITY], batch_nodes[BATCH_CAPACITY + 1];
    /* Local copies, which the stores below cannot alias. */
    const struct accumulate_context context = *(const struct accumulate_context *)opaque_context;
    const struct stz_subtree_weights weights = *subtree_weights;
    const struct stz_call_node *nodes = result->nodes;
    const struct stz_symbol_sequence *sequences = result->sequences;
    const uint32_t *entries = result->entries;
    for (uint32_t node = 1, node_count = (uint32_t)result->node_count; node < node_count;) {
        size_t batch_size = 0;
        for (; node < node_count && batch_size < BATCH_SIZE; node++) {
            struct stz_symbol_sequence sequence = sequences[nodes[node].frame];
            size_t copied_count = 0;
            do {
                memcpy(&batch_entries[batch_size + copied_count],
                       &entries[sequence.first_entry + copied_count],
                       STZ_ENTRY_READ_WIDTH * sizeof *entries);
                for (size_t i = 0; i < STZ_ENTRY_READ_WIDTH; i++)
                    batch_nodes[batch_size + copied_count + i] = node;
                copied_count += STZ_ENTRY_READ_WIDTH;
            } while (copied_count < sequence.entry_count);
            bool has_weight = stz_subtree_weights_get_total(&weights, node) != 0;
            batch_size += sequence.entry_count & -(size_t)has_weight;
        }
        batch_nodes[batch_size] = 0; /* a sentinel that differs from the last node */
        for (size_t i = 0; i < batch_size; i++) {
            struct stz_weight_accumulator *accumulator =
                &context.by_symbol[stz_entry_get_symbol_index(batch_entries[i])];
            /* Self weight goes to a node's last entry. For the others, the range is empty. */
            bool gets_self = context.adds_self_weight & (batch_nodes[i + 1] != batch_nodes[i]);
            accumulator->self +=
                stz_subtree_weights_sum_range(&weights, batch_nodes[i], batch_nodes[i] + gets_self);
            stz_accumulator_add_subtree(accumulator, batch_entries[i], &weights, batch_nodes[i]);
        }
    }
    return NULL;
}

struct stz_error *stz_symbol_weights_add_block(struct stz_symbol_weights *weights,
                                               const struct stz_scan_workspace *workspace,
                                               const struct stz_block_result *result, bool vm_ticks)
{
    assert(result->input->options.collapse_empty_frames == !vm_ticks);
    STZ_TRY(STZ_EXTEND(workspace->pool, &weights->by_symbol, result->symbol_count));
    for (size_t i = 0; vm_ticks && i < result->sample_count; i++)
        if (stz_block_result_get_weight(result, &result->samples[i]))
            add_vm_ticks(weights, result, &result->samples[i]);
    struct accumulate_context context = {weights->by_symbol.items, .adds_self_weight = !vm_ticks};
    return stz_subtree_weights_visit_block(result, workspace, &weights->next_position,
                                           accumulate_nodes, &context);
}

struct stz_error *stz_symbol_weights_merge_thread(struct stz_pool *pool,
                                                  struct stz_symbol_weights *sum,
                                                  const struct stz_symbol_weights *thread_weights)
{
    STZ_TRY(STZ_EXTEND(pool, &sum->by_symbol, thread_weights->by_symbol.count));
    for (size_t i = 0; i < thread_weights->by_symbol.count; i++)
        stz_accumulator_merge_sums(&sum->by_symbol.items[i], &thread_weights->by_symbol.items[i]);
    return NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const struct stz_row *a = first, *b = second;
    int order = STZ_COMPARE_ABSOLUTE(b->self, a->self);
    order = order ? order : STZ_COMPARE_ABSOLUTE(b->total, a->total);
    return order ? order : stz_symbol_compare_names(a->symbol, b->symbol);
}

struct stz_error *stz_symbol_weights_build_rows(const struct stz_symbol_weights *weights,
                                                const struct stz_profile *profile, bool is_sorted,
                                                struct stz_pool *pool, struct stz_table *table)
{
    STZ_VECTOR(struct stz_row) rows = {0};
    for (size_t i = 0; i < weights->by_symbol.count; i++) {
        const struct stz_weight_accumulator *accumulator = &weights->by_symbol.items[i];
        if (!stz_accumulator_has_entries(accumulator))
            continue;
        struct stz_row row = {
            .symbol = stz_profile_get_symbol(profile, i),
            .self = accumulator->self,
            .total = accumulator->total,
            .inlined = stz_accumulator_is_always_inlined(accumulator),
        };
        STZ_TRY(STZ_PUSH(pool, &rows, row));
    }
    if (is_sorted)
        STZ_QSORT(&rows, compare_rows);
    table->rows = rows.items;
    table->count = rows.count;
    return NULL;
}
