/*
 * Owns the modules, and symbolizes addresses in batches: it groups the new addresses by module,
 * loads the modules' symbols in parallel, and then writes the rows on the calling thread, so that
 * IDs and output bytes do not depend on scheduling.
 *
 * Prefetch requests must be canceled before any module's symbols are accessed.
 */
#include "native/symbolizer.h"

#include "native/elf/dart_executable.h"
#include "native/module_symbolizer.h"
#include "native/symbol_prefetcher.h"
#include "util/parallel_for.h"
#include "util/sort.h"

enum { MAX_THREADS = 8 };

struct module_entry {
    struct stz_native_module module;
    struct stz_module_symbolizer module_symbolizer;
    struct stz_map requested_offsets; /* every file offset requested so far, in insertion order */
    size_t symbolized_count;          /* the offsets from this index on form the next batch */
    struct stz_pool batch_pool;       /* separate, because batches are built in parallel */
    struct module_entry *previous;    /* a replaced entry, which an unwinder may still refer to */
    stz_u64_vector batch;             /* the offsets of the current batch, ascending */
};

struct stz_symbolizer {
    struct stz_pool pool;
    struct stz_writer *writer;
    struct stz_debug_file_locator locator;
    struct stz_symbol_prefetcher prefetcher;
    bool writes_frameless_ranges;

    /* Cache for stz_symbolizer_add_mapped_file. build_key defines the keys. */
    struct stz_map module_keys;
    stz_u32_vector module_ids; /* by index in `module_keys` */
    stz_byte_vector key_buffer;
    struct stz_map rows; /* the prefixes of those keys that identify a struct stz_module */
    stz_u32_vector variant_counts; /* by index in `rows`: the files that were added with each */

    STZ_VECTOR(struct module_entry *) entries; /* by module ID; NULL if added by other code */
    STZ_VECTOR(struct module_entry *) pending_entries; /* those with new offsets in this batch */
};

struct stz_error *stz_symbolizer_create(struct stz_writer *writer,
                                        const struct stz_import_options *options,
                                        struct stz_symbolizer **symbolizer)
{
    STZ_AUTO(stz_symbolizer) *new_symbolizer =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_symbolizer);
    STZ_TRY(stz_check_allocation(new_symbolizer));
    new_symbolizer->writer = writer;
    stz_symbol_prefetcher_init(&new_symbolizer->prefetcher);
    STZ_TRY(stz_debug_file_locator_init(&new_symbolizer->locator,
                                        options ? options : &(struct stz_import_options){0}));
    *symbolizer = STZ_MOVE(new_symbolizer);
    return NULL;
}

void stz_symbolizer_destroy(struct stz_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    stz_symbol_prefetcher_deinit(&symbolizer->prefetcher);
    STZ_EACH (latest_entry, &symbolizer->entries) {
        for (struct module_entry *entry = *latest_entry; entry; entry = entry->previous) {
            stz_pool_deinit(&entry->batch_pool);
            stz_module_symbolizer_deinit(&entry->module_symbolizer);
            stz_native_module_deinit(&entry->module);
        }
    }
    stz_debug_file_locator_deinit(&symbolizer->locator);
    stz_pool_deinit(&symbolizer->pool);
}

void stz_symbolizer_enable_frameless_ranges(struct stz_symbolizer *symbolizer)
{
    symbolizer->writes_frameless_ranges = true;
}

/* ---- Modules ---- */

static struct module_entry *find_entry(const struct stz_symbolizer *symbolizer, stz_id id)
{
    return id < symbolizer->entries.count ? symbolizer->entries.items[id] : NULL;
}

/* Creates the entry for `id`, which takes ownership of `*files`. */
static struct stz_error *create_entry(struct stz_symbolizer *symbolizer,
                                      struct stz_module_files *files, stz_id id)
{
    struct module_entry *entry;
    STZ_TRY(STZ_EXTEND(&symbolizer->pool, &symbolizer->entries, (size_t)id + 1));
    STZ_TRY(STZ_NEW(&symbolizer->pool, entry, 1));
    stz_native_module_init(&entry->module, files, &symbolizer->locator);
    stz_module_symbolizer_init(&entry->module_symbolizer, &entry->module, symbolizer->writer, id);
    entry->previous = symbolizer->entries.items[id];
    symbolizer->entries.items[id] = entry;
    return NULL;
}

/* Adds the module of `query` to the writer, and creates an entry unless the resulting `*id` has
 * one. */
static struct stz_error *add_entry(struct stz_symbolizer *symbolizer,
                                   const struct stz_file_query *query, stz_id *id)
{
    STZ_SCOPED(stz_module_files) files = {0};
    STZ_TRY(stz_module_files_init(&files, query, &symbolizer->locator));
    STZ_TRY(stz_writer_add_module(symbolizer->writer, &files.query.module, id));
    return find_entry(symbolizer, *id) ? NULL : create_entry(symbolizer, &files, *id);
}

struct stz_error *stz_symbolizer_reject_local_file(struct stz_symbolizer *symbolizer, stz_id module,
                                                   const char *reason)
{
    const struct module_entry *entry = find_entry(symbolizer, module);
    /* A second entry could write rows that overlap those of the first. */
    if (entry->symbolized_count)
        return NULL;
    struct stz_file_query query = entry->module.files.query;
    query.known_change = reason;
    STZ_SCOPED(stz_module_files) files = {0};
    STZ_TRY(stz_module_files_init(&files, &query, &symbolizer->locator));
    return create_entry(symbolizer, &files, module);
}

/*
 * Serializes `query` into the key buffer. The first `*row_size` bytes identify its module, and the
 * rest its origin and, without a build ID, its file.
 */
static struct stz_error *build_key(struct stz_symbolizer *symbolizer,
                                   const struct stz_file_query *query, size_t *row_size)
{
    struct stz_pool *pool = &symbolizer->pool;
    const struct stz_module *module = &query->module;
    stz_byte_vector *key = &symbolizer->key_buffer;
    key->count = 0;
    STZ_TRY(STZ_APPEND(pool, key, module->path, strlen(module->path) + 1));
    STZ_TRY(STZ_APPEND(pool, key, module->build_id, strlen(module->build_id) + 1));
    STZ_TRY(STZ_APPEND(pool, key, (const uint8_t *)&module->variant, sizeof module->variant));
    *row_size = key->count;
    STZ_TRY(STZ_PUSH(pool, key, (uint8_t)query->origin));
    return *module->build_id
               ? NULL
               : STZ_APPEND(pool, key, (const uint8_t *)&query->identity, sizeof query->identity);
}

/* Stores in `*id` the module of `query`, whose strings may be NULL, and adds it if it is new. */
static struct stz_error *intern_module(struct stz_symbolizer *symbolizer,
                                       struct stz_file_query query, stz_id *id)
{
    struct stz_pool *pool = &symbolizer->pool;
    query.module.path = query.module.path ? query.module.path : "";
    query.module.build_id = query.module.build_id ? query.module.build_id : "";
    const stz_byte_vector *key = &symbolizer->key_buffer;
    size_t row_size;
    STZ_TRY(build_key(symbolizer, &query, &row_size));
    uint32_t key_index = stz_map_find_bytes(&symbolizer->module_keys, key->items, key->count);
    if (key_index != STZ_NO_INDEX) {
        *id = symbolizer->module_ids.items[key_index];
        return NULL;
    }
    if (!*query.module.build_id) {
        uint32_t row_index;
        STZ_TRY(stz_map_intern_bytes(pool, &symbolizer->rows, key->items, row_size, &row_index));
        STZ_TRY(STZ_EXTEND(pool, &symbolizer->variant_counts, symbolizer->rows.count));
        query.module.variant += symbolizer->variant_counts.items[row_index]++;
    }
    STZ_TRY(add_entry(symbolizer, &query, id));
    STZ_TRY(STZ_PUSH(pool, &symbolizer->module_ids, *id));
    return stz_map_intern_bytes(pool, &symbolizer->module_keys, key->items, key->count, &key_index);
}

struct stz_error *stz_symbolizer_add_mapped_file(struct stz_symbolizer *symbolizer,
                                                 const struct stz_module *module,
                                                 enum stz_module_origin origin,
                                                 const struct stz_file_identity *identity,
                                                 stz_id *id)
{
    return intern_module(symbolizer, (struct stz_file_query){*module, origin, *identity}, id);
}

struct stz_error *stz_symbolizer_add_live_file(struct stz_symbolizer *symbolizer,
                                               const struct stz_module *module,
                                               const struct stz_file_identity *identity,
                                               const char *substitute_path, stz_id *id)
{
    struct stz_file_query query = {*module, STZ_MODULE_LIVE, *identity,
                                   .substitute_path = *substitute_path ? substitute_path : NULL};
    return intern_module(symbolizer, query, id);
}

struct stz_error *stz_symbolizer_resolve_embedded_module(struct stz_symbolizer *symbolizer,
                                                         struct stz_module_address *address)
{
    const struct module_entry *entry = find_entry(symbolizer, address->module);
    if (!entry || address->offset < STZ_DART_MIN_SNAPSHOT_OFFSET)
        return NULL;
    const struct stz_module_files *files = &entry->module.files;
    STZ_SCOPED(stz_pool) scratch = {0};
    uint64_t snapshot_offset;
    STZ_TRY(stz_debug_file_locator_find_dart_snapshot(&symbolizer->locator,
                                                      files->query.module.path, &snapshot_offset));
    if (!snapshot_offset || address->offset < snapshot_offset)
        return NULL;
    struct stz_module module = {
        stz_pool_format_string(&scratch, "%s" STZ_DART_SNAPSHOT_SUFFIX, files->query.module.path)};
    STZ_TRY(stz_check_allocation(module.path));
    address->offset -= snapshot_offset;
    return stz_symbolizer_add_mapped_file(symbolizer, &module, files->query.origin,
                                          &files->query.identity, &address->module);
}

struct stz_error *stz_symbolizer_add_module(struct stz_symbolizer *symbolizer,
                                            const struct stz_module *module,
                                            enum stz_module_origin origin, stz_id *id)
{
    return stz_symbolizer_add_mapped_file(symbolizer, module, origin,
                                          &(struct stz_file_identity){0}, id);
}

/* Stores in `*module` the module `id` with its files open, or NULL if `id` has no entry. */
static struct stz_error *get_located_module(struct stz_symbolizer *symbolizer, stz_id id,
                                            struct stz_native_module **module)
{
    struct module_entry *entry = find_entry(symbolizer, id);
    *module = entry ? &entry->module : NULL;
    return entry ? stz_native_module_locate_files(*module, &symbolizer->locator) : NULL;
}

/* Takes `symbols` back from the prefetch thread, and loads them if that has not done so. */
static struct stz_error *acquire_symbols(struct stz_symbolizer *symbolizer,
                                         struct stz_module_symbols *symbols)
{
    STZ_TRY(stz_symbol_prefetcher_cancel_requests(&symbolizer->prefetcher));
    return stz_module_symbols_load_tables(symbols);
}

struct stz_error *stz_symbolizer_get_unwind_info(struct stz_symbolizer *symbolizer, stz_id module,
                                                 const struct stz_module_unwind_info **unwind_info)
{
    struct stz_native_module *native_module;
    STZ_TRY(get_located_module(symbolizer, module, &native_module));
    *unwind_info = native_module ? &native_module->unwind_info : NULL;
    if (!native_module || !native_module->unwind_info.symbols)
        return NULL;
    return acquire_symbols(symbolizer, &native_module->symbols);
}

struct stz_error *stz_symbolizer_prefetch_symbols(struct stz_symbolizer *symbolizer,
                                                  struct stz_module_address address)
{
    struct stz_native_module *module;
    STZ_TRY(get_located_module(symbolizer, address.module, &module));
    if (!module)
        return NULL;
    return stz_symbol_prefetcher_enqueue_request(&symbolizer->prefetcher, &module->symbols,
                                                 address.offset);
}

struct stz_error *stz_symbolizer_get_symbolization_level(struct stz_symbolizer *symbolizer,
                                                         stz_id module, uint32_t *level)
{
    struct stz_native_module *native_module;
    STZ_TRY(get_located_module(symbolizer, module, &native_module));
    if (native_module)
        STZ_TRY(acquire_symbols(symbolizer, &native_module->symbols));
    *level = native_module ? native_module->symbols.status.level : STZ_NAMED_NOTHING;
    return NULL;
}

struct stz_error *stz_symbolizer_find_symbol_offset(struct stz_symbolizer *symbolizer,
                                                    stz_id module, const char *name,
                                                    uint64_t *offset)
{
    struct stz_native_module *native_module;
    uint64_t address;
    *offset = UINT64_MAX;
    STZ_TRY(stz_symbol_prefetcher_cancel_requests(&symbolizer->prefetcher));
    STZ_TRY(get_located_module(symbolizer, module, &native_module));
    if (!native_module ||
        !stz_module_files_find_symbol_address(&native_module->files, name, &address))
        return NULL;
    *offset = stz_module_files_find_offset(&native_module->files, address);
    return NULL;
}

struct stz_error *stz_symbolizer_find_image_offset(struct stz_symbolizer *symbolizer, stz_id module,
                                                   uint64_t relative_address, uint64_t *offset)
{
    struct stz_native_module *native_module;
    *offset = UINT64_MAX;
    STZ_TRY(get_located_module(symbolizer, module, &native_module));
    if (!native_module)
        return NULL;
    uint64_t address = native_module->files.image_address + relative_address;
    *offset = stz_module_files_find_offset(&native_module->files, address);
    return NULL;
}

struct stz_error *stz_symbolizer_find_symbol_name(struct stz_symbolizer *symbolizer,
                                                  struct stz_module_address address,
                                                  const char **name)
{
    struct stz_native_module *module;
    *name = "";
    STZ_TRY(get_located_module(symbolizer, address.module, &module));
    const struct stz_code_segment *segment =
        module ? stz_module_files_find_segment(&module->files, address.offset) : NULL;
    if (!segment)
        return NULL;
    STZ_TRY(acquire_symbols(symbolizer, &module->symbols));
    const struct stz_native_symbol *symbol = stz_symtab_find_symbol(
        &module->symbols.symtab, stz_code_segment_get_address(segment, address.offset),
        &(struct stz_address_interval){0});
    *name = symbol ? symbol->name : "";
    return NULL;
}

/* ---- Batches ---- */

/* Records `address`. If it is its module's first new offset, adds the module to the batch. */
static struct stz_error *enqueue_address(struct stz_symbolizer *symbolizer,
                                         const struct stz_module_address *address)
{
    struct module_entry *entry = find_entry(symbolizer, address->module);
    if (!entry)
        return NULL;
    uint32_t index;
    bool was_pending = entry->requested_offsets.count != entry->symbolized_count;
    STZ_TRY(STZ_INTERN(&symbolizer->pool, &entry->requested_offsets, &address->offset, &index));
    if (was_pending || entry->requested_offsets.count == entry->symbolized_count)
        return NULL;
    STZ_TRY(stz_native_module_locate_files(&entry->module, &symbolizer->locator));
    return STZ_PUSH(&symbolizer->pool, &symbolizer->pending_entries, entry);
}

/* A parallel task: sorts the new offsets of pending entry `index`, and preloads them. */
static struct stz_error *preload_batch(void *context, size_t index)
{
    const struct stz_symbolizer *symbolizer = context;
    struct module_entry *entry = symbolizer->pending_entries.items[index];
    STZ_SCOPED(stz_pool) scratch = {0};
    stz_sort_entry_vector sorted_offsets = {0};
    const uint64_t *offsets = STZ_KEYS(&entry->requested_offsets, uint64_t);
    for (; entry->symbolized_count < entry->requested_offsets.count; entry->symbolized_count++)
        STZ_TRY(STZ_PUSH(&scratch, &sorted_offsets, {offsets[entry->symbolized_count]}));
    STZ_TRY(stz_radix_sort_entries(&scratch, &sorted_offsets));
    STZ_TRY(STZ_RESIZE(&entry->batch_pool, &entry->batch, sorted_offsets.count));
    for (size_t i = 0; i < sorted_offsets.count; i++)
        entry->batch.items[i] = sorted_offsets.items[i].key;
    return stz_module_symbols_preload_offsets(&entry->module.symbols, entry->batch.items,
                                              entry->batch.count);
}

struct stz_error *stz_symbolizer_symbolize_addresses(struct stz_symbolizer *symbolizer,
                                                     const struct stz_module_address *addresses,
                                                     size_t count)
{
    symbolizer->pending_entries.count = 0;
    for (size_t i = 0; i < count; i++)
        STZ_TRY(enqueue_address(symbolizer, &addresses[i]));
    STZ_TRY(stz_symbol_prefetcher_cancel_requests(&symbolizer->prefetcher));
    STZ_TRY(stz_parallel_run_tasks(symbolizer->pending_entries.count, MAX_THREADS, preload_batch,
                                   symbolizer));
    STZ_EACH (pending_entry, &symbolizer->pending_entries) {
        struct module_entry *entry = *pending_entry;
        STZ_TRY(stz_module_symbolizer_write_symbols(&entry->module_symbolizer, &entry->batch));
        if (symbolizer->writes_frameless_ranges)
            STZ_TRY(stz_module_symbolizer_write_frameless_ranges(&entry->module_symbolizer,
                                                                 &entry->batch));
    }
    return NULL;
}
