/* Builds the children of one trie node, by advancing its cursors as trie_internal.h describes. */
#include "analysis/reports/trie_internal.h"

enum {
    PREFETCH_DISTANCE = 8, /* in cursors */
    LEAF_BATCH_SIZE = 128,
};

/* The root's sequence is empty. */
static struct stz_symbol_sequence get_sequence(const struct stz_trie *trie, uint32_t tree_node)
{
    return tree_node ? trie->projection.sequences.items[trie->tree.nodes.items[tree_node].frame]
                     : (struct stz_symbol_sequence){0};
}

bool stz_trie_has_entry_with_flags(const struct stz_trie *trie, uint32_t tree_node,
                                   size_t first_index, uint32_t mask, uint32_t expected_flags)
{
    struct stz_symbol_sequence sequence =
        trie->projection.sequences.items[trie->tree.nodes.items[tree_node].frame];
    for (size_t i = first_index; i < sequence.entry_count; i++)
        if ((trie->projection.entries.items[sequence.first_entry + i] & mask) == expected_flags)
            return true;
    return false;
}

static int64_t get_sum(const stz_i64_vector *sums, uint32_t tree_node)
{
    return sums->count ? sums->items[tree_node] : 0;
}

/* Adds the sums of `cursor`, which is about to consume `entry`, to `pending`. */
static void accumulate_top_down(const struct stz_trie *trie, struct stz_pending_child *pending,
                                struct stz_trie_cursor cursor, uint32_t entry)
{
    struct stz_node *child = &pending->trie_node.node;
    pending->has_samples = true;
    child->inlined &= entry & STZ_ENTRY_IS_INLINED;
    child->total = child->weight += get_sum(&trie->weights.inclusive, cursor.tree_node);
    pending->trie_node.negative_weight +=
        get_sum(&trie->negative_weights.inclusive, cursor.tree_node);
    child->inclusive_bytes += (uint64_t)get_sum(&trie->bytes.inclusive, cursor.tree_node);

    /* The exclusive sums go to the tree node's last entry that is not a marker. */
    if (entry & STZ_ENTRY_IS_MARKER ||
        stz_trie_has_entry_with_flags(trie, cursor.tree_node, cursor.consumed_count + 1U,
                                      STZ_ENTRY_IS_MARKER, 0))
        return;
    child->self += get_sum(&trie->weights.exclusive, cursor.tree_node);
    if (entry & STZ_ENTRY_HAS_ADDRESS)
        child->exclusive_bytes += (uint64_t)get_sum(&trie->bytes.exclusive, cursor.tree_node);
}

/*
 * Like accumulate_top_down. With chain totals, cursors arrive in the preorder of their start nodes,
 * so one that starts inside a subtree that is already in `total` is a recursion and adds nothing.
 */
static void accumulate_bottom_up(const struct stz_trie *trie, struct stz_pending_child *pending,
                                 struct stz_trie_cursor cursor, uint32_t entry)
{
    struct stz_node *child = &pending->trie_node.node;
    if (trie->subtrees && trie->subtrees[cursor.start_node].start >= pending->covered_until) {
        struct stz_preorder_range subtree = trie->subtrees[cursor.start_node];
        pending->covered_until = subtree.start + subtree.count;
        child->total += get_sum(&trie->weights.inclusive, cursor.start_node);
    }
    if (!cursor.starts_at_leaf)
        return;
    pending->has_samples = true;
    child->inlined &= entry & STZ_ENTRY_IS_INLINED;
    child->self = child->weight += get_sum(&trie->weights.exclusive, cursor.start_node);
    pending->trie_node.negative_weight +=
        get_sum(&trie->negative_weights.exclusive, cursor.start_node);
    child->inclusive_bytes += (uint64_t)get_sum(&trie->bytes.exclusive, cursor.start_node);
    bool has_address = entry & STZ_ENTRY_HAS_ADDRESS;
    if (has_address && !((const struct stz_trie_node *)child->parent)->path_has_address)
        child->exclusive_bytes = child->inclusive_bytes;
    pending->trie_node.path_has_address |= has_address;
}

static struct stz_error *add_pending_child(struct stz_trie *trie, struct stz_trie_node *parent,
                                           uint32_t entry)
{
    uint32_t symbol_index = stz_entry_get_symbol_index(entry);
    struct stz_trie_node child = {
        .node = {.symbol = stz_profile_get_symbol(trie->profile, symbol_index),
                 .parent = &parent->node,
                 .depth = parent->node.depth + 1,
                 .inlined = true},
        .last_marker = entry & STZ_ENTRY_IS_MARKER ? (uint8_t)symbol_index : parent->last_marker,
        .path_has_address = parent->path_has_address,
    };
    STZ_TRY(STZ_PUSH(&trie->pool, &trie->pending_children, {.trie_node = child}));
    trie->pending_child_by_symbol.items[symbol_index] = (uint32_t)trie->pending_children.count;
    return NULL;
}

/*
 * Makes `cursor` consume `entry`, and appends it to the list of the child of `parent` for that
 * symbol. Stores it at `free_slot` of `trie->cursors`, or at a new index if `free_slot` is 0.
 */
static inline struct stz_error *consume_entry(struct stz_trie *trie, struct stz_trie_node *parent,
                                              struct stz_trie_cursor cursor, uint32_t entry,
                                              uint32_t free_slot)
{
    const uint32_t *child_number =
        &trie->pending_child_by_symbol.items[stz_entry_get_symbol_index(entry)];
    if (!*child_number)
        STZ_TRY(add_pending_child(trie, parent, entry));
    struct stz_pending_child *pending = &trie->pending_children.items[*child_number - 1];
    if (trie->options.bottom_up)
        accumulate_bottom_up(trie, pending, cursor, entry);
    else
        accumulate_top_down(trie, pending, cursor, entry);

    if (++cursor.consumed_count == get_sequence(trie, cursor.tree_node).entry_count &&
        trie->options.bottom_up) {
        cursor.tree_node = trie->tree.nodes.items[cursor.tree_node].parent;
        cursor.consumed_count = 0;
    }
    uint32_t slot = free_slot;
    if (!slot) {
        slot = (uint32_t)trie->cursors.count;
        STZ_TRY(slot < UINT32_MAX ? STZ_RESIZE(&trie->pool, &trie->cursors, slot + 1)
                                  : stz_error_get_out_of_memory());
    }
    cursor.next_cursor = 0;
    trie->cursors.items[slot] = cursor;
    if (pending->last_cursor)
        trie->cursors.items[pending->last_cursor].next_cursor = slot;
    else
        pending->trie_node.first_cursor = slot;
    pending->last_cursor = slot;
    return NULL;
}

/* A marker that repeats the last one on the path is not a transition, and gets no node. */
static bool is_repeated_marker(const struct stz_trie_node *parent, uint32_t entry)
{
    return stz_entry_get_symbol_index(entry) == parent->last_marker;
}

/* Makes `cursor` consume its next entry toward the root, if any. `free_slot` may be reused. */
static inline struct stz_error *advance_toward_root(struct stz_trie *trie,
                                                    struct stz_trie_node *parent,
                                                    struct stz_trie_cursor cursor,
                                                    uint32_t free_slot)
{
    while (cursor.tree_node) {
        struct stz_symbol_sequence sequence = get_sequence(trie, cursor.tree_node);
        for (; cursor.consumed_count < sequence.entry_count; cursor.consumed_count++) {
            uint32_t index =
                sequence.first_entry + sequence.entry_count - 1 - cursor.consumed_count;
            uint32_t entry = trie->projection.entries.items[index];
            if (!is_repeated_marker(parent, entry))
                return consume_entry(trie, parent, cursor, entry, free_slot);
        }
        cursor.tree_node = trie->tree.nodes.items[cursor.tree_node].parent;
        cursor.consumed_count = 0;
    }
    return NULL;
}

/*
 * Makes `cursor` consume its next entry toward the leaves. If its tree node has none left, it
 * splits into one cursor for each nearest descendant that has one. The first reuses `free_slot`.
 */
static struct stz_error *advance_toward_leaves(struct stz_trie *trie, struct stz_trie_node *parent,
                                               struct stz_trie_cursor cursor, uint32_t free_slot)
{
    uint32_t subtree_root = cursor.tree_node;
    do {
        struct stz_symbol_sequence sequence = get_sequence(trie, cursor.tree_node);
        const uint32_t *entries = trie->projection.entries.items;
        while (cursor.consumed_count < sequence.entry_count &&
               is_repeated_marker(parent, entries[sequence.first_entry + cursor.consumed_count]))
            cursor.consumed_count++;
        bool has_entry = cursor.consumed_count < sequence.entry_count;
        if (has_entry) {
            uint32_t entry = entries[sequence.first_entry + cursor.consumed_count];
            STZ_TRY(consume_entry(trie, parent, cursor, entry, free_slot));
            free_slot = 0;
        }
        cursor = (struct stz_trie_cursor){.tree_node = stz_trie_find_next_tree_node(
                                              trie, subtree_root, cursor.tree_node, has_entry)};
    } while (cursor.tree_node);
    return NULL;
}

/* Expands a bottom-up root with chain totals. A chain can end at any entry of any tree node. */
static struct stz_error *start_cursors_at_all_entries(struct stz_trie *trie)
{
    for (uint32_t node = 0; (node = stz_trie_find_next_tree_node(trie, 0, node, false));) {
        struct stz_trie_cursor cursor = {.tree_node = node,
                                         .start_node = node,
                                         .starts_at_leaf = trie->tree.is_leaf.items[node]};
        for (; cursor.consumed_count < get_sequence(trie, node).entry_count;
             cursor.consumed_count++, cursor.starts_at_leaf = false)
            STZ_TRY(advance_toward_root(trie, &trie->root, cursor, 0));
    }
    return NULL;
}

/* Expands any other bottom-up root. Batching the leaves avoids an unpredictable branch. */
static struct stz_error *start_cursors_at_leaves(struct stz_trie *trie)
{
    const stz_byte_vector *is_leaf = &trie->tree.is_leaf;
    size_t cursor_count = 1;
    STZ_EACH (flag, is_leaf)
        cursor_count += *flag;
    STZ_TRY(STZ_RESERVE(&trie->pool, &trie->cursors, cursor_count));

    uint32_t leaves[LEAF_BATCH_SIZE];
    for (uint32_t node = 1; node < is_leaf->count;) {
        size_t leaf_count = 0;
        for (; node < is_leaf->count && leaf_count < LEAF_BATCH_SIZE; node++) {
            leaves[leaf_count] = node;
            leaf_count += is_leaf->items[node];
        }
        for (size_t i = 0; i < leaf_count; i++) {
            struct stz_trie_cursor cursor = {
                .tree_node = leaves[i], .start_node = leaves[i], .starts_at_leaf = true};
            STZ_TRY(advance_toward_root(trie, &trie->root, cursor, 0));
        }
    }
    return NULL;
}

/* Prefetches the tree node and the successor of the cursor at `slot`, and returns the successor. */
static uint32_t prefetch_cursor(const struct stz_trie *trie, uint32_t slot)
{
    const struct stz_trie_cursor *cursor = &trie->cursors.items[slot];
    __builtin_prefetch(&trie->tree.nodes.items[cursor->tree_node]);
    __builtin_prefetch(&trie->cursors.items[cursor->next_cursor]);
    return cursor->next_cursor;
}

/* Replaces `trie->pending_children` with those of `node`. */
static struct stz_error *build_pending_children(struct stz_trie *trie, struct stz_trie_node *node)
{
    bool bottom_up = trie->options.bottom_up;
    STZ_EACH (pending, &trie->pending_children)
        trie->pending_child_by_symbol.items[pending->trie_node.node.symbol->index] = 0;
    trie->pending_children.count = 0;
    if (node == &trie->root && !bottom_up)
        return advance_toward_leaves(trie, node, (struct stz_trie_cursor){0}, 0);
    if (node == &trie->root)
        return trie->options.chain_totals ? start_cursors_at_all_entries(trie)
                                          : start_cursors_at_leaves(trie);
    uint32_t prefetch_slot = node->first_cursor;
    for (size_t i = 0; i < PREFETCH_DISTANCE; i++)
        prefetch_slot = prefetch_cursor(trie, prefetch_slot);
    for (uint32_t slot = node->first_cursor; slot;
         prefetch_slot = prefetch_cursor(trie, prefetch_slot)) {
        struct stz_trie_cursor cursor = trie->cursors.items[slot];
        STZ_TRY(bottom_up ? advance_toward_root(trie, node, cursor, slot)
                          : advance_toward_leaves(trie, node, cursor, slot));
        slot = cursor.next_cursor;
    }
    return NULL;
}

static int compare_children(const void *first, const void *second)
{
    const struct stz_trie_node *a = first, *b = second;
    int order =
        STZ_COMPARE(stz_trie_node_get_absolute_weight(b), stz_trie_node_get_absolute_weight(a));
    return order ? order : stz_symbol_compare_names(a->node.symbol, b->node.symbol);
}

struct stz_error *stz_trie_expand_node(struct stz_trie *trie, struct stz_trie_node *node)
{
    if (trie->is_invalid)
        return stz_error_get_out_of_memory();
    trie->is_invalid = true; /* stays set if a step below fails */
    STZ_TRY(build_pending_children(trie, node));
    size_t child_count = 0;
    STZ_EACH (pending, &trie->pending_children)
        child_count += pending->has_samples;
    if (child_count) {
        STZ_TRY(STZ_NEW(&trie->pool, node->children, child_count));
        STZ_EACH (pending, &trie->pending_children)
            if (pending->has_samples)
                node->children[node->child_count++] = pending->trie_node;
        qsort(node->children, child_count, sizeof *node->children, compare_children);
    }
    node->is_expanded = true;
    trie->is_invalid = false;
    return NULL;
}
