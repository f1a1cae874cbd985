/* Creates a trie by precomputing sums over the merged call tree, and implements its traversal. */
#include "analysis/reports/trie_internal.h"

#include <inttypes.h>

void stz_trie_destroy(struct stz_trie *trie)
{
    if (!trie)
        return;
    stz_frame_projection_deinit(&trie->projection);
    stz_pool_deinit(&trie->pool);
}

static struct stz_error *link_tree_nodes(struct stz_trie *trie)
{
    const stz_call_node_vector *nodes = &trie->tree.nodes;
    STZ_TRY(STZ_NEW(&trie->pool, trie->links, nodes->count));
    for (uint32_t node = 1; node < nodes->count; node++) {
        struct stz_tree_node_links *parent = &trie->links[nodes->items[node].parent];
        trie->links[node].next_sibling = parent->first_child;
        parent->first_child = node;
    }
    return NULL;
}

static struct stz_error *compute_preorder_ranges(struct stz_trie *trie)
{
    const stz_call_node_vector *nodes = &trie->tree.nodes;
    STZ_TRY(STZ_NEW(&trie->pool, trie->subtrees, nodes->count));
    for (size_t node = nodes->count; node-- > 1;)
        trie->subtrees[nodes->items[node].parent].count += ++trie->subtrees[node].count;
    uint32_t position = 0;
    for (uint32_t node = 0; (node = stz_trie_find_next_tree_node(trie, 0, node, false));)
        trie->subtrees[node].start = position++;
    return NULL;
}

static struct stz_error *compute_inclusive_sums(struct stz_trie *trie,
                                                struct stz_tree_node_sums *sums)
{
    STZ_TRY(
        STZ_APPEND(&trie->pool, &sums->inclusive, sums->exclusive.items, sums->exclusive.count));
    int64_t *inclusive = sums->inclusive.items;
    for (size_t node = sums->inclusive.count; node-- > 1;)
        inclusive[trie->tree.nodes.items[node].parent] += inclusive[node];
    return NULL;
}

/*
 * Attributes the sum of each tree node that has no entry with `expected_flags` under `mask` to its
 * nearest ancestor that has one.
 */
static void attribute_to_ancestors(const struct stz_trie *trie, uint32_t mask,
                                   uint32_t expected_flags, stz_i64_vector *exclusive)
{
    for (size_t node = exclusive->count; node-- > 1;)
        if (!stz_trie_has_entry_with_flags(trie, (uint32_t)node, 0, mask, expected_flags))
            exclusive->items[trie->tree.nodes.items[node].parent] += exclusive->items[node];
}

/* Moves the sums out of the merged tree, and derives what the trie's direction needs. */
static struct stz_error *compute_tree_sums(struct stz_trie *trie)
{
    STZ_SWAP(trie->weights.exclusive, trie->tree.weights);
    STZ_SWAP(trie->negative_weights.exclusive, trie->tree.negative_weights);
    STZ_SWAP(trie->bytes.exclusive, trie->tree.bytes);
    if (trie->options.bottom_up && !trie->options.chain_totals)
        return NULL;
    STZ_TRY(link_tree_nodes(trie));
    STZ_TRY(compute_inclusive_sums(trie, &trie->weights));
    if (trie->options.bottom_up)
        return compute_preorder_ranges(trie);
    STZ_TRY(compute_inclusive_sums(trie, &trie->negative_weights));
    STZ_TRY(compute_inclusive_sums(trie, &trie->bytes));
    /* Exclusive bytes belong to a recorded frame, and self weight to anything but a marker. */
    attribute_to_ancestors(trie, STZ_ENTRY_HAS_ADDRESS, STZ_ENTRY_HAS_ADDRESS,
                           &trie->bytes.exclusive);
    if (trie->options.transitions)
        attribute_to_ancestors(trie, STZ_ENTRY_IS_MARKER, 0, &trie->weights.exclusive);
    return NULL;
}

static struct stz_error *init_root(struct stz_trie *trie)
{
    STZ_TRY(STZ_RESET(&trie->pool, &trie->cursors, 1));
    STZ_TRY(STZ_RESET(&trie->pool, &trie->pending_child_by_symbol,
                      stz_profile_get_symbol_count(trie->profile)));
    trie->root.node = (struct stz_node){
        .symbol = stz_profile_get_symbol(trie->profile, STZ_BUILTIN_ROOT),
        .weight = trie->tree.totals.weight,
        .total = trie->tree.totals.weight,
        .inclusive_bytes = (uint64_t)trie->tree.total_bytes,
    };
    trie->root.negative_weight = trie->tree.total_negative_weight;
    trie->root.last_marker = STZ_BUILTIN_NO_CODE;
    return NULL;
}

struct stz_error *stz_trie_create(struct stz_profile *profile,
                                  const struct stz_trie_options *user_options,
                                  struct stz_trie **created_trie)
{
    STZ_AUTO(stz_trie) *trie = STZ_CREATE_OWNER(profile->pool.allocator, struct stz_trie);
    STZ_TRY(stz_check_allocation(trie));
    const struct stz_trie_options *options = &trie->options;
    STZ_TRY(stz_options_copy_sized(user_options, &trie->options, sizeof trie->options));
    if (options->tags > STZ_TAGS_VM_USER)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid stz_trie_options.tags %" PRIu32
                                ": expected a stz_tag_order value from 0 to %d",
                                options->tags, STZ_TAGS_VM_USER);
    trie->profile = profile;
    struct stz_projection_options projection_options = {
        .dimension = options->by_code ? STZ_BY_CODE : STZ_BY_FUNCTION,
        .add_transitions = options->transitions,
        .deduplicate_sequences = true,
    };
    trie->projection =
        stz_frame_projection_from_options(profile->pool.allocator, projection_options);
    STZ_TRY(stz_merged_tree_init(&trie->tree, &trie->pool, profile, &trie->projection,
                                 options->tags, options->bottom_up));
    STZ_TRY(compute_tree_sums(trie));
    STZ_TRY(init_root(trie));
    *created_trie = STZ_MOVE(trie);
    return NULL;
}

const struct stz_node *stz_trie_root(const struct stz_trie *trie)
{
    return &trie->root.node;
}

const struct stz_totals *stz_trie_totals(const struct stz_trie *trie)
{
    return &trie->tree.totals;
}

static struct stz_trie_node *get_trie_node(const struct stz_node *node)
{
    return STZ_CONTAINER_OF(node, struct stz_trie_node, node);
}

struct stz_error *stz_trie_count_children(struct stz_trie *trie, const struct stz_node *node,
                                          size_t *child_count)
{
    struct stz_trie_node *trie_node = get_trie_node(node);
    if (!trie_node->is_expanded)
        STZ_TRY(stz_trie_expand_node(trie, trie_node));
    *child_count = trie_node->child_count;
    return NULL;
}

const struct stz_node *stz_node_child(const struct stz_node *node, size_t index)
{
    const struct stz_trie_node *trie_node = get_trie_node(node);
    return index < trie_node->child_count ? &trie_node->children[index].node : NULL;
}

int64_t stz_node_get_absolute_weight(const struct stz_node *node)
{
    return stz_trie_node_get_absolute_weight(get_trie_node(node));
}

struct stz_error *stz_trie_step(struct stz_trie *trie, bool skip_children,
                                const struct stz_node **node)
{
    const struct stz_node *current = *node;
    size_t child_count = 0;
    if (!skip_children)
        STZ_TRY(stz_trie_count_children(trie, current, &child_count));
    *node = child_count ? stz_node_child(current, 0) : NULL;
    for (; !*node && current->parent; current = current->parent) {
        size_t index = (size_t)(get_trie_node(current) - get_trie_node(current->parent)->children);
        *node = stz_node_child(current->parent, index + 1);
    }
    return NULL;
}
