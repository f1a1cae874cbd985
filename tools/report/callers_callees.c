/* Groups the flat list from stz_calls_create by matching function, preserving its order. */
#include "tools/report/callers_callees.h"

#include "tools/report/sorted_table.h"
#include "util/map.h"

static int compare_functions(const void *left, const void *right)
{
    const struct stz_function_calls *a = left, *b = right;
    return stz_row_compare_by_total(a->function, b->function);
}

struct stz_error *stz_callers_callees_init(struct stz_callers_callees *report,
                                           struct stz_profile *profile, struct stz_matcher matcher)
{
    *report = (struct stz_callers_callees){0};
    struct stz_pool *pool = &report->pool;
    STZ_TRY(stz_calls_create(profile, matcher, &report->calls));
    const struct stz_calls *calls = report->calls;

    struct stz_map function_indices = {0}; /* from stz_symbol.index to an index in `functions` */
    for (size_t i = 0; i < calls->functions->count; i++) {
        const struct stz_row *row = &calls->functions->rows[i];
        uint32_t function_index;
        STZ_TRY(STZ_INTERN(pool, &function_indices, &row->symbol->index, &function_index));
        STZ_TRY(STZ_PUSH(pool, &report->functions, (struct stz_function_calls){row}));
    }

    /* A call is listed among the callers of its callee, and among the callees of its caller. */
    for (size_t i = 0; i < calls->count; i++) {
        const struct stz_call *call = &calls->calls[i];
        const struct stz_symbol *endpoints[] = {
            [STZ_CALLERS] = call->caller, [STZ_CALLEES] = call->callee};
        for (int direction = 0; direction < STZ_CALL_DIRECTION_COUNT; direction++) {
            uint32_t function_index = STZ_FIND(&function_indices, &endpoints[!direction]->index);
            if (function_index == STZ_NO_INDEX)
                continue;
            struct stz_call_edge edge = {endpoints[direction], call->weight, call->inlined};
            STZ_TRY(
                STZ_PUSH(pool, &report->functions.items[function_index].edges[direction], edge));
        }
    }
    STZ_QSORT(&report->functions, compare_functions);
    return NULL;
}

void stz_callers_callees_deinit(struct stz_callers_callees *report)
{
    stz_calls_destroy(report->calls);
    stz_pool_deinit(&report->pool);
}
