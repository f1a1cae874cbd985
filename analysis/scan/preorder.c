/* Computes preorder indices from subtree sizes, in one backward and one forward pass. */
#include "analysis/scan/preorder.h"

struct stz_error *stz_call_tree_sort_in_preorder(struct stz_pool *pool, stz_call_node_vector *nodes,
                                                 size_t first_node, stz_u32_vector *new_indices)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = pool->allocator};
    stz_call_node_vector old_nodes = {0};
    STZ_TRY(STZ_APPEND(&temporary_pool, &old_nodes, nodes->items + first_node,
                       nodes->count - first_node));
    STZ_TRY(STZ_RESET(pool, new_indices, old_nodes.count));

    /*
     * To save memory, one array serves three purposes. A node's slot accumulates its descendant
     * count until the backward pass reaches it, and then gets its offset from its parent. Siblings
     * therefore end up in reverse order. The forward pass turns the offset into an index.
     */
    uint32_t *slots = new_indices->items, root_descendant_count = (uint32_t)first_node - 1;
    for (size_t i = old_nodes.count; i-- > 0;) {
        uint32_t parent = old_nodes.items[i].parent;
        uint32_t *parent_descendant_count =
            parent ? &slots[parent - first_node] : &root_descendant_count;
        uint32_t descendant_count = slots[i];
        slots[i] = *parent_descendant_count + 1;
        *parent_descendant_count += descendant_count + 1;
    }
    for (size_t i = 0; i < old_nodes.count; i++) {
        struct stz_call_node node = old_nodes.items[i];
        uint32_t new_parent = node.parent ? slots[node.parent - first_node] : 0;
        slots[i] += new_parent;
        nodes->items[slots[i]] = (struct stz_call_node){new_parent, node.frame};
    }
    return NULL;
}
