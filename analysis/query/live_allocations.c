/* Builds the live set in one sequential read, by matching allocations with frees. */
#include "analysis/query/live_allocations.h"

#include "reader/chunk_loader.h"

enum { SERIALS_PER_GROUP = 64 };

struct group_key {
    uint64_t process;
    uint64_t group_number; /* serial / SERIALS_PER_GROUP */
};

struct live_set_builder {
    struct stz_pool *pool;
    int64_t end_time; /* later records are ignored */
    struct stz_live_set *set;
    uint32_t last_group_index; /* a hint: the next record is usually in the same group */
};

static struct group_key get_group_key(stz_id process, uint64_t serial)
{
    return (struct group_key){process, serial / SERIALS_PER_GROUP};
}

static uint64_t get_serial_bit(uint64_t serial)
{
    return UINT64_C(1) << serial % SERIALS_PER_GROUP;
}

/*
 * Cancels a record against its counterpart, or else stores it as unmatched. Both directions are
 * needed, because a free may precede its allocation in the file.
 */
static struct stz_error *match_record(struct live_set_builder *builder, stz_id process,
                                      uint64_t serial, bool is_free)
{
    struct stz_live_set *set = builder->set;
    struct group_key key = get_group_key(process, serial);
    if (!STZ_IS_KEY_AT(&set->groups, builder->last_group_index, &key)) {
        STZ_TRY(STZ_INTERN(builder->pool, &set->groups, &key, &builder->last_group_index));
        STZ_TRY(STZ_EXTEND(builder->pool, &set->unmatched, set->groups.count));
    }
    uint32_t group_index = builder->last_group_index;
    struct stz_unmatched_serials *unmatched = &set->unmatched.items[group_index];
    uint64_t *counterpart_bits = is_free ? &unmatched->allocations : &unmatched->frees;
    uint64_t *same_kind_bits = is_free ? &unmatched->frees : &unmatched->allocations;
    *same_kind_bits |= get_serial_bit(serial) & ~*counterpart_bits;
    *counterpart_bits &= ~get_serial_bit(serial);
    if (!*counterpart_bits && !*same_kind_bits) {
        /* The map moves its last key to the removed index, so the vector does the same. */
        stz_map_remove(&set->groups, group_index, sizeof key);
        *unmatched = set->unmatched.items[--set->unmatched.count];
    }
    return NULL;
}

static struct stz_error *add_allocations(struct live_set_builder *builder,
                                         const struct stz_block *block)
{
    const stz_u64_vector *serials = &block->columns[STZ_COLUMN_ALLOCATION_SERIAL];
    builder->set->may_track_frees |= serials->count > 0;
    for (size_t i = 0; i < serials->count; i++) {
        const struct stz_context *context = &stz_block_get_sample_context(block, i)->context;
        if (serials->items[i] && context->flags & STZ_SAMPLE_ALLOCATION &&
            (int64_t)stz_block_get_column_value(block, STZ_COLUMN_TIME, i) <= builder->end_time)
            STZ_TRY(match_record(builder, context->process, serials->items[i], false));
    }
    return NULL;
}

static struct stz_error *add_frees(struct live_set_builder *builder,
                                   const struct stz_chunk_loader *loader)
{
    STZ_EACH (record, &loader->frees)
        if (record->time <= builder->end_time)
            STZ_TRY(match_record(builder, record->process, record->serial, true));
    return NULL;
}

struct stz_error *stz_live_set_build_once(struct stz_pool *pool, struct stz_reader *reader,
                                          int64_t time, struct stz_live_set *set)
{
    if (set->is_built)
        return NULL;
    STZ_SCOPED(stz_chunk_loader) loader = stz_chunk_loader_from_reader(reader);
    loader.block.options = (struct stz_decode_options){
        .skip_stacks = true, .skip_sample_details = true, .only_value_name = ""};
    struct live_set_builder builder = {.pool = pool, .end_time = time, .set = set};
    *set = (struct stz_live_set){.may_track_frees = reader->catalog.free_count > 0};
    STZ_EACH (chunk, &reader->chunks) {
        bool is_block = chunk->header.kind == STZ_CHUNK_SAMPLES;
        if (!is_block && chunk->header.kind != STZ_CHUNK_FREES)
            continue;
        bool should_load =
            !chunk->damaged && stz_reader_get_aligned_header(reader, chunk).first_time <= time;
        if (should_load) {
            struct stz_error *error = is_block ? stz_chunk_load_block(&loader, chunk)
                                               : stz_chunk_load_frees(&loader, chunk);
            STZ_TRY(stz_reader_handle_chunk_error(reader, chunk, error));
        }
        if (!should_load || chunk->damaged)
            set->may_track_frees = true;
        else if (is_block)
            STZ_TRY(add_allocations(&builder, &loader.block));
        else
            STZ_TRY(add_frees(&builder, &loader));
    }
    set->is_built = true;
    return NULL;
}

bool stz_live_set_contains_allocation(const struct stz_live_set *set, stz_id process,
                                      uint64_t serial)
{
    struct group_key key = get_group_key(process, serial);
    uint32_t group_index = STZ_FIND(&set->groups, &key);
    return group_index != STZ_NO_INDEX &&
           set->unmatched.items[group_index].allocations & get_serial_bit(serial);
}
