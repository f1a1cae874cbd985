/*
 * The consumer side of a sample buffer: copies its records to a writer. The shared memory is
 * untrusted, because producers may be concurrent, dead or faulty. Each shared word is read once
 * into private memory, and is validated before it is used as a size or an index.
 *
 * Losses are not detected individually. They are the number of records that producers submitted,
 * minus those that were written or may still be in unread slots.
 */
#include "util/limit_check.h"
#include "util/pool.h"
#include "writer/add_metadata.h"
#include "writer/buffer/buffer_layout.h"

#include <time.h>

enum {
    DEFAULT_TIMEOUT_MS = 1000,
    RELEASE_BATCH_SLOTS = 1024, /* drained slots are released to producers in batches this large */
};

struct stz_drain {
    struct stz_pool pool; /* owns the drain */
    struct stz_drain_options options;
    struct stz_writer *writer;
    struct stz_buffer *buffer;
    uint32_t slot_count, max_depth; /* validated copies from the buffer's header */
    bool is_ring;
    bool releases_slots; /* advances the buffer's `tail`; false for a ring and for a dump */

    uint64_t read_position;
    uint64_t expired_position; /* an unfinished record before this position is skipped as lost */
    /* The timeout of the records before `timeout_head` started at `timeout_start_ms`. */
    uint64_t timeout_head;
    int64_t timeout_start_ms;

    /* The buffer's `accounted_counts` from earlier drains, when this one was created. */
    uint64_t initial_accounted_counts[STZ_RECORD_KIND_COUNT];
    struct stz_drain_counts counts;

    uint64_t *record_body; /* a private copy of the current record's words after its header */
    uint8_t *pc_kinds;     /* of the current sample */
};

/* Checks that the `size` bytes at `buffer` start with a buffer header. */
static struct stz_error *check_buffer_header(const struct stz_buffer *buffer, size_t size)
{
    if (size < sizeof *buffer)
        return STZ_MALFORMED("sample buffer size is %zu bytes, expected at least %zu", size,
                             sizeof *buffer);
    if ((uintptr_t)buffer % _Alignof(struct stz_buffer))
        return STZ_MALFORMED("sample buffer address is %p, expected a multiple of %zu",
                             (const void *)buffer, _Alignof(struct stz_buffer));
    uint64_t magic = buffer->magic;
    if (magic != STZ_BUFFER_MAGIC)
        return STZ_MALFORMED("sample buffer magic is 0x%" PRIx64 ", expected 0x%" PRIx64, magic,
                             STZ_BUFFER_MAGIC);
    return NULL;
}

/* Validates `drain->buffer`, which has `size` bytes, and positions `drain` at its tail. */
static struct stz_error *attach_buffer(struct stz_drain *drain, size_t size)
{
    const struct stz_buffer *buffer = drain->buffer;
    STZ_TRY(check_buffer_header(buffer, size));
    const volatile struct stz_buffer *header = buffer; /* each field is read exactly once */
    drain->slot_count = header->slot_count;
    drain->max_depth = header->max_depth;
    drain->is_ring = header->kind == STZ_BUFFER_RING;
    STZ_TRY(stz_value_check_limit("a sample buffer's max_depth", drain->max_depth,
                                  STZ_MAX_STACK_DEPTH));
    if (!drain->slot_count)
        return STZ_MALFORMED("sample buffer slot count is 0, expected at least 1");
    size_t required_size =
        sizeof *buffer +
        stz_buffer_count_record_words(drain->slot_count, drain->max_depth) * sizeof(uint64_t);
    if (size < required_size)
        return STZ_MALFORMED("sample buffer size is %zu bytes, expected at least %zu for %u slots",
                             size, required_size, drain->slot_count);

    drain->releases_slots = !drain->is_ring;
    drain->read_position = atomic_load_explicit(&buffer->tail, memory_order_acquire);
    for (size_t kind = 0; kind < STZ_RECORD_KIND_COUNT; kind++)
        drain->initial_accounted_counts[kind] = atomic_load(&buffer->accounted_counts[kind]);
    STZ_TRY(
        STZ_NEW(&drain->pool, drain->record_body, stz_record_count_max_words(drain->max_depth)));
    return STZ_NEW(&drain->pool, drain->pc_kinds, drain->max_depth + 1);
}

struct stz_error *stz_drain_create(void *memory, size_t size, struct stz_writer *writer,
                                   const struct stz_drain_options *options,
                                   struct stz_drain **drain)
{
    struct stz_drain_options effective_options = {0};
    STZ_TRY(stz_options_copy_sized(options, &effective_options, sizeof effective_options));
    if (!effective_options.patience_ms)
        effective_options.patience_ms = DEFAULT_TIMEOUT_MS;
    STZ_AUTO(stz_drain) *new_drain =
        STZ_CREATE_OWNER(effective_options.allocator, struct stz_drain);
    STZ_TRY(stz_check_allocation(new_drain));
    new_drain->options = effective_options;
    new_drain->writer = writer;
    new_drain->buffer = memory;
    STZ_TRY(attach_buffer(new_drain, size));
    *drain = STZ_MOVE(new_drain);
    return NULL;
}

void stz_drain_destroy(struct stz_drain *drain)
{
    if (drain)
        stz_pool_deinit(&drain->pool);
}

const struct stz_drain_counts *stz_drain_counts(const struct stz_drain *drain)
{
    return &drain->counts;
}

/*
 * Copies the record at `read_position` to `*descriptor` and `record_body`. Returns whether it is
 * committed, well formed, at most `max_slots` long, and matches its checksum.
 */
static bool copy_record(struct stz_drain *drain, uint64_t max_slots,
                        union stz_record_descriptor *descriptor)
{
    const stz_shared_word *record =
        stz_buffer_get_record(drain->buffer, drain->slot_count, drain->read_position);
    uint64_t commit_marker = stz_record_compute_commit_marker(drain->read_position);
    if (atomic_load_explicit(&record[STZ_WORD_COMMIT_MARKER], memory_order_acquire) !=
        commit_marker)
        return false;
    descriptor->word = atomic_load_explicit(&record[STZ_WORD_DESCRIPTOR], memory_order_relaxed);
    if (descriptor->field_mask >> STZ_RECORD_FIELD_COUNT ||
        descriptor->kind >= STZ_RECORD_KIND_COUNT || descriptor->depth > drain->max_depth ||
        descriptor->stack_word_count > STZ_MAX_STACK_WORDS ||
        descriptor->value_count > STZ_MAX_VALUE_TYPES ||
        stz_record_count_slots(*descriptor) > max_slots)
        return false;
    uint64_t *copy = drain->record_body;
    uint64_t checksum = stz_record_update_checksum(commit_marker, descriptor->word);
    size_t word_count = stz_record_count_words(*descriptor);
    for (size_t i = STZ_RECORD_HEADER_WORDS; i < word_count; i++) {
        *copy = atomic_load_explicit(&record[i], memory_order_relaxed);
        checksum = stz_record_update_checksum(checksum, *copy++);
    }
    return checksum == atomic_load_explicit(&record[STZ_WORD_CHECKSUM], memory_order_relaxed);
}

/*
 * Expands the first `field_count` fields of the copied record into `fields`, with 0 for those that
 * are not stored. Returns the address of the next word.
 */
static inline const uint64_t *read_fields(const struct stz_drain *drain,
                                          union stz_record_descriptor descriptor, uint64_t *fields,
                                          size_t field_count)
{
    const uint64_t *word = drain->record_body;
#pragma GCC unroll 16
    for (size_t i = 0; i < field_count; i++)
        fields[i] = descriptor.field_mask >> i & 1 ? *word++ : 0;
    return word;
}

static stz_id get_record_process(const struct stz_drain *drain, const uint64_t *fields)
{
    return drain->options.process ? drain->options.process
                                  : (stz_id)fields[STZ_RECORD_PROCESS_AND_FLAGS];
}

/* Decodes the copied record as a sample, and passes it to the callback or the writer. */
static struct stz_error *write_sample(struct stz_drain *drain,
                                      union stz_record_descriptor descriptor)
{
    uint64_t fields[STZ_RECORD_FIELD_COUNT];
    const uint64_t *word = read_fields(drain, descriptor, fields, STZ_RECORD_FIELD_COUNT);
    uint32_t pid = descriptor.has_pid ? (uint32_t)fields[STZ_RECORD_PROCESS_AND_FLAGS] : 0;
    fields[STZ_RECORD_PROCESS_AND_FLAGS] -= pid;
    struct stz_value values[STZ_MAX_VALUE_TYPES];
    /* Lists zero members too, or the compiler clears the struct first, which is slow. */
    struct stz_sample sample = {
        .context = {.process = get_record_process(drain, fields),
                    .pid = pid,
                    .flags = (uint32_t)(fields[STZ_RECORD_PROCESS_AND_FLAGS] >> 32),
                    .labels = (stz_id)fields[STZ_RECORD_LABELS_AND_CPU],
                    .thread = fields[STZ_RECORD_THREAD],
                    .isolate = fields[STZ_RECORD_ISOLATE],
                    .task = fields[STZ_RECORD_TASK],
                    .vm_tag = fields[STZ_RECORD_VM_TAG],
                    .user_tag = fields[STZ_RECORD_USER_TAG],
                    .class_id = fields[STZ_RECORD_CLASS]},
        .time = (int64_t)fields[STZ_RECORD_TIME],
        .cpu = (uint32_t)(fields[STZ_RECORD_LABELS_AND_CPU] >> 32),
        .pcs = word,
        .pc_kinds = NULL,
        .depth = descriptor.depth,
        .stack_words = NULL,
        .stack_word_count = descriptor.stack_word_count,
        .pc_marker = fields[STZ_RECORD_PC_MARKER],
        .link_register = fields[STZ_RECORD_LINK_REGISTER],
        .allocation_address = fields[STZ_RECORD_ALLOCATION_ADDRESS],
        .allocation_size = fields[STZ_RECORD_ALLOCATION_SIZE],
        .allocation_serial = fields[STZ_RECORD_SERIAL],
        .values = values,
        .value_count = descriptor.value_count,
    };
    word += descriptor.depth;
    if (descriptor.has_pc_kinds) {
        for (size_t i = 0; i < descriptor.depth; i++)
            drain->pc_kinds[i] = word[i / 64] >> i % 64 & 1 ? STZ_PC_EXACT : STZ_PC_RETURN;
        sample.pc_kinds = drain->pc_kinds;
        word += stz_bitmap_count_words(descriptor.depth);
    }
    sample.stack_words = word;
    word += descriptor.stack_word_count;
    for (size_t i = 0; i < descriptor.value_count; i++, word += 2)
        values[i] = (struct stz_value){(stz_id)word[0], (int64_t)word[1]};
    STZ_TRY(drain->options.add_sample ? drain->options.add_sample(drain->options.context, &sample)
                                      : stz_writer_add_sample(drain->writer, &sample));
    drain->counts.samples++;
    return NULL;
}

/* Decodes the copied record as a free, and passes it to the callback or the writer. */
static struct stz_error *write_free(struct stz_drain *drain, union stz_record_descriptor descriptor)
{
    uint64_t fields[STZ_RECORD_SERIAL + 1];
    read_fields(drain, descriptor, fields, STZ_COUNT_OF(fields));
    struct stz_free record = {get_record_process(drain, fields), (int64_t)fields[STZ_RECORD_TIME],
                              fields[STZ_RECORD_SERIAL]};
    STZ_TRY(drain->options.add_free ? drain->options.add_free(drain->options.context, &record)
                                    : stz_writer_add_free(drain->writer, &record));
    drain->counts.frees++;
    return NULL;
}

/*
 * Takes ownership of `error`, the result of writing a record. If it rejects only that record, which
 * then counts as lost, saves the first such reason. Returns any other error.
 */
static struct stz_error *handle_rejection(struct stz_drain *drain, struct stz_error *error)
{
    if (!error || (error->code != STZ_ERROR_ARGUMENT && error->code != STZ_ERROR_LIMIT))
        return error;
    STZ_AUTO(stz_error) *writer_error = stz_writer_check_is_open(drain->writer);
    if (writer_error)
        return error;
    STZ_AUTO(stz_error) *reason = error;
    if (!drain->counts.rejection_reason) {
        struct stz_note note = {.source = drain->options.source, .kind = STZ_NOTE_WARNING};
        note.text = stz_pool_format_string(
            &drain->pool, "invalid records were rejected and count as lost; the first: %.1024s",
            reason->message);
        STZ_TRY(stz_check_allocation(note.text));
        STZ_TRY(stz_writer_add_note(drain->writer, &note));
        STZ_TRY(stz_check_allocation(drain->counts.rejection_reason =
                                         stz_pool_duplicate_string(&drain->pool, reason->message)));
    }
    drain->counts.rejected_records++;
    return NULL;
}

/*
 * Returns whether the unfinished record at `read_position` may still be committed, so that this run
 * must stop there. Otherwise advances `expired_position` past it. The caller then reads the record
 * once more, in case it was committed in the meantime.
 */
static bool should_wait_for_record(struct stz_drain *drain, uint64_t head)
{
    const struct stz_drain_options *options = &drain->options;
    if (options->is_anyone_adding && !options->is_anyone_adding(options->context)) {
        drain->expired_position = head;
        return false;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (drain->read_position >= drain->timeout_head) {
        drain->timeout_head = head;
        drain->timeout_start_ms = now_ms;
    }
    if (now_ms - drain->timeout_start_ms < options->patience_ms)
        return true;
    drain->expired_position = drain->timeout_head;
    return false;
}

/* Lets producers reuse the slots before `read_position`, and saves the counts for a later drain. */
static void release_slots(struct stz_drain *drain)
{
    if (!drain->releases_slots)
        return;
    const struct stz_drain_counts *counts = &drain->counts;
    const uint64_t accounted_counts[] = {
        [STZ_RECORD_SAMPLE] = counts->samples + counts->lost_samples,
        [STZ_RECORD_FREE] = counts->frees + counts->lost_frees,
    };
    for (size_t kind = 0; kind < STZ_RECORD_KIND_COUNT; kind++)
        atomic_store_explicit(&drain->buffer->accounted_counts[kind],
                              drain->initial_accounted_counts[kind] + accounted_counts[kind],
                              memory_order_relaxed);
    atomic_store_explicit(&drain->buffer->tail, drain->read_position, memory_order_release);
}

/* Writes the records up to `head`, or up to an unfinished record that has not expired. */
static struct stz_error *write_records(struct stz_drain *drain, uint64_t head)
{
    for (uint64_t released_position = drain->read_position; drain->read_position < head;) {
        union stz_record_descriptor descriptor;
        if (copy_record(drain, head - drain->read_position, &descriptor)) {
            STZ_TRY(handle_rejection(drain, descriptor.kind == STZ_RECORD_FREE
                                                ? write_free(drain, descriptor)
                                                : write_sample(drain, descriptor)));
            drain->read_position += stz_record_count_slots(descriptor);
        } else if (drain->read_position < drain->expired_position) {
            drain->read_position++; /* the record's length is unknown, so try each next slot */
        } else if (should_wait_for_record(drain, head)) {
            break;
        }
        if (drain->read_position - released_position >= RELEASE_BATCH_SLOTS) {
            release_slots(drain);
            released_position = drain->read_position;
        }
    }
    return NULL;
}

/* Adds a note for the new losses of `kind`. It assumes that each unread slot contains a record. */
static struct stz_error *report_losses(struct stz_drain *drain, enum stz_record_kind kind,
                                       uint64_t submitted_count, uint64_t unread_slot_count)
{
    bool is_free = kind == STZ_RECORD_FREE;
    uint64_t *lost_count = is_free ? &drain->counts.lost_frees : &drain->counts.lost_samples;
    uint64_t written_count = is_free ? drain->counts.frees : drain->counts.samples;
    uint64_t accounted_count =
        drain->initial_accounted_counts[kind] + written_count + *lost_count + unread_slot_count;
    if (submitted_count <= accounted_count)
        return NULL;
    struct stz_note note = {
        .source = drain->options.source,
        .kind = is_free ? STZ_NOTE_LOST_FREES : STZ_NOTE_LOST_SAMPLES,
        .count = submitted_count - accounted_count,
    };
    STZ_TRY(stz_writer_add_note(drain->writer, &note));
    *lost_count += note.count;
    return NULL;
}

/* With `is_final`, every unfinished record is treated as expired. */
static struct stz_error *drain_buffer(struct stz_drain *drain, bool is_final)
{
    /* Loaded before `head`, so that every record that they count is before `head` or dropped. */
    uint64_t submitted_counts[STZ_RECORD_KIND_COUNT];
    for (size_t kind = 0; kind < STZ_RECORD_KIND_COUNT; kind++)
        submitted_counts[kind] =
            atomic_load_explicit(&drain->buffer->submitted_counts[kind], memory_order_acquire);
    uint64_t head = atomic_load_explicit(&drain->buffer->head, memory_order_acquire);
    if (head < drain->read_position)
        return STZ_MALFORMED("sample buffer head is %" PRIu64
                             ", expected at least the read position %" PRIu64,
                             head, drain->read_position);

    if (head - drain->read_position > drain->slot_count) /* the oldest records were overwritten */
        drain->read_position = head - drain->slot_count;
    /* Waiting for a record in the older half of a ring would let newer ones be overwritten. */
    if (is_final)
        drain->expired_position = head;
    else if (drain->is_ring && head > drain->slot_count / 2)
        drain->expired_position = STZ_MAX(drain->expired_position, head - drain->slot_count / 2);
    STZ_TRY(write_records(drain, head));

    for (enum stz_record_kind kind = 0; kind < STZ_RECORD_KIND_COUNT; kind++)
        STZ_TRY(report_losses(drain, kind, submitted_counts[kind], head - drain->read_position));
    release_slots(drain);
    return NULL;
}

struct stz_error *stz_drain_run(struct stz_drain *drain)
{
    return drain_buffer(drain, false);
}

struct stz_error *stz_drain_finish(struct stz_drain *drain)
{
    return drain_buffer(drain, true);
}

struct stz_error *stz_drain_dump(const void *memory, size_t size, struct stz_writer *writer,
                                 const struct stz_drain_options *options)
{
    STZ_AUTO(stz_drain) *drain = NULL;
    STZ_TRY(stz_drain_create((void *)memory, size, writer, options, &drain));
    drain->releases_slots = false;
    return stz_drain_finish(drain);
}
