/*
 * The reference model: a naive implementation of the analysis. It processes one sample at a time by
 * linear search, identifies symbols by strings, and shares no logic with analysis/.
 */
#ifndef STZ_TESTS_SUPPORT_MODEL_H
#define STZ_TESTS_SUPPORT_MODEL_H

#include "tests/support/keyed_sums.h"
#include "tests/support/random_capture.h"

enum { MODEL_INLINE_DEPTH = 3, MAX_MODEL_NODES = 64 };

/* A random capture and a query of it. Returned strings and vectors belong to `pool`. */
struct model {
    struct stz_pool pool;
    const struct random_capture *capture;
    struct stz_query query;
};

/* Frees everything that was computed from `model`. */
void model_deinit(struct model *model);

#define MODEL_FORMAT(model, ...) stz_pool_format_string(&(model)->pool, __VA_ARGS__)

/* ---- Addresses: model_frames.c ---- */

struct model_function {
    const char *name, *file;
    struct stz_position position;
    bool visible, hidden;
};

struct model_frame {
    uint64_t address, offset; /* lookup address; its offset in the code or anonymous range */
    bool is_return, is_known, is_anonymous;
    stz_id code, module;
    uint64_t module_offset;
    const char *code_name; /* with the code's id, since names may repeat */
    struct model_function functions[MODEL_INLINE_DEPTH]; /* outermost first */
    size_t function_count;
};

/* A sample's frames, leaf first, after caller recovery. */
struct model_stack {
    const struct stz_sample *sample;
    struct model_frame frames[MAX_RANDOM_DEPTH + 1];
    size_t depth;
    const char *exit_tag;  /* name of its VM tag, if that is an exit or entry tag */
    const char *exit_node; /* exit_tag if the sample has an exit frame; may be hidden */
    int64_t weight;
};

/* Symbolizes `sample`. Leaves the weight 0. */
struct model_stack model_resolve_stack(struct model *model, const struct stz_sample *sample);
/* Returns whether `matcher` is set and accepts a symbol called `name`. */
bool model_matches(struct stz_matcher matcher, const char *name);

/* ---- Selection: model_selection.c ---- */

/* Returns the name row for the field `kind` of `context`, or NULL. */
const struct stz_name *model_find_name(const struct random_capture *capture,
                                       const struct stz_context *context, enum stz_name_kind kind);
/* Returns the value of the field `kind` of `context`. */
uint64_t model_get_field(const struct stz_context *context, enum stz_name_kind kind);
/* Returns that field as a report displays it; `zero_name` if it is 0 and has no name. */
const char *model_format_field(struct model *model, const struct stz_context *context,
                               enum stz_name_kind kind, const char *zero_name);
/* Returns label `id` as "key=value". */
const char *model_format_label(struct model *model, stz_id id);

/* Stores the time origin of `capture` in `*origin`. Returns false if no sample has a time. */
bool model_get_time_origin(const struct random_capture *capture, int64_t *origin);
/* Returns whether the absolute `time` is in the query's window. */
bool model_is_in_window(const struct model *model, int64_t time);
/* Returns whether `sample` is a tracked allocation that is not freed by the end of the window. */
bool model_is_live(const struct model *model, const struct stz_sample *sample);
/*
 * Stores in `*amount` the weight of `sample` for the type `value`, or for the query's if NULL.
 * Returns false if the sample does not have that value.
 */
bool model_compute_weight(const struct model *model, const struct stz_sample *sample,
                          const char *value, int64_t *amount);

typedef STZ_VECTOR(struct model_stack) model_stacks;

/* Returns the selected samples. With `any_value`, a missing default value excludes none. */
model_stacks model_select_samples(struct model *model, bool any_value);

/* ---- Node sequences: model_nodes.c ---- */

struct model_node {
    const char *name;
    bool is_marker, is_frame, is_inlined;
    bool is_executing; /* it would get the VM's exclusive tick */
};

struct model_nodes {
    struct model_node nodes[MAX_MODEL_NODES];
    size_t length;
};

/* Returns the nodes of `stack` in dimension `by`, root first, without tags. With `transitions`,
 * every frame has its markers, even where they repeat. */
struct model_nodes model_get_stack_nodes(struct model *model, const struct model_stack *stack,
                                         enum stz_dimension by, bool transitions);
/* Returns the tag nodes of `context` in the given `order`. */
struct model_nodes model_get_tag_nodes(struct model *model, const struct stz_context *context,
                                       enum stz_tag_order order);
/* Returns the model's name for the library's `symbol` in dimension `by`. */
const char *model_get_symbol_name(struct model *model, const struct stz_catalog *catalog,
                                  const struct stz_symbol *symbol, enum stz_dimension by);

/* ---- Comparisons: compare_*.c ---- */

/* The library's profile of the model's query, and the samples that the model selects. */
struct comparison {
    struct model *model;
    struct stz_profile *profile;
    const struct stz_catalog *catalog;
    model_stacks selection;
};

/* Each function compares one report with the model, and aborts on a difference. */
void compare_totals(const model_stacks *selection, const struct stz_totals *totals);
void compare_rows(const struct comparison *comparison, const struct stz_table *table,
                  struct stz_table_options options, const struct stz_matcher *row_filter);
void compare_table(const struct comparison *comparison, struct stz_table_options options);
void compare_groupings(const struct comparison *comparison);
void compare_calls(const struct comparison *comparison, struct stz_matcher matcher);
void compare_timeline(const struct comparison *comparison, size_t bucket_count);
void compare_trie(const struct comparison *comparison, struct stz_trie_options options);
void compare_stacks(const struct comparison *comparison, struct stz_stacks_options options);
void compare_visit(const struct comparison *comparison);

/* ---- Property checks: random_query.c ---- */

/* Generates a query of `capture`, and compares every kind of report from `reader`. */
void check_random_query(const struct random_capture *capture, struct stz_reader *reader,
                        struct rng *rng);
/* Generates a capture, checks its round trip, and checks `query_count` random queries. */
void check_random_capture(struct rng *rng, size_t query_count);

#endif
