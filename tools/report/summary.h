/* The data of the `info` report: totals by value type and context field, and missing symbols. */
#ifndef STZ_TOOLS_REPORT_SUMMARY_H
#define STZ_TOOLS_REPORT_SUMMARY_H

#include "tools/report/context_fields.h"
#include "tools/report/selection.h"

/* The totals of a selection in one value type. */
struct stz_value_total {
    const struct stz_value_type *type;
    struct stz_totals totals;
};

/* The symbolization results of a module that occurs in a selected stack. */
struct stz_module_summary {
    const struct stz_module *module;
    const struct stz_naming *symbolization; /* NULL if the capture does not record the status */
    const char *reason; /* of `symbolization`, without STZ_UNVERIFIED_PREFIX; NULL without that */
    bool is_unverified; /* the reason had that prefix */
    size_t unnamed_address_count; /* distinct addresses without a symbol */
    int64_t unnamed_weight;       /* absolute self weight of those addresses */
};

struct stz_summary {
    STZ_VECTOR(struct stz_value_total) values; /* "samples" first */
    /*
     * Defines the value type of all the weights below: that of --value, or else "samples", or the
     * capture's default if some records have a sample count of 0.
     */
    struct stz_profile *profile;
    struct stz_totals totals;
    /* A table for each of stz_report_context_fields; empty if no sample has the field. */
    STZ_VECTOR(struct stz_row) groups[STZ_REPORT_CONTEXT_FIELD_COUNT];
    int64_t unnamed_weight;   /* absolute self weight of addresses without a symbol */
    int64_t ambiguous_weight; /* absolute self weight of STZ_CODE_GUESSED code */
    STZ_VECTOR(struct stz_module_summary) modules; /* by `unnamed_weight`, descending */
    struct stz_pool pool;
};

/*
 * Initializes `summary` by scanning `selection`, which must outlive it. Fails if a scan does, or
 * if out of memory; deinitialize `summary` even then.
 */
STZ_MUST_USE struct stz_error *stz_summary_init(struct stz_summary *summary,
                                                const struct stz_selection *selection);

/* Frees the contents of `summary`, which may also be zero-initialized. */
void stz_summary_deinit(struct stz_summary *summary);

#endif
