/*
 * Each split unit gets its own libdw handle, over the unit's sections and its part of the module's
 * address tables. That handle has no link to the skeleton, so the base address is applied here.
 */
#include "native/dwarf/split_dwarf.h"

#include "native/dwarf/dwarf_paging.h"
#include "native/dwarf/package_index.h"

#include <dwarf.h>
#include <limits.h>
#include <unistd.h>

static void close_split_file(struct stz_split_file *file)
{
    stz_elf_file_deinit(&file->decompressed);
    stz_elf_file_deinit(&file->elf);
}

static bool open_split_file(const char *path, struct stz_split_file *file)
{
    *file = (struct stz_split_file){.path = path};
    if (stz_elf_file_open(path, STZ_ELF_LOAD_SYMBOLS, &file->elf) &&
        stz_debug_sections_read_split(&file->elf, &file->decompressed, &file->sections))
        return true;
    close_split_file(file);
    return false;
}

/* ---- Packages ---- */

/* Replaces `*path` with its canonical form, if it exists. */
static struct stz_error *resolve_path(struct stz_pool *pool, const char **path)
{
    char resolved_path[PATH_MAX];
    if (realpath(*path, resolved_path))
        *path = stz_pool_duplicate_string(pool, resolved_path);
    return stz_check_allocation(*path);
}

/* Adds the package at `path`, if it exists. An unreadable one is added without sections. */
static struct stz_error *add_package(struct stz_split_locator *locator, struct stz_pool *pool,
                                     const char *path)
{
    STZ_TRY(stz_check_allocation(path));
    if (access(path, F_OK) != 0)
        return NULL;
    STZ_TRY(resolve_path(pool, &path));
    STZ_EACH (package, &locator->packages)
        if (strcmp(package->path, path) == 0)
            return NULL;
    STZ_TRY(STZ_PUSH(pool, &locator->packages, {.path = path}));
    struct stz_split_file *package = &STZ_LAST(&locator->packages);
    if (!open_split_file(path, package))
        *package = (struct stz_split_file){.path = path};
    return NULL;
}

/* Adds the packages that are named after `path`, without any suffix ".debug". */
static struct stz_error *add_packages(struct stz_split_locator *locator, struct stz_pool *pool,
                                      const char *path)
{
    const char *name = basename(path), *suffix = strrchr(name, '.');
    const char *end = suffix && strcmp(suffix, ".debug") == 0 ? suffix : name + strlen(name);
    STZ_TRY(add_package(locator, pool, stz_pool_format_string(pool, "%s.dwp", path)));
    STZ_TRY(add_package(locator, pool,
                        stz_pool_format_string(pool, "%.*s.dwp", (int)(end - path), path)));
    for (size_t i = 0; i < locator->paths.debug_directory_count; i++)
        STZ_TRY(add_package(locator, pool,
                            stz_pool_format_string(pool, "%s/%.*s.dwp",
                                                   locator->paths.debug_directories[i],
                                                   (int)(end - name), name)));
    return NULL;
}

struct stz_error *stz_split_locator_init(struct stz_split_locator *locator, struct stz_pool *pool,
                                         Dwarf *dwarf, const struct stz_split_search_paths *paths)
{
    *locator = (struct stz_split_locator){
        .paths = *paths,
        .addresses = stz_dwarf_find_section_bytes(dwarf, "debug_addr"),
        .ranges = stz_dwarf_find_section_bytes(dwarf, "debug_ranges"),
    };
    STZ_TRY(resolve_path(pool, &locator->paths.binary_path));
    STZ_TRY(resolve_path(pool, &locator->paths.dwarf_path));
    STZ_TRY(add_packages(locator, pool, paths->binary_path));
    STZ_TRY(add_packages(locator, pool, locator->paths.binary_path));
    return add_packages(locator, pool, paths->dwarf_path);
}

void stz_split_locator_deinit(struct stz_split_locator *locator)
{
    STZ_EACH (package, &locator->packages)
        close_split_file(package);
}

/* ---- Finding a unit ---- */

/* The state of the search for one unit. */
struct unit_search {
    const struct stz_split_locator *locator;
    struct stz_pool *scratch;
    Dwarf_Die *skeleton;
    uint64_t unit_id;
    const char *name;          /* of the .dwo file, as the compiler recorded it */
    const char *path;          /* `name`, joined to the compilation directory */
    const char *rejected_path; /* the first file that exists but does not have the unit */
    struct stz_split_unit *unit;
};

/* Returns the attribute `name` of `die`, or else `gnu_name`, its equivalent before DWARF 5. */
static Dwarf_Attribute *find_attribute(Dwarf_Die *die, unsigned name, unsigned gnu_name,
                                       Dwarf_Attribute *attribute)
{
    return dwarf_attr(die, name, attribute) ? attribute : dwarf_attr(die, gnu_name, attribute);
}

/* Returns the bytes of `section` from the offset in `base_attribute`, which may be NULL for 0. */
static struct stz_cursor slice_from_base(struct stz_cursor section, Dwarf_Attribute *base_attribute)
{
    Dwarf_Word base = 0;
    if ((base_attribute && dwarf_formudata(base_attribute, &base) != 0) || base >= section.size)
        return (struct stz_cursor){0};
    return stz_cursor_from_bytes(section.bytes + base, section.size - base, 0);
}

/* Opens the unit in `sections`. Returns false if they do not have it. */
static bool open_unit(const struct unit_search *search, struct stz_debug_sections sections)
{
    if (sections.bytes[STZ_DEBUG_CU_INDEX].size &&
        !stz_package_index_select_unit(&sections, search->unit_id))
        return false;
    Dwarf_Attribute base;
    sections.bytes[STZ_DEBUG_CU_INDEX] = (struct stz_cursor){0};
    sections.bytes[STZ_DEBUG_ADDR] = slice_from_base(
        search->locator->addresses,
        find_attribute(search->skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &base));
    sections.bytes[STZ_DEBUG_RANGES] = slice_from_base(
        search->locator->ranges, dwarf_attr(search->skeleton, DW_AT_GNU_ranges_base, &base));
    struct stz_split_unit *unit = search->unit;
    if (!stz_dwarf_file_open_sections(&sections, &unit->dwarf))
        return false;
    unit->range_lists = sections.bytes[STZ_DEBUG_RNGLISTS];
    Dwarf_Die root;
    for (Dwarf_CU *handle = NULL;
         !dwarf_get_units(unit->dwarf.dwarf, handle, &handle, NULL, NULL, &root, NULL);) {
        uint64_t unit_id = 0;
        dwarf_cu_info(handle, NULL, NULL, NULL, NULL, &unit_id, NULL, NULL);
        if (unit_id == search->unit_id) {
            unit->root = root;
            return true;
        }
    }
    stz_dwarf_file_deinit(&unit->dwarf);
    return false;
}

/* Tries the file `name` under the first `directory_length` bytes of `directory`. */
static struct stz_error *try_file(struct unit_search *search, const char *directory,
                                  size_t directory_length, const char *name)
{
    struct stz_split_unit *unit = search->unit;
    if (unit->root.addr)
        return NULL;
    const char *path = stz_pool_format_string(search->scratch, "%.*s%s%s", (int)directory_length,
                                              directory, *name == '/' ? "" : "/", name);
    STZ_TRY(stz_check_allocation(path));
    if (open_split_file(path, &unit->file) && !open_unit(search, unit->file.sections))
        close_split_file(&unit->file);
    unit->file.path = NULL;
    if (!search->rejected_path && access(path, F_OK) == 0)
        search->rejected_path = path;
    return NULL;
}

/*
 * Tries the directory of `module_path`. A relative path, as -fdebug-prefix-map produces, starts at
 * an unknown directory, so it is also tried under each ancestor.
 */
static struct stz_error *try_module_directory(struct unit_search *search, const char *module_path)
{
    size_t directory_length = (size_t)(basename(module_path) - module_path);
    for (size_t length = directory_length; *search->path != '/' && length-- > 0;)
        if (module_path[length] == '/')
            STZ_TRY(try_file(search, module_path, length, search->path));
    if (!directory_length)
        return NULL;
    STZ_TRY(try_file(search, module_path, directory_length - 1, search->name));
    return try_file(search, module_path, directory_length - 1, basename(search->name));
}

static struct stz_error *find_unit(struct unit_search *search)
{
    const struct stz_split_search_paths *paths = &search->locator->paths;
    STZ_EACH (package, &search->locator->packages)
        if (open_unit(search, package->sections))
            return NULL;
    if (*search->path == '/') {
        STZ_TRY(try_file(search, paths->symfs, strlen(paths->symfs), search->path));
        STZ_TRY(try_file(search, "", 0, search->path));
    }
    STZ_TRY(try_module_directory(search, paths->binary_path));
    STZ_TRY(try_module_directory(search, paths->dwarf_path));
    for (size_t i = 0; i < paths->debug_directory_count; i++) {
        const char *directory = paths->debug_directories[i];
        STZ_TRY(try_file(search, directory, strlen(directory), search->path));
        STZ_TRY(try_file(search, directory, strlen(directory), search->name));
        STZ_TRY(try_file(search, directory, strlen(directory), basename(search->name)));
    }
    return *search->path == '/' ? NULL : try_file(search, ".", 1, search->path);
}

struct stz_error *stz_split_unit_init(struct stz_split_unit *unit, struct stz_pool *pool,
                                      const struct stz_split_locator *locator, Dwarf_Die *skeleton)
{
    *unit = (struct stz_split_unit){0};
    STZ_SCOPED(stz_pool) scratch = {0};
    struct unit_search search = {locator, &scratch, skeleton, .unit = unit};
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &search.unit_id, NULL, NULL);
    Dwarf_Attribute attribute;
    dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &unit->base_address);
    search.path = search.name = stz_dwarf_load_string(
        find_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
    const char *directory = stz_dwarf_load_string(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    if (*directory && *search.name != '/')
        search.path = stz_pool_format_string(&scratch, "%s/%s", directory, search.name);
    STZ_TRY(stz_check_allocation(search.path));
    STZ_TRY(find_unit(&search));
    if (unit->root.addr)
        return NULL;
    if (!search.rejected_path && locator->packages.count)
        search.rejected_path = locator->packages.items[0].path;
    unit->failure_reason = stz_pool_format_string(
        pool, "inline frames are missing: the split DWARF file %s %s",
        search.rejected_path ? search.rejected_path : search.path,
        search.rejected_path ? "is from another build, incomplete or unreadable"
                             : "was not found, nor a .dwp package");
    return stz_check_allocation(unit->failure_reason);
}

void stz_split_unit_deinit(struct stz_split_unit *unit)
{
    stz_dwarf_file_deinit(&unit->dwarf);
    close_split_file(&unit->file);
}

/* ---- Address ranges ---- */

/* Returns the offset in `unit->range_lists` of the list that `attribute` refers to, or 0. */
static ptrdiff_t find_range_list(const struct stz_split_unit *unit, Dwarf_Attribute *attribute)
{
    enum { HEADER_SIZE_32 = 12, HEADER_SIZE_64 = 20 };
    Dwarf_Word value;
    uint8_t offset_size = 0;
    if (dwarf_formudata(attribute, &value) != 0)
        return 0;
    if (attribute->form == DW_FORM_rnglistx) {
        dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
        bool is_64_bit = offset_size == sizeof(uint64_t);
        size_t header_size = is_64_bit ? HEADER_SIZE_64 : HEADER_SIZE_32;
        struct stz_cursor table = unit->range_lists;
        stz_cursor_read_array(&table, header_size, 1);
        stz_cursor_read_array(&table, value, is_64_bit ? sizeof(uint64_t) : sizeof(uint32_t));
        value =
            header_size + (is_64_bit ? stz_cursor_read_u64(&table) : stz_cursor_read_u32(&table));
        if (table.overrun)
            return 0;
    }
    return value < unit->range_lists.size ? (ptrdiff_t)value : 0;
}

bool stz_dwarf_get_next_range(const struct stz_split_unit *unit, Dwarf_Die *die,
                              struct stz_range_iterator *range)
{
    Dwarf_Attribute attribute;
    bool starts_split_list = unit && !range->offset && dwarf_attr(die, DW_AT_ranges, &attribute);
    if (starts_split_list && unit->range_lists.size) {
        /* libdw uses the caller's base address only when it resumes a list at an offset. */
        range->base = unit->base_address;
        if (!(range->offset = find_range_list(unit, &attribute)))
            return false;
    }
    range->offset = dwarf_ranges(die, range->offset, &range->base, &range->start, &range->end);
    if (starts_split_list && !unit->range_lists.size && !range->base) {
        /* Before DWARF 5, every entry is relative to the base address. */
        range->base = unit->base_address;
        range->start += range->base;
        range->end += range->base;
    }
    return range->offset > 0;
}
