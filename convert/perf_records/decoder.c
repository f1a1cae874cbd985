/* Dispatches each record by its type. See decoder.h. */
#include "convert/perf_records/decoder.h"

/* A sweep visits every thread, so this bounds the samples that each record of a file can cause. */
enum { MAX_SWEPT_THREADS_PER_RECORD = 16 };

/* The last step for each sample. `context` is the decoder. */
static inline struct stz_error *
write_sample(void *context, const struct stz_perf_sample *perf_sample, struct stz_sample *sample)
{
    struct stz_perf_decoder *decoder = context;
    if (decoder->session.origin.is_live) {
        const struct stz_perf_process *process =
            &decoder->tasks.processes.items[sample->context.process];
        decoder->stack_builder.generated_start = process->anonymous_start;
        decoder->stack_builder.generated_end = process->anonymous_end;
    }
    STZ_TRY(stz_perf_stack_builder_build_stack(&decoder->stack_builder, perf_sample, sample));
    STZ_TRY(stz_address_space_prefetch_symbols(decoder->session.address_space, sample));
    if (!decoder->thread_times.tasks)
        return stz_writer_add_sample(decoder->session.writer, sample);
    size_t event_index = (size_t)(perf_sample->attr - decoder->session.header.events.items);
    enum stz_perf_sample_role role = decoder->values.event_values.items[event_index].role;
    decoder->stack_counts[role].total++;
    decoder->stack_counts[role].truncated += (sample->context.flags & STZ_SAMPLE_TRUNCATED) != 0;
    return stz_perf_thread_times_add_sample(&decoder->thread_times, perf_sample, role, *sample);
}

struct stz_error *stz_perf_decoder_init(struct stz_perf_decoder *decoder, struct stz_writer *writer,
                                        struct stz_perf_origin origin)
{
    struct stz_perf_session *session = &decoder->session;
    *decoder = (struct stz_perf_decoder){.session = {.origin = origin, .writer = writer}};
    stz_perf_tasks_init(&decoder->tasks, session);
    stz_perf_stack_builder_init(&decoder->stack_builder, session);
    stz_perf_values_init(&decoder->values, session);
    stz_perf_jit_init(&decoder->jit, &decoder->tasks);
    decoder->deferred = (struct stz_perf_deferred){&session->header, write_sample, decoder};
    STZ_TRY(stz_symbolizer_create(writer, origin.options, &session->symbolizer));
    STZ_TRY(stz_address_space_create(writer, session->symbolizer, &session->address_space));
    stz_writer_set_namer(writer, stz_perf_jit_get_symbolizer_callback(&decoder->jit));
    return NULL;
}

void stz_perf_decoder_deinit(struct stz_perf_decoder *decoder)
{
    if (decoder->session.writer)
        stz_writer_set_namer(decoder->session.writer, (struct stz_namer){0});
    stz_perf_deferred_deinit(&decoder->deferred);
    stz_perf_jit_deinit(&decoder->jit);
    stz_perf_stack_builder_deinit(&decoder->stack_builder);
    stz_address_space_destroy(decoder->session.address_space);
    stz_symbolizer_destroy(decoder->session.symbolizer);
    stz_perf_header_deinit(&decoder->session.header);
    stz_pool_deinit(&decoder->session.pool);
}

/* ---- Records ---- */

struct stz_error *stz_perf_decoder_count_malformed_record(struct stz_perf_decoder *decoder,
                                                          const struct stz_perf_record *record)
{
    STZ_TRY(STZ_EXTEND(&decoder->session.pool, &decoder->malformed_by_file,
                       (size_t)record->file_index + 1));
    struct stz_perf_malformed_records *malformed =
        &decoder->malformed_by_file.items[record->file_index];
    if (!malformed->count++ || record->offset < malformed->first_offset)
        malformed->first_offset = record->offset;
    return NULL;
}

/*
 * Records without times are in the order of the per-CPU buffers, so a sample can precede the exec
 * and the mapping that it refers to. Returns whether `perf_sample` may be such a sample.
 */
static bool precedes_its_mapping(const struct stz_perf_decoder *decoder,
                                 const struct stz_perf_sample *perf_sample, stz_id process_id)
{
    /* The amounts of a group depend on the order of its samples. */
    return perf_sample->cpu_mode == PERF_RECORD_MISC_USER && !perf_sample->counter_size &&
           !decoder->tasks.processes.items[process_id].jit_process_id &&
           !stz_address_space_find_mapping(decoder->session.address_space, process_id,
                                           perf_sample->ip)
                .module;
}

/* `record_index` is the index of `record` in its batch. */
static struct stz_error *handle_sample(struct stz_perf_decoder *decoder,
                                       struct stz_perf_record *record, struct stz_perf_sort_key key,
                                       size_t record_index)
{
    struct stz_perf_sample perf_sample;
    stz_perf_record_decode_sample(&decoder->session.header, key.event_index, record, &perf_sample);
    if (record->body.overrun)
        return NULL;

    struct stz_sample sample = decoder->zeroed_sample;
    sample.context.thread = perf_sample.tid;
    sample.cpu = perf_sample.cpu;
    if (key.has_time)
        sample.time = key.time;
    else
        sample.context.flags |= STZ_SAMPLE_NO_TIME;
    if (perf_sample.attr->sample_type & PERF_SAMPLE_CPU)
        sample.context.flags |= STZ_SAMPLE_HAS_CPU;
    STZ_TRY(stz_perf_tasks_resolve_process(&decoder->tasks, &perf_sample, key.time,
                                           &sample.context.process));
    if (!key.has_time) {
        if (!decoder->is_batch_complete &&
            precedes_its_mapping(decoder, &perf_sample, sample.context.process))
            return STZ_PUSH(&decoder->session.pool, &decoder->postponed_indexes, record_index);
        STZ_TRY(stz_perf_tasks_resolve_untimed_process(&decoder->tasks, perf_sample.tid,
                                                       &sample.context.process));
    }
    STZ_TRY(stz_perf_values_fill_sample(&decoder->values, key.event_index, &perf_sample, &sample));
    uint64_t cookie;
    if (stz_perf_sample_get_cookie(&perf_sample, &cookie))
        return stz_perf_deferred_add_sample(&decoder->deferred, record, key.event_index, cookie,
                                            &sample);
    return write_sample(decoder, &perf_sample, &sample);
}

static void add_saturating(uint64_t *sum, uint64_t addend)
{
    if (__builtin_add_overflow(*sum, addend, sum))
        *sum = UINT64_MAX;
}

/* Applies the effect of `record`, if it has any, on the states of threads. */
static struct stz_error *update_thread_times(struct stz_perf_decoder *decoder,
                                             struct stz_perf_record record,
                                             struct stz_perf_sort_key key)
{
    struct stz_perf_thread_times *times = &decoder->thread_times;
    const struct perf_event_attr *attr = &decoder->session.header.events.items[key.event_index];
    decoder->last_time = STZ_MAX(decoder->last_time, key.time);
    if (record.type == PERF_RECORD_LOST && attr->context_switch) {
        decoder->session.warnings[STZ_PERF_WARNING_LOST_TASK_RECORDS] = true;
        stz_perf_thread_times_invalidate_states(times);
    }
    if (++decoder->unswept_record_count * MAX_SWEPT_THREADS_PER_RECORD >= times->threads.count) {
        decoder->unswept_record_count = 0;
        STZ_TRY(stz_perf_thread_times_sweep_waits(times, key.time));
    }

    bool is_switch =
        record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE;
    struct stz_perf_thread_id id = is_switch ? stz_perf_record_get_thread_id(attr, &record)
                                             : stz_perf_record_get_subject_thread(&record);
    /* The records that perf synthesizes have the time 0. */
    if (!key.time || !stz_perf_thread_id_is_valid(id))
        return NULL;
    if (is_switch) {
        enum stz_perf_thread_state state =
            !(record.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? STZ_PERF_THREAD_RUNNING
            : record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STZ_PERF_THREAD_RUNNABLE
                                                                : STZ_PERF_THREAD_BLOCKED;
        return stz_perf_thread_times_set_state(times, id, state, key.time);
    }
    if (record.type == PERF_RECORD_FORK)
        return stz_perf_thread_times_set_state(times, id, STZ_PERF_THREAD_RUNNABLE, key.time);
    if (record.type == PERF_RECORD_EXIT)
        return stz_perf_thread_times_remove_thread(times, id.tid, key.time);
    if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC)
        return stz_perf_thread_times_handle_exec(times, id.pid, key.time);
    return NULL;
}

/* Handles a kernel record. Leaves its body overrun if it is malformed. */
static struct stz_error *handle_record(struct stz_perf_decoder *decoder,
                                       struct stz_perf_record *record, struct stz_perf_sort_key key,
                                       size_t record_index)
{
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return handle_sample(decoder, record, key, record_index);
    case STZ_PERF_RECORD_CALLCHAIN_DEFERRED:
        return stz_perf_deferred_handle_record(&decoder->deferred, record, key.event_index);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return stz_perf_tasks_handle_mmap(&decoder->tasks, record, key.time);
    case PERF_RECORD_COMM:
        return stz_perf_tasks_handle_comm(&decoder->tasks, record, key.time);
    case PERF_RECORD_FORK:
        return stz_perf_tasks_handle_fork(&decoder->tasks, record, key.time);
    case PERF_RECORD_EXIT:
        stz_perf_tasks_handle_exit(&decoder->tasks, record, key.time);
        return NULL;
    case PERF_RECORD_KSYMBOL:
        return stz_perf_jit_handle_ksymbol(&decoder->jit, record, key.time);
    case PERF_RECORD_THROTTLE:
        decoder->throttle_count++;
        return NULL;
    case PERF_RECORD_LOST:
        stz_cursor_read_u64(&record->body); /* event id */
        /* The recorder's task records have their own buffers, so losing those loses no samples. */
        if (decoder->session.origin.is_live &&
            decoder->session.header.events.items[key.event_index].context_switch)
            return NULL;
        add_saturating(&decoder->kernel_lost_count, stz_cursor_read_u64(&record->body));
        return NULL;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record->misc & STZ_PERF_MISC_DROPPED_BY_FILTER))
            add_saturating(key.has_time && key.time ? &decoder->hardware_lost_count
                                                    : &decoder->summary_lost_count,
                           stz_cursor_read_u64(&record->body));
        return NULL;
    default:
        return NULL;
    }
}

/* Enables the wall-clock values if the recording has context-switch records with threads and times.
 */
static struct stz_error *enable_thread_times(struct stz_perf_decoder *decoder)
{
    uint64_t required_fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    bool has_switches = false;
    STZ_EACH (attr, &decoder->session.header.events)
        has_switches |= attr->context_switch && attr->sample_id_all &&
                        (attr->sample_type & required_fields) == required_fields;
    if (!has_switches)
        return NULL;
    struct stz_perf_thread_times_options options = {.counts_wall_time = true};
    STZ_TRY(stz_perf_values_prepare_thread_times(&decoder->values, &options));
    return stz_perf_thread_times_init(&decoder->thread_times, &decoder->tasks, options);
}

struct stz_error *stz_perf_decoder_handle_batch(struct stz_perf_decoder *decoder,
                                                const struct stz_perf_batch *batch)
{
    /* In pipe mode, the events and the clock are not known before the first batch. */
    if (!decoder->session.source_id) {
        STZ_TRY(stz_perf_session_add_source(&decoder->session));
        STZ_TRY(enable_thread_times(decoder));
    }
    /* The postponed samples follow all records of the batch. */
    stz_u64_vector *postponed = &decoder->postponed_indexes;
    postponed->count = 0;
    for (size_t i = 0; i < batch->record_count + postponed->count; i++) {
        decoder->is_batch_complete = i >= batch->record_count;
        size_t record_index =
            decoder->is_batch_complete ? (size_t)postponed->items[i - batch->record_count] : i;
        struct stz_perf_record record;
        struct stz_perf_sort_key key;
        stz_perf_batch_get_record(batch, record_index, &record, &key);
        if (decoder->thread_times.tasks && key.has_time)
            STZ_TRY(update_thread_times(decoder, record, key));
        STZ_TRY(handle_record(decoder, &record, key, record_index));
        if (record.body.overrun)
            STZ_TRY(stz_perf_decoder_count_malformed_record(decoder, &record));
    }
    return NULL;
}

struct stz_error *stz_perf_decoder_flush_samples(struct stz_perf_decoder *decoder)
{
    STZ_TRY(stz_perf_deferred_flush_samples(&decoder->deferred));
    return stz_perf_thread_times_remove_all_threads(&decoder->thread_times, decoder->last_time);
}

/* ---- Notes ---- */

/* Adds nothing if `count` is 0 and `text` is NULL. */
static struct stz_error *add_note(const struct stz_perf_session *session, enum stz_note_kind kind,
                                  uint64_t count, const char *text)
{
    struct stz_note note = {session->source_id, kind, count, text};
    return count || text ? stz_writer_add_note(session->writer, &note) : NULL;
}

struct stz_error *stz_perf_decoder_add_notes(struct stz_perf_decoder *decoder)
{
    struct stz_perf_session *session = &decoder->session;
    /* Symbolizing the last block can set warnings, so it must precede the notes. */
    STZ_TRY(stz_writer_end_block(session->writer));
    if (session->origin.is_live)
        STZ_TRY(stz_perf_jit_symbolize_live_addresses(&decoder->jit));
    uint64_t lost_count = STZ_MAX(decoder->kernel_lost_count, decoder->summary_lost_count);
    add_saturating(&lost_count, decoder->hardware_lost_count);
    STZ_TRY(add_note(session, STZ_NOTE_LOST_SAMPLES, lost_count, NULL));
    STZ_TRY(add_note(session, STZ_NOTE_THROTTLED, decoder->throttle_count, NULL));
    if (!session->origin.is_live) {
        STZ_TRY(add_note(session, STZ_NOTE_DEFAULT_VALUE, 0,
                         decoder->thread_times.has_wait_stacks
                             ? STZ_PERF_WALL_VALUE
                             : stz_perf_values_get_default_name(&decoder->values)));
        session->warnings[STZ_PERF_WARNING_NO_SAMPLES] = !decoder->values.periods.sample_count;
    }
    return stz_perf_session_add_warning_notes(session);
}
