/*
 * Groups the lines of `perf script` into samples. A sample is either a header, indented frames and
 * a blank line, or one line with the frame after the header.
 */
#include "convert/line_reader.h"
#include "convert/perf_script/metadata.h"
#include "convert/perf_script/perf_script.h"
#include "convert/perf_script/stack.h"

#include <inttypes.h>

enum state {
    STATE_BETWEEN_SAMPLES,
    STATE_CANDIDATE,  /* after a line that is a header only if a frame follows it */
    STATE_HEADER,     /* after a header, and any frame in its trailer */
    STATE_CALL_CHAIN, /* after a frame line */
};

struct importer {
    struct stz_import_job *job;
    struct stz_script_metadata metadata; /* its pool also has the memory of `candidate` */
    struct stz_script_stack stack;
    struct stz_line line;

    enum state state;
    struct stz_sample sample;
    struct stz_line first_line; /* of the sample or the candidate; its text is invalid */
    STZ_VECTOR(char) candidate;
    bool is_line_truncated;

    uint64_t sample_count, lost_count;
    bool has_times;       /* some header had a time */
    bool has_call_chains; /* the previous sample had frame lines */
    struct stz_skipped_lines skipped;
};

static void importer_deinit(struct importer *importer)
{
    stz_pool_deinit(&importer->metadata.pool);
    stz_printed_frames_deinit(&importer->stack.output);
}

/* Writes the current sample, if any. */
static struct stz_error *end_sample(struct importer *importer)
{
    enum state state = importer->state;
    importer->state = STATE_BETWEEN_SAMPLES;
    if (state == STATE_CANDIDATE)
        stz_skipped_lines_add_line(&importer->skipped, importer->first_line.number);
    if (state < STATE_HEADER)
        return NULL;
    importer->sample_count++;
    importer->has_call_chains = state == STATE_CALL_CHAIN;
    return stz_script_stack_write_sample(&importer->stack, &importer->sample);
}

static struct stz_error *push_trailer_frame(struct importer *importer,
                                            const struct stz_script_header *header)
{
    /* The cache has trailers, which start with a blank, as well as frame lines. */
    uint32_t index = stz_script_stack_find_line(&importer->stack, header->trailer);
    if (index == STZ_NO_INDEX) {
        struct stz_printed_frame frame;
        if (!stz_printed_frame_parse(stz_script_header_find_frame(header), &frame))
            return NULL;
        STZ_TRY(stz_script_stack_add_line(&importer->stack, header->trailer, &frame, &index));
    }
    return stz_script_stack_push_frame(&importer->stack, index);
}

static struct stz_error *start_sample(struct importer *importer,
                                      const struct stz_script_header *header)
{
    importer->state = STATE_HEADER;
    importer->has_times |= header->has_time;
    STZ_TRY(stz_script_metadata_fill_sample(&importer->metadata, header, &importer->sample));
    return stz_span_is_empty(header->trailer) ? NULL : push_trailer_frame(importer, header);
}

/* Prepares for the first frame line of a sample, which may have no header. */
static struct stz_error *start_call_chain(struct importer *importer)
{
    if (importer->state != STATE_HEADER) {
        struct stz_span text = stz_span_from_string("");
        if (importer->state == STATE_CANDIDATE)
            text = stz_span_from_bytes(importer->candidate.items, importer->candidate.count);
        else if (importer->has_times)
            return STZ_MALFORMED("a frame follows a blank line: expected the header of a sample");
        else
            importer->first_line = importer->line;
        struct stz_script_header header;
        stz_script_header_parse(text, &header);
        STZ_TRY(start_sample(importer, &header));
    }
    importer->state = STATE_CALL_CHAIN;
    importer->stack.frames.count = 0; /* a frame in the trailer was a data address */
    return NULL;
}

static struct stz_error *push_frame_line(struct importer *importer, uint32_t index)
{
    if (importer->state != STATE_CALL_CHAIN)
        STZ_TRY(start_call_chain(importer));
    return stz_script_stack_push_frame(&importer->stack, index);
}

static struct stz_error *import_header(struct importer *importer,
                                       const struct stz_script_header *header)
{
    STZ_TRY(end_sample(importer));
    importer->first_line = importer->line;
    if (stz_span_has_prefix(header->event, "PERF_RECORD_")) {
        struct stz_span remaining = header->trailer;
        uint64_t count;
        if (stz_span_is_equal(header->event, "PERF_RECORD_LOST") &&
            stz_span_consume_prefix(&remaining, " lost ") &&
            stz_span_parse_number(remaining, 10, &count) && count <= UINT32_MAX)
            importer->lost_count += count;
        return NULL;
    }
    if (importer->line.is_unterminated) {
        struct stz_printed_frame frame;
        importer->is_line_truncated =
            !stz_printed_frame_parse(stz_script_header_find_frame(header), &frame) ||
            !frame.has_module_field;
    }
    return importer->is_line_truncated ? NULL : start_sample(importer, header);
}

/* Handles a line that is neither a frame nor certainly a header. */
static struct stz_error *import_other_line(struct importer *importer, struct stz_span text)
{
    if (*text.start == '#' || stz_span_has_prefix(text, "PERF_RECORD_"))
        return NULL;
    if (importer->stack.frames.count && stz_span_has_prefix(text, "  ") && text.start[2] != ' ')
        return stz_script_stack_set_source_line(&importer->stack, text);
    /* Source code, registers, branches and instruction bytes follow the frames. */
    if (importer->state >= STATE_HEADER && (*text.start == '|' || stz_char_is_blank(*text.start)))
        return NULL;
    if (importer->state == STATE_CALL_CHAIN ||
        (importer->state == STATE_HEADER && !importer->stack.frames.count)) {
        stz_skipped_lines_add_line(&importer->skipped, importer->line.number);
        return NULL;
    }
    STZ_TRY(end_sample(importer));
    importer->state = STATE_CANDIDATE;
    importer->first_line = importer->line;
    importer->candidate.count = 0;
    return STZ_APPEND(&importer->metadata.pool, &importer->candidate, text.start,
                      stz_span_get_length(text));
}

/*
 * perf indents a frame with a tab. Spaces, from simpleperf or an editor, can also precede a COMM
 * that is a hexadecimal number, such as "dd".
 */
static bool is_frame_line(struct stz_span text, const struct stz_script_header *header,
                          bool is_header, struct stz_printed_frame *frame)
{
    bool is_padded_header = is_header && (header->has_time || !stz_span_is_empty(header->comm));
    return (*text.start == '\t' || (*text.start == ' ' && !is_padded_header)) &&
           stz_printed_frame_parse(text, frame);
}

static struct stz_error *import_uncached_line(struct importer *importer, struct stz_span text)
{
    struct stz_script_header header;
    struct stz_printed_frame frame;
    bool is_header = stz_script_header_parse(text, &header);
    if (is_frame_line(text, &header, is_header, &frame) &&
        (*text.start == '\t' || importer->state != STATE_BETWEEN_SAMPLES)) {
        uint32_t index = stz_script_stack_find_line(&importer->stack, text);
        if (index == STZ_NO_INDEX)
            STZ_TRY(stz_script_stack_add_line(&importer->stack, text, &frame, &index));
        importer->is_line_truncated = importer->line.is_unterminated && !frame.has_module_field;
        return push_frame_line(importer, index);
    }
    /* Among headers with times, a line without one is more likely a message from perf. */
    if (is_header && (header.has_time || (!importer->has_times && *text.start != '#')))
        return import_header(importer, &header);
    importer->is_line_truncated = importer->line.is_unterminated;
    return import_other_line(importer, text);
}

static struct stz_error *import_line(void *context, const struct stz_line *line)
{
    struct importer *importer = context;
    struct stz_span text = line->text;
    if (stz_span_is_empty(text))
        return end_sample(importer);
    /* One-line samples are indented too, but are never in the cache. */
    if (*text.start == '\t' || (*text.start == ' ' && importer->state == STATE_CALL_CHAIN)) {
        uint32_t index = stz_script_stack_find_line(&importer->stack, text);
        if (index != STZ_NO_INDEX)
            return push_frame_line(importer, index);
    }
    return import_uncached_line(importer, text);
}

/*
 * Returns whether the text ends inside the current sample. The final blank line is often lost, so a
 * call chain without one is complete if it ends where another one did.
 */
static bool is_sample_truncated(const struct importer *importer)
{
    const struct stz_stream_damage *damage = stz_stream_get_damage(importer->job->stream);
    if (importer->state == STATE_HEADER)
        return !importer->stack.frames.count &&
               (importer->has_call_chains || importer->line.is_unterminated);
    if (importer->state != STATE_CALL_CHAIN)
        return false;
    return importer->is_line_truncated || (damage && damage->is_truncated) ||
           (importer->sample_count && !stz_script_stack_has_known_root(&importer->stack));
}

static struct stz_error *import_samples(struct importer *importer)
{
    STZ_TRY(stz_stream_visit_lines(importer->job->stream, &importer->line, import_line, importer));
    if (is_sample_truncated(importer))
        return stz_line_add_error_context(
            &importer->first_line,
            STZ_MALFORMED("the last sample is truncated: expected a blank line after its frames"));
    STZ_TRY(end_sample(importer));
    if (importer->is_line_truncated)
        return stz_line_add_error_context(
            &importer->line, STZ_MALFORMED("the line is truncated: expected a line break"));
    return importer->sample_count
               ? NULL
               : STZ_MALFORMED("at byte 0: no line is a sample of `perf script`");
}

struct stz_error *stz_perf_script_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {job, .metadata.job = job, .stack.output.writer = job->writer};
    struct stz_error *error = import_samples(&importer);
    STZ_TRY(stz_import_job_recover_samples(job, importer.sample_count, error));
    struct stz_note note = {importer.metadata.source, STZ_NOTE_LOST_SAMPLES, importer.lost_count};
    if (note.count)
        STZ_TRY(stz_writer_add_note(job->writer, &note));
    STZ_TRY(stz_skipped_lines_add_warning(&importer.skipped, job, note.source));
    return stz_script_metadata_add_notes(&importer.metadata);
}

/* Returns whether `text` is a header or a frame that other formats are unlikely to have. */
static bool is_characteristic_line(struct stz_span text)
{
    struct stz_script_header header;
    struct stz_printed_frame frame;
    bool is_header = stz_script_header_parse(text, &header);
    if (is_frame_line(text, &header, is_header, &frame)) {
        struct stz_span remaining = text;
        size_t width = (size_t)(stz_span_consume_word(&remaining).end - text.start);
        if (*text.start == '\t')
            return frame.has_module_field || width == 1 + STZ_SCRIPT_ADDRESS_WIDTH;
        return frame.has_module_field && width >= STZ_SCRIPT_ADDRESS_WIDTH;
    }
    if (!is_header || !(header.has_tid || header.has_time))
        return false;
    return (header.has_tid && header.has_time && !stz_span_is_empty(header.event)) ||
           (stz_printed_frame_parse(stz_script_header_find_frame(&header), &frame) &&
            frame.has_module_field);
}

enum stz_probe_score stz_perf_script_probe(struct stz_cursor prefix)
{
    enum { MAX_PROBED_LINES = 32 };
    struct stz_span remaining = stz_span_from_bytes(prefix.bytes, prefix.size);
    for (int count = 0; count < MAX_PROBED_LINES && !stz_span_is_empty(remaining);) {
        struct stz_span text = stz_span_consume_line(&remaining);
        if (stz_span_find_last(text, '\0'))
            break;
        /* The comments of `--header` can be longer than the prefix. */
        if (stz_span_has_prefix(text, "# perf version :"))
            return STZ_PROBE_LIKELY;
        if (stz_span_is_empty(text) || *text.start == '#')
            continue;
        count++;
        if (is_characteristic_line(text))
            return STZ_PROBE_LIKELY;
    }
    return STZ_PROBE_NONE;
}
