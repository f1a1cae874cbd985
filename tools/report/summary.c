/* Computes a summary with one scan for each value type and each context field in use. */
#include "tools/report/summary.h"

#include "tools/report/pruned_tree.h"

/* Creates a profile with the filters of `selection` and the value type `value_name`. */
static struct stz_error *create_profile_for_value(const struct stz_selection *selection,
                                                  const char *value_name,
                                                  struct stz_profile **profile)
{
    struct stz_query query = selection->query;
    query.value = value_name;
    return stz_profile_create(stz_profile_reader(selection->profile), &query, profile);
}

/* `used_dimensions` is the bit mask from stz_profile_groupings. */
static struct stz_error *compute_groups(struct stz_summary *summary, uint32_t used_dimensions)
{
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        enum stz_dimension by = stz_report_context_fields[i].by;
        if (!(used_dimensions & 1U << by))
            continue;
        STZ_AUTO(stz_table) *table = NULL;
        STZ_TRY(stz_profile_create_table(summary->profile, by, &table));
        if (table->count != 1 || strcmp(table->rows[0].symbol->name, "[none]") != 0)
            STZ_TRY(STZ_APPEND(&summary->pool, &summary->groups[i], table->rows, table->count));
    }
    return NULL;
}

static struct stz_error *compute_value_totals(struct stz_summary *summary,
                                              const struct stz_selection *selection)
{
    const struct stz_value_type *types;
    size_t type_count = stz_profile_values(selection->profile, &types);
    for (size_t i = 0; i < type_count; i++) {
        struct stz_value_total value = {&types[i], summary->totals};
        if (strcmp(types[i].name, stz_profile_value(summary->profile)->name) != 0) {
            STZ_AUTO(stz_profile) *profile = NULL;
            STZ_TRY(create_profile_for_value(selection, types[i].name, &profile));
            STZ_TRY(stz_profile_compute_totals(profile, &value.totals));
        }
        STZ_TRY(STZ_PUSH(&summary->pool, &summary->values, value));
    }
    return NULL;
}

static void set_status(struct stz_module_summary *module, const struct stz_naming *status)
{
    size_t prefix_length = strlen(STZ_UNVERIFIED_PREFIX);
    module->symbolization = status;
    module->reason = status->reason;
    module->is_unverified = strncmp(status->reason, STZ_UNVERIFIED_PREFIX, prefix_length) == 0;
    if (module->is_unverified)
        module->reason += prefix_length + strspn(status->reason + prefix_length, "; ");
}

static int compare_modules(const void *left, const void *right)
{
    const struct stz_module_summary *a = left, *b = right;
    if (a->unnamed_weight != b->unnamed_weight)
        return STZ_COMPARE(b->unnamed_weight, a->unnamed_weight);
    return STZ_COMPARE(a->module, b->module);
}

/* Computes `modules`, `unnamed_weight` and `ambiguous_weight`. */
static struct stz_error *compute_symbolization_totals(struct stz_summary *summary)
{
    const struct stz_catalog *catalog = stz_reader_catalog(stz_profile_reader(summary->profile));
    STZ_AUTO(stz_table) *code_table = NULL;
    STZ_TRY(stz_profile_create_table(summary->profile, STZ_BY_CODE, &code_table));
    struct stz_module_summary *modules_by_id;
    STZ_TRY(STZ_NEW(&summary->pool, modules_by_id, catalog->modules.count + 1));
    for (size_t i = 0; i < code_table->count; i++) {
        const struct stz_row *row = &code_table->rows[i];
        struct stz_module_summary *module = &modules_by_id[row->symbol->module];
        module->module = &catalog->modules.rows[row->symbol->module];
        int64_t weight = row->self < 0 ? (int64_t) - (uint64_t)row->self : row->self;
        if (row->symbol->guessed)
            summary->ambiguous_weight = stz_weight_add_wrapping(summary->ambiguous_weight, weight);
        if (row->symbol->kind == STZ_SYMBOL_UNNAMED) {
            summary->unnamed_weight = stz_weight_add_wrapping(summary->unnamed_weight, weight);
            module->unnamed_weight = stz_weight_add_wrapping(module->unnamed_weight, weight);
            module->unnamed_address_count++;
        }
    }
    for (size_t id = 1; id <= catalog->namings.count; id++)
        set_status(&modules_by_id[catalog->namings.rows[id].module], &catalog->namings.rows[id]);
    for (size_t id = 1; id <= catalog->modules.count; id++)
        if (modules_by_id[id].module)
            STZ_TRY(STZ_PUSH(&summary->pool, &summary->modules, modules_by_id[id]));
    STZ_QSORT(&summary->modules, compare_modules);
    return NULL;
}

struct stz_error *stz_summary_init(struct stz_summary *summary,
                                   const struct stz_selection *selection)
{
    *summary = (struct stz_summary){0};
    const char *value_name = selection->query.value;
    uint32_t used_dimensions;
    STZ_TRY(create_profile_for_value(selection, value_name ? value_name : "samples",
                                     &summary->profile));
    STZ_TRY(stz_profile_groupings(summary->profile, &used_dimensions, &summary->totals));
    /* "samples" covers every kind of record, unless some kind has a sample count of 0. */
    if (!value_name && (uint64_t)summary->totals.weight < summary->totals.samples) {
        stz_profile_destroy(STZ_MOVE(summary->profile));
        STZ_TRY(create_profile_for_value(selection, NULL, &summary->profile));
        STZ_TRY(stz_profile_groupings(summary->profile, &used_dimensions, &summary->totals));
    }
    STZ_TRY(compute_groups(summary, used_dimensions));
    STZ_TRY(compute_value_totals(summary, selection));
    return compute_symbolization_totals(summary);
}

void stz_summary_deinit(struct stz_summary *summary)
{
    stz_profile_destroy(summary->profile);
    stz_pool_deinit(&summary->pool);
}
