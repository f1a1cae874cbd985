/*
 * Converts perf events to value types, by the rules of convert/perf_events.h. A sample's amount is
 * its period. If a recording has several value types, each sample also gets an "event" label. Value
 * types and labels are added to the writer when an event first has an amount.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_VALUES_H
#define STZ_CONVERT_PERF_RECORDS_VALUES_H

#include "convert/perf_events.h"
#include "convert/perf_records/fields.h"
#include "convert/perf_records/thread_times.h"

/* One event, or the same event on several PMUs. */
struct stz_perf_value {
    const char *name; /* unique */
    const char *unit;
    enum stz_perf_event_priority priority;
    stz_id type_id; /* 0 until it has an amount, or if STZ_MAX_VALUE_TYPES was reached */
    uint64_t last_sample_number; /* `periods.sample_count` when it last had an amount */
};

/* How one event appears in the capture. */
struct stz_perf_event_value {
    uint32_t value_index;
    const char *pmu;    /* "" unless the CPU has several core types */
    bool is_registered; /* the writer has its value type and labels */
    enum stz_perf_sample_role role;
    stz_id label_id; /* 0 if it needs no label */
};

/* All of its memory is in the session's pool. */
struct stz_perf_values {
    struct stz_perf_session *session;
    STZ_VECTOR(struct stz_perf_event_value) event_values; /* by event index */
    STZ_VECTOR(struct stz_perf_value) value_list;
    size_t non_dummy_value_count, value_type_count;
    size_t preferred_index; /* of the first value with the highest priority */

    struct stz_map event_keys;        /* each distinct pair of a PMU and a value name */
    stz_u32_vector occurrence_counts; /* parallel to `event_keys` */
    struct stz_map value_keys;        /* occurrence number and name; parallel to `value_list` */
    struct stz_map used_names;

    struct stz_map counter_keys;        /* id and tid of each counter that is read with a group */
    stz_u64_vector last_counter_values; /* parallel to `counter_keys` */

    struct stz_perf_period_statistics periods;

    struct stz_value sample_values[STZ_MAX_VALUE_TYPES]; /* of the current sample */
};

/* Initializes `values`. `session` must outlive it. */
void stz_perf_values_init(struct stz_perf_values *values, struct stz_perf_session *session);

/*
 * Adds the recording to the writer as a source, with the period of its first event of the highest
 * priority, and sets `session->source_id`. Fails if the writer fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_session_add_source(struct stz_perf_session *session);

/*
 * Reserves in `values` the value types of thread_times.h, and sets the members of
 * `options` that describe the clock or cycles event. Fails if the writer fails, or when out of
 * memory.
 */
STZ_MUST_USE struct stz_error *
stz_perf_values_prepare_thread_times(struct stz_perf_values *values,
                                     struct stz_perf_thread_times_options *options);

/*
 * Replaces the value types that `values` would derive from the next event: its samples have `role`,
 * and their periods are amounts of `type_id`, or of nothing if that is 0. Call it for every event,
 * before any sample. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_values_define_event(struct stz_perf_values *values,
                                                            enum stz_perf_sample_role role,
                                                            stz_id type_id);

/*
 * Sets the values and the label of `sample` from `perf_sample`, a sample of the event
 * `event_index`. The values are valid until the next call. Fails if the writer fails, or when out
 * of memory.
 */
STZ_MUST_USE struct stz_error *
stz_perf_values_fill_sample(struct stz_perf_values *values, uint32_t event_index,
                            const struct stz_perf_sample *perf_sample, struct stz_sample *sample);

/*
 * Returns the name of the value type that reports should use by default. Returns NULL, which
 * selects "samples", if all samples so far have about the same weight.
 */
const char *stz_perf_values_get_default_name(const struct stz_perf_values *values);

#endif
