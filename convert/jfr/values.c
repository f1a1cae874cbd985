/* Where several kinds of event measure the same quantity, only one of them counts toward it. */
#include "convert/jfr/values.h"

static const struct stz_value_type value_types[STZ_JFR_VALUE_COUNT] = {
    [STZ_JFR_VALUE_SAMPLES] = {"samples", "count"},
    [STZ_JFR_VALUE_CPU] = {"cpu", "nanoseconds"},
    [STZ_JFR_VALUE_WALL] = {"wall", "nanoseconds"},
    [STZ_JFR_VALUE_ALLOC_SPACE] = {"alloc_space", "bytes"},
    [STZ_JFR_VALUE_LIVE_SPACE] = {"live_space", "bytes"},
    [STZ_JFR_VALUE_LOCK_WAIT] = {"lock_wait", "nanoseconds"},
    [STZ_JFR_VALUE_PARK_WAIT] = {"park_wait", "nanoseconds"},
    [STZ_JFR_VALUE_NATIVE_SAMPLES] = {"native_samples", "count"},
    [STZ_JFR_VALUE_EXECUTION_SAMPLES] = {"execution_samples", "count"},
};

static bool has_kind(const struct stz_jfr_values *values, enum stz_jfr_type_kind kind)
{
    return values->event_kinds >> kind & 1;
}

bool stz_jfr_values_include_kind(const struct stz_jfr_values *values, enum stz_jfr_type_kind kind)
{
    if (kind == STZ_JFR_ALLOCATION_SAMPLE)
        return !has_kind(values, STZ_JFR_ALLOCATION_IN_NEW_TLAB) &&
               !has_kind(values, STZ_JFR_ALLOCATION_OUTSIDE_TLAB);
    return kind >= STZ_JFR_EXECUTION_SAMPLE;
}

struct stz_error *stz_jfr_event_get_time_span(const struct stz_jfr_chunk *chunk,
                                              const struct stz_jfr_record *event,
                                              enum stz_jfr_field_role role, int64_t *nanoseconds)
{
    int64_t span = (int64_t)event->values[role];
    *nanoseconds = 0;
    if (span <= 0)
        return NULL;
    uint32_t scale = event->type->fields_by_role[role]->time_scale;
    if (!scale)
        return stz_jfr_chunk_convert_ticks(chunk, span, nanoseconds);
    if (span > STZ_MAX_TIME / scale)
        return STZ_MALFORMED("a time span is %" PRId64 ": expected at most %" PRId64, span,
                             STZ_MAX_TIME / scale);
    *nanoseconds = span * scale;
    return NULL;
}

/* Adds `count` times `unit_amount` of `value` to the current sample. */
static struct stz_error *add_amount(struct stz_jfr_values *values, enum stz_jfr_value value,
                                    uint64_t count, int64_t unit_amount)
{
    int64_t amount;
    if (__builtin_mul_overflow(count, unit_amount, &amount))
        return STZ_MALFORMED("an event's %s is %" PRIu64 " times %" PRId64
                             ": expected at most %" PRId64,
                             value_types[value].name, count, unit_amount, INT64_MAX);
    stz_id *type = &values->type_ids[value];
    if (!*type)
        STZ_TRY(stz_writer_add_value_type(values->writer, &value_types[value], type));
    values->amounts[values->amount_count++] = (struct stz_value){*type, amount};
    return NULL;
}

static struct stz_error *add_time_span(struct stz_jfr_values *values, enum stz_jfr_value value,
                                       const struct stz_jfr_chunk *chunk,
                                       const struct stz_jfr_record *event,
                                       enum stz_jfr_field_role role)
{
    int64_t nanoseconds;
    STZ_TRY(stz_jfr_event_get_time_span(chunk, event, role, &nanoseconds));
    return add_amount(values, value, 1, nanoseconds);
}

static struct stz_error *add_execution_amounts(struct stz_jfr_values *values, bool is_default_state)
{
    const struct stz_jfr_recording *recording = values->recording;
    if (has_kind(values, STZ_JFR_CPU_TIME_SAMPLE))
        return add_amount(values, STZ_JFR_VALUE_EXECUTION_SAMPLES, 1, 1);
    /* With two samplers, async-profiler gives only the wall-clock samples a real state. */
    if (recording->trigger == STZ_JFR_TRIGGER_WALL ||
        (recording->has_wall_sampler && !is_default_state)) {
        values->has_counted_wall_sample = true;
        return add_amount(values, STZ_JFR_VALUE_WALL, 1,
                          stz_jfr_recording_get_wall_interval(recording));
    }
    if (recording->trigger != STZ_JFR_TRIGGER_CPU)
        return NULL;
    return add_amount(values, STZ_JFR_VALUE_CPU, 1, stz_jfr_recording_get_cpu_interval(recording));
}

/* Adds the values other than "samples". */
static struct stz_error *add_measurements(struct stz_jfr_values *values,
                                          const struct stz_jfr_chunk *chunk,
                                          const struct stz_jfr_record *event, bool is_default_state)
{
    uint64_t amount = event->values[STZ_JFR_AMOUNT];
    switch (event->type->kind) {
    case STZ_JFR_EXECUTION_SAMPLE:
        return add_execution_amounts(values, is_default_state);
    case STZ_JFR_CPU_TIME_SAMPLE:
        return add_time_span(values, STZ_JFR_VALUE_CPU, chunk, event, STZ_JFR_AMOUNT);
    case STZ_JFR_WALL_CLOCK_SAMPLE:
        return add_amount(values, STZ_JFR_VALUE_WALL, amount,
                          stz_jfr_recording_get_wall_interval(values->recording));
    case STZ_JFR_NATIVE_METHOD_SAMPLE:
        return add_amount(values, STZ_JFR_VALUE_NATIVE_SAMPLES, 1, 1);
    case STZ_JFR_LOCK_WAIT:
        return add_time_span(values, STZ_JFR_VALUE_LOCK_WAIT, chunk, event, STZ_JFR_DURATION);
    case STZ_JFR_THREAD_PARK:
        return add_time_span(values, STZ_JFR_VALUE_PARK_WAIT, chunk, event, STZ_JFR_DURATION);
    case STZ_JFR_LIVE_OBJECT:
        return add_amount(values, STZ_JFR_VALUE_LIVE_SPACE, amount, 1);
    case STZ_JFR_ALLOCATION_IN_NEW_TLAB:
        return add_amount(values, STZ_JFR_VALUE_ALLOC_SPACE, event->values[STZ_JFR_TLAB_SIZE], 1);
    default: /* the JDK can write a negative weight */
        return add_amount(values, STZ_JFR_VALUE_ALLOC_SPACE, (int64_t)amount < 0 ? 0 : amount, 1);
    }
}

static uint64_t get_sample_count(const struct stz_jfr_values *values,
                                 const struct stz_jfr_record *event)
{
    enum stz_jfr_type_kind counted_kind =
        has_kind(values, STZ_JFR_CPU_TIME_SAMPLE)    ? STZ_JFR_CPU_TIME_SAMPLE
        : has_kind(values, STZ_JFR_EXECUTION_SAMPLE) ? STZ_JFR_EXECUTION_SAMPLE
                                                     : STZ_JFR_WALL_CLOCK_SAMPLE;
    if (event->type->kind != counted_kind)
        return 0;
    return counted_kind == STZ_JFR_WALL_CLOCK_SAMPLE ? event->values[STZ_JFR_AMOUNT] : 1;
}

struct stz_error *stz_jfr_values_compute_amounts(struct stz_jfr_values *values,
                                                 const struct stz_jfr_chunk *chunk,
                                                 const struct stz_jfr_record *event,
                                                 bool is_default_state)
{
    values->amount_count = 0;
    uint64_t sample_count = get_sample_count(values, event);
    values->has_counted_sample |= sample_count > 0;
    if (sample_count != 1) /* 1 is implicit */
        STZ_TRY(add_amount(values, STZ_JFR_VALUE_SAMPLES, sample_count, 1));
    return add_measurements(values, chunk, event, is_default_state);
}

struct stz_error *stz_jfr_values_write_default(const struct stz_jfr_values *values, stz_id source)
{
    /* A count that mixes CPU and wall-clock samples, at different intervals, measures nothing. */
    bool is_mixed = values->has_counted_wall_sample && values->type_ids[STZ_JFR_VALUE_CPU];
    size_t value = STZ_JFR_VALUE_SAMPLES;
    if (!values->has_counted_sample || is_mixed)
        for (size_t i = STZ_JFR_VALUE_COUNT; i-- > STZ_JFR_VALUE_CPU;)
            value = values->type_ids[i] ? i : value;
    struct stz_note note = {source, STZ_NOTE_DEFAULT_VALUE, .text = value_types[value].name};
    return stz_writer_add_note(values->writer, &note);
}
