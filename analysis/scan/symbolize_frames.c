/* Interns the frames of a block as locations, and projects those to symbol sequences. */
#include "analysis/scan/symbolize_frames.h"

enum { PREFETCH_DISTANCE = 8 }; /* in frames */

/*
 * Stored frames are sorted by address, so consecutive frames often have the same code and position.
 * Unless `distinct_addresses` is set, they share the location of the first, which saves a lookup.
 */
static struct stz_error *intern_locations(const struct stz_block_tree *tree,
                                          bool distinct_addresses,
                                          struct stz_location_table *locations,
                                          uint32_t *location_ids)
{
    const struct stz_resolved_frame *frames = tree->frames.items, *extent_start = frames;
    size_t frame_count = tree->frames.count;
    uint32_t location_id = 0;
    uint64_t extent_size = 0;
    for (size_t i = 0; i < frame_count; i++) {
        if (i + 2 * PREFETCH_DISTANCE < frame_count) {
            STZ_PREFETCH_SLOT(&locations->frame_keys, &frames[i + 2 * PREFETCH_DISTANCE].key);
            STZ_PREFETCH_KEY(&locations->frame_keys, &frames[i + PREFETCH_DISTANCE].key);
        }
        if (frames[i].load != extent_start->load ||
            frames[i].address - extent_start->address >= extent_size) {
            extent_start = &frames[i];
            STZ_TRY(stz_location_table_intern_frame(locations, extent_start, &location_id));
            extent_size = distinct_addresses ? 0 : locations->extent_sizes.items[location_id];
        }
        location_ids[i] = location_id;
    }
    return NULL;
}

struct stz_error *stz_block_symbolize_frames(const struct stz_scan_input *input,
                                             const struct stz_block_tree *tree,
                                             struct stz_location_table *locations,
                                             struct stz_frame_projection *projection,
                                             struct stz_pool *pool,
                                             struct stz_block_symbols *symbols)
{
    size_t frame_count = tree->frames.count;
    STZ_TRY(STZ_RESIZE(pool, &symbols->location_ids, frame_count));
    STZ_TRY(intern_locations(tree, input->options.distinct_addresses, locations,
                             symbols->location_ids.items));
    STZ_TRY(STZ_RESIZE(pool, &symbols->sequence_ids, frame_count));
    STZ_TRY(STZ_RESIZE(pool, &symbols->sequences, frame_count));
    for (size_t i = 0; i < frame_count; i++) {
        uint32_t *sequence_id = &symbols->sequence_ids.items[i];
        STZ_TRY(stz_frame_projection_project_location(projection, locations,
                                                      symbols->location_ids.items[i], sequence_id));
        symbols->sequences.items[i] = projection->sequences.items[*sequence_id];
    }
    stz_u32_vector *entries = &symbols->entries;
    STZ_TRY(STZ_RESERVE(pool, entries, projection->entries.count + STZ_ENTRY_READ_WIDTH));
    for (; entries->count < projection->entries.count; entries->count++)
        entries->items[entries->count] = projection->entries.items[entries->count];
    symbols->symbol_count = locations->symbol_table.symbols.count;
    return NULL;
}
