/*
 * The schema of every row struct, and the limits on metadata rows. Each field list must match the
 * column order of its message in capture.proto.
 */
#include "format/schema.h"

#include "util/limit_check.h"

_Static_assert(sizeof(const char *) == sizeof(uint64_t), "a string field is accessed as 64 bits");

// clang-format off
#define FIELD(row, member, type, table) \
    {#member, offsetof(struct stz_##row, member), sizeof(((struct stz_##row *)0)->member), \
     type, table}
#define UNSIGNED(row, member)  FIELD(row, member, STZ_FIELD_UNSIGNED, 0)
#define SIGNED(row, member)    FIELD(row, member, STZ_FIELD_SIGNED, 0)
#define TIME(row, member)      FIELD(row, member, STZ_FIELD_TIME, 0)
#define ID(row, member, table) FIELD(row, member, STZ_FIELD_ID, table)
#define STRING(row, member)    ID(row, member, STZ_TABLE_STRINGS)

/* The first four members of the schema of struct stz_##row. */
#define LAYOUT(row) #row, sizeof(struct stz_##row), row##_fields, STZ_COUNT_OF(row##_fields)

static const struct stz_field source_fields[] = {
    STRING(source, name),
    STRING(source, clock),
    SIGNED(source, wall_origin),
    SIGNED(source, period),
    STRING(source, period_type),
    STRING(source, period_unit),
    UNSIGNED(source, flags),
};

static const struct stz_field note_fields[] = {
    ID(note, source, STZ_TABLE_SOURCES),
    UNSIGNED(note, kind),
    UNSIGNED(note, count),
    STRING(note, text),
};

static const struct stz_field process_fields[] = {
    ID(process, source, STZ_TABLE_SOURCES),
    UNSIGNED(process, pid),
    UNSIGNED(process, architecture),
    UNSIGNED(process, word_size),
    UNSIGNED(process, flags),
};

static const struct stz_field name_fields[] = {
    UNSIGNED(name, kind),
    ID(name, source, STZ_TABLE_SOURCES),
    ID(name, process, STZ_TABLE_PROCESSES),
    UNSIGNED(name, tag_class),
    UNSIGNED(name, number),
    STRING(name, text),
    TIME(name, time),
};

static const struct stz_field value_type_fields[] = {
    STRING(value_type, name),
    STRING(value_type, unit),
    UNSIGNED(value_type, decimals),
};

static const struct stz_field label_fields[] = {
    STRING(label, key),
    STRING(label, text),
    SIGNED(label, number),
    STRING(label, unit),
    ID(label, next, STZ_TABLE_LABELS),
};

static const struct stz_field module_fields[] = {
    STRING(module, path),
    STRING(module, build_id),
    UNSIGNED(module, variant),
};

static const struct stz_field naming_fields[] = {
    ID(naming, module, STZ_TABLE_MODULES),
    UNSIGNED(naming, level),
    STRING(naming, reason),
};

static const struct stz_field function_fields[] = {
    STRING(function, name),
    STRING(function, raw_name),
    STRING(function, file),
    UNSIGNED(function, line),
    UNSIGNED(function, column),
    ID(function, module, STZ_TABLE_MODULES),
    UNSIGNED(function, flags),
};

static const struct stz_field code_fields[] = {
    STRING(code, name),
    STRING(code, raw_name),
    ID(code, function, STZ_TABLE_FUNCTIONS),
    ID(code, module, STZ_TABLE_MODULES),
    UNSIGNED(code, offset),
    UNSIGNED(code, size),
    UNSIGNED(code, kind),
    UNSIGNED(code, flags),
};

static const struct stz_field load_fields[] = {
    UNSIGNED(load, kind),
    ID(load, process, STZ_TABLE_PROCESSES),
    ID(load, module, STZ_TABLE_MODULES),
    ID(load, code, STZ_TABLE_CODES),
    TIME(load, time),
    UNSIGNED(load, address),
    UNSIGNED(load, size),
    UNSIGNED(load, offset),
};

static const struct stz_field position_fields[] = {
    ID(position, caller, STZ_TABLE_POSITIONS),
    ID(position, function, STZ_TABLE_FUNCTIONS),
    STRING(position, file),
    UNSIGNED(position, line),
    UNSIGNED(position, column),
    SIGNED(position, token_position),
    STRING(position, token),
};

static const struct stz_field interval_fields[] = {
    ID(interval, code, STZ_TABLE_CODES),
    ID(interval, position, STZ_TABLE_POSITIONS),
    UNSIGNED(interval, offset),
    UNSIGNED(interval, size),
};

static const struct stz_field frameless_fields[] = {
    ID(frameless, code, STZ_TABLE_CODES),
    ID(frameless, module, STZ_TABLE_MODULES),
    UNSIGNED(frameless, offset),
    UNSIGNED(frameless, size),
    SIGNED(frameless, return_address),
};

static const struct stz_field free_fields[] = {
    ID(free, process, STZ_TABLE_PROCESSES),
    TIME(free, time),
    UNSIGNED(free, serial),
};

static const struct stz_field frame_fields[] = {
    ID(frame, process, STZ_TABLE_PROCESSES),
    UNSIGNED(frame, pc),
    UNSIGNED(frame, kind),
};

static const struct stz_field block_context_fields[] = {
    ID(block_context, context.process, STZ_TABLE_PROCESSES),
    UNSIGNED(block_context, context.pid),
    UNSIGNED(block_context, context.flags),
    ID(block_context, context.labels, STZ_TABLE_LABELS),
    UNSIGNED(block_context, context.thread),
    UNSIGNED(block_context, context.isolate),
    UNSIGNED(block_context, context.task),
    UNSIGNED(block_context, context.vm_tag),
    UNSIGNED(block_context, context.user_tag),
    UNSIGNED(block_context, context.class_id),
    UNSIGNED(block_context, value_mask),
    UNSIGNED(block_context, stack_word_count),
};

// clang-format on

const struct stz_schema stz_table_schemas[STZ_TABLE_COUNT] = {
    [STZ_TABLE_STRINGS] = {"string", sizeof(const char *)},
    [STZ_TABLE_SOURCES] = {LAYOUT(source)},
    [STZ_TABLE_NOTES] = {LAYOUT(note)},
    [STZ_TABLE_PROCESSES] = {LAYOUT(process)},
    [STZ_TABLE_NAMES] = {LAYOUT(name)},
    [STZ_TABLE_VALUE_TYPES] = {LAYOUT(value_type), .is_interned = true},
    [STZ_TABLE_LABELS] = {LAYOUT(label), .is_interned = true},
    [STZ_TABLE_MODULES] = {LAYOUT(module), .is_interned = true},
    [STZ_TABLE_NAMINGS] = {LAYOUT(naming)},
    [STZ_TABLE_FUNCTIONS] = {LAYOUT(function), .is_interned = true},
    [STZ_TABLE_CODES] = {LAYOUT(code), .is_interned = true},
    [STZ_TABLE_LOADS] = {LAYOUT(load)},
    [STZ_TABLE_POSITIONS] = {LAYOUT(position), .is_interned = true},
    [STZ_TABLE_INTERVALS] = {LAYOUT(interval)},
    [STZ_TABLE_FRAMELESS] = {LAYOUT(frameless)},
};

const struct stz_schema stz_free_schema = {LAYOUT(free)};
const struct stz_schema stz_frame_schema = {LAYOUT(frame)};
const struct stz_schema stz_context_schema = {LAYOUT(block_context)};

bool stz_row_is_interned(enum stz_table_kind table, const void *row)
{
    return stz_table_schemas[table].is_interned &&
           (table != STZ_TABLE_CODES || ((const struct stz_code *)row)->module);
}

struct stz_error *stz_row_check_limits(struct stz_pool *pool, enum stz_table_kind table,
                                       const void *row, stz_id id, stz_u32_vector *chain_lengths)
{
    const union stz_any_row *any_row = row;
    if (table == STZ_TABLE_VALUE_TYPES) {
        STZ_TRY(stz_value_check_limit("the number of decimals", any_row->value_type.decimals,
                                      STZ_MAX_EXPONENT));
        return stz_value_check_limit("the number of value types", id, STZ_MAX_VALUE_TYPES);
    }
    if (table != STZ_TABLE_LABELS && table != STZ_TABLE_POSITIONS)
        return NULL;

    STZ_TRY(STZ_EXTEND(pool, chain_lengths, (size_t)id + 1));
    stz_id next_id = table == STZ_TABLE_LABELS ? any_row->label.next : any_row->position.caller;
    uint32_t length = chain_lengths->items[next_id] + 1;
    if (table == STZ_TABLE_LABELS)
        STZ_TRY(stz_value_check_limit("the number of labels in a set", length, STZ_MAX_LABELS));
    else
        STZ_TRY(stz_value_check_limit("the inline depth", length, STZ_MAX_INLINE_DEPTH));
    chain_lengths->items[id] = length;
    return NULL;
}
