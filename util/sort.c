/* An LSD radix sort that skips the digits in which no keys differ, and a counting sort. */
#include "util/sort.h"

enum { DIGIT_BITS = 11, RADIX = 1 << DIGIT_BITS, MAX_INSERTION_SORT_COUNT = 48 };

static void sort_by_insertion(struct stz_sort_entry *items, size_t count)
{
    for (size_t i = 1; i < count; i++)
        for (size_t j = i; j > 0 && items[j - 1].key > items[j].key; j--)
            STZ_SWAP(items[j - 1], items[j]);
}

static void sort_by_digit(const struct stz_sort_entry *source, struct stz_sort_entry *destination,
                          size_t count, int shift)
{
    size_t next_position[RADIX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next_position[(source[i].key >> shift) % RADIX + 1]++;
    for (size_t digit = 1; digit < RADIX; digit++)
        next_position[digit] += next_position[digit - 1];
    for (size_t i = 0; i < count; i++)
        destination[next_position[(source[i].key >> shift) % RADIX]++] = source[i];
}

struct stz_error *stz_radix_sort_entries(struct stz_pool *pool, stz_sort_entry_vector *entries)
{
    if (entries->count <= MAX_INSERTION_SORT_COUNT) {
        sort_by_insertion(entries->items, entries->count);
        return NULL;
    }
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < entries->count; i++) {
        varying_bits |= entries->items[i].key ^ entries->items[0].key;
        is_sorted &= entries->items[i - 1].key <= entries->items[i].key;
    }
    if (is_sorted)
        return NULL;

    stz_sort_entry_vector spare_entries = {0};
    STZ_TRY(STZ_RESIZE(pool, &spare_entries, entries->count));
    while (varying_bits) {
        int shift = __builtin_ctzll(varying_bits);
        sort_by_digit(entries->items, spare_entries.items, entries->count, shift);
        STZ_SWAP(*entries, spare_entries);
        varying_bits &= ~((uint64_t)(RADIX - 1) << shift);
    }
    stz_pool_free(pool, spare_entries.items);
    return NULL;
}

struct stz_error *stz_counting_sort_indices(struct stz_pool *pool, const stz_u32_vector *keys,
                                            size_t bound, stz_u32_vector *indices)
{
    STZ_SCOPED(stz_pool) scratch = {.allocator = pool->allocator};
    uint32_t *next_position;
    STZ_TRY(STZ_NEW(&scratch, next_position, bound + 1));
    STZ_TRY(STZ_RESIZE(pool, indices, keys->count));
    for (size_t i = 0; i < keys->count; i++)
        next_position[keys->items[i] + 1]++;
    for (size_t key = 1; key < bound; key++)
        next_position[key] += next_position[key - 1];
    for (uint32_t i = 0; i < keys->count; i++)
        indices->items[next_position[keys->items[i]]++] = i;
    return NULL;
}
