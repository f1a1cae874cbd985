/*
 * The diff of two tries. The children of a pair of nodes are matched when they are first requested,
 * so a symbol competes only with its siblings.
 */
#include "analysis/diff/diff_internal.h"
#include "analysis/profile_internal.h"

#include <math.h>

struct diff_trie_node {
    struct stz_diff_node node;       /* the public part */
    double max_fraction;             /* the larger of its two fractions of the absolute weight */
    struct diff_trie_node *children; /* NULL until they are built */
    size_t child_count;
};

/* Arrays are indexed by stz_diff_side. */
struct stz_diff_trie {
    struct stz_pool pool;
    struct stz_trie *tries[STZ_SIDE_COUNT];
    struct stz_significance_test test;
    struct stz_run runs[STZ_SIDE_COUNT];
    struct stz_symbol_matching matching;
    struct diff_trie_node root;
    STZ_VECTOR(struct stz_match_candidate) candidates; /* temporary, for build_children */
};

/* Sets `shift` and `delta` for the unscaled weights `before` and `after`. */
static void compare_weights(const struct stz_diff_trie *trie, int64_t before, int64_t after,
                            struct stz_shift *shift, struct stz_delta *delta)
{
    struct stz_measurement measurement = {0};
    stz_run_add_weight(&trie->runs[STZ_SIDE_BEFORE], before, &measurement.sides[STZ_SIDE_BEFORE]);
    stz_run_add_weight(&trie->runs[STZ_SIDE_AFTER], after, &measurement.sides[STZ_SIDE_AFTER]);
    stz_significance_test_evaluate(&trie->test, &measurement, shift, delta);
}

/* `node` is on `side`, or NULL. */
static double compute_fraction(const struct stz_diff_trie *trie, enum stz_diff_side side,
                               const struct stz_node *node)
{
    int64_t total_weight = trie->runs[side].absolute_weight;
    return node && total_weight ? (double)stz_node_get_absolute_weight(node) / (double)total_weight
                                : 0;
}

static struct diff_trie_node build_node(const struct stz_diff_trie *trie,
                                        const struct stz_match_candidate *candidate)
{
    const struct stz_node *old_node = stz_match_candidate_get_item(candidate, STZ_SIDE_BEFORE);
    const struct stz_node *new_node = stz_match_candidate_get_item(candidate, STZ_SIDE_AFTER);
    struct stz_diff_node node = {
        .symbol = candidate->symbol, .before = old_node, .after = new_node};
    compare_weights(trie, old_node ? old_node->weight : 0, new_node ? new_node->weight : 0,
                    &node.weight, &node.weight_delta);
    compare_weights(trie, old_node ? old_node->self : 0, new_node ? new_node->self : 0, &node.self,
                    &node.self_delta);
    node.comparable = stz_symbol_matching_is_comparable(&trie->matching, candidate,
                                                        trie->runs[candidate->side].profile);
    if (!node.comparable)
        node.weight.significant = node.self.significant = false;
    double max_fraction = fmax(compute_fraction(trie, STZ_SIDE_BEFORE, old_node),
                               compute_fraction(trie, STZ_SIDE_AFTER, new_node));
    return (struct diff_trie_node){.node = node, .max_fraction = max_fraction};
}

struct stz_error *stz_diff_trie_create(struct stz_profile *before, struct stz_profile *after,
                                       const struct stz_trie_options *options,
                                       struct stz_diff_trie **trie)
{
    STZ_AUTO(stz_diff) *diff = NULL;
    STZ_TRY(stz_diff_create(before, after, NULL, &diff));
    return stz_diff_trie_create_from_diff(diff, options, trie);
}

struct stz_error *stz_diff_trie_create_from_diff(const struct stz_diff *diff,
                                                 const struct stz_trie_options *options,
                                                 struct stz_diff_trie **created_trie)
{
    if (diff->before_info.run_count > 1 || diff->after_info.run_count > 1)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "the diff has %zu and %zu runs, expected one on each side",
                                diff->before_info.run_count, diff->after_info.run_count);
    const struct stz_diff_report *report = STZ_CONTAINER_OF(diff, struct stz_diff_report, diff);
    STZ_AUTO(stz_diff_trie) *trie = STZ_CREATE_OWNER(report->pool.allocator, struct stz_diff_trie);
    STZ_TRY(stz_check_allocation(trie));
    trie->test = report->test;
    struct stz_runs sides[STZ_SIDE_COUNT];
    for (enum stz_diff_side side = 0; side < STZ_SIDE_COUNT; side++) {
        trie->runs[side] = report->runs[side][0];
        sides[side] = (struct stz_runs){&trie->runs[side].profile, 1};
        STZ_TRY(stz_trie_create(trie->runs[side].profile, options, &trie->tries[side]));
    }
    STZ_TRY(stz_symbol_matching_init(&trie->matching, &trie->pool, sides, STZ_BY_FUNCTION));
    trie->matching.symbolization_differs = report->matching.symbolization_differs;
    const struct stz_node *new_root = stz_trie_root(trie->tries[STZ_SIDE_AFTER]);
    struct stz_match_candidate root_pair = {
        .symbol = new_root->symbol,
        .side = STZ_SIDE_AFTER,
        .item = new_root,
        .matched_item = stz_trie_root(trie->tries[STZ_SIDE_BEFORE]),
    };
    trie->root = build_node(trie, &root_pair);
    *created_trie = STZ_MOVE(trie);
    return NULL;
}

void stz_diff_trie_destroy(struct stz_diff_trie *trie)
{
    if (!trie)
        return;
    stz_trie_destroy(trie->tries[STZ_SIDE_BEFORE]);
    stz_trie_destroy(trie->tries[STZ_SIDE_AFTER]);
    stz_pool_deinit(&trie->pool);
}

const struct stz_diff_node *stz_diff_trie_root(const struct stz_diff_trie *trie)
{
    return &trie->root.node;
}

/* Appends the children of `parent`, a node on `side` or NULL, to `trie->candidates`. */
static struct stz_error *add_child_candidates(struct stz_diff_trie *trie, enum stz_diff_side side,
                                              const struct stz_node *parent)
{
    size_t child_count = 0;
    if (parent)
        STZ_TRY(stz_trie_count_children(trie->tries[side], parent, &child_count));
    for (size_t i = 0; i < child_count; i++) {
        const struct stz_node *child = stz_node_child(parent, i);
        STZ_TRY(STZ_PUSH(&trie->pool, &trie->candidates, {child->symbol, side, child}));
    }
    return NULL;
}

static int compare_nodes(const void *first, const void *second)
{
    const struct diff_trie_node *a = first, *b = second;
    return a->max_fraction != b->max_fraction ? STZ_COMPARE(b->max_fraction, a->max_fraction)
                                              : strcmp(a->node.symbol->name, b->node.symbol->name);
}

static struct stz_error *build_children(struct stz_diff_trie *trie, struct diff_trie_node *parent)
{
    trie->candidates.count = 0;
    STZ_TRY(add_child_candidates(trie, STZ_SIDE_BEFORE, parent->node.before));
    STZ_TRY(add_child_candidates(trie, STZ_SIDE_AFTER, parent->node.after));
    if (parent->node.before && parent->node.after)
        STZ_TRY(stz_symbol_matching_pair_candidates(
            &trie->matching, &trie->pool, trie->candidates.items, trie->candidates.count));
    size_t child_count = 0;
    STZ_EACH (candidate, &trie->candidates)
        if (stz_match_candidate_is_primary(candidate))
            trie->candidates.items[child_count++] = *candidate;
    STZ_TRY(STZ_NEW(&trie->pool, parent->children, child_count));
    for (size_t i = 0; i < child_count; i++)
        parent->children[i] = build_node(trie, &trie->candidates.items[i]);
    qsort(parent->children, child_count, sizeof *parent->children, compare_nodes);
    parent->child_count = child_count;
    return NULL;
}

struct stz_error *stz_diff_trie_count_children(struct stz_diff_trie *trie,
                                               const struct stz_diff_node *node,
                                               size_t *child_count)
{
    struct diff_trie_node *parent = STZ_CONTAINER_OF(node, struct diff_trie_node, node);
    if (!parent->children)
        STZ_TRY(build_children(trie, parent));
    *child_count = parent->child_count;
    return NULL;
}

const struct stz_diff_node *stz_diff_node_child(const struct stz_diff_node *node, size_t index)
{
    const struct diff_trie_node *parent = STZ_CONTAINER_OF(node, struct diff_trie_node, node);
    return index < parent->child_count ? &parent->children[index].node : NULL;
}
