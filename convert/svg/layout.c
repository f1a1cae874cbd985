/*
 * A box's width is a sum of absolute weights, over both sides in a differential graph. So children
 * always fit in their parent, whatever the signs of the weights and of the changes.
 */
#include "convert/svg/layout.h"

#include <math.h>

void stz_flame_layout_deinit(struct stz_flame_layout *layout)
{
    stz_diff_trie_destroy(layout->diff_trie);
    stz_diff_destroy(layout->diff);
    stz_trie_destroy(layout->trie);
    stz_pool_deinit(&layout->pool);
}

/* `node` is NULL on the side of a diff that does not have it. */
static double scale_absolute_weight(const struct stz_node *node, double factor)
{
    return node ? (double)stz_node_get_absolute_weight(node) * factor : 0;
}

static double compute_size(const struct stz_flame_layout *layout, const struct stz_flame_box *box)
{
    if (!box->diff_node)
        return scale_absolute_weight(box->node, 1);
    return scale_absolute_weight(box->diff_node->before, layout->base_factor) +
           scale_absolute_weight(box->diff_node->after, layout->profile_factor);
}

double stz_flame_layout_compute_signed_fraction(const struct stz_flame_layout *layout,
                                                const struct stz_flame_box *box)
{
    if (!box->diff_node)
        return (double)box->node->weight / fmax(compute_size(layout, box), 1);
    const struct stz_node *before = box->diff_node->before, *after = box->diff_node->after;
    double change = (after ? (double)after->weight * layout->profile_factor : 0) -
                    (before ? (double)before->weight * layout->base_factor : 0);
    double size = fmax(scale_absolute_weight(before, layout->base_factor),
                       scale_absolute_weight(after, layout->profile_factor));
    return size > 0 ? fmax(fmin(change / size, 1), -1) : 0;
}

/* Returns the factor that converts a weight of `profile` to what `diff` compares. */
static double compute_factor(const struct stz_diff *diff, const struct stz_profile *profile)
{
    if (diff->comparison == STZ_COMPARISON_SHARES)
        return 1 / fmax((double)stz_profile_get_absolute_weight(profile), 1);
    return 1 / pow(10, stz_profile_value(profile)->decimals);
}

static struct stz_error *create_root(struct stz_flame_layout *layout,
                                     const struct stz_export_options *options,
                                     struct stz_flame_box *root)
{
    if (!layout->base) {
        STZ_TRY(stz_trie_create(layout->profile, options->trie_options, &layout->trie));
        root->node = stz_trie_root(layout->trie);
        root->symbol = root->node->symbol;
        return NULL;
    }
    STZ_TRY(stz_diff_create(layout->base, layout->profile, options->diff_options, &layout->diff));
    STZ_TRY(
        stz_diff_trie_create_from_diff(layout->diff, options->trie_options, &layout->diff_trie));
    layout->base_factor = compute_factor(layout->diff, layout->base) * layout->diff->before_scale;
    layout->profile_factor = compute_factor(layout->diff, layout->profile);
    root->diff_node = stz_diff_trie_root(layout->diff_trie);
    root->symbol = root->diff_node->symbol;
    return NULL;
}

static struct stz_error *append_children(struct stz_flame_layout *layout,
                                         struct stz_flame_box parent, double min_width)
{
    size_t count;
    STZ_TRY(parent.diff_node
                ? stz_diff_trie_count_children(layout->diff_trie, parent.diff_node, &count)
                : stz_trie_count_children(layout->trie, parent.node, &count));
    double root_size = compute_size(layout, layout->boxes.items), x = parent.x;
    for (size_t i = 0; i < count && root_size > 0; i++) {
        struct stz_flame_box child = {.depth = parent.depth + 1, .x = x};
        if (parent.diff_node) {
            child.diff_node = stz_diff_node_child(parent.diff_node, i);
            child.symbol = child.diff_node->symbol;
        } else {
            child.node = stz_node_child(parent.node, i);
            child.symbol = child.node->symbol;
        }
        child.width = compute_size(layout, &child) / root_size;
        if (child.width < min_width)
            continue;
        STZ_TRY(STZ_PUSH(&layout->pool, &layout->boxes, child));
        x += child.width;
    }
    return NULL;
}

struct stz_error *stz_flame_layout_init(struct stz_flame_layout *layout,
                                        struct stz_profile *profile,
                                        const struct stz_export_options *options, double min_width)
{
    layout->profile = profile;
    layout->base = options->base;
    struct stz_flame_box root = {.width = 1};
    STZ_TRY(create_root(layout, options, &root));
    STZ_TRY(STZ_PUSH(&layout->pool, &layout->boxes, root));
    for (size_t i = 0; i < layout->boxes.count; i++)
        STZ_TRY(append_children(layout, layout->boxes.items[i], min_width));
    return NULL;
}
