/* Encodes the mapping, function and location tables of a pprof export. */
#include "convert/pprof/export_internal.h"

/* A pprof function without its id. */
struct function_key {
    uint64_t name_index, system_name_index, file_index, start_line;
};

/* Loads with equal keys become one mapping, even if they are in different processes. */
struct mapping_key {
    uint64_t module_id, address, size, offset;
};

/* The pprof function that was last used for a symbol, and the source file of that use. */
struct cached_function {
    const char *file;
    uint64_t id;
};

struct location_exporter {
    struct stz_pprof_encoder *encoder;
    struct stz_pool *pool; /* the encoder's */
    const struct stz_catalog *catalog;
    const struct stz_location *locations;
    size_t location_count;

    STZ_VECTOR(const struct stz_load *) module_loads; /* sorted by process and address */
    uint32_t *mapping_ids;                      /* by load id; 0 if the load contains no location */
    struct stz_map mapping_keys, function_keys; /* pprof ids are in the order of the keys */
    STZ_VECTOR(struct cached_function) function_cache; /* by symbol index */
    uint32_t next_location_id;
    stz_byte_vector location_message;
};

/* ---- Mappings ---- */

static int compare_loads(const void *left, const void *right)
{
    const struct stz_load *a = *(const struct stz_load *const *)left;
    const struct stz_load *b = *(const struct stz_load *const *)right;
    return a->process != b->process ? STZ_COMPARE(a->process, b->process)
                                    : STZ_COMPARE(a->address, b->address);
}

/* For bsearch: returns 0 if the code load `key` starts inside the module load `item`. */
static int compare_load_to_range(const void *key, const void *item)
{
    const struct stz_load *code_load = *(const struct stz_load *const *)key;
    const struct stz_load *module_load = *(const struct stz_load *const *)item;
    bool is_inside = code_load->process == module_load->process &&
                     code_load->address - module_load->address < module_load->size;
    return is_inside ? 0 : compare_loads(key, item);
}

/* Returns the id of the module load that contains `location`, or 0. */
static stz_id find_module_load(const struct location_exporter *exporter,
                               const struct stz_location *location)
{
    const struct stz_load *load = &exporter->catalog->loads.rows[location->load];
    if (!load->module)
        return 0;
    if (load->kind == STZ_LOAD_MODULE)
        return location->load;
    const struct stz_load **module_load =
        bsearch(&load, exporter->module_loads.items, exporter->module_loads.count, sizeof load,
                compare_load_to_range);
    return module_load && (*module_load)->module == load->module
               ? (stz_id)(*module_load - exporter->catalog->loads.rows)
               : 0;
}

static bool may_be_main_program(const char *path)
{
    return *path != '[' && strncmp(path, "//", 2) != 0 && !strstr(path, ".so");
}

/* Marks `mapping` as symbolized, so that pprof keeps the exported names. */
static void encode_mapping(struct stz_pprof_encoder *encoder, struct stz_pprof_mapping mapping)
{
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inline_frames =
        true;
    stz_pprof_encoder_add_flat_message(encoder, &encoder->profile, STZ_PPROF_MAPPING, &mapping,
                                       sizeof mapping);
}

/* Assigns a mapping id to the load `load_id`, and encodes the mapping if it is new. */
static struct stz_error *intern_mapping(struct location_exporter *exporter, stz_id load_id)
{
    struct stz_pprof_encoder *encoder = exporter->encoder;
    const struct stz_catalog *catalog = exporter->catalog;
    const struct stz_load *load = &catalog->loads.rows[load_id];
    const struct stz_module *module = &catalog->modules.rows[load->module];
    bool is_synthetic = stz_is_made_up(&catalog->processes.rows[load->process], load->address);
    struct mapping_key key = {load->module, is_synthetic ? 0 : load->address, load->size,
                              load->offset};
    size_t previous_count = exporter->mapping_keys.count;
    uint32_t key_index;
    STZ_TRY(STZ_INTERN(exporter->pool, &exporter->mapping_keys, &key, &key_index));
    exporter->mapping_ids[load_id] = encoder->last_mapping_id + key_index + 1;
    if (key_index == previous_count) {
        struct stz_pprof_mapping mapping = {
            .id = exporter->mapping_ids[load_id],
            .start = key.address,
            .limit = key.address + key.size,
            .offset = key.offset,
        };
        mapping.path_index = stz_pprof_encoder_intern_string(encoder, module->path);
        mapping.build_id_index = stz_pprof_encoder_intern_string(encoder, module->build_id);
        encode_mapping(encoder, mapping);
    }
    return NULL;
}

/* Encodes a mapping for each module load that contains a location. */
static struct stz_error *encode_mappings(struct location_exporter *exporter)
{
    const struct stz_catalog *catalog = exporter->catalog;
    STZ_TRY(STZ_RESERVE(exporter->pool, &exporter->module_loads, 1)); /* bsearch forbids NULL */
    for (size_t id = 1; id <= catalog->loads.count; id++)
        if (catalog->loads.rows[id].kind == STZ_LOAD_MODULE)
            STZ_TRY(STZ_PUSH(exporter->pool, &exporter->module_loads, &catalog->loads.rows[id]));
    STZ_QSORT(&exporter->module_loads, compare_loads);

    bool *is_load_used;
    STZ_TRY(STZ_NEW(exporter->pool, is_load_used, catalog->loads.count + 1));
    STZ_TRY(STZ_NEW(exporter->pool, exporter->mapping_ids, catalog->loads.count + 1));
    for (size_t i = 0; i < exporter->location_count; i++)
        is_load_used[find_module_load(exporter, &exporter->locations[i])] = true;

    /* pprof treats the first mapping as the main program. */
    for (stz_id id = 1; id <= catalog->loads.count && !exporter->mapping_keys.count; id++)
        if (is_load_used[id] &&
            may_be_main_program(catalog->modules.rows[catalog->loads.rows[id].module].path))
            STZ_TRY(intern_mapping(exporter, id));
    for (stz_id id = 1; id <= catalog->loads.count; id++)
        if (is_load_used[id])
            STZ_TRY(intern_mapping(exporter, id));
    /* Without any mapping, pprof would create one and search for its binary. */
    if (!exporter->mapping_keys.count && !exporter->encoder->last_mapping_id) {
        exporter->encoder->last_mapping_id = 1;
        encode_mapping(exporter->encoder, (struct stz_pprof_mapping){.id = 1});
    }
    return NULL;
}

/* ---- Functions and locations ---- */

/*
 * Stores the pprof function of `line` in `*function_id`, and encodes it if it is new. A pprof line
 * has no file, so a function is repeated for each of its files. pprof merges those by name.
 */
static struct stz_error *intern_function(struct location_exporter *exporter,
                                         const struct stz_line *line, uint64_t *function_id)
{
    struct stz_pprof_encoder *encoder = exporter->encoder;
    const struct stz_symbol *symbol = line->function;
    const char *name = symbol->name;
    if (symbol->guessed) {
        name = stz_pool_format_string(exporter->pool, "%s" STZ_AMBIGUOUS_NAME_SUFFIX, name);
        STZ_TRY(stz_check_allocation(name));
    }
    struct function_key key = {.start_line = symbol->line};
    key.name_index = stz_pprof_encoder_intern_string(encoder, name);
    key.file_index = stz_pprof_encoder_intern_string(
        encoder, line->file && *line->file ? line->file : symbol->file);
    /* pprof would demangle and shorten a name that equals its system name. */
    if (strcmp(symbol->raw_name, symbol->name) != 0)
        key.system_name_index = stz_pprof_encoder_intern_string(encoder, symbol->raw_name);

    size_t previous_count = exporter->function_keys.count;
    uint32_t key_index;
    STZ_TRY(STZ_INTERN(exporter->pool, &exporter->function_keys, &key, &key_index));
    *function_id = encoder->last_function_id + key_index + 1;
    struct stz_pprof_function function = {
        .id = *function_id,
        .name_index = key.name_index,
        .system_name_index = key.system_name_index,
        .file_index = key.file_index,
        .start_line = key.start_line,
    };
    if (key_index == previous_count)
        stz_pprof_encoder_add_flat_message(encoder, &encoder->profile, STZ_PPROF_FUNCTION,
                                           &function, sizeof function);
    return NULL;
}

/* As intern_function, but without hashing if the symbol was last used with the same file. */
static struct stz_error *intern_function_cached(struct location_exporter *exporter,
                                                const struct stz_line *line, uint64_t *function_id)
{
    STZ_TRY(STZ_EXTEND(exporter->pool, &exporter->function_cache, line->function->index + 1));
    struct cached_function *cached = &exporter->function_cache.items[line->function->index];
    if (!cached->id || cached->file != line->file)
        STZ_TRY(intern_function(exporter, line, &cached->id));
    cached->file = line->file;
    *function_id = cached->id;
    return NULL;
}

/* Encodes one pprof location for `lines`, a range of the lines of `location`, outermost first. */
static struct stz_error *encode_location(struct location_exporter *exporter,
                                         const struct stz_location *location,
                                         const struct stz_line *lines, size_t line_count)
{
    struct stz_pprof_encoder *encoder = exporter->encoder;
    stz_byte_vector *message = &exporter->location_message;
    message->count = 0;
    uint64_t fields[] = {exporter->next_location_id++,
                         exporter->mapping_ids[find_module_load(exporter, location)],
                         location->address};
    _Static_assert(sizeof fields == sizeof(struct stz_pprof_location), "one item for each member");
    for (uint32_t i = 0; i < STZ_COUNT_OF(fields); i++)
        stz_pprof_encoder_add_varint(encoder, message, i + 1, fields[i]);
    for (size_t i = line_count; i-- > 0;) {
        struct stz_pprof_line line = {.line = lines[i].line, .column = lines[i].column};
        STZ_TRY(intern_function_cached(exporter, &lines[i], &line.function_id));
        stz_pprof_encoder_add_flat_message(encoder, message, STZ_PPROF_LOCATION_LINE, &line,
                                           sizeof line);
    }
    stz_pprof_encoder_add_bytes(encoder, &encoder->profile, STZ_PPROF_LOCATION, message->items,
                                message->count);
    return NULL;
}

struct stz_error *stz_pprof_encoder_add_locations(struct stz_pprof_encoder *encoder,
                                                  const struct stz_catalog *catalog,
                                                  const struct stz_stacks *stacks,
                                                  bool split_inlined, uint32_t **first_location_ids)
{
    struct location_exporter exporter = {.encoder = encoder,
                                         .pool = &encoder->pool,
                                         .catalog = catalog,
                                         .next_location_id = encoder->last_location_id + 1};
    exporter.location_count = stz_stacks_locations(stacks, &exporter.locations);
    STZ_TRY(encode_mappings(&exporter));
    STZ_TRY(STZ_NEW(exporter.pool, *first_location_ids, exporter.location_count + 1));
    for (size_t i = 0; i < exporter.location_count; i++) {
        const struct stz_location *location = &exporter.locations[i];
        size_t line_count = split_inlined ? 1 : location->line_count; /* per pprof location */
        (*first_location_ids)[i] = exporter.next_location_id;
        for (size_t end = location->line_count; end > 0; end -= line_count)
            STZ_TRY(encode_location(&exporter, location, &location->lines[end - line_count],
                                    line_count));
    }
    (*first_location_ids)[exporter.location_count] = exporter.next_location_id;
    encoder->last_mapping_id += (uint32_t)exporter.mapping_keys.count;
    encoder->last_function_id += (uint32_t)exporter.function_keys.count;
    encoder->last_location_id = exporter.next_location_id - 1;
    return NULL;
}
