/* Validates context filters against the catalog, or else against a table of all samples. */
#include "analysis/filter_validation.h"

#include "analysis/profile_internal.h"
#include "analysis/query/context_filter.h"

enum { MAX_LISTED_NAMES = 30 };

/* Returns the error for `filter`, which lists the rows of `table` as the available values. */
static struct stz_error *create_not_found_error(const struct stz_table *table,
                                                enum stz_context_field_id field, const char *filter)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const char *list = "";
    size_t name_count = 0;
    for (size_t i = 0; list && i < table->count; i++) {
        const struct stz_symbol *symbol = table->rows[i].symbol;
        if (symbol->index != STZ_BUILTIN_NONE && name_count++ < MAX_LISTED_NAMES)
            list = stz_pool_format_string(&pool, "%s%s%s", list, *list ? ", " : "", symbol->name);
    }
    if (list && name_count > MAX_LISTED_NAMES)
        list =
            stz_pool_format_string(&pool, "%s and %zu more", list, name_count - MAX_LISTED_NAMES);
    STZ_TRY(stz_check_allocation(list));
    return stz_error_create(STZ_ERROR_NOT_FOUND, "there is no %s \"%s\"; the samples have%s%s",
                            stz_context_field_table[field].noun, filter,
                            name_count ? ": " : " none", list);
}

/* A number without a name is not in the catalog, so this groups all samples by `field`. */
static struct stz_error *validate_against_samples(struct stz_reader *reader, uint32_t thread_count,
                                                  enum stz_context_field_id field,
                                                  const char *filter)
{
    const struct stz_context_field_info *info = &stz_context_field_table[field];
    STZ_AUTO(stz_profile) *unfiltered_profile = NULL;
    STZ_AUTO(stz_table) *table = NULL;
    struct stz_query query = {
        .size = sizeof query, .value = "samples", .thread_count = thread_count};
    struct stz_table_options options = {.size = sizeof options, .by = info->dimension};
    STZ_TRY(stz_profile_create(reader, &query, &unfiltered_profile));
    stz_value_table_select_record_count(&unfiltered_profile->value_table);
    STZ_TRY(stz_table_create(unfiltered_profile, &options, &table));
    for (size_t i = 0; !info->is_label_set && i < table->count; i++) {
        const struct stz_symbol *symbol = table->rows[i].symbol;
        if (stz_filter_matches_number(filter, symbol->number) ||
            (symbol->index != STZ_BUILTIN_NONE && strcmp(filter, symbol->name) == 0))
            return NULL;
    }
    return create_not_found_error(table, field, filter);
}

struct stz_error *stz_query_validate_field_filters(struct stz_reader *reader,
                                                   const struct stz_query *query)
{
    for (enum stz_context_field_id field = 0; field < STZ_CONTEXT_FIELD_COUNT; field++) {
        struct stz_choice filters = stz_query_get_field_filter(query, field);
        for (size_t i = 0; i < filters.count; i++)
            if (!stz_filter_matches_catalog(filters.values[i], field, stz_reader_catalog(reader)))
                STZ_TRY(validate_against_samples(reader, query->thread_count, field,
                                                 filters.values[i]));
    }
    return NULL;
}
