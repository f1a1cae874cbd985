/* The data of the `timeline` report: a selection divided into time buckets of equal length. */
#ifndef STZ_TOOLS_REPORT_TIME_BUCKETS_H
#define STZ_TOOLS_REPORT_TIME_BUCKETS_H

#include "tools/report/selection.h"
#include "util/text/json_writer.h"

extern const struct stz_option stz_option_step;

struct stz_time_bucket {
    int64_t start_ns; /* relative to the capture's time origin; a multiple of the step */
    int64_t weight;
    int64_t reference_weight; /* the weight that is 100% in this bucket */
    struct stz_row top_row;   /* the first row of its table; `symbol` is NULL in an empty bucket */
};

struct stz_time_buckets {
    struct stz_totals totals; /* of the selection */
    uint64_t untimed_count; /* records of the selection without a timestamp, and so in no bucket */
    int64_t step_ns;        /* the length of each bucket */
    int64_t max_weight;     /* the largest absolute value of a `weight` */
    STZ_VECTOR(struct stz_time_bucket) buckets; /* consecutive, from the first to the last sample */
    struct stz_pool pool;
};

/*
 * Initializes `timeline` by scanning `selection` once per bucket, as --step, --limit and --by in
 * `values` specify. Fails if the selection uses --live or has no timestamps, if --step gives too
 * many buckets, or if a scan fails; deinitialize `timeline` even then.
 */
STZ_MUST_USE struct stz_error *stz_time_buckets_init(struct stz_time_buckets *timeline,
                                                     const struct stz_selection *selection,
                                                     const struct stz_option_values *values);

/* Frees the contents of `timeline`, which may also be zero-initialized. */
void stz_time_buckets_deinit(struct stz_time_buckets *timeline);

/*
 * Writes `timeline`, which was computed from `profile`, into the open object of `json`: the
 * selection header, "total", "step_ns", and "slices": [{"start_ns", "total", "leader"}].
 */
void stz_json_write_timeline_report(struct stz_json *json, const struct stz_profile *profile,
                                    const struct stz_time_buckets *timeline);

/* Returns the first number of the series 1, 2, 5, 10, 20, 50... that is at least `min_step`. */
int64_t stz_time_step_round_up(int64_t min_step);

#endif
