/* The map operations that are not inlined. The table uses open addressing with linear probing. */
#include "util/map.h"

#include <sys/random.h>
#include <time.h>

uint64_t stz_hash_generate_seed(void)
{
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;
    /* getrandom fails early in boot and in some sandboxes. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return stz_hash_mix_word(stz_hash_mix_word((uintptr_t)&now, (uint64_t)now.tv_sec),
                             (uint64_t)now.tv_nsec);
}

void stz_map_clear(struct stz_map *map)
{
    if (map->count)
        memset(map->slots, 0, (map->mask + 1) * sizeof *map->slots);
    map->count = map->keys.count = map->ends.count = 0;
}

struct stz_error *stz_map_grow(struct stz_pool *pool, struct stz_map *map)
{
    size_t old_slot_count = map->slots ? map->mask + 1 : 0, size = STZ_MAX(old_slot_count * 2, 16);
    struct stz_map_slot *slots =
        size > UINT32_MAX ? NULL : stz_pool_resize(pool, NULL, size, sizeof *slots);
    if (!slots)
        return stz_error_get_out_of_memory();
    memset(slots, 0, size * sizeof *slots);
    if (!old_slot_count)
        map->seed = stz_hash_generate_seed();

    for (size_t old_index = 0; old_index < old_slot_count; old_index++) {
        if (!map->slots[old_index].index_plus_one)
            continue;
        size_t i = map->slots[old_index].hash & (size - 1);
        while (slots[i].index_plus_one)
            i = (i + 1) & (size - 1);
        slots[i] = map->slots[old_index];
    }
    stz_pool_free(pool, map->slots);
    map->slots = slots;
    map->mask = size - 1;
    return NULL;
}

static struct stz_map_slot *find_slot_by_index(const struct stz_map *map, size_t index, size_t size)
{
    const void *key = map->keys.items + index * size;
    return stz_map_probe_slot(map, key, size, false, stz_map_hash_key(map, key, size));
}

void stz_map_remove(struct stz_map *map, uint32_t index, size_t size)
{
    /* Backward-shift deletion: move each later slot of the cluster into the hole, unless the hole
     * is before the slot that its hash selects. */
    size_t hole = (size_t)(find_slot_by_index(map, index, size) - map->slots);
    for (size_t i = (hole + 1) & map->mask; map->slots[i].index_plus_one; i = (i + 1) & map->mask) {
        if (((i - map->slots[i].hash) & map->mask) >= ((i - hole) & map->mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].index_plus_one = 0;

    size_t last_index = --map->count;
    if (index != last_index) {
        find_slot_by_index(map, last_index, size)->index_plus_one = index + 1;
        memcpy(map->keys.items + index * size, map->keys.items + last_index * size, size);
    }
    map->keys.count -= size;
}

struct stz_error *stz_map_intern_bytes(struct stz_pool *pool, struct stz_map *map, const void *key,
                                       size_t size, uint32_t *index)
{
    return stz_map_intern(pool, map, key, size, true, index);
}

uint32_t stz_map_find_bytes(const struct stz_map *map, const void *key, size_t size)
{
    return stz_map_find(map, key, size, true);
}
