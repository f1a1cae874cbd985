/*
 * The producer side of a sample buffer. Everything except stz_buffer_init must stay lock-free and
 * async-signal-safe, and nothing here may depend on the writer, zstd or protobuf-c.
 */
#include "util/limit_check.h"
#include "writer/buffer/buffer_layout.h"

#include <string.h>

enum { DEFAULT_SLOT_COUNT = 1 << 16, DEFAULT_MAX_DEPTH = 256 };

static uint32_t get_slot_count(const struct stz_buffer_options *options)
{
    return options->slots ? options->slots : DEFAULT_SLOT_COUNT;
}

static uint32_t get_max_depth(const struct stz_buffer_options *options)
{
    return options->max_depth ? options->max_depth : DEFAULT_MAX_DEPTH;
}

size_t stz_buffer_size(const struct stz_buffer_options *options)
{
    /* stz_options_copy_sized allocates its errors, so it is not async-signal-safe. */
    struct stz_buffer_options known_options = {0};
    if (options)
        memcpy(&known_options, options, STZ_MIN(options->size, sizeof known_options));
    size_t word_count = stz_buffer_count_record_words(get_slot_count(&known_options),
                                                      get_max_depth(&known_options)) +
                        stz_bitmap_count_words(known_options.class_count);
    return sizeof(struct stz_buffer) + word_count * sizeof(uint64_t);
}

struct stz_error *stz_buffer_init(void *memory, size_t size,
                                  const struct stz_buffer_options *options,
                                  struct stz_buffer **buffer)
{
    struct stz_buffer_options effective_options = {0};
    STZ_TRY(stz_options_copy_sized(options, &effective_options, sizeof effective_options));
    if (effective_options.kind > STZ_BUFFER_ALLOCATION)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "stz_buffer_options.kind is %u, expected STZ_BUFFER_RING or STZ_BUFFER_ALLOCATION",
            effective_options.kind);
    STZ_TRY(stz_value_check_limit("stz_buffer_options.max_depth", effective_options.max_depth,
                                  STZ_MAX_STACK_DEPTH));
    size_t required_size = stz_buffer_size(&effective_options);
    if (size < required_size)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "buffer memory size is %zu bytes, expected at least %zu", size,
                                required_size);
    if ((uintptr_t)memory % _Alignof(struct stz_buffer))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "buffer memory address is %p, expected a multiple of %zu", memory,
                                _Alignof(struct stz_buffer));
    *buffer = memory;
    **buffer = (struct stz_buffer){
        .magic = STZ_BUFFER_MAGIC,
        .kind = effective_options.kind,
        .slot_count = get_slot_count(&effective_options),
        .max_depth = get_max_depth(&effective_options),
        .class_count = effective_options.class_count,
    };
    return NULL;
}

/* Reserves `slot_count` slots from `*position` on. Returns false if the record must be dropped. */
static bool reserve_slots(struct stz_buffer *buffer, size_t slot_count,
                          const struct stz_waiter *waiter, uint64_t *position)
{
    if (slot_count > buffer->slot_count)
        return false;
    if (buffer->kind == STZ_BUFFER_RING) {
        *position = atomic_fetch_add_explicit(&buffer->head, slot_count, memory_order_release);
        return true;
    }
    /* The buffer counts as full only if `tail` has not advanced since it was loaded. */
    for (;;) {
        uint64_t tail = atomic_load_explicit(&buffer->tail, memory_order_acquire);
        *position = atomic_load_explicit(&buffer->head, memory_order_relaxed);
        if (*position + slot_count <= tail + buffer->slot_count) {
            if (atomic_compare_exchange_weak_explicit(&buffer->head, position,
                                                      *position + slot_count, memory_order_release,
                                                      memory_order_relaxed))
                return true;
        } else if (tail == atomic_load_explicit(&buffer->tail, memory_order_relaxed) &&
                   !(waiter && waiter->wait(waiter->context))) {
            return false;
        }
    }
}

static void count_submission(struct stz_buffer *buffer, enum stz_record_kind kind)
{
    atomic_fetch_add_explicit(&buffer->submitted_counts[kind], 1, memory_order_release);
}

struct record_writer {
    stz_shared_word *next_word;
    uint64_t checksum; /* of the words written so far */
};

static inline void write_word(struct record_writer *writer, uint64_t word)
{
    atomic_store_explicit(writer->next_word++, word, memory_order_relaxed);
    writer->checksum = stz_record_update_checksum(writer->checksum, word);
}

static inline void write_sample_arrays(struct record_writer *writer,
                                       union stz_record_descriptor descriptor,
                                       const struct stz_sample *sample)
{
    for (size_t i = 0; i < descriptor.depth; i++)
        write_word(writer, sample->pcs[i]);
    for (size_t start = 0; descriptor.has_pc_kinds && start < descriptor.depth; start += 64) {
        uint64_t exact_bits = 0;
        for (size_t i = start; i < descriptor.depth && i < start + 64; i++)
            exact_bits |= (uint64_t)(sample->pc_kinds[i] != STZ_PC_RETURN) << i % 64;
        write_word(writer, exact_bits);
    }
    for (size_t i = 0; i < descriptor.stack_word_count; i++)
        write_word(writer, sample->stack_words[i]);
    for (size_t i = 0; i < descriptor.value_count; i++) {
        write_word(writer, sample->values[i].type);
        write_word(writer, (uint64_t)sample->values[i].amount);
    }
}

/*
 * Reserves, writes and commits one record. It computes `descriptor.field_mask` from `fields`.
 * `sample` provides the arrays, and is NULL for a free. Returns false if the record is dropped.
 */
static inline __attribute__((always_inline)) bool
add_record(struct stz_buffer *buffer, union stz_record_descriptor descriptor,
           const uint64_t *fields, size_t field_count, const struct stz_sample *sample,
           const struct stz_waiter *waiter)
{
    unsigned field_mask = 0;
#pragma GCC unroll 16
    for (size_t i = field_count; i-- > 0;)
        field_mask = 2 * field_mask + (fields[i] != 0);
    descriptor.field_mask = (uint16_t)field_mask;
    uint64_t position;
    bool is_reserved = reserve_slots(buffer, stz_record_count_slots(descriptor), waiter, &position);
    count_submission(buffer, descriptor.kind);
    if (!is_reserved)
        return false;

    stz_shared_word *record = stz_buffer_get_record(buffer, buffer->slot_count, position);
    uint64_t commit_marker = stz_record_compute_commit_marker(position);
    struct record_writer writer = {record + STZ_WORD_DESCRIPTOR, commit_marker};
    write_word(&writer, descriptor.word);
#pragma GCC unroll 16
    for (size_t i = 0; i < field_count; i++)
        if (fields[i])
            write_word(&writer, fields[i]);
    if (sample)
        write_sample_arrays(&writer, descriptor, sample);
    atomic_store_explicit(&record[STZ_WORD_CHECKSUM], writer.checksum, memory_order_relaxed);
    atomic_store_explicit(&record[STZ_WORD_COMMIT_MARKER], commit_marker, memory_order_release);
    return true;
}

bool stz_buffer_add_sample(struct stz_buffer *buffer, const struct stz_sample *sample,
                           const struct stz_waiter *waiter)
{
    if (sample->stack_word_count > STZ_MAX_STACK_WORDS ||
        sample->value_count > STZ_MAX_VALUE_TYPES) {
        stz_buffer_ignore_sample(buffer);
        return false;
    }
    const struct stz_context *context = &sample->context;
    uint64_t flags =
        context->flags | (sample->depth > buffer->max_depth ? STZ_SAMPLE_TRUNCATED : 0);
    bool has_pid = !context->process && context->pid;
    const uint64_t fields[STZ_RECORD_FIELD_COUNT] = {
        [STZ_RECORD_TIME] = (uint64_t)sample->time,
        [STZ_RECORD_PROCESS_AND_FLAGS] = (has_pid ? context->pid : context->process) | flags << 32,
        [STZ_RECORD_SERIAL] = sample->allocation_serial,
        [STZ_RECORD_LABELS_AND_CPU] = context->labels | (uint64_t)sample->cpu << 32,
        [STZ_RECORD_THREAD] = context->thread,
        [STZ_RECORD_ISOLATE] = context->isolate,
        [STZ_RECORD_TASK] = context->task,
        [STZ_RECORD_VM_TAG] = context->vm_tag,
        [STZ_RECORD_USER_TAG] = context->user_tag,
        [STZ_RECORD_CLASS] = context->class_id,
        [STZ_RECORD_PC_MARKER] = sample->pc_marker,
        [STZ_RECORD_LINK_REGISTER] = sample->link_register,
        [STZ_RECORD_ALLOCATION_ADDRESS] = sample->allocation_address,
        [STZ_RECORD_ALLOCATION_SIZE] = sample->allocation_size,
    };
    union stz_record_descriptor descriptor = {{
        .depth = (uint16_t)STZ_MIN(sample->depth, buffer->max_depth),
        .stack_word_count = (uint8_t)sample->stack_word_count,
        .value_count = (uint8_t)sample->value_count,
        .has_pc_kinds = sample->pc_kinds != NULL,
        .has_pid = has_pid,
        .kind = STZ_RECORD_SAMPLE,
    }};
    return add_record(buffer, descriptor, fields, STZ_COUNT_OF(fields), sample, waiter);
}

bool stz_buffer_add_free(struct stz_buffer *buffer, const struct stz_free *record,
                         const struct stz_waiter *waiter)
{
    const uint64_t fields[] = {
        [STZ_RECORD_TIME] = (uint64_t)record->time,
        [STZ_RECORD_PROCESS_AND_FLAGS] = record->process,
        [STZ_RECORD_SERIAL] = record->serial,
    };
    union stz_record_descriptor descriptor = {{.kind = STZ_RECORD_FREE}};
    return add_record(buffer, descriptor, fields, STZ_COUNT_OF(fields), NULL, waiter);
}

void stz_buffer_ignore_sample(struct stz_buffer *buffer)
{
    count_submission(buffer, STZ_RECORD_SAMPLE);
}

/* Returns the index in `buffer->words` of the bitmap word that contains `class_id`. */
static size_t get_class_word_index(const struct stz_buffer *buffer, uint64_t class_id)
{
    return stz_buffer_count_record_words(buffer->slot_count, buffer->max_depth) + class_id / 64;
}

bool stz_buffer_trace_class(struct stz_buffer *buffer, uint64_t class_id, bool is_traced)
{
    if (class_id >= buffer->class_count)
        return false;
    stz_shared_word *word = &buffer->words[get_class_word_index(buffer, class_id)];
    uint64_t bit = UINT64_C(1) << class_id % 64;
    if (is_traced)
        atomic_fetch_or_explicit(word, bit, memory_order_relaxed);
    else
        atomic_fetch_and_explicit(word, ~bit, memory_order_relaxed);
    return true;
}

bool stz_buffer_traces_class(const struct stz_buffer *buffer, uint64_t class_id)
{
    if (class_id >= buffer->class_count)
        return false;
    const stz_shared_word *word = &buffer->words[get_class_word_index(buffer, class_id)];
    return atomic_load_explicit(word, memory_order_relaxed) >> class_id % 64 & 1;
}
