/* Sums the weight of the samples whose stack, in one dimension, contains a matching symbol. */
#include "analysis/scan/scan.h"

#include <inttypes.h>

struct thread_state {
    stz_byte_vector has_match; /* by node of the current block: it or an ancestor matches */
    int64_t weight;
};

static struct stz_error *process_block(const void *context, const struct stz_scan_thread *thread,
                                       const struct stz_block_result *result)
{
    (void)context;
    struct thread_state *state = thread->state;
    STZ_TRY(STZ_RESIZE(thread->workspace->pool, &state->has_match, result->node_count));
    uint8_t *has_match = state->has_match.items;
    has_match[0] = false;
    for (size_t i = 1; i < result->node_count; i++) {
        struct stz_call_node node = result->nodes[i];
        has_match[i] = has_match[node.parent] |
                       ((result->sequences[node.frame].flags & STZ_SEQUENCE_HAS_MATCH) != 0);
    }
    int64_t weight = 0;
    for (size_t i = 0; i < result->sample_count; i++) {
        const struct stz_selected_sample *sample = &result->samples[i];
        weight += has_match[sample->leaf] ? stz_block_result_get_weight(result, sample) : 0;
    }
    state->weight += weight;
    return NULL;
}

static struct stz_error *merge_thread_state(void *context, const void *thread_state)
{
    *(int64_t *)context += ((const struct thread_state *)thread_state)->weight;
    return NULL;
}

struct stz_error *stz_profile_compute_matching_weight(struct stz_profile *profile, uint32_t by,
                                                      struct stz_matcher matcher, int64_t *weight)
{
    if (stz_dimension_get_class(by) == STZ_DIMENSION_INVALID)
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid dimension %" PRIu32
                                " in the argument `by`: expected a stz_dimension value",
                                by);
    STZ_SCOPED(stz_frame_projection) projection = stz_frame_projection_from_options(
        profile->pool.allocator,
        (struct stz_projection_options){.dimension = by, .matcher = matcher});
    *weight = 0;
    struct stz_scan scan = {
        .options = {.distinct_addresses = by == STZ_BY_ADDRESS},
        .projection = &projection,
        .context = weight,
        .thread_state_size = sizeof(struct thread_state),
        .process_block = process_block,
        .merge_thread_state = merge_thread_state,
    };
    return stz_scan_blocks(profile, &scan, &(struct stz_totals){0});
}
