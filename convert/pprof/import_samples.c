/* Decodes the Sample messages of a pprof file. See import_samples.h. */
#include "convert/pprof/import_samples.h"

#include "util/worker_thread.h"

/* If at most this many samples remain, they are decoded on the calling thread. */
enum { MAX_INLINE_SAMPLES = 1024 };

/* While the worker runs, it has exclusive use of all fields except `current_batch`. */
struct stz_pprof_sample_reader {
    struct stz_pool pool;
    const struct stz_pprof_tables *tables;
    struct stz_stream *stream;
    size_t incomplete_field_size; /* bytes of the next field that `stream` has already buffered */
    size_t remaining_sample_count;
    struct stz_pprof_stack_decoder stack_decoder;
    stz_u64_vector sample_amounts; /* of the sample that is being decoded */
    struct stz_pprof_batch next_batch, current_batch;
    struct stz_worker worker;
};

/* Adds the label in `field` to the batch and counts it in `sample`, unless it has no value. */
static struct stz_error *read_label(struct stz_pprof_sample_reader *reader,
                                    const struct stz_wire_field *field,
                                    struct stz_pprof_sample *sample)
{
    if (sample->label_count == STZ_MAX_LABELS)
        return stz_error_from_limit("the number of labels", STZ_MAX_LABELS);
    struct stz_pprof_label label;
    STZ_TRY(stz_pprof_decode_flat_message(field, &label, sizeof label));
    if (!label.text_index && !label.number && !label.unit_index)
        return NULL;
    sample->label_count++;
    return STZ_PUSH(&reader->pool, &reader->next_batch.labels, label);
}

static struct stz_error *read_sample(struct stz_pprof_sample_reader *reader,
                                     struct stz_cursor content)
{
    struct stz_pprof_batch *batch = &reader->next_batch;
    struct stz_pprof_sample sample = {.offset = stz_cursor_get_offset(&content)};
    stz_u64_vector *amounts = &reader->sample_amounts;
    amounts->count = 0;
    for (struct stz_wire_field field; stz_wire_read_field(&content, &field);) {
        if (field.number > STZ_PPROF_SAMPLE_LABEL)
            continue;
        if (field.type != STZ_WIRE_VARINT && field.type != STZ_WIRE_BYTES)
            return STZ_MALFORMED("field %" PRIu64 " has wire type %" PRIu32 ", expected %d or %d",
                                 field.number, field.type, STZ_WIRE_VARINT, STZ_WIRE_BYTES);
        if (field.number == STZ_PPROF_SAMPLE_LOCATION)
            STZ_TRY(stz_pprof_stack_decoder_add_ids(&reader->stack_decoder, field.content));
        else if (field.number == STZ_PPROF_SAMPLE_VALUE)
            STZ_TRY(stz_wire_append_varints(&reader->pool, field.content, "the number of values",
                                            STZ_MAX_VALUE_TYPES, amounts));
        else
            STZ_TRY(read_label(reader, &field, &sample));
    }
    STZ_TRY(stz_cursor_check_overrun(&content, "a field"));
    STZ_TRY(
        stz_pprof_stack_decoder_finish_stack(&reader->stack_decoder, &batch->pcs, &sample.stack));
    size_t type_count = reader->tables->sample_types.count;
    if (amounts->count != type_count)
        return STZ_MALFORMED("value count is %zu, expected %zu (one for each sample type)",
                             amounts->count, type_count);
    STZ_TRY(STZ_APPEND(&reader->pool, &batch->amounts, amounts->items, type_count));
    return STZ_PUSH(&reader->pool, &batch->samples, sample);
}

/* Buffers more of the stream, and reads the samples among its complete fields. */
static struct stz_error *read_buffered_samples(struct stz_pprof_sample_reader *reader)
{
    struct stz_cursor window;
    STZ_TRY(stz_stream_peek(reader->stream, reader->incomplete_field_size + 1, &window));
    if (window.size == reader->incomplete_field_size)
        return stz_error_add_offset(
            STZ_MALFORMED("the data ends early on the second pass: expected %zu more samples",
                          reader->remaining_sample_count),
            stz_cursor_get_offset(&window));
    size_t consumed_size = 0;
    for (struct stz_wire_field field; stz_wire_read_field(&window, &field);) {
        if (field.number == STZ_PPROF_SAMPLE)
            STZ_TRY(stz_pprof_error_add_sample_offset(read_sample(reader, field.content),
                                                      stz_cursor_get_offset(&field.content)));
        consumed_size = window.position;
    }
    stz_stream_consume(reader->stream, consumed_size);
    reader->incomplete_field_size = window.size - consumed_size;
    return NULL;
}

/* The worker's task. `context` is the sample reader. */
static struct stz_error *fill_next_batch(void *context)
{
    struct stz_pprof_sample_reader *reader = context;
    struct stz_pprof_batch *batch = &reader->next_batch;
    batch->samples.count = batch->pcs.count = batch->amounts.count = batch->labels.count = 0;
    while (reader->remaining_sample_count && !batch->samples.count)
        STZ_TRY(read_buffered_samples(reader));
    reader->remaining_sample_count -= batch->samples.count;
    return NULL;
}

static void start_next_batch(struct stz_pprof_sample_reader *reader)
{
    if (reader->remaining_sample_count > MAX_INLINE_SAMPLES)
        stz_worker_start_task(&reader->worker, fill_next_batch, reader);
    else
        stz_worker_run_task_inline(&reader->worker, fill_next_batch, reader);
}

struct stz_error *stz_pprof_sample_reader_create(const struct stz_stream *stream,
                                                 const struct stz_pprof_tables *tables,
                                                 const uint64_t *location_pcs,
                                                 struct stz_pprof_sample_reader **reader)
{
    STZ_AUTO(stz_pprof_sample_reader) *new_reader =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_pprof_sample_reader);
    STZ_TRY(stz_check_allocation(new_reader));
    new_reader->tables = tables;
    new_reader->remaining_sample_count = tables->sample_count;
    STZ_TRY(stz_stream_create_rewound(stream, &new_reader->stream));
    STZ_TRY(stz_pprof_stack_decoder_init(&new_reader->stack_decoder, &new_reader->pool, tables,
                                         location_pcs));
    start_next_batch(new_reader);
    *reader = STZ_MOVE(new_reader);
    return NULL;
}

void stz_pprof_sample_reader_destroy(struct stz_pprof_sample_reader *reader)
{
    if (!reader)
        return;
    stz_worker_deinit(&reader->worker);
    stz_stream_destroy(reader->stream);
    stz_pool_deinit(&reader->pool);
}

struct stz_error *stz_pprof_sample_reader_read_batch(struct stz_pprof_sample_reader *reader,
                                                     struct stz_pprof_batch *batch)
{
    STZ_TRY(stz_worker_await_task(&reader->worker));
    STZ_SWAP(reader->next_batch, reader->current_batch);
    *batch = reader->current_batch;
    start_next_batch(reader);
    return NULL;
}
