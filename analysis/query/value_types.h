/*
 * The value types that a query can select as the weight of samples, and how to read that weight
 * from a block. Catalog types that differ only in their decimals or in convertible units are merged
 * into one, which has the most decimals and the smallest unit; amounts are scaled to it.
 */
#ifndef STZ_ANALYSIS_QUERY_VALUE_TYPES_H
#define STZ_ANALYSIS_QUERY_VALUE_TYPES_H

#include "format/block.h"

#include <sampletrie/profile.h>

struct stz_value_table {
    struct stz_value_type types[STZ_MAX_VALUE_TYPES + 1]; /* the first is always "samples" */
    size_t count;
    size_t selected_index;                             /* of the type that gives the weights */
    uint8_t index_by_type_id[STZ_MAX_VALUE_TYPES + 1]; /* catalog ID -> index into `types` */
    int64_t scale_by_type_id[STZ_MAX_VALUE_TYPES + 1]; /* converts an amount to that merged type */
};

/* The samples that a scan excludes because they do not have the selected type. */
struct stz_value_exclusions {
    uint64_t sample_count;
    uint64_t type_mask; /* bit i is set if one of them has `types[i + 1]` */
};

/*
 * Fills `table` from `catalog`, and selects the type that `query` names or implies. Fails with
 * STZ_ERROR_NOT_FOUND unless exactly one type has that name, and with STZ_ERROR_LIMIT if the
 * scale of a type overflows.
 */
STZ_MUST_USE struct stz_error *stz_value_table_init(struct stz_value_table *table,
                                                    const struct stz_catalog *catalog,
                                                    const struct stz_query *query);

/* Makes `table` give every sample the same nonzero weight, even one whose "samples" value is 0. */
void stz_value_table_select_record_count(struct stz_value_table *table);

/* Reads one value type from the samples of one context of a block: weight = amount * scale. */
struct stz_value_reader {
    const stz_u64_vector *amounts; /* a column of the block; NULL if every amount is 1 */
    int64_t scale;                 /* 0 if the samples do not have the value */
};

/*
 * Returns the reader of the type at `value_index` of `table` for `context`, a context of `block`.
 * `value_type_ids` contains the catalog IDs of the block's value types. It is valid while the block
 * is loaded.
 */
struct stz_value_reader stz_value_table_find_reader(const struct stz_value_table *table,
                                                    size_t value_index,
                                                    const struct stz_block *block,
                                                    const stz_id *value_type_ids,
                                                    const struct stz_block_context *context);

/* Returns the STZ_ERROR_LIMIT for a weight, or a sum of weights, that exceeds int64_t. */
STZ_RETURNS_ERROR stz_weight_create_overflow_error(void);

/* Stores in `*weight` what `reader` gives for the sample at `sample_index`. Fails on overflow. */
static inline STZ_MUST_USE struct stz_error *
stz_value_reader_compute_weight(struct stz_value_reader reader, size_t sample_index,
                                int64_t *weight)
{
    int64_t amount = 1;
    if (reader.amounts)
        amount =
            sample_index < reader.amounts->count ? (int64_t)reader.amounts->items[sample_index] : 0;
    return __builtin_mul_overflow(amount, reader.scale, weight) ? stz_weight_create_overflow_error()
                                                                : NULL;
}

/*
 * Adds the absolute value of `weight` to `*absolute_sum`. Fails on overflow. While this sum fits in
 * int64_t, so does the sum of any subset of the weights, which then needs no check.
 */
static inline STZ_MUST_USE struct stz_error *stz_weight_add_absolute_value(int64_t *absolute_sum,
                                                                           int64_t weight)
{
    bool overflows = weight < 0 ? __builtin_sub_overflow(*absolute_sum, weight, absolute_sum)
                                : __builtin_add_overflow(*absolute_sum, weight, absolute_sum);
    return overflows ? stz_weight_create_overflow_error() : NULL;
}

#endif
