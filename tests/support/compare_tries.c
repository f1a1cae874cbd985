/* Compares a trie with the reference model. A node's key is the names from the root to it. */
#include "tests/support/model.h"

enum { MAX_NODE_KEY_LENGTH = 4000 };

struct node_key {
    char text[MAX_NODE_KEY_LENGTH];
    size_t length;
};

static void extend_node_key(struct node_key *key, const char *name)
{
    EXPECT(key->length + strlen(name) + sizeof " > " <= MAX_NODE_KEY_LENGTH);
    key->length = (size_t)(stpcpy(stpcpy(key->text + key->length, " > "), name) - key->text);
}

static struct model_nodes get_directed_nodes(struct model *model, const struct model_stack *stack,
                                             struct stz_trie_options options)
{
    enum stz_dimension by = options.by_code ? STZ_BY_CODE : STZ_BY_FUNCTION;
    struct model_nodes path = model_get_tag_nodes(model, &stack->sample->context, options.tags);
    struct model_nodes stack_nodes = model_get_stack_nodes(model, stack, by, options.transitions);
    EXPECT(path.length + stack_nodes.length <= MAX_MODEL_NODES);
    for (size_t i = 0; i < stack_nodes.length; i++)
        path.nodes[path.length++] =
            stack_nodes.nodes[options.bottom_up ? stack_nodes.length - 1 - i : i];
    return path;
}

/* Returns the nodes of `path` from index `start`, without markers that repeat the previous one. */
static struct model_nodes drop_repeated_markers(const struct model_nodes *path, size_t start)
{
    struct model_nodes result = {0};
    const char *state = "[No Code]";
    for (const struct model_node *node = path->nodes + start; node < path->nodes + path->length;
         node++) {
        if (!node->is_marker || !strings_equal(node->name, state))
            result.nodes[result.length++] = *node;
        if (node->is_marker)
            state = node->name;
    }
    return result;
}

static void add_model_nodes(struct keyed_sums *sums, const struct model_stack *stack,
                            const struct model_nodes *path, bool bottom_up)
{
    const struct model_node *innermost = NULL, *last = NULL;
    for (const struct model_node *node = path->nodes; node < path->nodes + path->length; node++) {
        if (node->is_frame && !(bottom_up && innermost))
            innermost = node;
        if (!node->is_marker)
            last = node;
    }
    struct node_key key;
    key.length = 0;
    int64_t bytes = (int64_t)stack->sample->allocation_size;
    add_sum(sums, "inclusive bytes", "", bytes);
    add_sum(sums, "absolute weight", "", llabs(stack->weight));
    for (const struct model_node *node = path->nodes; node < path->nodes + path->length; node++) {
        extend_node_key(&key, node->name);
        mark_entry(sums, "count", key.text);
        if (!node->is_inlined)
            mark_entry(sums, "outlined", key.text);
        add_sum(sums, "weight", key.text, stack->weight);
        add_sum(sums, "absolute weight", key.text, llabs(stack->weight));
        add_sum(sums, "self", key.text, bottom_up || node == last ? stack->weight : 0);
        add_sum(sums, "total", key.text, bottom_up ? 0 : stack->weight);
        add_sum(sums, "inclusive bytes", key.text, bytes);
        add_sum(sums, "exclusive bytes", key.text, node == innermost ? bytes : 0);
    }
}

static void add_chain_totals(struct keyed_sums *sums, const struct model_stack *stack,
                             const struct model_nodes *path)
{
    for (size_t start = 0; start < path->length; start++) {
        struct model_nodes chain = drop_repeated_markers(path, start);
        struct node_key key;
        key.length = 0;
        for (size_t i = 0; i < chain.length; i++) {
            extend_node_key(&key, chain.nodes[i].name);
            if (!is_entry_marked(sums, "count", key.text))
                break;
            add_sum_once(sums, "total", key.text, stack->weight, stack);
        }
    }
}

static void add_model_trie(const struct comparison *comparison, struct stz_trie_options options,
                           struct keyed_sums *sums)
{
    STZ_EACH (stack, &comparison->selection) {
        struct model_nodes path = get_directed_nodes(comparison->model, stack, options);
        path = drop_repeated_markers(&path, 0);
        if (stack->weight)
            add_model_nodes(sums, stack, &path, options.bottom_up);
    }
    if (!options.bottom_up || !options.chain_totals)
        return;
    STZ_EACH (stack, &comparison->selection) {
        struct model_nodes path = get_directed_nodes(comparison->model, stack, options);
        add_chain_totals(sums, stack, &path);
    }
}

static void check_children(struct stz_trie *trie, const struct stz_node *node)
{
    size_t count;
    expect_success(stz_trie_count_children(trie, node, &count));
    EXPECT(!stz_node_child(node, count));
    for (size_t i = 0; i < count; i++) {
        const struct stz_node *child = stz_node_child(node, i), *next = stz_node_child(node, i + 1);
        EXPECT(child->parent == node && child->depth == node->depth + 1);
        if (!next)
            break;
        int64_t difference =
            stz_node_get_absolute_weight(child) - stz_node_get_absolute_weight(next);
        EXPECT(difference ? difference > 0 : strcmp(child->symbol->name, next->symbol->name) <= 0);
    }
}

static void add_library_trie(const struct comparison *comparison, struct stz_trie *trie,
                             struct stz_trie_options options, struct keyed_sums *sums)
{
    const struct stz_node *node = stz_trie_root(trie);
    size_t lengths[MAX_MODEL_NODES + 1] = {0}; /* of the key, by depth */
    struct node_key key;
    add_sum(sums, "inclusive bytes", "", (int64_t)node->inclusive_bytes);
    add_sum(sums, "absolute weight", "", stz_node_get_absolute_weight(node));
    for (;;) {
        check_children(trie, node);
        expect_success(stz_trie_step(trie, false, &node));
        if (!node)
            return;
        EXPECT(node->depth <= MAX_MODEL_NODES);
        key.length = lengths[node->depth - 1];
        extend_node_key(&key,
                        model_get_symbol_name(comparison->model, comparison->catalog, node->symbol,
                                              options.by_code ? STZ_BY_CODE : STZ_BY_FUNCTION));
        lengths[node->depth] = key.length;
        add_sum(sums, "count", key.text, 1);
        add_sum(sums, "outlined", key.text, !node->inlined);
        add_sum(sums, "weight", key.text, node->weight);
        add_sum(sums, "absolute weight", key.text, stz_node_get_absolute_weight(node));
        add_sum(sums, "self", key.text, node->self);
        add_sum(sums, "total", key.text, node->total);
        add_sum(sums, "inclusive bytes", key.text, (int64_t)node->inclusive_bytes);
        add_sum(sums, "exclusive bytes", key.text, (int64_t)node->exclusive_bytes);
    }
}

void compare_trie(const struct comparison *comparison, struct stz_trie_options options)
{
    STZ_AUTO(stz_trie) *trie = NULL;
    STZ_SCOPED(keyed_sums) expected = {0};
    STZ_SCOPED(keyed_sums) actual = {0};
    expect_success(stz_trie_create(comparison->profile, &options, &trie));
    const struct stz_node *root = stz_trie_root(trie);
    compare_totals(&comparison->selection, stz_trie_totals(trie));
    EXPECT(strings_equal(root->symbol->name, "Root") && !root->parent && root->self == 0);
    EXPECT(root->weight == stz_trie_totals(trie)->weight && root->total == root->weight);
    add_model_trie(comparison, options, &expected);
    add_library_trie(comparison, trie, options, &actual);
    compare_keyed_sums(
        &expected, &actual,
        MODEL_FORMAT(comparison->model, "trie by code %d, bottom-up %d, tags %u, transitions %d",
                     options.by_code, options.bottom_up, options.tags, options.transitions));
}
