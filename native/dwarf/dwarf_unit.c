/*
 * The address index is built at once from the root DIEs. Units, line tables and paths are loaded on
 * first use.
 */
#include "native/dwarf/dwarf_unit.h"

#include "native/demangle.h"
#include "native/dwarf/dwarf_paging.h"
#include "native/dwarf/source_path.h"

uint32_t stz_dwarf_get_attribute_u32(Dwarf_Attribute *attribute)
{
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) == 0 && value <= UINT32_MAX ? (uint32_t)value : 0;
}

const struct stz_split_unit *stz_dwarf_units_find_split_unit(const struct stz_dwarf_units *units,
                                                             const Dwarf_Die *die)
{
    uint32_t index = units->split_units.count ? STZ_FIND(&units->handles, &die->cu) : STZ_NO_INDEX;
    const struct stz_split_unit *split =
        index == STZ_NO_INDEX ? NULL : units->loaded_units.items[index]->split;
    return split && split->root.cu == die->cu ? split : NULL;
}

struct stz_error *stz_dwarf_units_collect_ranges(const struct stz_dwarf_units *units,
                                                 Dwarf_Die *die, uint32_t owner_index,
                                                 stz_interval_set *ranges)
{
    const struct stz_split_unit *split = stz_dwarf_units_find_split_unit(units, die);
    for (struct stz_range_iterator range = {0}; stz_dwarf_get_next_range(split, die, &range);)
        if (units->code_start <= range.start && range.start < range.end)
            STZ_TRY(STZ_PUSH(units->pool, ranges, {range.start, range.end, owner_index}));
    return NULL;
}

static struct stz_line_source create_line_source(Dwarf *dwarf)
{
    return (struct stz_line_source){dwarf,
                                    {stz_dwarf_find_section_bytes(dwarf, "debug_line"),
                                     stz_dwarf_find_section_bytes(dwarf, "debug_line_str"),
                                     stz_dwarf_find_section_bytes(dwarf, "debug_str"),
                                     stz_dwarf_get_pager(dwarf)}};
}

/* libdw classifies a DWARF 4 skeleton that has children as a split unit. */
static bool is_skeleton_type(uint8_t unit_type)
{
    return unit_type == DW_UT_skeleton || unit_type == DW_UT_split_compile;
}

struct stz_error *stz_dwarf_units_init(struct stz_dwarf_units *units, struct stz_pool *pool,
                                       Dwarf *dwarf, Dwarf *supplement, uint64_t code_start)
{
    *units = (struct stz_dwarf_units){
        .pool = pool,
        .code_start = STZ_MAX(code_start, 1),
        .primary = create_line_source(dwarf),
        .supplement = create_line_source(supplement),
    };
    uint8_t type;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &root, NULL);) {
        stz_dwarf_load_root(&root);
        units->has_skeletons |= is_skeleton_type(type);
        if (type == DW_UT_compile || is_skeleton_type(type))
            STZ_TRY(STZ_PUSH(pool, &units->root_offsets, dwarf_dieoffset(&root)));
    }

    /*
     * If several units describe one COMDAT function, the linker kept the first unit's copy. Add the
     * units in reverse, so that the first takes precedence.
     */
    for (uint32_t i = (uint32_t)units->root_offsets.count; i-- > 0;)
        if (dwarf_offdie(dwarf, units->root_offsets.items[i], &root))
            STZ_TRY(stz_dwarf_units_collect_ranges(units, &root, i, &units->code_ranges));
    return stz_interval_set_resolve_overlaps(pool, &units->code_ranges);
}

struct stz_dwarf_units stz_dwarf_units_share_index(const struct stz_dwarf_units *units,
                                                   struct stz_pool *pool, Dwarf *dwarf,
                                                   Dwarf *supplement)
{
    return (struct stz_dwarf_units){.pool = pool,
                                    .code_start = units->code_start,
                                    .primary = {dwarf, units->primary.sections},
                                    .supplement = {supplement, units->supplement.sections},
                                    .split_locator = units->split_locator,
                                    .root_offsets = units->root_offsets,
                                    .code_ranges = units->code_ranges};
}

void stz_dwarf_units_deinit(struct stz_dwarf_units *units)
{
    STZ_EACH (split, &units->split_units)
        stz_split_unit_deinit(*split);
}

/*
 * Stores in `*table` the cached line table of `root`. The table is empty if the unit has none or is
 * in a .dwo file.
 */
static struct stz_error *get_line_table(struct stz_dwarf_units *units, Dwarf_Die *root,
                                        struct stz_line_table **table)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);
    const struct stz_line_source *source =
        dwarf == units->primary.dwarf ? &units->primary : &units->supplement;
    if (!root->addr || dwarf != source->dwarf ||
        dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) != 0)
        offset = UINT64_MAX;

    uint64_t key[] = {source == &units->primary, offset};
    uint32_t index = STZ_FIND(&units->line_table_keys, &key);
    if (index != STZ_NO_INDEX) {
        *table = units->line_tables.items[index];
        return NULL;
    }
    STZ_TRY(STZ_NEW(units->pool, *table, 1));
    STZ_TRY(stz_line_table_init(*table, units->pool, &source->sections, offset, units->code_start));
    STZ_TRY(STZ_PUSH(units->pool, &units->line_tables, *table));
    return STZ_INTERN(units->pool, &units->line_table_keys, &key, &index);
}

static struct stz_error *cache_unit(struct stz_dwarf_units *units, Dwarf_CU *handle,
                                    struct stz_dwarf_unit *unit)
{
    uint32_t index;
    STZ_TRY(STZ_EXTEND(units->pool, &units->loaded_units, units->handles.count + 1));
    STZ_TRY(STZ_INTERN(units->pool, &units->handles, &handle, &index));
    units->loaded_units.items[index] = unit;
    return NULL;
}

/* Replaces the root of `unit`, a skeleton, with that of its split unit if that is found. */
static struct stz_error *load_split_unit(struct stz_dwarf_units *units, struct stz_dwarf_unit *unit)
{
    struct stz_split_unit *split;
    STZ_TRY(STZ_NEW(units->pool, split, 1));
    STZ_TRY(STZ_PUSH(units->pool, &units->split_units, split));
    STZ_TRY(stz_split_unit_init(split, units->pool, units->split_locator, &unit->root));
    unit->split = split;
    if (split->root.addr)
        unit->root = split->root;
    return NULL;
}

struct stz_error *stz_dwarf_units_get_unit(struct stz_dwarf_units *units, Dwarf_CU *handle,
                                           struct stz_dwarf_unit **unit)
{
    uint32_t index = STZ_FIND(&units->handles, &handle);
    if (index != STZ_NO_INDEX) {
        *unit = units->loaded_units.items[index];
        return NULL;
    }
    struct stz_dwarf_unit *new_unit;
    STZ_TRY(STZ_NEW(units->pool, new_unit, 1));
    uint8_t type = 0;
    dwarf_cu_info(handle, NULL, &type, &new_unit->root, NULL, NULL, NULL, NULL);
    stz_dwarf_load_unit(&new_unit->root);
    /* With split DWARF, the DIEs are in a .dwo file, and the skeleton unit has the line table. */
    Dwarf_Die skeleton = new_unit->root;
    if (is_skeleton_type(type) && units->split_locator && skeleton.addr &&
        dwarf_cu_getdwarf(handle) == units->primary.dwarf)
        STZ_TRY(load_split_unit(units, new_unit));
    Dwarf_Attribute directory;
    new_unit->compilation_directory =
        stz_dwarf_load_string(dwarf_attr_integrate(&skeleton, DW_AT_comp_dir, &directory));
    STZ_TRY(get_line_table(units, &skeleton, &new_unit->line_table));
    STZ_TRY(cache_unit(units, handle, *unit = new_unit));
    return cache_unit(units, new_unit->root.cu, new_unit);
}

struct stz_error *stz_dwarf_units_get_code_unit(struct stz_dwarf_units *units, uint32_t root_index,
                                                struct stz_dwarf_unit **unit)
{
    STZ_TRY(STZ_EXTEND(units->pool, &units->code_units, (size_t)root_index + 1));
    struct stz_dwarf_unit **cached_unit = &units->code_units.items[root_index];
    Dwarf_Die root;
    if (!*cached_unit &&
        dwarf_offdie(units->primary.dwarf, units->root_offsets.items[root_index], &root))
        STZ_TRY(stz_dwarf_units_get_unit(units, root.cu, cached_unit));
    *unit = *cached_unit;
    return NULL;
}

/* ---- File paths ---- */

/*
 * Returns whether `directory` must be joined to the compilation directory `base`. After
 * -fdebug-prefix-map, a formerly absolute directory looks relative, but already starts with `base`.
 */
static bool is_relative_to(const char *base, const char *directory)
{
    size_t length = strlen(base);
    bool is_within =
        strncmp(directory, base, length) == 0 && (!directory[length] || directory[length] == '/');
    return length && *directory != '/' && !is_within;
}

struct stz_error *stz_dwarf_unit_get_file_path(struct stz_pool *pool, struct stz_dwarf_unit *unit,
                                               size_t file_number, const char **path)
{
    *path = file_number < unit->file_paths.count ? unit->file_paths.items[file_number] : NULL;
    if (*path)
        return NULL;
    const struct stz_line_header *header = &unit->line_table->header;
    *path = stz_name_validate_length(
        file_number < header->files.count ? header->files.items[file_number].name : NULL);
    if (!**path)
        return NULL;

    STZ_SCOPED(stz_pool) scratch = {0};
    uint64_t directory_index = header->files.items[file_number].directory_index;
    const char *directory =
        stz_name_validate_length(directory_index < header->directories.count
                                     ? header->directories.items[directory_index].name
                                     : NULL);
    /* Directory 0 is the compilation directory itself, so it is never joined to it. */
    if (!*directory)
        directory = unit->compilation_directory;
    else if (directory_index && is_relative_to(unit->compilation_directory, directory))
        STZ_TRY(stz_check_allocation(
            directory =
                stz_pool_format_string(&scratch, "%s/%s", unit->compilation_directory, directory)));
    STZ_TRY(stz_check_allocation(*path = stz_source_path_normalize(pool, directory, *path)));
    STZ_TRY(STZ_EXTEND(pool, &unit->file_paths, file_number + 1));
    unit->file_paths.items[file_number] = *path;
    return NULL;
}

struct stz_error *stz_dwarf_units_get_attribute_path(struct stz_dwarf_units *units,
                                                     Dwarf_Attribute *attribute, const char **path)
{
    *path = "";
    if (!attribute)
        return NULL;
    /* With LTO or dwz, the attribute is often in a different unit from the code. */
    struct stz_dwarf_unit *unit;
    STZ_TRY(stz_dwarf_units_get_unit(units, attribute->cu, &unit));
    return stz_dwarf_unit_get_file_path(units->pool, unit, stz_dwarf_get_attribute_u32(attribute),
                                        path);
}
