/*
 * Splits a block's contexts where a process, thread or isolate is renamed. Afterwards all samples
 * of a context have the same names, which are those at its `named_at`, so the analysis can look
 * names up once per context instead of once per sample.
 */
#include "reader/chunk_loader.h"

/* A stored context during a closed time range in which none of its names changes. */
struct context_version {
    int64_t first_time, last_time;
    uint32_t index_plus_one; /* in the block's new contexts; 0 if not assigned */
};

/* Identifies a context version. It has no padding, as a map key requires. */
struct version_key {
    uint64_t stored_context_index;
    int64_t first_time;
};

/* Returns the version of `context` that contains `time`. */
static struct context_version find_context_version(const struct stz_reader *reader,
                                                   const struct stz_context *context, int64_t time)
{
    const uint64_t numbers[] = {[STZ_NAME_PROCESS] = 0,
                                [STZ_NAME_THREAD] = context->thread,
                                [STZ_NAME_ISOLATE] = context->isolate};
    struct context_version version = {.last_time = INT64_MAX};
    for (enum stz_name_kind kind = 0; kind < STZ_COUNT_OF(numbers); kind++) {
        const struct stz_name *name = stz_reader_find_name_with_expiry(
            reader, kind, context->process, numbers[kind], time, &version.last_time);
        version.first_time = STZ_MAX(version.first_time, name ? name->time : 0);
    }
    return version;
}

/*
 * Sets each context's `named_at` to its version at the start of the block with the aligned
 * `header`. Returns whether all those versions last to the end of the block, so that no split is
 * needed.
 */
static bool assign_initial_versions(struct stz_chunk_loader *loader, struct stz_chunk_header header)
{
    bool all_cover_block = true;
    STZ_EACH (block_context, &loader->block.contexts) {
        struct stz_context *context = &block_context->context;
        bool has_time = !(context->flags & STZ_SAMPLE_NO_TIME);
        struct context_version version =
            find_context_version(loader->reader, context, has_time ? header.first_time : 0);
        context->named_at = version.first_time;
        all_cover_block &= !has_time || version.last_time >= header.last_time;
    }
    return all_cover_block;
}

struct stz_error *stz_chunk_loader_split_contexts(struct stz_chunk_loader *loader,
                                                  const struct stz_chunk *chunk)
{
    if (assign_initial_versions(loader, stz_reader_get_aligned_header(loader->reader, chunk)))
        return NULL;
    STZ_TRY(stz_chunk_load_times(loader, chunk));
    STZ_SCOPED(stz_pool) pool = {.allocator = loader->decoder.pool.allocator};
    struct stz_block *block = &loader->block;
    struct stz_block_context *stored_contexts;
    struct context_version *cached_versions; /* by stored context: the version that was last used */
    struct stz_map version_keys = {0};       /* its indices are those of the new contexts */
    STZ_TRY(STZ_NEW(&pool, cached_versions, block->contexts.count));
    STZ_TRY(STZ_NEW(&pool, stored_contexts, block->contexts.count));
    memcpy(stored_contexts, block->contexts.items, block->contexts.count * sizeof *stored_contexts);
    block->contexts.count = 0;

    for (size_t i = 0; i < block->samples.count; i++) {
        uint32_t stored_index = block->samples.items[i].context;
        int64_t time = (int64_t)stz_block_get_column_value(block, STZ_COLUMN_TIME, i);
        struct context_version *version = &cached_versions[stored_index];
        if (!version->index_plus_one || time < version->first_time || time > version->last_time) {
            struct stz_block_context new_context = stored_contexts[stored_index];
            *version = find_context_version(loader->reader, &new_context.context, time);
            new_context.context.named_at = version->first_time;
            struct version_key key = {stored_index, version->first_time};
            uint32_t new_index;
            STZ_TRY(STZ_INTERN(&pool, &version_keys, &key, &new_index));
            if (new_index == block->contexts.count)
                STZ_TRY(STZ_PUSH(&loader->decoder.pool, &block->contexts, new_context));
            version->index_plus_one = new_index + 1;
        }
        block->samples.items[i].context = version->index_plus_one - 1;
    }
    return NULL;
}
