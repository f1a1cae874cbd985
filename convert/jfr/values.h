/* Computes the values of the sample that an event becomes. */
#ifndef STZ_CONVERT_JFR_VALUES_H
#define STZ_CONVERT_JFR_VALUES_H

#include "convert/jfr/recording.h"

#include <sampletrie/writer.h>

/* In order of preference as the default. */
enum stz_jfr_value {
    STZ_JFR_VALUE_SAMPLES,
    STZ_JFR_VALUE_CPU,
    STZ_JFR_VALUE_WALL,
    STZ_JFR_VALUE_ALLOC_SPACE,
    STZ_JFR_VALUE_LIVE_SPACE,
    STZ_JFR_VALUE_LOCK_WAIT,
    STZ_JFR_VALUE_PARK_WAIT,
    STZ_JFR_VALUE_NATIVE_SAMPLES,
    STZ_JFR_VALUE_EXECUTION_SAMPLES,
    STZ_JFR_VALUE_COUNT,
};

/* The user sets the first three fields, and zeroes the others. */
struct stz_jfr_values {
    struct stz_writer *writer;
    const struct stz_jfr_recording *recording;
    uint32_t event_kinds;                 /* the union of stz_jfr_chunk.event_kinds over the file */
    stz_id type_ids[STZ_JFR_VALUE_COUNT]; /* 0 until a sample has the value */
    bool has_counted_sample;              /* one with a nonzero value "samples" */
    bool has_counted_wall_sample;
    struct stz_value amounts[STZ_JFR_VALUE_COUNT]; /* of the latest sample */
    size_t amount_count;
};

/* Returns whether the events of `kind` become samples or frees in the file of `values`. */
bool stz_jfr_values_include_kind(const struct stz_jfr_values *values, enum stz_jfr_type_kind kind);

/*
 * Converts the time span in the field with `role` of `event`, an event of `chunk`, to
 * `*nanoseconds`. An absent or negative one gives 0. Fails if it is out of range.
 */
STZ_MUST_USE struct stz_error *stz_jfr_event_get_time_span(const struct stz_jfr_chunk *chunk,
                                                           const struct stz_jfr_record *event,
                                                           enum stz_jfr_field_role role,
                                                           int64_t *nanoseconds);

/*
 * Sets the `amounts` of `values` for `event`, an event of `chunk`. `is_default_state` says that its
 * thread's state is STATE_DEFAULT. Fails if an amount is out of range, or with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_jfr_values_compute_amounts(struct stz_jfr_values *values,
                                                              const struct stz_jfr_chunk *chunk,
                                                              const struct stz_jfr_record *event,
                                                              bool is_default_state);

/* Writes the note of `source` that names the default of `values`. Fails with the writer's error. */
STZ_MUST_USE struct stz_error *stz_jfr_values_write_default(const struct stz_jfr_values *values,
                                                            stz_id source);

#endif
