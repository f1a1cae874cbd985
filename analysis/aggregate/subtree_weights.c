/* Computes the subtree ranges and suffix sums of a block. */
#include "analysis/aggregate/subtree_weights.h"

static void compute_subtree_ends(const struct stz_block_result *result, uint32_t *subtree_ends)
{
    const struct stz_call_node *nodes = result->nodes;
    uint32_t node_count = (uint32_t)result->node_count;
    /* First store each node's last child, or the node itself if it has none. */
    for (uint32_t node = 0; node < node_count; node++) {
        subtree_ends[node] = node;
        subtree_ends[nodes[node].parent] = node;
    }
    /* A subtree ends where that of its last child does. The two stores avoid a branch on leaves. */
    for (uint32_t node = node_count; node-- > 0;) {
        uint32_t last_child = subtree_ends[node];
        subtree_ends[node] = node + 1;
        subtree_ends[node] = subtree_ends[last_child];
    }
}

static void compute_suffix_sums(const struct stz_block_result *result, bool is_negative,
                                int64_t *restrict suffix_sums)
{
    memset(suffix_sums, 0, (result->node_count + 1) * sizeof *suffix_sums);
    for (size_t i = 0; i < result->sample_count; i++) {
        int64_t weight = stz_block_result_get_weight(result, &result->samples[i]);
        if ((weight < 0) == is_negative)
            suffix_sums[result->samples[i].leaf] += weight;
    }
    int64_t sum = 0;
    for (size_t node = result->node_count; node-- > 0;)
        suffix_sums[node] = sum += suffix_sums[node];
}

struct stz_error *stz_subtree_weights_visit_block(const struct stz_block_result *result,
                                                  const struct stz_scan_workspace *workspace,
                                                  uint64_t *next_position,
                                                  stz_subtree_weights_callback *callback,
                                                  void *context)
{
    size_t node_count = result->node_count;
    int64_t *suffix_sums;
    size_t size = (node_count + 1) * sizeof *suffix_sums + node_count * sizeof(uint32_t);
    STZ_TRY(stz_scratch_acquire(workspace->pool, workspace->scratch, size, &suffix_sums));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(workspace->scratch);
    uint32_t *subtree_ends = (void *)(suffix_sums + node_count + 1);
    compute_subtree_ends(result, subtree_ends);
    for (int is_negative = false; is_negative <= result->has_negative_weights; is_negative++) {
        compute_suffix_sums(result, is_negative, suffix_sums);
        struct stz_subtree_weights weights = {*next_position, suffix_sums, subtree_ends};
        STZ_TRY(callback(context, &weights, result));
        *next_position += node_count;
    }
    return NULL;
}
