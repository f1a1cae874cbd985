/*
 * No attribute links an outlined function to its source function. But it is declared at the line of
 * the OpenMP directive, and the source function has code at that line: the call to the runtime.
 */
#include "native/dwarf/openmp_region.h"

#include "native/demangle.h"
#include "native/dwarf/dwarf_paging.h"
#include "native/dwarf/dwarf_scopes.h"

enum { MAX_REGION_NESTING = 8 };

static bool is_outlined_name(const char *name)
{
    return name && strncmp(name, ".omp", strlen(".omp")) == 0;
}

/* With -g, a region's body is a second function, which is declared after the directive. */
static bool is_body_name(const char *name)
{
    return strstr(name, "_debug__");
}

/* Stores in `*line` the line of the directive for the outlined `region`, or 0 if it is unknown. */
static struct stz_error *find_directive_line(struct stz_dwarf_units *units,
                                             const struct stz_dwarf_unit *unit,
                                             const struct stz_function *region, uint32_t *line)
{
    *line = is_body_name(region->name) ? 0 : region->line;
    if (*line)
        return NULL;
    const struct stz_dwarf_scope_tree *tree;
    STZ_TRY(stz_dwarf_get_top_level_scopes(units, unit, &tree));
    STZ_EACH (scope, &tree->scopes) {
        Dwarf_Die die = scope->die;
        Dwarf_Attribute attribute;
        const char *name = stz_dwarf_load_string(dwarf_attr(&die, DW_AT_name, &attribute));
        if (!is_outlined_name(name) || is_body_name(name))
            continue;
        struct stz_source_function other;
        STZ_TRY(stz_dwarf_describe_function(units, die, &other));
        if (other.function.line <= region->line && strcmp(other.function.file, region->file) == 0)
            *line = STZ_MAX(*line, other.function.line);
    }
    return NULL;
}

/* Stores in `*function` the innermost function at `address`. Its name is NULL if there is none. */
static struct stz_error *find_function_at(struct stz_dwarf_units *units,
                                          const struct stz_dwarf_unit *unit, uint64_t address,
                                          struct stz_source_function *function)
{
    *function = (struct stz_source_function){0};
    const struct stz_dwarf_scope_tree *tree;
    STZ_TRY(stz_dwarf_find_function_scopes(units, unit, address, &(struct stz_address_interval){0},
                                           &tree));
    uint32_t index = stz_interval_set_find_interval(&tree->code_ranges, address).owner_index;
    return index == STZ_NO_INDEX
               ? NULL
               : stz_dwarf_describe_function(units, tree->scopes.items[index].die, function);
}

/*
 * Replaces the outlined `*region` with the function that contains its directive, which may be an
 * outer region. Zeroes it if there is none, or if there are several, as for a template.
 */
static struct stz_error *find_parent(struct stz_dwarf_units *units, struct stz_dwarf_unit *unit,
                                     struct stz_function *region)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_line_row_vector rows = {0};
    uint32_t line;
    const char *region_file = region->file;
    STZ_TRY(find_directive_line(units, unit, region, &line));
    *region = (struct stz_function){0};
    if (line)
        STZ_TRY(stz_line_table_collect_rows(units->pool, unit->line_table, line, &scratch, &rows));
    struct stz_function outer_region = {0};
    STZ_EACH (row, &rows) {
        const char *file;
        struct stz_source_function source;
        STZ_TRY(stz_dwarf_unit_get_file_path(units->pool, unit, row->file, &file));
        STZ_TRY(find_function_at(units, unit, row->address, &source));
        const struct stz_function *candidate = &source.function;
        if (!candidate->name || !*candidate->name || strcmp(file, region_file) != 0)
            continue;
        if (is_outlined_name(candidate->name)) {
            if (candidate->line < line)
                outer_region = *candidate;
        } else if (region->name && strcmp(region->name, candidate->name) != 0) {
            *region = (struct stz_function){0};
            return NULL;
        } else {
            *region = *candidate;
        }
    }
    if (!region->name)
        *region = outer_region;
    return NULL;
}

struct stz_error *stz_dwarf_rename_openmp_region(struct stz_dwarf_units *units, Dwarf_Die die,
                                                 struct stz_function *function)
{
    if (!is_outlined_name(function->name))
        return NULL;
    struct stz_dwarf_unit *unit;
    STZ_TRY(stz_dwarf_units_get_unit(units, die.cu, &unit));
    struct stz_function parent = *function;
    for (int i = 0; i < MAX_REGION_NESTING && is_outlined_name(parent.name); i++)
        STZ_TRY(find_parent(units, unit, &parent));
    if (!parent.name || is_outlined_name(parent.name))
        return NULL;
    const char *name =
        stz_pool_format_string(units->pool, "%s [clone %s]", parent.name, function->name);
    STZ_TRY(stz_check_allocation(name));
    if (*stz_name_validate_length(name)) {
        function->raw_name = function->name;
        function->name = name;
    }
    return NULL;
}
