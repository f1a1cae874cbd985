/*
 * Writes the `tree` report as JSON. The nesting is derived from the depths of the pruned tree's
 * nodes, so that a deep stack needs no recursion.
 */
#include "tools/report/json_reports.h"

static void write_node_members(struct stz_json *json, const struct stz_trie_adapter *adapter,
                               const struct stz_pruned_node *pruned)
{
    const struct stz_node *node = pruned->node;
    struct stz_row row = {node->symbol, node->self, node->total, node->inlined};
    stz_json_write_row(json, adapter->profile, &row);
    if (node->inclusive_bytes) {
        stz_json_write_unsigned(json, "self_bytes", node->exclusive_bytes);
        stz_json_write_unsigned(json, "total_bytes", node->inclusive_bytes);
    }
    if (pruned->shown_child_count < pruned->child_count) {
        stz_json_begin_object(json, "omitted");
        stz_json_write_unsigned(json, "children", pruned->child_count - pruned->shown_child_count);
        stz_json_write_weight(json, "weight", adapter->profile,
                              stz_pruned_node_sum_omitted(pruned, adapter).weight);
        stz_json_end_object(json);
    }
}

/* The root's members go into the current object. Every other node gets an object of its own. */
static void write_pruned_tree(struct stz_json *json, const struct stz_trie_adapter *adapter,
                              const struct stz_pruned_tree *tree)
{
    STZ_EACH (node, &tree->nodes) {
        if (node->depth)
            stz_json_begin_object(json, NULL);
        write_node_members(json, adapter, node);
        stz_json_begin_array(json, "children");
        /* Close this node and its ancestors, up to the parent of the next node. */
        uint32_t next_depth = node == &STZ_LAST(&tree->nodes) ? 1 : node[1].depth;
        for (uint32_t depth = node->depth; depth >= next_depth; depth--) {
            stz_json_end_array(json);
            stz_json_end_object(json);
        }
    }
    stz_json_end_array(json);
}

struct stz_error *stz_json_write_tree_report(struct stz_json *json, struct stz_profile *profile,
                                             const struct stz_option_values *values)
{
    struct stz_trie_options options = stz_option_values_get_trie_options(values);
    options.chain_totals = options.bottom_up;
    STZ_SCOPED(stz_trie_adapter) adapter = {0};
    STZ_TRY(stz_trie_adapter_init(&adapter, profile, NULL, &options));
    STZ_SCOPED(stz_pruned_tree) tree = {0};
    STZ_TRY(stz_pruned_tree_init(&tree, &adapter, stz_trie_adapter_get_root(&adapter),
                                 stz_option_values_get_pruning(values)));
    stz_json_write_selection_header(json, profile, stz_trie_totals(adapter.trie));
    write_pruned_tree(json, &adapter, &tree);
    return NULL;
}
