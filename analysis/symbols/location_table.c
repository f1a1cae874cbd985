/* Finds the code and inline stack of each location, and applies the query's matchers to them. */
#include "analysis/symbols/location_table.h"

#include "analysis/symbols/context_symbols.h"

#include <assert.h>

void stz_location_table_init(struct stz_location_table *table, struct stz_pool *pool,
                             const struct stz_reader *reader,
                             const struct stz_address_map *address_map,
                             const struct stz_query *query)
{
    *table = (struct stz_location_table){.query = query};
    stz_symbol_table_init(&table->symbol_table, pool, reader, address_map);
}

static struct stz_error *index_inline_ranges(struct stz_location_table *table)
{
    const struct stz_catalog *catalog = table->symbol_table.catalog;
    struct stz_pool *pool = table->symbol_table.pool;
    STZ_SCOPED(stz_pool) temporary_pool = {.allocator = pool->allocator};
    stz_indexed_range_vector ranges = {0};
    STZ_TRY(STZ_RESERVE(&temporary_pool, &ranges, catalog->intervals.count));
    for (stz_id id = 1; id <= catalog->intervals.count; id++) {
        const struct stz_interval *row = &catalog->intervals.rows[id];
        if (row->code)
            ranges.items[ranges.count++] = (struct stz_indexed_range){
                .space = row->code, .id = id, .start = row->offset, .size = row->size};
    }
    STZ_TRY(stz_range_index_init(&table->inline_ranges, pool, &ranges));
    table->has_inline_ranges = true;
    return NULL;
}

struct stz_error *stz_location_table_build_indexes(struct stz_location_table *table,
                                                   bool needs_addresses)
{
    if (!table->has_symbol_indexes)
        STZ_TRY(stz_symbol_table_build_indexes(&table->symbol_table));
    table->has_symbol_indexes = true;
    return needs_addresses && !table->has_inline_ranges ? index_inline_ranges(table) : NULL;
}

struct stz_error *stz_location_table_intern_frame(struct stz_location_table *table,
                                                  const struct stz_resolved_frame *frame,
                                                  uint32_t *location_id)
{
    assert(table->has_symbol_indexes);
    assert(table->has_inline_ranges || !stz_frame_key_has_address(frame->key));
    const struct stz_catalog *catalog = table->symbol_table.catalog;
    struct stz_pool *pool = table->symbol_table.pool;
    /* Reserve first, so that a failure cannot leave a key without its record. */
    STZ_TRY(STZ_RESERVE(pool, &table->records, table->records.count + 1));
    STZ_TRY(STZ_RESERVE(pool, &table->extent_sizes, table->records.count + 1));
    STZ_TRY(STZ_INTERN(pool, &table->frame_keys, &frame->key, location_id));
    if (*location_id < table->records.count)
        return NULL;

    struct stz_location_record *record = &table->records.items[table->records.count++];
    struct stz_validity_range validity = STZ_UNLIMITED_VALIDITY;
    record->frame = *frame;
    record->code = stz_address_map_find_code(table->symbol_table.address_map, frame->key,
                                             &record->offset, &validity);
    stz_id interval_id = stz_range_index_find_range(&table->inline_ranges, record->code,
                                                    record->offset, 0, &validity);
    record->position = catalog->intervals.rows[interval_id].position;
    const struct stz_code *code = &catalog->codes.rows[record->code];
    bool is_named = *code->name || code->function;
    table->extent_sizes.items[table->extent_sizes.count++] =
        is_named ? (uint32_t)STZ_MIN(validity.size, UINT32_MAX) : 0;
    return NULL;
}

/* Calls each of the query's matchers at most once for `function`. */
static struct stz_error *evaluate_matchers(struct stz_location_table *table,
                                           const struct stz_symbol *function, uint8_t *match_flags)
{
    const struct stz_query *query = table->query;
    STZ_TRY(STZ_EXTEND(table->symbol_table.pool, &table->match_flags_by_symbol,
                       (size_t)function->index + 1));
    uint8_t *cached_flags = &table->match_flags_by_symbol.items[function->index];
    if (!*cached_flags)
        *cached_flags =
            STZ_MATCHES_EVALUATED |
            (stz_matcher_matches_symbol(query->focus, function) ? STZ_MATCHES_FOCUS : 0) |
            (stz_matcher_matches_symbol(query->ignore, function) ? STZ_MATCHES_IGNORE : 0) |
            (stz_matcher_matches_symbol(query->hide, function) ? STZ_MATCHES_HIDE : 0);
    *match_flags = *cached_flags;
    return NULL;
}

static struct stz_error *push_inline_frame(struct stz_location_table *table,
                                           const struct stz_symbol *function, stz_id position_id)
{
    const struct stz_catalog *catalog = table->symbol_table.catalog;
    const struct stz_position *position = &catalog->positions.rows[position_id];
    const char *file = *position->file ? position->file : function->file;
    struct stz_inline_frame frame = {.line = {function, file, position->line, position->column},
                                     .position = position_id};
    STZ_TRY(evaluate_matchers(table, function, &frame.match_flags));
    bool is_invisible = catalog->functions.rows[function->function].flags & STZ_FUNCTION_INVISIBLE;
    frame.is_visible = !(frame.match_flags & STZ_MATCHES_HIDE) &&
                       (!is_invisible || table->query->show_invisible) &&
                       !(position->caller && table->query->no_inline);
    return STZ_PUSH(table->symbol_table.pool, &table->inline_stack, frame);
}

struct stz_error *stz_location_table_expand_location(struct stz_location_table *table,
                                                     uint32_t location_id)
{
    struct stz_symbol_table *symbols = &table->symbol_table;
    const struct stz_location_record *record = &table->records.items[location_id];
    const struct stz_symbol *function;
    table->inline_stack.count = 0;
    if (!stz_frame_key_has_address(record->frame.key)) {
        STZ_TRY(stz_symbol_table_intern_synthetic_frame(symbols, record->frame.key, &function));
        return push_inline_frame(table, function, 0);
    }

    /* Positions link from the innermost to the outermost, so reverse them afterwards. */
    stz_id position_id = record->position;
    do {
        const struct stz_position *position = &symbols->catalog->positions.rows[position_id];
        STZ_TRY(stz_symbol_table_intern_function(symbols, position->function, record, &function));
        STZ_TRY(push_inline_frame(table, function, position_id));
        position_id = position->caller;
    } while (position_id);
    for (size_t low = 0, high = table->inline_stack.count - 1; low < high; low++, high--)
        STZ_SWAP(table->inline_stack.items[low], table->inline_stack.items[high]);
    return NULL;
}

struct stz_error *stz_location_table_describe_location(struct stz_location_table *table,
                                                       uint32_t location_id, struct stz_pool *pool,
                                                       struct stz_location *location)
{
    const struct stz_location_record *record = &table->records.items[location_id];
    const struct stz_resolved_frame *frame = &record->frame;
    struct stz_line *lines;
    STZ_TRY(stz_location_table_expand_location(table, location_id));
    STZ_TRY(STZ_NEW(pool, lines, table->inline_stack.count));
    *location = (struct stz_location){
        .load = frame->load, .code = table->inline_stack.items[0].line.function, .lines = lines};
    STZ_EACH (inline_frame, &table->inline_stack)
        if (inline_frame->is_visible || frame->key.kind == STZ_FRAME_KEY_BUILTIN)
            lines[location->line_count++] = inline_frame->line;
    if (!stz_frame_key_has_address(frame->key))
        return NULL;
    const struct stz_catalog *catalog = table->symbol_table.catalog;
    if (!stz_is_made_up(&catalog->processes.rows[frame->process], frame->address))
        location->address = frame->address;
    return stz_symbol_table_intern_code(&table->symbol_table, record, &location->code);
}
