/*
 * A hash map that assigns each distinct key a dense index, in insertion order from 0. Store values
 * in a parallel vector. Keys are compared as bytes, so a key struct must have no padding. The keys
 * of one map either all have a fixed size or are all variable-size. A zero-initialized map is
 * empty.
 *
 * The hash has a random seed, so input cannot be crafted to collide. Indices do not depend on it.
 */
#ifndef STZ_UTIL_MAP_H
#define STZ_UTIL_MAP_H

#include "util/vector.h"

#define STZ_NO_INDEX UINT32_MAX /* the result of a failed lookup */

struct stz_map_slot {
    uint32_t hash;
    uint32_t index_plus_one; /* 0 in an empty slot */
};

struct stz_map {
    size_t count;         /* number of keys */
    stz_byte_vector keys; /* concatenated in index order */
    stz_u64_vector ends;  /* end offset of each key; variable-size keys only */
    struct stz_map_slot *slots;
    size_t mask; /* slot count - 1 */
    uint64_t seed;
};

/* Returns an unpredictable seed for a hash function. Cannot fail. */
uint64_t stz_hash_generate_seed(void);

/* Removes all keys from `map`, and keeps its capacity. */
void stz_map_clear(struct stz_map *map);
/* Doubles the slot count of `map`, whose memory is in `pool`. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_map_grow(struct stz_pool *pool, struct stz_map *map);

/* Returns the hash `state` with `word` mixed in, by a folded 128-bit multiplication. */
static inline uint64_t stz_hash_mix_word(uint64_t state, uint64_t word)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Returns the hash of the `size` bytes at `key`. The first growth of `map` sets its seed. */
static inline uint32_t stz_map_hash_key(const struct stz_map *map, const void *key, size_t size)
{
    const uint8_t *bytes = key;
    uint64_t state = map->seed, word;
    for (size_t remaining = size; remaining >= sizeof word;
         remaining -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = stz_hash_mix_word(state, word);
    }
    word = size;
    for (size_t i = 0; i < size % sizeof word; i++)
        word = word << 8 | bytes[i];
    return (uint32_t)stz_hash_mix_word(state, word);
}

/*
 * Returns the variable-size key at `index`, and stores its size in `*size`. The next insertion
 * invalidates the pointer.
 */
static inline const void *stz_map_get_key_bytes(const struct stz_map *map, uint32_t index,
                                                size_t *size)
{
    size_t start = index ? map->ends.items[index - 1] : 0;
    *size = map->ends.items[index] - start;
    return map->keys.items + start;
}

/* Returns the slot that contains `key`, or else the empty slot where it would be inserted. */
static inline __attribute__((always_inline)) struct stz_map_slot *
stz_map_probe_slot(const struct stz_map *map, const void *key, size_t size, bool is_variable_size,
                   uint32_t hash)
{
    for (size_t i = hash & map->mask;; i = (i + 1) & map->mask) {
        struct stz_map_slot *slot = &map->slots[i];
        if (!slot->index_plus_one)
            return slot;
        if (slot->hash != hash)
            continue;
        size_t stored_size = size;
        const void *stored_key =
            is_variable_size ? stz_map_get_key_bytes(map, slot->index_plus_one - 1, &stored_size)
                             : map->keys.items + (slot->index_plus_one - 1) * size;
        if (stored_size == size && (size == 0 || memcmp(stored_key, key, size) == 0))
            return slot;
    }
}

/* Returns the index of `key`, or STZ_NO_INDEX. Use STZ_FIND or stz_map_find_bytes. */
static inline __attribute__((always_inline)) uint32_t
stz_map_find(const struct stz_map *map, const void *key, size_t size, bool is_variable_size)
{
    if (!map->count)
        return STZ_NO_INDEX;
    return stz_map_probe_slot(map, key, size, is_variable_size, stz_map_hash_key(map, key, size))
               ->index_plus_one -
           1;
}

/* Grows `map` if one more key would fill over half of its slots. Fails if out of memory. */
static inline STZ_MUST_USE struct stz_error *stz_map_reserve_slot(struct stz_pool *pool,
                                                                  struct stz_map *map)
{
    return map->count >= map->mask / 2 ? stz_map_grow(pool, map) : NULL;
}

/*
 * Like stz_map_intern, with a precomputed `hash`; `map` must have a free slot. Keys that are
 * already random may use their own bits as `hash`, if every key of the map does.
 */
static inline STZ_MUST_USE __attribute__((always_inline)) struct stz_error *
stz_map_intern_hashed(struct stz_pool *pool, struct stz_map *map, const void *key, size_t size,
                      bool is_variable_size, uint32_t hash, uint32_t *index)
{
    struct stz_map_slot *slot = stz_map_probe_slot(map, key, size, is_variable_size, hash);
    if (!slot->index_plus_one) {
        if (is_variable_size)
            STZ_TRY(STZ_RESERVE(pool, &map->ends, map->count + 1));
        STZ_TRY(STZ_APPEND(pool, &map->keys, key, size));
        if (is_variable_size)
            map->ends.items[map->ends.count++] = map->keys.count;
        *slot = (struct stz_map_slot){hash, (uint32_t)++map->count};
    }
    *index = slot->index_plus_one - 1;
    return NULL;
}

/*
 * Stores the index of `key` in `*index`, inserting a copy of `key` if it is new. A new key's index
 * is the previous `count`. Fails if out of memory. Use STZ_INTERN or stz_map_intern_bytes.
 */
static inline STZ_MUST_USE __attribute__((always_inline)) struct stz_error *
stz_map_intern(struct stz_pool *pool, struct stz_map *map, const void *key, size_t size,
               bool is_variable_size, uint32_t *index)
{
    STZ_TRY(stz_map_reserve_slot(pool, map));
    return stz_map_intern_hashed(pool, map, key, size, is_variable_size,
                                 stz_map_hash_key(map, key, size), index);
}

/* Insertion and lookup of fixed-size keys. `key` is a typed pointer. */
#define STZ_INTERN(pool, map, key, index)                                                          \
    stz_map_intern(pool, map, key, sizeof *(key), false, index)
#define STZ_FIND(map, key) stz_map_find(map, key, sizeof *(key), false)
/* The fixed-size keys as an array of `type`. The next insertion invalidates it. */
#define STZ_KEYS(map, type) ((const type *)(const void *)(map)->keys.items)

/* Whether `key` is at `index`, which may be stale or out of range. Computes no hash. */
#define STZ_IS_KEY_AT(map, index, key)                                                             \
    ((index) < (map)->count &&                                                                     \
     memcmp((map)->keys.items + (index) * sizeof *(key), key, sizeof *(key)) == 0)

/* Like STZ_INTERN, but first tries the index in `*index`. Faster for runs of equal keys. */
#define STZ_INTERN_WITH_HINT(pool, map, key, index)                                                \
    (STZ_IS_KEY_AT(map, *(index), key) ? NULL : STZ_INTERN(pool, map, key, index))

/* Prefetches the first slot that a lookup with `hash` will probe. */
static inline void stz_map_prefetch_slot(const struct stz_map *map, uint32_t hash)
{
    if (map->count)
        __builtin_prefetch(&map->slots[hash & map->mask]);
}

/* Prefetches the `size`-byte key in that slot. Call it some time after stz_map_prefetch_slot. */
static inline void stz_map_prefetch_key(const struct stz_map *map, uint32_t hash, size_t size)
{
    if (!map->count)
        return;
    struct stz_map_slot slot = map->slots[hash & map->mask];
    bool is_hash_match = (slot.index_plus_one != 0) & (slot.hash == hash);
    __builtin_prefetch(map->keys.items +
                       ((slot.index_plus_one - 1) & -(uint32_t)is_hash_match) * size);
}

#define STZ_PREFETCH_SLOT(map, key)                                                                \
    stz_map_prefetch_slot(map, stz_map_hash_key(map, key, sizeof *(key)))
#define STZ_PREFETCH_KEY(map, key)                                                                 \
    stz_map_prefetch_key(map, stz_map_hash_key(map, key, sizeof *(key)), sizeof *(key))

/* Removes the fixed-size key at `index`, which has `size` bytes. The last key moves to `index`. */
void stz_map_remove(struct stz_map *map, uint32_t index, size_t size);

/* stz_map_intern for variable-size keys. */
STZ_MUST_USE struct stz_error *stz_map_intern_bytes(struct stz_pool *pool, struct stz_map *map,
                                                    const void *key, size_t size, uint32_t *index);
/* stz_map_find for variable-size keys. */
uint32_t stz_map_find_bytes(const struct stz_map *map, const void *key, size_t size);

#endif
