/*
 * Selects the modules for which better symbols are now available, rebuilds the address spaces from
 * the capture's mapping events, and symbolizes every distinct sampled address in those modules.
 */
#include "convert/deferred_symbolization.h"

#include "native/address_space.h"
#include "native/kallsyms.h"
#include "native/module.h"
#include "util/sort.h"

/* The address spaces use the reader's process IDs and the writer's module IDs. */
struct symbolization {
    struct stz_pool pool;
    const struct stz_catalog *catalog;
    struct stz_symbolizer *symbolizer;
    struct stz_address_space *space;
    stz_id *module_ids; /* the writer's ID by the reader's; 0 for a module that is not selected */
    bool has_selected_module;
    struct stz_map frames; /* the distinct struct stz_frame values of all samples */
};

static void symbolization_deinit(struct symbolization *symbolization)
{
    stz_address_space_destroy(symbolization->space);
    stz_symbolizer_destroy(symbolization->symbolizer);
    stz_pool_deinit(&symbolization->pool);
}

/*
 * Stores in `*is_consistent` whether the file of the writer's module `id` defines most of the first
 * few codes that the capture has for `catalog_id`, at the same offsets. Without a build ID, that is
 * the only evidence of another build. PLT entries have no symbol, and are skipped.
 */
static struct stz_error *compare_existing_codes(struct symbolization *symbolization,
                                                stz_id catalog_id, stz_id id, bool *is_consistent)
{
    enum { MAX_COMPARED_CODES = 32 };
    const struct stz_catalog *catalog = symbolization->catalog;
    size_t compared_count = 0, match_count = 0;
    for (size_t i = 1; i <= catalog->codes.count && compared_count < MAX_COMPARED_CODES; i++) {
        const struct stz_code *code = &catalog->codes.rows[i];
        if (code->module != catalog_id)
            continue;
        const struct stz_function *function = &catalog->functions.rows[code->function];
        const char *name = *code->raw_name       ? code->raw_name
                           : *function->raw_name ? function->raw_name
                                                 : function->name;
        if (strchr(name, '@'))
            continue;
        uint64_t offset;
        STZ_TRY(stz_symbolizer_find_symbol_offset(symbolization->symbolizer, id, name, &offset));
        compared_count++;
        match_count += offset - code->offset <= 1; /* a Thumb symbol has bit 0 set */
    }
    *is_consistent = !compared_count || 2 * match_count > compared_count;
    return NULL;
}

static struct stz_error *select_module_if_improved(struct symbolization *symbolization,
                                                   stz_id catalog_id, uint32_t recorded_level)
{
    const struct stz_module *module = &symbolization->catalog->modules.rows[catalog_id];
    bool is_kernel = stz_kernel_matches_path(module->path);
    stz_id id;
    uint32_t available_level;
    STZ_TRY(stz_symbolizer_add_module(symbolization->symbolizer, module,
                                      is_kernel ? STZ_MODULE_KERNEL : STZ_MODULE_SAVED, &id));
    STZ_TRY(
        stz_symbolizer_get_symbolization_level(symbolization->symbolizer, id, &available_level));
    /* At the same level, a full symbol table still adds to the exported symbols. */
    bool is_usable = available_level > STZ_NAMED_NOTHING && available_level >= recorded_level;
    if (is_usable && !*module->build_id)
        STZ_TRY(compare_existing_codes(symbolization, catalog_id, id, &is_usable));
    if (is_usable) {
        symbolization->module_ids[catalog_id] = id;
        symbolization->has_selected_module = true;
    }
    return NULL;
}

static struct stz_error *select_modules(struct symbolization *symbolization)
{
    const struct stz_catalog *catalog = symbolization->catalog;
    const struct stz_naming **statuses;
    STZ_TRY(STZ_NEW(&symbolization->pool, statuses, catalog->modules.count + 1));
    STZ_TRY(STZ_NEW(&symbolization->pool, symbolization->module_ids, catalog->modules.count + 1));
    for (size_t i = 1; i <= catalog->namings.count; i++)
        statuses[catalog->namings.rows[i].module] = &catalog->namings.rows[i];
    for (stz_id catalog_id = 1; catalog_id <= catalog->modules.count; catalog_id++)
        if (!statuses[catalog_id] || statuses[catalog_id]->level < STZ_NAMED_LINES)
            STZ_TRY(select_module_if_improved(
                symbolization, catalog_id, statuses[catalog_id] ? statuses[catalog_id]->level : 0));
    return NULL;
}

static struct stz_error *rebuild_address_spaces(struct symbolization *symbolization)
{
    const struct stz_load *loads = symbolization->catalog->loads.rows;
    stz_sort_entry_vector loads_by_time = {0};
    for (size_t i = 1; i <= symbolization->catalog->loads.count; i++)
        if (loads[i].process &&
            (loads[i].kind == STZ_LOAD_MODULE || loads[i].kind == STZ_UNLOAD_MODULE))
            STZ_TRY(STZ_PUSH(&symbolization->pool, &loads_by_time, {(uint64_t)loads[i].time, i}));
    STZ_TRY(stz_radix_sort_entries(&symbolization->pool, &loads_by_time));
    STZ_EACH (entry, &loads_by_time) {
        const struct stz_load *load = &loads[entry->item];
        stz_id module = load->kind == STZ_LOAD_MODULE ? symbolization->module_ids[load->module] : 0;
        struct stz_mapping mapping = {load->address, load->size, load->offset, module};
        STZ_TRY(stz_address_space_add_mapping(symbolization->space, load->process, load->time,
                                              &mapping));
    }
    return NULL;
}

static struct stz_error *collect_frame(struct symbolization *symbolization,
                                       const struct stz_sample *sample, uint64_t pc, uint32_t kind)
{
    struct stz_frame frame = {pc, sample->context.process, kind};
    uint32_t index;
    return pc ? STZ_INTERN(&symbolization->pool, &symbolization->frames, &frame, &index) : NULL;
}

static struct stz_error *collect_sample_frames(void *context, const struct stz_sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++)
        STZ_TRY(collect_frame(context, sample, sample->pcs[i], sample->pc_kinds[i]));
    for (size_t i = 0; i < sample->stack_word_count; i++)
        STZ_TRY(collect_frame(context, sample, sample->stack_words[i], STZ_PC_RETURN));
    return collect_frame(context, sample, sample->link_register, STZ_PC_RETURN);
}

static int compare_frames(const void *left, const void *right)
{
    const struct stz_frame *a = left, *b = right;
    return a->process != b->process ? STZ_COMPARE(a->process, b->process)
                                    : STZ_COMPARE(a->pc, b->pc);
}

static struct stz_error *symbolize_frames(struct symbolization *symbolization,
                                          struct stz_profile *profile)
{
    STZ_TRY(stz_address_space_create(NULL, symbolization->symbolizer, &symbolization->space));
    STZ_TRY(rebuild_address_spaces(symbolization));
    STZ_TRY(stz_profile_visit(
        profile, (struct stz_visitor){collect_sample_frames, .context = symbolization}));
    STZ_VECTOR(struct stz_frame) frames = {0};
    STZ_TRY(STZ_APPEND(&symbolization->pool, &frames, symbolization->frames.keys.items,
                       symbolization->frames.count));
    STZ_QSORT(&frames, compare_frames);
    struct stz_namer callback = stz_address_space_get_symbolizer_callback(symbolization->space);
    return callback.name(callback.context, frames.items, frames.count, 0, STZ_MAX_TIME);
}

struct stz_error *stz_profile_copy_and_symbolize(struct stz_profile *profile,
                                                 const struct stz_import_options *options,
                                                 struct stz_writer *writer)
{
    STZ_SCOPED(symbolization) symbolization = {.catalog =
                                                   stz_reader_catalog(stz_profile_reader(profile))};
    STZ_TRY(stz_profile_copy(profile, writer));
    STZ_TRY(stz_symbolizer_create(writer, options, &symbolization.symbolizer));
    STZ_TRY(select_modules(&symbolization));
    return symbolization.has_selected_module ? symbolize_frames(&symbolization, profile) : NULL;
}
