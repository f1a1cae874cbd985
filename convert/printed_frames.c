/* Parses printed frames, and converts them to functions, codes and loads. See printed_frames.h. */
#include "convert/printed_frames.h"

#include "native/demangle.h"

#include <fnmatch.h>

#define UNKNOWN_NAME "[unknown]"
#define CODE_SIZE (UINT64_C(1) << STZ_POSITION_BITS)

struct stz_span stz_symbol_remove_offset(struct stz_span symbol)
{
    const char *plus = stz_span_find_last(symbol, '+');
    if (!plus || plus == symbol.start)
        return symbol;
    struct stz_span digits = {plus + 1, symbol.end};
    unsigned base = stz_span_consume_prefix(&digits, "0x") ? 16 : 10;
    return stz_span_parse_number(digits, base, &(uint64_t){0})
               ? (struct stz_span){symbol.start, plus}
               : symbol;
}

/* Returns the parenthesis that matches the one at the end of `text`, or NULL. */
static const char *find_opening_parenthesis(struct stz_span text)
{
    size_t depth = 0;
    if (!stz_span_has_suffix(text, ")"))
        return NULL;
    for (const char *end = text.end; end > text.start; end--) {
        depth += end[-1] == ')';
        if (end[-1] == '(' && --depth == 0)
            return end - 1;
    }
    return NULL;
}

bool stz_printed_frame_parse(struct stz_span text, struct stz_printed_frame *frame)
{
    *frame = (struct stz_printed_frame){.module = {text.end, text.end}};
    if (!stz_span_parse_number(stz_span_consume_word(&text), 16, &frame->address))
        return false;
    /* `text` now starts with a blank. A symbol's parameter list follows no blank. */
    const char *parenthesis = find_opening_parenthesis(text);
    if (parenthesis && stz_char_is_blank(parenthesis[-1])) {
        struct stz_span module = {parenthesis + 1, text.end - 1};
        frame->has_module_field = true;
        frame->is_inlined = stz_span_is_equal(module, "inlined");
        /* `-F +dsoff` appends an offset to the module. */
        if (!frame->is_inlined && !stz_span_has_prefix(module, UNKNOWN_NAME))
            frame->module =
                stz_span_find_string(module, "+0x") ? stz_symbol_remove_offset(module) : module;
        text.end = parenthesis;
    }
    frame->symbol = stz_symbol_remove_offset(stz_span_trim_blanks(text));
    return true;
}

void stz_printed_frames_deinit(struct stz_printed_frames *frames)
{
    stz_pool_deinit(&frames->pool);
}

struct stz_error *stz_printed_frames_intern_module(struct stz_printed_frames *frames,
                                                   struct stz_span path, stz_id *module)
{
    *module = 0;
    frames->key.count = 0;
    STZ_TRY(STZ_APPEND(&frames->pool, &frames->key, path.start, stz_span_get_length(path)));
    STZ_TRY(STZ_PUSH(&frames->pool, &frames->key, 0));
    const char *string = (const char *)frames->key.items;
    /* The name of a perf map has the pid, which would keep functions from matching across runs. */
    if (!*string ||
        (stz_span_has_suffix(path, ".map") && fnmatch("*/perf-[0-9]*.map", string, 0) == 0))
        return NULL;
    return stz_writer_add_module(frames->writer, &(struct stz_module){string}, module);
}

/* Names `function` as the symbolizer would. Other symbols may contain "@", and stay unchanged. */
static struct stz_error *demangle_function(struct stz_pool *pool, struct stz_function *function)
{
    struct stz_span symbol = stz_span_from_string(function->name);
    if (!stz_span_has_prefix(symbol, "_Z") && !stz_span_has_prefix(symbol, "_R"))
        return NULL;
    const char *raw_name = function->name, *name = stz_name_demangle_symbol(pool, raw_name);
    if (name && name != raw_name && stz_span_has_suffix(symbol, "@plt"))
        name = stz_pool_format_string(pool, "%s@plt", name);
    STZ_TRY(stz_check_allocation(function->name = name));
    if (strcmp(name, raw_name) != 0 && !stz_name_has_rust_hash(raw_name))
        function->raw_name = raw_name;
    return NULL;
}

static struct stz_error *add_function(struct stz_printed_frames *frames, struct stz_span symbol,
                                      stz_id module, stz_id *id)
{
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_function function = {stz_span_copy_string(&pool, symbol), .module = module};
    STZ_TRY(stz_check_allocation(function.name));
    if (!*function.name)
        function.name = UNKNOWN_NAME;
    STZ_TRY(demangle_function(&pool, &function));
    STZ_TRY(stz_writer_add_function(frames->writer, &function, id));
    STZ_TRY(STZ_EXTEND(&frames->pool, &frames->functions, (size_t)*id + 1));
    frames->functions.items[*id].module = module;
    return STZ_PUSH(&frames->pool, &frames->symbol_functions, *id);
}

struct stz_error *stz_printed_frames_intern_function(struct stz_printed_frames *frames,
                                                     struct stz_span symbol, stz_id module,
                                                     stz_id *function)
{
    stz_byte_vector *key = &frames->key;
    key->count = 0;
    STZ_TRY(STZ_APPEND(&frames->pool, key, &module, sizeof module));
    STZ_TRY(STZ_APPEND(&frames->pool, key, symbol.start, stz_span_get_length(symbol)));
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&frames->pool, &frames->symbols, key->items, key->count, &index));
    if (index == frames->symbol_functions.count)
        return add_function(frames, symbol, module, function);
    *function = frames->symbol_functions.items[index];
    return NULL;
}

/* Writes the code of `function` on first use, so a function that is always inlined has none. */
static struct stz_error *intern_code(struct stz_printed_frames *frames, stz_id function)
{
    stz_id *id = &frames->functions.items[function].code;
    struct stz_code code = {.function = function, .size = CODE_SIZE};
    return *id ? NULL : stz_writer_add_code(frames->writer, &code, id);
}

struct stz_error *stz_printed_frames_add_position(struct stz_printed_frames *frames,
                                                  stz_id function, stz_id position)
{
    STZ_TRY(STZ_EXTEND(&frames->pool, &frames->has_interval, (size_t)position + 1));
    if (!position || frames->has_interval.items[position])
        return NULL;
    frames->has_interval.items[position] = true;
    STZ_TRY(intern_code(frames, function));
    struct stz_interval interval = {frames->functions.items[function].code, position,
                                    .offset = position, .size = 1};
    return stz_writer_add_interval(frames->writer, &interval);
}

static struct stz_error *intern_load(struct stz_printed_frames *frames, stz_id process,
                                     stz_id function_id)
{
    struct stz_printed_function *function = &frames->functions.items[function_id];
    function->last_process = process;
    size_t previous_count = frames->loads.count;
    uint32_t key[] = {process, function_id}, index;
    STZ_TRY(STZ_INTERN(&frames->pool, &frames->loads, &key, &index));
    if (index < previous_count)
        return NULL;
    STZ_TRY(intern_code(frames, function_id));
    struct stz_load load = {STZ_LOAD_CODE,
                            process,
                            function->module,
                            function->code,
                            .address = stz_printed_frames_get_address(function_id, 0),
                            .size = CODE_SIZE};
    return stz_writer_add_load(frames->writer, &load);
}

struct stz_error *stz_printed_frames_add_sample(struct stz_printed_frames *frames,
                                                const stz_u64_vector *addresses,
                                                struct stz_sample *sample)
{
    STZ_EACH (address, addresses) {
        stz_id function = (stz_id)(*address >> STZ_POSITION_BITS);
        if (frames->functions.items[function].last_process != sample->context.process)
            STZ_TRY(intern_load(frames, sample->context.process, function));
    }
    while (frames->pc_kinds.count < addresses->count)
        STZ_TRY(STZ_PUSH(&frames->pool, &frames->pc_kinds, STZ_PC_EXACT));
    sample->context.flags |= STZ_SAMPLE_UNWOUND;
    sample->pcs = addresses->items;
    sample->pc_kinds = frames->pc_kinds.items;
    sample->depth = addresses->count;
    return stz_writer_add_sample(frames->writer, sample);
}
