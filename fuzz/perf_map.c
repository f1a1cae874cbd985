/* Fuzzes the perf map parser and Dart names, and compares the index with a linear search. */
#include "convert/perf_records/code_list.h"
#include "native/dart_name.h"

enum { MAX_CHECKED_BOUNDARIES = 128 };

static void check_lookup(const struct stz_perf_code_list *list, uint64_t address)
{
    const struct stz_perf_code *codes = list->codes.items;
    struct stz_perf_code_match expected = {0};
    for (uint32_t i = 0; i < list->codes.count; i++) {
        if (address - codes[i].address >= codes[i].size)
            continue;
        expected.is_ambiguous |= expected.code_number &&
                                 codes[expected.code_number - 1].name_index != codes[i].name_index;
        expected.code_number = i + 1;
    }
    size_t segment_index;
    struct stz_perf_code_match actual = stz_perf_code_list_find_code(list, address, &segment_index);
    if (actual.code_number != expected.code_number || actual.is_ambiguous != expected.is_ambiguous)
        abort();
    if (actual.code_number && (address < list->boundaries.items[segment_index] ||
                               address >= list->boundaries.items[segment_index + 1]))
        abort();
}

static struct stz_error *decode_dart_names(struct stz_perf_code_list *list)
{
    for (uint32_t i = 0; i < list->names.count; i++) {
        size_t length;
        const char *name = stz_map_get_key_bytes(&list->names, i, &length);
        struct stz_function function = {stz_pool_copy_string(&list->pool, name, length)};
        STZ_TRY(stz_check_allocation(function.name));
        STZ_TRY(
            stz_dart_name_decode_function(&list->pool, &list->names, &function, &(uint32_t){0}));
    }
    return NULL;
}

static struct stz_error *check_perf_map(const uint8_t *data, size_t size)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_SCOPED(stz_perf_code_list) list = {0};
    STZ_TRY(stz_stream_from_memory(data, size, &stream));
    STZ_TRY(stz_perf_code_list_read_perf_map(&list, stream));
    STZ_TRY(stz_perf_code_list_build_index(&list));
    for (size_t i = 0; i < STZ_MIN(list.boundaries.count, MAX_CHECKED_BOUNDARIES); i++) {
        check_lookup(&list, list.boundaries.items[i] - 1);
        check_lookup(&list, list.boundaries.items[i]);
    }
    return decode_dart_names(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stz_error_destroy(check_perf_map(data, size));
    return 0;
}
