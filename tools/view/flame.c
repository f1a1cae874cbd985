/*
 * The `flame` endpoint. The response contains the ancestors of the zoomed node, that node, and
 * those of its descendants that are wide enough to draw. Each symbol is written once, and the nodes
 * refer to it by index.
 */
#include "tools/view/request.h"

#include "tools/view/row_frames.h"
#include "util/map.h"

#define DEFAULT_MIN_PERCENT 0.07 /* one pixel of a wide window */
#define MAX_NODES 100000

struct flame_writer {
    struct stz_request *request;
    const struct stz_trie_adapter *trie;
    struct stz_map symbol_indices;                /* from a symbol's address to its index */
    STZ_VECTOR(struct stz_adapter_entry) symbols; /* the first node that had each symbol */
    bool is_signed;                  /* some weights are negative, and there is no base capture */
    stz_i64_vector absolute_weights; /* if `is_signed`: see FlameGraph */
    bool is_signed_comparison;       /* some weights of the capture or of its base are negative */
    STZ_VECTOR(double) sizes;        /* if `is_signed_comparison`: see FlameGraph */
};

/* Sets `*child` to the child of `node` whose key is at the start of `zoom_path`, or to NULL. */
static struct stz_error *find_child_by_key(const struct flame_writer *writer, const void *node,
                                           const char *zoom_path, const void **child)
{
    size_t child_count;
    STZ_TRY(stz_trie_adapter_count_children(writer->trie, node, &child_count));
    for (size_t i = 0; i < child_count; i++) {
        *child = stz_trie_adapter_get_child(writer->trie, node, i);
        const struct stz_symbol *symbol = stz_trie_adapter_get_entry(writer->trie, *child).symbol;
        struct stz_symbol_url_key key =
            stz_symbol_compute_url_key(symbol, stz_request_get_graph_dimension(writer->request));
        if (strncmp(zoom_path, key.text, STZ_SYMBOL_KEY_LENGTH) == 0)
            return NULL;
    }
    *child = NULL;
    return NULL;
}

/* Writes an OmittedChildren, so that the page does not draw their weight as self weight. */
static void write_omitted_children(const struct flame_writer *writer,
                                   const struct stz_pruned_node *node)
{
    struct stz_request *request = writer->request;
    stz_json_begin_array(request->json, NULL);
    if (node->shown_child_count < node->child_count) {
        struct stz_omitted_weight omitted = stz_pruned_node_sum_omitted(node, writer->trie);
        stz_json_write_unsigned(request->json, NULL, node->child_count - node->shown_child_count);
        stz_request_write_weight(request, NULL, omitted.weight);
        if (request->viewer->base_reader)
            stz_request_write_base_weight(request, NULL, omitted.base_weight);
    }
    stz_json_end_array(request->json);
}

/* Returns the sum of the fractions of the absolute weight that `node` has in the two captures. */
static double compute_compared_size(const struct flame_writer *writer,
                                    const struct stz_diff_node *node)
{
    const struct stz_diff_node *root = stz_trie_adapter_get_root(writer->trie);
    return (stz_node_compute_percent(node->before, root->before) +
            stz_node_compute_percent(node->after, root->after)) /
           100;
}

/* Appends the size of `node`, and that of its omitted children, to `writer->sizes`. */
static struct stz_error *add_sizes(struct flame_writer *writer, const struct stz_pruned_node *node)
{
    double sizes[] = {compute_compared_size(writer, node->node), 0};
    for (size_t i = node->shown_child_count; i < node->child_count; i++)
        sizes[1] += compute_compared_size(writer, stz_diff_node_child(node->node, i));
    return STZ_APPEND(&writer->request->pool, &writer->sizes, sizes, STZ_COUNT_OF(sizes));
}

/* Writes a FlameNode. `depth` is relative to the root of the trie. */
static struct stz_error *write_node(struct flame_writer *writer, const struct stz_pruned_node *node,
                                    size_t depth)
{
    struct stz_request *request = writer->request;
    struct stz_adapter_entry entry = stz_trie_adapter_get_entry(writer->trie, node->node);
    uint32_t symbol_index;
    STZ_TRY(STZ_INTERN(&request->pool, &writer->symbol_indices, &entry.symbol, &symbol_index));
    if (symbol_index == writer->symbols.count)
        STZ_TRY(STZ_PUSH(&request->pool, &writer->symbols, entry));
    if (writer->is_signed) {
        int64_t weights[] = {stz_node_get_absolute_weight(node->node),
                             stz_pruned_node_sum_omitted(node, writer->trie).absolute_weight};
        STZ_TRY(
            STZ_APPEND(&request->pool, &writer->absolute_weights, weights, STZ_COUNT_OF(weights)));
    }
    if (writer->is_signed_comparison)
        STZ_TRY(add_sizes(writer, node));

    stz_json_begin_array(request->json, NULL);
    stz_json_write_unsigned(request->json, NULL, depth);
    stz_json_write_unsigned(request->json, NULL, symbol_index);
    stz_request_write_weight(request, NULL, entry.total);
    stz_request_write_weight(request, NULL, entry.self);
    stz_json_write_bool(request->json, NULL, entry.inlined);
    write_omitted_children(writer, node);
    if (entry.delta)
        stz_request_write_change(request, NULL, entry.delta, entry.compared_total,
                                 entry.comparable);
    stz_json_end_array(request->json);
    return NULL;
}

/*
 * Writes the nodes in preorder. The parameter `zoom` is the path from the root to the zoomed node:
 * symbol keys with one separator character between them. Its longest existing prefix is used.
 */
static struct stz_error *write_nodes(struct flame_writer *writer)
{
    const struct stz_option_values *options = writer->request->options;
    const void *zoomed_node = stz_trie_adapter_get_root(writer->trie);
    size_t zoom_depth = 0;
    const char *zoom_path = stz_option_values_get_text(options, &stz_option_zoom);
    for (; zoom_path && *zoom_path; zoom_path += strnlen(zoom_path, STZ_SYMBOL_KEY_LENGTH + 1)) {
        const void *child;
        STZ_TRY(find_child_by_key(writer, zoomed_node, zoom_path, &child));
        if (!child)
            break;
        struct stz_pruned_node ancestor = {.node = zoomed_node};
        STZ_TRY(write_node(writer, &ancestor, zoom_depth++));
        zoomed_node = child;
    }

    const struct stz_option_value *min_percent =
        stz_option_values_find_last(options, &stz_option_min_percent);
    struct stz_pruning_options pruning = {
        .limit = MAX_NODES,
        .min_percent = min_percent ? min_percent->percent : DEFAULT_MIN_PERCENT,
    };
    STZ_SCOPED(stz_pruned_tree) tree = {0};
    STZ_TRY(stz_pruned_tree_init(&tree, writer->trie, zoomed_node, pruning));
    STZ_EACH (node, &tree.nodes)
        STZ_TRY(write_node(writer, node, zoom_depth + node->depth));
    return NULL;
}

/* If the table has another dimension, also marks the frames of its matching and selected rows. */
static struct stz_error *write_symbols(const struct flame_writer *writer)
{
    struct stz_request *request = writer->request;
    uint32_t by = stz_request_get_graph_dimension(request);
    struct stz_row_frames matched_frames = {0}, selected_frames = {0};
    if (by != stz_request_get_table_dimension(request)) {
        if (request->search_regex)
            STZ_TRY(stz_row_frames_init(&matched_frames, request,
                                        stz_regex_get_matcher(request->search_regex)));
        if (stz_option_values_contains(request->options, &stz_option_function))
            STZ_TRY(stz_row_frames_init(&selected_frames, request,
                                        stz_request_get_selected_row_matcher(request)));
    }
    stz_json_begin_array(request->json, "symbols");
    STZ_EACH (entry, &writer->symbols) {
        stz_json_begin_object(request->json, NULL);
        STZ_TRY(stz_request_write_symbol(request, entry->symbol_profile, entry->symbol, by));
        bool is_root = entry == writer->symbols.items;
        if (!is_root && (stz_request_matches_search(request, entry->symbol) ||
                         stz_row_frames_contains(&matched_frames, request, entry)))
            stz_json_write_bool(request->json, "matched", true);
        if (!is_root && stz_row_frames_contains(&selected_frames, request, entry))
            stz_json_write_bool(request->json, "selected", true);
        stz_json_end_object(request->json);
    }
    stz_json_end_array(request->json);
    return NULL;
}

struct stz_error *stz_request_write_flame_graph(struct stz_request *request)
{
    struct stz_json *json = request->json;
    struct stz_trie_options trie_options = stz_option_values_get_trie_options(request->options);
    STZ_TRY(stz_query_cache_ensure_trie(request->cache, trie_options));
    struct flame_writer writer = {.request = request, .trie = &request->cache->trie};
    struct stz_adapter_entry root =
        stz_trie_adapter_get_entry(writer.trie, stz_trie_adapter_get_root(writer.trie));
    stz_request_write_selection(request, root.total, root.delta ? root.delta->before : 0);

    writer.is_signed =
        writer.trie->trie &&
        stz_profile_has_negative_weights(request->profile, stz_trie_totals(writer.trie->trie));
    const struct stz_diff *diff = request->cache->function_diff.diff;
    writer.is_signed_comparison =
        diff && (diff->before_info.absolute_weight != diff->before.weight ||
                 diff->after_info.absolute_weight != diff->after.weight);
    stz_json_begin_array(json, "nodes");
    STZ_TRY(write_nodes(&writer));
    stz_json_end_array(json);

    stz_json_begin_array(json, "absoluteWeights");
    STZ_EACH (weight, &writer.absolute_weights)
        stz_request_write_weight(request, NULL, *weight);
    stz_json_end_array(json);

    stz_json_begin_array(json, "sizes");
    STZ_EACH (size, &writer.sizes)
        stz_json_write_double(json, NULL, *size);
    stz_json_end_array(json);

    return write_symbols(&writer);
}
