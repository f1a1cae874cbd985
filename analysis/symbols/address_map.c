/* Indexes the catalog's loads and codes by address, and resolves frames with those indexes. */
#include "analysis/symbols/address_map.h"

#include "analysis/symbols/anonymous_ranges.h"

static bool is_anonymous_code_load(const struct stz_catalog *catalog, const struct stz_load *load)
{
    const struct stz_code *code = &catalog->codes.rows[load->code];
    return load->kind == STZ_LOAD_CODE && load->code && code->kind == STZ_CODE_NATIVE &&
           !*code->name && !code->function;
}

static struct stz_error *index_loads(struct stz_address_map *map, struct stz_pool *pool)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = pool->allocator};
    stz_indexed_range_vector modules = {0}, codes = {0}, code_heaps = {0}, anonymous_codes = {0};
    for (stz_id id = 1; id <= map->catalog->loads.count; id++) {
        const struct stz_load *load = &map->catalog->loads.rows[id];
        struct stz_indexed_range range = {
            .space = load->process,
            .id = id,
            .start = load->address,
            .size = load->size,
            .time = load->time,
        };
        if (!load->process || !load->size)
            continue;
        if (load->kind == STZ_LOAD_MODULE || load->kind == STZ_UNLOAD_MODULE)
            STZ_TRY(STZ_PUSH(&temporary_pool, &modules, range));
        else if (load->kind == STZ_LOAD_CODE_HEAP)
            STZ_TRY(STZ_PUSH(&temporary_pool, &code_heaps, range));
        else if (is_anonymous_code_load(map->catalog, load))
            STZ_TRY(STZ_PUSH(&temporary_pool, &anonymous_codes, range));
        else if (load->kind == STZ_LOAD_CODE || load->kind == STZ_UNLOAD_CODE)
            STZ_TRY(STZ_PUSH(&temporary_pool, &codes, range));
    }
    STZ_TRY(stz_address_map_merge_anonymous_ranges(pool, &anonymous_codes, &codes,
                                                   &map->anonymous_ranges));
    STZ_TRY(stz_range_index_init(&map->anonymous_index, pool, &map->anonymous_ranges));
    STZ_TRY(stz_range_index_init(&map->module_loads, pool, &modules));
    STZ_TRY(stz_range_index_init(&map->code_heap_loads, pool, &code_heaps));
    return stz_range_index_init(&map->code_loads, pool, &codes);
}

static struct stz_error *index_codes(struct stz_address_map *map, struct stz_pool *pool)
{
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = pool->allocator};
    stz_indexed_range_vector codes = {0}, frameless_in_codes = {0}, frameless_in_modules = {0};
    for (stz_id id = 1; id <= map->catalog->codes.count; id++) {
        const struct stz_code *code = &map->catalog->codes.rows[id];
        if (code->module)
            STZ_TRY(
                STZ_PUSH(&temporary_pool, &codes, {code->module, id, code->offset, code->size}));
    }
    for (stz_id id = 1; id <= map->catalog->frameless.count; id++) {
        const struct stz_frameless *row = &map->catalog->frameless.rows[id];
        if (row->code)
            STZ_TRY(STZ_PUSH(&temporary_pool, &frameless_in_codes,
                             {row->code, id, row->offset, row->size}));
        else if (row->module)
            STZ_TRY(STZ_PUSH(&temporary_pool, &frameless_in_modules,
                             {row->module, id, row->offset, row->size}));
    }
    STZ_TRY(stz_range_index_init(&map->codes_by_module, pool, &codes));
    STZ_TRY(stz_range_index_init(&map->frameless_by_code, pool, &frameless_in_codes));
    return stz_range_index_init(&map->frameless_by_module, pool, &frameless_in_modules);
}

struct stz_error *stz_address_map_init(struct stz_address_map *map, struct stz_pool *pool,
                                       const struct stz_catalog *catalog)
{
    *map = (struct stz_address_map){.catalog = catalog};
    STZ_TRY(index_loads(map, pool));
    return index_codes(map, pool);
}

/* Returns `frame` with a key that is an offset in `owner`, the module or code of `load_id`. */
static struct stz_resolved_frame resolve_in_load(const struct stz_catalog *catalog, stz_id load_id,
                                                 enum stz_frame_key_kind kind, stz_id owner,
                                                 struct stz_resolved_frame frame)
{
    const struct stz_load *load = &catalog->loads.rows[load_id];
    frame.key.kind = (uint16_t)kind;
    frame.key.owner = owner;
    frame.key.number = frame.address - load->address + load->offset;
    frame.load = load_id;
    return frame;
}

/* In order of precedence: generated code, anonymous ranges, modules, and the code heap. */
static struct stz_resolved_frame search_indexes(const struct stz_address_map *map,
                                                struct stz_frame frame, int64_t time,
                                                struct stz_validity_range *validity)
{
    const struct stz_catalog *catalog = map->catalog;
    bool is_return = stz_frame_is_return_address(frame);
    uint64_t address = frame.pc - is_return;
    stz_id process = frame.process;
    struct stz_resolved_frame result = {
        .key = {STZ_FRAME_KEY_UNMAPPED, {is_return}, process, address},
        .address = address,
        .process = process,
    };

    stz_id load_id = stz_range_index_find_range(&map->code_loads, process, address, time, validity);
    const struct stz_load *load = &catalog->loads.rows[load_id];
    if (load->kind == STZ_LOAD_CODE && load->code)
        return resolve_in_load(catalog, load_id, STZ_FRAME_KEY_IN_CODE, load->code, result);

    stz_id range_id =
        stz_range_index_find_range(&map->anonymous_index, process, address, 0, validity);
    if (range_id) {
        result.key.kind = STZ_FRAME_KEY_ANONYMOUS;
        result.key.owner = range_id;
        return result;
    }

    load_id = stz_range_index_find_range(&map->module_loads, process, address, time, validity);
    load = &catalog->loads.rows[load_id];
    if (load->kind == STZ_LOAD_MODULE && load->module)
        return resolve_in_load(catalog, load_id, STZ_FRAME_KEY_IN_MODULE, load->module, result);

    if (stz_range_index_find_range(&map->code_heap_loads, process, address, time, validity))
        result.key.kind = STZ_FRAME_KEY_COLLECTED;
    return result;
}

struct stz_address_lookup stz_address_map_resolve_frame(const struct stz_address_map *map,
                                                        struct stz_frame frame, int64_t time)
{
    struct stz_address_lookup lookup = {.validity = STZ_UNLIMITED_VALIDITY};
    lookup.frame = search_indexes(map, frame, time, &lookup.validity);
    return lookup;
}

stz_id stz_address_map_find_code(const struct stz_address_map *map, struct stz_frame_key key,
                                 uint64_t *offset, struct stz_validity_range *validity)
{
    *offset = key.number;
    if (key.kind != STZ_FRAME_KEY_IN_MODULE)
        return key.kind == STZ_FRAME_KEY_IN_CODE ? key.owner : 0;
    stz_id code =
        stz_range_index_find_range(&map->codes_by_module, key.owner, key.number, 0, validity);
    *offset -= map->catalog->codes.rows[code].offset;
    return code;
}
