/* Applies the rules of convert/perf_events.h to printed events. See metadata.h. */
#include "convert/perf_script/metadata.h"

#include "util/limit_check.h"

/* The name of the value if the text has periods but no event names. */
#define UNNAMED_EVENT "period"

/* Interns `text` in `map`, after trying the index that is in `*index`. */
static struct stz_error *intern_with_hint(struct stz_pool *pool, struct stz_map *map,
                                          struct stz_span text, uint32_t *index)
{
    size_t length = stz_span_get_length(text), key_length;
    if (*index < map->count) {
        const void *key = stz_map_get_key_bytes(map, *index, &key_length);
        if (key_length == length && memcmp(key, text.start, length) == 0)
            return NULL;
    }
    return stz_map_intern_bytes(pool, map, text.start, length, index);
}

/* ---- Events ---- */

static struct stz_error *parse_event_name(struct stz_pool *pool, struct stz_span event,
                                          struct stz_perf_event_name *parsed)
{
    const char *name = stz_span_copy_string(pool, event);
    STZ_TRY(stz_check_allocation(name));
    if (strcmp(name, "samples") == 0)
        name = "samples#1";
    return stz_perf_event_parse_name(pool, *name ? name : UNNAMED_EVENT, parsed);
}

static struct stz_error *add_source(struct stz_script_metadata *metadata,
                                    const struct stz_script_header *header)
{
    struct stz_perf_event_name name;
    STZ_TRY(parse_event_name(&metadata->pool, header->event, &name));
    struct stz_source source = {.name = "perf"};
    if (header->has_period && stz_perf_event_is_clock(name.value_name)) {
        source.period = (int64_t)header->period;
        source.period_type = name.value_name;
        source.period_unit = stz_perf_event_get_unit(name.value_name);
    }
    return stz_writer_add_source(metadata->job->writer, &source, &metadata->source);
}

static struct stz_error *intern_value_type(struct stz_script_metadata *metadata,
                                           const struct stz_value_type *type, stz_id *id)
{
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&metadata->pool, &metadata->value_names, type->name,
                                 strlen(type->name), &index));
    STZ_TRY(STZ_EXTEND(&metadata->pool, &metadata->value_types, metadata->value_names.count));
    stz_id *cached_id = &metadata->value_types.items[index];
    enum stz_perf_event_priority priority = stz_perf_event_get_priority(type->name);
    enum stz_perf_event_priority max_priority =
        stz_perf_event_get_priority(metadata->preferred_name ? metadata->preferred_name : "");
    /* One value type is reserved for "samples", and one for a clock or cycles event. */
    size_t reserved_count = STZ_MAX(priority, max_priority) == STZ_PERF_PRIORITY_CPU_TIME ? 1 : 2;
    if (!*cached_id && metadata->value_type_count + reserved_count < STZ_MAX_VALUE_TYPES) {
        STZ_TRY(stz_writer_add_value_type(metadata->job->writer, type, cached_id));
        metadata->value_type_count++;
        if (!metadata->preferred_name || priority > max_priority)
            metadata->preferred_name = type->name;
    }
    *id = *cached_id;
    return NULL;
}

static struct stz_error *add_event(struct stz_script_metadata *metadata,
                                   const struct stz_script_header *header)
{
    struct stz_writer *writer = metadata->job->writer;
    struct stz_perf_event_name name;
    STZ_TRY(parse_event_name(&metadata->pool, header->event, &name));
    struct stz_script_event event = {.is_clock = stz_perf_event_is_clock(name.value_name)};
    bool is_named = !stz_span_is_empty(header->event);
    if (*name.pmu)
        STZ_TRY(stz_writer_add_label(writer, &(struct stz_label){STZ_PERF_PMU_LABEL, name.pmu},
                                     &event.labels));
    struct stz_label label = {STZ_PERF_EVENT_LABEL, name.value_name, .next = event.labels};
    if (is_named)
        STZ_TRY(stz_writer_add_label(writer, &label, &event.labels));

    /* perf does not print a tracepoint's period, which is 1 by default. */
    struct stz_value_type type = {name.value_name, stz_perf_event_get_unit(name.value_name)};
    if (!header->has_period && !stz_script_event_is_tracepoint(header->event)) {
        type.unit = "samples";
        metadata->has_unknown_periods |= is_named && !event.is_clock;
    }
    if (is_named || header->has_period)
        STZ_TRY(intern_value_type(metadata, &type, &event.value_type));
    return STZ_PUSH(&metadata->pool, &metadata->events, event);
}

/* ---- Threads ---- */

static struct stz_error *add_name(struct stz_script_metadata *metadata, struct stz_name name,
                                  struct stz_span comm)
{
    STZ_SCOPED(stz_pool) pool = {0};
    STZ_TRY(stz_check_allocation(name.text = stz_span_copy_string(&pool, comm)));
    return *name.text ? stz_writer_add_name(metadata->job->writer, &name) : NULL;
}

static struct stz_error *add_thread(struct stz_script_metadata *metadata, uint32_t pid)
{
    struct stz_script_thread thread = {.comm_index = STZ_NO_INDEX};
    STZ_TRY(STZ_INTERN(&metadata->pool, &metadata->pids, &pid, &thread.process_index));
    if (thread.process_index == metadata->processes.count) {
        struct stz_process process = {metadata->source, pid,
                                      .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
        stz_id id;
        STZ_TRY(stz_writer_add_process(metadata->job->writer, &process, &id));
        STZ_TRY(STZ_PUSH(&metadata->pool, &metadata->processes, {id, STZ_NO_INDEX}));
    }
    return STZ_PUSH(&metadata->pool, &metadata->threads, thread);
}

/* A process has the name of its main thread, or until that has a sample, that of its first. */
static struct stz_error *rename_thread(struct stz_script_metadata *metadata,
                                       const struct stz_script_header *header,
                                       const struct stz_sample *sample)
{
    struct stz_script_thread *thread = &metadata->threads.items[metadata->thread_index];
    struct stz_script_process *process = &metadata->processes.items[thread->process_index];
    struct stz_name name = {STZ_NAME_THREAD, .process = process->id,
                            .number = sample->context.thread,
                            .time = thread->comm_index == STZ_NO_INDEX ? 0 : sample->time};
    thread->comm_index = metadata->comm_index;
    STZ_TRY(add_name(metadata, name, header->comm));
    if (!header->has_pid || process->comm_index == thread->comm_index ||
        (process->comm_index != STZ_NO_INDEX && header->pid != header->tid))
        return NULL;
    process->comm_index = thread->comm_index;
    name.kind = STZ_NAME_PROCESS;
    name.number = 0;
    return add_name(metadata, name, header->comm);
}

static struct stz_error *resolve_thread(struct stz_script_metadata *metadata,
                                        const struct stz_script_header *header,
                                        struct stz_sample *sample)
{
    STZ_TRY(
        intern_with_hint(&metadata->pool, &metadata->comms, header->comm, &metadata->comm_index));
    /* Without a tid, each distinct COMM is a thread. */
    uint32_t tid = header->has_tid                   ? header->tid
                   : stz_span_is_empty(header->comm) ? 0
                                                     : metadata->comm_index + 1;
    uint32_t key[] = {header->has_pid ? header->pid : 0, tid};
    STZ_TRY(STZ_INTERN_WITH_HINT(&metadata->pool, &metadata->thread_keys, &key,
                                 &metadata->thread_index));
    if (metadata->thread_index == metadata->threads.count)
        STZ_TRY(add_thread(metadata, key[0]));
    const struct stz_script_thread *thread = &metadata->threads.items[metadata->thread_index];
    sample->context.process = metadata->processes.items[thread->process_index].id;
    sample->context.thread = tid;
    return thread->comm_index == metadata->comm_index ? NULL
                                                      : rename_thread(metadata, header, sample);
}

struct stz_error *stz_script_metadata_fill_sample(struct stz_script_metadata *metadata,
                                                  const struct stz_script_header *header,
                                                  struct stz_sample *sample)
{
    uint64_t period = header->has_period ? header->period : 1;
    STZ_TRY(stz_value_check_limit("the time in nanoseconds", header->time, STZ_MAX_TIME));
    STZ_TRY(stz_value_check_limit("the period", period, INT64_MAX));
    if (!metadata->source)
        STZ_TRY(add_source(metadata, header));
    STZ_TRY(intern_with_hint(&metadata->pool, &metadata->event_names, header->event,
                             &metadata->event_index));
    if (metadata->event_index == metadata->events.count)
        STZ_TRY(add_event(metadata, header));
    const struct stz_script_event *event = &metadata->events.items[metadata->event_index];
    stz_perf_period_statistics_add_sample(&metadata->periods, period, event->is_clock);
    metadata->value = (struct stz_value){event->value_type, (int64_t)period};
    *sample = (struct stz_sample){
        .context.flags = (header->has_time ? 0 : STZ_SAMPLE_NO_TIME) |
                         (header->has_cpu ? STZ_SAMPLE_HAS_CPU : 0),
        .context.labels = event->labels,
        .time = (int64_t)header->time,
        .cpu = header->has_cpu ? header->cpu : 0,
        .values = &metadata->value,
        .value_count = event->value_type != 0,
    };
    return resolve_thread(metadata, header, sample);
}

struct stz_error *stz_script_metadata_add_notes(struct stz_script_metadata *metadata)
{
    struct stz_import_job *job = metadata->job;
    if (metadata->has_unknown_periods)
        STZ_TRY(stz_import_job_add_warning(
            job, metadata->source,
            "the text has no periods, so all samples have the same weight; print them with `perf "
            "script -F +period`"));
    if (metadata->value_type_count < metadata->value_names.count)
        STZ_TRY(stz_import_job_add_warning(
            job, metadata->source,
            "only %zu of %zu events are values; select the others with --value samples --label "
            "event=NAME",
            metadata->value_type_count, metadata->value_names.count));
    struct stz_note note = {metadata->source, STZ_NOTE_DEFAULT_VALUE};
    note.text = stz_perf_event_select_default(metadata->preferred_name, metadata->value_names.count,
                                              &metadata->periods);
    return note.text ? stz_writer_add_note(job->writer, &note) : NULL;
}
