/* Resolves the frames of a block, and re-resolves the stacks under which the code has changed. */
#include "analysis/scan/resolve_frames.h"

/* A cache entry for one stored node: the node that represents the same stack during `times`. */
struct node_version {
    uint32_t node;
    struct stz_time_interval times;
};

struct reresolver {
    const struct stz_address_map *address_map;
    const struct stz_block *block;
    struct stz_reresolve_buffers *buffers;
    struct stz_block_tree *tree;
    struct node_version *versions; /* by stored node; in the scratch buffer */
    size_t reresolved_frame_count;
};

/*
 * Resolves the stored frames for the block's last time, and returns the earliest time at which all
 * results are valid. Unless `frame_times` is NULL, stores there when each result is valid.
 */
static int64_t resolve_at_last_time(const struct stz_address_map *address_map,
                                    const struct stz_block *block,
                                    const struct stz_chunk_header *header,
                                    struct stz_resolved_frame *resolved_frames,
                                    struct stz_time_interval *frame_times)
{
    int64_t time = STZ_MAX(header->last_time, 0), valid_from = 0;
    /* The frames are sorted by address, so one lookup usually serves many. */
    struct stz_address_lookup lookup = {0};
    for (size_t i = 1; i < block->frames.count; i++) {
        if (!stz_address_lookup_resolve_frame(&lookup, block->frames.items[i],
                                              &resolved_frames[i])) {
            lookup = stz_address_map_resolve_frame(address_map, block->frames.items[i], time);
            resolved_frames[i] = lookup.frame;
            valid_from = STZ_MAX(valid_from, lookup.validity.times.first);
        }
        if (frame_times)
            frame_times[i] = lookup.validity.times;
    }
    return valid_from;
}

bool stz_block_tree_resolve_frames(const struct stz_scan_input *input,
                                   const struct stz_block *block,
                                   const struct stz_chunk_header *header,
                                   struct stz_block_tree *tree)
{
    int64_t first_sample_time = block->has_untimed_samples ? 0 : header->first_time;
    return resolve_at_last_time(input->address_map, block, header, tree->frames.items, NULL) >
           first_sample_time;
}

static struct stz_time_interval intersect_intervals(struct stz_time_interval a,
                                                    struct stz_time_interval b)
{
    return (struct stz_time_interval){STZ_MAX(a.first, b.first), STZ_MIN(a.last, b.last)};
}

/* Fills `buffers->stale_samples`, sorted by time. It stays empty for most blocks. */
static struct stz_error *find_stale_samples(const struct stz_block *block,
                                            const struct stz_block_tree *tree,
                                            const struct stz_sample_selection *selection,
                                            const struct stz_scan_workspace *workspace,
                                            struct stz_reresolve_buffers *buffers)
{
    const struct stz_call_node *nodes = tree->nodes->items;
    const struct stz_time_interval *frame_times = buffers->frame_times.items;
    int64_t *valid_from; /* by node: the earliest time at which its entire stack is valid */
    STZ_TRY(STZ_WORKSPACE_ACQUIRE_ARRAY(workspace, valid_from, tree->nodes->count));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(workspace->scratch);
    valid_from[0] = 0;
    for (size_t node = 1, node_count = tree->nodes->count; node < node_count; node++)
        valid_from[node] =
            STZ_MAX(valid_from[nodes[node].parent], frame_times[nodes[node].frame].first);
    buffers->stale_samples.count = 0;
    for (size_t i = 0; i < selection->samples.count; i++) {
        struct stz_selected_sample sample = selection->samples.items[i];
        int64_t time = stz_scan_get_sample_time(block, sample.index);
        if (time < valid_from[sample.leaf])
            STZ_TRY(STZ_PUSH(workspace->pool, &buffers->stale_samples, {(uint64_t)time, i}));
    }
    return stz_radix_sort_entries(workspace->pool, &buffers->stale_samples);
}

/* Each stored node represents itself while all frames of its stack are valid. */
static void init_node_versions(const struct reresolver *reresolver)
{
    const struct stz_call_node *nodes = reresolver->tree->nodes->items;
    const struct stz_time_interval *frame_times = reresolver->buffers->frame_times.items;
    struct node_version *versions = reresolver->versions;
    versions[0] = (struct node_version){.times = STZ_ALL_TIMES};
    for (uint32_t node = 1; node < reresolver->tree->nodes->count; node++)
        versions[node] =
            (struct node_version){node, intersect_intervals(versions[nodes[node].parent].times,
                                                            frame_times[nodes[node].frame])};
}

/* Replaces the stored node `*leaf` with its version at `time`, reusing the cached ancestors. */
static struct stz_error *reresolve_stack(struct reresolver *reresolver, int64_t time,
                                         uint32_t *leaf)
{
    struct stz_block_tree *tree = reresolver->tree;
    struct node_version *versions = reresolver->versions;
    stz_u32_vector *ancestors = &reresolver->buffers->ancestor_stack;
    uint32_t node = *leaf;
    ancestors->count = 0;
    for (; !stz_interval_contains_time(versions[node].times, time);
         node = tree->nodes->items[node].parent)
        STZ_TRY(STZ_PUSH(tree->pool, ancestors, node));

    struct node_version version = versions[node];
    reresolver->reresolved_frame_count += ancestors->count;
    while (ancestors->count) {
        node = ancestors->items[--ancestors->count];
        uint32_t frame_index = tree->nodes->items[node].frame;
        struct stz_time_interval frame_times = reresolver->buffers->frame_times.items[frame_index];
        if (!stz_interval_contains_time(frame_times, time)) {
            struct stz_address_lookup lookup = stz_address_map_resolve_frame(
                reresolver->address_map, reresolver->block->frames.items[frame_index], time);
            frame_times = lookup.validity.times;
            STZ_TRY(stz_block_tree_intern_frame(tree, &lookup.frame, &frame_index));
        }
        version.times = intersect_intervals(version.times, frame_times);
        STZ_TRY(stz_block_tree_intern_child(tree, &version.node, frame_index));
        versions[node] = version;
    }
    *leaf = version.node;
    return NULL;
}

struct stz_error *stz_block_tree_reresolve_stale_samples(const struct stz_scan_input *input,
                                                         const struct stz_block *block,
                                                         const struct stz_chunk_header *header,
                                                         const struct stz_scan_workspace *workspace,
                                                         struct stz_reresolve_buffers *buffers,
                                                         struct stz_block_tree *tree,
                                                         struct stz_sample_selection *selection)
{
    assert(tree->nodes->count == tree->stored_node_count);
    STZ_TRY(STZ_RESIZE(workspace->pool, &buffers->frame_times, block->frames.count));
    resolve_at_last_time(input->address_map, block, header, tree->frames.items,
                         buffers->frame_times.items);
    STZ_TRY(find_stale_samples(block, tree, selection, workspace, buffers));
    if (!buffers->stale_samples.count)
        return NULL;

    struct reresolver reresolver = {
        .address_map = input->address_map, .block = block, .buffers = buffers, .tree = tree};
    STZ_TRY(STZ_WORKSPACE_ACQUIRE_ARRAY(workspace, reresolver.versions, tree->nodes->count));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(workspace->scratch);
    init_node_versions(&reresolver);
    /* In order of time, so that a stack is rebuilt only when its code changes. */
    STZ_EACH (entry, &buffers->stale_samples) {
        uint32_t *leaf = &selection->samples.items[entry->item].leaf;
        STZ_TRY(reresolve_stack(&reresolver, (int64_t)entry->key, leaf));
        if (reresolver.reresolved_frame_count > STZ_MAX_RETRACED_FRAMES)
            return stz_error_from_limit("the number of re-resolved frames in a block",
                                        STZ_MAX_RETRACED_FRAMES);
    }
    return NULL;
}
