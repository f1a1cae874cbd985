/* Assigns synthetic addresses to named frames. The writer deduplicates the functions. */
#include "convert/stack_builder.h"

void stz_stack_builder_init(struct stz_stack_builder *builder, struct stz_writer *writer,
                            stz_id process, uint64_t range_size)
{
    *builder =
        (struct stz_stack_builder){.writer = writer, .process = process, .range_size = range_size};
}

void stz_stack_builder_deinit(struct stz_stack_builder *builder)
{
    stz_pool_deinit(&builder->pool);
}

struct stz_error *stz_stack_builder_add_range(struct stz_stack_builder *builder,
                                              struct stz_load load, uint64_t *address)
{
    load.process = builder->process;
    *address = load.address = ++builder->range_count * builder->range_size;
    return load.size ? stz_writer_add_load(builder->writer, &load) : NULL;
}

struct stz_error *stz_stack_builder_add_code(struct stz_stack_builder *builder,
                                             struct stz_code code, stz_id *id, uint64_t *address)
{
    code.size = builder->range_size;
    STZ_TRY(stz_writer_add_code(builder->writer, &code, id));
    struct stz_load load = {.kind = STZ_LOAD_CODE, .code = *id, .size = code.size};
    return stz_stack_builder_add_range(builder, load, address);
}

struct stz_error *stz_stack_builder_add_inline_stack(struct stz_stack_builder *builder, stz_id code,
                                                     uint64_t offset, const stz_id *functions,
                                                     size_t count)
{
    struct stz_interval interval = {.code = code, .offset = offset, .size = 1};
    for (size_t i = count; i-- > 0;) {
        struct stz_position position = {.caller = interval.position, .function = functions[i]};
        STZ_TRY(stz_writer_add_position(builder->writer, &position, &interval.position));
    }
    return stz_writer_add_interval(builder->writer, &interval);
}

struct stz_error *stz_stack_builder_intern_function(struct stz_stack_builder *builder,
                                                    stz_id function, enum stz_code_kind kind,
                                                    uint64_t *address)
{
    STZ_TRY(STZ_EXTEND(&builder->pool, &builder->function_addresses, (size_t)function + 1));
    uint64_t *cached_address = &builder->function_addresses.items[function];
    if (!*cached_address) {
        struct stz_code code = {.function = function, .kind = kind};
        STZ_TRY(stz_stack_builder_add_code(builder, code, &(stz_id){0}, cached_address));
    }
    *address = *cached_address;
    return NULL;
}

/* Assigns the next unused byte of a code of `function` to `position_id`, which may be 0. */
static struct stz_error *add_position_address(struct stz_stack_builder *builder, stz_id function,
                                              stz_id position_id, enum stz_code_kind kind,
                                              uint64_t *address)
{
    STZ_TRY(STZ_EXTEND(&builder->pool, &builder->position_ranges, (size_t)function + 1));
    struct stz_position_range *range = &builder->position_ranges.items[function];
    if (!range->code || range->used_size == builder->range_size) {
        struct stz_code code = {.function = function, .kind = kind};
        STZ_TRY(stz_stack_builder_add_code(builder, code, &range->code, &range->address));
        range->used_size = 0;
    }
    struct stz_interval interval = {range->code, position_id, range->used_size++, .size = 1};
    *address = range->address + interval.offset;
    return position_id ? stz_writer_add_interval(builder->writer, &interval) : NULL;
}

struct stz_error *stz_stack_builder_intern_position(struct stz_stack_builder *builder,
                                                    const struct stz_position *position,
                                                    enum stz_code_kind kind, uint64_t *address)
{
    stz_id id = 0;
    if (position->line)
        STZ_TRY(stz_writer_add_position(builder->writer, position, &id));
    return stz_stack_builder_intern_inline_stack(builder, position->function, id, kind, address);
}

struct stz_error *stz_stack_builder_intern_inline_stack(struct stz_stack_builder *builder,
                                                        stz_id function, stz_id id,
                                                        enum stz_code_kind kind, uint64_t *address)
{
    stz_u64_vector *addresses = id ? &builder->position_addresses : &builder->function_addresses;
    size_t index = id ? id : function;
    STZ_TRY(STZ_EXTEND(&builder->pool, addresses, index + 1));
    uint64_t *cached_address = &addresses->items[index];
    if (!*cached_address)
        STZ_TRY(add_position_address(builder, function, id, kind, cached_address));
    *address = *cached_address;
    return NULL;
}

struct stz_error *stz_stack_builder_intern_frame(struct stz_stack_builder *builder,
                                                 const struct stz_named_frame *frame,
                                                 uint64_t *address)
{
    stz_id function;
    STZ_TRY(stz_writer_add_function(builder->writer, &frame->function, &function));
    return stz_stack_builder_intern_function(builder, function, frame->kind, address);
}

struct stz_error *stz_stack_builder_add_sample(struct stz_stack_builder *builder,
                                               const uint64_t *addresses, size_t depth,
                                               struct stz_sample *sample)
{
    while (builder->pc_kinds.count < depth)
        STZ_TRY(STZ_PUSH(&builder->pool, &builder->pc_kinds, STZ_PC_EXACT));
    sample->context.process = builder->process;
    sample->context.flags |= STZ_SAMPLE_UNWOUND;
    sample->pcs = addresses;
    sample->pc_kinds = builder->pc_kinds.items;
    sample->depth = depth;
    return stz_writer_add_sample(builder->writer, sample);
}
