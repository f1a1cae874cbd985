/* Reads the lines of a text format, and adds their positions to errors and warnings. */
#ifndef STZ_CONVERT_LINE_READER_H
#define STZ_CONVERT_LINE_READER_H

#include "convert/importer.h"
#include "convert/text_span.h"

struct stz_line {
    struct stz_span text; /* without the line break, trailing blanks or a byte order mark */
    uint64_t number;      /* from 1 */
    uint64_t offset;      /* in bytes */
    bool is_unterminated; /* the input ends without a line break after it */
};

/* Processes `line`, whose text is valid only during the call. */
typedef struct stz_error *stz_line_handler(void *context, const struct stz_line *line);

/*
 * Calls `handle_line` with `context` for each remaining line of `stream`. After the last newline,
 * carriage returns are line breaks. Omits an unterminated line that is blank. Fails like
 * stz_stream_read_line, or with the error of `handle_line`, to which it adds the line's offset and
 * number. Afterwards `*line` has those of the last line.
 */
STZ_MUST_USE struct stz_error *stz_stream_visit_lines(struct stz_stream *stream,
                                                      struct stz_line *line,
                                                      stz_line_handler *handle_line, void *context);

/* For probes: removes a line from `*remaining`, and returns it like stz_line.text. */
struct stz_span stz_span_consume_line(struct stz_span *remaining);

/* Returns `error`, which may be NULL, with the position of `line`. Takes ownership of `error`. */
STZ_MUST_USE struct stz_error *stz_line_add_error_context(const struct stz_line *line,
                                                          struct stz_error *error);

/* The lines that an importer did not recognize. Zero-initialize it. */
struct stz_skipped_lines {
    uint64_t count;
    uint64_t first_number;
};

/* Counts the line `number` in `skipped`. */
static inline void stz_skipped_lines_add_line(struct stz_skipped_lines *skipped, uint64_t number)
{
    if (!skipped->count++)
        skipped->first_number = number;
}

/* Writes a warning about `source` if any line was `skipped`. Fails with the writer's error. */
STZ_MUST_USE struct stz_error *
stz_skipped_lines_add_warning(const struct stz_skipped_lines *skipped, struct stz_import_job *job,
                              stz_id source);

#endif
