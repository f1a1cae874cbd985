/*
 * Imports folded stacks. Each line has frames, root first and separated by semicolons, then a
 * count.
 *
 * The text is read twice. The value type needs the maximum number of decimal places of all counts,
 * and must be written before the first sample.
 */
#include "convert/folded/folded.h"
#include "convert/folded/frame_name.h"
#include "convert/io/spool.h"
#include "convert/stack_builder.h"
#include "convert/text_span.h"
#include "util/common_prefix.h"
#include "util/decimal.h"
#include "util/map.h"

#define MAX_QUOTED_LENGTH 40 /* of a count in an error message */

enum line_kind {
    LINE_BLANK, /* empty, or a comment */
    LINE_STACK,
    LINE_INVALID_COUNT, /* it ends in a number that cannot be represented exactly */
    LINE_NO_COUNT,
};

struct line {
    enum line_kind kind;
    struct stz_span stack, count_text;
    struct stz_decimal count;
    uint64_t number;      /* from 1 */
    uint64_t offset;      /* in bytes */
    bool is_unterminated; /* the input ends without a line break after it */
};

struct importer {
    struct stz_pool pool;
    struct stz_import_job *job;
    struct stz_input input;
    uint64_t line_count; /* so far in the current pass */

    /* The results of the first pass. */
    uint32_t decimals; /* the maximum of all counts */
    uint64_t stack_count;
    uint64_t two_column_count; /* of stacks that end in a second number */
    uint64_t skipped_count, first_skipped_line;

    stz_id value_type;
    struct stz_stack_builder builder;
    struct stz_map names;          /* the distinct frame names */
    stz_u64_vector name_addresses; /* by index in `names` */
    STZ_VECTOR(char) name_buffer;  /* a NUL-terminated copy of a new name */

    /* The previous stack. Lines are usually sorted, so the next one reuses most of its frames. */
    uint64_t *stack_end; /* of a buffer of STZ_MAX_STACK_DEPTH addresses; the root is at index -1 */
    STZ_VECTOR(char) previous_text;
    stz_u64_vector name_ends; /* where each frame ends in `previous_text`, root first */
};

static void importer_deinit(struct importer *importer)
{
    stz_stack_builder_deinit(&importer->builder);
    stz_input_deinit(&importer->input);
    stz_pool_deinit(&importer->pool);
}

static bool contains_char(struct stz_span text, char character)
{
    return memchr(text.start, character, stz_span_get_length(text));
}

/* Returns the last word of `text`, or an empty text if no blank precedes that word. */
static struct stz_span get_last_word(struct stz_span text)
{
    const char *end = stz_span_trim_blanks(text).end, *start = end;
    while (start > text.start && !stz_char_is_blank(start[-1]))
        start--;
    return (struct stz_span){start > text.start ? start : end, end};
}

static enum stz_decimal_status parse_count(struct stz_span word, struct stz_decimal *count)
{
    return stz_decimal_parse(word.start, stz_span_get_length(word), count);
}

static struct line parse_line(struct stz_span text)
{
    /* Concatenated files may each start with a byte order mark. */
    stz_span_consume_prefix(&text, "\xef\xbb\xbf");
    if (!stz_span_get_length(stz_span_trim_blanks(text)) || *text.start == '#')
        return (struct line){LINE_BLANK};
    struct line line = {LINE_NO_COUNT, .count_text = get_last_word(text)};
    line.stack = stz_span_trim_blanks((struct stz_span){text.start, line.count_text.start});
    enum stz_decimal_status status = parse_count(line.count_text, &line.count);
    if (status != STZ_DECIMAL_NONE && !contains_char(text, '\0'))
        line.kind = status == STZ_DECIMAL_EXACT ? LINE_STACK : LINE_INVALID_COUNT;
    return line;
}

enum stz_probe_score stz_folded_probe(struct stz_cursor prefix)
{
    struct stz_span remaining = {(const char *)prefix.bytes,
                                 (const char *)prefix.bytes + prefix.size};
    size_t stack_count = 0, other_count = 0;
    size_t nested_count = 0; /* of stacks that have several frames */
    char line_end = contains_char(remaining, '\n') ? '\n' : '\r';
    while (stz_span_get_length(remaining)) {
        struct stz_span raw_line, text;
        bool is_terminated = stz_span_consume_until(&remaining, line_end, &raw_line);
        stz_span_consume_until(&raw_line, '\r', &text);
        if (contains_char(text, '\0') && !nested_count)
            return STZ_PROBE_NONE;
        if (!is_terminated && prefix.size == STZ_PROBE_SIZE) {
            /* A line that fills the prefix is one deep stack, unless it looks like JSON. */
            if (!stack_count && !other_count && contains_char(text, ';') &&
                !stz_span_find_string(text, "\":"))
                return STZ_PROBE_POSSIBLE;
            break;
        }
        struct line line = parse_line(text);
        bool is_stack = line.kind == LINE_STACK || line.kind == LINE_INVALID_COUNT;
        stack_count += is_stack;
        other_count += line.kind == LINE_NO_COUNT;
        nested_count += is_stack && contains_char(line.stack, ';');
    }
    if (nested_count && !other_count && 2 * nested_count >= stack_count)
        return STZ_PROBE_LIKELY;
    /* Prose and JSON also have some lines that end in a number. */
    bool is_possible =
        nested_count ? 4 * stack_count >= other_count : stack_count > 4 * other_count;
    return is_possible ? STZ_PROBE_POSSIBLE : STZ_PROBE_NONE;
}

typedef struct stz_error *line_handler(struct importer *importer, const struct line *line);

/*
 * Calls `handle_line` for each line in `bytes`, which has no newline but may have carriage returns.
 */
static struct stz_error *split_lines(struct importer *importer, struct stz_cursor bytes,
                                     bool has_newline, line_handler *handle_line)
{
    const struct stz_stream_damage *damage = stz_stream_get_damage(importer->job->stream);
    const char *start = (const char *)bytes.bytes;
    struct stz_span remaining = {start, start + bytes.size}, text;
    do {
        bool is_terminated = stz_span_consume_until(&remaining, '\r', &text) || has_newline;
        if (!is_terminated && damage && damage->is_truncated)
            break; /* the truncation may have removed digits of its count */
        struct line line = parse_line(text);
        line.number = ++importer->line_count;
        line.offset = bytes.origin + (size_t)(text.start - start);
        line.is_unterminated = !is_terminated;
        STZ_TRY(stz_error_add_context(handle_line(importer, &line),
                                      "at byte %" PRIu64 ": line %" PRIu64, line.offset,
                                      line.number));
    } while (stz_span_get_length(remaining));
    return NULL;
}

/* Runs one pass: calls `handle_line` for every line of the input. */
static struct stz_error *read_lines(struct importer *importer, line_handler *handle_line)
{
    STZ_AUTO(stz_stream) *stream = NULL;
    STZ_TRY(stz_stream_from_input(importer->input, &stream));
    importer->line_count = 0;
    for (bool has_newline = true; has_newline;) {
        struct stz_cursor bytes;
        STZ_TRY(stz_stream_read_line(stream, &bytes, &has_newline));
        STZ_TRY(split_lines(importer, bytes, has_newline, handle_line));
    }
    return NULL;
}

static STZ_RETURNS_ERROR create_count_error(const struct line *line, const char *cause)
{
    return STZ_MALFORMED("the count %.*s %s",
                         (int)STZ_MIN(stz_span_get_length(line->count_text), MAX_QUOTED_LENGTH),
                         line->count_text.start, cause);
}

/* The first pass: validates the count of `line` and collects statistics. */
static struct stz_error *prescan_line(struct importer *importer, const struct line *line)
{
    struct stz_decimal other_count;
    if (line->kind == LINE_INVALID_COUNT) {
        return create_count_error(line,
                                  contains_char(line->count_text, ',')
                                      ? "has a comma: write it ungrouped, with a decimal point"
                                      : "does not fit in 64 bits with at most 18 decimals");
    }
    if (line->kind == LINE_STACK) {
        importer->stack_count++;
        importer->decimals = STZ_MAX(importer->decimals, line->count.decimals);
        importer->two_column_count +=
            parse_count(get_last_word(line->stack), &other_count) == STZ_DECIMAL_EXACT;
    } else if (line->kind == LINE_NO_COUNT && line->is_unterminated) {
        stz_import_job_report_damage(importer->job, line->offset,
                                     "line %" PRIu64 " is truncated before its count",
                                     line->number);

    } else if (line->kind == LINE_NO_COUNT && !importer->skipped_count++) {
        importer->first_skipped_line = line->number;
    }
    return NULL;
}

static struct stz_error *add_name(struct importer *importer, struct stz_span name)
{
    importer->name_buffer.count = 0;
    STZ_TRY(
        STZ_APPEND(&importer->pool, &importer->name_buffer, name.start, stz_span_get_length(name)));
    STZ_TRY(STZ_PUSH(&importer->pool, &importer->name_buffer, '\0'));
    struct stz_function function;
    struct stz_position position = {
        .line = stz_folded_split_frame(importer->name_buffer.items, &function)};
    STZ_TRY(stz_writer_add_function(importer->job->writer, &function, &position.function));
    uint64_t address;
    STZ_TRY(stz_stack_builder_intern_position(&importer->builder, &position, STZ_CODE_NATIVE,
                                              &address));
    return STZ_PUSH(&importer->pool, &importer->name_addresses, address);
}

/* Adds a leaf frame to the stack. `name_end` is the offset at which `name` ends in its line. */
static struct stz_error *push_frame(struct importer *importer, struct stz_span name,
                                    size_t name_end)
{
    if (importer->name_ends.count == STZ_MAX_STACK_DEPTH)
        return stz_error_from_limit("the depth of a stack", STZ_MAX_STACK_DEPTH);
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&importer->pool, &importer->names, name.start,
                                 stz_span_get_length(name), &index));
    if (index == importer->name_addresses.count)
        STZ_TRY(add_name(importer, name));
    STZ_TRY(STZ_PUSH(&importer->pool, &importer->name_ends, name_end));
    *(importer->stack_end - importer->name_ends.count) = importer->name_addresses.items[index];
    return NULL;
}

/* Replaces the previous stack with that of `text`, reusing the frames of their common prefix. */
static struct stz_error *parse_stack(struct importer *importer, struct stz_span text)
{
    stz_u64_vector *ends = &importer->name_ends;
    size_t common_length = stz_bytes_get_common_prefix_length(text.start, stz_span_get_length(text),
                                                              importer->previous_text.items,
                                                              importer->previous_text.count);
    while (ends->count && STZ_LAST(ends) >= common_length)
        ends->count--;
    size_t reused_length = ends->count ? STZ_LAST(ends) : 0;
    struct stz_span remaining = {text.start + reused_length, text.end}, name;
    importer->previous_text.count = reused_length;
    STZ_TRY(STZ_APPEND(&importer->pool, &importer->previous_text, remaining.start,
                       stz_span_get_length(remaining)));
    while (stz_span_get_length(remaining)) {
        stz_span_consume_until(&remaining, ';', &name);
        if (stz_span_get_length(name))
            STZ_TRY(push_frame(importer, name, (size_t)(name.end - text.start)));
    }
    return NULL;
}

/* The second pass: writes the sample of `line`. */
static struct stz_error *import_line(struct importer *importer, const struct line *line)
{
    if (line->kind != LINE_STACK)
        return NULL;
    struct stz_value value = {importer->value_type};
    if (!stz_decimal_rescale(line->count, importer->decimals, &value.amount))
        return create_count_error(
            line, "does not fit in 64 bits with as many decimals as other counts have");

    STZ_TRY(parse_stack(importer, line->stack));
    struct stz_sample sample = {
        .context.flags = STZ_SAMPLE_NO_TIME, .values = &value, .value_count = 1};
    size_t depth = importer->name_ends.count;
    return stz_stack_builder_add_sample(&importer->builder, importer->stack_end - depth, depth,
                                        &sample);
}

/* Writes the source, process, value type and warnings, and initializes the stack builder. */
static struct stz_error *write_metadata(struct importer *importer)
{
    struct stz_writer *writer = importer->job->writer;
    struct stz_process process = {.flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    STZ_TRY(stz_writer_add_source(writer, &(struct stz_source){.name = "folded"}, &process.source));
    stz_id process_id;
    STZ_TRY(stz_writer_add_process(writer, &process, &process_id));
    stz_stack_builder_init(&importer->builder, writer, process_id, STZ_LINE_RANGE_SIZE);
    struct stz_value_type type = {"samples", "count", importer->decimals};
    STZ_TRY(stz_writer_add_value_type(writer, &type, &importer->value_type));
    if (!importer->skipped_count)
        return NULL;

    struct stz_note note = {.source = process.source, .kind = STZ_NOTE_WARNING};
    note.text = stz_pool_format_string(
        &importer->pool, "skipped %" PRIu64 " %s without a count, the first at line %" PRIu64,
        importer->skipped_count, importer->skipped_count == 1 ? "line" : "lines",
        importer->first_skipped_line);
    STZ_TRY(stz_check_allocation(note.text));
    return stz_writer_add_note(writer, &note);
}

struct stz_error *stz_folded_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {.job = job};
    STZ_TRY(stz_stream_create_input(job->stream, &importer.input));
    STZ_TRY(read_lines(&importer, prescan_line));
    if (!importer.stack_count)
        return STZ_MALFORMED("at byte 0: no line has a stack and a count");
    if (importer.two_column_count == importer.stack_count)
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "at byte 0: a two-column diff of folded stacks, with two counts on "
                                "every line: give its two profiles to `sampletrie diff` instead");
    STZ_TRY(write_metadata(&importer));
    uint64_t *addresses =
        stz_pool_resize(&importer.pool, NULL, STZ_MAX_STACK_DEPTH, sizeof *addresses);
    STZ_TRY(stz_check_allocation(addresses));
    importer.stack_end = addresses + STZ_MAX_STACK_DEPTH;
    return read_lines(&importer, import_line);
}
