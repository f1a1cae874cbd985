/* Flattens the reports to tables. Every row ends with the value's name and unit. */
#include "tools/report/csv_reports.h"

#include "tools/report/comparison.h"
#include "tools/report/json_reports.h"

#define SYMBOL_COLUMNS "name,kind,file,line,guessed"
#define DELTA_COLUMNS(weight)                                                                      \
    weight "_old," weight "_new," weight "_percent," weight "_points," weight "_significant"

static void write_header(struct stz_csv *csv, const char *columns)
{
    stz_csv_write_literal(csv, columns);
    stz_csv_write_literal(csv, "value,unit");
    stz_csv_end_row(csv);
}

static void end_row(struct stz_csv *csv, const struct stz_profile *profile)
{
    stz_csv_write_text(csv, stz_profile_value(profile)->name);
    stz_csv_write_text(csv, stz_profile_value(profile)->unit);
    stz_csv_end_row(csv);
}

static void write_weight(struct stz_csv *csv, const struct stz_profile *profile, int64_t weight)
{
    stz_csv_write_amount(csv, weight, stz_profile_value(profile)->decimals);
}

/* Writes `number`, or an empty cell for 0. */
static void write_optional_number(struct stz_csv *csv, uint64_t number)
{
    if (number)
        stz_csv_write_amount(csv, (int64_t)number, 0);
    else
        stz_csv_write_literal(csv, "");
}

/* Writes the SYMBOL_COLUMNS, which are empty if `symbol` is NULL. */
static void write_symbol(struct stz_csv *csv, const struct stz_symbol *symbol)
{
    stz_csv_write_text(csv, symbol ? symbol->name : "");
    stz_csv_write_literal(csv, symbol ? stz_symbol_get_kind_name(symbol) : "");
    stz_csv_write_text(csv, symbol ? symbol->file : "");
    write_optional_number(csv, symbol ? symbol->line : 0);
    stz_csv_write_bool(csv, symbol && symbol->guessed);
}

struct stz_error *stz_csv_write_top_report(struct stz_csv *csv, struct stz_profile *profile,
                                           const struct stz_option_values *values)
{
    STZ_SCOPED(stz_sorted_table) sorted = {0};
    STZ_TRY(stz_sorted_table_init(&sorted, profile, values));
    size_t count =
        stz_count_apply_limit(sorted.table->count, stz_option_values_get_pruning(values).limit);
    write_header(csv, SYMBOL_COLUMNS ",inlined,self,total");
    for (size_t i = 0; i < count; i++) {
        write_symbol(csv, sorted.rows[i].symbol);
        stz_csv_write_bool(csv, sorted.rows[i].inlined);
        write_weight(csv, profile, sorted.rows[i].self);
        write_weight(csv, profile, sorted.rows[i].total);
        end_row(csv, profile);
    }
    return NULL;
}

struct stz_error *stz_csv_write_tree_report(struct stz_csv *csv, struct stz_profile *profile,
                                            const struct stz_option_values *values)
{
    struct stz_trie_options options = stz_option_values_get_trie_options(values);
    options.chain_totals = options.bottom_up;
    STZ_SCOPED(stz_trie_adapter) adapter = {0};
    STZ_TRY(stz_trie_adapter_init(&adapter, profile, NULL, &options));
    STZ_SCOPED(stz_pruned_tree) tree = {0};
    STZ_TRY(stz_pruned_tree_init(&tree, &adapter, stz_trie_adapter_get_root(&adapter),
                                 stz_option_values_get_pruning(values)));
    STZ_SCOPED(stz_pool) pool = {0};
    stz_u64_vector ancestor_ids = {0}; /* by depth */
    write_header(csv, "id,parent,depth," SYMBOL_COLUMNS ",inlined,self,total");
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const struct stz_node *node = tree.nodes.items[i].node;
        ancestor_ids.count = node->depth;
        write_optional_number(csv, i + 1);
        write_optional_number(csv, ancestor_ids.count ? STZ_LAST(&ancestor_ids) : 0);
        STZ_TRY(STZ_PUSH(&pool, &ancestor_ids, i + 1));
        stz_csv_write_amount(csv, node->depth, 0);
        write_symbol(csv, node->symbol);
        stz_csv_write_bool(csv, node->inlined);
        write_weight(csv, profile, node->self);
        write_weight(csv, profile, node->total);
        end_row(csv, profile);
    }
    return NULL;
}

static void write_call(struct stz_csv *csv, const struct stz_profile *profile,
                       const struct stz_row *function, const char *relation,
                       struct stz_call_edge edge)
{
    stz_csv_write_text(csv, function->symbol->name);
    stz_csv_write_literal(csv, relation);
    write_symbol(csv, edge.symbol);
    stz_csv_write_bool(csv, edge.inlined);
    write_weight(csv, profile, edge.weight);
    end_row(csv, profile);
}

void stz_csv_write_callers_report(struct stz_csv *csv, const struct stz_profile *profile,
                                  const struct stz_callers_callees *report, size_t function_count)
{
    write_header(csv, "function,relation," SYMBOL_COLUMNS ",inlined,weight");
    for (size_t i = 0; i < function_count; i++) {
        const struct stz_function_calls *calls = &report->functions.items[i];
        const struct stz_row *function = calls->function;
        write_call(csv, profile, function, "self",
                   (struct stz_call_edge){function->symbol, function->self, function->inlined});
        write_call(csv, profile, function, "total",
                   (struct stz_call_edge){function->symbol, function->total, function->inlined});
        STZ_EACH (edge, &calls->edges[STZ_CALLERS])
            write_call(csv, profile, function, "caller", *edge);
        STZ_EACH (edge, &calls->edges[STZ_CALLEES])
            write_call(csv, profile, function, "callee", *edge);
    }
}

struct stz_error *stz_csv_write_source_report(struct stz_csv *csv,
                                              const struct stz_profile *profile,
                                              struct stz_annotated_source *source,
                                              size_t function_count)
{
    write_header(csv, "function,file,line,self,total,text");
    for (size_t i = 0; i < function_count; i++) {
        const struct stz_row *function = &source->functions.items[i];
        struct stz_line_rows lines = stz_annotated_source_get_lines(source, function);
        STZ_EACH (row, &lines) {
            struct stz_source_file file;
            STZ_TRY(stz_source_cache_find_file(&source->files, row->symbol->file, &file));
            const char *text = stz_source_file_get_line(&file, row->symbol->line);
            stz_csv_write_text(csv, function->symbol->name);
            stz_csv_write_text(csv, row->symbol->file);
            write_optional_number(csv, row->symbol->line);
            write_weight(csv, profile, row->self);
            write_weight(csv, profile, row->total);
            stz_csv_write_text(csv, text ? text + strspn(text, " \t") : "");
            end_row(csv, profile);
        }
    }
    return NULL;
}

void stz_csv_write_timeline_report(struct stz_csv *csv, const struct stz_profile *profile,
                                   const struct stz_time_buckets *timeline)
{
    write_header(csv, "start_ns,step_ns,total," SYMBOL_COLUMNS ",self");
    STZ_EACH (bucket, &timeline->buckets) {
        stz_csv_write_amount(csv, bucket->start_ns, 0);
        stz_csv_write_amount(csv, timeline->step_ns, 0);
        write_weight(csv, profile, bucket->weight);
        write_symbol(csv, bucket->top_row.symbol);
        write_weight(csv, profile, bucket->top_row.self);
        end_row(csv, profile);
    }
}

/* `profiles` has the old and the new one. */
static void write_delta(struct stz_csv *csv, const struct stz_profile *const profiles[2],
                        const struct stz_diff *diff, const struct stz_shift *shift,
                        struct stz_delta delta)
{
    if (stz_diff_has_integer_weights(diff)) {
        write_weight(csv, profiles[0], shift->before);
        write_weight(csv, profiles[1], shift->after);
    } else {
        stz_csv_write_double(csv, delta.before);
        stz_csv_write_double(csv, delta.after);
    }
    if (diff->comparison == STZ_COMPARISON_ABSOLUTE)
        stz_csv_write_double(csv, delta.percent);
    else
        stz_csv_write_literal(csv, "");
    stz_csv_write_double(csv, shift->points);
    stz_csv_write_bool(csv, shift->significant);
}

void stz_csv_write_diff_report(struct stz_csv *csv, const struct stz_profile *old_profile,
                               const struct stz_profile *new_profile, const struct stz_diff *diff,
                               size_t row_count)
{
    const struct stz_profile *const profiles[] = {old_profile, new_profile};
    write_header(csv,
                 SYMBOL_COLUMNS "," DELTA_COLUMNS("self") "," DELTA_COLUMNS("total") ",comparable");
    for (size_t i = 0; i < row_count; i++) {
        write_symbol(csv, diff->changes[i].symbol);
        write_delta(csv, profiles, diff, &diff->changes[i].self, diff->deltas[i].self);
        write_delta(csv, profiles, diff, &diff->changes[i].total, diff->deltas[i].total);
        stz_csv_write_bool(csv, diff->changes[i].comparable);
        end_row(csv, new_profile);
    }
}
