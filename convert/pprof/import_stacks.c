/* Decodes each stack as a difference from the previous one. See import_stacks.h. */
#include "convert/pprof/import_stacks.h"

#include "convert/pprof/import_drop_frames.h"
#include "util/common_prefix.h"

#define DEPTH_LIMIT_NAME "the depth of a stack"

struct stz_error *stz_pprof_stack_decoder_init(struct stz_pprof_stack_decoder *decoder,
                                               struct stz_pool *pool,
                                               const struct stz_pprof_tables *tables,
                                               const uint64_t *location_pcs)
{
    *decoder = (struct stz_pprof_stack_decoder){
        .pool = pool,
        .tables = tables,
        .location_pcs = location_pcs,
        .location_rows = stz_pool_resize(pool, NULL, STZ_MAX_STACK_DEPTH, sizeof(uint32_t)),
    };
    return stz_check_allocation(decoder->location_rows);
}

struct stz_error *stz_pprof_stack_decoder_add_ids(struct stz_pprof_stack_decoder *decoder,
                                                  struct stz_cursor content)
{
    size_t size = stz_cursor_get_remaining(&content);
    if ((decoder->encoded_ids.count + size) / STZ_MAX_VARINT_SIZE > STZ_MAX_STACK_DEPTH)
        return stz_error_from_limit(DEPTH_LIMIT_NAME, STZ_MAX_STACK_DEPTH);
    if (!decoder->encoded_ids.count)
        decoder->encoded_ids_offset = stz_cursor_get_offset(&content);
    const uint8_t *bytes = stz_cursor_read_array(&content, size, 1);
    if (size && !stz_varint_is_last_byte(bytes[size - 1]))
        return stz_cursor_create_error(&content, STZ_INVALID_VARINT_MESSAGE);
    return STZ_APPEND(decoder->pool, &decoder->encoded_ids, bytes, size);
}

/* Returns whether a varint starts `suffix_size` bytes before the end of `varints`. */
static bool is_varint_boundary(const stz_byte_vector *varints, size_t suffix_size)
{
    return suffix_size == varints->count ||
           stz_varint_is_last_byte(varints->items[varints->count - suffix_size - 1]);
}

/* Returns the size in bytes of the longest common suffix that consists of complete varints. */
static size_t get_common_suffix_size(const stz_byte_vector *a, const stz_byte_vector *b)
{
    size_t size = stz_bytes_get_common_suffix_length(a->items, a->count, b->items, b->count);
    while (size && !(is_varint_boundary(a, size) && is_varint_boundary(b, size)))
        size--;
    return size;
}

/* Pushes the locations of `decoder->added_ids` on the stack, and appends their pcs to `pcs`. */
static struct stz_error *push_added_frames(struct stz_pprof_stack_decoder *decoder,
                                           stz_u64_vector *pcs)
{
    const struct stz_pprof_tables *tables = decoder->tables;
    /* Local copies, which the stores in the loop cannot alias. */
    const struct stz_pprof_id_map location_ids = tables->location_ids;
    const stz_u64_vector ids = decoder->added_ids;
    if (ids.count > STZ_MAX_STACK_DEPTH - decoder->depth)
        return stz_error_from_limit(DEPTH_LIMIT_NAME, STZ_MAX_STACK_DEPTH);
    decoder->depth += ids.count;
    uint32_t *rows = decoder->location_rows + STZ_MAX_STACK_DEPTH - decoder->depth;
    STZ_TRY(STZ_RESIZE(decoder->pool, pcs, pcs->count + ids.count));
    uint64_t *added_pcs = pcs->items + pcs->count - ids.count;
    for (size_t i = 0; i < ids.count; i++) {
        uint32_t row = stz_pprof_id_map_find_row(&location_ids, ids.items[i]);
        if (row == STZ_NO_INDEX && !tables->is_truncated)
            return STZ_MALFORMED("location id %" PRIu64 " is not defined", ids.items[i]);
        /* The last location of a truncated file is the placeholder. */
        rows[i] = row == STZ_NO_INDEX ? (uint32_t)tables->locations.count - 1 : row;
        added_pcs[i] = decoder->location_pcs[rows[i]];
    }
    return NULL;
}

struct stz_error *stz_pprof_stack_decoder_finish_stack(struct stz_pprof_stack_decoder *decoder,
                                                       stz_u64_vector *pcs,
                                                       struct stz_pprof_stack_delta *delta)
{
    stz_byte_vector *current = &decoder->encoded_ids, *previous = &decoder->previous_encoded_ids;
    size_t suffix_size = get_common_suffix_size(current, previous), popped_count = 0;
    for (size_t i = 0; i < previous->count - suffix_size; i++)
        popped_count += stz_varint_is_last_byte(previous->items[i]);
    decoder->depth -= popped_count;

    struct stz_cursor prefix = stz_cursor_from_bytes(current->items, current->count - suffix_size,
                                                     decoder->encoded_ids_offset);
    decoder->added_ids.count = 0;
    STZ_TRY(stz_wire_append_varints(decoder->pool, prefix, DEPTH_LIMIT_NAME, STZ_MAX_STACK_DEPTH,
                                    &decoder->added_ids));
    STZ_TRY(push_added_frames(decoder, pcs));
    STZ_SWAP(*current, *previous);
    current->count = 0;

    const uint32_t *rows = decoder->location_rows + STZ_MAX_STACK_DEPTH - decoder->depth;
    delta->added_count = (uint32_t)decoder->added_ids.count;
    delta->shared_count = (uint32_t)decoder->depth - delta->added_count;
    delta->dropped_count =
        (uint32_t)stz_pprof_tables_count_dropped_frames(decoder->tables, rows, decoder->depth);
    return NULL;
}
