/*
 * Each process has a search tree of its active mappings and a list of its unmapped regions. A block
 * is symbolized after its samples were taken, so its frames are resolved against every mapping that
 * existed during the block's time range.
 */
#include "native/address_space.h"

#include "util/map.h"

#include <search.h>

/* A mapping as a hash key. All fields have 64 bits, so that there is no padding. */
struct mapping_key {
    uint64_t start, end; /* addresses; `end` is exclusive */
    uint64_t offset;     /* the file offset at `start` */
    uint64_t module;     /* 0 to unmap the range */
};

/* A mapping and its lifetime. `key` must be first, for compare_regions. */
struct region {
    struct mapping_key key;
    int64_t mapped_at, unmapped_at; /* `unmapped_at` is INT64_MAX while it is active */
};

struct process {
    void *active_regions; /* a tsearch tree of disjoint regions */
    /*
     * Unmapped regions, which samples that are not symbolized yet may refer to. A range that is
     * mapped repeatedly has one entry. The map gives an index into the vector.
     */
    struct stz_map unmapped_keys;
    STZ_VECTOR(struct region) unmapped_regions;
    struct stz_map emitted_kernel_mappings; /* those whose load record this process has */
};

struct stz_address_space {
    struct stz_pool pool;
    struct stz_writer *writer;
    struct stz_symbolizer *symbolizer;
    STZ_VECTOR(struct process) processes; /* by process ID */
    size_t inherited_count;               /* mappings copied by all forks, for the limit */
    STZ_VECTOR(struct stz_module_address) pending_addresses; /* to symbolize with the next block */
    uint64_t sample_count;         /* calls to stz_address_space_prefetch_symbols */
    uint64_t next_prefetch_sample; /* the index of the next sample to examine */
};

struct stz_error *stz_address_space_create(struct stz_writer *writer,
                                           struct stz_symbolizer *symbolizer,
                                           struct stz_address_space **space)
{
    STZ_AUTO(stz_address_space) *new_space =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_address_space);
    STZ_TRY(stz_check_allocation(new_space));
    new_space->writer = writer;
    new_space->symbolizer = symbolizer;
    STZ_TRY(STZ_EXTEND(&new_space->pool, &new_space->processes, STZ_KERNEL_SPACE + 1));
    *space = STZ_MOVE(new_space);
    return NULL;
}

/* The tdestroy callback. The pool owns the regions. */
static void skip_region_free(void *region)
{
    (void)region;
}

void stz_address_space_destroy(struct stz_address_space *space)
{
    if (!space)
        return;
    STZ_EACH (process, &space->processes)
        tdestroy(process->active_regions, skip_region_free);
    stz_pool_deinit(&space->pool);
}

/* Orders regions by address. Overlapping ones compare equal, so that tfind finds an overlap. */
static int compare_regions(const void *left, const void *right)
{
    const struct mapping_key *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

/* Returns any active region of `process` that overlaps [`start`, `end`), or NULL. */
static struct region *find_overlap(const struct process *process, uint64_t start, uint64_t end)
{
    struct mapping_key query = {start, end};
    struct region **node =
        start < end ? tfind(&query, &process->active_regions, compare_regions) : NULL;
    return node ? *node : NULL;
}

/* ---- Updates ---- */

/* Returns the intersection of `region` with [`start`, `end`), which may be empty. */
static struct region clip_region(struct region region, uint64_t start, uint64_t end)
{
    struct mapping_key *key = &region.key;
    start = STZ_MAX(start, key->start);
    *key = (struct mapping_key){
        .start = start,
        .end = STZ_MIN(end, key->end),
        .offset = key->offset + (start - key->start),
        .module = key->module,
    };
    return region;
}

/* Writes a load or unload record. Kernel mappings are written by emit_kernel_load instead. */
static struct stz_error *emit_load(const struct stz_address_space *space, stz_id process,
                                   int64_t time, const struct mapping_key *key)
{
    if (!space->writer || process == STZ_KERNEL_SPACE)
        return NULL;
    struct stz_load load = {
        .kind = key->module ? STZ_LOAD_MODULE : STZ_UNLOAD_MODULE,
        .process = process,
        .module = (stz_id)key->module,
        .time = time,
        .address = key->start,
        .size = key->end - key->start,
        .offset = key->module ? key->offset : 0,
    };
    return stz_writer_add_load(space->writer, &load);
}

/* Records that `region` was unmapped at `time`, extending the entry with the same key if any. */
static struct stz_error *record_unmapped_region(struct stz_pool *pool, struct process *process,
                                                struct region region, int64_t time)
{
    uint32_t index;
    region.unmapped_at = time;
    STZ_TRY(STZ_RESERVE(pool, &process->unmapped_regions, process->unmapped_regions.count + 1));
    STZ_TRY(STZ_INTERN(pool, &process->unmapped_keys, &region.key, &index));
    if (index == process->unmapped_regions.count)
        process->unmapped_regions.items[process->unmapped_regions.count++] = region;
    process->unmapped_regions.items[index].unmapped_at =
        STZ_MAX(process->unmapped_regions.items[index].unmapped_at, time);
    return NULL;
}

/* Adds `region`, which overlaps no active one, unless it is empty or has no module. */
static struct stz_error *insert_region(struct stz_pool *pool, struct process *process,
                                       struct region region)
{
    if (region.key.start >= region.key.end || !region.key.module)
        return NULL;
    struct region *node_region = stz_pool_resize(pool, NULL, 1, sizeof *node_region);
    STZ_TRY(stz_check_allocation(node_region));
    *node_region = region;
    return stz_check_allocation(tsearch(node_region, &process->active_regions, compare_regions));
}

/*
 * Applies `key` to process `id` at `time`. The regions that it overlaps are split, and remain
 * active outside its range. Does nothing if the mappings would not change.
 */
static struct stz_error *replace_range(struct stz_address_space *space, stz_id id, int64_t time,
                                       struct mapping_key key)
{
    struct stz_pool *pool = &space->pool;
    struct process *process = &space->processes.items[id];
    struct region *overlap = find_overlap(process, key.start, key.end);
    if (overlap ? memcmp(&overlap->key, &key, sizeof key) == 0 : !key.module)
        return NULL;
    STZ_TRY(emit_load(space, id, time, &key));
    for (; overlap; overlap = find_overlap(process, key.start, key.end)) {
        struct region replaced = *overlap;
        tdelete(overlap, &process->active_regions, compare_regions);
        stz_pool_free(pool, overlap);
        STZ_TRY(insert_region(pool, process, clip_region(replaced, 0, key.start)));
        STZ_TRY(insert_region(pool, process, clip_region(replaced, key.end, UINT64_MAX)));
        STZ_TRY(
            record_unmapped_region(pool, process, clip_region(replaced, key.start, key.end), time));
    }
    return insert_region(pool, process, (struct region){key, time, INT64_MAX});
}

struct stz_error *stz_address_space_add_mapping(struct stz_address_space *space, stz_id process,
                                                int64_t time, const struct stz_mapping *mapping)
{
    uint64_t start = mapping->address;
    uint64_t size = STZ_MIN(mapping->size, UINT64_MAX - STZ_MAX(start, mapping->offset));
    struct stz_module_address file_start = {mapping->module, mapping->offset};
    STZ_TRY(stz_symbolizer_resolve_embedded_module(space->symbolizer, &file_start));
    struct mapping_key key = {
        .start = start,
        .end = start + size,
        .offset = file_start.offset,
        .module = file_start.module,
    };
    STZ_TRY(STZ_EXTEND(&space->pool, &space->processes, (size_t)process + 1));
    return size ? replace_range(space, process, time, key) : NULL;
}

/* The state of a tree traversal that copies mappings to `child`. */
struct fork_context {
    struct stz_address_space *space;
    stz_id child;
    int64_t time;
    struct stz_error *error;
};

/* The twalk_r callback. Acts once for each node, in address order. */
static void inherit_region(const void *node, VISIT visit, void *context)
{
    struct fork_context *fork = context;
    const struct region *region = *(struct region *const *)node;
    if (fork->error || (visit != postorder && visit != leaf))
        return;
    if (++fork->space->inherited_count > STZ_MAX_INHERITED_MAPPINGS)
        fork->error =
            stz_error_from_limit("the number of inherited mappings", STZ_MAX_INHERITED_MAPPINGS);
    else
        fork->error = replace_range(fork->space, fork->child, fork->time, region->key);
}

struct stz_error *stz_address_space_inherit_mappings(struct stz_address_space *space, stz_id parent,
                                                     stz_id child, int64_t time)
{
    struct fork_context fork = {space, child, time};
    STZ_TRY(STZ_EXTEND(&space->pool, &space->processes, (size_t)STZ_MAX(parent, child) + 1));
    if (parent != STZ_KERNEL_SPACE && parent != child)
        twalk_r(space->processes.items[parent].active_regions, inherit_region, &fork);
    return fork.error;
}

/* ---- Lookups ---- */

static struct stz_module_address translate_address(const struct mapping_key *key, uint64_t address)
{
    return (struct stz_module_address){(stz_id)key->module, address - key->start + key->offset};
}

static const struct region *find_active_region(const struct stz_address_space *space,
                                               stz_id process, uint64_t address)
{
    return process < space->processes.count
               ? find_overlap(&space->processes.items[process], address, address + 1)
               : NULL;
}

struct stz_module_address stz_address_space_resolve_address(const struct stz_address_space *space,
                                                            stz_id process, uint64_t address)
{
    const struct region *region = find_active_region(space, process, address);
    if (!region)
        region = find_active_region(space, STZ_KERNEL_SPACE, address);
    return region ? translate_address(&region->key, address) : (struct stz_module_address){0};
}

struct stz_mapping stz_address_space_find_mapping(const struct stz_address_space *space,
                                                  stz_id process, uint64_t address)
{
    const struct region *region = find_active_region(space, process, address);
    struct mapping_key key = region ? region->key : (struct mapping_key){0};
    return (struct stz_mapping){key.start, key.end - key.start, key.offset, (stz_id)key.module};
}

bool stz_address_space_is_mapped_since(const struct stz_address_space *space, stz_id process,
                                       uint64_t address, int64_t time)
{
    const struct region *region = find_active_region(space, process, address);
    if (!region)
        region = find_active_region(space, STZ_KERNEL_SPACE, address);
    return region && region->mapped_at <= time;
}

static void extend_bounds(struct stz_mapping_bounds *bounds, struct region region)
{
    struct mapping_key key = region.key;
    if (key.start >= key.end)
        return;
    if (!bounds->end)
        *bounds = (struct stz_mapping_bounds){key.start, .from = region.mapped_at};
    *bounds = (struct stz_mapping_bounds){
        .start = STZ_MIN(bounds->start, key.start),
        .end = STZ_MAX(bounds->end, key.end),
        .from = STZ_MIN(bounds->from, region.mapped_at),
        .until = STZ_MAX(bounds->until, region.unmapped_at),
    };
}

struct stz_mapping_bounds
stz_address_space_get_mapping_bounds(const struct stz_address_space *space, stz_id process,
                                     uint64_t start, uint64_t end)
{
    struct stz_mapping_bounds bounds = {0};
    if (process >= space->processes.count)
        return bounds;
    const struct process *owner = &space->processes.items[process];
    STZ_EACH (region, &owner->unmapped_regions)
        extend_bounds(&bounds, clip_region(*region, start, end));
    /* tfind returns an arbitrary overlap, so search downward from it, and then upward. */
    const struct region *first_overlap = find_overlap(owner, start, end);
    for (const struct region *region = first_overlap; region;
         region = find_overlap(owner, start, region->key.start))
        extend_bounds(&bounds, clip_region(*region, start, end));
    for (const struct region *region = first_overlap; region;
         region = find_overlap(owner, region->key.end, end))
        extend_bounds(&bounds, clip_region(*region, start, end));
    return bounds;
}

/* ---- Symbolization ---- */

struct stz_error *stz_address_space_add_return_address(struct stz_address_space *space,
                                                       stz_id process, uint64_t address)
{
    struct stz_module_address caller =
        stz_address_space_resolve_address(space, process, address - 1);
    return caller.module ? STZ_PUSH(&space->pool, &space->pending_addresses, caller) : NULL;
}

struct stz_error *stz_address_space_prefetch_symbols(struct stz_address_space *space,
                                                     const struct stz_sample *sample)
{
    /* After examining sample N, skip N / INTERVAL_DIVISOR samples. */
    enum { INTERVAL_DIVISOR = 128 };
    if (space->sample_count++ < space->next_prefetch_sample)
        return NULL;
    space->next_prefetch_sample = space->sample_count + space->sample_count / INTERVAL_DIVISOR;
    for (size_t i = 0; i < sample->depth; i++)
        STZ_TRY(stz_symbolizer_prefetch_symbols(
            space->symbolizer, stz_address_space_resolve_address(space, sample->context.process,
                                                                 sample->pcs[i] - (i > 0))));
    return NULL;
}

/* The frames of one block that belong to one process. */
struct process_frames {
    struct stz_address_space *space;
    stz_id process;
    const struct stz_frame *frames; /* sorted by pc */
    size_t count;
    int64_t first_time, last_time; /* of the block; `last_time` is 0 if it has no times */
};

/*
 * Writes the load record of the kernel's `region` for a process, once. Every process maps the
 * kernel, but the capture records that only for processes with a frame in it.
 */
static struct stz_error *emit_kernel_load(const struct process_frames *process_frames,
                                          const struct region *region)
{
    struct stz_address_space *space = process_frames->space;
    struct stz_map *loads =
        &space->processes.items[process_frames->process].emitted_kernel_mappings;
    if (STZ_FIND(loads, &region->key) != STZ_NO_INDEX)
        return NULL;
    uint32_t index;
    STZ_TRY(STZ_INTERN(&space->pool, loads, &region->key, &index));
    return emit_load(space, process_frames->process, region->mapped_at, &region->key);
}

/* A return address may be outside the calling function, so use the call's last byte. */
static uint64_t get_instruction_address(const struct stz_frame *frame)
{
    return frame->pc - (frame->kind == STZ_PC_RETURN);
}

/*
 * Queues `instruction` for symbolization if `region`, which may be NULL, contains it. `owner` is
 * the region's process.
 */
static struct stz_error *enqueue_address(const struct process_frames *process_frames, stz_id owner,
                                         const struct region *region, uint64_t instruction)
{
    if (!region || instruction < region->key.start || instruction >= region->key.end)
        return NULL;
    if (owner == STZ_KERNEL_SPACE)
        STZ_TRY(emit_kernel_load(process_frames, region));
    struct stz_address_space *space = process_frames->space;
    return STZ_PUSH(&space->pool, &space->pending_addresses,
                    translate_address(&region->key, instruction));
}

/* Queues the frames within the unmapped `region`, finding them by binary search. */
static struct stz_error *enqueue_unmapped_addresses(const struct process_frames *process_frames,
                                                    stz_id owner, const struct region *region)
{
    size_t first_index =
        STZ_SEARCH(i, 0, process_frames->count, process_frames->frames[i].pc < region->key.start);
    for (size_t i = first_index;
         i < process_frames->count && process_frames->frames[i].pc <= region->key.end; i++)
        STZ_TRY(enqueue_address(process_frames, owner, region,
                                get_instruction_address(&process_frames->frames[i])));
    return NULL;
}

/*
 * Queues the frames that any mapping of `owner`, the process or the kernel, contained during the
 * block.
 */
static struct stz_error *enqueue_block_addresses(const struct process_frames *process_frames,
                                                 stz_id owner)
{
    bool has_times = process_frames->last_time > 0;
    STZ_EACH (region, &process_frames->space->processes.items[owner].unmapped_regions)
        if (!has_times || (region->unmapped_at >= process_frames->first_time &&
                           region->mapped_at <= process_frames->last_time))
            STZ_TRY(enqueue_unmapped_addresses(process_frames, owner, region));
    for (size_t i = 0; i < process_frames->count; i++) {
        uint64_t instruction = get_instruction_address(&process_frames->frames[i]);
        STZ_TRY(enqueue_address(process_frames, owner,
                                find_active_region(process_frames->space, owner, instruction),
                                instruction));
    }
    return NULL;
}

/* The writer's callback. `frames` is sorted by process and then by pc. */
static struct stz_error *symbolize_block(void *context, const struct stz_frame *frames,
                                         size_t count, int64_t first_time, int64_t last_time)
{
    struct stz_address_space *space = context;
    for (size_t start = 0, end = 0; start < count; start = end) {
        stz_id process = frames[start].process;
        while (end < count && frames[end].process == process)
            end++;
        struct process_frames process_frames = {
            .space = space,
            .process = process,
            .frames = frames + start,
            .count = end - start,
            .first_time = first_time,
            .last_time = last_time,
        };
        STZ_TRY(STZ_EXTEND(&space->pool, &space->processes, (size_t)process + 1));
        STZ_TRY(enqueue_block_addresses(&process_frames, process));
        STZ_TRY(enqueue_block_addresses(&process_frames, STZ_KERNEL_SPACE));
    }
    count = space->pending_addresses.count;
    space->pending_addresses.count = 0;
    return stz_symbolizer_symbolize_addresses(space->symbolizer, space->pending_addresses.items,
                                              count);
}

struct stz_namer stz_address_space_get_symbolizer_callback(struct stz_address_space *space)
{
    return (struct stz_namer){symbolize_block, space};
}
