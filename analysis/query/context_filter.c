/* Compares the filter strings of a query with the numbers, names and labels of contexts. */
#include "analysis/query/context_filter.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct stz_choice stz_query_get_field_filter(const struct stz_query *query,
                                             enum stz_context_field_id field)
{
    const void *member = (const char *)query + stz_context_field_table[field].filter_offset;
    return *(const struct stz_choice *)member;
}

struct stz_error *stz_query_copy_field_filters(struct stz_pool *pool, struct stz_query *query)
{
    for (size_t field = 0; field < STZ_CONTEXT_FIELD_COUNT; field++) {
        struct stz_choice *filters =
            (void *)((char *)query + stz_context_field_table[field].filter_offset);
        const char **copies;
        STZ_TRY(STZ_NEW(pool, copies, filters->count));
        for (size_t i = 0; i < filters->count; i++) {
            copies[i] = stz_pool_duplicate_string(pool, filters->values[i]);
            STZ_TRY(stz_check_allocation(copies[i]));
        }
        filters->values = copies;
    }
    return NULL;
}

bool stz_filter_matches_number(const char *filter, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    return *filter >= '0' && *filter <= '9' &&
           snprintf(digits, sizeof digits, "%" PRIu64, number) > 0 && strcmp(filter, digits) == 0;
}

/* Accepts "12", "worker", or "worker (12)" as reports display it. `name` may be NULL. */
static bool matches_name_or_number(const char *filter, const char *name, uint64_t number)
{
    if (stz_filter_matches_number(filter, number) || (name && strcmp(filter, name) == 0))
        return true;
    size_t name_length = name ? strlen(name) : 0;
    char suffix[sizeof " (18446744073709551615)"];
    return name_length && strncmp(filter, name, name_length) == 0 &&
           snprintf(suffix, sizeof suffix, " (%" PRIu64 ")", number) > 0 &&
           strcmp(filter + name_length, suffix) == 0;
}

/* Accepts "thread 12", which is how reports display a number that has no name. */
static bool matches_default_name(const char *filter, enum stz_context_field_id field,
                                 uint64_t number)
{
    const char *noun = stz_context_field_table[field].noun;
    size_t noun_length = strlen(noun);
    return strncmp(filter, noun, noun_length) == 0 && filter[noun_length] == ' ' &&
           stz_filter_matches_number(filter + noun_length + 1, number);
}

/* Accepts "KEY=TEXT", or "KEY=NUMBER" for a label without text. */
static bool matches_label(const char *filter, const struct stz_label *label)
{
    size_t key_length = strlen(label->key);
    if (strncmp(filter, label->key, key_length) != 0 || filter[key_length] != '=')
        return false;
    const char *value = filter + key_length + 1;
    if (*label->text)
        return strcmp(value, label->text) == 0;
    if (label->number < 0)
        return *value == '-' && stz_filter_matches_number(value + 1, -(uint64_t)label->number);
    return stz_filter_matches_number(value, (uint64_t)label->number);
}

/* Filters with the same key are alternatives, and every key must match a label of the set. */
static bool matches_label_set(const struct stz_catalog *catalog, struct stz_choice filters,
                              stz_id first_label)
{
    for (size_t i = 0; i < filters.count; i++) {
        size_t prefix_length = strcspn(filters.values[i], "=") + 1;
        bool has_match = false;
        for (size_t j = 0; !has_match && j < filters.count; j++) {
            if (strncmp(filters.values[i], filters.values[j], prefix_length) != 0)
                continue;
            for (stz_id id = first_label; !has_match && id; id = catalog->labels.rows[id].next)
                has_match = matches_label(filters.values[j], &catalog->labels.rows[id]);
        }
        if (!has_match)
            return false;
    }
    return true;
}

static bool matches_field(const struct stz_reader *reader, struct stz_choice filters,
                          enum stz_context_field_id field, const struct stz_context *context)
{
    uint64_t number = stz_context_get_field_number(context, field);
    if (stz_context_field_table[field].is_label_set)
        return matches_label_set(stz_reader_catalog(reader), filters, (stz_id)number);
    const struct stz_name *name = stz_context_find_field_name(reader, context, field);
    bool is_unnamed = !name || !*name->text;
    for (size_t i = 0; i < filters.count; i++)
        if (matches_name_or_number(filters.values[i], name ? name->text : NULL, number) ||
            (is_unnamed && matches_default_name(filters.values[i], field, number)))
            return true;
    return false;
}

bool stz_query_matches_context(const struct stz_reader *reader, const struct stz_query *query,
                               const struct stz_context *context)
{
    bool needs_allocation =
        query->kind == STZ_ALLOCATION_SAMPLES || query->classes.count || query->live;
    if (context->flags & STZ_SAMPLE_ALLOCATION ? query->kind == STZ_CPU_SAMPLES : needs_allocation)
        return false;
    if (context->flags & STZ_SAMPLE_NO_TIME && (query->has_from || query->has_to))
        return false;
    for (enum stz_context_field_id field = 0; field < STZ_CONTEXT_FIELD_COUNT; field++) {
        struct stz_choice filters = stz_query_get_field_filter(query, field);
        if (filters.count && !matches_field(reader, filters, field, context))
            return false;
    }
    return true;
}

bool stz_filter_matches_catalog(const char *filter, enum stz_context_field_id field,
                                const struct stz_catalog *catalog)
{
    if (stz_context_field_table[field].is_label_set) {
        for (stz_id id = 1; id <= catalog->labels.count; id++)
            if (matches_label(filter, &catalog->labels.rows[id]))
                return true;
        return false;
    }
    bool is_process = field == STZ_CONTEXT_PROCESS;
    for (stz_id id = 1; is_process && id <= catalog->processes.count; id++)
        if (stz_filter_matches_number(filter, catalog->processes.rows[id].pid))
            return true;
    for (stz_id id = 1; id <= catalog->names.count; id++) {
        const struct stz_name *name = &catalog->names.rows[id];
        uint64_t number = is_process ? catalog->processes.rows[name->process].pid : name->number;
        if (name->kind == stz_context_field_table[field].name_kind &&
            matches_name_or_number(filter, name->text, number))
            return true;
    }
    return false;
}
