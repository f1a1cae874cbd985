/*
 * Decodes the function and code tables, and builds each function's qualified name from its owners.
 */
#include "convert/dart/tables.h"
#include "util/limit_check.h"

#include <sampletrie/model.h>

enum component_kind {
    COMPONENT_ORDINARY,
    COMPONENT_LIBRARY,
    COMPONENT_CONSTRUCTOR,
    COMPONENT_TEAR_OFF
};

/* A function, or a function, class or library that encloses it. */
struct name_component {
    const char *name;
    enum component_kind kind;
};

/* A function and its owners, innermost first. */
struct owner_chain {
    struct name_component components[STZ_MAX_DART_OWNERS];
    size_t count;
};

void stz_dart_tables_init(struct stz_dart_tables *tables)
{
    *tables = (struct stz_dart_tables){0};
}

void stz_dart_tables_deinit(struct stz_dart_tables *tables)
{
    stz_pool_deinit(&tables->pool);
}

/* Returns the index of `text` in `strings`. */
static uint32_t intern_string(struct stz_json_reader *json, struct stz_dart_tables *tables,
                              struct stz_map *strings, const char *text)
{
    uint32_t index = 0;
    stz_json_set_error(
        json, stz_map_intern_bytes(&tables->pool, strings, text, strlen(text) + 1, &index));
    return index;
}

static uint32_t read_clamped_u32(struct stz_json_reader *json)
{
    int64_t count = stz_json_read_integer(json, INT64_MIN, INT64_MAX);
    return count > 0 ? (uint32_t)STZ_MIN(count, UINT32_MAX) : 0;
}

static enum stz_code_kind parse_code_kind(const char *kind)
{
    if (strcmp(kind, "Native") == 0)
        return STZ_CODE_NATIVE;
    return strcmp(kind, "Stub") == 0 ? STZ_CODE_STUB : STZ_CODE_MANAGED;
}

static void read_location(struct stz_json_reader *json, struct stz_dart_function *function)
{
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "line"))
            function->line = read_clamped_u32(json);
        else if (stz_json_is_key(json, "column"))
            function->column = read_clamped_u32(json);
    }
}

/* Reads a "type" or a "_kind". */
static void read_component_kind(struct stz_json_reader *json, struct name_component *component)
{
    const char *kind = stz_json_read_string(json);
    if (strcmp(kind, "@Library") == 0 || strcmp(kind, "Library") == 0)
        component->kind = COMPONENT_LIBRARY;
    else if (strcmp(kind, "Constructor") == 0)
        component->kind = COMPONENT_CONSTRUCTOR;
    else if (strcmp(kind, "ImplicitClosureFunction") == 0)
        component->kind = COMPONENT_TEAR_OFF;
}

/* Builds a name in the VM's style: "Class.method.<anonymous closure>" or "new Class.named". */
static struct stz_error *build_qualified_name(struct stz_pool *scratch,
                                              const struct owner_chain *chain, const char **name)
{
    STZ_VECTOR(char) text = {0};
    for (size_t i = chain->count; i-- > 0;) {
        const struct name_component *component = &chain->components[i];
        if (component->kind == COMPONENT_LIBRARY || !component->name)
            continue;
        const char *separator = text.count ? "." : "", *identifier = component->name;
        if (component->kind == COMPONENT_CONSTRUCTOR) {
            text.count = 0; /* a constructor's name already includes its class */
            separator = "new ";
        } else if (component->kind == COMPONENT_TEAR_OFF && i + 1 < chain->count &&
                   chain->components[i + 1].name &&
                   strcmp(identifier, chain->components[i + 1].name) == 0) {
            separator = identifier = ""; /* a tear-off repeats the name of its target */
        }
        STZ_TRY(STZ_APPEND(scratch, &text, separator, strlen(separator)));
        STZ_TRY(STZ_APPEND(scratch, &text, identifier, strlen(identifier)));
        STZ_TRY(stz_value_check_limit("name length", text.count, STZ_MAX_NAME_LENGTH));
    }
    const char *suffix = chain->components[0].kind == COMPONENT_TEAR_OFF ? " (tear-off)" : "";
    STZ_TRY(STZ_APPEND(scratch, &text, suffix, strlen(suffix) + 1));
    *name = text.items;
    return NULL;
}

/*
 * Reads a @Function or a NativeFunction with its nested owners. Allocates its names in `scratch`.
 */
static void read_function_reference(struct stz_json_reader *json, struct stz_dart_tables *tables,
                                    struct stz_pool *scratch, struct stz_dart_function *function)
{
    struct owner_chain chain;
    chain.components[0] = (struct name_component){0};
    chain.count = 1;
    const char *id = NULL;
    stz_json_enter_object(json);
    for (size_t depth = 1; depth > 0;) {
        struct name_component *component = &chain.components[depth - 1];
        if (!stz_json_next_member(json)) {
            depth--;
        } else if (stz_json_is_key(json, "name")) {
            component->name = stz_json_copy_string(json, scratch);
        } else if (stz_json_is_key(json, "type") || stz_json_is_key(json, "_kind")) {
            read_component_kind(json, component);
        } else if (stz_json_is_key(json, "owner") && depth == STZ_MAX_DART_OWNERS) {
            stz_json_set_limit_error(json, "the nesting of \"owner\"", STZ_MAX_DART_OWNERS);
        } else if (stz_json_is_key(json, "owner")) {
            stz_json_enter_object(json);
            chain.components[depth] = (struct name_component){0};
            chain.count = ++depth;
        } else if (depth == 1 && stz_json_is_key(json, "id")) {
            id = stz_json_copy_string(json, scratch);
        } else if (depth == 1 && stz_json_is_key(json, "_vmName")) {
            function->vm_name = stz_json_copy_string(json, scratch);
        } else if (depth == 1 && stz_json_is_key(json, "location")) {
            read_location(json, function);
        }
    }
    stz_json_set_error(json, build_qualified_name(scratch, &chain, &function->name));
    function->identity = intern_string(json, tables, &tables->identities, id ? id : function->name);
}

/* Appends `function` to the table, with copies of its names. */
static struct stz_error *append_function(struct stz_dart_tables *tables,
                                         struct stz_dart_function function)
{
    const char **strings[] = {&function.name, &function.vm_name};
    for (size_t i = 0; i < STZ_COUNT_OF(strings); i++)
        if (*strings[i])
            STZ_TRY(stz_check_allocation(
                *strings[i] = stz_pool_duplicate_string(&tables->pool, *strings[i])));
    return STZ_PUSH(&tables->pool, &tables->functions, function);
}

static void read_function_entry(struct stz_json_reader *json, struct stz_dart_tables *tables)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_dart_function function = {
        .name = "",
        .identity = intern_string(json, tables, &tables->identities, ""),
        .url = intern_string(json, tables, &tables->urls, ""),
        .kind = STZ_CODE_MANAGED,
    };
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "kind")) {
            const char *kind = stz_json_read_string(json);
            function.kind = parse_code_kind(kind);
            function.is_tag = strcmp(kind, "Tag") == 0;
        } else if (stz_json_is_key(json, "inclusiveTicks")) {
            function.has_ticks = read_clamped_u32(json);
        } else if (stz_json_is_key(json, "resolvedUrl")) {
            function.url = intern_string(json, tables, &tables->urls, stz_json_read_string(json));
        } else if (stz_json_is_key(json, "function")) {
            read_function_reference(json, tables, &scratch, &function);
        }
    }
    stz_json_set_error(json, append_function(tables, function));
}

void stz_dart_tables_read_functions(struct stz_json_reader *json, struct stz_dart_tables *tables)
{
    for (stz_json_enter_array(json); stz_json_next_element(json);)
        read_function_entry(json, tables);
    tables->has_functions = !json->has_failed;
}

/* Reads a @Code. */
static void read_code_reference(struct stz_json_reader *json, struct stz_dart_tables *tables,
                                struct stz_dart_code *code)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    struct stz_dart_function owner = {.name = "", .identity = STZ_NO_INDEX};
    for (stz_json_enter_object(json); stz_json_next_member(json);) {
        if (stz_json_is_key(json, "kind"))
            code->kind = parse_code_kind(stz_json_read_string(json));
        else if (stz_json_is_key(json, "name"))
            code->name = stz_json_copy_string(json, &tables->pool);
        else if (stz_json_is_key(json, "_optimized"))
            code->is_optimized = stz_json_read_boolean(json);
        else if (stz_json_is_key(json, "function"))
            read_function_reference(json, tables, &scratch, &owner);
    }
    code->owner = owner.identity;
}

void stz_dart_tables_read_codes(struct stz_json_reader *json, struct stz_dart_tables *tables)
{
    for (stz_json_enter_array(json); stz_json_next_element(json);) {
        struct stz_dart_code code = {.name = "", .owner = STZ_NO_INDEX, .kind = STZ_CODE_MANAGED};
        for (stz_json_enter_object(json); stz_json_next_member(json);) {
            if (stz_json_is_key(json, "inclusiveTicks"))
                code.has_ticks = read_clamped_u32(json);
            else if (stz_json_is_key(json, "code"))
                read_code_reference(json, tables, &code);
        }
        stz_json_set_error(json, STZ_PUSH(&tables->pool, &tables->codes, code));
    }
    tables->has_codes = !json->has_failed;
}
