/*
 * The flat reports of a profile: self and total weight by function, line, thread or another
 * dimension; direct calls; and weight over time.
 *
 * Each create function scans the profile and can fail as profile.h describes. A report owns its
 * arrays. Its symbols belong to the profile, which must outlive it.
 */
#ifndef SAMPLETRIE_TABLE_H
#define SAMPLETRIE_TABLE_H

#include <sampletrie/profile.h>

/* What the rows of a table represent. */
enum stz_dimension {
    /* Stack dimensions: each frame of a sample's stack contributes to a row. */
    STZ_BY_FUNCTION, /* a source function, inlined or not */
    STZ_BY_CODE,     /* a body of machine code, with all that is inlined in it */
    STZ_BY_ADDRESS,  /* a recorded pc */
    STZ_BY_LINE,     /* a function, file and line */
    STZ_BY_POSITION, /* a function, file, line, column and token position */
    STZ_BY_FILE,     /* a source file */
    STZ_BY_MODULE,   /* a program, library or kernel */
    /*
     * Context dimensions: a field of the sample's context selects the row, and the stack is
     * ignored. A sample without that field contributes to the row "[none]".
     */
    STZ_BY_CLASS, /* the class of the allocated object */
    STZ_BY_VM_TAG,
    STZ_BY_USER_TAG,
    STZ_BY_TASK,
    STZ_BY_THREAD,
    STZ_BY_ISOLATE,
    STZ_BY_PROCESS,
    STZ_BY_LABEL, /* KEY=VALUE; each of a sample's labels gets total weight, and the first self */
};

struct stz_row {
    const struct stz_symbol *symbol;
    /* Exclusive weight: of the samples whose leaf is `symbol`. It sums to stz_totals.weight. */
    int64_t self;
    /* Inclusive weight: of the samples whose stack contains `symbol`, once even if it recurses. */
    int64_t total;
    bool inlined; /* it is inlined in every stack that contains it */
};

struct stz_table {
    struct stz_totals totals;
    const struct stz_row *rows; /* by descending absolute self and total, then by name */
    size_t count;               /* the length of `rows` */
};

struct stz_table_options {
    size_t size; /* sizeof(struct stz_table_options) */
    uint32_t by; /* stz_dimension */
    /*
     * Computes self and total as the Dart VM computes exclusive and inclusive ticks: a leaf gets
     * self weight only if it was executing or allocating, and an exit tag always gets it. Self then
     * need not sum to the total weight. A context dimension ignores this option.
     */
    bool vm_ticks;
};

/*
 * Creates a table of `profile` and stores it in `*table`. NULL `options` gives a table by function.
 * Fails with STZ_ERROR_ARGUMENT if `options` is invalid.
 */
STZ_FALLIBLE stz_table_create(struct stz_profile *profile, const struct stz_table_options *options,
                              struct stz_table **table);
/* Frees `table`, which may be NULL. */
STZ_API void stz_table_destroy(struct stz_table *table);
STZ_DEFINE_AUTO(stz_table)

/*
 * Finds the used dimensions of `profile` in one scan: `*used_dimensions` gets the bit
 * `1 << dimension` of each context dimension whose table may have a row other than "[none]". Stores
 * the totals of the selected samples in `*totals`.
 */
STZ_FALLIBLE stz_profile_groupings(struct stz_profile *profile, uint32_t *used_dimensions,
                                   struct stz_totals *totals);

/*
 * Stores in `*weight` the weight of the samples of `profile` that count toward the total of at
 * least one row, in the stz_dimension `by`, whose symbol `matcher` matches. `matcher` is used only
 * during this call. Fails with STZ_ERROR_ARGUMENT if `by` is invalid.
 */
STZ_FALLIBLE stz_profile_compute_matching_weight(struct stz_profile *profile, uint32_t by,
                                                 struct stz_matcher matcher, int64_t *weight);

/* An edge of the call graph: `caller` calls `callee` directly, or contains it inlined. */
struct stz_call {
    const struct stz_symbol *caller, *callee;
    int64_t weight; /* of the samples whose stack contains the edge, once even if it recurs */
    bool inlined;   /* `callee` is inlined at every occurrence of the edge */
};

struct stz_calls {
    const struct stz_table *functions; /* the matching functions; do not destroy it separately */
    const struct stz_call *calls;      /* by descending absolute weight, then caller and callee */
    size_t count;                      /* the length of `calls` */
};

/*
 * Finds the direct calls to and from the functions of `profile` that `matcher` matches, and stores
 * them in `*calls`. `matcher` is used only during this call.
 */
STZ_FALLIBLE stz_calls_create(struct stz_profile *profile, struct stz_matcher matcher,
                              struct stz_calls **calls);
/* Frees `calls`, which may be NULL, and its table of functions. */
STZ_API void stz_calls_destroy(struct stz_calls *calls);
STZ_DEFINE_AUTO(stz_calls)

/* One row of a timeline: the weight of one thread, or of all threads, in each time bucket. */
struct stz_lane {
    const struct stz_symbol *thread; /* NULL in stz_timeline.all */
    int64_t weight;                  /* the sum of `buckets` */
    const int64_t *buckets;          /* stz_timeline.bucket_count weights */
};

/* Bucket `i` starts `start + i * bucket_width` nanoseconds after the catalog's time origin. */
struct stz_timeline {
    int64_t start, bucket_width;
    size_t bucket_count;
    struct stz_lane all;          /* all threads, including those that are not in `lanes` */
    const struct stz_lane *lanes; /* by descending sum of the absolute values of `buckets` */
    size_t lane_count;
};

/*
 * Divides the time window of `profile`, limited to the capture's duration, into `bucket_count`
 * equal buckets. Stores in `*timeline` the weight in each, for all threads and for at most
 * `max_lanes` individual threads. Samples without a time are omitted. Fails with STZ_ERROR_ARGUMENT
 * unless `bucket_count` is from 1 to UINT32_MAX.
 */
STZ_FALLIBLE stz_timeline_create(struct stz_profile *profile, size_t bucket_count, size_t max_lanes,
                                 struct stz_timeline **timeline);
/* Frees `timeline`, which may be NULL. */
STZ_API void stz_timeline_destroy(struct stz_timeline *timeline);
STZ_DEFINE_AUTO(stz_timeline)

#endif
