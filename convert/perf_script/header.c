/*
 * A COMM can contain spaces, digits and colons. So the parser first finds the time, or else the
 * event, and reads the fields before that from right to left.
 */
#include "convert/perf_script/header.h"

#include "convert/printed_frames.h"

enum {
    NANOSECOND_DIGITS = 9,
    NANOSECONDS_PER_SECOND = 1000000000,
    PERIOD_WIDTH = 10, /* perf pads a period on the left; an id has at most 7 columns */
};

static bool parse_decimal(struct stz_span word, uint64_t *number)
{
    return stz_span_parse_number(word, 10, number);
}

/* Parses "SECONDS.FRACTION". */
static bool parse_time(struct stz_span word, uint64_t *time)
{
    struct stz_span whole_part;
    uint64_t seconds, fraction;
    if (!stz_span_consume_until(&word, '.', &whole_part) || !parse_decimal(whole_part, &seconds) ||
        !parse_decimal(word, &fraction) || stz_span_get_length(word) > NANOSECOND_DIGITS)
        return false;
    for (size_t i = stz_span_get_length(word); i < NANOSECOND_DIGITS; i++)
        fraction *= 10;
    if (__builtin_mul_overflow(seconds, NANOSECONDS_PER_SECOND, time) ||
        __builtin_add_overflow(*time, fraction, time))
        *time = UINT64_MAX;
    return true;
}

static bool parse_id(struct stz_span word, uint32_t *id)
{
    uint64_t number = UINT32_MAX;
    if (!stz_span_is_equal(word, "-1") && (!parse_decimal(word, &number) || number > UINT32_MAX))
        return false;
    *id = (uint32_t)number;
    return true;
}

static bool parse_cpu(struct stz_span word, uint32_t *cpu)
{
    return stz_span_consume_prefix(&word, "[") && stz_span_consume_suffix(&word, "]") &&
           parse_id(word, cpu);
}

/* Parses "PID/TID" or "TID". */
static bool parse_ids(struct stz_span word, struct stz_script_header *header)
{
    struct stz_span first_id;
    if (!stz_span_consume_until(&word, '/', &first_id))
        return parse_id(first_id, &header->tid);
    header->has_pid = parse_id(first_id, &header->pid) && parse_id(word, &header->tid);
    return header->has_pid;
}

static bool has_only_characters(struct stz_span word, const char *characters)
{
    for (const char *next = word.start; next < word.end; next++)
        if (!strchr(characters, *next))
            return false;
    return !stz_span_is_empty(word);
}

/* Parses the fields that precede the time. `fields` has no leading or trailing blanks. */
static void parse_task_fields(struct stz_span fields, struct stz_script_header *header)
{
    header->comm = fields;
    struct stz_span word = stz_span_consume_last_word(&fields);
    /* Skip the date and time of `-F +tod`, and the flags of `-F +misc`. */
    if (stz_span_get_length(word) > strlen("00:00:00") && word.start[2] == ':' &&
        has_only_characters(word, "0123456789:.")) {
        stz_span_consume_last_word(&fields);
        word = stz_span_consume_last_word(&fields);
    }
    if (has_only_characters(word, "KUHGgMESp"))
        word = stz_span_consume_last_word(&fields);
    if (parse_cpu(word, &header->cpu)) {
        header->has_cpu = header->cpu != UINT32_MAX;
        header->comm = fields;
        word = stz_span_consume_last_word(&fields);
    }
    header->has_tid = parse_ids(word, header);
    if (header->has_tid)
        header->comm = fields;
}

/* Finds the next word of `*remaining` that ends in a colon, and removes it and that colon. */
static bool consume_colon_word(struct stz_span *remaining, struct stz_span *word)
{
    struct stz_span text = {remaining->start}, field;
    while (stz_span_consume_until(remaining, ':', &field)) {
        text.end = field.end;
        if (stz_span_is_empty(*remaining) || stz_char_is_blank(*remaining->start)) {
            *word = stz_span_consume_last_word(&text);
            return true;
        }
    }
    return false;
}

/* Parses the fields that follow the time. */
static void parse_event_fields(struct stz_span fields, struct stz_script_header *header)
{
    header->trailer = fields;
    struct stz_span word = stz_span_consume_word(&fields);
    bool has_address_width = word.end - header->trailer.start > STZ_SCRIPT_ADDRESS_WIDTH;
    header->has_period = parse_decimal(word, &header->period);
    if (header->has_period) {
        if (!has_address_width)
            header->trailer = fields;
        word = stz_span_consume_word(&fields);
    }
    if (stz_span_consume_suffix(&word, ":") || stz_span_has_prefix(word, "PERF_RECORD_")) {
        header->event = word;
        header->trailer = fields;
    } else if (has_address_width) {
        header->has_period = false;
    }
}

/* Without a time, only its width distinguishes a period from a tid. */
static void parse_untimed_fields(struct stz_span fields, struct stz_script_header *header)
{
    while (fields.start < fields.end && stz_char_is_blank(fields.end[-1]))
        fields.end--;
    struct stz_span task_fields = fields, word = stz_span_consume_last_word(&task_fields);
    header->has_period =
        word.end - task_fields.end >= PERIOD_WIDTH && parse_decimal(word, &header->period);
    parse_task_fields(stz_span_trim_blanks(header->has_period ? task_fields : fields), header);
}

bool stz_script_header_parse(struct stz_span line, struct stz_script_header *header)
{
    struct stz_span empty = {line.end, line.end}, remaining = line, word;
    *header = (struct stz_script_header){empty, empty, empty};
    while (consume_colon_word(&remaining, &word)) {
        if (parse_time(word, &header->time)) {
            header->has_time = true;
            parse_task_fields(stz_span_trim_blanks((struct stz_span){line.start, word.start}),
                              header);
            parse_event_fields(remaining, header);
            return true;
        }
    }
    /* A COMM is short, so later words cannot be the event. The bound keeps the search linear. */
    enum { MAX_CANDIDATE_COUNT = 8 };
    remaining = line;
    for (int i = 0; i < MAX_CANDIDATE_COUNT && consume_colon_word(&remaining, &word); i++) {
        *header = (struct stz_script_header){.event = word, .trailer = remaining};
        parse_untimed_fields((struct stz_span){line.start, word.start}, header);
        if (header->has_tid || header->has_cpu || header->has_period)
            return !stz_span_is_empty(word);
    }
    if (!stz_span_has_suffix(line, ":")) {
        *header = (struct stz_script_header){empty, empty, empty};
        parse_untimed_fields(line, header);
    }
    return false;
}

bool stz_script_event_is_tracepoint(struct stz_span event)
{
    struct stz_span group, name;
    if (!stz_span_consume_until(&event, ':', &group))
        return false;
    stz_span_consume_until(&event, ':', &name);
    return !stz_span_find_last(group, '/') && !has_only_characters(name, "ukhIGHpPSDWebRX/");
}

struct stz_span stz_script_header_find_frame(const struct stz_script_header *header)
{
    struct stz_span remaining = header->trailer, frame = {remaining.end, remaining.end};
    /* A branch sample ends with its target. */
    const char *arrow = stz_span_find_string(remaining, " => ");
    if (arrow)
        remaining.end = arrow;
    /* A data address has the same form, and precedes the frame. */
    while (!stz_span_is_empty(remaining)) {
        const char *field_start = remaining.start;
        struct stz_span word = stz_span_consume_word(&remaining);
        if ((word.end - field_start > STZ_SCRIPT_ADDRESS_WIDTH ||
             field_start == header->trailer.start) &&
            stz_span_parse_number(word, 16, &(uint64_t){0}))
            frame = stz_span_trim_blanks((struct stz_span){word.start, remaining.end});
    }
    struct stz_printed_frame parsed;
    if (stz_script_event_is_tracepoint(header->event) &&
        !(stz_printed_frame_parse(frame, &parsed) && parsed.has_module_field))
        frame.start = frame.end;
    return frame;
}
