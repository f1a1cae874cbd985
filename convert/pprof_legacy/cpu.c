/*
 * Parses gperftools' CPU profile. It consists of machine words: the header 0, 3, 0, PERIOD, 0, then
 * records of a count, a depth and addresses, then the trailer 0, 1, 0. The memory map follows as
 * text.
 */
#include "convert/pprof_legacy/profile.h"
#include "util/limit_check.h"

enum {
    HEADER_WORD_COUNT = 5,
    PERIOD_INDEX = 3,
    NANOSECONDS_PER_MICROSECOND = 1000,
};

struct word_layout {
    size_t size; /* in bytes; 0 if unknown */
    bool is_big_endian;
};

static uint64_t get_word(struct word_layout layout, struct stz_cursor words, size_t index)
{
    words.position += index * layout.size;
    uint64_t word = stz_cursor_read_unsigned(&words, layout.size);
    return layout.is_big_endian ? __builtin_bswap64(word) >> (64 - 8 * layout.size) : word;
}

static struct word_layout detect_layout(struct stz_cursor prefix)
{
    static const struct word_layout layouts[] = {{8}, {4}, {8, true}, {4, true}};
    for (size_t i = 0; i < STZ_COUNT_OF(layouts); i++) {
        struct word_layout layout = layouts[i];
        if (prefix.size >= HEADER_WORD_COUNT * layout.size && get_word(layout, prefix, 0) == 0 &&
            get_word(layout, prefix, 1) == 3 && get_word(layout, prefix, 2) == 0 &&
            get_word(layout, prefix, PERIOD_INDEX) != 0 && get_word(layout, prefix, 4) == 0)
            return layout;
    }
    return (struct word_layout){0};
}

bool stz_legacy_has_cpu_header(struct stz_cursor prefix)
{
    return detect_layout(prefix).size != 0;
}

static struct stz_error *peek_record(struct stz_stream *stream, size_t size,
                                     struct stz_cursor *words)
{
    STZ_TRY(stz_stream_peek(stream, size, words));
    if (words->size < size)
        return STZ_MALFORMED("at byte %" PRIu64 ": the record is truncated to %zu bytes: expected "
                             "at least %zu",
                             words->origin, words->size, size);
    return NULL;
}

static struct stz_error *parse_records(struct stz_legacy_profile *profile,
                                       struct word_layout layout, int64_t period)
{
    struct stz_stream *stream = profile->job->stream;
    for (;;) {
        struct stz_cursor words;
        STZ_TRY(peek_record(stream, 2 * layout.size, &words));
        uint64_t count = get_word(layout, words, 0), depth = get_word(layout, words, 1);
        if (depth > STZ_MAX_STACK_DEPTH || count > (uint64_t)(INT64_MAX / period))
            return STZ_MALFORMED("at byte %" PRIu64 ": the record has count %" PRIu64
                                 " and depth %" PRIu64 ": expected at most %" PRId64 " and %d",
                                 words.origin, count, depth, INT64_MAX / period,
                                 STZ_MAX_STACK_DEPTH);
        STZ_TRY(peek_record(stream, (2 + depth) * layout.size, &words));
        stz_stream_consume(stream, (2 + depth) * layout.size);
        if (count == 0 && depth == 1 && get_word(layout, words, 2) == 0)
            return NULL;
        struct stz_legacy_record record = {
            profile->pcs.count, depth, {(int64_t)count, (int64_t)count * period}};
        for (size_t i = 0; i < depth; i++)
            STZ_TRY(STZ_PUSH(&profile->pool, &profile->pcs, get_word(layout, words, 2 + i)));
        STZ_TRY(STZ_PUSH(&profile->pool, &profile->records, record));
    }
}

static struct stz_error *parse_map_line(void *profile, const struct stz_line *line)
{
    return stz_legacy_profile_parse_mapping(profile, line);
}

struct stz_error *stz_legacy_profile_parse_cpu(struct stz_legacy_profile *profile)
{
    struct stz_import_job *job = profile->job;
    struct stz_cursor header;
    STZ_TRY(stz_stream_peek(job->stream, HEADER_WORD_COUNT * sizeof(uint64_t), &header));
    struct word_layout layout = detect_layout(header);
    if (!layout.size)
        return STZ_MALFORMED("at byte 0: the header is invalid: expected the words 0, 3, 0");
    uint64_t microseconds = get_word(layout, header, PERIOD_INDEX);
    STZ_TRY(stz_error_add_offset(
        stz_value_check_limit("the period in microseconds", microseconds, UINT32_MAX),
        PERIOD_INDEX * layout.size));
    stz_stream_consume(job->stream, HEADER_WORD_COUNT * layout.size);

    struct stz_source source = {"gperftools",
                                .period = (int64_t)microseconds * NANOSECONDS_PER_MICROSECOND,
                                .period_type = "cpu", .period_unit = "nanoseconds"};
    STZ_TRY(stz_writer_add_source(job->writer, &source, &profile->source));
    profile->kind = STZ_LEGACY_CPU;
    profile->value_types[profile->value_count++] = (struct stz_value_type){"samples", "count"};
    profile->value_types[profile->value_count++] = (struct stz_value_type){"cpu", "nanoseconds"};
    STZ_TRY(parse_records(profile, layout, source.period));
    return stz_stream_visit_lines(job->stream, &(struct stz_line){0}, parse_map_line, profile);
}
