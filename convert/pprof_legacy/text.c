/*
 * Parses the text profiles. The header determines the form of a record:
 *
 *     heap profile: 1: 2 [3: 4] @ heap/RATE    COUNT: BYTES [COUNT: BYTES] @ ADDRESSES
 *     heap_v2/RATE                             @ ADDRESSES, then t*: COUNT: BYTES [COUNT: BYTES]
 *     goroutine profile: total 9               COUNT @ ADDRESSES
 *     --- mutex:                               CYCLES COUNT @ ADDRESSES
 *
 * A heap record has the objects in use, then in brackets all that were allocated.
 */
#include "convert/pprof_legacy/go_comments.h"

#include <inttypes.h>
#include <math.h>

#define NANOSECONDS_PER_SECOND 1e9

/* The numbers of a heap record. */
enum { INUSE_COUNT, INUSE_SIZE, ALLOC_COUNT, ALLOC_SIZE, HEAP_NUMBER_COUNT };

struct header {
    enum stz_legacy_kind kind;
    struct stz_span name; /* of a count profile */
    uint64_t total_count; /* the sum of the counts of all records; 0 if unknown */
    uint64_t rate;        /* the mean number of bytes between samples; 0 if all were recorded */
    bool has_allocations, is_go;
};

struct parser {
    struct stz_legacy_profile *profile;
    struct header header;
    bool has_header, is_in_memory_map;
    uint64_t cycles_per_second, sampling_period;
    uint64_t count_sum;

    /* The last record may have further lines. */
    bool is_record_open;
    uint64_t root_pcs[2];   /* its last two addresses */
    uint64_t named_address; /* of its last comment, or 0 */
};

/* ---- Headers ---- */

/* Parses exactly `count` numbers, which blanks, colons and brackets separate. */
static bool parse_numbers(struct stz_span text, uint64_t *numbers, size_t count)
{
    size_t parsed_count = 0;
    while (!stz_span_is_empty(text)) {
        struct stz_span word = {text.start, text.start};
        while (word.end < text.end && !strchr(" \t:[]", *word.end))
            word.end++;
        text.start = word.end + (word.end < text.end);
        if (stz_span_is_empty(word))
            continue;
        if (parsed_count == count || !stz_span_parse_number(word, 10, &numbers[parsed_count]) ||
            numbers[parsed_count++] > INT64_MAX)
            return false;
    }
    return parsed_count == count;
}

static bool parse_heap_header(struct stz_span text, struct header *header)
{
    struct stz_span numbers, variant;
    uint64_t totals[HEAP_NUMBER_COUNT];
    if (!stz_span_consume_until(&text, '@', &numbers) ||
        !parse_numbers(numbers, totals, HEAP_NUMBER_COUNT))
        return false;
    text = stz_span_trim_blanks(text);
    if (stz_span_consume_until(&text, '/', &variant) && !parse_numbers(text, &header->rate, 1))
        return false;
    header->kind = STZ_LEGACY_HEAP;
    header->is_go = stz_span_is_equal(variant, "heap");
    header->total_count = header->is_go ? totals[INUSE_COUNT] + totals[ALLOC_COUNT] : 0;
    /* tcmalloc's sampler repeats the objects in use in the brackets. */
    header->has_allocations = header->is_go || stz_span_is_equal(variant, "heapprofile") ||
                              (totals[ALLOC_SIZE] && totals[ALLOC_SIZE] != totals[INUSE_SIZE]);
    if (header->is_go)
        header->rate /= 2; /* Go prints twice its rate */
    else if (!stz_span_has_suffix(variant, "_v2"))
        header->rate = 0;
    return header->is_go || stz_span_has_prefix(variant, "heap") ||
           stz_span_has_prefix(variant, "growth") || stz_span_has_prefix(variant, "fragmentation");
}

static bool parse_header(struct stz_span text, struct header *header)
{
    *header = (struct header){.kind = STZ_LEGACY_CONTENTION, .is_go = true};
    if (stz_span_has_prefix(text, "--- contention") || stz_span_is_equal(text, "--- mutex:"))
        return true;
    if (stz_span_consume_prefix(&text, "heap profile:"))
        return parse_heap_header(text, header);
    if (stz_span_consume_prefix(&text, "heap_v2/")) {
        *header = (struct header){STZ_LEGACY_JEMALLOC};
        return parse_numbers(text, &header->rate, 1);
    }
    header->kind = STZ_LEGACY_COUNT;
    header->name = stz_span_consume_word(&text);
    return stz_span_consume_prefix(&text, " profile: total ") &&
           parse_numbers(text, &header->total_count, 1);
}

bool stz_legacy_has_text_header(struct stz_cursor prefix)
{
    struct stz_span remaining = stz_span_from_bytes(prefix.bytes, prefix.size), text = {0};
    while (stz_span_is_empty(text) && !stz_span_is_empty(remaining))
        text = stz_span_consume_line(&remaining);
    return !stz_span_is_empty(text) && parse_header(text, &(struct header){0});
}

static void add_value_type(struct stz_legacy_profile *profile, const char *name, const char *unit)
{
    profile->value_types[profile->value_count++] = (struct stz_value_type){name, unit};
}

static void set_heap_value_types(struct parser *parser)
{
    struct stz_legacy_profile *profile = parser->profile;
    profile->value_count = 0;
    add_value_type(profile, "samples", "count");
    if (parser->header.has_allocations) {
        add_value_type(profile, "alloc_objects", "count");
        add_value_type(profile, "alloc_space", "bytes");
    }
    add_value_type(profile, "inuse_objects", "count");
    add_value_type(profile, "inuse_space", "bytes");
}

static struct stz_error *import_header(struct parser *parser, struct stz_span text)
{
    struct stz_legacy_profile *profile = parser->profile;
    struct header *header = &parser->header;
    parser->has_header = parse_header(text, header);
    if (!parser->has_header)
        return STZ_MALFORMED("the header is \"%.*s\": expected that of a heap, contention or count "
                             "profile",
                             STZ_SPAN_QUOTE(text));
    profile->kind = header->kind;
    struct stz_source source = {header->is_go                         ? "go"
                                : header->kind == STZ_LEGACY_JEMALLOC ? "jemalloc"
                                                                      : "gperftools"};
    if (header->kind == STZ_LEGACY_COUNT) {
        add_value_type(profile, stz_span_copy_string(&profile->pool, header->name), "count");
        STZ_TRY(stz_check_allocation(profile->value_types->name));
    } else if (header->kind == STZ_LEGACY_CONTENTION) {
        add_value_type(profile, "contentions", "count");
        add_value_type(profile, "delay", "nanoseconds");
    } else {
        set_heap_value_types(parser);
        source.period = (int64_t)STZ_MAX(header->rate, 1);
        source.period_type = "space";
        source.period_unit = "bytes";
    }
    return stz_writer_add_source(profile->job->writer, &source, &profile->source);
}

/* ---- Records ---- */

static struct stz_error *scale_amount(int64_t *amount, double factor)
{
    double product = (double)*amount * factor;
    if (!(product < (double)INT64_MAX))
        return STZ_MALFORMED("the amount %" PRId64 " is %g after scaling: expected less than 2^63",
                             *amount, product);
    *amount = factor == 1 ? *amount : (int64_t)product;
    return NULL;
}

/* Divides a count and a size by the probability that an object of their mean size is sampled. */
static struct stz_error *unsample_objects(const uint64_t numbers[2], uint64_t rate,
                                          int64_t amounts[2])
{
    amounts[0] = (int64_t)numbers[0];
    amounts[1] = (int64_t)numbers[1];
    if (rate <= 1 || !numbers[0] || !numbers[1])
        return NULL;
    double mean_size = (double)numbers[1] / (double)numbers[0];
    double factor = 1 / (1 - exp(-mean_size / (double)rate));
    STZ_TRY(scale_amount(&amounts[0], factor));
    return scale_amount(&amounts[1], factor);
}

static struct stz_error *set_heap_amounts(struct parser *parser, const uint64_t *numbers,
                                          struct stz_legacy_record *record)
{
    int64_t *amounts = record->amounts;
    *amounts++ = (int64_t)numbers[INUSE_COUNT];
    if (parser->header.has_allocations) {
        STZ_TRY(unsample_objects(&numbers[ALLOC_COUNT], parser->header.rate, amounts));
        amounts += 2;
    }
    STZ_TRY(unsample_objects(&numbers[INUSE_COUNT], parser->header.rate, amounts));
    const uint64_t *objects = numbers + (numbers[INUSE_COUNT] ? INUSE_COUNT : ALLOC_COUNT);
    if (!objects[0])
        return NULL;
    struct stz_label label = {"bytes", .number = (int64_t)(objects[1] / objects[0])};
    return stz_writer_add_label(parser->profile->job->writer, &label, &record->labels);
}

static struct stz_error *parse_amounts(struct parser *parser, struct stz_span text,
                                       struct stz_legacy_record *record)
{
    enum stz_legacy_kind kind = parser->header.kind;
    size_t count = kind == STZ_LEGACY_COUNT        ? 1
                   : kind == STZ_LEGACY_CONTENTION ? 2
                                                   : HEAP_NUMBER_COUNT;
    uint64_t numbers[HEAP_NUMBER_COUNT] = {0};
    if (!parse_numbers(text, numbers, count))
        return STZ_MALFORMED("the amounts are \"%.*s\": expected %zu integers below 2^63",
                             STZ_SPAN_QUOTE(text), count);
    parser->count_sum += numbers[0] + numbers[ALLOC_COUNT];
    if (count == HEAP_NUMBER_COUNT)
        return set_heap_amounts(parser, numbers, record);
    record->amounts[0] = (int64_t)numbers[count - 1];
    if (kind == STZ_LEGACY_COUNT)
        return NULL;
    if (!parser->cycles_per_second)
        return STZ_MALFORMED("cycles/second is missing or 0: expected it before the first record");
    record->amounts[1] = (int64_t)numbers[0];
    return scale_amount(&record->amounts[1],
                        NANOSECONDS_PER_SECOND / (double)parser->cycles_per_second);
}

static struct stz_error *parse_addresses(struct parser *parser, struct stz_span text,
                                         struct stz_legacy_record *record)
{
    struct stz_legacy_profile *profile = parser->profile;
    record->first_pc = profile->pcs.count;
    parser->root_pcs[0] = parser->root_pcs[1] = parser->named_address = 0;
    while (!stz_span_is_empty(text)) {
        struct stz_span word = stz_span_consume_word(&text), digits = word;
        uint64_t pc;
        if (!stz_span_consume_prefix(&digits, "0x") || !stz_span_parse_number(digits, 16, &pc))
            return STZ_MALFORMED("the address is \"%.*s\": expected a hexadecimal number",
                                 STZ_SPAN_QUOTE(word));
        if (!pc)
            continue; /* Go pads a thread's creation stack with zeros */
        if (record->depth++ == STZ_MAX_STACK_DEPTH)
            return stz_error_from_limit("the depth of a stack", STZ_MAX_STACK_DEPTH);
        STZ_TRY(STZ_PUSH(&profile->pool, &profile->pcs, pc));
        parser->root_pcs[1] = parser->root_pcs[0];
        parser->root_pcs[0] = pc;
    }
    return NULL;
}

/* Removes the last record if lines of it are missing, and returns whether it did. */
static bool discard_incomplete_record(struct parser *parser)
{
    /* A comment has the address before a return address. Go omits the outermost frame, goexit. */
    uint64_t pc = parser->named_address + 1;
    bool is_incomplete =
        parser->is_record_open && pc != parser->root_pcs[0] && pc != parser->root_pcs[1];
    parser->profile->records.count -= is_incomplete;
    parser->is_record_open = false;
    return is_incomplete;
}

static struct stz_error *parse_record(struct parser *parser, const struct stz_line *line)
{
    struct stz_span text = line->text, amounts;
    bool is_jemalloc = parser->header.kind == STZ_LEGACY_JEMALLOC;
    if (is_jemalloc && parser->is_record_open)
        return STZ_MALFORMED("the line is \"%.*s\": expected \"t*:\"", STZ_SPAN_QUOTE(text));
    parser->is_record_open = false;
    if (!stz_span_consume_until(&text, '@', &amounts) || line->is_unterminated)
        return STZ_MALFORMED("the record is \"%.*s\": expected \"@\", addresses and a line break",
                             STZ_SPAN_QUOTE(line->text));
    struct stz_legacy_record record = {0};
    if (!is_jemalloc)
        STZ_TRY(parse_amounts(parser, amounts, &record));
    STZ_TRY(parse_addresses(parser, text, &record));
    STZ_TRY(STZ_PUSH(&parser->profile->pool, &parser->profile->records, record));
    parser->is_record_open = is_jemalloc || (parser->header.is_go && record.depth);
    return NULL;
}

/* "t*:" has the sum of the lines of all threads, which are ignored. */
static struct stz_error *parse_jemalloc_amounts(struct parser *parser, struct stz_span text)
{
    if (!stz_span_consume_prefix(&text, "t*:"))
        return NULL;
    uint64_t totals[HEAP_NUMBER_COUNT];
    if (!parser->profile->records.count && parse_numbers(text, totals, HEAP_NUMBER_COUNT)) {
        parser->header.has_allocations = totals[ALLOC_COUNT] != 0;
        set_heap_value_types(parser);
    }
    if (!parser->is_record_open || !stz_span_has_suffix(text, "]"))
        return NULL;
    STZ_TRY(parse_amounts(parser, text, &STZ_LAST(&parser->profile->records)));
    parser->is_record_open = false;
    return NULL;
}

static struct stz_error *parse_comment(struct parser *parser, const struct stz_line *line)
{
    struct stz_span text = {line->text.start + 1, line->text.end};
    if (!parser->is_record_open || !parser->header.is_go)
        return NULL;
    if (stz_span_consume_prefix(&text, " labels:"))
        return stz_legacy_profile_add_go_labels(parser->profile, text);
    STZ_TRY(stz_legacy_profile_add_go_frame(parser->profile, text, &parser->named_address));
    if (line->is_unterminated && !stz_span_find_string(text, ".go:"))
        parser->named_address = 0;
    return NULL;
}

static void parse_attribute(struct parser *parser, struct stz_span text)
{
    struct stz_span name;
    stz_span_consume_until(&text, '=', &name);
    uint64_t number;
    if (!parse_numbers(text, &number, 1))
        return;
    if (stz_span_has_prefix(name, "cycles/second"))
        parser->cycles_per_second = number;
    else if (stz_span_has_prefix(name, "sampling period"))
        parser->sampling_period = number;
}

static struct stz_error *parse_line(void *context, const struct stz_line *line)
{
    struct parser *parser = context;
    struct stz_span text = stz_span_trim_blanks(line->text);
    if (parser->is_in_memory_map)
        return stz_legacy_profile_parse_mapping(parser->profile, line);
    if (stz_span_is_empty(text)) {
        /* A blank line ends the comments of a record. */
        parser->is_record_open &= !parser->named_address;
        return NULL;
    }
    if (!parser->has_header)
        return import_header(parser, text);
    if (*line->text.start == '#')
        return parse_comment(parser, line);
    if (stz_span_is_equal(text, "MAPPED_LIBRARIES:") ||
        stz_span_is_equal(text, "--- Memory map: ---")) {
        parser->is_in_memory_map = true;
        parser->is_record_open &= !parser->header.is_go;
        return NULL;
    }
    if (parser->header.kind == STZ_LEGACY_JEMALLOC && *text.start == 't')
        return parse_jemalloc_amounts(parser, text);
    if (parser->header.kind != STZ_LEGACY_CONTENTION || !stz_span_find_last(text, '='))
        return parse_record(parser, line);
    parse_attribute(parser, text);
    return NULL;
}

/*
 * Go's runtime multiplies the amounts of a mutex profile by the sampling period; older versions did
 * not. The header is the same for both, but only the former has multiples of the period throughout.
 */
static struct stz_error *unsample_contentions(struct parser *parser)
{
    bool is_unsampled = true;
    STZ_EACH (record, &parser->profile->records)
        is_unsampled &= (uint64_t)record->amounts[0] % parser->sampling_period == 0;
    if (is_unsampled)
        return NULL;
    STZ_EACH (record, &parser->profile->records) {
        STZ_TRY(scale_amount(&record->amounts[0], (double)parser->sampling_period));
        STZ_TRY(scale_amount(&record->amounts[1], (double)parser->sampling_period));
    }
    return NULL;
}

struct stz_error *stz_legacy_profile_parse_text(struct stz_legacy_profile *profile)
{
    struct parser parser = {profile};
    struct stz_line line;
    STZ_AUTO(stz_error) *error =
        stz_stream_visit_lines(profile->job->stream, &line, parse_line, &parser);
    /* Without any comments, Go's records are complete lines. */
    parser.is_record_open &= !parser.header.is_go || profile->builder.process;
    bool is_truncated = discard_incomplete_record(&parser);
    if (parser.sampling_period > 1)
        STZ_TRY(unsample_contentions(&parser));
    if (error)
        return STZ_MOVE(error);
    if (!parser.has_header)
        return STZ_MALFORMED("at byte 0: the file is blank: expected a header");
    if (is_truncated)
        error = STZ_MALFORMED("the last record is truncated");
    else if (parser.count_sum < parser.header.total_count)
        error =
            STZ_MALFORMED("the file is truncated: its counts sum to %" PRIu64 ": expected %" PRIu64,
                          parser.count_sum, parser.header.total_count);
    else if (!parser.header.is_go && !parser.is_in_memory_map)
        error = STZ_MALFORMED("the file is truncated: expected a memory map");
    return stz_line_add_error_context(&line, STZ_MOVE(error));
}
