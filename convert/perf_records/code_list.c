/* The list of generated code, and its segment tree index. See code_list.h. */
#include "convert/perf_records/code_list.h"

#include "util/sort.h"

void stz_perf_code_list_deinit(struct stz_perf_code_list *list)
{
    stz_pool_deinit(&list->pool);
}

struct stz_error *stz_perf_code_list_add_code(struct stz_perf_code_list *list,
                                              struct stz_perf_code code)
{
    if (!code.size || code.size > UINT64_MAX - code.address)
        return NULL;
    return STZ_PUSH(&list->pool, &list->codes, code);
}

struct stz_error *stz_perf_code_list_intern_name(struct stz_perf_code_list *list, const void *name,
                                                 size_t length, uint32_t *name_index)
{
    return stz_map_intern_bytes(&list->pool, &list->names, name, length, name_index);
}

size_t stz_perf_addresses_find_lower_bound(const stz_u64_vector *sorted_addresses, uint64_t address)
{
    return STZ_SEARCH(i, 0, sorted_addresses->count, sorted_addresses->items[i] < address);
}

/* Combines two matches for one address. The later code is selected. */
static struct stz_perf_code_match merge_matches(const struct stz_perf_code_list *list,
                                                struct stz_perf_code_match a,
                                                struct stz_perf_code_match b)
{
    if (!a.code_number || !b.code_number)
        return a.code_number ? a : b;
    const struct stz_perf_code *codes = list->codes.items;
    bool names_differ = codes[a.code_number - 1].name_index != codes[b.code_number - 1].name_index;
    return (struct stz_perf_code_match){
        .code_number = STZ_MAX(a.code_number, b.code_number),
        .is_ambiguous = a.is_ambiguous || b.is_ambiguous || names_differ,
    };
}

static struct stz_error *collect_boundaries(struct stz_perf_code_list *list)
{
    stz_sort_entry_vector addresses = {0};
    STZ_EACH (code, &list->codes) {
        STZ_TRY(STZ_PUSH(&list->pool, &addresses, {code->address}));
        STZ_TRY(STZ_PUSH(&list->pool, &addresses, {code->address + code->size}));
    }
    STZ_TRY(stz_radix_sort_entries(&list->pool, &addresses));
    STZ_EACH (address, &addresses)
        if (!list->boundaries.count || STZ_LAST(&list->boundaries) != address->key)
            STZ_TRY(STZ_PUSH(&list->pool, &list->boundaries, address->key));
    stz_pool_free(&list->pool, addresses.items);
    return NULL;
}

struct stz_error *stz_perf_code_list_build_index(struct stz_perf_code_list *list)
{
    STZ_TRY(collect_boundaries(list));
    const stz_u64_vector *boundaries = &list->boundaries;
    size_t first_leaf = boundaries->count;
    STZ_TRY(STZ_RESET(&list->pool, &list->segment_tree, 2 * boundaries->count));
    struct stz_perf_code_match *nodes = list->segment_tree.items;
    for (uint32_t i = 0; i < list->codes.count; i++) {
        const struct stz_perf_code *code = &list->codes.items[i];
        struct stz_perf_code_match match = {.code_number = i + 1};
        size_t low = first_leaf + stz_perf_addresses_find_lower_bound(boundaries, code->address);
        size_t high = first_leaf +
                      stz_perf_addresses_find_lower_bound(boundaries, code->address + code->size);
        /* Update the smallest set of nodes that covers the leaves from `low` up to `high`. */
        for (; low < high; low = (low + 1) / 2, high /= 2) {
            if (low % 2)
                nodes[low] = merge_matches(list, nodes[low], match);
            if (high % 2)
                nodes[high - 1] = merge_matches(list, nodes[high - 1], match);
        }
    }
    return NULL;
}

struct stz_perf_code_match stz_perf_code_list_find_code(const struct stz_perf_code_list *list,
                                                        uint64_t address, size_t *segment_index)
{
    struct stz_perf_code_match match = {0};
    size_t next_boundary = stz_perf_addresses_find_lower_bound(&list->boundaries, address + 1);
    *segment_index = next_boundary - 1;
    for (size_t node = next_boundary ? list->boundaries.count + *segment_index : 0; node; node /= 2)
        match = merge_matches(list, match, list->segment_tree.items[node]);
    return match;
}
