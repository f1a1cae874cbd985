/* Stores and interns symbols, and defines the built-in ones. */
#include "analysis/symbols/symbol_table.h"

static const struct {
    const char *name;
    enum stz_symbol_kind kind;
} builtin_symbols[STZ_BUILTIN_COUNT] = {
    [STZ_BUILTIN_ROOT] = {"Root", STZ_SYMBOL_TAG},
    [STZ_BUILTIN_TRUNCATED] = {"[Truncated]", STZ_SYMBOL_TAG},
    [STZ_BUILTIN_NO_STACK] = {"[No stack]", STZ_SYMBOL_TAG},
    [STZ_BUILTIN_NO_TAG] = {"[No tag]", STZ_SYMBOL_TAG},
    [STZ_BUILTIN_RUNTIME] = {"Runtime", STZ_SYMBOL_TAG},
    [STZ_BUILTIN_NATIVE] = {"Native", STZ_SYMBOL_TAG},
    [STZ_BUILTIN_NO_CODE] = {"[No Code]", STZ_SYMBOL_MARKER},
    [STZ_BUILTIN_OPTIMIZED] = {"[Optimized Code]", STZ_SYMBOL_MARKER},
    [STZ_BUILTIN_UNOPTIMIZED] = {"[Unoptimized Code]", STZ_SYMBOL_MARKER},
    [STZ_BUILTIN_INLINE_START] = {"[Inline Start]", STZ_SYMBOL_MARKER},
    [STZ_BUILTIN_INLINE_END] = {"[Inline End]", STZ_SYMBOL_MARKER},
    [STZ_BUILTIN_NONE] = {"[none]", STZ_SYMBOL_GROUP},
    [STZ_BUILTIN_NO_FILE] = {"[no source]", STZ_SYMBOL_GROUP},
    [STZ_BUILTIN_NO_MODULE] = {"[no module]", STZ_SYMBOL_GROUP},
    [STZ_BUILTIN_UNKNOWN] = {STZ_UNKNOWN_NAME, STZ_SYMBOL_UNNAMED},
    [STZ_BUILTIN_COLLECTED] = {"<unknown Dart function>", STZ_SYMBOL_COLLECTED},
};

void stz_symbol_table_init(struct stz_symbol_table *table, struct stz_pool *pool,
                           const struct stz_reader *reader,
                           const struct stz_address_map *address_map)
{
    *table = (struct stz_symbol_table){
        .pool = pool,
        .reader = reader,
        .catalog = stz_reader_catalog(reader),
        .address_map = address_map,
    };
}

static struct stz_error *add_builtin_symbols(struct stz_symbol_table *table)
{
    /* A failed earlier call may have added some of them. */
    for (size_t i = table->symbols.count; i < STZ_BUILTIN_COUNT; i++) {
        struct stz_symbol symbol_template = {.kind = builtin_symbols[i].kind,
                                             .name = builtin_symbols[i].name};
        const struct stz_symbol *symbol;
        STZ_TRY(stz_symbol_table_add_symbol(table, symbol_template, &symbol));
    }
    return NULL;
}

struct stz_error *stz_symbol_table_build_indexes(struct stz_symbol_table *table)
{
    const struct stz_catalog *catalog = table->catalog;
    size_t function_count = catalog->functions.count, code_count = catalog->codes.count;
    STZ_TRY(stz_display_names_init(&table->display_names, table->pool, catalog));
    STZ_TRY(STZ_NEW(table->pool, table->function_codes, function_count + 1));
    STZ_TRY(STZ_NEW(table->pool, table->function_symbols, function_count + code_count));
    STZ_TRY(STZ_NEW(table->pool, table->code_symbols, code_count + 1));
    for (stz_id id = (stz_id)code_count; id > 0; id--) {
        const struct stz_code *code = &catalog->codes.rows[id];
        struct stz_function_codes *summary = &table->function_codes[code->function];
        summary->first_code = id;
        summary->is_ambiguous |= (code->flags & STZ_CODE_GUESSED) != 0;
    }
    return add_builtin_symbols(table);
}

struct stz_error *stz_symbol_table_add_symbol(struct stz_symbol_table *table,
                                              struct stz_symbol symbol_template,
                                              const struct stz_symbol **symbol)
{
    struct stz_symbol *copy;
    STZ_TRY(stz_check_allocation(symbol_template.name));
    STZ_TRY(STZ_NEW(table->pool, copy, 1));
    *copy = symbol_template;
    copy->index = (uint32_t)table->symbols.count;
    copy->plain_name = copy->plain_name ? copy->plain_name : copy->name;
    copy->raw_name = copy->raw_name ? copy->raw_name : "";
    copy->file = copy->file ? copy->file : "";
    STZ_TRY(STZ_PUSH(table->pool, &table->symbols, copy));
    *symbol = copy;
    return NULL;
}

struct stz_error *stz_symbol_table_intern_symbol(struct stz_symbol_table *table,
                                                 struct stz_symbol_key key, const char *key_text,
                                                 struct stz_symbol symbol_template,
                                                 const struct stz_symbol **symbol)
{
    stz_byte_vector *buffer = &table->key_buffer;
    buffer->count = 0;
    STZ_TRY(STZ_APPEND(table->pool, buffer, &key, sizeof key));
    STZ_TRY(STZ_APPEND(table->pool, buffer, key_text, strlen(key_text)));
    uint32_t key_index;
    STZ_TRY(
        stz_map_intern_bytes(table->pool, &table->keys, buffer->items, buffer->count, &key_index));
    STZ_TRY(STZ_EXTEND(table->pool, &table->symbols_by_key, table->keys.count));
    const struct stz_symbol **slot = &table->symbols_by_key.items[key_index];
    if (!*slot)
        STZ_TRY(stz_symbol_table_add_symbol(table, symbol_template, slot));
    *symbol = *slot;
    return NULL;
}

struct stz_error *stz_symbol_table_intern_by_name(struct stz_symbol_table *table,
                                                  struct stz_symbol_key key,
                                                  struct stz_symbol symbol_template,
                                                  const struct stz_symbol **symbol)
{
    STZ_TRY(stz_check_allocation(symbol_template.name));
    return stz_symbol_table_intern_symbol(table, key, symbol_template.name, symbol_template,
                                          symbol);
}

struct stz_error *stz_symbol_table_get_builtin(const struct stz_symbol_table *table,
                                               enum stz_builtin_symbol builtin,
                                               const struct stz_symbol **symbol)
{
    *symbol = table->symbols.items[builtin];
    return NULL;
}
