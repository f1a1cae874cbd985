/* Passes the selected samples to a visitor as they were written, and the frees in file order. */
#include "analysis/scan/scan.h"
#include "reader/chunk_loader.h"

struct visit_state {
    struct stz_profile *profile;
    struct stz_visitor visitor;
    struct stz_chunk_loader *free_loader; /* for chunks of frees; the scan loads the blocks */
    struct stz_chunk *next_chunk;         /* the first that has not been checked for frees */
};

static struct stz_error *visit_frees_before(struct visit_state *state,
                                            const struct stz_chunk *end_chunk)
{
    const struct stz_profile *profile = state->profile;
    for (; state->visitor.free && state->next_chunk < end_chunk; state->next_chunk++) {
        struct stz_chunk *chunk = state->next_chunk;
        if (chunk->header.kind != STZ_CHUNK_FREES || chunk->damaged ||
            !stz_profile_overlaps_chunk(profile, chunk))
            continue;
        STZ_TRY(stz_reader_handle_chunk_error(profile->reader, chunk,
                                              stz_chunk_load_frees(state->free_loader, chunk)));
        STZ_EACH (record, &state->free_loader->frees)
            if (!chunk->damaged && stz_interval_contains_time(profile->window, record->time))
                STZ_TRY(state->visitor.free(state->visitor.context, record));
    }
    return NULL;
}

static struct stz_error *visit_block(void *context, const struct stz_scan_thread *thread,
                                     const struct stz_block_result *result)
{
    struct visit_state *state = context;
    STZ_TRY(visit_frees_before(state, result->chunk));
    for (size_t i = 0; i < result->sample_count; i++) {
        struct stz_sample sample = stz_scan_thread_read_record(thread, result->samples[i].index);
        STZ_TRY(state->visitor.sample(state->visitor.context, &sample));
    }
    return NULL;
}

struct stz_error *stz_profile_visit(struct stz_profile *profile, struct stz_visitor visitor)
{
    struct stz_reader *reader = profile->reader;
    if (!reader->chunks.count)
        return NULL;
    STZ_SCOPED(stz_chunk_loader) free_loader = stz_chunk_loader_from_reader(reader);
    struct visit_state state = {
        .profile = profile,
        .visitor = visitor,
        .free_loader = &free_loader,
        .next_chunk = reader->chunks.items,
    };
    struct stz_scan scan = {
        .options = {.output = STZ_SCAN_RECORDS, .keep_samples_without_value = true},
        .is_single_threaded = true,
        .context = &state,
        .merge_block = visit_block,
    };
    if (visitor.sample)
        STZ_TRY(stz_scan_blocks(profile, &scan, &(struct stz_totals){0}));
    return visit_frees_before(&state, reader->chunks.items + reader->chunks.count);
}
