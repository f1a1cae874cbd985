/* Merges the catalog's value types, and selects the one that a query names or implies. */
#include "analysis/query/value_types.h"

#include "util/decimal.h"
#include "util/units.h"

enum { SAMPLES_INDEX = 0 };

/* The value types that measure allocations, in order of preference. */
static const char *const allocation_value_names[] = {"alloc_space", "alloc_objects", "allocations"};

struct stz_error *stz_weight_create_overflow_error(void)
{
    return stz_error_from_limit("the sum of the samples' values", INT64_MAX);
}

/* Types merge if their names are equal and their units are convertible. */
static bool can_merge_types(const struct stz_value_type *a, const struct stz_value_type *b)
{
    return strcmp(a->name, b->name) == 0 &&
           (strcmp(a->name, "samples") == 0 || strcmp(a->unit, b->unit) == 0 ||
            stz_unit_find_common(a->unit, b->unit));
}

/* Gives `type` the smaller of its own unit and `unit`, if they are convertible. */
static void refine_unit(struct stz_value_type *type, const char *unit)
{
    const char *common_unit = stz_unit_find_common(type->unit, unit);
    if (common_unit)
        type->unit = common_unit;
}

static void merge_catalog_types(struct stz_value_table *table, const struct stz_catalog *catalog)
{
    *table = (struct stz_value_table){.types = {{"samples", "count"}}, .count = 1};
    for (stz_id id = 1; id <= catalog->value_types.count; id++) {
        const struct stz_value_type *type = &catalog->value_types.rows[id];
        size_t index = 0;
        while (index < table->count && !can_merge_types(&table->types[index], type))
            index++;
        if (index == table->count)
            table->types[table->count++] = *type;
        if (strcmp(table->types[index].unit, type->unit) != 0)
            refine_unit(&table->types[index], type->unit);
        table->types[index].decimals = STZ_MAX(table->types[index].decimals, type->decimals);
        table->index_by_type_id[id] = (uint8_t)index;
    }
}

static struct stz_error *compute_scales(struct stz_value_table *table,
                                        const struct stz_catalog *catalog)
{
    for (stz_id id = 1; id <= catalog->value_types.count; id++) {
        const struct stz_value_type *type = &catalog->value_types.rows[id];
        const struct stz_value_type *merged = &table->types[table->index_by_type_id[id]];
        struct stz_decimal ratio = {stz_unit_get_ratio(type->unit, merged->unit), type->decimals};
        if (!stz_decimal_rescale(ratio, merged->decimals, &table->scale_by_type_id[id]))
            return stz_error_add_context(stz_weight_create_overflow_error(),
                                         "converting %s from %s to %s", type->name, type->unit,
                                         merged->unit);
    }
    return NULL;
}

/* Selects the first type that has `name`, if any. Returns the number of types that have it. */
static size_t select_type_by_name(struct stz_value_table *table, const char *name)
{
    size_t match_count = 0;
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->types[i].name, name) == 0 && !match_count++)
            table->selected_index = i;
    return match_count;
}

static bool is_allocation_value(const char *name)
{
    for (size_t i = 0; i < STZ_COUNT_OF(allocation_value_names); i++)
        if (strcmp(name, allocation_value_names[i]) == 0)
            return true;
    return false;
}

/* Selects the value of the kind of sample that `query` asks for, or else the producer's default. */
static void select_default_type(struct stz_value_table *table, const struct stz_catalog *catalog,
                                const struct stz_query *query)
{
    bool selects_allocations =
        query->live || query->classes.count || query->kind == STZ_ALLOCATION_SAMPLES;
    bool selects_cpu = query->kind == STZ_CPU_SAMPLES;
    for (size_t i = 0; selects_allocations && i < STZ_COUNT_OF(allocation_value_names); i++)
        if (select_type_by_name(table, allocation_value_names[i]))
            return;
    if (selects_cpu && select_type_by_name(table, "cpu"))
        return;
    for (stz_id id = 1; id <= catalog->notes.count; id++) {
        const struct stz_note *note = &catalog->notes.rows[id];
        if (note->kind == STZ_NOTE_DEFAULT_VALUE &&
            !(selects_cpu && is_allocation_value(note->text)) &&
            select_type_by_name(table, note->text))
            return;
    }
}

static struct stz_error *create_selection_error(const struct stz_value_table *table,
                                                const char *name, bool is_ambiguous)
{
    STZ_SCOPED(stz_pool) pool = {0};
    const char *list = "samples";
    for (size_t i = 1; list && i < table->count; i++)
        list = stz_pool_format_string(&pool, "%s, %s (%s)", list, table->types[i].name,
                                      table->types[i].unit);
    STZ_TRY(stz_check_allocation(list));
    return stz_error_create(
        STZ_ERROR_NOT_FOUND, "%s \"%s\"; the values are: %s",
        is_ambiguous ? "values in inconvertible units are named" : "there is no value", name, list);
}

struct stz_error *stz_value_table_init(struct stz_value_table *table,
                                       const struct stz_catalog *catalog,
                                       const struct stz_query *query)
{
    merge_catalog_types(table, catalog);
    if (!query->value)
        select_default_type(table, catalog, query);
    const char *name = query->value ? query->value : table->types[table->selected_index].name;
    size_t match_count = select_type_by_name(table, name);
    if (match_count != 1)
        return create_selection_error(table, name, match_count > 1);
    if (query->unit)
        refine_unit(&table->types[table->selected_index], query->unit);
    return compute_scales(table, catalog);
}

void stz_value_table_select_record_count(struct stz_value_table *table)
{
    table->selected_index = SAMPLES_INDEX;
    /* No column maps to "samples" any more, so every sample gets the default amount of 1. */
    memset(table->index_by_type_id, UINT8_MAX, sizeof table->index_by_type_id);
}

static int64_t compute_power_of_ten(uint32_t exponent)
{
    int64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
}

struct stz_value_reader stz_value_table_find_reader(const struct stz_value_table *table,
                                                    size_t value_index,
                                                    const struct stz_block *block,
                                                    const stz_id *value_type_ids,
                                                    const struct stz_block_context *context)
{
    uint32_t decimals = table->types[value_index].decimals;
    for (uint64_t mask = context->value_mask; mask; mask &= mask - 1) {
        int i = __builtin_ctzll(mask);
        if (table->index_by_type_id[value_type_ids[i]] == value_index)
            return (struct stz_value_reader){&block->columns[STZ_COLUMN_VALUES + i],
                                             table->scale_by_type_id[value_type_ids[i]]};
    }
    /* A sample without a "samples" value counts as one sample. */
    int64_t scale = value_index == SAMPLES_INDEX ? compute_power_of_ten(decimals) : 0;
    return (struct stz_value_reader){NULL, scale};
}
