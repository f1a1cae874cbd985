/* Converts pprof's mappings, functions and locations to metadata. See import_locations.h. */
#include "convert/pprof/import_locations.h"

#include "native/demangle.h"
#include "util/sort.h"

#define UNKNOWN_FUNCTION_NAME "[unknown]"
/* Single locations use the lower half of the synthetic addresses, relocated mappings the upper. */
#define FIRST_RELOCATION_ADDRESS (STZ_MADE_UP_START + (STZ_MADE_UP_END - STZ_MADE_UP_START) / 2)

struct imported_mapping {
    stz_id module_id;       /* 0 if the mapping has neither a path nor a build id */
    uint64_t address, size; /* after relocation; size is 0 if it is not loaded */
};

struct imported_function {
    stz_id id;
    const char *file;
};

/* One code contains all locations with the same outermost function and module. */
struct code_key {
    stz_id function_id, module_id;
};

struct imported_location {
    stz_id position_id;   /* its innermost position; 0 if it is unsymbolized */
    uint32_t code_index;  /* in `code_keys` */
    uint32_t mapping_row; /* the mapping that contains its pc, or STZ_NO_INDEX */
};

struct location_importer {
    struct stz_pool pool;
    const struct stz_pprof_tables *tables;
    struct stz_writer *writer;
    stz_id process_id;

    struct imported_mapping *mappings; /* parallel to the file's mappings */
    struct stz_map used_pcs;
    struct stz_map unsymbolized_modules; /* ids of modules that have an unsymbolized location */

    struct stz_map function_names;
    STZ_VECTOR(struct imported_function) functions_by_name; /* parallel to `function_names` */
    /*
     * Parallel to the file's functions, with an extra last item for a missing function. Here `file`
     * is NULL unless it differs from the file of the function that was written for that name.
     */
    struct imported_function *functions_by_row;

    struct stz_map code_keys;
    stz_u64_vector code_sizes; /* parallel to `code_keys` */
};

static void location_importer_deinit(struct location_importer *importer)
{
    stz_pool_deinit(&importer->pool);
}

/* ---- Mappings ---- */

static struct stz_error *add_modules(struct location_importer *importer)
{
    const struct stz_pprof_tables *tables = importer->tables;
    for (size_t i = 0; i < tables->mappings.count; i++) {
        const struct stz_pprof_mapping *mapping = &tables->mappings.items[i];
        struct stz_module module = {
            .path = stz_pprof_tables_get_string(tables, mapping->path_index),
            .build_id = stz_pprof_tables_get_string(tables, mapping->build_id_index),
        };
        if (*module.path || *module.build_id)
            STZ_TRY(
                stz_writer_add_module(importer->writer, &module, &importer->mappings[i].module_id));
    }
    return NULL;
}

/*
 * A file may combine several processes, whose mappings overlap. The mapping with the lowest start
 * keeps its address, and those that overlap it are relocated to synthetic addresses.
 */
static struct stz_error *assign_mapping_addresses(struct location_importer *importer)
{
    const struct stz_pprof_mapping *mappings = importer->tables->mappings.items;
    stz_sort_entry_vector rows_by_start = {0};
    for (size_t i = 0; i < importer->tables->mappings.count; i++)
        if (importer->mappings[i].module_id && mappings[i].limit > mappings[i].start &&
            mappings[i].offset <= UINT64_MAX - (mappings[i].limit - mappings[i].start))
            STZ_TRY(STZ_PUSH(&importer->pool, &rows_by_start, {mappings[i].start, i}));
    STZ_TRY(stz_radix_sort_entries(&importer->pool, &rows_by_start));

    uint64_t previous_limit = 0, relocation_address = FIRST_RELOCATION_ADDRESS;
    STZ_EACH (entry, &rows_by_start) {
        const struct stz_pprof_mapping *mapping = &mappings[entry->item];
        struct imported_mapping *imported = &importer->mappings[entry->item];
        uint64_t size = mapping->limit - mapping->start;
        if (mapping->start >= previous_limit) {
            imported->address = mapping->start;
            imported->size = size;
            previous_limit = mapping->limit;
        } else if (size <= STZ_MADE_UP_END - relocation_address) {
            imported->address = relocation_address;
            imported->size = size;
            relocation_address += size;
        }
    }
    return NULL;
}

/*
 * Writes the loads in file order, in which the main program is first. Marks a module as symbolized
 * if all its locations are.
 */
static struct stz_error *add_module_loads(struct location_importer *importer)
{
    for (size_t i = 0; i < importer->tables->mappings.count; i++) {
        const struct imported_mapping *mapping = &importer->mappings[i];
        struct stz_load load = {.kind = STZ_LOAD_MODULE,
                                .process = importer->process_id,
                                .module = mapping->module_id,
                                .address = mapping->address,
                                .size = mapping->size,
                                .offset = importer->tables->mappings.items[i].offset};
        if (mapping->size)
            STZ_TRY(stz_writer_add_load(importer->writer, &load));
        if (mapping->module_id &&
            STZ_FIND(&importer->unsymbolized_modules, &mapping->module_id) == STZ_NO_INDEX)
            STZ_TRY(stz_writer_add_naming(
                importer->writer, &(struct stz_naming){mapping->module_id, STZ_NAMED_LINES}));
    }
    return NULL;
}

/* ---- Functions and positions ---- */

/* Converts a line or column number. One that does not fit becomes 0, which means unknown. */
static uint32_t narrow_to_u32(uint64_t value)
{
    return value <= UINT32_MAX ? (uint32_t)value : 0;
}

/* By pprof's convention, a function that has only one name is demangled by the reader. */
static struct stz_error *demangle_function(struct stz_pool *pool, struct stz_function *function)
{
    const char *raw_name = function->name;
    if (*function->raw_name || (strncmp(raw_name, "_Z", 2) != 0 && strncmp(raw_name, "_R", 2) != 0))
        return NULL;
    function->name = stz_name_demangle_symbol(pool, raw_name);
    function->raw_name = function->name != raw_name ? raw_name : "";
    return stz_check_allocation(function->name);
}

/*
 * Writes `function` unless one with its name was written, and stores that one in `imported`. pprof
 * identifies functions by name alone, and some profilers repeat a function for each source file.
 */
static struct stz_error *intern_function(struct location_importer *importer,
                                         const struct stz_function *function,
                                         struct imported_function *imported)
{
    uint32_t name_index;
    STZ_TRY(stz_map_intern_bytes(&importer->pool, &importer->function_names, function->name,
                                 strlen(function->name), &name_index));
    if (name_index == importer->functions_by_name.count) {
        struct stz_function demangled = *function;
        STZ_TRY(demangle_function(&importer->pool, &demangled));
        *imported = (struct imported_function){.file = demangled.file};
        STZ_TRY(stz_writer_add_function(importer->writer, &demangled, &imported->id));
        STZ_TRY(STZ_PUSH(&importer->pool, &importer->functions_by_name, *imported));
    }
    *imported = importer->functions_by_name.items[name_index];
    return NULL;
}

static struct stz_function convert_function(const struct stz_pprof_tables *tables,
                                            const struct stz_pprof_line *line)
{
    struct stz_pprof_function function = stz_pprof_tables_get_function(tables, line);
    const char *name = stz_pprof_tables_get_string(tables, function.name_index);
    const char *raw_name = stz_pprof_tables_get_string(tables, function.system_name_index);
    if (!*name)
        name = *raw_name ? raw_name : UNKNOWN_FUNCTION_NAME;
    return (struct stz_function){.name = name,
                                 .raw_name = strcmp(name, raw_name) != 0 ? raw_name : "",
                                 .file = stz_pprof_tables_get_string(tables, function.file_index),
                                 .line = narrow_to_u32(function.start_line)};
}

/*
 * Writes a position for `line`, inlined at `*position_id` unless that is 0. Replaces `*position_id`
 * with the new position, and stores its function in `*function_id`.
 */
static struct stz_error *add_position(struct location_importer *importer,
                                      const struct stz_pprof_line *line, stz_id *position_id,
                                      stz_id *function_id)
{
    const struct stz_pprof_tables *tables = importer->tables;
    size_t row = stz_pprof_id_map_find_row(&tables->function_ids, line->function_id);
    struct imported_function *imported =
        &importer->functions_by_row[STZ_MIN(row, tables->functions.count)];
    if (!imported->id) {
        struct stz_function function = convert_function(tables, line);
        STZ_TRY(intern_function(importer, &function, imported));
        imported->file = strcmp(function.file, imported->file) != 0 ? function.file : NULL;
    }
    *function_id = imported->id;
    struct stz_position position = {.caller = *position_id,
                                    .function = imported->id,
                                    .file = imported->file,
                                    .line = narrow_to_u32(line->line),
                                    .column = narrow_to_u32(line->column)};
    return stz_writer_add_position(importer->writer, &position, position_id);
}

/* ---- Locations ---- */

/* Writes the inline stack of `location`, and assigns it to a code that extends past `pc`. */
static struct stz_error *add_inline_stack(struct location_importer *importer,
                                          const struct stz_pprof_location_row *location,
                                          stz_id module_id, uint64_t pc,
                                          struct imported_location *imported)
{
    static const struct stz_pprof_line unknown_line = {0};
    const struct stz_pprof_line *lines =
        location->line_count ? &importer->tables->lines.items[location->first_line_index]
                             : &unknown_line;
    size_t outermost_index = STZ_MAX(location->line_count, 1) - 1;
    struct code_key key = {.module_id = module_id};
    STZ_TRY(
        add_position(importer, &lines[outermost_index], &imported->position_id, &key.function_id));
    for (size_t i = outermost_index; i-- > 0;)
        STZ_TRY(add_position(importer, &lines[i], &imported->position_id, &(stz_id){0}));

    STZ_TRY(STZ_INTERN(&importer->pool, &importer->code_keys, &key, &imported->code_index));
    STZ_TRY(STZ_EXTEND(&importer->pool, &importer->code_sizes, importer->code_keys.count));
    uint64_t *code_size = &importer->code_sizes.items[imported->code_index];
    *code_size = STZ_MAX(*code_size, pc + 1);
    return NULL;
}

/*
 * Returns `address`, relocated with the mapping `mapping_row` if that contains it. Returns 0 for
 * any other address in the synthetic range.
 */
static uint64_t relocate_address(const struct location_importer *importer, uint64_t address,
                                 uint32_t mapping_row)
{
    if (mapping_row != STZ_NO_INDEX) {
        uint64_t offset = address - importer->tables->mappings.items[mapping_row].start;
        if (offset < importer->mappings[mapping_row].size)
            return importer->mappings[mapping_row].address + offset;
    }
    return address >= STZ_MADE_UP_START && address < STZ_MADE_UP_END ? 0 : address;
}

/* Assigns `*pc` to the location at `row`. One with neither lines nor an address is "[unknown]". */
static struct stz_error *import_location(struct location_importer *importer, size_t row,
                                         uint64_t *pc, struct imported_location *imported)
{
    const struct stz_pprof_location_row *location = &importer->tables->locations.items[row];
    uint32_t mapping_row =
        stz_pprof_id_map_find_row(&importer->tables->mapping_ids, location->fields.mapping_id);
    const struct imported_mapping *mapping =
        mapping_row == STZ_NO_INDEX ? NULL : &importer->mappings[mapping_row];
    stz_id module_id = mapping ? mapping->module_id : 0;
    *pc = relocate_address(importer, location->fields.address, mapping_row);
    bool has_address = *pc && *pc != UINT64_MAX;
    uint32_t key_index;
    if (has_address && !location->line_count) {
        STZ_TRY(
            STZ_INTERN(&importer->pool, &importer->unsymbolized_modules, &module_id, &key_index));
        return STZ_INTERN(&importer->pool, &importer->used_pcs, pc, &key_index);
    }

    size_t previous_count = importer->used_pcs.count;
    STZ_TRY(STZ_INTERN(&importer->pool, &importer->used_pcs, pc, &key_index));
    if (!has_address || key_index != previous_count)
        *pc = STZ_MADE_UP_START + row;
    bool is_in_mapping = mapping && *pc - mapping->address < mapping->size;
    imported->mapping_row = is_in_mapping ? mapping_row : STZ_NO_INDEX;
    return add_inline_stack(importer, location, module_id, *pc, imported);
}

/* ---- Codes ---- */

/*
 * Returns whether one load can cover both locations. The exporter finds a location's mapping from
 * its load, so a load that has a module must stay within one mapping.
 */
static bool can_share_load(const struct location_importer *importer,
                           const struct imported_location *a, const struct imported_location *b)
{
    return b->position_id && a->code_index == b->code_index && a->mapping_row == b->mapping_row &&
           (a->mapping_row != STZ_NO_INDEX ||
            !STZ_KEYS(&importer->code_keys, struct code_key)[a->code_index].module_id);
}

/*
 * Writes one load for `entries`, a run of (pc, index into `locations`) in one code, sorted by pc.
 * Writes an interval for each subrange that has a single position.
 */
static struct stz_error *add_code_load(struct location_importer *importer,
                                       const struct imported_location *locations,
                                       const struct stz_sort_entry *entries, size_t entry_count,
                                       const stz_id *code_ids)
{
    uint32_t code_index = locations[entries[0].item].code_index;
    for (size_t first = 0, last = 0; last < entry_count; last++) {
        stz_id position_id = locations[entries[last].item].position_id;
        if (last + 1 < entry_count && locations[entries[last + 1].item].position_id == position_id)
            continue;
        struct stz_interval interval = {.code = code_ids[code_index],
                                        .position = position_id,
                                        .offset = entries[first].key,
                                        .size = entries[last].key - entries[first].key + 1};
        STZ_TRY(stz_writer_add_interval(importer->writer, &interval));
        first = last + 1;
    }
    struct stz_load load = {
        .kind = STZ_LOAD_CODE,
        .process = importer->process_id,
        .module = STZ_KEYS(&importer->code_keys, struct code_key)[code_index].module_id,
        .code = code_ids[code_index],
        .address = entries[0].key,
        .size = entries[entry_count - 1].key - entries[0].key + 1,
        .offset = entries[0].key,
    };
    return stz_writer_add_load(importer->writer, &load);
}

static struct stz_error *add_codes(struct location_importer *importer,
                                   const struct imported_location *locations, const uint64_t *pcs)
{
    const struct code_key *keys = STZ_KEYS(&importer->code_keys, struct code_key);
    stz_id *code_ids;
    STZ_TRY(STZ_NEW(&importer->pool, code_ids, importer->code_keys.count));
    for (size_t i = 0; i < importer->code_keys.count; i++) {
        struct stz_code code = {.function = keys[i].function_id,
                                .size = importer->code_sizes.items[i]};
        STZ_TRY(stz_writer_add_code(importer->writer, &code, &code_ids[i]));
    }

    stz_sort_entry_vector rows_by_pc = {0};
    STZ_TRY(STZ_RESIZE(&importer->pool, &rows_by_pc, importer->tables->locations.count));
    for (size_t i = 0; i < rows_by_pc.count; i++)
        rows_by_pc.items[i] = (struct stz_sort_entry){pcs[i], i};
    STZ_TRY(stz_radix_sort_entries(&importer->pool, &rows_by_pc));
    for (size_t start = 0, end = 1; start < rows_by_pc.count; start = end++) {
        const struct imported_location *first_location = &locations[rows_by_pc.items[start].item];
        if (!first_location->position_id)
            continue;
        while (end < rows_by_pc.count &&
               can_share_load(importer, first_location, &locations[rows_by_pc.items[end].item]))
            end++;
        STZ_TRY(
            add_code_load(importer, locations, &rows_by_pc.items[start], end - start, code_ids));
    }
    return NULL;
}

/* Returns the flag that says whether some or all pcs are synthetic. */
static uint32_t get_process_flags(const struct stz_pprof_tables *tables)
{
    STZ_EACH (location, &tables->locations)
        if (location->fields.address)
            return STZ_PROCESS_SOME_MADE_UP;
    return STZ_PROCESS_MADE_UP_ADDRESSES;
}

struct stz_error *stz_pprof_tables_import_locations(const struct stz_pprof_tables *tables,
                                                    struct stz_writer *writer, stz_id source_id,
                                                    stz_id *process_id, uint64_t *location_pcs)
{
    struct stz_process process = {.source = source_id, .flags = get_process_flags(tables)};
    STZ_TRY(stz_writer_add_process(writer, &process, process_id));
    STZ_SCOPED(location_importer)
    importer = {.tables = tables, .writer = writer, .process_id = *process_id};
    STZ_TRY(STZ_NEW(&importer.pool, importer.mappings, tables->mappings.count));
    STZ_TRY(STZ_NEW(&importer.pool, importer.functions_by_row, tables->functions.count + 1));
    STZ_TRY(add_modules(&importer));
    STZ_TRY(assign_mapping_addresses(&importer));

    /* Unsymbolized locations get their pcs first, because only the address identifies them. */
    struct imported_location *locations;
    STZ_TRY(STZ_NEW(&importer.pool, locations, tables->locations.count));
    for (int has_lines = 0; has_lines <= 1; has_lines++)
        for (size_t i = 0; i < tables->locations.count; i++)
            if ((tables->locations.items[i].line_count > 0) == has_lines)
                STZ_TRY(import_location(&importer, i, &location_pcs[i], &locations[i]));
    STZ_TRY(add_module_loads(&importer));
    return add_codes(&importer, locations, location_pcs);
}
