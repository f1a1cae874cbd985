/* Builds the names and attributes of function, code, address, module, file and line symbols. */
#include "analysis/symbols/code_symbols.h"

#include <inttypes.h>

static enum stz_symbol_kind get_symbol_kind(const struct stz_code *code)
{
    if (code->kind == STZ_CODE_MANAGED)
        return STZ_SYMBOL_MANAGED;
    return code->kind == STZ_CODE_STUB ? STZ_SYMBOL_STUB : STZ_SYMBOL_NATIVE;
}

static bool has_synthetic_address(const struct stz_symbol_table *table,
                                  const struct stz_resolved_frame *frame)
{
    return stz_is_made_up(&table->catalog->processes.rows[frame->process], frame->address);
}

/*
 * Gets the symbol of an address that no named code contains. It serves as both function and code,
 * except that all collected code shares one function symbol.
 */
static struct stz_error *intern_unnamed_address(struct stz_symbol_table *table,
                                                const struct stz_resolved_frame *frame,
                                                const struct stz_symbol **symbol)
{
    struct stz_pool *pool = table->pool;
    struct stz_frame_key key = frame->key;
    struct stz_symbol result = {.kind = STZ_SYMBOL_UNNAMED, .number = key.number};
    if (has_synthetic_address(table, frame) && key.kind != STZ_FRAME_KEY_IN_MODULE)
        return stz_symbol_table_get_builtin(table, STZ_BUILTIN_UNKNOWN, symbol);
    if (key.kind == STZ_FRAME_KEY_ANONYMOUS) {
        const struct stz_indexed_range *range =
            &table->address_map->anonymous_ranges.items[key.owner - 1];
        result = (struct stz_symbol){.kind = STZ_SYMBOL_NATIVE, .number = range->start};
        result.name = stz_pool_format_string(pool, "[Native] [%" PRIx64 ", %" PRIx64 ")",
                                             range->start, stz_indexed_range_get_end(range));
    } else if (key.kind == STZ_FRAME_KEY_COLLECTED) {
        result.kind = STZ_SYMBOL_COLLECTED;
        result.name = stz_pool_format_string(pool, "[Collected] [%" PRIx64 ", %" PRIx64 ")",
                                             key.number, key.number + 1);
    } else if (key.kind == STZ_FRAME_KEY_IN_MODULE) {
        result.module = key.owner;
        result.name = stz_pool_format_string(
            pool, "%s+0x%" PRIx64, table->display_names.modules[key.owner].text, key.number);
    } else {
        result.number = frame->address;
        result.name = stz_pool_format_string(pool, STZ_UNKNOWN_NAME "+0x%" PRIx64, result.number);
    }
    return stz_symbol_table_intern_by_name(table, (struct stz_symbol_key){STZ_SYMBOL_KEY_UNNAMED},
                                           result, symbol);
}

/* A function without code of its own takes its kind and module from `enclosing_code_id`. */
static struct stz_symbol build_function_template(const struct stz_symbol_table *table,
                                                 stz_id function_id, stz_id enclosing_code_id)
{
    const struct stz_function *function = &table->catalog->functions.rows[function_id];
    const struct stz_function_codes *summary = &table->function_codes[function_id];
    const struct stz_code *code =
        &table->catalog->codes.rows[summary->first_code ? summary->first_code : enclosing_code_id];
    return (struct stz_symbol){
        .kind = get_symbol_kind(code),
        .name = table->display_names.functions[function_id].text,
        .plain_name = *function->name ? function->name : NULL,
        .raw_name = function->raw_name,
        .file = function->file,
        .line = function->line,
        .guessed = summary->is_ambiguous,
        .function = function_id,
        .module = function->module ? function->module : code->module,
    };
}

/* A code inherits from its function the attributes that it does not have itself. */
static struct stz_symbol build_code_template(const struct stz_symbol_table *table, stz_id code_id)
{
    const struct stz_code *code = &table->catalog->codes.rows[code_id];
    struct stz_symbol result = {0};
    if (code->function)
        result = build_function_template(table, code->function, code_id);
    if (*code->name)
        result.name = result.plain_name = code->name;
    if (*code->raw_name)
        result.raw_name = code->raw_name;
    result.kind = get_symbol_kind(code);
    result.guessed = code->flags & STZ_CODE_GUESSED;
    result.code = code_id;
    result.module = code->module ? code->module : result.module;
    return result;
}

struct stz_error *stz_symbol_table_intern_function(struct stz_symbol_table *table, stz_id function,
                                                   const struct stz_location_record *location,
                                                   const struct stz_symbol **symbol)
{
    if (!function)
        function = table->catalog->codes.rows[location->code].function;
    const struct stz_display_name *name = function ? &table->display_names.functions[function]
                                                   : &table->display_names.codes[location->code];
    if (!name->text) {
        if (location->frame.key.kind == STZ_FRAME_KEY_COLLECTED)
            return stz_symbol_table_get_builtin(table, STZ_BUILTIN_COLLECTED, symbol);
        return intern_unnamed_address(table, &location->frame, symbol);
    }
    const struct stz_symbol **slot = &table->function_symbols[name->index];
    if (!*slot) {
        struct stz_symbol result = function
                                       ? build_function_template(table, function, location->code)
                                       : build_code_template(table, location->code);
        result.name = name->text;
        STZ_TRY(stz_symbol_table_add_symbol(table, result, slot));
    }
    *symbol = *slot;
    return NULL;
}

struct stz_error *stz_symbol_table_intern_code(struct stz_symbol_table *table,
                                               const struct stz_location_record *location,
                                               const struct stz_symbol **symbol)
{
    const struct stz_code *code = &table->catalog->codes.rows[location->code];
    if (!*code->name && !code->function)
        return intern_unnamed_address(table, &location->frame, symbol);
    const struct stz_symbol **slot = &table->code_symbols[location->code];
    if (!*slot) {
        struct stz_symbol result = build_code_template(table, location->code);
        if (!*code->name && code->flags & STZ_CODE_OPTIMIZED)
            result.name = stz_pool_format_string(table->pool, "*%s", result.name);
        STZ_TRY(stz_symbol_table_add_symbol(table, result, slot));
    }
    *symbol = *slot;
    return NULL;
}

struct stz_error *stz_symbol_table_intern_address(struct stz_symbol_table *table,
                                                  const struct stz_location_record *location,
                                                  const struct stz_symbol **symbol)
{
    const struct stz_resolved_frame *frame = &location->frame;
    STZ_TRY(stz_symbol_table_intern_code(table, location, symbol));
    struct stz_symbol result = **symbol;
    bool is_named_by_address = !result.code && result.kind != STZ_SYMBOL_NATIVE;
    if (has_synthetic_address(table, frame) || is_named_by_address)
        return NULL;
    /* Without a code, this is an anonymous range, whose `number` is its start address. */
    uint64_t offset = result.code ? location->offset : frame->address - result.number;
    offset += frame->key.is_return;
    result.name = stz_pool_format_string(table->pool, "%s+0x%" PRIx64, result.name, offset);
    result.number = frame->address + frame->key.is_return;
    /* Use the outermost position: the line in the named function, not in one inlined into it. */
    const struct stz_position *positions = table->catalog->positions.rows;
    for (result.position = location->position; positions[result.position].caller;)
        result.position = positions[result.position].caller;
    result.line = positions[result.position].line;
    if (*positions[result.position].file)
        result.file = positions[result.position].file;
    struct stz_symbol_key key = {STZ_SYMBOL_KEY_ADDRESS, {result.index, offset}};
    return stz_symbol_table_intern_symbol(table, key, "", result, symbol);
}

struct stz_error *stz_symbol_table_intern_module(struct stz_symbol_table *table,
                                                 const struct stz_location_record *location,
                                                 const struct stz_symbol **symbol)
{
    const struct stz_catalog *catalog = table->catalog;
    stz_id module = catalog->loads.rows[location->frame.load].module;
    if (!module)
        module = catalog->functions.rows[catalog->codes.rows[location->code].function].module;
    if (!module)
        return stz_symbol_table_get_builtin(table, STZ_BUILTIN_NO_MODULE, symbol);
    struct stz_symbol result = {.kind = STZ_SYMBOL_GROUP,
                                .name = table->display_names.modules[module].text,
                                .file = catalog->modules.rows[module].path,
                                .module = module};
    return stz_symbol_table_intern_by_name(table, (struct stz_symbol_key){STZ_SYMBOL_KEY_MODULE},
                                           result, symbol);
}

struct stz_error *stz_symbol_table_intern_file(struct stz_symbol_table *table, const char *file,
                                               const struct stz_symbol **symbol)
{
    if (!*file)
        return stz_symbol_table_get_builtin(table, STZ_BUILTIN_NO_FILE, symbol);
    struct stz_symbol result = {.kind = STZ_SYMBOL_GROUP, .name = file, .file = file};
    return stz_symbol_table_intern_by_name(
        table, (struct stz_symbol_key){STZ_SYMBOL_KEY_SOURCE_FILE}, result, symbol);
}

/* Returns `function file:line:column "token"` without the unknown parts; NULL if out of memory. */
static const char *format_line_name(struct stz_pool *pool, const char *function, const char *file,
                                    const struct stz_position *position, bool by_position)
{
    const char *name = function;
    if (position->line)
        name = stz_pool_format_string(pool, "%s %s:%" PRIu32, function, file, position->line);
    if (name && by_position && position->line && position->column)
        name = stz_pool_format_string(pool, "%s:%" PRIu32, name, position->column);
    if (name && by_position && !position->line && position->token_position)
        name = stz_pool_format_string(pool, "%s @%" PRId32, name, position->token_position);
    if (name && by_position && *position->token)
        name = stz_pool_format_string(pool, "%s \"%s\"", name, position->token);
    return name;
}

struct stz_error *stz_symbol_table_intern_line(struct stz_symbol_table *table,
                                               const struct stz_symbol *function, const char *file,
                                               stz_id position_id, bool by_position,
                                               const struct stz_symbol **symbol)
{
    const struct stz_position *position = &table->catalog->positions.rows[position_id];
    struct stz_symbol_key key = {STZ_SYMBOL_KEY_LINE,
                                 {function->index, position->line, by_position}};
    if (by_position && position_id) {
        key.kind = STZ_SYMBOL_KEY_POSITION;
        key.numbers[2] = (uint64_t)position->column << 32 | (uint32_t)position->token_position;
    }
    struct stz_symbol result = *function;
    result.file = file;
    result.line = position->line;
    result.position = position_id;
    STZ_TRY(stz_symbol_table_intern_symbol(table, key, file, result, symbol));
    /* Format the name only once: a new symbol still has the name of its function. */
    if ((*symbol)->name != function->name)
        return NULL;
    const char *name = format_line_name(table->pool, function->name, file, position, by_position);
    if (name)
        table->symbols.items[(*symbol)->index]->name = name;
    return stz_check_allocation(name);
}
