/* Finds the return address that a frame pointer walk skipped, and inserts it above the leaf. */
#include "analysis/scan/recover_callers.h"

/* What the catalog says about a leaf frame. It is computed once for each frame of a block. */
struct leaf_info {
    bool is_computed;
    stz_id code;         /* the code that contains the frame, or 0 */
    stz_id frameless_id; /* the stz_frameless row that contains it, or 0 */
    uint64_t code_start; /* the address of `code` */
};

struct recovery_key {
    uint64_t leaf, return_address;
};

bool stz_block_has_saved_return_addresses(const struct stz_block *block)
{
    size_t value_count =
        block->columns[STZ_COLUMN_PC_MARKER].count + block->columns[STZ_COLUMN_LINK_REGISTER].count;
    for (size_t i = 0; i < STZ_MAX_STACK_WORDS; i++)
        value_count += block->columns[STZ_COLUMN_STACK_WORDS + i].count;
    return value_count > 0;
}

/* `slot` is a stz_frameless.return_address. Returns 0 if the sample did not save that slot. */
static uint64_t read_saved_return_address(const struct stz_block *block, size_t sample_index,
                                          uint32_t architecture, int32_t slot)
{
    if (slot >= 0 &&
        (uint64_t)slot < stz_block_get_sample_context(block, sample_index)->stack_word_count)
        return stz_block_get_column_value(block, STZ_COLUMN_STACK_WORDS + (size_t)slot,
                                          sample_index);
    if (slot == STZ_IN_LINK_REGISTER &&
        (architecture == STZ_ARCH_ARM || architecture == STZ_ARCH_ARM64))
        return stz_block_get_column_value(block, STZ_COLUMN_LINK_REGISTER, sample_index);
    return 0;
}

static struct leaf_info compute_leaf_info(const struct stz_address_map *map,
                                          const struct stz_resolved_frame *frame)
{
    uint64_t offset;
    stz_id code = stz_address_map_find_code(map, frame->key, &offset, &STZ_UNLIMITED_VALIDITY);
    stz_id frameless_id = stz_range_index_find_untimed_range(&map->frameless_by_code, code, offset);
    if (!frameless_id && frame->key.kind == STZ_FRAME_KEY_IN_MODULE)
        frameless_id = stz_range_index_find_untimed_range(&map->frameless_by_module,
                                                          frame->key.owner, frame->key.number);
    return (struct leaf_info){true, code, frameless_id, frame->address - offset};
}

/* Returns the return address that is missing from a sample's stack, or 0. */
static uint64_t find_skipped_return_address(const struct stz_catalog *catalog,
                                            const struct stz_block *block, size_t sample_index,
                                            stz_id process, const struct leaf_info *leaf)
{
    if (leaf->frameless_id) {
        uint32_t architecture = catalog->processes.rows[process].architecture;
        int32_t slot = catalog->frameless.rows[leaf->frameless_id].return_address;
        uint64_t address = read_saved_return_address(block, sample_index, architecture, slot);
        /* On 32-bit ARM, the lowest bit only indicates that the caller is Thumb code. */
        return architecture == STZ_ARCH_ARM ? address & ~UINT64_C(1) : address;
    }

    /* A pc marker outside the leaf's code means that the current frame is still the caller's. */
    const struct stz_code *code = &catalog->codes.rows[leaf->code];
    uint64_t pc_marker = stz_block_get_column_value(block, STZ_COLUMN_PC_MARKER, sample_index);
    bool is_in_leaf_code = pc_marker - leaf->code_start < code->size;
    return code->flags & STZ_CODE_KEEPS_PC_MARKER && !is_in_leaf_code ? pc_marker : 0;
}

/* Replaces `*leaf` with a node that has `caller` between it and its parent, if `caller` is code. */
static struct stz_error *insert_caller(struct stz_block_tree *tree,
                                       const struct stz_resolved_frame *caller, uint32_t *leaf)
{
    if (caller->key.kind == STZ_FRAME_KEY_UNMAPPED || caller->key.kind == STZ_FRAME_KEY_COLLECTED)
        return NULL;
    struct stz_call_node original_leaf = tree->nodes->items[*leaf];
    uint32_t caller_frame_index;
    STZ_TRY(stz_block_tree_intern_frame(tree, caller, &caller_frame_index));
    *leaf = original_leaf.parent;
    STZ_TRY(stz_block_tree_intern_child(tree, leaf, caller_frame_index));
    return stz_block_tree_intern_child(tree, leaf, original_leaf.frame);
}

/* Resolves `caller` at `time` and inserts it above `*leaf`, unless `cache` has the result. */
static struct stz_error *recover_stack(const struct stz_address_map *address_map,
                                       struct stz_frame caller, int64_t time,
                                       struct stz_recovery_cache *cache,
                                       struct stz_block_tree *tree, uint32_t *leaf)
{
    struct recovery_key key = {*leaf, caller.pc};
    uint32_t key_index;
    STZ_TRY(STZ_INTERN(tree->pool, &cache->keys, &key, &key_index));
    if (key_index == cache->stacks.count) /* a new entry is valid at no time */
        STZ_TRY(STZ_PUSH(tree->pool, &cache->stacks, {.times.last = STZ_NO_TIME}));
    struct stz_recovered_stack *cached_stack = &cache->stacks.items[key_index];
    if (!stz_interval_contains_time(cached_stack->times, time)) {
        struct stz_address_lookup lookup = stz_address_map_resolve_frame(address_map, caller, time);
        *cached_stack = (struct stz_recovered_stack){*leaf, lookup.validity.times};
        STZ_TRY(insert_caller(tree, &lookup.frame, &cached_stack->leaf));
    }
    *leaf = cached_stack->leaf;
    return NULL;
}

struct stz_error *stz_block_tree_recover_callers(const struct stz_scan_input *input,
                                                 const struct stz_block *block,
                                                 const struct stz_scan_workspace *workspace,
                                                 struct stz_recovery_cache *cache,
                                                 struct stz_block_tree *tree,
                                                 struct stz_sample_selection *selection)
{
    struct leaf_info *leaf_infos; /* by frame index */
    STZ_TRY(STZ_WORKSPACE_ACQUIRE_ARRAY(workspace, leaf_infos, tree->frames.count));
    STZ_SCRATCH_RELEASE_AT_SCOPE_EXIT(workspace->scratch);
    memset(leaf_infos, 0, tree->frames.count * sizeof *leaf_infos);
    stz_map_clear(&cache->keys);
    cache->stacks.count = 0;
    STZ_EACH (sample, &selection->samples) {
        uint32_t flags = stz_scan_get_sample_context(block, sample->index)->flags;
        if (!sample->leaf || flags & (STZ_SAMPLE_EXIT_FRAME | STZ_SAMPLE_UNWOUND))
            continue;
        uint32_t frame_index = tree->nodes->items[sample->leaf].frame;
        const struct stz_resolved_frame *frame = &tree->frames.items[frame_index];
        if (!leaf_infos[frame_index].is_computed)
            leaf_infos[frame_index] = compute_leaf_info(input->address_map, frame);
        uint64_t return_address = find_skipped_return_address(
            input->catalog, block, sample->index, frame->process, &leaf_infos[frame_index]);
        if (!return_address)
            continue;
        struct stz_frame caller = {return_address, frame->process, STZ_PC_RETURN};
        int64_t time = stz_scan_get_sample_time(block, sample->index);
        STZ_TRY(recover_stack(input->address_map, caller, time, cache, tree, &sample->leaf));
    }
    return NULL;
}
