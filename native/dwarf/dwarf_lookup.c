/*
 * The line table gives the position in the innermost frame. The call site of each inlined
 * subroutine gives the position in the frame outside it.
 */
#include "native/dwarf/dwarf_lookup.h"

#include "native/dwarf/dwarf_scopes.h"
#include "native/dwarf/openmp_region.h"

void stz_dwarf_lookup_init(struct stz_dwarf_lookup *lookup, struct stz_dwarf_units units)
{
    *lookup = (struct stz_dwarf_lookup){.units = units};
}

/* Stores in `*frame` the file, line and column at `address`, and narrows `*valid_range`. */
static struct stz_error *find_line(struct stz_pool *pool, struct stz_dwarf_unit *unit,
                                   uint64_t address, struct stz_address_interval *valid_range,
                                   struct stz_source_frame *frame)
{
    const struct stz_line_row *row;
    STZ_TRY(stz_line_table_find_row(pool, unit->line_table, address, valid_range, &row));
    *frame = (struct stz_source_frame){.file = ""};
    if (!row)
        return NULL;
    frame->line = row->line;
    frame->column = row->column;
    return stz_dwarf_unit_get_file_path(pool, unit, row->file, &frame->file);
}

/* Stores in `*function` the cached function of `die`, which all its instances share. */
static struct stz_error *get_function(struct stz_dwarf_lookup *lookup, Dwarf_Die die,
                                      struct stz_source_function **function)
{
    stz_dwarf_follow_reference(&die, DW_AT_abstract_origin);
    uint32_t index = STZ_FIND(&lookup->function_dies, &die.addr);
    if (index != STZ_NO_INDEX) {
        *function = lookup->functions.items[index];
        return NULL;
    }
    STZ_TRY(STZ_NEW(lookup->units.pool, *function, 1));
    STZ_TRY(stz_dwarf_describe_function(&lookup->units, die, *function));
    STZ_TRY(stz_dwarf_rename_openmp_region(&lookup->units, die, &(*function)->function));
    STZ_TRY(STZ_PUSH(lookup->units.pool, &lookup->functions, *function));
    return STZ_INTERN(lookup->units.pool, &lookup->function_dies, &die.addr, &index);
}

/* Stores in `*call` the cached callee and call site of `die`. */
static struct stz_error *get_call(struct stz_dwarf_lookup *lookup, Dwarf_Die die,
                                  struct stz_source_call *call)
{
    uint32_t index = STZ_FIND(&lookup->call_dies, &die.addr);
    if (index != STZ_NO_INDEX) {
        *call = lookup->calls.items[index];
        return NULL;
    }
    Dwarf_Attribute attribute;
    call->call_site = (struct stz_source_frame){0};
    call->call_site.line =
        stz_dwarf_get_attribute_u32(dwarf_attr(&die, DW_AT_call_line, &attribute));
    call->call_site.column =
        stz_dwarf_get_attribute_u32(dwarf_attr(&die, DW_AT_call_column, &attribute));
    STZ_TRY(stz_dwarf_units_get_attribute_path(
        &lookup->units, dwarf_attr(&die, DW_AT_call_file, &attribute), &call->call_site.file));
    STZ_TRY(get_function(lookup, die, &call->function));
    STZ_TRY(STZ_PUSH(lookup->units.pool, &lookup->calls, *call));
    return STZ_INTERN(lookup->units.pool, &lookup->call_dies, &die.addr, &index);
}

static struct stz_address_interval find_containing_range(const struct stz_dwarf_units *units,
                                                         Dwarf_Die die, uint64_t address)
{
    const struct stz_split_unit *split = stz_dwarf_units_find_split_unit(units, &die);
    for (struct stz_range_iterator range = {0}; stz_dwarf_get_next_range(split, &die, &range);)
        if (range.start <= address && address < range.end)
            return (struct stz_address_interval){range.start, range.end};
    return (struct stz_address_interval){0};
}

/* The unit and innermost scope that contain an address. */
struct scope_lookup {
    struct stz_dwarf_unit *unit; /* NULL if unreadable; then the other fields are not set */
    const struct stz_dwarf_scope_tree *tree;
    uint32_t innermost_index; /* in `tree`; STZ_NO_INDEX if no function contains the address */
};

/* `*range` is the unit's interval at `address`, and is narrowed to that of the scope. */
static struct stz_error *find_innermost_scope(struct stz_dwarf_units *units,
                                              struct stz_address_interval *range, uint64_t address,
                                              struct scope_lookup *result)
{
    STZ_TRY(stz_dwarf_units_get_code_unit(units, range->owner_index, &result->unit));
    if (!result->unit)
        return NULL;
    STZ_TRY(stz_dwarf_find_function_scopes(units, result->unit, address, range, &result->tree));
    struct stz_address_interval innermost =
        stz_interval_set_find_interval(&result->tree->code_ranges, address);
    stz_address_interval_intersect(range, innermost);
    result->innermost_index = innermost.owner_index;
    return NULL;
}

struct stz_error *stz_dwarf_lookup_preload_address(struct stz_dwarf_lookup *lookup,
                                                   struct stz_address_interval *range,
                                                   uint64_t address)
{
    struct scope_lookup result;
    STZ_TRY(find_innermost_scope(&lookup->units, range, address, &result));
    if (!result.unit)
        return NULL;
    struct stz_source_frame frame;
    STZ_TRY(find_line(lookup->units.pool, result.unit, address, &(struct stz_address_interval){0},
                      &frame));
    for (uint32_t index = result.innermost_index, depth = 0;
         index != STZ_NO_INDEX && depth < STZ_MAX_INLINE_DEPTH; depth++) {
        const struct stz_dwarf_scope *scope = &result.tree->scopes.items[index];
        struct stz_source_call call;
        size_t cached_count = lookup->calls.count;
        STZ_TRY(get_call(lookup, scope->die, &call));
        /* If this call was already cached, so are the calls that enclose it. */
        index = lookup->calls.count == cached_count ? STZ_NO_INDEX : scope->parent;
    }
    return NULL;
}

struct stz_error *stz_dwarf_lookup_find_location(struct stz_dwarf_lookup *lookup,
                                                 struct stz_address_interval unit_range,
                                                 uint64_t address,
                                                 struct stz_source_location *location)
{
    *location = (struct stz_source_location){.valid_range = unit_range};
    struct scope_lookup result;
    STZ_TRY(find_innermost_scope(&lookup->units, &location->valid_range, address, &result));
    if (!result.unit)
        return NULL;
    struct stz_source_frame frame;
    STZ_TRY(find_line(lookup->units.pool, result.unit, address, &location->valid_range, &frame));

    /* With -fsplit-dwarf-inlining, the skeleton itself has the inlined calls. */
    if (result.unit->split && result.innermost_index == STZ_NO_INDEX)
        location->incomplete_reason = result.unit->split->failure_reason;
    lookup->frames.count = 0;
    if (result.innermost_index == STZ_NO_INDEX && frame.line)
        STZ_TRY(STZ_PUSH(lookup->units.pool, &lookup->frames, frame));
    for (uint32_t index = result.innermost_index; index != STZ_NO_INDEX;) {
        if (lookup->frames.count == STZ_MAX_INLINE_DEPTH)
            return NULL;
        const struct stz_dwarf_scope *scope = &result.tree->scopes.items[index];
        struct stz_source_call call;
        STZ_TRY(get_call(lookup, scope->die, &call));
        frame.function = call.function;
        /*
         * Go omits the file of an inlined function but not of its out-of-line copy. Use the line's
         * file, so that both are the same function.
         */
        if (!*frame.function->function.file && !frame.function->id)
            frame.function->function.file = frame.file;
        STZ_TRY(STZ_PUSH(lookup->units.pool, &lookup->frames, frame));
        frame = call.call_site;
        if (scope->tag == DW_TAG_subprogram) {
            location->function_range = find_containing_range(&lookup->units, scope->die, address);
            break;
        }
        index = scope->parent;
    }
    location->frames = lookup->frames.items;
    location->depth = lookup->frames.count;
    return NULL;
}
