/* The direct callers and callees of the functions that match a pattern, grouped by function. */
#ifndef STZ_TOOLS_REPORT_CALLERS_CALLEES_H
#define STZ_TOOLS_REPORT_CALLERS_CALLEES_H

#include "tools/report/selection.h"

enum stz_call_direction { STZ_CALLERS, STZ_CALLEES, STZ_CALL_DIRECTION_COUNT };

/* A call to or from a matching function. */
struct stz_call_edge {
    const struct stz_symbol *symbol; /* the function at the other end of the call */
    int64_t weight;                  /* of the samples whose stack contains the call */
    bool inlined;                    /* the call is inlined in all of those samples */
};

/* A matching function and its calls. */
struct stz_function_calls {
    const struct stz_row *function;
    /* Indexed by stz_call_direction. Each is sorted by absolute weight, descending. */
    STZ_VECTOR(struct stz_call_edge) edges[STZ_CALL_DIRECTION_COUNT];
};

struct stz_callers_callees {
    struct stz_calls *calls;                         /* the ungrouped calls; owns the rows */
    STZ_VECTOR(struct stz_function_calls) functions; /* by absolute total, descending */
    struct stz_pool pool;
};

/*
 * Initializes `report` with the calls of the functions in `profile` that satisfy `matcher`.
 * `profile` must outlive it. Fails if the scan does, or if out of memory; deinitialize `report`
 * even then.
 */
STZ_MUST_USE struct stz_error *stz_callers_callees_init(struct stz_callers_callees *report,
                                                        struct stz_profile *profile,
                                                        struct stz_matcher matcher);

/* Frees the contents of `report`, which may also be zero-initialized. */
void stz_callers_callees_deinit(struct stz_callers_callees *report);

#endif
