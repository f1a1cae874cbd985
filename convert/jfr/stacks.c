/* A frame and the frames that are inlined into it become one address with an inline stack. */
#include "convert/jfr/stacks.h"

#include "convert/jfr/class_names.h"
#include "util/limit_check.h"

/* The cache is emptied when it has this many items, to bound its memory. */
enum { MAX_CACHE_COUNT = 6 << 20 };
/* The header of a cached stack is its depth, with these flags. */
enum { TRUNCATED_FLAG = 1 << 16, UNDEFINED_FLAG = 1 << 17, DEPTH_MASK = TRUNCATED_FLAG - 1 };
_Static_assert(STZ_MAX_STACK_DEPTH <= DEPTH_MASK, "a header must hold any depth");

#define NO_INLINED_KEY UINT64_MAX

void stz_jfr_stack_converter_deinit(struct stz_jfr_stack_converter *converter)
{
    stz_pool_deinit(&converter->pool);
}

void stz_jfr_stack_converter_begin_chunk(struct stz_jfr_stack_converter *converter,
                                         const struct stz_jfr_chunk *chunk)
{
    converter->chunk = chunk;
    converter->frame_type = NULL;
    converter->methods.count = converter->frames.count = converter->cache.count = 0;
    stz_map_clear(&converter->frame_keys);
}

static struct stz_error *read_text(struct stz_jfr_stack_converter *converter,
                                   const struct stz_jfr_record *record,
                                   enum stz_jfr_field_role role)
{
    return stz_jfr_text_reader_read_field(converter->text_reader, converter->chunk, record, role);
}

/* async-profiler gives a native function an invalid descriptor, and its library as its class. */
static struct stz_error *convert_method(struct stz_jfr_stack_converter *converter,
                                        struct stz_jfr_constant constant,
                                        struct stz_jfr_method *method)
{
    struct stz_jfr_text_reader *reader = converter->text_reader;
    struct stz_writer *writer = converter->builder->writer;
    stz_jfr_text *text = &reader->text;
    struct stz_jfr_record record;
    STZ_TRY(stz_jfr_constant_read_record(converter->chunk, constant, &record));
    reader->has_undefined = false;
    STZ_TRY(read_text(converter, &record, STZ_JFR_DESCRIPTOR));
    method->is_native = strcmp(text->items, "()L;") == 0 || strcmp(text->items, "(Lk;)L;") == 0;

    struct stz_function function = {0};
    STZ_TRY(read_text(converter, &record, STZ_JFR_TYPE));
    if (text->count && method->is_native) {
        STZ_TRY(stz_writer_add_module(writer, &(struct stz_module){text->items}, &function.module));
        text->count = 0;
    } else if (text->count) {
        STZ_TRY(stz_jfr_normalize_class_name(&reader->pool, text));
        STZ_TRY(STZ_PUSH(&reader->pool, text, '.'));
    }
    size_t class_length = text->count;
    STZ_TRY(stz_jfr_text_reader_append_field(reader, converter->chunk, &record, STZ_JFR_NAME));
    function.name = text->items[class_length] ? text->items : "[unknown]";
    method->has_undefined = reader->has_undefined;
    return stz_writer_add_function(writer, &function, &method->function);
}

static struct stz_error *get_method(struct stz_jfr_stack_converter *converter, uint64_t key,
                                    struct stz_jfr_method *method)
{
    struct stz_jfr_record frame = {converter->frame_type, .values[STZ_JFR_METHOD] = key};
    struct stz_jfr_constant constant = stz_jfr_record_find_constant(&frame, STZ_JFR_METHOD);
    if (!constant.type) {
        *method = (struct stz_jfr_method){.has_undefined = true};
        return stz_writer_add_function(converter->builder->writer,
                                       &(struct stz_function){"[unknown]"}, &method->function);
    }
    if (constant.results->method) {
        *method = converter->methods.items[constant.results->method - 1];
        return NULL;
    }
    STZ_TRY(convert_method(converter, constant, method));
    STZ_TRY(STZ_PUSH(&converter->pool, &converter->methods, *method));
    constant.results->method = (uint32_t)converter->methods.count;
    return NULL;
}

static struct stz_error *add_frame(struct stz_jfr_stack_converter *converter,
                                   struct stz_jfr_frame_key key)
{
    struct stz_jfr_method method = {0};
    STZ_TRY(get_method(converter, key.method, &method));
    struct stz_jfr_frame frame = {.owner = method.function, .is_native = method.is_native};
    if (key.caller)
        frame = converter->frames.items[key.caller - 1];
    struct stz_position position = {frame.position, method.function, .line = key.line};
    frame.address = 0;
    frame.inline_depth++;
    frame.has_undefined |= method.has_undefined;
    STZ_TRY(stz_writer_add_position(converter->builder->writer, &position, &frame.position));
    return STZ_PUSH(&converter->pool, &converter->frames, frame);
}

/* Sets the `frame_type` of `converter`, and finds its `inlined_key`. */
static struct stz_error *select_frame_type(struct stz_jfr_stack_converter *converter,
                                           const struct stz_jfr_type *type)
{
    converter->frame_type = type;
    converter->inlined_key = NO_INLINED_KEY;
    const struct stz_jfr_field *field = type->fields_by_role[STZ_JFR_TYPE];
    const struct stz_map *keys = field ? &field->type->constants.keys : &(struct stz_map){0};
    for (size_t i = 0; i < keys->count && field->is_reference; i++) {
        struct stz_jfr_record frame = {type, .values[STZ_JFR_TYPE] = STZ_KEYS(keys, uint64_t)[i]};
        STZ_TRY(read_text(converter, &frame, STZ_JFR_TYPE));
        if (strcmp(converter->text_reader->text.items, "Inlined") == 0)
            converter->inlined_key = frame.values[STZ_JFR_TYPE];
    }
    return NULL;
}

/* Decodes the array at `cursor` into `raw_frames`, whose `caller` is 1 for an inlined frame. */
static struct stz_error *read_raw_frames(struct stz_jfr_stack_converter *converter,
                                         struct stz_cursor cursor)
{
    const struct stz_jfr_type *type = converter->frame_type;
    uint64_t count = stz_jfr_read_integer(&cursor);
    STZ_TRY(stz_value_check_limit("the stack depth", count, STZ_MAX_STACK_DEPTH));
    STZ_TRY(STZ_RESIZE(&converter->pool, &converter->raw_frames, count));
    struct stz_jfr_record record = {type};
    const uint8_t *bytes = cursor.bytes + cursor.position;
    STZ_EACH (frame, &converter->raw_frames) {
        /* Indexing the constant has checked its bounds. */
        if (type->has_only_integers) {
            STZ_EACH (field, &type->fields)
                record.values[field->role] = stz_jfr_decode_integer(&bytes);
        } else {
            STZ_TRY(stz_jfr_record_read(&cursor, type, &record));
        }
        int32_t line = (int32_t)record.values[STZ_JFR_LINE];
        frame->method = record.values[STZ_JFR_METHOD];
        frame->line = (uint32_t)STZ_MAX(line, 0);
        frame->caller = record.values[STZ_JFR_TYPE] == converter->inlined_key;
    }
    return NULL;
}

/* Appends the addresses for `raw_frames` to the cache, root first. Adds flags to `*header`. */
static struct stz_error *intern_frames(struct stz_jfr_stack_converter *converter, uint32_t *header)
{
    const struct stz_jfr_frame_key *raw_frames = converter->raw_frames.items;
    size_t count = converter->raw_frames.count;
    STZ_TRY(STZ_EXTEND(&converter->pool, &converter->frame_hints, count));
    uint32_t caller = 0, *hint = converter->frame_hints.items;
    for (size_t i = count; i-- > 0;) {
        struct stz_jfr_frame_key key = {raw_frames[i].method, raw_frames[i].line, caller};
        STZ_TRY(STZ_INTERN_WITH_HINT(&converter->pool, &converter->frame_keys, &key, hint));
        uint32_t index = *hint++;
        if (index == converter->frames.count)
            STZ_TRY(add_frame(converter, key));
        struct stz_jfr_frame *frame = &converter->frames.items[index];
        if (i && raw_frames[i - 1].caller && frame->inline_depth < STZ_MAX_INLINE_DEPTH) {
            caller = index + 1;
            continue;
        }
        caller = 0;
        if (!frame->address)
            STZ_TRY(stz_stack_builder_intern_inline_stack(
                converter->builder, frame->owner, key.line || key.caller ? frame->position : 0,
                frame->is_native ? STZ_CODE_NATIVE : STZ_CODE_MANAGED, &frame->address));
        *header |= frame->has_undefined ? UNDEFINED_FLAG : 0;
        STZ_TRY(STZ_PUSH(&converter->pool, &converter->cache, frame->address));
    }
    return NULL;
}

/* Appends the stack trace `constant` to the cache. */
static struct stz_error *convert_stack(struct stz_jfr_stack_converter *converter,
                                       struct stz_jfr_constant constant)
{
    struct stz_jfr_record trace;
    STZ_TRY(stz_jfr_constant_read_record(converter->chunk, constant, &trace));
    uint32_t header = trace.values[STZ_JFR_TRUNCATED] ? TRUNCATED_FLAG : 0;
    size_t start = converter->cache.count;
    const struct stz_jfr_field *field = constant.type->fields_by_role[STZ_JFR_FRAMES];
    if (!field || field->is_reference || !stz_jfr_type_is_struct(field->type))
        return STZ_MALFORMED("the field \"frames\" of a stack trace is %s: "
                             "expected an array of structs",
                             field ? "of another type" : "missing");
    if (field->type != converter->frame_type)
        STZ_TRY(select_frame_type(converter, field->type));
    STZ_TRY(read_raw_frames(
        converter, stz_jfr_chunk_get_cursor(converter->chunk, trace.values[STZ_JFR_FRAMES])));
    STZ_TRY(intern_frames(converter, &header));
    stz_u64_vector *cache = &converter->cache;
    for (size_t low = start, high = cache->count; low + 1 < high; low++, high--)
        STZ_SWAP(cache->items[low], cache->items[high - 1]);
    return STZ_PUSH(&converter->pool, cache, header | (cache->count - start));
}

struct stz_error *stz_jfr_stack_converter_get_stack(struct stz_jfr_stack_converter *converter,
                                                    const struct stz_jfr_record *event,
                                                    struct stz_jfr_stack *stack)
{
    struct stz_jfr_constant constant = stz_jfr_record_find_constant(event, STZ_JFR_STACK_TRACE);
    if (!constant.type) {
        *stack = (struct stz_jfr_stack){.has_undefined = event->values[STZ_JFR_STACK_TRACE] != 0};
        return NULL;
    }
    stz_u64_vector *cache = &converter->cache;
    if (constant.results->stack <= converter->evicted_count) {
        if (cache->count >= MAX_CACHE_COUNT) {
            converter->evicted_count += cache->count;
            cache->count = 0;
        }
        STZ_TRY(convert_stack(converter, constant));
        constant.results->stack = converter->evicted_count + cache->count;
    }
    const uint64_t *header = &cache->items[constant.results->stack - converter->evicted_count - 1];
    size_t depth = *header & DEPTH_MASK;
    *stack = (struct stz_jfr_stack){header - depth, depth, *header & TRUNCATED_FLAG,
                                    *header & UNDEFINED_FLAG};
    return NULL;
}
