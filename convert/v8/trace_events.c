/*
 * The members of an event can be in any order, so "args" is decoded before the kind of the event is
 * known. Other events use the same keys for other types, and such values are skipped.
 */
#include "convert/v8/trace_events.h"

/* Added to the string id of a "pid" or "tid" that is not a number. Linux has no such ids. */
#define FIRST_SYNTHETIC_ID (UINT32_C(1) << 30)

struct event {
    char phase;
    uint32_t name, name_argument; /* string ids */
    struct stz_trace_id pid, tid, id;
    int64_t time, duration;
    bool has_profile;
    bool is_summary; /* clang's total for one name, which repeats the time of other spans */
    struct stz_v8_profile profile;
};

void stz_trace_deinit(struct stz_trace *trace)
{
    stz_v8_tables_deinit(&trace->tables);
}

static struct stz_trace_id read_id(struct stz_v8_tables *tables, struct stz_json_reader *json)
{
    if (stz_json_peek_kind(json) == STZ_JSON_INTEGER)
        return (struct stz_trace_id){(uint64_t)stz_json_read_integer(json, INT64_MIN, INT64_MAX)};
    if (stz_json_peek_kind(json) != STZ_JSON_STRING)
        return (struct stz_trace_id){0};
    uint32_t string = stz_v8_tables_read_string(tables, json);
    const char *text = stz_v8_tables_get_string(tables, string);
    struct stz_decimal number;
    if (stz_decimal_parse(text, strlen(text), &number) == STZ_DECIMAL_EXACT && !number.decimals)
        return (struct stz_trace_id){(uint64_t)number.amount};
    return (struct stz_trace_id){FIRST_SYNTHETIC_ID + string, string};
}

static bool is_member(struct stz_json_reader *json, const char *key, enum stz_json_kind kind)
{
    return stz_json_is_key(json, key) && stz_json_peek_kind(json) == kind;
}

static void read_data(struct stz_v8_tables *tables, struct stz_json_reader *json,
                      struct event *event)
{
    struct stz_v8_profile *profile = &event->profile;
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (is_member(json, "cpuProfile", STZ_JSON_OBJECT)) {
            event->has_profile = true;
            stz_v8_profile_read(profile, tables, json);
        } else if (is_member(json, "timeDeltas", STZ_JSON_ARRAY)) {
            stz_v8_read_times(json, tables, &profile->times);
        } else if (event->has_profile && is_member(json, "lines", STZ_JSON_ARRAY)) {
            stz_json_read_scaled_array(json, 1, UINT32_MAX, &tables->pool, &profile->lines);
        } else if (is_member(json, "startTime", STZ_JSON_INTEGER)) {
            int64_t ticks = stz_json_read_integer(json, INT64_MIN, INT64_MAX);
            if (ticks > 0 && ticks <= STZ_MAX_SPAN_TIME / STZ_V8_NANOSECONDS_PER_TICK)
                profile->start_time = ticks * STZ_V8_NANOSECONDS_PER_TICK;
        }
    }
}

static void read_arguments(struct stz_v8_tables *tables, struct stz_json_reader *json,
                           struct event *event)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (is_member(json, "data", STZ_JSON_OBJECT))
            read_data(tables, json, event);
        else if (is_member(json, "name", STZ_JSON_STRING))
            event->name_argument = stz_v8_tables_read_string(tables, json);
        else if (stz_json_is_key(json, "avg ms"))
            event->is_summary = true;
    }
}

static void read_event(struct stz_v8_tables *tables, struct stz_json_reader *json,
                       struct event *event)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "ph"))
            event->phase = *stz_json_read_string(json);
        else if (stz_json_is_key(json, "name"))
            event->name = stz_v8_tables_read_string(tables, json);
        else if (stz_json_is_key(json, "pid"))
            event->pid = read_id(tables, json);
        else if (stz_json_is_key(json, "tid"))
            event->tid = read_id(tables, json);
        else if (stz_json_is_key(json, "id"))
            event->id = read_id(tables, json);
        else if (stz_json_is_key(json, "ts"))
            event->time = stz_v8_read_time(json);
        else if (stz_json_is_key(json, "dur"))
            event->duration = stz_v8_read_time(json);
        else if (is_member(json, "args", STZ_JSON_OBJECT))
            read_arguments(tables, json, event);
    }
}

/* Stores the index of the thread of `event` in `*index`, and adds it and its process if new. */
static struct stz_error *intern_thread(struct stz_trace *trace, const struct event *event,
                                       uint32_t *index)
{
    struct stz_pool *pool = &trace->tables.pool;
    struct stz_trace_id key[2] = {event->pid, event->tid};
    STZ_TRY(STZ_INTERN(pool, &trace->thread_ids, &key, index));
    if (*index < trace->threads.count)
        return NULL;
    uint32_t process;
    STZ_TRY(STZ_INTERN(pool, &trace->process_ids, &event->pid, &process));
    if (process == trace->processes.count)
        STZ_TRY(STZ_PUSH(pool, &trace->processes,
                         {(uint32_t)event->pid.number, (uint32_t)event->pid.string}));
    STZ_TRY(STZ_PUSH(pool, &trace->processes.items[process].threads, *index));
    return STZ_PUSH(pool, &trace->threads,
                    {process, (uint32_t)event->tid.string, event->tid.number});
}

static struct stz_error *add_span_event(struct stz_trace *trace, struct stz_json_reader *json,
                                        const struct event *event, struct stz_trace_thread *thread)
{
    struct stz_span_event span = {event->time, .frame = STZ_INNERMOST_FRAME, .kind = STZ_SPAN_END};
    if (event->phase != 'E') {
        span.kind = event->phase == 'B' ? STZ_SPAN_BEGIN : STZ_SPAN_COMPLETE;
        span.end_time = STZ_MIN(event->time + event->duration, STZ_MAX_SPAN_TIME);
        span.frame =
            stz_v8_tables_intern_frame(&trace->tables, json, (struct stz_v8_frame){event->name});
    }
    trace->min_span_time = STZ_MIN(trace->min_span_time, event->time);
    return STZ_PUSH(&trace->tables.pool, &thread->spans, span);
}

static struct stz_error *add_part(struct stz_trace *trace, const struct event *event,
                                  enum stz_trace_part_kind kind, uint32_t thread)
{
    struct stz_trace_process *process =
        &trace->processes.items[trace->threads.items[thread].process];
    trace->has_samples |= event->profile.samples.count > 0;
    return STZ_PUSH(&trace->tables.pool, &process->parts,
                    {kind, event->id, thread, event->time, process->parts.count, event->profile});
}

static struct stz_error *add_event(struct stz_trace *trace, struct stz_json_reader *json,
                                   const struct event *event)
{
    uint32_t index;
    STZ_TRY(intern_thread(trace, event, &index));
    struct stz_trace_thread *thread = &trace->threads.items[index];
    const char *name = stz_v8_tables_get_string(&trace->tables, event->name);
    STZ_TRY(stz_v8_profile_check_times(&event->profile, stz_json_get_offset(json)));
    if (event->has_profile && strcmp(name, "CpuProfile") == 0)
        return add_part(trace, event, STZ_TRACE_WHOLE_PROFILE, index);
    if (event->has_profile && strcmp(name, "ProfileChunk") == 0)
        return add_part(trace, event, STZ_TRACE_PROFILE_CHUNK, index);
    if (event->phase == 'B' || event->phase == 'E' || event->phase == 'X')
        return trace->has_samples || event->is_summary ? NULL
                                                       : add_span_event(trace, json, event, thread);
    if (strcmp(name, "Profile") == 0)
        return add_part(trace, event, STZ_TRACE_PROFILE_START, index);
    if (event->phase == 'M' && strcmp(name, "thread_name") == 0)
        thread->name = event->name_argument;
    if (event->phase == 'M' && strcmp(name, "process_name") == 0)
        trace->processes.items[thread->process].name = event->name_argument;
    return NULL;
}

/* Returns false if it fails inside an event. */
static bool read_events(struct stz_trace *trace, struct stz_json_reader *json)
{
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        struct event event = {0};
        read_event(&trace->tables, json, &event);
        if (json->has_failed)
            return false;
        stz_json_set_error(json, add_event(trace, json, &event));
    }
    return true;
}

struct stz_error *stz_trace_read(struct stz_trace *trace, struct stz_stream *stream)
{
    static const char *const split_patterns[] = {
        STZ_JSON_OBJECT_SEPARATOR "\"args\":", STZ_JSON_OBJECT_SEPARATOR "\"pid\":", NULL};
    STZ_SCOPED(stz_json_reader) json = {0};
    STZ_TRY(stz_json_reader_init(&json, stream, split_patterns));
    if (stz_json_peek_kind(&json) == STZ_JSON_ARRAY) {
        /* The format allows a bare array to end without its closing bracket. */
        if (read_events(trace, &json) && stz_json_is_truncated(&json))
            return NULL;
    } else {
        for (stz_json_enter_object(&json); stz_json_next_member(&json);)
            if (stz_json_is_key(&json, "traceEvents"))
                read_events(trace, &json);
    }
    stz_json_expect_end(&json);
    return stz_json_take_error(&json);
}
