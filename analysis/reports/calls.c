/*
 * The calls report: the direct call edges to and from the matching functions. An edge's weight is
 * accumulated like a symbol's total, so it includes each sample once.
 */
#include "analysis/aggregate/symbol_weights.h"
#include "analysis/scan/scan.h"

enum { NODES_PER_BITMAP = 64 };

struct edge_key {
    uint32_t caller, callee; /* symbol indices */
};

/* The sums of one thread, which are its state in the scan, or the merged sums of all. */
struct call_weights {
    struct stz_symbol_weights functions; /* only the matching ones are accumulated */
    struct stz_map edge_keys;
    stz_weight_accumulator_vector edges; /* indexed like `edge_keys` */
};

/* The allocation behind a public stz_calls. */
struct calls_report {
    struct stz_pool pool;
    struct stz_calls calls;
    struct stz_table function_table;
    struct call_weights weights;
};

/* Finds or adds the accumulator of `key`. The pointer is valid until the next call. */
static struct stz_error *intern_edge(struct stz_pool *pool, struct call_weights *weights,
                                     struct edge_key key, struct stz_weight_accumulator **edge)
{
    uint32_t index;
    STZ_TRY(STZ_INTERN(pool, &weights->edge_keys, &key, &index));
    STZ_TRY(STZ_EXTEND(pool, &weights->edges, weights->edge_keys.count));
    *edge = &weights->edges.items[index];
    return NULL;
}

/* Accumulates the matching functions of `node`, and the edges that end in any of its functions. */
static struct stz_error *accumulate_node(const struct stz_scan_thread *thread,
                                         const struct stz_subtree_weights *subtrees,
                                         const struct stz_block_result *result, size_t node)
{
    struct call_weights *weights = thread->state;
    const struct stz_call_node *nodes = result->nodes;
    struct stz_symbol_sequence sequence = result->sequences[nodes[node].frame];
    struct stz_symbol_sequence parent = result->sequences[nodes[nodes[node].parent].frame];
    /* `caller` and `callee` are symbol entries. A `caller` of 0 is the root. */
    uint32_t caller =
        parent.entry_count ? result->entries[parent.first_entry + parent.entry_count - 1] : 0;
    for (size_t i = 0; i < sequence.entry_count; i++) {
        uint32_t callee = result->entries[sequence.first_entry + i];
        struct edge_key key = {stz_entry_get_symbol_index(caller),
                               stz_entry_get_symbol_index(callee)};
        if (callee & STZ_ENTRY_IS_MATCH) {
            struct stz_weight_accumulator *function =
                &weights->functions.by_symbol.items[key.callee];
            bool is_innermost = i + 1 == sequence.entry_count;
            function->self += stz_subtree_weights_sum_range(subtrees, node, node + is_innermost);
            stz_accumulator_add_subtree(function, callee, subtrees, node);
        }
        if ((caller | callee) & STZ_ENTRY_IS_MATCH && caller) {
            struct stz_weight_accumulator *edge;
            STZ_TRY(intern_edge(thread->workspace->pool, weights, key, &edge));
            stz_accumulator_add_subtree(edge, callee, subtrees, node);
        }
        caller = callee;
    }
    return NULL;
}

/*
 * Accumulates the nodes that contain a match or are called by one. Collecting them in a bitmap
 * first avoids an unpredictable branch on every node.
 */
static struct stz_error *accumulate_matching_nodes(void *thread,
                                                   const struct stz_subtree_weights *subtrees,
                                                   const struct stz_block_result *result)
{
    const struct stz_call_node *nodes = result->nodes;
    const struct stz_symbol_sequence *sequences = result->sequences;
    size_t node_count = result->node_count;
    for (size_t first_node = 1; first_node < node_count; first_node += NODES_PER_BITMAP) {
        uint64_t bitmap = 0;
        for (size_t node = STZ_MIN(first_node + NODES_PER_BITMAP, node_count);
             node-- > first_node;) {
            uint32_t parent_frame = nodes[nodes[node].parent].frame;
            int flags = (sequences[nodes[node].frame].flags & STZ_SEQUENCE_HAS_MATCH) |
                        (sequences[parent_frame].flags & STZ_SEQUENCE_ENDS_WITH_MATCH);
            bitmap = 2 * bitmap + (flags != 0);
        }
        for (; bitmap; bitmap &= bitmap - 1) {
            size_t node = first_node + (size_t)__builtin_ctzll(bitmap);
            if (stz_subtree_weights_get_total(subtrees, node))
                STZ_TRY(accumulate_node(thread, subtrees, result, node));
        }
    }
    return NULL;
}

static struct stz_error *process_block(const void *context, const struct stz_scan_thread *thread,
                                       const struct stz_block_result *result)
{
    (void)context;
    struct stz_scan_thread callback_context = *thread;
    struct stz_symbol_weights *functions = &((struct call_weights *)thread->state)->functions;
    STZ_TRY(STZ_EXTEND(thread->workspace->pool, &functions->by_symbol, result->symbol_count));
    return stz_subtree_weights_visit_block(result, thread->workspace, &functions->next_position,
                                           accumulate_matching_nodes, &callback_context);
}

static struct stz_error *merge_thread_state(void *context, const void *thread_state)
{
    struct calls_report *report = context;
    const struct call_weights *thread_weights = thread_state;
    const struct edge_key *keys = STZ_KEYS(&thread_weights->edge_keys, struct edge_key);
    for (size_t i = 0; i < thread_weights->edges.count; i++) {
        struct stz_weight_accumulator *edge;
        STZ_TRY(intern_edge(&report->pool, &report->weights, keys[i], &edge));
        stz_accumulator_merge_sums(edge, &thread_weights->edges.items[i]);
    }
    return stz_symbol_weights_merge_thread(&report->pool, &report->weights.functions,
                                           &thread_weights->functions);
}

static int compare_calls(const void *first, const void *second)
{
    const struct stz_call *a = first, *b = second;
    int order = STZ_COMPARE_ABSOLUTE(b->weight, a->weight);
    order = order ? order : stz_symbol_compare_names(a->caller, b->caller);
    return order ? order : stz_symbol_compare_names(a->callee, b->callee);
}

static struct stz_error *build_call_list(struct calls_report *report,
                                         const struct stz_profile *profile)
{
    const struct edge_key *keys = STZ_KEYS(&report->weights.edge_keys, struct edge_key);
    STZ_VECTOR(struct stz_call) calls = {0};
    STZ_TRY(STZ_RESIZE(&report->pool, &calls, report->weights.edges.count));
    for (size_t i = 0; i < calls.count; i++) {
        const struct stz_weight_accumulator *edge = &report->weights.edges.items[i];
        calls.items[i] = (struct stz_call){
            .caller = stz_profile_get_symbol(profile, keys[i].caller),
            .callee = stz_profile_get_symbol(profile, keys[i].callee),
            .weight = edge->total,
            .inlined = stz_accumulator_is_always_inlined(edge),
        };
    }
    STZ_QSORT(&calls, compare_calls);
    report->calls = (struct stz_calls){&report->function_table, calls.items, calls.count};
    return NULL;
}

void stz_calls_destroy(struct stz_calls *calls)
{
    if (calls)
        stz_pool_deinit(&STZ_CONTAINER_OF(calls, struct calls_report, calls)->pool);
}

struct stz_error *stz_calls_create(struct stz_profile *profile, struct stz_matcher matcher,
                                   struct stz_calls **created_calls)
{
    struct calls_report *report = STZ_CREATE_OWNER(profile->pool.allocator, struct calls_report);
    STZ_TRY(stz_check_allocation(report));
    STZ_AUTO(stz_calls) *calls = &report->calls;
    STZ_SCOPED(stz_frame_projection) projection = stz_frame_projection_from_options(
        profile->pool.allocator,
        (struct stz_projection_options){.dimension = STZ_BY_FUNCTION, .matcher = matcher});
    struct stz_scan scan = {
        .options = {.collapse_empty_frames = true},
        .projection = &projection,
        .context = report,
        .thread_state_size = sizeof(struct call_weights),
        .process_block = process_block,
        .merge_thread_state = merge_thread_state,
    };
    STZ_TRY(stz_scan_blocks(profile, &scan, &report->function_table.totals));
    STZ_TRY(stz_symbol_weights_build_rows(&report->weights.functions, profile, true, &report->pool,
                                          &report->function_table));
    STZ_TRY(build_call_list(report, profile));
    *created_calls = STZ_MOVE(calls);
    return NULL;
}
