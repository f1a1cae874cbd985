/*
 * Builds a pruned tree by best-first search: starting from the root, it repeatedly adds the
 * heaviest node whose parent and previous sibling are already in the tree. Only the levels of the
 * trie that the search reaches are built.
 */
#include "tools/report/pruned_tree.h"

/* A node of the tree under construction. Links are indices; 0, the root's index, means none. */
struct linked_node {
    struct stz_pruned_node pruned;
    size_t parent, first_child, next_sibling;
};

/* The first child of `parent` that is not in the tree yet. */
struct candidate {
    double percent;                  /* its weight, relative to the root's */
    size_t parent, previous_sibling; /* indices of linked nodes */
};

struct tree_builder {
    const struct stz_trie_adapter *adapter;
    const void *root;
    struct stz_pruning_options options;
    struct stz_pool *pool;
    STZ_VECTOR(struct linked_node) nodes;
    /* A binary max-heap. Without a limit every candidate is added, so a stack is sufficient. */
    STZ_VECTOR(struct candidate) candidates;
};

static bool has_higher_priority(const struct candidate *a, const struct candidate *b)
{
    return a->percent != b->percent ? a->percent > b->percent : a->parent < b->parent;
}

static struct stz_error *push_candidate(struct tree_builder *builder, struct candidate candidate)
{
    STZ_TRY(STZ_PUSH(builder->pool, &builder->candidates, candidate));
    struct candidate *heap = builder->candidates.items;
    size_t index = builder->options.limit ? builder->candidates.count - 1 : 0;
    for (; index && has_higher_priority(&heap[index], &heap[(index - 1) / 2]);
         index = (index - 1) / 2)
        STZ_SWAP(heap[index], heap[(index - 1) / 2]);
    return NULL;
}

static struct candidate pop_candidate(struct tree_builder *builder)
{
    struct candidate *heap = builder->candidates.items;
    size_t count = --builder->candidates.count;
    if (!builder->options.limit)
        return heap[count];
    STZ_SWAP(heap[0], heap[count]);
    for (size_t index = 0, child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && has_higher_priority(&heap[child + 1], &heap[child]);
        if (!has_higher_priority(&heap[child], &heap[index]))
            break;
        STZ_SWAP(heap[index], heap[child]);
    }
    return heap[count];
}

/* Makes the next child of node `parent` a candidate, if it has one that is within the bounds. */
static struct stz_error *enqueue_next_child(struct tree_builder *builder, size_t parent,
                                            size_t previous_sibling)
{
    const struct stz_pruned_node *pruned = &builder->nodes.items[parent].pruned;
    if (pruned->shown_child_count == pruned->child_count ||
        (builder->options.max_depth && pruned->depth == builder->options.max_depth))
        return NULL;
    const void *child =
        stz_trie_adapter_get_child(builder->adapter, pruned->node, pruned->shown_child_count);
    double percent = stz_trie_adapter_compute_percent(builder->adapter, child, builder->root);
    if (percent < builder->options.min_percent)
        return NULL;
    return push_candidate(builder, (struct candidate){percent, parent, previous_sibling});
}

static struct stz_error *append_node(struct tree_builder *builder, const void *node, uint32_t depth,
                                     size_t parent)
{
    size_t child_count;
    STZ_TRY(stz_trie_adapter_count_children(builder->adapter, node, &child_count));
    struct linked_node linked = {{node, depth, .child_count = (uint32_t)child_count}, parent};
    STZ_TRY(STZ_PUSH(builder->pool, &builder->nodes, linked));
    return enqueue_next_child(builder, builder->nodes.count - 1, 0);
}

/* Adds `candidate` to the tree, and enqueues its next sibling and its first child. */
static struct stz_error *add_candidate(struct tree_builder *builder, struct candidate candidate)
{
    size_t index = builder->nodes.count;
    struct linked_node *parent = &builder->nodes.items[candidate.parent];
    if (candidate.previous_sibling)
        builder->nodes.items[candidate.previous_sibling].next_sibling = index;
    else
        parent->first_child = index;
    const void *node = stz_trie_adapter_get_child(builder->adapter, parent->pruned.node,
                                                  parent->pruned.shown_child_count++);
    STZ_TRY(enqueue_next_child(builder, candidate.parent, index));
    return append_node(builder, node, parent->pruned.depth + 1, candidate.parent);
}

/* Returns the index of the node after `index` in preorder, or 0 after the last node. */
static size_t find_preorder_successor(const struct linked_node *nodes, size_t index)
{
    if (nodes[index].first_child)
        return nodes[index].first_child;
    while (index && !nodes[index].next_sibling)
        index = nodes[index].parent;
    return nodes[index].next_sibling;
}

struct stz_error *stz_pruned_tree_init(struct stz_pruned_tree *tree,
                                       const struct stz_trie_adapter *adapter, const void *root,
                                       struct stz_pruning_options options)
{
    *tree = (struct stz_pruned_tree){0};
    STZ_SCOPED(stz_pool) pool = {0};
    struct tree_builder builder = {adapter, root, options, &pool};
    STZ_TRY(append_node(&builder, root, 0, 0));
    while (builder.candidates.count && (!options.limit || builder.nodes.count <= options.limit))
        STZ_TRY(add_candidate(&builder, pop_candidate(&builder)));

    STZ_TRY(STZ_RESIZE(&tree->pool, &tree->nodes, builder.nodes.count));
    size_t index = 0;
    STZ_EACH (node, &tree->nodes) {
        *node = builder.nodes.items[index].pruned;
        index = find_preorder_successor(builder.nodes.items, index);
    }
    return NULL;
}

void stz_pruned_tree_deinit(struct stz_pruned_tree *tree)
{
    stz_pool_deinit(&tree->pool);
}

struct stz_omitted_weight stz_pruned_node_sum_omitted(const struct stz_pruned_node *node,
                                                      const struct stz_trie_adapter *adapter)
{
    struct stz_omitted_weight sum = {0};
    for (size_t i = node->shown_child_count; i < node->child_count; i++) {
        const void *child_node = stz_trie_adapter_get_child(adapter, node->node, i);
        struct stz_adapter_entry child = stz_trie_adapter_get_entry(adapter, child_node);
        if (adapter->trie)
            sum.absolute_weight += stz_node_get_absolute_weight(child_node);
        sum.weight = stz_weight_add_wrapping(sum.weight, child.total);
        if (child.delta)
            sum.base_weight = stz_weight_add_wrapping(sum.base_weight, child.delta->before);
    }
    return sum;
}
