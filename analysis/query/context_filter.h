/*
 * The filters of a query that depend only on a sample's context: the kind of sample, and one list
 * of strings for each context field. They are evaluated once for each context of a block.
 */
#ifndef STZ_ANALYSIS_QUERY_CONTEXT_FILTER_H
#define STZ_ANALYSIS_QUERY_CONTEXT_FILTER_H

#include "analysis/query/context_fields.h"
#include "util/pool.h"

/* Returns the strings that `query` accepts for `field`. An empty list accepts every context. */
struct stz_choice stz_query_get_field_filter(const struct stz_query *query,
                                             enum stz_context_field_id field);

/* Replaces the string lists of `query` with deep copies in `pool`. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_query_copy_field_filters(struct stz_pool *pool,
                                                            struct stz_query *query);

/* Returns whether `context`, whose names are in `reader`, satisfies the filters of `query`. */
bool stz_query_matches_context(const struct stz_reader *reader, const struct stz_query *query,
                               const struct stz_context *context);

/* Returns whether the filter string `filter` is `number` in decimal, without leading zeros. */
bool stz_filter_matches_number(const char *filter, uint64_t number);

/*
 * Returns whether the filter string `filter` for `field` matches a name, pid or label in `catalog`.
 * If not, it may still match a number that occurs only in the samples.
 */
bool stz_filter_matches_catalog(const char *filter, enum stz_context_field_id field,
                                const struct stz_catalog *catalog);

#endif
