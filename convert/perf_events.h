/*
 * The rules that turn perf's event names into value types, for perf.data and for the output of
 * `perf script`.
 *
 * A CPU with several core types has one PMU for each, and perf opens every hardware event once per
 * PMU: "cpu_atom/cycles/P" and "cpu_core/cycles/P". Together they measure what "cycles:P" measures
 * on any other CPU, so they form one value type of that name, and the PMU becomes a label.
 */
#ifndef STZ_CONVERT_PERF_EVENTS_H
#define STZ_CONVERT_PERF_EVENTS_H

#include "util/pool.h"

/* The keys of the labels that identify a sample's event. */
#define STZ_PERF_EVENT_LABEL "event"
#define STZ_PERF_PMU_LABEL "pmu"

/* The event of `perf record --off-cpu`. Its period is the time that a thread was blocked. */
#define STZ_PERF_OFF_CPU_EVENT "offcpu-time"

/* The default of kernel.perf_event_max_stack, which applies if an event sets no limit. */
#define STZ_PERF_DEFAULT_MAX_STACK 127

struct stz_perf_event_name {
    const char *value_name; /* events with equal value names and different PMUs are summed */
    const char *pmu;        /* the PMU of one core type, or "" */
};

/*
 * Splits `name`, as perf prints it, into `*parsed`. The strings are in `pool`, or are `name` itself
 * or static. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_event_parse_name(struct stz_pool *pool, const char *name,
                                                         struct stz_perf_event_name *parsed);

/* The default value is the first event that has the highest priority. */
enum stz_perf_event_priority {
    STZ_PERF_PRIORITY_OTHER,
    STZ_PERF_PRIORITY_CYCLES_VARIANT, /* reference cycles, or a vendor's name for a cycle counter */
    STZ_PERF_PRIORITY_CPU_TIME,       /* cycles, cpu-clock or task-clock */
};

/* Returns the priority of the value type `value_name`, regardless of its terms and modifiers. */
enum stz_perf_event_priority stz_perf_event_get_priority(const char *value_name);

/* Returns the unit of the periods of `value_name`, as a static string: "nanoseconds" or "count". */
const char *stz_perf_event_get_unit(const char *value_name);

/* Returns whether `value_name` is cpu-clock or task-clock, with any terms and modifiers. */
bool stz_perf_event_is_clock(const char *value_name);

/* Statistics of the periods so far, which determine the default value. Zero-initialize it. */
struct stz_perf_period_statistics {
    uint64_t sample_count, min_period;
    double period_sum;
    bool periods_vary;
    bool is_clock; /* the last sample's event is cpu-clock or task-clock */
};

/* Adds a sample with `period` to `statistics`. `is_clock` describes its event. */
static inline void
stz_perf_period_statistics_add_sample(struct stz_perf_period_statistics *statistics,
                                      uint64_t period, bool is_clock)
{
    if (!statistics->sample_count++)
        statistics->min_period = period;
    statistics->periods_vary |= period != statistics->min_period;
    statistics->min_period = STZ_MIN(statistics->min_period, period);
    statistics->period_sum += (double)period;
    statistics->is_clock = is_clock;
}

/*
 * Returns the name of the default value of a recording with `value_count` value types, of which
 * `preferred_name` is the first with the highest priority. Returns NULL, which selects "samples",
 * if that is NULL or if all samples in `statistics` have about the same weight.
 */
const char *stz_perf_event_select_default(const char *preferred_name, size_t value_count,
                                          const struct stz_perf_period_statistics *statistics);

#endif
