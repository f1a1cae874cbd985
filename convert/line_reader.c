/* Splits a stream into lines. See line_reader.h. */
#include "convert/line_reader.h"

#include <inttypes.h>

static inline struct stz_span trim_line(struct stz_span text)
{
    /* Concatenated files may each start with a byte order mark. */
    stz_span_consume_prefix(&text, "\xef\xbb\xbf");
    while (text.start < text.end && (stz_char_is_blank(text.end[-1]) || text.end[-1] == '\r'))
        text.end--;
    return text;
}

struct stz_span stz_span_consume_line(struct stz_span *remaining)
{
    struct stz_span text = {remaining->start, remaining->start};
    while (text.end < remaining->end && *text.end != '\n' && *text.end != '\r')
        text.end++;
    remaining->start = text.end;
    stz_span_consume_prefix(remaining, "\r");
    stz_span_consume_prefix(remaining, "\n");
    return trim_line(text);
}

struct stz_error *stz_line_add_error_context(const struct stz_line *line, struct stz_error *error)
{
    return stz_error_add_context(error, "at byte %" PRIu64 ": line %" PRIu64, line->offset,
                                 line->number);
}

static inline struct stz_error *visit_line(struct stz_line *line, struct stz_span text,
                                           uint64_t offset, stz_line_handler *handle_line,
                                           void *context)
{
    line->text = trim_line(text);
    line->offset = offset;
    line->number++;
    if (line->is_unterminated && stz_span_is_empty(line->text))
        return NULL;
    struct stz_error *error = handle_line(context, line);
    return error ? stz_line_add_error_context(line, error) : NULL;
}

/* Visits the lines in `bytes`, which follow the last newline. Carriage returns can end them. */
static struct stz_error *visit_last_lines(struct stz_line *line, struct stz_cursor bytes,
                                          stz_line_handler *handle_line, void *context)
{
    struct stz_span remaining = stz_span_from_bytes(bytes.bytes, bytes.size), text;
    for (const char *start = remaining.start; !stz_span_is_empty(remaining);) {
        line->is_unterminated = !stz_span_consume_until(&remaining, '\r', &text);
        STZ_TRY(visit_line(line, text, bytes.origin + (size_t)(text.start - start), handle_line,
                           context));
    }
    return NULL;
}

struct stz_error *stz_stream_visit_lines(struct stz_stream *stream, struct stz_line *line,
                                         stz_line_handler *handle_line, void *context)
{
    *line = (struct stz_line){0};
    for (;;) {
        /* Only a line that crosses the end of the buffer needs a call of the stream. */
        struct stz_cursor window;
        STZ_TRY(stz_stream_peek(stream, 1, &window));
        struct stz_span remaining = stz_span_from_bytes(window.bytes, window.size), text;
        const char *start = remaining.start;
        while (stz_span_consume_until(&remaining, '\n', &text))
            STZ_TRY(visit_line(line, text, window.origin + (size_t)(text.start - start),
                               handle_line, context));
        stz_stream_consume(stream, (size_t)(text.start - start));

        bool has_newline;
        STZ_TRY(stz_stream_read_line(stream, &window, &has_newline));
        if (!has_newline)
            return visit_last_lines(line, window, handle_line, context);
        STZ_TRY(visit_line(line, stz_span_from_bytes(window.bytes, window.size), window.origin,
                           handle_line, context));
    }
}

struct stz_error *stz_skipped_lines_add_warning(const struct stz_skipped_lines *skipped,
                                                struct stz_import_job *job, stz_id source)
{
    if (!skipped->count)
        return NULL;
    return stz_import_job_add_warning(
        job, source, "skipped %" PRIu64 " unrecognized %s, the first at line %" PRIu64,
        skipped->count, skipped->count == 1 ? "line" : "lines", skipped->first_number);
}
