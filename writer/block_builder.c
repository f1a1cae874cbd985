/* Appends samples to a block. A column stays empty until it gets its first nonzero value. */
#include "writer/block_builder.h"

#include "writer/chunk_writer.h"

/* The `context` and `path` columns, which are not in stz_block.columns. */
enum { INDEX_COLUMN_COUNT = 2 };

struct stz_error *stz_block_builder_init(struct stz_block_builder *builder, struct stz_pool *pool)
{
    memset(builder, 0, sizeof *builder);
    builder->pool = pool;
    stz_call_tree_builder_init(&builder->call_tree, pool, &builder->block);
    return stz_block_builder_reset_block(builder);
}

struct stz_error *stz_block_builder_reset_block(struct stz_block_builder *builder)
{
    struct stz_block *block = &builder->block;
    block->samples.count = block->contexts.count = 0;
    for (size_t column = 0; column < STZ_COLUMN_COUNT; column++)
        block->columns[column].count = 0;
    builder->header = stz_chunk_header_from_kind(STZ_CHUNK_SAMPLES);
    builder->max_stack_word_count = 0;
    stz_map_clear(&builder->contexts);
    return stz_call_tree_builder_reset_tree(&builder->call_tree);
}

/* Sets `column` for the sample that is about to be appended, padding earlier rows with zeros. */
static inline struct stz_error *set_column_value(struct stz_block_builder *builder, size_t column,
                                                 uint64_t value)
{
    if (!value)
        return NULL;
    stz_u64_vector *values = &builder->block.columns[column];
    if (values->count < builder->block.samples.count)
        STZ_TRY(STZ_EXTEND(builder->pool, values, builder->block.samples.count));
    return STZ_PUSH(builder->pool, values, value);
}

/* Tries the thread's previous context first: it usually matches, and comparing beats hashing. */
static struct stz_error *intern_context(struct stz_block_builder *builder,
                                        const struct stz_block_context *context,
                                        uint32_t *context_index)
{
    uint32_t *hint =
        &builder->context_hints[context->context.thread % STZ_COUNT_OF(builder->context_hints)];
    STZ_TRY(STZ_INTERN_WITH_HINT(builder->pool, &builder->contexts, context, hint));
    *context_index = *hint;
    return NULL;
}

struct stz_error *stz_block_builder_add_sample(struct stz_block_builder *builder,
                                               const struct stz_sample *sample,
                                               const struct stz_block_context *context)
{
    if (sample->context.flags & STZ_SAMPLE_NO_TIME) {
        builder->header.flags |= STZ_CHUNK_HAS_UNTIMED_SAMPLES;
    } else {
        stz_chunk_header_include_time(&builder->header, sample->time);
        STZ_TRY(set_column_value(builder, STZ_COLUMN_TIME, (uint64_t)sample->time));
    }
    STZ_TRY(set_column_value(builder, STZ_COLUMN_CPU, sample->cpu));
    STZ_TRY(set_column_value(builder, STZ_COLUMN_PC_MARKER, sample->pc_marker));
    STZ_TRY(set_column_value(builder, STZ_COLUMN_LINK_REGISTER, sample->link_register));
    STZ_TRY(set_column_value(builder, STZ_COLUMN_ALLOCATION_ADDRESS, sample->allocation_address));
    STZ_TRY(set_column_value(builder, STZ_COLUMN_ALLOCATION_SIZE, sample->allocation_size));
    STZ_TRY(set_column_value(builder, STZ_COLUMN_ALLOCATION_SERIAL, sample->allocation_serial));
    builder->max_stack_word_count =
        STZ_MAX(builder->max_stack_word_count, sample->stack_word_count);
    for (size_t i = 0; i < sample->stack_word_count; i++)
        STZ_TRY(set_column_value(builder, STZ_COLUMN_STACK_WORDS + i, sample->stack_words[i]));
    for (size_t i = 0; i < sample->value_count; i++)
        STZ_TRY(set_column_value(builder, STZ_COLUMN_VALUES + sample->values[i].type - 1,
                                 (uint64_t)sample->values[i].amount));
    STZ_TRY(STZ_PUSH(builder->pool, &builder->block.samples, {0}));
    builder->header.row_count++;
    STZ_TRY(stz_call_tree_builder_add_stack(&builder->call_tree, sample));
    return intern_context(builder, context, &STZ_LAST(&builder->block.samples).context);
}

bool stz_block_builder_has_capacity(const struct stz_block_builder *builder,
                                    const struct stz_sample *sample)
{
    /* In the worst case, each pc that is not in the tree yet adds a node and a frame. */
    size_t pending_pc_count = builder->call_tree.queued_pcs.count + sample->depth;
    size_t node_count = builder->block.nodes.count + pending_pc_count;
    size_t frame_count = builder->call_tree.frames.count + pending_pc_count + 1;
    size_t column_count = INDEX_COLUMN_COUNT + STZ_COLUMN_STACK_WORDS +
                          builder->block.value_types.count +
                          STZ_MAX(builder->max_stack_word_count, sample->stack_word_count);
    /* A node needs a step and at most one successor. A frame also needs a successor count. */
    size_t value_count = 2 * node_count + (stz_frame_schema.field_count + 1) * frame_count +
                         stz_context_schema.field_count * (builder->contexts.count + 1) +
                         column_count * (builder->block.samples.count + 1);
    return node_count + builder->block.samples.count < STZ_MAX_BLOCK_ITEMS &&
           value_count <= STZ_MAX_CHUNK_CELLS;
}

struct stz_error *stz_block_builder_finish_block(struct stz_block_builder *builder)
{
    STZ_TRY(STZ_APPEND(builder->pool, &builder->block.contexts, builder->contexts.keys.items,
                       builder->contexts.count));
    return stz_call_tree_builder_finish_tree(&builder->call_tree);
}
