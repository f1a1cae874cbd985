/* Computes the symbol sequence of a location in each dimension. */
#include "analysis/symbols/frame_projection.h"

#include "analysis/query/context_fields.h"

enum { MAX_SYMBOL_INDEX = UINT32_MAX >> STZ_ENTRY_INDEX_SHIFT };

/* The values of stz_frame_projection.match_state_by_symbol. */
enum match_state { NOT_EVALUATED, DOES_NOT_MATCH, MATCHES };

/* The stack dimensions. The context dimensions are in stz_context_field_table. */
static const enum stz_dimension_class stack_dimension_classes[] = {
    [STZ_BY_FUNCTION] = STZ_DIMENSION_PER_INLINE_FRAME,
    [STZ_BY_LINE] = STZ_DIMENSION_PER_INLINE_FRAME,
    [STZ_BY_POSITION] = STZ_DIMENSION_PER_INLINE_FRAME,
    [STZ_BY_FILE] = STZ_DIMENSION_PER_INLINE_FRAME,
    [STZ_BY_CODE] = STZ_DIMENSION_PER_LOCATION,
    [STZ_BY_ADDRESS] = STZ_DIMENSION_PER_LOCATION,
    [STZ_BY_MODULE] = STZ_DIMENSION_PER_LOCATION,
};

enum stz_dimension_class stz_dimension_get_class(uint32_t dimension)
{
    if (stz_context_field_find_by_dimension(dimension) != STZ_CONTEXT_FIELD_COUNT)
        return STZ_DIMENSION_PER_CONTEXT;
    return dimension < STZ_COUNT_OF(stack_dimension_classes) ? stack_dimension_classes[dimension]
                                                             : STZ_DIMENSION_INVALID;
}

struct stz_frame_projection stz_frame_projection_from_options(struct stz_allocator allocator,
                                                              struct stz_projection_options options)
{
    return (struct stz_frame_projection){
        .pool = {.allocator = allocator},
        .options = options,
        .dimension_class = stz_dimension_get_class(options.dimension),
    };
}

void stz_frame_projection_deinit(struct stz_frame_projection *projection)
{
    stz_pool_deinit(&projection->pool);
}

static struct stz_error *append_symbol(struct stz_frame_projection *projection,
                                       const struct stz_symbol *symbol, uint32_t entry_flags)
{
    struct stz_matcher matcher = projection->options.matcher;
    if (symbol->index > MAX_SYMBOL_INDEX)
        return stz_error_from_limit("the number of symbols", MAX_SYMBOL_INDEX);
    if (matcher.matches) {
        STZ_TRY(STZ_EXTEND(&projection->pool, &projection->match_state_by_symbol,
                           (size_t)symbol->index + 1));
        uint8_t *state = &projection->match_state_by_symbol.items[symbol->index];
        if (*state == NOT_EVALUATED)
            *state = stz_matcher_matches_symbol(matcher, symbol) ? MATCHES : DOES_NOT_MATCH;
        entry_flags |= *state == MATCHES ? STZ_ENTRY_IS_MATCH : 0;
    }
    return STZ_PUSH(&projection->pool, &projection->entries,
                    symbol->index << STZ_ENTRY_INDEX_SHIFT | entry_flags);
}

/* Does nothing unless the projection adds transitions. */
static struct stz_error *append_marker(struct stz_frame_projection *projection,
                                       enum stz_builtin_symbol marker)
{
    if (!projection->options.add_transitions)
        return NULL;
    return STZ_PUSH(&projection->pool, &projection->entries,
                    marker << STZ_ENTRY_INDEX_SHIFT | STZ_ENTRY_IS_MARKER);
}

static enum stz_builtin_symbol get_transition_marker(const struct stz_code *code)
{
    if (code->kind != STZ_CODE_MANAGED && code->kind != STZ_CODE_STUB)
        return STZ_BUILTIN_NO_CODE;
    bool is_optimized = code->kind == STZ_CODE_MANAGED && code->flags & STZ_CODE_OPTIMIZED;
    return is_optimized ? STZ_BUILTIN_OPTIMIZED : STZ_BUILTIN_UNOPTIMIZED;
}

static struct stz_error *append_inline_frame(struct stz_frame_projection *projection,
                                             struct stz_symbol_table *symbols,
                                             const struct stz_inline_frame *frame, bool is_inlined)
{
    enum stz_dimension dimension = projection->options.dimension;
    const struct stz_symbol *symbol = frame->line.function;
    if (dimension == STZ_BY_FILE)
        STZ_TRY(stz_symbol_table_intern_file(symbols, frame->line.file, &symbol));
    else if (dimension != STZ_BY_FUNCTION)
        STZ_TRY(stz_symbol_table_intern_line(symbols, symbol, frame->line.file, frame->position,
                                             dimension == STZ_BY_POSITION, &symbol));
    return append_symbol(projection, symbol,
                         STZ_ENTRY_HAS_ADDRESS | (is_inlined ? STZ_ENTRY_IS_INLINED : 0));
}

/* Appends the visible frames of `table->inline_stack`, for STZ_DIMENSION_PER_INLINE_FRAME. */
static struct stz_error *append_inline_stack(struct stz_frame_projection *projection,
                                             struct stz_location_table *table,
                                             uint16_t *sequence_flags)
{
    size_t frame_count = table->query->no_inline ? 1 : table->inline_stack.count;
    for (size_t i = 0; i < frame_count; i++) {
        const struct stz_inline_frame *frame = &table->inline_stack.items[i];
        if (i == 1)
            STZ_TRY(append_marker(projection, STZ_BUILTIN_INLINE_START));
        if (!frame->is_visible)
            continue;
        STZ_TRY(append_inline_frame(projection, &table->symbol_table, frame, i > 0));
        *sequence_flags |= STZ_SEQUENCE_HAS_VISIBLE_SYMBOL |
                           (i == frame_count - 1 ? STZ_SEQUENCE_HAS_INNERMOST_SYMBOL : 0);
    }
    return frame_count > 1 ? append_marker(projection, STZ_BUILTIN_INLINE_END) : NULL;
}

/*
 * Appends the one symbol of `location`, for STZ_DIMENSION_PER_LOCATION. Invisible functions do not
 * matter here, but the location is omitted if `hide` matches all of its functions.
 */
static struct stz_error *append_location_symbol(struct stz_frame_projection *projection,
                                                struct stz_location_table *table,
                                                const struct stz_location_record *location,
                                                uint16_t *sequence_flags)
{
    bool is_hidden = table->inline_stack.count > 0;
    STZ_EACH (frame, &table->inline_stack)
        is_hidden &= (frame->match_flags & STZ_MATCHES_HIDE) != 0;
    if (is_hidden)
        return NULL;
    const struct stz_symbol *symbol;
    if (projection->options.dimension == STZ_BY_CODE)
        STZ_TRY(stz_symbol_table_intern_code(&table->symbol_table, location, &symbol));
    else if (projection->options.dimension == STZ_BY_ADDRESS)
        STZ_TRY(stz_symbol_table_intern_address(&table->symbol_table, location, &symbol));
    else
        STZ_TRY(stz_symbol_table_intern_module(&table->symbol_table, location, &symbol));
    *sequence_flags |= STZ_SEQUENCE_HAS_VISIBLE_SYMBOL | STZ_SEQUENCE_HAS_INNERMOST_SYMBOL;
    return append_symbol(projection, symbol, STZ_ENTRY_HAS_ADDRESS);
}

/* Appends the entries of `location_id` to those of `projection`, and sets `*sequence_flags`. */
static struct stz_error *append_location_entries(struct stz_frame_projection *projection,
                                                 struct stz_location_table *table,
                                                 uint32_t location_id, uint16_t *sequence_flags)
{
    const struct stz_query *query = table->query;
    const struct stz_location_record *location = &table->records.items[location_id];
    struct stz_frame_key key = location->frame.key;
    bool is_per_location = projection->dimension_class == STZ_DIMENSION_PER_LOCATION;
    bool has_matchers = query->focus.matches || query->ignore.matches || query->hide.matches;
    if (key.kind == STZ_FRAME_KEY_ROOT)
        return NULL;
    table->inline_stack.count = 0;
    if (!is_per_location || has_matchers || !stz_frame_key_has_address(key))
        STZ_TRY(stz_location_table_expand_location(table, location_id));
    STZ_EACH (frame, &table->inline_stack)
        *sequence_flags |= (frame->match_flags & (STZ_MATCHES_FOCUS | STZ_MATCHES_IGNORE)) |
                           (frame->is_visible ? STZ_SEQUENCE_HAS_VISIBLE_FUNCTION : 0);

    if (!stz_frame_key_has_address(key)) {
        /* An exit tag is the only synthetic frame that `hide` can remove. */
        const struct stz_inline_frame *frame = &table->inline_stack.items[0];
        if (key.kind == STZ_FRAME_KEY_EXIT_TAG && !frame->is_visible)
            return NULL;
        *sequence_flags |= STZ_SEQUENCE_HAS_VISIBLE_SYMBOL | STZ_SEQUENCE_HAS_INNERMOST_SYMBOL;
        return append_symbol(projection, frame->line.function, 0);
    }
    if (projection->dimension_class == STZ_DIMENSION_PER_CONTEXT)
        return NULL;
    const struct stz_code *code = &table->symbol_table.catalog->codes.rows[location->code];
    STZ_TRY(append_marker(projection, get_transition_marker(code)));
    return is_per_location ? append_location_symbol(projection, table, location, sequence_flags)
                           : append_inline_stack(projection, table, sequence_flags);
}

static struct stz_error *add_sequence(struct stz_frame_projection *projection,
                                      struct stz_location_table *table, uint32_t location_id,
                                      uint32_t *sequence_id)
{
    stz_u32_vector *entries = &projection->entries;
    size_t first_entry = entries->count;
    if (first_entry > INT32_MAX)
        return stz_error_get_out_of_memory();
    struct stz_symbol_sequence sequence = {.first_entry = (uint32_t)first_entry};
    STZ_TRY(append_location_entries(projection, table, location_id, &sequence.flags));
    sequence.entry_count = (uint16_t)(entries->count - first_entry);
    for (size_t i = first_entry; i < entries->count; i++)
        if (entries->items[i] & STZ_ENTRY_IS_MATCH)
            sequence.flags |= STZ_SEQUENCE_HAS_MATCH |
                              (i + 1 == entries->count ? STZ_SEQUENCE_ENDS_WITH_MATCH : 0);
    *sequence_id = (uint32_t)projection->sequences.count;
    if (projection->options.deduplicate_sequences) {
        /* Append the flags temporarily, so that the entries and flags are one contiguous key. */
        STZ_TRY(STZ_PUSH(&projection->pool, entries, sequence.flags));
        STZ_TRY(stz_map_intern_bytes(
            &projection->pool, &projection->sequence_keys, &entries->items[first_entry],
            (sequence.entry_count + 1U) * sizeof *entries->items, sequence_id));
    }
    bool is_new = *sequence_id == projection->sequences.count;
    entries->count = first_entry + (is_new ? sequence.entry_count : 0);
    return is_new ? STZ_PUSH(&projection->pool, &projection->sequences, sequence) : NULL;
}

struct stz_error *stz_frame_projection_project_location(struct stz_frame_projection *projection,
                                                        struct stz_location_table *table,
                                                        uint32_t location_id, uint32_t *sequence_id)
{
    stz_u32_vector *cache = &projection->sequence_by_location;
    STZ_TRY(STZ_EXTEND(&projection->pool, cache, (size_t)location_id + 1));
    if (!cache->items[location_id]) {
        STZ_TRY(add_sequence(projection, table, location_id, sequence_id));
        cache->items[location_id] = *sequence_id + 1;
    }
    *sequence_id = cache->items[location_id] - 1;
    return NULL;
}
