/* What every stage of the block pipeline is given: the scan's constant input, and a workspace. */
#ifndef STZ_ANALYSIS_SCAN_SCAN_INPUT_H
#define STZ_ANALYSIS_SCAN_SCAN_INPUT_H

#include "analysis/query/context_fields.h"
#include "analysis/query/live_allocations.h"
#include "analysis/query/value_types.h"
#include "analysis/symbols/address_map.h"
#include "util/scratch.h"

#include <sampletrie/trie.h>

#include <assert.h>

/* What a report reads from each block. */
enum stz_scan_output {
    STZ_SCAN_STACKS,  /* the selected samples, their weights, and their stacks as displayed */
    STZ_SCAN_SAMPLES, /* the selected samples and their weights */
    STZ_SCAN_RECORDS, /* the selected samples with every field as written, and weights of 0 */
};

/* What a report requires of a scan. Zero is the default in every field. */
struct stz_scan_options {
    enum stz_scan_output output;
    bool needs_times;      /* the report reads the times of samples */
    bool needs_all_values; /* it reads the columns of values other than the profile's */
    /* Select samples that do not have the profile's value, unless the query named that value. */
    bool keep_samples_without_value;
    /* Remove the samples whose weight is 0. They still count in the totals. */
    bool drop_zero_weight;

    /* The remaining fields apply to STZ_SCAN_STACKS. */
    bool distinct_addresses; /* addresses with the same code and position get separate locations */
    /* No leaf or parent, except the root, is a node whose symbol sequence is empty. */
    bool collapse_empty_frames;
    enum stz_tag_order tag_order;
    bool tags_at_leaf; /* put tags at the leaf end, from which a bottom-up trie reads stacks */
};

/* The parts of a profile that the stages read. It is shared by all threads, and never changes. */
struct stz_scan_input {
    const struct stz_reader *reader;
    const struct stz_catalog *catalog;
    const struct stz_query *query;
    struct stz_time_interval window; /* on the catalog's clock */
    const struct stz_value_table *value_table;
    const struct stz_live_set *live_set;
    const struct stz_address_map *address_map;

    struct stz_scan_options options;
    /* The field that replaces each stack, or STZ_CONTEXT_FIELD_COUNT in a stack dimension. */
    enum stz_context_field_id grouping_field;
    bool requires_value;         /* exclude the samples that do not have the profile's value */
    bool has_stack_filters;      /* the query has `focus` or `ignore` */
    bool needs_stored_stacks;    /* the report or a stack filter reads the recorded frames */
    uint64_t total_sample_count; /* in all blocks of the scan, selected or not */
};

/* The memory of one thread of a scan. */
struct stz_scan_workspace {
    struct stz_pool *pool;       /* is freed when the scan ends; reuse allocations across blocks */
    struct stz_scratch *scratch; /* the chunk decoder's; it grows in `pool` */
};

/* Acquires the scratch buffer of `workspace`, and points `pointer` at `count` items in it. */
#define STZ_WORKSPACE_ACQUIRE_ARRAY(workspace, pointer, count)                                     \
    STZ_SCRATCH_ACQUIRE_ARRAY((workspace)->pool, (workspace)->scratch, pointer, count)

/* Returns whether the scan of `input` groups samples by a context field and ignores stacks. */
static inline bool stz_scan_input_is_grouping(const struct stz_scan_input *input)
{
    return input->grouping_field != STZ_CONTEXT_FIELD_COUNT;
}

/* Returns the context of the sample at `sample_index` of `block`. */
static inline const struct stz_context *stz_scan_get_sample_context(const struct stz_block *block,
                                                                    size_t sample_index)
{
    return &stz_block_get_sample_context(block, sample_index)->context;
}

/* Returns the time of the sample at `sample_index` of `block`, whose times must be decoded. */
static inline int64_t stz_scan_get_sample_time(const struct stz_block *block, size_t sample_index)
{
    assert(!block->has_unread_times);
    return (int64_t)stz_block_get_column_value(block, STZ_COLUMN_TIME, sample_index);
}

#endif
