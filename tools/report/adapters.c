/* Dispatches each adapter operation to the single-profile or the differential public function. */
#include "tools/report/adapters.h"

#include "util/error.h"

#include <math.h>

struct stz_error *stz_trie_adapter_init(struct stz_trie_adapter *adapter,
                                        struct stz_profile *profile,
                                        const struct stz_table_adapter *comparison,
                                        const struct stz_trie_options *options)
{
    *adapter = (struct stz_trie_adapter){0};
    STZ_TRY(comparison
                ? stz_diff_trie_create_from_diff(comparison->diff, options, &adapter->diff_trie)
                : stz_trie_create(profile, options, &adapter->trie));
    adapter->profile = profile;
    adapter->base_profile = comparison ? comparison->base_profile : NULL;
    return NULL;
}

void stz_trie_adapter_deinit(struct stz_trie_adapter *adapter)
{
    stz_trie_destroy(adapter->trie);
    stz_diff_trie_destroy(adapter->diff_trie);
    *adapter = (struct stz_trie_adapter){0};
}

const void *stz_trie_adapter_get_root(const struct stz_trie_adapter *adapter)
{
    if (adapter->trie)
        return stz_trie_root(adapter->trie);
    return stz_diff_trie_root(adapter->diff_trie);
}

struct stz_error *stz_trie_adapter_count_children(const struct stz_trie_adapter *adapter,
                                                  const void *node, size_t *count)
{
    if (adapter->trie)
        return stz_trie_count_children(adapter->trie, node, count);
    return stz_diff_trie_count_children(adapter->diff_trie, node, count);
}

const void *stz_trie_adapter_get_child(const struct stz_trie_adapter *adapter, const void *node,
                                       size_t index)
{
    if (adapter->trie)
        return stz_node_child(node, index);
    return stz_diff_node_child(node, index);
}

struct stz_adapter_entry stz_trie_adapter_get_entry(const struct stz_trie_adapter *adapter,
                                                    const void *node)
{
    if (adapter->trie) {
        const struct stz_node *trie_node = node;
        return (struct stz_adapter_entry){
            .symbol = trie_node->symbol,
            .symbol_profile = adapter->profile,
            .self = trie_node->self,
            .total = trie_node->weight,
            .inlined = trie_node->inlined,
        };
    }
    const struct stz_diff_node *diff_node = node;
    const struct stz_node *trie_node = diff_node->after ? diff_node->after : diff_node->before;
    return (struct stz_adapter_entry){
        .symbol = trie_node->symbol,
        .symbol_profile = diff_node->after ? adapter->profile : adapter->base_profile,
        .self = diff_node->self.after,
        .total = diff_node->weight.after,
        .inlined = trie_node->inlined,
        .delta = &diff_node->weight,
        .compared_total = &diff_node->weight_delta,
        .comparable = diff_node->comparable,
    };
}

double stz_node_compute_percent(const struct stz_node *node, const struct stz_node *ancestor)
{
    if (!node)
        return 0;
    double ancestor_weight = (double)stz_node_get_absolute_weight(ancestor);
    return ancestor_weight > 0 ? 100 * (double)stz_node_get_absolute_weight(node) / ancestor_weight
                               : 100;
}

double stz_trie_adapter_compute_percent(const struct stz_trie_adapter *adapter, const void *node,
                                        const void *ancestor)
{
    if (adapter->trie)
        return stz_node_compute_percent(node, ancestor);
    const struct stz_diff_node *diff_node = node, *diff_ancestor = ancestor;
    return fmax(stz_node_compute_percent(diff_node->before, diff_ancestor->before),
                stz_node_compute_percent(diff_node->after, diff_ancestor->after));
}

struct stz_error *stz_table_adapter_init(struct stz_table_adapter *adapter,
                                         struct stz_profile *profile,
                                         struct stz_profile *base_profile,
                                         const struct stz_diff_options *options)
{
    *adapter = (struct stz_table_adapter){0};
    if (base_profile) {
        STZ_TRY(stz_diff_create(base_profile, profile, options, &adapter->diff));
        adapter->row_count = adapter->diff->count;
        adapter->total_weight = adapter->diff->after.weight;
        adapter->base_total_weight = adapter->diff->before.weight;
    } else {
        struct stz_table_options table_options = {.size = sizeof table_options, .by = options->by};
        STZ_TRY(stz_table_create(profile, &table_options, &adapter->table));
        adapter->row_count = adapter->table->count;
        adapter->total_weight = adapter->table->totals.weight;
    }
    adapter->profile = profile;
    adapter->base_profile = base_profile;
    return NULL;
}

void stz_table_adapter_deinit(struct stz_table_adapter *adapter)
{
    stz_table_destroy(adapter->table);
    stz_diff_destroy(adapter->diff);
    *adapter = (struct stz_table_adapter){0};
}

struct stz_adapter_entry stz_table_adapter_get_entry(const struct stz_table_adapter *adapter,
                                                     size_t index)
{
    if (adapter->table)
        return stz_adapter_entry_from_row(adapter->profile, &adapter->table->rows[index]);
    const struct stz_change *diff_row = &adapter->diff->changes[index];
    return (struct stz_adapter_entry){
        .symbol = diff_row->symbol,
        .symbol_profile = diff_row->after ? adapter->profile : adapter->base_profile,
        .self = diff_row->self.after,
        .total = diff_row->total.after,
        .delta = &diff_row->total,
        .compared_total = &adapter->diff->deltas[index].total,
        .self_delta = &diff_row->self,
        .compared_self = &adapter->diff->deltas[index].self,
        .comparable = diff_row->comparable,
    };
}

struct stz_adapter_entry stz_adapter_entry_from_row(const struct stz_profile *profile,
                                                    const struct stz_row *row)
{
    return (struct stz_adapter_entry){
        .symbol = row->symbol,
        .symbol_profile = profile,
        .self = row->self,
        .total = row->total,
        .inlined = row->inlined,
    };
}
