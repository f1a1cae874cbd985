/*
 * The public writer: validates its arguments, and decides when each kind of chunk is written.
 * Pending metadata is always written before a block or a chunk of frees, so that every id in a file
 * refers to an earlier row.
 */
#include <sampletrie/writer.h>

#include "format/row_codec.h"
#include "util/limit_check.h"
#include "writer/add_metadata.h"
#include "writer/block_builder.h"
#include "writer/block_queue.h"
#include "writer/metadata_tables.h"
#include "writer/row_consistency.h"

/* zstd compression levels. */
enum {
    DEFAULT_LEVEL = 3,
    METADATA_LEVEL = 5, /* higher, because tables chunks are small and mostly strings */
};

enum writer_state {
    STATE_OPEN,
    STATE_SYMBOLIZING, /* inside the symbolizer callback, which may only add metadata */
    STATE_FINISHED,
    STATE_FAILED, /* the buffers or the output may be inconsistent */
};

struct stz_writer {
    struct stz_pool pool; /* owns the writer */
    struct stz_writer_options options;
    enum writer_state state;
    struct stz_namer symbolizer;
    struct stz_chunk_writer chunk_writer;
    struct stz_metadata metadata;
    struct stz_block_builder block_builder;
    struct stz_block_queue block_queue;
    STZ_VECTOR(struct stz_free) pending_frees;
    stz_u32_vector pids; /* by process id */
};

void stz_writer_destroy(struct stz_writer *writer)
{
    if (!writer)
        return;
    stz_block_queue_deinit(&writer->block_queue);
    stz_chunk_writer_deinit(&writer->chunk_writer);
    stz_pool_deinit(&writer->pool);
}

struct stz_error *stz_writer_create(struct stz_sink sink, const struct stz_writer_options *options,
                                    struct stz_writer **writer)
{
    struct stz_writer_options effective_options;
    STZ_TRY(stz_options_copy_sized(options, &effective_options, sizeof effective_options));
    STZ_TRY(stz_value_check_limit("stz_writer_options.block_samples",
                                  effective_options.block_samples, STZ_MAX_CHUNK_ROWS));
    bool splits_blocks = !effective_options.block_samples;
    if (splits_blocks)
        effective_options.block_samples = STZ_MAX_BLOCK_ITEMS;
    if (!effective_options.level)
        effective_options.level = DEFAULT_LEVEL;

    STZ_AUTO(stz_writer) *new_writer =
        STZ_CREATE_OWNER(effective_options.allocator, struct stz_writer);
    STZ_TRY(stz_check_allocation(new_writer));
    new_writer->options = effective_options;
    stz_block_queue_init(&new_writer->block_queue, &new_writer->chunk_writer,
                         effective_options.level, splits_blocks);
    stz_chunk_writer_init(&new_writer->chunk_writer, &new_writer->pool, sink);
    stz_metadata_init(&new_writer->metadata, &new_writer->pool);
    STZ_TRY(stz_block_builder_init(&new_writer->block_builder, &new_writer->pool));
    STZ_TRY(stz_chunk_writer_write_magic(&new_writer->chunk_writer));
    *writer = STZ_MOVE(new_writer);
    return NULL;
}

struct stz_error *stz_writer_check_is_open(const struct stz_writer *writer)
{
    static const char *const messages[] = {
        [STATE_SYMBOLIZING] = "a symbolizer callback may only add metadata rows",
        [STATE_FINISHED] = "the writer is finished",
        [STATE_FAILED] = "the writer is unusable because an earlier call failed",
    };
    if (writer->state == STATE_OPEN)
        return NULL;
    return stz_error_create(STZ_ERROR_ARGUMENT, "%s", messages[writer->state]);
}

/* Returns `error`, the result of a step that cannot be undone, and fails `writer` if it is set. */
static struct stz_error *fail_on_error(struct stz_writer *writer, struct stz_error *error)
{
    if (error)
        writer->state = STATE_FAILED;
    return error;
}

/* A level below the default asks for speed, so it applies to metadata too. */
static struct stz_error *flush_metadata(struct stz_writer *writer)
{
    int level = writer->options.level;
    return stz_metadata_flush_rows(&writer->metadata, &writer->chunk_writer,
                                   level < DEFAULT_LEVEL ? level : STZ_MAX(level, METADATA_LEVEL));
}

/* Calls the symbolizer callback, if there is one, for the finished block. */
static struct stz_error *symbolize_block(struct stz_writer *writer)
{
    const struct stz_block_builder *builder = &writer->block_builder;
    if (!writer->symbolizer.name)
        return NULL;
    writer->state = STATE_SYMBOLIZING;
    STZ_TRY(writer->symbolizer.name(writer->symbolizer.context, builder->block.frames.items + 1,
                                    builder->block.frames.count - 1,
                                    STZ_MAX(builder->header.first_time, 0),
                                    STZ_MAX(builder->header.last_time, 0)));
    /* The callback may have ignored an error that put the writer in STATE_FAILED. */
    if (writer->state == STATE_SYMBOLIZING)
        writer->state = STATE_OPEN;
    return stz_writer_check_is_open(writer);
}

static struct stz_error *flush_block(struct stz_writer *writer, enum stz_flush_reason reason)
{
    struct stz_block_builder *builder = &writer->block_builder;
    if (!builder->block.samples.count)
        return stz_block_queue_add_block(&writer->block_queue, &builder->block, builder->header,
                                         reason);
    if (builder->header.first_time != STZ_NO_TIME)
        stz_time_update_minimum(&writer->chunk_writer.time_origin, builder->header.first_time);
    STZ_TRY(stz_block_builder_finish_block(builder));
    STZ_TRY(symbolize_block(writer));
    STZ_TRY(flush_metadata(writer));

    STZ_TRY(
        stz_block_queue_add_block(&writer->block_queue, &builder->block, builder->header, reason));
    return stz_block_builder_reset_block(builder);
}

static struct stz_error *flush_frees(struct stz_writer *writer)
{
    if (!writer->pending_frees.count)
        return NULL;
    STZ_TRY(flush_metadata(writer));
    struct stz_chunk_header header = stz_chunk_header_from_kind(STZ_CHUNK_FREES);
    header.row_count = (uint32_t)writer->pending_frees.count;
    STZ_EACH (record, &writer->pending_frees)
        stz_chunk_header_include_time(&header, record->time);

    Sampletrie__Frees *frees;
    struct stz_row_array rows = {&stz_free_schema, writer->pending_frees.items,
                                 writer->pending_frees.count};
    STZ_TRY(stz_rows_encode(&writer->chunk_writer.encoder, rows, 0, &sampletrie__frees__descriptor,
                            &frees));
    writer->pending_frees.count = 0;
    Sampletrie__Capture capture = SAMPLETRIE__CAPTURE__INIT;
    capture.n_frees = 1;
    capture.frees = &frees;
    return stz_chunk_writer_write_message(&writer->chunk_writer, header, &capture,
                                          writer->options.level);
}

/* Writes everything that is buffered and, if `is_final`, the end chunk. */
static struct stz_error *flush_all(struct stz_writer *writer, bool is_final)
{
    struct stz_sink sink = writer->chunk_writer.sink;
    STZ_TRY(flush_block(writer, is_final ? STZ_FLUSH_FINAL : STZ_FLUSH_REQUESTED));
    STZ_TRY(flush_frees(writer));
    STZ_TRY(flush_metadata(writer));
    if (is_final) {
        STZ_TRY(stz_chunk_writer_write_index(&writer->chunk_writer));
        writer->state = STATE_FINISHED;
    }
    return writer->options.sync && sink.sync ? sink.sync(sink.context) : NULL;
}

struct stz_error *stz_writer_end_block(struct stz_writer *writer)
{
    STZ_TRY(stz_writer_check_is_open(writer));
    return fail_on_error(writer, flush_block(writer, STZ_FLUSH_BLOCK_FULL));
}

struct stz_error *stz_writer_flush(struct stz_writer *writer)
{
    STZ_TRY(stz_writer_check_is_open(writer));
    return fail_on_error(writer, flush_all(writer, false));
}

struct stz_error *stz_writer_finish(struct stz_writer *writer)
{
    STZ_TRY(stz_writer_check_is_open(writer));
    return fail_on_error(writer, flush_all(writer, true));
}

/* Reports the value type of `sample->values[index]`, which is unknown or repeated. */
__attribute__((cold)) static struct stz_error *
create_value_type_error(const struct stz_sample *sample, size_t index, stz_id type_count)
{
    stz_id type = sample->values[index].type;
    if (!type_count)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "sample.values[%zu].type id %u has not been added, expected an id from "
            "stz_writer_add_value_type",
            index, type);
    if (type == 0 || type > type_count)
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "sample.values[%zu].type id %u has not been added, expected 1 to %u", index, type,
            type_count);
    return stz_error_create(STZ_ERROR_ARGUMENT,
                            "sample.values[%zu].type id %u is repeated, expected distinct types",
                            index, type);
}

/* Rejects the fields of `sample` that contradict each other. */
static struct stz_error *check_sample_consistency(const struct stz_sample *sample)
{
    if (sample->context.class_id && !(sample->context.flags & STZ_SAMPLE_ALLOCATION))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "sample.context.class_id is %" PRIu64
                                ", expected 0 without the flag STZ_SAMPLE_ALLOCATION",
                                sample->context.class_id);
    const char *array_name = NULL;
    if (sample->depth && !sample->pcs)
        array_name = "pcs";
    else if (sample->stack_word_count && !sample->stack_words)
        array_name = "stack_words";
    else if (sample->value_count && !sample->values)
        array_name = "values";
    if (!array_name)
        return NULL;
    return stz_error_create(STZ_ERROR_ARGUMENT,
                            "sample.%s is NULL, expected an array because its count is not 0",
                            array_name);
}

/* Validates `sample`, and stores in `*context` the context to store it with. */
static struct stz_error *validate_sample(const struct stz_writer *writer,
                                         const struct stz_sample *sample,
                                         struct stz_block_context *context)
{
    const struct stz_metadata_table *tables = writer->metadata.tables;
    STZ_TRY(stz_value_check_limit("the stack depth", sample->depth, STZ_MAX_STACK_DEPTH));
    STZ_TRY(stz_value_check_limit("the number of stack words", sample->stack_word_count,
                                  STZ_MAX_STACK_WORDS));
    if (!(sample->context.flags & STZ_SAMPLE_NO_TIME) && !stz_time_is_valid(sample->time))
        return stz_error_from_invalid_time("sample.time", sample->time);
    if (sample->context.process > tables[STZ_TABLE_PROCESSES].row_count)
        return stz_error_from_unknown_id("sample", "context.process", sample->context.process,
                                         tables[STZ_TABLE_PROCESSES].row_count);
    if (sample->context.labels > tables[STZ_TABLE_LABELS].row_count)
        return stz_error_from_unknown_id("sample", "context.labels", sample->context.labels,
                                         tables[STZ_TABLE_LABELS].row_count);
    STZ_TRY(check_sample_consistency(sample));

    *context = (struct stz_block_context){
        .context = sample->context,
        .value_mask = 0,
        .stack_word_count = sample->stack_word_count,
    };
    context->context.named_at = 0;
    if (sample->context.process)
        context->context.pid = writer->pids.items[sample->context.process];
    stz_id type_count = tables[STZ_TABLE_VALUE_TYPES].row_count;
    for (size_t i = 0; i < sample->value_count; i++) {
        stz_id type_index = sample->values[i].type - 1;
        if (type_index >= type_count || context->value_mask >> type_index & 1)
            return create_value_type_error(sample, i, type_count);
        context->value_mask |= UINT64_C(1) << type_index;
    }
    return NULL;
}

struct stz_error *stz_writer_add_sample(struct stz_writer *writer, const struct stz_sample *sample)
{
    struct stz_block_builder *builder = &writer->block_builder;
    struct stz_block_context context;
    STZ_TRY(stz_writer_check_is_open(writer));
    STZ_TRY(validate_sample(writer, sample, &context));
    if (!stz_block_builder_has_capacity(builder, sample))
        STZ_TRY(fail_on_error(writer, flush_block(writer, STZ_FLUSH_BLOCK_FULL)));
    STZ_TRY(fail_on_error(writer, stz_block_builder_add_sample(builder, sample, &context)));
    if (builder->block.samples.count < writer->options.block_samples)
        return NULL;
    return fail_on_error(writer, flush_block(writer, STZ_FLUSH_BLOCK_FULL));
}

uint64_t stz_writer_get_sample_count(const struct stz_writer *writer)
{
    return writer->block_queue.sample_count + writer->block_builder.block.samples.count;
}

struct stz_error *stz_writer_add_free(struct stz_writer *writer, const struct stz_free *record)
{
    STZ_TRY(stz_writer_check_is_open(writer));
    STZ_TRY(stz_metadata_validate_row(&writer->metadata, &stz_free_schema, record));
    STZ_TRY(fail_on_error(writer, STZ_PUSH(&writer->pool, &writer->pending_frees, *record)));
    if (writer->pending_frees.count < writer->options.block_samples)
        return NULL;
    return fail_on_error(writer, flush_frees(writer));
}

struct stz_error *stz_writer_set_time_origin(struct stz_writer *writer, int64_t time)
{
    STZ_TRY(stz_writer_check_is_open(writer));
    if (!stz_time_is_valid(time))
        return stz_error_from_invalid_time("the time origin", time);
    stz_time_update_minimum(&writer->chunk_writer.time_origin, time);
    return NULL;
}

void stz_writer_set_namer(struct stz_writer *writer, struct stz_namer symbolizer)
{
    writer->symbolizer = symbolizer;
}

/* Replaces `*string` with a copy in `pool`, and NULL with "". */
static struct stz_error *copy_string(struct stz_pool *pool, const char **string)
{
    return stz_check_allocation(*string = stz_pool_duplicate_string(pool, *string ? *string : ""));
}

/* Saves the metadata that every block repeats: a process's pid, or a new value type. */
static struct stz_error *save_block_metadata(struct stz_writer *writer, enum stz_table_kind table,
                                             const void *row, stz_id id)
{
    struct stz_block *block = &writer->block_builder.block;
    if (table == STZ_TABLE_PROCESSES) {
        STZ_TRY(STZ_EXTEND(&writer->pool, &writer->pids, (size_t)id + 1));
        writer->pids.items[id] = ((const struct stz_process *)row)->pid;
    } else if (table == STZ_TABLE_VALUE_TYPES && id > block->value_types.count) {
        struct stz_value_type type = *(const struct stz_value_type *)row;
        STZ_TRY(copy_string(&writer->pool, &type.name));
        STZ_TRY(copy_string(&writer->pool, &type.unit));
        STZ_TRY(STZ_PUSH(&writer->pool, &block->value_types, type));
    }
    return NULL;
}

struct stz_error *stz_writer_add_row(struct stz_writer *writer, enum stz_table_kind table,
                                     const void *row, stz_id *id)
{
    if (writer->state != STATE_SYMBOLIZING)
        STZ_TRY(stz_writer_check_is_open(writer));
    STZ_TRY(stz_metadata_validate_row(&writer->metadata, &stz_table_schemas[table], row));
    STZ_TRY(stz_row_check_consistency(table, row));
    struct stz_error *error = stz_metadata_add_row(&writer->metadata, table, row, id);
    if (error)
        return error->code == STZ_ERROR_LIMIT ? error : fail_on_error(writer, error);
    STZ_TRY(fail_on_error(writer, save_block_metadata(writer, table, row, *id)));
    if (!stz_metadata_needs_flush(&writer->metadata))
        return NULL;
    return fail_on_error(writer, flush_metadata(writer));
}
