/*
 * Caches the selection for the latest filters, and the latest trie and table computed from it.
 * Zooming, sorting and searching do not change the filters, so they do not rescan the capture.
 */
#ifndef STZ_TOOLS_VIEW_QUERY_CACHE_H
#define STZ_TOOLS_VIEW_QUERY_CACHE_H

#include "tools/report/adapters.h"
#include "tools/report/selection.h"

/* A zero-initialized cache is empty. With a base selection, `trie` and `table` are differential. */
struct stz_query_cache {
    struct stz_option_values filters; /* the cache key of the selections */
    struct stz_selection selection;
    struct stz_selection base_selection; /* zero if there is no base capture */
    struct stz_diff_options diff_options;
    /* With a base, the diff by function. The trie and the totals use its significance test. */
    struct stz_table_adapter function_diff;

    struct stz_trie_options trie_options; /* the cache key of `trie` */
    struct stz_trie_adapter trie;

    uint32_t table_dimension; /* stz_dimension; the cache key of `table` */
    struct stz_table_adapter table;
};

/* Frees the contents of `cache`, and leaves it empty. */
void stz_query_cache_deinit(struct stz_query_cache *cache);

/*
 * Makes `cache` select the samples of `reader` and `base_reader` (which may be NULL) that match the
 * filters in `options`. If those differ from the cached filters, the trie and table are discarded.
 * The readers and `diff_options` must be the same in every call. If a filter is invalid, `cache` is
 * left empty.
 */
STZ_MUST_USE struct stz_error *stz_query_cache_apply_filters(
    struct stz_query_cache *cache, struct stz_reader *reader, struct stz_reader *base_reader,
    const struct stz_diff_options *diff_options, const struct stz_option_values *options);

/* Creates `cache->trie` with `options`, unless it is cached. On failure the trie is empty. */
STZ_MUST_USE struct stz_error *stz_query_cache_ensure_trie(struct stz_query_cache *cache,
                                                           struct stz_trie_options options);

/* Creates `cache->function_diff`, unless it is cached or there is no base. It may fail to scan. */
STZ_MUST_USE struct stz_error *stz_query_cache_ensure_function_diff(struct stz_query_cache *cache);

/*
 * Creates the table for the dimension `by`, unless it is cached, and stores it in `*table`. `cache`
 * owns it until the next call. Fails if creating it does.
 */
STZ_MUST_USE struct stz_error *stz_query_cache_ensure_table(struct stz_query_cache *cache,
                                                            uint32_t by,
                                                            const struct stz_table_adapter **table);

#endif
