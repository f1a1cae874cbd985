/*
 * Compares two sides, `before` and `after`, each of one or more profiles. Symbols are matched by
 * name, so the sides may come from different builds. Each difference is tested for statistical
 * significance. If some weights are negative, percentages refer to the sum of the absolute weights.
 */
#ifndef SAMPLETRIE_DIFF_H
#define SAMPLETRIE_DIFF_H

#include <sampletrie/table.h>
#include <sampletrie/trie.h>

enum stz_comparison {
    /* Compares each weight as a share of its side's total, so the amounts of work may differ. */
    STZ_COMPARISON_SHARES,
    /* Compares the weights themselves, which assumes that both sides did the same work. */
    STZ_COMPARISON_ABSOLUTE,
    /* An option only: shares for two windows of one reader or without a common scale. */
    STZ_COMPARISON_AUTOMATIC,
};

/* What the significance test compares a change with. */
enum stz_noise_model {
    STZ_NOISE_SAMPLING, /* the variance of sampling */
    STZ_NOISE_NONE,     /* the data is exact, so every change is significant */
    STZ_NOISE_RUNS,     /* the variance between runs, and at least that of sampling */
    STZ_NOISE_UNKNOWN,  /* the number of samples is unknown, so no change is significant */
};

/* A weight delta: how one weight differs between the two sides. */
struct stz_shift {
    /*
     * The weight on each side, in the value type of that side's first profile. It is rounded if it
     * is the mean of several runs, or was scaled (see stz_diff.before_scale).
     */
    int64_t before, after;
    /* Percentage points: the percentage of the total weight after, minus that before. */
    double points;
    /*
     * The compared change is too large to be noise. If both sides sample the same workload, the
     * probability that any delta in the diff is marked significant is less than 1%.
     */
    bool significant;
};

/* What was compared for one stz_shift. */
struct stz_delta {
    double before, after; /* the unrounded weights, in the value's unit regardless of decimals */
    /*
     * The compared change. For shares it is stz_shift.points. Otherwise it is `after` - `before` in
     * percent of the total before, and infinite if only that total is 0.
     */
    double percent;
};

/* A diff row: one symbol, matched between the two sides. */
struct stz_change {
    const struct stz_symbol *symbol;         /* `after` unless that is NULL, else `before` */
    const struct stz_symbol *before, *after; /* NULL if that side has no matching row */
    struct stz_shift self, total;
    /*
     * False if the symbol's absence from the other side says nothing: it is an unsymbolized address
     * in a binary that only one side has, or one side is much less symbolized than the other. Such
     * a row is never significant.
     */
    bool comparable;
};

/* What was compared for the two weights of a stz_change. */
struct stz_change_deltas {
    struct stz_delta self, total;
};

/* Properties of one side of a diff. */
struct stz_diff_side_info {
    size_t run_count;
    int64_t duration;       /* the mean of the runs, in nanoseconds; 0 if unknown */
    double sample_count;    /* the mean number of independent samples in a run; 0 if unknown */
    double unnamed_percent; /* the share of the self weight that is in unsymbolized code */
    /* The total that is 100%: the sum of the absolute weights, in the unit of stz_shift. */
    int64_t absolute_weight;
};

/* The library allocates it, and later versions may append members. */
struct stz_diff {
    /* `weight` is as in stz_shift, `samples` is a sum, and the times are those of the first run. */
    struct stz_totals before, after;
    /*
     * The smallest detectable change, in the unit of stz_delta.percent: any row that grows by this
     * much is significant, and most rows need less. If no change can be significant, it is 100 for
     * shares and otherwise infinite.
     */
    double resolution;
    /*
     * The significant rows are first. For shares: those with a significant self, those with a
     * significant total, then the others, each by descending absolute `points`. Otherwise the
     * significant rows are sorted by descending change relative to the square root of their weight,
     * so the row that contains a change most narrowly is first, and the others by change in self.
     */
    const struct stz_change *changes;
    size_t count; /* the length of `changes` and of `deltas` */

    const struct stz_change_deltas *deltas; /* in the order of `changes` */
    uint32_t comparison;                    /* stz_comparison; never STZ_COMPARISON_AUTOMATIC */
    uint32_t noise_model;                   /* stz_noise_model */
    bool has_common_scale;                  /* an absolute comparison is possible */
    /*
     * The factor that was applied to the first run before. An absolute comparison scales sample
     * counts to the sampling period of the first run after. Otherwise it is 1.
     */
    double before_scale;
    struct stz_shift total; /* the overall total */
    struct stz_delta total_delta;
    struct stz_diff_side_info before_info, after_info;
};

/* Zero is the default for every field but `size`. */
struct stz_diff_options {
    size_t size; /* sizeof(struct stz_diff_options) */
    uint32_t by; /* stz_dimension */
    /*
     * With `has_sample_weight`: the weight of one sample, in the value's unit, for records that do
     * not state their number of samples, such as folded stacks. 0 declares them exact.
     */
    double sample_weight;
    bool has_sample_weight;
    uint32_t comparison; /* stz_comparison */
};

/*
 * Compares the tables of `before` and `after`, and stores the result in `*diff`. The profiles must
 * outlive it, and may share a reader. NULL `options` compares shares by function.
 *
 * Fails with STZ_ERROR_NOT_FOUND unless the profiles have the same value type or both measure
 * nanoseconds. Fails with STZ_ERROR_ARGUMENT if `options` is invalid, requests an absolute
 * comparison without a common scale, or compares profiles of different readers by line, position or
 * address. Can also fail as profile.h describes.
 */
STZ_FALLIBLE stz_diff_create(struct stz_profile *before, struct stz_profile *after,
                             const struct stz_diff_options *options, struct stz_diff **diff);

/* One side of a diff: `count` profiles, each of one run of the same program. */
struct stz_runs {
    struct stz_profile *const *profiles;
    size_t count;
};

/*
 * Like stz_diff_create, but compares the means of the runs `before` and `after`. Neither may be
 * empty. The profiles must outlive `*diff`, and the arrays need not.
 */
STZ_FALLIBLE stz_diff_create_from_runs(struct stz_runs before, struct stz_runs after,
                                       const struct stz_diff_options *options,
                                       struct stz_diff **diff);

/*
 * Returns the factor by which the samples (with STZ_NOISE_RUNS, the runs) of both sides must be
 * multiplied to detect a true change of the size of `shift` with high probability. `shift` points
 * to `diff->total` or into `diff->changes`. Returns infinity if no number suffices.
 */
STZ_API double stz_diff_estimate_required_factor(const struct stz_diff *diff,
                                                 const struct stz_shift *shift);

/* Frees `diff`, which may be NULL. */
STZ_API void stz_diff_destroy(struct stz_diff *diff);
STZ_DEFINE_AUTO(stz_diff)

/* The union of the tries of two profiles. A node's children are built when first requested. */
struct stz_diff_trie;

/* A node of a diff trie. It is valid until the trie is destroyed. */
struct stz_diff_node {
    const struct stz_symbol *symbol;       /* that of `after` unless that is NULL */
    const struct stz_node *before, *after; /* NULL if that profile's trie has no matching node */
    struct stz_shift weight, self;         /* the deltas of stz_node.weight and stz_node.self */
    struct stz_delta weight_delta, self_delta; /* what was compared for each */
    bool comparable;                           /* as in stz_change */
};

/*
 * Creates the tries of `before` and `after` with `options` (NULL for the defaults), and stores
 * their union in `*trie`. The profiles must outlive it. Fails as stz_trie_create does, or if their
 * value types are not comparable, as stz_diff_create does. It compares shares.
 */
STZ_FALLIBLE stz_diff_trie_create(struct stz_profile *before, struct stz_profile *after,
                                  const struct stz_trie_options *options,
                                  struct stz_diff_trie **trie);
/*
 * Like stz_diff_trie_create, for the profiles of `diff`, and with its comparison and significance
 * test: a node and a row with equal weights get the same result. `diff` should be by function, and
 * need not outlive `*trie`. Fails with STZ_ERROR_ARGUMENT if a side of `diff` has several runs.
 */
STZ_FALLIBLE stz_diff_trie_create_from_diff(const struct stz_diff *diff,
                                            const struct stz_trie_options *options,
                                            struct stz_diff_trie **trie);
/* Frees `trie`, which may be NULL, and its nodes. */
STZ_API void stz_diff_trie_destroy(struct stz_diff_trie *trie);
STZ_DEFINE_AUTO(stz_diff_trie)

/* Returns the root of `trie`. */
STZ_API const struct stz_diff_node *stz_diff_trie_root(const struct stz_diff_trie *trie);
/*
 * Builds the children of `node`, a node of `trie`, unless they exist, and stores their number in
 * `*child_count`. They are in descending order of the larger of their two fractions of the absolute
 * weight. Fails only when out of memory.
 */
STZ_FALLIBLE stz_diff_trie_count_children(struct stz_diff_trie *trie,
                                          const struct stz_diff_node *node, size_t *child_count);
/*
 * Returns the child of `node` at `index`. Returns NULL if `index` is out of range, or if
 * stz_diff_trie_count_children has not built the children yet.
 */
STZ_API const struct stz_diff_node *stz_diff_node_child(const struct stz_diff_node *node,
                                                        size_t index);

#endif
