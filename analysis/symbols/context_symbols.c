/* Builds the symbols of context fields. Values of one field with the same name share a symbol. */
#include "analysis/symbols/context_symbols.h"

#include "analysis/query/context_fields.h"

#include <inttypes.h>

static struct stz_error *intern_label(struct stz_symbol_table *table, stz_id label_id,
                                      const struct stz_symbol **symbol)
{
    const struct stz_label *label = &table->catalog->labels.rows[label_id];
    struct stz_symbol result = {.kind = STZ_SYMBOL_GROUP};
    if (*label->text)
        result.name = stz_pool_format_string(table->pool, "%s=%s", label->key, label->text);
    else
        result.name = stz_pool_format_string(table->pool, "%s=%" PRId64, label->key, label->number);
    struct stz_symbol_key key = {STZ_SYMBOL_KEY_CONTEXT_FIELD, {STZ_CONTEXT_LABELS}};
    return stz_symbol_table_intern_by_name(table, key, result, symbol);
}

/*
 * Gets the symbol for `number` as the value of `field` in `process` at `time`. Its name is "gc" for
 * a tag, task or class; "worker (12)" for a process, thread or isolate; or "thread 12" if unnamed.
 */
static struct stz_error *intern_field_value(struct stz_symbol_table *table,
                                            enum stz_context_field_id field, stz_id process,
                                            uint64_t number, int64_t time,
                                            const struct stz_symbol **symbol)
{
    const struct stz_context_field_info *info = &stz_context_field_table[field];
    const struct stz_name *name =
        stz_reader_find_name(table->reader, info->name_kind, process, number, time);
    struct stz_symbol result = {.kind = info->is_tag ? STZ_SYMBOL_TAG : STZ_SYMBOL_GROUP,
                                .process = process,
                                .number = number};
    if (!name || !*name->text) {
        result.name = stz_pool_format_string(table->pool, "%s %" PRIu64, info->noun, number);
    } else {
        result.name = result.plain_name = name->text;
        if (info->is_process_scoped)
            result.name =
                stz_pool_format_string(table->pool, "%s (%" PRIu64 ")", name->text, number);
    }
    struct stz_symbol_key key = {STZ_SYMBOL_KEY_CONTEXT_FIELD, {field}};
    return stz_symbol_table_intern_by_name(table, key, result, symbol);
}

struct stz_error *stz_symbol_table_intern_synthetic_frame(struct stz_symbol_table *table,
                                                          struct stz_frame_key key,
                                                          const struct stz_symbol **symbol)
{
    switch (key.kind) {
    case STZ_FRAME_KEY_LABEL:
        return intern_label(table, key.owner, symbol);
    case STZ_FRAME_KEY_EXIT_TAG:
        return intern_field_value(table, STZ_CONTEXT_VM_TAG, key.owner, key.number, 0, symbol);
    case STZ_FRAME_KEY_FIELD:
        return intern_field_value(table, key.context_field, key.owner, key.number, 0, symbol);
    case STZ_FRAME_KEY_RENAMED_FIELD: {
        const struct stz_name *name = &table->catalog->names.rows[key.owner];
        return intern_field_value(table, key.context_field, name->process, key.number, name->time,
                                  symbol);
    }
    default:
        return stz_symbol_table_get_builtin(table, (enum stz_builtin_symbol)key.number, symbol);
    }
}
