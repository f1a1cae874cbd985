/*
 * One interface over a trie and a diff trie, and one over a table and a diff, so that code which
 * displays them is written once. An adapter is differential if it was created with a base profile,
 * which is the "before" side of the diff.
 */
#ifndef STZ_TOOLS_REPORT_ADAPTERS_H
#define STZ_TOOLS_REPORT_ADAPTERS_H

#include <sampletrie/diff.h>

/* A trie node or a table row. In a differential adapter the weights are the "after" side's. */
struct stz_adapter_entry {
    const struct stz_symbol *symbol;
    const struct stz_profile *symbol_profile; /* owns `symbol`; the base if only it has the entry */
    int64_t self;
    int64_t total; /* stz_row.total or stz_node.weight */
    bool inlined;  /* always false for a row of a diff */
    /* The change in `total`, and what was compared for it. NULL unless differential. */
    const struct stz_shift *delta;
    const struct stz_delta *compared_total;
    /* The same for `self`. NULL unless it is a row of a diff. */
    const struct stz_shift *self_delta;
    const struct stz_delta *compared_self;
    bool comparable; /* see stz_change; false unless differential */
};

/*
 * Owns either a trie or a diff trie. Nodes are passed as `const void *`, and point to a stz_node or
 * to a stz_diff_node respectively. A zero-initialized adapter is empty.
 */
struct stz_trie_adapter {
    struct stz_trie *trie;           /* NULL if differential */
    struct stz_diff_trie *diff_trie; /* NULL unless differential */
    const struct stz_profile *profile, *base_profile;
};

struct stz_table_adapter;

/*
 * Initializes `adapter` with the trie of `profile`. If `comparison`, a differential table of that
 * profile, is not NULL, it is a diff trie with the same base and significance test. The profiles
 * must outlive `adapter`. If creating the trie with `options` fails, `adapter` is empty.
 */
STZ_MUST_USE struct stz_error *stz_trie_adapter_init(struct stz_trie_adapter *adapter,
                                                     struct stz_profile *profile,
                                                     const struct stz_table_adapter *comparison,
                                                     const struct stz_trie_options *options);

/* Destroys the trie of `adapter`, and leaves it empty. */
void stz_trie_adapter_deinit(struct stz_trie_adapter *adapter);

/* Returns the root node of `adapter`. */
const void *stz_trie_adapter_get_root(const struct stz_trie_adapter *adapter);

/* Builds the children of `node` if necessary, which may fail, and stores their `*count`. */
STZ_MUST_USE struct stz_error *
stz_trie_adapter_count_children(const struct stz_trie_adapter *adapter, const void *node,
                                size_t *count);

/* Returns child `index` of `node`, whose children must have been counted. Heaviest come first. */
const void *stz_trie_adapter_get_child(const struct stz_trie_adapter *adapter, const void *node,
                                       size_t index);

/* Returns the symbol and weights of `node`. Its pointers are valid as long as `adapter`. */
struct stz_adapter_entry stz_trie_adapter_get_entry(const struct stz_trie_adapter *adapter,
                                                    const void *node);

/*
 * Returns the absolute weight of `node` as a percentage of that of `ancestor`, or 100 if the
 * latter is 0. For a differential `adapter` it is the larger of the two sides' percentages.
 */
double stz_trie_adapter_compute_percent(const struct stz_trie_adapter *adapter, const void *node,
                                        const void *ancestor);

/* Owns either a table or a diff. A zero-initialized adapter is empty. */
struct stz_table_adapter {
    struct stz_table *table; /* NULL if differential */
    struct stz_diff *diff;   /* NULL unless differential */
    const struct stz_profile *profile, *base_profile;
    size_t row_count;
    int64_t total_weight, base_total_weight; /* the latter is 0 unless differential */
};

/*
 * Initializes `adapter` with the table of `profile` for the dimension `options->by`, or with the
 * diff from `base_profile` to `profile` for `options` if `base_profile` is not NULL. The profiles
 * must outlive it. On failure `adapter` is empty.
 */
STZ_MUST_USE struct stz_error *stz_table_adapter_init(struct stz_table_adapter *adapter,
                                                      struct stz_profile *profile,
                                                      struct stz_profile *base_profile,
                                                      const struct stz_diff_options *options);

/* Destroys the table of `adapter`, and leaves it empty. */
void stz_table_adapter_deinit(struct stz_table_adapter *adapter);

/* Returns row `index` of `adapter`. Its pointers are valid as long as `adapter`. */
struct stz_adapter_entry stz_table_adapter_get_entry(const struct stz_table_adapter *adapter,
                                                     size_t index);

/* Converts `row` of a table of `profile` to an entry. */
struct stz_adapter_entry stz_adapter_entry_from_row(const struct stz_profile *profile,
                                                    const struct stz_row *row);

/* Returns the absolute weight of `node` in percent of that of `ancestor`, or 0 if `node` is NULL.
 */
double stz_node_compute_percent(const struct stz_node *node, const struct stz_node *ancestor);

#endif
