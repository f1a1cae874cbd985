/* Positions the nodes of a trie or a diff trie as the boxes of a flame graph. */
#ifndef STZ_CONVERT_SVG_LAYOUT_H
#define STZ_CONVERT_SVG_LAYOUT_H

#include "convert/exporter.h"

struct stz_flame_box {
    const struct stz_symbol *symbol;
    const struct stz_node *node;           /* NULL in a differential graph */
    const struct stz_diff_node *diff_node; /* NULL in any other */
    uint32_t depth;                        /* 0 for the root */
    double x, width;                       /* as fractions of the root's width */
};

struct stz_flame_layout {
    struct stz_pool pool;
    struct stz_profile *profile, *base; /* `base` may be NULL */
    struct stz_trie *trie;              /* without `base` */
    struct stz_diff *diff;              /* with `base` */
    struct stz_diff_trie *diff_trie;    /* with `base` */
    /* Convert each side's weights to a common scale. */
    double base_factor, profile_factor;
    STZ_VECTOR(struct stz_flame_box) boxes; /* in breadth-first order, so the last is deepest */
};

/*
 * Initializes the zeroed `layout` with the boxes of `profile` whose width is at least `min_width`.
 * Uses the base and the trie and diff options of `options`. Fails like stz_trie_create and
 * stz_diff_create. The caller deinitializes `layout`, even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_flame_layout_init(struct stz_flame_layout *layout,
                                                     struct stz_profile *profile,
                                                     const struct stz_export_options *options,
                                                     double min_width);

/* Frees the memory and the reports of `layout`. */
void stz_flame_layout_deinit(struct stz_flame_layout *layout);

/*
 * Returns the net weight of `box`, or its change in a differential `layout`, as a fraction from -1
 * to 1 of its absolute weight, or of that of its larger side.
 */
double stz_flame_layout_compute_signed_fraction(const struct stz_flame_layout *layout,
                                                const struct stz_flame_box *box);

#endif
