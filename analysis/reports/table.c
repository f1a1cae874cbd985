/* The table report: the self and total weight of each symbol in one dimension. */
#include "analysis/reports/table_internal.h"

#include "analysis/aggregate/symbol_weights.h"
#include "analysis/scan/scan.h"

#include <inttypes.h>

/* The allocation behind a public stz_table. Each thread's state is a stz_symbol_weights. */
struct table_report {
    struct stz_pool pool;
    struct stz_table table;
    bool vm_ticks;
    struct stz_symbol_weights weights; /* the sums of all threads */
    struct stz_block_observer observer;
};

static struct stz_error *process_block(const void *context, const struct stz_scan_thread *thread,
                                       const struct stz_block_result *result)
{
    const struct table_report *report = context;
    return stz_symbol_weights_add_block(thread->state, thread->workspace, result, report->vm_ticks);
}

static struct stz_error *merge_block(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result)
{
    (void)thread;
    struct stz_block_observer observer = ((const struct table_report *)context)->observer;
    return observer.observe_block ? observer.observe_block(observer.context, result) : NULL;
}

static struct stz_error *merge_thread_state(void *context, const void *thread_state)
{
    struct table_report *report = context;
    return stz_symbol_weights_merge_thread(&report->pool, &report->weights, thread_state);
}

void stz_table_destroy(struct stz_table *table)
{
    if (table)
        stz_pool_deinit(&STZ_CONTAINER_OF(table, struct table_report, table)->pool);
}

struct stz_error *stz_table_create(struct stz_profile *profile,
                                   const struct stz_table_options *options,
                                   struct stz_table **table)
{
    return stz_table_create_with_observer(profile, options, (struct stz_block_observer){0}, table);
}

struct stz_error *stz_table_create_with_observer(struct stz_profile *profile,
                                                 const struct stz_table_options *user_options,
                                                 struct stz_block_observer observer,
                                                 struct stz_table **created_table)
{
    struct stz_table_options options;
    STZ_TRY(stz_options_copy_sized(user_options, &options, sizeof options));
    enum stz_dimension_class dimension_class = stz_dimension_get_class(options.by);
    if (dimension_class == STZ_DIMENSION_INVALID)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid dimension %" PRIu32
                                " in the option `by`: expected a stz_dimension value",
                                options.by);
    struct table_report *report = STZ_CREATE_OWNER(profile->pool.allocator, struct table_report);
    STZ_TRY(stz_check_allocation(report));
    STZ_AUTO(stz_table) *table = &report->table;
    report->observer = observer;
    report->vm_ticks = options.vm_ticks && dimension_class != STZ_DIMENSION_PER_CONTEXT;

    STZ_SCOPED(stz_frame_projection) projection = stz_frame_projection_from_options(
        profile->pool.allocator, (struct stz_projection_options){.dimension = options.by});
    struct stz_scan scan = {
        .options = {.needs_all_values = observer.needs_all_values,
                    .distinct_addresses = options.by == STZ_BY_ADDRESS,
                    .collapse_empty_frames = !report->vm_ticks},
        .projection = &projection,
        .context = report,
        .thread_state_size = sizeof(struct stz_symbol_weights),
        .process_block = process_block,
        .merge_block = merge_block,
        .merge_thread_state = merge_thread_state,
    };
    STZ_TRY(stz_scan_blocks(profile, &scan, &table->totals));
    STZ_TRY(stz_symbol_weights_build_rows(&report->weights, profile, !observer.skips_sorting,
                                          &report->pool, table));
    *created_table = STZ_MOVE(table);
    return NULL;
}
