/*
 * Combines two sources for each address. The symbol table gives the code row: its range and linker
 * name. DWARF gives the function and the inline stack. Either substitutes for the other where that
 * is missing.
 */
#include "native/module_symbolizer.h"

#include "native/demangle.h"
#include "native/unwind/cfi.h"

void stz_module_symbolizer_init(struct stz_module_symbolizer *symbolizer,
                                const struct stz_native_module *module, struct stz_writer *writer,
                                stz_id module_id)
{
    *symbolizer =
        (struct stz_module_symbolizer){.module = module, .writer = writer, .module_id = module_id};
}

void stz_module_symbolizer_deinit(struct stz_module_symbolizer *symbolizer)
{
    stz_pool_deinit(&symbolizer->pool);
}

/*
 * Writes `source` once. A function with a source file has no module, so that its copies in
 * different modules are one function.
 */
static struct stz_error *add_function(struct stz_module_symbolizer *symbolizer,
                                      struct stz_source_function *source)
{
    if (source->id)
        return NULL;
    source->function.module = *source->function.file ? 0 : symbolizer->module_id;
    return stz_writer_add_function(symbolizer->writer, &source->function, &source->id);
}

/* Returns the function of `frame`, or NULL if DWARF gives it no name. */
static struct stz_source_function *get_named_function(const struct stz_source_frame *frame)
{
    return frame->function && *frame->function->function.name ? frame->function : NULL;
}

static const char *get_raw_name(const struct stz_function *function)
{
    return *function->raw_name ? function->raw_name : function->name;
}

/* Clears the names of `code` that the reader would default to those of `function`. */
static void omit_default_names(struct stz_code *code, const struct stz_function *function)
{
    if (strcmp(code->name, function->name) != 0)
        return;
    code->name = NULL;
    if (strcmp(code->raw_name, get_raw_name(function)) == 0)
        code->raw_name = NULL;
}

/*
 * Writes `code` with the names of `symbol`. Its function is `outer_function`, or if that is NULL,
 * one that is derived from the symbol.
 */
static struct stz_error *add_code(struct stz_module_symbolizer *symbolizer,
                                  const struct stz_native_symbol *symbol, struct stz_code code,
                                  struct stz_source_function *outer_function,
                                  struct stz_written_code *written_code)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    code.raw_name = symbol->name;
    STZ_TRY(stz_check_allocation(code.name = stz_name_demangle_symbol(&scratch, symbol->name)));
    if (symbol->is_plt_entry) {
        STZ_TRY(stz_check_allocation(code.name =
                                         stz_pool_format_string(&scratch, "%s@plt", code.name)));
        STZ_TRY(stz_check_allocation(code.raw_name =
                                         stz_pool_format_string(&scratch, "%s@plt", symbol->name)));
    }
    bool keeps_raw_name =
        !stz_name_has_rust_hash(code.raw_name) && strcmp(code.raw_name, code.name) != 0;
    struct stz_function function = {
        .name = code.name,
        .raw_name = keeps_raw_name ? code.raw_name : "",
        .file = symbol->has_duplicate_name ? symbol->file : "",
        .module = symbolizer->module_id,
    };
    if (outer_function)
        STZ_TRY(add_function(symbolizer, outer_function));
    else
        STZ_TRY(stz_writer_add_function(symbolizer->writer, &function, &code.function));
    written_code->function = code.function = outer_function ? outer_function->id : code.function;
    omit_default_names(&code, outer_function ? &outer_function->function : &function);
    return stz_writer_add_code(symbolizer->writer, &code, &written_code->code);
}

/* What the symbol table and DWARF say about one address. */
struct address_info {
    const struct stz_code_segment *segment;
    struct stz_native_symbol symbol; /* its name is NULL if there is no symbol */
    /* Code rows never overlap, so a nested symbol splits the enclosing one into two rows. */
    struct stz_address_interval code_range;
    struct stz_source_location location;
    struct stz_source_function *outer_function; /* of the outermost frame; NULL if unnamed */
};

/*
 * Fills in `info`, whose segment is set. A PLT entry takes precedence over DWARF and symbols. If no
 * symbol contains `address`, the range and name of the DWARF function are used.
 */
static struct stz_error *look_up_address(const struct stz_module_symbols *symbols, uint64_t address,
                                         struct address_info *info)
{
    const struct stz_source_location *location = &info->location;
    info->code_range = (struct stz_address_interval){info->segment->address,
                                                     info->segment->address + info->segment->size};
    const struct stz_native_symbol *symbol =
        stz_symtab_find_symbol(&symbols->plt_entries, address, &info->code_range);
    if (!symbol && symbols->debug_info)
        STZ_TRY(stz_debug_info_find_location(symbols->debug_info, address, &info->location));
    info->outer_function =
        location->depth ? get_named_function(&location->frames[location->depth - 1]) : NULL;
    if (symbol || (symbol = stz_symtab_find_symbol(&symbols->symtab, address, &info->code_range))) {
        info->symbol = *symbol;
        if (info->outer_function &&
            stz_source_function_has_partial_name(info->outer_function, symbol->name))
            info->outer_function = NULL;
    } else if (info->outer_function && location->function_range.end) {
        info->symbol.name = get_raw_name(&info->outer_function->function);
        stz_address_interval_intersect(&info->code_range, location->function_range);
    }
    return NULL;
}

/* Stores in `*written_code` the IDs of the code row for `info`, writing the row on first use. */
static struct stz_error *intern_code(struct stz_module_symbolizer *symbolizer,
                                     const struct address_info *info,
                                     struct stz_written_code *written_code)
{
    struct stz_pool *pool = &symbolizer->pool;
    struct stz_code code = {
        .module = symbolizer->module_id,
        .offset = stz_code_segment_get_offset(info->segment, info->code_range.start),
        .size = info->code_range.end - info->code_range.start,
    };
    uint32_t index = STZ_FIND(&symbolizer->code_offsets, &code.offset);
    if (index != STZ_NO_INDEX) {
        *written_code = symbolizer->codes.items[index];
        return NULL;
    }
    STZ_TRY(add_code(symbolizer, &info->symbol, code, info->outer_function, written_code));
    STZ_TRY(STZ_PUSH(pool, &symbolizer->codes, *written_code));
    return STZ_INTERN(pool, &symbolizer->code_offsets, &code.offset, &index);
}

/*
 * Writes the inline stack of `info`, outermost first, and stores the last position's ID in
 * `*innermost`. The outermost frame is attributed to `outer_function` unless `info` has a function
 * for it. Other unnamed frames are skipped.
 */
static struct stz_error *add_positions(struct stz_module_symbolizer *symbolizer,
                                       const struct address_info *info, stz_id outer_function,
                                       stz_id *innermost)
{
    const struct stz_source_location *location = &info->location;
    *innermost = 0;
    for (size_t i = location->depth; i-- > 0;) {
        const struct stz_source_frame *frame = &location->frames[i];
        struct stz_source_function *source =
            *innermost ? get_named_function(frame) : info->outer_function;
        if (!source && *innermost)
            continue;
        if (source)
            STZ_TRY(add_function(symbolizer, source));
        struct stz_position position = {
            .caller = *innermost,
            .function = source ? source->id : outer_function,
            .file = source && strcmp(frame->file, source->function.file) == 0 ? NULL : frame->file,
            .line = frame->line,
            .column = frame->column,
        };
        STZ_TRY(stz_writer_add_position(symbolizer->writer, &position, innermost));
    }
    return NULL;
}

/*
 * Merges `next` into `*pending` if it is adjacent and has the same code and position. Otherwise
 * writes `*pending` and replaces it with `next`.
 */
static struct stz_error *queue_interval(struct stz_module_symbolizer *symbolizer,
                                        struct stz_interval *pending, struct stz_interval next)
{
    if (next.code == pending->code && next.position == pending->position &&
        next.offset == pending->offset + pending->size) {
        pending->size += next.size;
        return NULL;
    }
    STZ_SWAP(*pending, next);
    return next.code ? stz_writer_add_interval(symbolizer->writer, &next) : NULL;
}

/* Writes the code row at the file offset `offset`, and queues its inline range in `*pending`. */
static struct stz_error *symbolize_offset(struct stz_module_symbolizer *symbolizer, uint64_t offset,
                                          struct stz_interval *pending)
{
    const struct stz_native_module *module = symbolizer->module;
    struct address_info info = {.segment = stz_module_files_find_segment(&module->files, offset)};
    if (!info.segment)
        return NULL;
    uint64_t address = stz_code_segment_get_address(info.segment, offset);
    STZ_TRY(look_up_address(&module->symbols, address, &info));
    if (!symbolizer->incomplete_reason)
        symbolizer->incomplete_reason = info.location.incomplete_reason;
    if (!info.symbol.name)
        return NULL;

    symbolizer->line_balance += info.symbol.is_plt_entry ? 0 : info.location.depth ? 1 : -1;
    struct stz_written_code written_code;
    STZ_TRY(intern_code(symbolizer, &info, &written_code));
    struct stz_address_interval range = info.location.valid_range;
    stz_address_interval_intersect(&range, info.code_range);
    if (!info.location.depth || range.start >= range.end ||
        STZ_FIND(&symbolizer->interval_starts, &range.start) != STZ_NO_INDEX)
        return NULL;
    uint32_t index;
    STZ_TRY(STZ_INTERN(&symbolizer->pool, &symbolizer->interval_starts, &range.start, &index));
    struct stz_interval interval = {
        .code = written_code.code,
        .offset = range.start - info.code_range.start,
        .size = range.end - range.start,
    };
    STZ_TRY(add_positions(symbolizer, &info, written_code.function, &interval.position));
    return queue_interval(symbolizer, pending, interval);
}

/*
 * Writes the module's symbolization status if its level changed. A program built without -g often
 * has some DWARF from a static library, so the level is lowered if most sampled addresses have
 * none.
 */
static struct stz_error *update_status(struct stz_module_symbolizer *symbolizer)
{
    struct stz_naming status = symbolizer->module->symbols.status;
    if (symbolizer->incomplete_reason)
        status = (struct stz_naming){.level = STZ_NAMED_SYMBOLS,
                                     .reason = symbolizer->incomplete_reason};
    if (status.level == STZ_NAMED_LINES && symbolizer->line_balance < 0)
        status = (struct stz_naming){
            .module = 0,
            .level = STZ_NAMED_SYMBOLS,
            .reason = "most sampled addresses have no debug information",
        };
    if (symbolizer->written_status.module && symbolizer->written_status.level == status.level)
        return NULL;
    status.module = symbolizer->module_id;
    symbolizer->written_status = status;
    if (stz_module_files_is_unverified(&symbolizer->module->files)) {
        status.reason =
            stz_pool_format_string(&symbolizer->pool, STZ_UNVERIFIED_PREFIX "%s%s",
                                   status.reason ? "; " : "", status.reason ? status.reason : "");
        STZ_TRY(stz_check_allocation(status.reason));
    }
    return stz_writer_add_naming(symbolizer->writer, &status);
}

struct stz_error *stz_module_symbolizer_write_symbols(struct stz_module_symbolizer *symbolizer,
                                                      const stz_u64_vector *offsets)
{
    struct stz_interval pending = {0};
    STZ_EACH (offset, offsets)
        STZ_TRY(symbolize_offset(symbolizer, *offset, &pending));
    /* An interval that cannot be merged flushes the pending one. */
    STZ_TRY(queue_interval(symbolizer, &pending, (struct stz_interval){.position = STZ_NO_INDEX}));
    return update_status(symbolizer);
}

struct stz_error *
stz_module_symbolizer_write_frameless_ranges(struct stz_module_symbolizer *symbolizer,
                                             const stz_u64_vector *offsets)
{
    STZ_SCOPED(stz_pool) scratch = {0};
    uint64_t covered_end = 0;
    STZ_EACH (offset, offsets) {
        if (*offset < covered_end)
            continue;
        struct stz_frame_rule rule;
        STZ_TRY(stz_cfi_find_rule(&scratch, &symbolizer->module->unwind_info, *offset, &rule));
        struct stz_frameless range = {
            .module = symbolizer->module_id, .offset = *offset, .size = rule.range_size};
        covered_end = *offset + rule.range_size;
        if (stz_cfi_is_frameless_rule(&rule, &range.return_address))
            STZ_TRY(stz_writer_add_frameless(symbolizer->writer, &range));
    }
    return NULL;
}
