/*
 * Imports the aggregations that DTrace prints. An entry has indented frames, leaf first, then a
 * count and a blank line. A blank line also separates two stacks of one entry. Scalar keys are on
 * lines with less indentation, and the last of them shares its line with the count.
 *
 * A frame or a key can be a number too, so a line is interpreted once the next one is known.
 */
#include "convert/stack_dump/entry.h"
#include "convert/stack_dump/stack_dump.h"

#define FRAME_INDENTATION 14

struct importer {
    struct stz_dump_entry entry; /* its pool has the memory of all other members */
    stz_id value_type;
    struct stz_line previous_line; /* its text is in `line_buffer` */
    STZ_VECTOR(char) line_buffer;
};

static void importer_deinit(struct importer *importer)
{
    stz_dump_entry_deinit(&importer->entry);
}

static bool is_frame(struct stz_span text)
{
    struct stz_span trimmed = stz_span_trim_blanks(text);
    return trimmed.start > text.start &&
           (trimmed.start - text.start >= FRAME_INDENTATION || stz_span_find_last(trimmed, '`') ||
            stz_span_has_prefix(trimmed, "0x"));
}

/* Returns whether `text` reports that a probe fired: "CPU ID FUNCTION:NAME". */
static bool is_probe_line(struct stz_span text)
{
    int64_t cpu, probe_id;
    return stz_dump_parse_amount(stz_span_consume_word(&text), &cpu) &&
           stz_dump_parse_amount(stz_span_consume_word(&text), &probe_id) &&
           stz_span_find_last(stz_span_consume_word(&text), ':');
}

/* Parses "MODULE`FUNCTION+OFFSET", of which the module and the offset are optional. */
static struct stz_error *add_frame(struct stz_dump_entry *entry, struct stz_span text)
{
    struct stz_span symbol = stz_span_trim_blanks(text), module;
    if (!stz_span_consume_until(&symbol, '`', &module))
        STZ_SWAP(symbol, module);
    return stz_dump_entry_add_frame(entry, stz_symbol_remove_offset(symbol), module);
}

static struct stz_error *add_keys(struct stz_dump_entry *entry, struct stz_span text)
{
    stz_dump_entry_end_stack(entry);
    for (text = stz_span_trim_blanks(text); !stz_span_is_empty(text);) {
        /* Keys are padded, and a string may contain single spaces. */
        const char *padding = stz_span_find_string(text, "  ");
        struct stz_span key = {text.start, padding ? padding : text.end};
        STZ_TRY(stz_dump_entry_add_scalar(entry, key));
        text = stz_span_trim_blanks((struct stz_span){key.end, text.end});
    }
    return NULL;
}

/* `may_have_count` is whether a blank line, a message or the end of the input follows `line`. */
static struct stz_error *import_line(struct importer *importer, const struct stz_line *line,
                                     bool may_have_count)
{
    struct stz_dump_entry *entry = &importer->entry;
    struct stz_span text = line->text, keys = text;
    if (stz_span_is_empty(text) || !stz_char_is_blank(*text.start) || is_probe_line(text)) {
        stz_dump_entry_end_stack(entry);
        return NULL;
    }
    if (stz_span_find_string(text, "-- Distribution --"))
        return stz_error_create(STZ_ERROR_UNSUPPORTED,
                                "the aggregation is a histogram: expected count() or sum()");
    struct stz_value value = {importer->value_type};
    bool ends_in_number = stz_dump_parse_amount(stz_span_consume_last_word(&keys), &value.amount);
    if (may_have_count && ends_in_number &&
        (stz_span_is_empty(keys) || (entry->addresses.count && !is_frame(text)))) {
        STZ_TRY(add_keys(entry, keys));
        return stz_dump_entry_write_sample(entry, line, &value, 1);
    }
    if (is_frame(text))
        return add_frame(entry, text);
    /* Any keys so far are from an aggregation without stacks. */
    if (!entry->addresses.count)
        stz_dump_entry_clear_keys(entry);
    return add_keys(entry, text);
}

static struct stz_error *buffer_line(void *context, const struct stz_line *line)
{
    struct importer *importer = context;
    bool is_indented = !stz_span_is_empty(line->text) && stz_char_is_blank(*line->text.start);
    STZ_TRY(
        import_line(importer, &importer->previous_line, !is_indented || is_probe_line(line->text)));
    size_t length = stz_span_get_length(line->text);
    importer->line_buffer.count = 0;
    STZ_TRY(
        STZ_APPEND(&importer->entry.output.pool, &importer->line_buffer, line->text.start, length));
    importer->previous_line = *line;
    importer->previous_line.text = stz_span_from_bytes(importer->line_buffer.items, length);
    return NULL;
}

static struct stz_error *import_entries(struct importer *importer)
{
    struct stz_line last_line;
    STZ_TRY(stz_stream_visit_lines(importer->entry.job->stream, &last_line, buffer_line, importer));
    struct stz_error *error = import_line(importer, &importer->previous_line, true);
    /* An unterminated blank line is the indentation of a frame. */
    if (!error &&
        (importer->entry.addresses.count || last_line.number != importer->previous_line.number))
        error = STZ_MALFORMED("the last stack is truncated: expected a count after its frames");
    if (!error && !importer->entry.sample_count)
        return STZ_MALFORMED("at byte 0: no stack has a count");
    return stz_line_add_error_context(&last_line, error);
}

struct stz_error *stz_dtrace_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {0};
    STZ_TRY(stz_dump_entry_init(&importer.entry, job, "dtrace"));
    STZ_TRY(stz_writer_add_value_type(job->writer, &(struct stz_value_type){"samples", "count"},
                                      &importer.value_type));
    struct stz_error *error = import_entries(&importer);
    return stz_import_job_recover_samples(job, importer.entry.sample_count, error);
}

enum stz_probe_score stz_dtrace_probe(struct stz_cursor prefix)
{
    struct stz_span remaining = stz_span_from_bytes(prefix.bytes, prefix.size);
    for (bool follows_frame = false; !stz_span_is_empty(remaining);) {
        struct stz_span text = stz_span_consume_line(&remaining), keys = text;
        if (stz_span_find_last(text, '\0'))
            break;
        bool ends_in_number =
            stz_dump_parse_amount(stz_span_consume_last_word(&keys), &(int64_t){0});
        if (follows_frame && ends_in_number && stz_span_has_prefix(text, "  ") &&
            (stz_span_is_empty(keys) || !is_frame(text)))
            return STZ_PROBE_LIKELY;
        if (stz_span_is_empty(text))
            continue;
        follows_frame = is_frame(text) && !ends_in_number &&
                        (stz_span_find_last(text, '`') ||
                         stz_span_has_prefix(stz_span_trim_blanks(text), "0x"));
    }
    return STZ_PROBE_NONE;
}
