/*
 * Unit N belongs to partition N modulo the partition count. Partition 0 owns the address index, and
 * the others share it.
 */
#include "native/dwarf/debug_info.h"

#include "util/parallel_for.h"

enum { MAX_PARTITIONS = 8, BYTES_PER_PARTITION = 16 << 20 };

/* The state with which one thread reads a subset of the units. */
struct partition {
    struct stz_pool pool;
    Dwarf *dwarf, *supplement; /* owned; NULL in partition 0, which uses the caller's handles */
    struct stz_dwarf_lookup lookup;
    stz_u64_vector addresses; /* the input of preload_partition */
};

struct stz_debug_info {
    struct stz_pool pool;
    struct partition partitions[MAX_PARTITIONS];
    size_t partition_count;
    struct stz_split_locator split_locator; /* zeroed unless the module has skeleton units */
};

void stz_debug_info_destroy(struct stz_debug_info *info)
{
    if (!info)
        return;
    for (struct partition *partition = info->partitions;
         partition < info->partitions + MAX_PARTITIONS; partition++) {
        stz_dwarf_units_deinit(&partition->lookup.units);
        dwarf_end(partition->dwarf);
        dwarf_end(partition->supplement);
        stz_pool_deinit(&partition->pool);
    }
    stz_split_locator_deinit(&info->split_locator);
    stz_pool_deinit(&info->pool);
}
STZ_DEFINE_AUTO(stz_debug_info)

/*
 * Opens a second handle for the file of `dwarf`. The first open succeeded, so a failure means that
 * memory is exhausted.
 */
static struct stz_error *duplicate_handle(Dwarf *dwarf, Dwarf **duplicate)
{
    return stz_check_allocation(*duplicate =
                                    dwarf_begin_elf(dwarf_getelf(dwarf), DWARF_C_READ, NULL));
}

struct stz_error *stz_debug_info_create(Dwarf *dwarf, Dwarf *supplement, uint64_t code_start,
                                        const struct stz_split_search_paths *split_paths,
                                        struct stz_debug_info **info)
{
    STZ_AUTO(stz_debug_info) *new_info =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_debug_info);
    STZ_TRY(stz_check_allocation(new_info));
    struct stz_dwarf_units units;
    STZ_TRY(
        stz_dwarf_units_init(&units, &new_info->partitions[0].pool, dwarf, supplement, code_start));
    if (units.has_skeletons) {
        units.split_locator = &new_info->split_locator;
        STZ_TRY(
            stz_split_locator_init(&new_info->split_locator, &new_info->pool, dwarf, split_paths));
    }
    stz_dwarf_lookup_init(&new_info->partitions[0].lookup, units);

    uint64_t last_root_offset = units.root_offsets.count ? STZ_LAST(&units.root_offsets) : 0;
    new_info->partition_count =
        (size_t)STZ_MIN(1 + last_root_offset / BYTES_PER_PARTITION, MAX_PARTITIONS);
    for (struct partition *partition = new_info->partitions + 1;
         partition < new_info->partitions + new_info->partition_count; partition++) {
        STZ_TRY(duplicate_handle(dwarf, &partition->dwarf));
        if (supplement) {
            STZ_TRY(duplicate_handle(supplement, &partition->supplement));
            stz_dwarf_set_supplement(partition->dwarf, partition->supplement);
        }
        stz_dwarf_lookup_init(&partition->lookup,
                              stz_dwarf_units_share_index(&units, &partition->pool,
                                                          partition->dwarf, partition->supplement));
    }
    *info = STZ_MOVE(new_info);
    return NULL;
}

bool stz_debug_info_has_code(const struct stz_debug_info *info)
{
    return info->partitions[0].lookup.units.code_ranges.count;
}

/*
 * Returns the partition of the unit that contains `address`, or NULL. Stores that unit's interval,
 * or else the gap, in `*unit_range`.
 */
static struct partition *find_partition(struct stz_debug_info *info, uint64_t address,
                                        struct stz_address_interval *unit_range)
{
    *unit_range =
        stz_interval_set_find_interval(&info->partitions[0].lookup.units.code_ranges, address);
    return unit_range->owner_index == STZ_NO_INDEX
               ? NULL
               : &info->partitions[unit_range->owner_index % info->partition_count];
}

/* A parallel task: preloads the addresses of partition `index`. */
static struct stz_error *preload_partition(void *partitions, size_t index)
{
    struct partition *partition = (struct partition *)partitions + index;
    struct stz_address_interval preloaded_range = {0};
    STZ_EACH (address, &partition->addresses) {
        if (preloaded_range.start <= *address && *address < preloaded_range.end)
            continue;
        preloaded_range =
            stz_interval_set_find_interval(&partition->lookup.units.code_ranges, *address);
        STZ_TRY(stz_dwarf_lookup_preload_address(&partition->lookup, &preloaded_range, *address));
    }
    return NULL;
}

struct stz_error *stz_debug_info_preload_addresses(struct stz_debug_info *info,
                                                   const stz_u64_vector *addresses)
{
    size_t active_count = 0;
    for (size_t i = 0; i < info->partition_count; i++)
        info->partitions[i].addresses.count = 0;
    STZ_EACH (address, addresses) {
        struct partition *partition =
            find_partition(info, *address, &(struct stz_address_interval){0});
        if (!partition)
            continue;
        active_count += !partition->addresses.count;
        STZ_TRY(STZ_PUSH(&info->pool, &partition->addresses, *address));
    }
    return stz_parallel_run_tasks(info->partition_count, active_count, preload_partition,
                                  info->partitions);
}

static bool has_failed_read(const struct stz_debug_info *info)
{
    const struct stz_dwarf_units *units = &info->partitions[0].lookup.units;
    STZ_EACH (package, &info->split_locator.packages)
        if (stz_pager_has_failed(package->elf.pager))
            return true;
    return stz_pager_has_failed(units->primary.sections.pager) ||
           stz_pager_has_failed(units->supplement.sections.pager);
}

struct stz_error *stz_debug_info_find_location(struct stz_debug_info *info, uint64_t address,
                                               struct stz_source_location *location)
{
    *location = (struct stz_source_location){0};
    struct partition *partition = find_partition(info, address, &location->valid_range);
    struct stz_address_interval unit_range = location->valid_range;
    if (partition)
        STZ_TRY(stz_dwarf_lookup_find_location(&partition->lookup, unit_range, address, location));
    /* Any cached result may come from pages that could not be read. */
    if (has_failed_read(info))
        *location = (struct stz_source_location){
            .valid_range = unit_range,
            .incomplete_reason = "the file with the debug information changed while it was read"};
    return NULL;
}
