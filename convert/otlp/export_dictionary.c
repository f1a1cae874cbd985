/* A mapping is a module's whole file, so the address of a location is its offset in that file. */
#include "convert/otlp/export_dictionary.h"

#include "convert/sample_attributes.h"
#include "util/text/unicode.h"

static struct stz_error *intern_entry(struct stz_otlp_dictionary_builder *builder,
                                      enum stz_otlp_table table, const void *bytes, size_t size,
                                      uint64_t *index)
{
    uint32_t map_index;
    STZ_TRY(stz_map_intern_bytes(&builder->pool, &builder->tables[table], size ? bytes : "", size,
                                 &map_index));
    *index = map_index;
    return NULL;
}

struct stz_error *
stz_otlp_dictionary_builder_add_string(struct stz_otlp_dictionary_builder *builder,
                                       const char *string, uint64_t *index)
{
    STZ_SCOPED(stz_pool) pool = {0};
    STZ_TRY(stz_check_allocation(string = stz_utf8_sanitize_string(&pool, string ? string : "")));
    return intern_entry(builder, STZ_OTLP_STRINGS, string, strlen(string), index);
}

static struct stz_error *add_attribute(struct stz_otlp_dictionary_builder *builder,
                                       const struct stz_label *label, uint64_t *index)
{
    struct stz_pool *pool = &builder->pool;
    stz_byte_vector *entry = &builder->nested_entry, *value = &builder->part;
    uint64_t fields[STZ_OTLP_ATTRIBUTE_UNIT + 1] = {0};
    STZ_TRY(stz_otlp_dictionary_builder_add_string(builder, label->key,
                                                   &fields[STZ_OTLP_ATTRIBUTE_KEY]));
    STZ_TRY(stz_otlp_dictionary_builder_add_string(builder, label->unit,
                                                   &fields[STZ_OTLP_ATTRIBUTE_UNIT]));
    entry->count = value->count = 0;
    if (label->text && *label->text) {
        const char *text = stz_utf8_sanitize_string(pool, label->text);
        STZ_TRY(stz_check_allocation(text));
        STZ_TRY(stz_wire_append_field(pool, value, STZ_OTLP_VALUE_INLINE_STRING, STZ_WIRE_BYTES,
                                      strlen(text), text));
    } else {
        STZ_TRY(stz_wire_append_field(pool, value, STZ_OTLP_VALUE_INTEGER, STZ_WIRE_VARINT,
                                      (uint64_t)label->number, NULL));
    }
    STZ_TRY(stz_wire_append_numbers(pool, entry, fields, STZ_COUNT_OF(fields)));
    STZ_TRY(stz_wire_append_message(pool, entry, STZ_OTLP_ATTRIBUTE_VALUE, value));
    return intern_entry(builder, STZ_OTLP_ATTRIBUTES, entry->items, entry->count, index);
}

/* `size` is the end of the last offset in `module` that a location has. */
static struct stz_error *add_mapping(struct stz_otlp_dictionary_builder *builder,
                                     const struct stz_module *module, uint64_t size,
                                     uint64_t *index)
{
    struct stz_pool *pool = &builder->pool;
    stz_byte_vector *entry = &builder->entry;
    uint64_t fields[STZ_OTLP_MAPPING_PATH + 1] = {[STZ_OTLP_MAPPING_LIMIT] = size};
    STZ_TRY(stz_otlp_dictionary_builder_add_string(builder, module->path,
                                                   &fields[STZ_OTLP_MAPPING_PATH]));
    entry->count = 0;
    STZ_TRY(stz_wire_append_numbers(pool, entry, fields, STZ_COUNT_OF(fields)));
    if (*module->build_id) {
        uint64_t attribute;
        STZ_TRY(add_attribute(builder, &(struct stz_label){STZ_OTLP_KEY_BUILD_ID, module->build_id},
                              &attribute));
        builder->part.count = 0;
        STZ_TRY(stz_wire_pack_varint(pool, &builder->part, attribute));
        STZ_TRY(stz_wire_append_message(pool, entry, STZ_OTLP_MAPPING_ATTRIBUTES, &builder->part));
    }
    return intern_entry(builder, STZ_OTLP_MAPPINGS, entry->items, entry->count, index);
}

static struct stz_error *add_function(struct stz_otlp_dictionary_builder *builder,
                                      const struct stz_line *line, uint64_t *index)
{
    const struct stz_symbol *symbol = line->function;
    const char *name = stz_symbol_get_exported_name(&builder->pool, symbol);
    STZ_TRY(stz_check_allocation(name));
    const char *strings[] = {
        [STZ_OTLP_FUNCTION_NAME] = name,
        [STZ_OTLP_FUNCTION_SYSTEM_NAME] = symbol->raw_name,
        [STZ_OTLP_FUNCTION_FILE] = *symbol->file ? symbol->file : line->file,
    };
    uint64_t fields[] = {[STZ_OTLP_FUNCTION_LINE] = symbol->line};
    for (size_t i = STZ_OTLP_FUNCTION_NAME; i < STZ_COUNT_OF(strings); i++)
        STZ_TRY(stz_otlp_dictionary_builder_add_string(builder, strings[i], &fields[i]));
    stz_byte_vector *entry = &builder->nested_entry;
    entry->count = 0;
    STZ_TRY(stz_wire_append_numbers(&builder->pool, entry, fields, STZ_COUNT_OF(fields)));
    return intern_entry(builder, STZ_OTLP_FUNCTIONS, entry->items, entry->count, index);
}

/* Returns whether `location` is only an offset in a module, which a backend can symbolize. */
static bool is_unsymbolized(const struct stz_location *location)
{
    const struct stz_symbol *symbol = location->lines[0].function;
    return location->line_count == 1 && symbol->kind == STZ_SYMBOL_UNNAMED && symbol->module;
}

static stz_id get_module(const struct stz_catalog *catalog, const struct stz_location *location)
{
    return is_unsymbolized(location) ? location->lines[0].function->module
                                     : stz_location_get_module(catalog, location);
}

/* Returns the offset of `location` in its module's file, or 0 if that is unknown. */
static uint64_t get_file_offset(const struct stz_catalog *catalog,
                                const struct stz_location *location)
{
    const struct stz_load *load = &catalog->loads.rows[location->load];
    if (is_unsymbolized(location))
        return location->lines[0].function->number;
    uint64_t offset = location->address - load->address;
    return location->address && load->kind == STZ_LOAD_MODULE && offset < load->size
               ? load->offset + offset
               : 0;
}

static struct stz_error *add_location(struct stz_otlp_dictionary_builder *builder,
                                      const struct stz_location *location, uint64_t mapping,
                                      uint64_t address)
{
    struct stz_pool *pool = &builder->pool;
    stz_byte_vector *entry = &builder->entry;
    uint64_t fields[] = {[STZ_OTLP_LOCATION_MAPPING] = mapping, address}, index;
    entry->count = 0;
    STZ_TRY(stz_wire_append_numbers(pool, entry, fields, STZ_COUNT_OF(fields)));
    for (size_t i = is_unsymbolized(location) ? 0 : location->line_count; i-- > 0;) {
        const struct stz_line *line = &location->lines[i];
        uint64_t line_fields[] = {[STZ_OTLP_LINE_NUMBER] = line->line, line->column};
        STZ_TRY(add_function(builder, line, &line_fields[STZ_OTLP_LINE_FUNCTION]));
        builder->part.count = 0;
        STZ_TRY(
            stz_wire_append_numbers(pool, &builder->part, line_fields, STZ_COUNT_OF(line_fields)));
        STZ_TRY(stz_wire_append_message(pool, entry, STZ_OTLP_LOCATION_LINES, &builder->part));
    }
    STZ_TRY(intern_entry(builder, STZ_OTLP_LOCATIONS, entry->items, entry->count, &index));
    return STZ_PUSH(pool, &builder->location_indices, (uint32_t)index);
}

struct stz_error *stz_otlp_dictionary_builder_init(struct stz_otlp_dictionary_builder *builder,
                                                   const struct stz_reader *reader,
                                                   const struct stz_stacks *stacks)
{
    *builder = (struct stz_otlp_dictionary_builder){.reader = reader};
    for (uint32_t table = STZ_OTLP_MAPPINGS; table < STZ_OTLP_TABLE_END; table++)
        STZ_TRY(intern_entry(builder, table, NULL, 0, &(uint64_t){0}));
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    const struct stz_location *locations;
    size_t count = stz_stacks_locations(stacks, &locations);
    struct {
        uint64_t size, index;
    } * mappings; /* by module ID */
    STZ_TRY(STZ_NEW(&builder->pool, mappings, catalog->modules.count + 1));
    for (size_t i = 0; i < count; i++) {
        uint64_t *size = &mappings[get_module(catalog, &locations[i])].size;
        *size = STZ_MAX(*size, get_file_offset(catalog, &locations[i]) + 1);
    }
    for (size_t id = 1; id <= catalog->modules.count; id++)
        if (mappings[id].size)
            STZ_TRY(add_mapping(builder, &catalog->modules.rows[id], mappings[id].size,
                                &mappings[id].index));
    for (size_t i = 0; i < count; i++)
        STZ_TRY(add_location(builder, &locations[i],
                             mappings[get_module(catalog, &locations[i])].index,
                             get_file_offset(catalog, &locations[i])));
    return NULL;
}

void stz_otlp_dictionary_builder_deinit(struct stz_otlp_dictionary_builder *builder)
{
    stz_pool_deinit(&builder->pool);
}

struct stz_error *stz_otlp_dictionary_builder_add_stack(struct stz_otlp_dictionary_builder *builder,
                                                        const struct stz_stack *stack,
                                                        uint64_t *index)
{
    stz_byte_vector *varints = &builder->part, *entry = &builder->entry;
    STZ_TRY(STZ_RESERVE(&builder->pool, varints, (stack->depth + 1) * STZ_MAX_VARINT_SIZE));
    uint8_t *end = varints->items;
    for (size_t i = 0; i < stack->depth; i++)
        end = stz_varint_write(end, builder->location_indices.items[stack->locations[i]]);
    varints->count = (size_t)(end - varints->items);
    entry->count = 0;
    if (varints->count)
        STZ_TRY(stz_wire_append_message(&builder->pool, entry, STZ_OTLP_STACK_LOCATIONS, varints));
    return intern_entry(builder, STZ_OTLP_STACKS, entry->items, entry->count, index);
}

/* A name and a number for each field of a context, and then its labels. */
struct label_list {
    struct stz_label items[STZ_MAX_LABELS + 2 * STZ_MAX_SAMPLE_ATTRIBUTES];
    size_t count;
};

/* Keys must be unique, so a later label with the same key is omitted. */
static void append_label(struct label_list *labels, struct stz_label label)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(labels->items[i].key, label.key) == 0)
            return;
    if (*label.key && labels->count < STZ_COUNT_OF(labels->items))
        labels->items[labels->count++] = label;
}

struct stz_error *
stz_otlp_dictionary_builder_add_context(struct stz_otlp_dictionary_builder *builder,
                                        const struct stz_context *context, stz_byte_vector *varints)
{
    const struct stz_catalog *catalog = stz_reader_catalog(builder->reader);
    struct label_list labels;
    labels.count = 0;
    struct stz_sample_attribute attributes[STZ_MAX_SAMPLE_ATTRIBUTES];
    size_t attribute_count = stz_context_list_attributes(builder->reader, context, attributes);
    for (size_t i = 0; i < attribute_count; i++) {
        struct stz_sample_attribute attribute = attributes[i];
        if (strcmp(attribute.key, "process") == 0) {
            attribute.key = STZ_OTLP_KEY_PROCESS_NAME;
            attribute.number_key = STZ_OTLP_KEY_PID;
        } else if (strcmp(attribute.key, "thread") == 0) {
            attribute.key = STZ_OTLP_KEY_THREAD_NAME;
            attribute.number_key = STZ_OTLP_KEY_THREAD_ID;
        }
        if (attribute.name)
            append_label(&labels, (struct stz_label){attribute.key, attribute.name});
        if (attribute.number && (!attribute.name || attribute.may_have_duplicate_name))
            append_label(&labels, (struct stz_label){attribute.number_key,
                                                     .number = (int64_t)attribute.number});
    }
    for (stz_id id = context->labels; id; id = catalog->labels.rows[id].next)
        append_label(&labels, catalog->labels.rows[id]);
    for (size_t i = 0; i < labels.count; i++) {
        uint64_t index;
        STZ_TRY(add_attribute(builder, &labels.items[i], &index));
        STZ_TRY(stz_wire_pack_varint(&builder->pool, varints, index));
    }
    return NULL;
}

struct stz_error *stz_otlp_dictionary_builder_encode(struct stz_otlp_dictionary_builder *builder,
                                                     stz_byte_vector *output)
{
    for (uint32_t table = STZ_OTLP_MAPPINGS; table < STZ_OTLP_TABLE_END; table++) {
        for (uint32_t i = 0; i < builder->tables[table].count; i++) {
            size_t size = 0;
            const void *bytes = i ? stz_map_get_key_bytes(&builder->tables[table], i, &size) : "";
            STZ_TRY(
                stz_wire_append_field(&builder->pool, output, table, STZ_WIRE_BYTES, size, bytes));
        }
    }
    return NULL;
}
