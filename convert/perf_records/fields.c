/* Decodes sample fields in the order that perf_event_open(2) documents. See fields.h. */
#include "convert/perf_records/fields.h"

#include "convert/perf_events.h"

enum { WORD_SIZE = sizeof(uint64_t) };

/* Returns the total size of the one-word fields whose bits are in both masks. */
static inline size_t get_fields_size(uint64_t enabled_mask, uint64_t field_mask)
{
    size_t size = 0;
    for (enabled_mask &= field_mask; enabled_mask; enabled_mask &= enabled_mask - 1)
        size += WORD_SIZE;
    return size;
}

/*
 * Returns the word that has `size_before` bytes before it in a sample, or `size_after` bytes after
 * it in any other record. Sets `*is_missing` if the record is too short.
 */
static inline uint64_t peek_word(const struct stz_perf_record *record, size_t size_before,
                                 size_t size_after, bool *is_missing)
{
    struct stz_cursor body = record->body;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    stz_cursor_read_array(&body, is_sample ? size_before : body.size - size_after - WORD_SIZE, 1);
    uint64_t word = stz_cursor_read_u64(&body);
    *is_missing |= body.overrun;
    return word;
}

/* All events store their id at the same offset, so the first event's layout locates it. */
static uint32_t find_event_index(const struct stz_perf_header *header,
                                 const struct stz_perf_record *record)
{
    if (header->events.count <= 1)
        return header->events.count ? 0 : STZ_NO_INDEX;
    const struct perf_event_attr *first_event = &header->events.items[0];
    uint64_t sample_type = first_event->sample_type;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (!(sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        !(is_sample || first_event->sample_id_all))
        return 0;

    /* PERF_SAMPLE_IDENTIFIER is the first word of a sample, and the last of other records. */
    if (sample_type & PERF_SAMPLE_IDENTIFIER)
        sample_type = 0;
    uint64_t fields_before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t fields_after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    bool is_missing = false;
    uint64_t id = peek_word(record, get_fields_size(sample_type, fields_before),
                            get_fields_size(sample_type, fields_after), &is_missing);
    uint32_t event_index = stz_perf_header_find_event(header, id);
    /* Records that perf synthesizes have id 0 and the first event's layout. */
    return event_index == STZ_NO_INDEX && !is_missing && !(is_sample && id) ? 0 : event_index;
}

static bool is_bpf_output_event(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
}

struct stz_perf_sort_key stz_perf_record_get_sort_key(const struct stz_perf_header *header,
                                                      const struct stz_perf_record *record)
{
    struct stz_perf_sort_key key = {.event_index = find_event_index(header, record)};
    if (key.event_index == STZ_NO_INDEX)
        return key;
    const struct perf_event_attr *attr = &header->events.items[key.event_index];
    uint64_t sample_type = attr->sample_type;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (!(sample_type & PERF_SAMPLE_TIME) || !(is_sample || attr->sample_id_all)) {
        key.skips_ordering =
            !((sample_type | header->events.items[0].sample_type) & PERF_SAMPLE_TIME);
        return key;
    }

    uint64_t fields_before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    uint64_t fields_after =
        PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    bool is_missing = false;
    uint64_t time = peek_word(record, get_fields_size(sample_type, fields_before),
                              get_fields_size(sample_type, fields_after), &is_missing);
    if (time >= STZ_PERF_OFF_CPU_SUMMARY_TIME && is_bpf_output_event(attr))
        return key;
    if (is_missing || (is_sample && time > STZ_MAX_TIME))
        return (struct stz_perf_sort_key){.event_index = STZ_NO_INDEX};
    if (time > STZ_MAX_TIME)
        return key;
    return (struct stz_perf_sort_key){
        .event_index = key.event_index, .has_time = true, .time = (int64_t)time};
}

struct stz_perf_thread_id stz_perf_record_get_thread_id(const struct perf_event_attr *attr,
                                                        const struct stz_perf_record *record)
{
    uint64_t fields_after = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                            PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    bool is_missing = !attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TID);
    uint64_t word =
        peek_word(record, 0, get_fields_size(attr->sample_type, fields_after), &is_missing);
    return is_missing ? (struct stz_perf_thread_id){0}
                      : (struct stz_perf_thread_id){(uint32_t)word, (uint32_t)(word >> 32)};
}

struct stz_perf_thread_id stz_perf_record_get_subject_thread(const struct stz_perf_record *record)
{
    struct stz_cursor body = record->body;
    struct stz_perf_thread_id id = {stz_cursor_read_u32(&body)};
    if (record->type != PERF_RECORD_COMM)
        stz_cursor_read_u32(&body); /* the parent's pid */
    id.tid = stz_cursor_read_u32(&body);
    return id;
}

/* Reads a word if `is_present` is nonzero. Otherwise returns 0. */
static inline uint64_t read_optional_word(struct stz_cursor *body, uint64_t is_present)
{
    return is_present ? stz_cursor_read_u64(body) : 0;
}

static inline struct stz_cursor read_array_slice(struct stz_cursor *body, uint64_t count,
                                                 size_t item_size)
{
    /* Clamping prevents overflow. The clamped size still exceeds any record, so it overruns. */
    return stz_cursor_read_slice(body, STZ_MIN(count, UINT16_MAX) * item_size);
}

static inline void decode_counters(struct stz_cursor *body, struct stz_perf_sample *sample)
{
    uint64_t format = sample->attr->read_format;
    size_t times_size =
        get_fields_size(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t counter_size =
        WORD_SIZE + get_fields_size(format, PERF_FORMAT_ID | STZ_PERF_FORMAT_LOST);
    if (!(format & PERF_FORMAT_GROUP)) {
        /* The counter of a single event is redundant with the period. */
        stz_cursor_read_array(body, counter_size + times_size, 1);
        return;
    }
    uint64_t counter_count = stz_cursor_read_u64(body);
    stz_cursor_read_array(body, times_size, 1);
    sample->counters = read_array_slice(body, counter_count, counter_size);
    sample->counter_size = format & PERF_FORMAT_ID ? counter_size : 0;
}

static void decode_branches(struct stz_cursor *body, struct stz_perf_sample *sample)
{
    uint64_t branch_count = stz_cursor_read_u64(body);
    uint64_t branch_type = sample->attr->branch_sample_type;
    read_optional_word(body, branch_type & STZ_PERF_BRANCH_HW_INDEX);
    sample->branches = read_array_slice(body, branch_count, sizeof(struct perf_branch_entry));
    if (branch_type & STZ_PERF_BRANCH_COUNTERS)
        read_array_slice(body, branch_count, WORD_SIZE);
}

static void decode_user_stack(struct stz_cursor *body, struct stz_perf_sample *sample)
{
    uint64_t reserved_size = stz_cursor_read_u64(body);
    sample->stack = stz_cursor_read_slice(body, reserved_size);
    uint64_t copied_size = read_optional_word(body, reserved_size);
    sample->stack.size = (size_t)STZ_MIN(copied_size, sample->stack.size);
}

static bool is_off_cpu_event(const struct stz_perf_header *header, uint32_t event_index)
{
    if (!is_bpf_output_event(&header->events.items[event_index]) ||
        event_index >= header->event_names.count)
        return false;
    const char *name = header->event_names.items[event_index];
    return name && strcmp(name, STZ_PERF_OFF_CPU_EVENT) == 0;
}

/*
 * If the off-CPU event has raw data, that describes the blocked thread, and the other fields
 * describe the thread that ran the BPF program. Returns false if `raw_data` is malformed.
 */
static bool decode_off_cpu_data(struct stz_cursor raw_data, struct stz_perf_sample *sample)
{
    sample->pid = stz_cursor_read_u32(&raw_data);
    sample->tid = stz_cursor_read_u32(&raw_data);
    sample->period = stz_cursor_read_u64(&raw_data);
    sample->chain = read_array_slice(&raw_data, stz_cursor_read_u64(&raw_data), WORD_SIZE);
    struct stz_cursor chain = sample->chain;
    stz_cursor_read_u64(&chain); /* PERF_CONTEXT_USER */
    sample->ip = stz_cursor_read_u64(&chain);
    sample->cpu_mode = PERF_RECORD_MISC_USER;
    sample->register_abi = 0;
    sample->branches = (struct stz_cursor){0};
    return !raw_data.overrun && sample->period <= INT64_MAX;
}

/* The fields after the user stack are not needed, and are not read. */
void stz_perf_record_decode_sample(const struct stz_perf_header *header, uint32_t event_index,
                                   struct stz_perf_record *record, struct stz_perf_sample *sample)
{
    /* For speed: a local cursor stays in registers, and `sample` is not zeroed as a unit. */
    struct stz_cursor body = stz_cursor_from_bytes(record->body.bytes, record->body.size, 0);
    const struct perf_event_attr *attr = &header->events.items[event_index];
    uint64_t sample_type = attr->sample_type;
    sample->attr = attr;
    sample->has_joined_chain = false;
    sample->cpu_mode = stz_perf_record_get_cpu_mode(record);
    sample->counter_size = 0;
    sample->chain = sample->branches = sample->stack = (struct stz_cursor){0};

    read_optional_word(&body, sample_type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = read_optional_word(&body, sample_type & PERF_SAMPLE_IP);
    sample->pid = sample->tid = STZ_PERF_KERNEL_PID;
    if (sample_type & PERF_SAMPLE_TID) {
        sample->pid = stz_cursor_read_u32(&body);
        sample->tid = stz_cursor_read_u32(&body);
    }
    uint64_t skipped_fields =
        PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
    stz_cursor_read_array(&body, get_fields_size(sample_type, skipped_fields), 1);
    sample->cpu = (uint32_t)read_optional_word(&body, sample_type & PERF_SAMPLE_CPU);
    uint64_t fixed_period = attr->freq ? 1 : attr->sample_period;
    sample->period = sample_type & PERF_SAMPLE_PERIOD ? stz_cursor_read_u64(&body) : fixed_period;
    body.overrun |= sample->period > INT64_MAX;

    if (sample_type & PERF_SAMPLE_READ)
        decode_counters(&body, sample);
    if (sample_type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = read_array_slice(&body, stz_cursor_read_u64(&body), WORD_SIZE);
    struct stz_cursor raw_data = {0};
    if (sample_type & PERF_SAMPLE_RAW)
        raw_data = stz_cursor_read_slice(&body, stz_cursor_read_u32(&body));
    if (sample_type & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(&body, sample);
    sample->register_abi = read_optional_word(&body, sample_type & PERF_SAMPLE_REGS_USER);
    if (sample->register_abi)
        sample->registers =
            stz_cursor_read_slice(&body, get_fields_size(attr->sample_regs_user, UINT64_MAX));
    if (sample_type & PERF_SAMPLE_STACK_USER)
        decode_user_stack(&body, sample);
    if (raw_data.size && is_off_cpu_event(header, event_index))
        body.overrun |= !decode_off_cpu_data(raw_data, sample);
    record->body.overrun = body.overrun;
}
