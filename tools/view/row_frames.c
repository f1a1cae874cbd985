/* Rows and frames are compared by hashes of names, because a base capture has other IDs. */
#include "tools/view/row_frames.h"

static const struct stz_catalog *get_catalog(const struct stz_profile *profile)
{
    return stz_reader_catalog(stz_profile_reader(profile));
}

static uint64_t hash_catalog_function(const struct stz_catalog *catalog, stz_id id)
{
    const struct stz_function *function = &catalog->functions.rows[id];
    uint64_t hash = stz_hash_append_text((uint64_t)function->line << 32, function->name);
    hash = stz_hash_append_text(hash, function->file);
    return stz_hash_append_text(hash, basename(catalog->modules.rows[function->module].path));
}

uint64_t stz_symbol_hash_function(const struct stz_profile *profile,
                                  const struct stz_symbol *symbol)
{
    if (symbol->function)
        return hash_catalog_function(get_catalog(profile), symbol->function);
    /* All collected code has one function symbol. */
    return symbol->kind == STZ_SYMBOL_COLLECTED ? 0 : stz_hash_append_text(0, symbol->plain_name);
}

/* Returns a hash of the file, module or function of `entry`, as the dimension `by` requires. */
static uint64_t hash_owner(uint32_t by, const struct stz_adapter_entry *entry)
{
    const struct stz_symbol *symbol = entry->symbol;
    /* A synthetic frame has a row of its own in every dimension. */
    if (symbol->kind == STZ_SYMBOL_TAG || (by != STZ_BY_FILE && by != STZ_BY_MODULE))
        return stz_symbol_hash_function(entry->symbol_profile, symbol);
    const char *module_path = get_catalog(entry->symbol_profile)->modules.rows[symbol->module].path;
    return stz_hash_append_text(0, by == STZ_BY_FILE ? symbol->file : module_path);
}

/* Sets `frames->has_inlined_owner` for the codes of the request's profile. */
static struct stz_error *find_inlining_codes(struct stz_row_frames *frames,
                                             struct stz_request *request)
{
    const struct stz_catalog *catalog = get_catalog(request->profile);
    bool *is_owner;
    STZ_TRY(STZ_NEW(&request->pool, is_owner, catalog->functions.count + 1));
    STZ_TRY(STZ_NEW(&request->pool, frames->has_inlined_owner, catalog->codes.count + 1));
    for (stz_id id = 1; id <= catalog->functions.count; id++) {
        uint64_t hash = frames->by == STZ_BY_FILE
                            ? stz_hash_append_text(0, catalog->functions.rows[id].file)
                            : hash_catalog_function(catalog, id);
        is_owner[id] = STZ_FIND(&frames->owners, &hash) != STZ_NO_INDEX;
    }
    const struct stz_position *positions = catalog->positions.rows;
    for (size_t i = 1; i <= catalog->intervals.count; i++) {
        const struct stz_interval *interval = &catalog->intervals.rows[i];
        for (stz_id id = interval->position; id; id = positions[id].caller)
            frames->has_inlined_owner[interval->code] |= is_owner[positions[id].function];
    }
    return NULL;
}

struct stz_error *stz_row_frames_init(struct stz_row_frames *frames, struct stz_request *request,
                                      struct stz_matcher matcher)
{
    *frames = (struct stz_row_frames){.by = stz_request_get_table_dimension(request)};
    const struct stz_table_adapter *table;
    STZ_TRY(stz_query_cache_ensure_table(request->cache, frames->by, &table));
    for (size_t i = 0; i < table->row_count; i++) {
        struct stz_adapter_entry row = stz_table_adapter_get_entry(table, i);
        if (!matcher.matches(matcher.context, row.symbol))
            continue;
        uint64_t hash = hash_owner(frames->by, &row);
        STZ_TRY(STZ_INTERN(&request->pool, &frames->owners, &hash, &(uint32_t){0}));
    }
    bool shows_inlined_rows =
        frames->by != STZ_BY_MODULE && !request->cache->selection.query.no_inline;
    return shows_inlined_rows && stz_request_get_graph_dimension(request) == STZ_BY_CODE
               ? find_inlining_codes(frames, request)
               : NULL;
}

bool stz_row_frames_contains(const struct stz_row_frames *frames, const struct stz_request *request,
                             const struct stz_adapter_entry *frame)
{
    if (!frames->owners.count)
        return false;
    uint64_t hash = hash_owner(frames->by, frame);
    return STZ_FIND(&frames->owners, &hash) != STZ_NO_INDEX ||
           (frames->has_inlined_owner && frame->symbol_profile == request->profile &&
            frame->symbol->code && frames->has_inlined_owner[frame->symbol->code]);
}
