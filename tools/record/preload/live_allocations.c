/*
 * A hash table with linear probing, sharded to reduce lock contention. It allocates with mmap, and
 * cannot use util/map.h, whose pool and errors call malloc.
 */
#include "tools/record/preload/live_allocations.h"

#include <string.h>
#include <sys/mman.h>

enum { SHARD_BITS = 6, INITIAL_CAPACITY_BITS = 8 };

struct slot {
    uint64_t address, serial; /* both 0 if empty */
};

/* A shard's lock also protects the filter counters of its addresses. */
static struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct slot *slots;     /* NULL until the first insertion */
    uint32_t capacity_bits; /* the base-2 logarithm of the number of slots */
    size_t entry_count;
} shards[1 << SHARD_BITS];

_Atomic uint16_t stz_live_filter[1 << STZ_LIVE_FILTER_BITS];

static size_t get_capacity(const struct shard *shard)
{
    return shard->slots ? (size_t)1 << shard->capacity_bits : 0;
}

/* Returns the index at which probing for `address` starts. The top hash bits select the shard. */
static size_t compute_home_index(const struct shard *shard, uint64_t address)
{
    return stz_live_table_compute_index(stz_live_table_hash_group(address) << SHARD_BITS, address,
                                        shard->capacity_bits);
}

/* Returns the slot that contains `address`, or the empty slot where it would be inserted. */
static struct slot *find_slot(const struct shard *shard, uint64_t address)
{
    size_t i = compute_home_index(shard, address);
    while (shard->slots[i].address && shard->slots[i].address != address)
        i = (i + 1) & (get_capacity(shard) - 1);
    return &shard->slots[i];
}

/* Doubles the capacity of `shard`. Returns false if mmap fails. */
static bool grow_shard(struct shard *shard)
{
    struct slot *old_slots = shard->slots;
    size_t old_capacity = get_capacity(shard);
    uint32_t capacity_bits = old_slots ? shard->capacity_bits + 1 : INITIAL_CAPACITY_BITS;
    struct slot *slots = mmap(NULL, sizeof *slots << capacity_bits, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (slots == MAP_FAILED)
        return false;
    shard->slots = slots;
    shard->capacity_bits = capacity_bits;
    for (size_t i = 0; i < old_capacity; i++)
        if (old_slots[i].address)
            *find_slot(shard, old_slots[i].address) = old_slots[i];
    if (old_slots)
        munmap(old_slots, old_capacity * sizeof *old_slots);
    return true;
}

/* Backward-shift deletion: moves later entries into the gap, so that probing still finds them. */
static void remove_slot(struct shard *shard, size_t gap_index)
{
    size_t mask = get_capacity(shard) - 1;
    for (size_t i = (gap_index + 1) & mask; shard->slots[i].address; i = (i + 1) & mask) {
        if (((i - compute_home_index(shard, shard->slots[i].address)) & mask) >=
            ((i - gap_index) & mask)) {
            shard->slots[gap_index] = shard->slots[i];
            gap_index = i;
        }
    }
    shard->slots[gap_index] = (struct slot){0};
}

/* Adds `delta`, 1 or -1, to the entry count of `shard` and to the filter counter of `address`. */
static void update_counts(struct shard *shard, uint64_t address, int delta)
{
    _Atomic uint16_t *counter = stz_live_filter_get_counter(address);
    uint16_t old_count = atomic_load_explicit(counter, memory_order_relaxed);
    if (old_count != UINT16_MAX) /* saturation is permanent, and costs only extra lookups */
        atomic_store_explicit(counter, (uint16_t)(old_count + delta), memory_order_relaxed);
    shard->entry_count += (size_t)delta;
}

static uint64_t exchange_in_shard(struct shard *shard, uint64_t address, uint64_t serial)
{
    if (serial && shard->entry_count >= get_capacity(shard) / 2 && !grow_shard(shard))
        return 0;
    if (!serial && !shard->entry_count)
        return 0;
    struct slot *slot = find_slot(shard, address);
    uint64_t old_serial = slot->serial;
    if (serial)
        *slot = (struct slot){address, serial};
    else if (old_serial)
        remove_slot(shard, (size_t)(slot - shard->slots));
    if (!serial != !old_serial)
        update_counts(shard, address, serial ? 1 : -1);
    return old_serial;
}

static struct shard *get_shard(uint64_t address)
{
    return &shards[stz_live_table_hash_group(address) >> (64 - SHARD_BITS)];
}

uint64_t stz_live_table_exchange_serial(uint64_t address, uint64_t serial)
{
    struct shard *shard = get_shard(address);
    pthread_mutex_lock(&shard->lock);
    uint64_t old_serial = exchange_in_shard(shard, address, serial);
    pthread_mutex_unlock(&shard->lock);
    return old_serial;
}

/* The old slots are leaked, because another thread may have been resizing them during a fork. */
void stz_live_table_clear_entries(bool disable_filter)
{
    for (size_t i = 0; i < STZ_COUNT_OF(shards); i++)
        shards[i] = (struct shard){PTHREAD_MUTEX_INITIALIZER};
    memset((void *)stz_live_filter, disable_filter ? UINT8_MAX : 0, sizeof stz_live_filter);
}
