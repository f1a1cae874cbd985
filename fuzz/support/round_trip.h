/*
 * Imports an input, exports it in every format, and checks that each export that can be imported
 * again has the same total.
 */
#ifndef STZ_FUZZ_SUPPORT_ROUND_TRIP_H
#define STZ_FUZZ_SUPPORT_ROUND_TRIP_H

#include "convert/formats.h"
#include "convert/json/json_keys.h"
#include "util/memory_sink.h"
#include "util/units.h"

#include <stdio.h>

/* An input, and everything that was derived from it. */
struct imported_profile {
    struct stz_stream *stream;
    struct stz_memory_sink capture;
    struct stz_writer *writer;
    struct stz_reader *reader;
    struct stz_profile *profile;
    struct stz_stacks *stacks;
};

/* Frees the members of `imported`, which may be zeroed or partly filled. */
static inline void imported_profile_deinit(struct imported_profile *imported)
{
    stz_stacks_destroy(imported->stacks);
    stz_profile_destroy(imported->profile);
    stz_reader_destroy(imported->reader);
    stz_writer_destroy(imported->writer);
    stz_memory_sink_deinit(&imported->capture);
    stz_stream_destroy(imported->stream);
}

/* Runs the probes of `format`, which must accept any `prefix`, and ignores their scores. */
static inline void run_probes(const struct stz_format *format, struct stz_cursor prefix)
{
    if (format->probe)
        format->probe(prefix);
    if (!format->probe_json || stz_json_detect_document_kind(prefix) == STZ_JSON_NONE)
        return;
    STZ_SCOPED(stz_json_keys) keys;
    stz_json_keys_init(&keys);
    stz_error_destroy(stz_json_keys_scan_prefix(&keys, prefix, prefix.size < STZ_PROBE_SIZE));
    format->probe_json(&keys);
}

/*
 * Imports the `size` bytes at `bytes` as the format named `format_name` into the zeroed `imported`.
 * Returns the error if the input is rejected. Aborts if the importer wrote a damaged capture.
 */
static inline struct stz_error *import_bytes(const char *format_name, const void *bytes,
                                             size_t size, struct imported_profile *imported)
{
    const struct stz_format *format = stz_format_find_by_name(format_name);
    STZ_TRY(stz_stream_from_memory(bytes, size, &imported->stream));
    struct stz_cursor prefix;
    STZ_TRY(stz_stream_peek(imported->stream, STZ_PROBE_SIZE, &prefix));
    run_probes(format, prefix);

    struct stz_writer_options writer_options = {.size = sizeof writer_options, .level = -1};
    STZ_TRY(stz_writer_create(stz_sink_from_memory(&imported->capture), &writer_options,
                              &imported->writer));
    struct stz_import_options options = {.size = sizeof options};
    STZ_SCOPED(stz_sample_history) history = {0};
    STZ_TRY(format->import(&(struct stz_import_job){.history = &history,
                                                    .stream = imported->stream,
                                                    .options = &options,
                                                    .writer = imported->writer}));
    STZ_TRY(stz_writer_finish(imported->writer));

    const stz_byte_vector *capture = &imported->capture.bytes;
    struct stz_input input = stz_input_from_memory("capture", capture->items, capture->count);
    STZ_TRY(stz_reader_open(&input, 1, NULL, &imported->reader));
    struct stz_query query = {.size = sizeof query, .thread_count = 1};
    STZ_TRY(stz_profile_create(imported->reader, &query, &imported->profile));
    STZ_TRY(stz_stacks_create(imported->profile, NULL, &imported->stacks));
    if (stz_reader_damage(imported->reader, &(const struct stz_damage *){NULL}))
        abort();
    return NULL;
}

/* Returns the total weight of `imported` at STZ_MAX_EXPONENT decimal places, modulo 2^64. */
static inline uint64_t compute_scaled_total(const struct imported_profile *imported)
{
    uint64_t total = (uint64_t)stz_stacks_totals(imported->stacks)->weight;
    for (uint32_t i = stz_profile_value(imported->profile)->decimals; i < STZ_MAX_EXPONENT; i++)
        total *= 10;
    return total;
}

/* Returns the factor by which `format` converts the weights of `original` to a smaller unit. */
static inline uint64_t get_unit_ratio(const struct imported_profile *original,
                                      const struct stz_format *format)
{
    const char *unit = stz_profile_value(original->profile)->unit;
    uint32_t id = format->info.export_format;
    if (id != STZ_EXPORT_FIREFOX && id != STZ_EXPORT_SPEEDSCOPE)
        return 1;
    return (uint64_t)(stz_unit_get_ratio(unit, "nanoseconds") * stz_unit_get_ratio(unit, "bytes"));
}

/* Returns whether `format` keeps the numbers of `original`. JavaScript's formats have doubles. */
static inline bool is_exactly_representable(const struct imported_profile *original,
                                            const struct stz_format *format)
{
    const int64_t max_weight = INT64_C(1) << 48, max_time = INT64_C(1) << 60;
    uint32_t id = format->info.export_format;
    return (id != STZ_EXPORT_FIREFOX && id != STZ_EXPORT_SPEEDSCOPE) ||
           (stz_profile_value(original->profile)->decimals == 0 &&
            stz_stacks_totals(original->stacks)->last_time < max_time &&
            stz_profile_get_absolute_weight(original->profile) <
                max_weight / (int64_t)get_unit_ratio(original, format));
}

/* Exports `original` as `format`. Aborts if importing the result gives a different total. */
static inline struct stz_error *export_and_compare(const struct imported_profile *original,
                                                   const struct stz_format *format,
                                                   bool split_inlined)
{
    STZ_SCOPED(stz_memory_sink) file = {0};
    struct stz_export_options options = {sizeof options, format->info.export_format, split_inlined};
    STZ_TRY(stz_export(original->profile, &options, stz_sink_from_memory(&file)));
    if (!format->import || !file.bytes.count || !is_exactly_representable(original, format))
        return NULL;
    STZ_SCOPED(imported_profile) copy = {0};
    STZ_TRY(import_bytes(format->info.name, file.bytes.items, file.bytes.count, &copy));
    if (compute_scaled_total(&copy) !=
        compute_scaled_total(original) * get_unit_ratio(original, format))
        abort();
    return NULL;
}

/* Calls export_and_compare on `original` for every format that has an exporter. */
static inline struct stz_error *export_all_formats(const struct imported_profile *original,
                                                   bool split_inlined)
{
    const struct stz_format *format;
    for (size_t i = 0; (format = stz_format_get_row(i)); i++)
        if (format->export)
            STZ_TRY(export_and_compare(original, format, split_inlined));
    return NULL;
}

/*
 * Runs the round trip on the `size` bytes at `data`, as the format named `format_name`. The first
 * import may fail. Aborts if a later step fails for any reason but a limit.
 */
static inline void check_round_trip(const char *format_name, const uint8_t *data, size_t size)
{
    STZ_SCOPED(imported_profile) original = {0};
    STZ_AUTO(stz_error) *import_error = import_bytes(format_name, data, size, &original);
    STZ_AUTO(stz_error) *error = import_error ? NULL : export_all_formats(&original, size % 2);
    if (error && error->code != STZ_ERROR_LIMIT) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
}

#endif
