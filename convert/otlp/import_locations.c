/* Writes modules, functions, positions and loads on their first use. */
#include "convert/otlp/import_locations.h"

#include "native/demangle.h"
#include "util/limit_check.h"

#define RANGE_SIZE (UINT64_C(1) << 40)
_Static_assert(STZ_MAX_OTLP_ENTRIES < UINT64_MAX / RANGE_SIZE, "every range must have an address");

struct range_key {
    stz_id function, module;
};

void stz_otlp_location_importer_deinit(struct stz_otlp_location_importer *importer)
{
    stz_pool_deinit(&importer->pool);
}

/* Stores the module of the mapping at `index` in `*id`, or 0 if it has no path or build ID. */
static struct stz_error *convert_mapping(struct stz_otlp_location_importer *importer,
                                         struct stz_otlp_dictionary *dictionary, uint64_t index,
                                         struct stz_otlp_fields *fields, stz_id *id)
{
    struct stz_otlp_entry *entry;
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_MAPPINGS, index, &entry));
    struct stz_cursor content = stz_otlp_dictionary_get_content(dictionary, entry);
    STZ_TRY(stz_otlp_fields_read(content, fields));
    if ((*id = entry->result))
        return NULL;
    struct stz_module module = {"", ""};
    STZ_TRY(stz_otlp_dictionary_get_string(dictionary, fields->numbers[STZ_OTLP_MAPPING_PATH],
                                           &module.path));
    STZ_TRY(stz_otlp_message_read_varints(content, STZ_OTLP_MAPPING_ATTRIBUTES, &importer->pool,
                                          "the number of a mapping's attributes", STZ_MAX_LABELS,
                                          &importer->attribute_indices));
    STZ_EACH (attribute_index, &importer->attribute_indices) {
        struct stz_label label;
        STZ_TRY(stz_otlp_dictionary_get_attribute(dictionary, *attribute_index, &label));
        if (strcmp(label.key, STZ_OTLP_KEY_BUILD_ID) == 0)
            module.build_id = label.text;
    }
    if (*module.path || *module.build_id)
        STZ_TRY(stz_writer_add_module(importer->writer, &module, &entry->result));
    *id = entry->result;
    return NULL;
}

/* A line or column that does not fit becomes 0, which means unknown. */
static uint32_t narrow_number(uint64_t number)
{
    return number <= UINT32_MAX ? (uint32_t)number : 0;
}

static struct stz_error *convert_function(struct stz_writer *writer,
                                          struct stz_otlp_dictionary *dictionary, uint64_t index,
                                          stz_id *id)
{
    struct stz_otlp_entry *entry;
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_FUNCTIONS, index, &entry));
    if ((*id = entry->result))
        return NULL;
    struct stz_otlp_fields fields;
    STZ_TRY(stz_otlp_dictionary_read_entry(dictionary, STZ_OTLP_FUNCTIONS, index, &fields));
    const char *name = "", *raw_name = "", *file = "";
    const uint64_t *numbers = fields.numbers;
    STZ_TRY(stz_otlp_dictionary_get_string(dictionary, numbers[STZ_OTLP_FUNCTION_NAME], &name));
    STZ_TRY(stz_otlp_dictionary_get_string(dictionary, numbers[STZ_OTLP_FUNCTION_SYSTEM_NAME],
                                           &raw_name));
    STZ_TRY(stz_otlp_dictionary_get_string(dictionary, numbers[STZ_OTLP_FUNCTION_FILE], &file));
    if (!*name && *raw_name)
        STZ_TRY(stz_check_allocation(name = stz_name_demangle_symbol(&dictionary->pool, raw_name)));
    struct stz_function function = {*name ? name : "[unknown]",
                                    strcmp(name, raw_name) != 0 ? raw_name : "", file,
                                    narrow_number(numbers[STZ_OTLP_FUNCTION_LINE])};
    STZ_TRY(stz_writer_add_function(writer, &function, &entry->result));
    *id = entry->result;
    return NULL;
}

/* Writes the lines of `location`. Stores its outermost `*function` and innermost `*position_id`. */
static struct stz_error *convert_lines(struct stz_otlp_location_importer *importer,
                                       struct stz_otlp_dictionary *dictionary,
                                       struct stz_cursor location, stz_id *function,
                                       stz_id *position_id)
{
    importer->lines.count = 0;
    for (struct stz_cursor line;
         stz_otlp_message_find_next(&location, STZ_OTLP_LOCATION_LINES, &line);) {
        struct stz_otlp_fields fields;
        STZ_TRY(stz_otlp_fields_read(line, &fields));
        struct stz_position position = {
            .line = narrow_number(fields.numbers[STZ_OTLP_LINE_NUMBER]),
            .column = narrow_number(fields.numbers[STZ_OTLP_LINE_COLUMN]),
        };
        STZ_TRY(convert_function(importer->writer, dictionary,
                                 fields.numbers[STZ_OTLP_LINE_FUNCTION], &position.function));
        STZ_TRY(STZ_PUSH(&importer->pool, &importer->lines, position));
        STZ_TRY(stz_value_check_limit("the number of a location's lines", importer->lines.count,
                                      STZ_MAX_INLINE_DEPTH));
        *function = position.function;
    }
    for (size_t i = importer->lines.count; i-- > 0;) {
        struct stz_position *position = &importer->lines.items[i];
        position->caller = *position_id;
        STZ_TRY(stz_writer_add_position(importer->writer, position, position_id));
    }
    return NULL;
}

/* Stores in `*result` 1 + the index in `address_set` of `offset` in the range with `key`. */
static struct stz_error *intern_address(struct stz_otlp_location_importer *importer,
                                        struct range_key key, uint64_t offset, uint32_t *result)
{
    struct stz_pool *pool = &importer->pool;
    uint32_t range, index;
    STZ_TRY(STZ_INTERN(pool, &importer->range_keys, &key, &range));
    if (range == importer->code_ids.count) {
        STZ_TRY(stz_value_check_limit("the number of functions", range + 1, STZ_MAX_OTLP_ENTRIES));
        struct stz_code code = {.function = key.function, .size = RANGE_SIZE};
        stz_id code_id = 0;
        if (key.function)
            STZ_TRY(stz_writer_add_code(importer->writer, &code, &code_id));
        STZ_TRY(STZ_PUSH(pool, &importer->code_ids, code_id));
        STZ_TRY(STZ_PUSH(pool, &importer->last_users, 0));
    }
    uint64_t address = (range + 1) * RANGE_SIZE + offset;
    size_t previous_count = importer->address_set.count;
    STZ_TRY(STZ_INTERN(pool, &importer->address_set, &address, &index));
    *result = index + 1;
    if (index < previous_count || !key.function || !offset)
        return NULL;
    struct stz_interval interval = {importer->code_ids.items[range], (stz_id)offset, offset, 1};
    return stz_writer_add_interval(importer->writer, &interval);
}

static struct stz_error *convert_location(struct stz_otlp_location_importer *importer,
                                          struct stz_otlp_dictionary *dictionary,
                                          struct stz_otlp_entry *entry)
{
    struct stz_cursor content = stz_otlp_dictionary_get_content(dictionary, entry);
    struct stz_otlp_fields location, mapping;
    struct range_key key = {0};
    stz_id position = 0;
    STZ_TRY(stz_otlp_fields_read(content, &location));
    STZ_TRY(convert_mapping(importer, dictionary, location.numbers[STZ_OTLP_LOCATION_MAPPING],
                            &mapping, &key.module));
    STZ_TRY(convert_lines(importer, dictionary, content, &key.function, &position));
    if (key.function)
        return intern_address(importer, key, position, &entry->result);

    uint64_t address = location.numbers[STZ_OTLP_LOCATION_ADDRESS];
    uint64_t offset = address - mapping.numbers[STZ_OTLP_MAPPING_START] +
                      mapping.numbers[STZ_OTLP_MAPPING_OFFSET];
    if (key.module && offset < RANGE_SIZE)
        return intern_address(importer, key, offset, &entry->result);
    const char *name =
        address ? stz_pool_format_string(&dictionary->pool, "[unknown]+0x%" PRIx64, address)
                : "[unknown]";
    STZ_TRY(stz_check_allocation(name));
    STZ_TRY(stz_writer_add_function(importer->writer, &(struct stz_function){name}, &key.function));
    return intern_address(importer, key, 0, &entry->result);
}

static struct stz_error *load_range(struct stz_otlp_location_importer *importer, uint32_t range,
                                    stz_id process)
{
    importer->last_users.items[range] = process;
    uint64_t load_key = (uint64_t)process << 32 | range;
    size_t previous_count = importer->loads.count;
    uint32_t index;
    STZ_TRY(STZ_INTERN(&importer->pool, &importer->loads, &load_key, &index));
    if (index < previous_count)
        return NULL;
    STZ_TRY(stz_value_check_limit("the number of functions, summed over processes", index + 1,
                                  STZ_MAX_OTLP_ENTRIES));
    struct range_key key = STZ_KEYS(&importer->range_keys, struct range_key)[range];
    struct stz_load load = {key.function ? STZ_LOAD_CODE : STZ_LOAD_MODULE,
                            process,
                            key.module,
                            importer->code_ids.items[range],
                            .address = (range + 1) * RANGE_SIZE,
                            .size = RANGE_SIZE};
    return stz_writer_add_load(importer->writer, &load);
}

struct stz_error *
stz_otlp_location_importer_convert_stack(struct stz_otlp_location_importer *importer,
                                         struct stz_otlp_dictionary *dictionary, uint64_t index,
                                         stz_id process)
{
    struct stz_otlp_entry *entry;
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_STACKS, index, &entry));
    STZ_TRY(stz_otlp_message_read_varints(
        stz_otlp_dictionary_get_content(dictionary, entry), STZ_OTLP_STACK_LOCATIONS,
        &importer->pool, "the stack depth", STZ_MAX_STACK_DEPTH, &importer->stack));
    STZ_EACH (item, &importer->stack) {
        STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_LOCATIONS, *item, &entry));
        if (!entry->result)
            STZ_TRY(convert_location(importer, dictionary, entry));
        *item = STZ_KEYS(&importer->address_set, uint64_t)[entry->result - 1];
        uint32_t range = (uint32_t)(*item / RANGE_SIZE - 1);
        if (importer->last_users.items[range] != process)
            STZ_TRY(load_range(importer, range, process));
    }
    return NULL;
}
