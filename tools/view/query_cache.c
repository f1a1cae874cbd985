/* Each level of the cache has one entry, which is replaced when a request's key differs. */
#include "tools/view/query_cache.h"

#include "tools/report/comparison.h"

void stz_query_cache_deinit(struct stz_query_cache *cache)
{
    stz_trie_adapter_deinit(&cache->trie);
    stz_table_adapter_deinit(&cache->table);
    stz_table_adapter_deinit(&cache->function_diff);
    stz_selection_deinit(&cache->selection);
    stz_selection_deinit(&cache->base_selection);
    stz_option_values_deinit(&cache->filters);
    *cache = (struct stz_query_cache){0};
}

static bool is_filter(const struct stz_option_value *value)
{
    return stz_option_find_by_name(stz_filter_options, value->option->name) == value->option;
}

/* Returns whether the filters in `options` equal the cached ones, in the same order. */
static bool has_same_filters(const struct stz_query_cache *cache,
                             const struct stz_option_values *options)
{
    size_t filter_count = 0;
    STZ_EACH (value, &options->list) {
        if (!is_filter(value))
            continue;
        if (filter_count == cache->filters.list.count)
            return false;
        const struct stz_option_value *cached_value = &cache->filters.list.items[filter_count++];
        if (cached_value->option != value->option || strcmp(cached_value->text, value->text) != 0)
            return false;
    }
    return filter_count == cache->filters.list.count;
}

static struct stz_error *create_selections(struct stz_query_cache *cache, struct stz_reader *reader,
                                           struct stz_reader *base_reader,
                                           const struct stz_option_values *options)
{
    STZ_EACH (value, &options->list)
        if (is_filter(value))
            STZ_TRY(stz_option_values_add(&cache->filters, value->option, value->text));
    struct stz_progress_callback no_progress = {0};
    if (!base_reader)
        return stz_selection_init(&cache->selection, reader, &cache->filters, no_progress);
    STZ_TRY(
        stz_selection_init_for_comparison(&cache->selection, reader, &cache->filters, no_progress));
    STZ_TRY(
        stz_error_add_context(stz_selection_init_for_comparison(&cache->base_selection, base_reader,
                                                                &cache->filters, no_progress),
                              "in the base"));
    return stz_selections_unify_value_types(
        (struct stz_selection *[]){&cache->base_selection, &cache->selection}, 2);
}

struct stz_error *stz_query_cache_apply_filters(struct stz_query_cache *cache,
                                                struct stz_reader *reader,
                                                struct stz_reader *base_reader,
                                                const struct stz_diff_options *diff_options,
                                                const struct stz_option_values *options)
{
    if (cache->selection.profile && has_same_filters(cache, options))
        return NULL;
    stz_query_cache_deinit(cache);
    cache->diff_options = *diff_options;
    struct stz_error *error = create_selections(cache, reader, base_reader, options);
    if (error)
        stz_query_cache_deinit(cache);
    return error;
}

static struct stz_error *init_table(struct stz_query_cache *cache, uint32_t by,
                                    struct stz_table_adapter *table)
{
    struct stz_diff_options options = cache->diff_options;
    options.by = by;
    return stz_table_adapter_init(table, cache->selection.profile, cache->base_selection.profile,
                                  &options);
}

struct stz_error *stz_query_cache_ensure_function_diff(struct stz_query_cache *cache)
{
    if (!cache->base_selection.profile || cache->function_diff.diff)
        return NULL;
    return init_table(cache, STZ_BY_FUNCTION, &cache->function_diff);
}

static bool are_trie_options_equal(const struct stz_trie_options *a,
                                   const struct stz_trie_options *b)
{
    return a->by_code == b->by_code && a->bottom_up == b->bottom_up && a->tags == b->tags &&
           a->transitions == b->transitions;
}

struct stz_error *stz_query_cache_ensure_trie(struct stz_query_cache *cache,
                                              struct stz_trie_options options)
{
    if (cache->trie.profile && are_trie_options_equal(&cache->trie_options, &options))
        return NULL;
    stz_trie_adapter_deinit(&cache->trie);
    cache->trie_options = options;
    STZ_TRY(stz_query_cache_ensure_function_diff(cache));
    return stz_trie_adapter_init(&cache->trie, cache->selection.profile,
                                 cache->function_diff.diff ? &cache->function_diff : NULL,
                                 &options);
}

struct stz_error *stz_query_cache_ensure_table(struct stz_query_cache *cache, uint32_t by,
                                               const struct stz_table_adapter **table)
{
    if (cache->base_selection.profile && by == STZ_BY_FUNCTION) {
        *table = &cache->function_diff;
        return stz_query_cache_ensure_function_diff(cache);
    }
    *table = &cache->table;
    if (cache->table.profile && cache->table_dimension == by)
        return NULL;
    stz_table_adapter_deinit(&cache->table);
    cache->table_dimension = by;
    return init_table(cache, by, &cache->table);
}
