/*
 * Maps the address of each live sampled allocation to its serial number, so that its free can be
 * reported. A counting filter lets most frees skip the table without taking a lock. Only the filter
 * is async-signal-safe.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_LIVE_ALLOCATIONS_H
#define STZ_TOOLS_RECORD_PRELOAD_LIVE_ALLOCATIONS_H

#include "tools/record/preload/preload.h"

/* The base-2 logarithms of these sizes. */
enum {
    STZ_LIVE_FILTER_BITS = 14, /* counters in the filter */
    STZ_LIVE_GROUP_BITS = 8,   /* bytes in a group: an aligned range of addresses with one hash */
    STZ_LIVE_SPACING_BITS = 5, /* bytes of a group that share one index */
};

/* The number of table entries for each filter index. A counter saturates at UINT16_MAX. */
extern _Atomic uint16_t stz_live_filter[1 << STZ_LIVE_FILTER_BITS];

/*
 * Returns the hash of the group that contains `address`. Neighboring allocations tend to be
 * allocated and freed together, so a group shares cache lines in the filter and the table.
 */
static inline uint64_t stz_live_table_hash_group(uint64_t address)
{
    return (address >> STZ_LIVE_GROUP_BITS) * STZ_GOLDEN_RATIO;
}

/*
 * Returns an index of `index_bits` bits. The high bits of `group_hash` select a run of consecutive
 * indices, and the offset of `address` in its group selects one of them.
 */
static inline size_t stz_live_table_compute_index(uint64_t group_hash, uint64_t address,
                                                  uint32_t index_bits)
{
    return group_hash >> (64 - index_bits) ^
           address % (1 << STZ_LIVE_GROUP_BITS) >> STZ_LIVE_SPACING_BITS;
}

/* Returns the filter's counter for `address`. */
static inline _Atomic uint16_t *stz_live_filter_get_counter(uint64_t address)
{
    return &stz_live_filter[stz_live_table_compute_index(stz_live_table_hash_group(address),
                                                         address, STZ_LIVE_FILTER_BITS)];
}

/* Returns false if `pointer` is certainly not a live sampled allocation. */
static inline bool stz_live_filter_may_contain(const void *pointer)
{
    return atomic_load_explicit(stz_live_filter_get_counter((uintptr_t)pointer),
                                memory_order_relaxed);
}

/*
 * Sets the serial number of `address` to `serial`, or removes the entry if `serial` is 0. Returns
 * the previous serial number, or 0. If memory runs out, changes nothing and returns 0.
 */
uint64_t stz_live_table_exchange_serial(uint64_t address, uint64_t serial);

/*
 * Removes every entry. With `disable_filter`, every address passes the filter from now on. No other
 * thread may be using the table.
 */
void stz_live_table_clear_entries(bool disable_filter);

#endif
