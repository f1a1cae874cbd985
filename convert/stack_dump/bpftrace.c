/*
 * Imports the maps that bpftrace prints. An entry is "@NAME[KEY, KEY]: VALUE". A key that is a
 * stack has one indented line for each frame, or is empty.
 */
#include "convert/stack_dump/entry.h"
#include "convert/stack_dump/stack_dump.h"

#include <ctype.h>

struct importer {
    struct stz_dump_entry entry; /* its pool has the memory of all other members */
    struct stz_line first_line;  /* of the current entry; its text is invalid */
    bool is_in_entry, has_stack;

    struct stz_map map_names;
    stz_u32_vector value_types; /* parallel to `map_names`; 0 until the map has a sample */
    uint32_t map_index;
    stz_id samples_type;
    bool has_default_value;
    struct stz_skipped_lines skipped;
};

static void importer_deinit(struct importer *importer)
{
    stz_dump_entry_deinit(&importer->entry);
}

/* Removes "@NAME[" from `*text`, and stores `*name`. Returns whether it was there. */
static bool consume_map_name(struct stz_span *text, struct stz_span *name)
{
    if (!stz_span_consume_prefix(text, "@") || !stz_span_consume_until(text, '[', name))
        return false;
    for (const char *next = name->start; next < name->end; next++)
        if (!isalnum((unsigned char)*next) && *next != '_')
            return false;
    return true;
}

static struct stz_error *add_frame(struct stz_dump_entry *entry, struct stz_span text)
{
    /* `ustack(perf)` prints frames as perf does. */
    struct stz_printed_frame frame;
    if (!stz_printed_frame_parse(text, &frame) || stz_span_is_empty(frame.symbol) ||
        !(frame.has_module_field || *text.start == '\t')) {
        frame.symbol = stz_symbol_remove_offset(stz_span_trim_blanks(text));
        frame.module.start = frame.module.end;
    }
    return stz_dump_entry_add_frame(entry, frame.symbol, frame.module);
}

/* An empty key is a stack, or the start or the end of one. */
static struct stz_error *add_keys(struct importer *importer, struct stz_span keys)
{
    stz_dump_entry_end_stack(&importer->entry);
    for (bool has_next = true; has_next;) {
        struct stz_span key;
        has_next = stz_span_consume_until(&keys, ',', &key);
        key = stz_span_trim_blanks(key);
        importer->has_stack |= stz_span_is_empty(key);
        if (!stz_span_is_empty(key))
            STZ_TRY(stz_dump_entry_add_scalar(&importer->entry, key));
    }
    return NULL;
}

/* The first map that has a frame is the default value. */
static struct stz_error *intern_value_type(struct importer *importer, stz_id *type_id)
{
    struct stz_dump_entry *entry = &importer->entry;
    STZ_TRY(STZ_EXTEND(&entry->output.pool, &importer->value_types, importer->map_names.count));
    stz_id *cached_id = &importer->value_types.items[importer->map_index];
    bool is_default = !importer->has_default_value && entry->addresses.count;
    if (!*cached_id || is_default) {
        size_t length;
        const char *name =
            stz_map_get_key_bytes(&importer->map_names, importer->map_index, &length);
        name = length ? stz_pool_copy_string(&entry->output.pool, name, length) : "samples";
        STZ_TRY(stz_check_allocation(name));
        struct stz_writer *writer = entry->job->writer;
        STZ_TRY(
            stz_writer_add_value_type(writer, &(struct stz_value_type){name, "count"}, cached_id));
        if (strcmp(name, "samples") == 0)
            importer->samples_type = *cached_id;
        struct stz_note note = {entry->source, STZ_NOTE_DEFAULT_VALUE, .text = name};
        if (is_default)
            STZ_TRY(stz_writer_add_note(writer, &note));
        importer->has_default_value |= is_default;
    }
    *type_id = *cached_id;
    return NULL;
}

static struct stz_error *end_entry(struct importer *importer, const struct stz_line *line,
                                   struct stz_span amount)
{
    /* Without an explicit 0, the entries of other maps would each add 1 to "samples". */
    struct stz_value values[] = {{0}, {importer->samples_type, 0}};
    bool is_integer = stz_dump_parse_amount(stz_span_trim_blanks(amount), &values->amount);
    importer->is_in_entry = importer->has_stack && !is_integer && line->is_unterminated;
    if (!importer->has_stack || importer->is_in_entry)
        return NULL;
    if (!is_integer) {
        stz_skipped_lines_add_line(&importer->skipped, line->number);
        return NULL;
    }
    STZ_TRY(intern_value_type(importer, &values->type));
    bool has_other_type = values[1].type && values[1].type != values->type;
    return stz_dump_entry_write_sample(&importer->entry, line, values, has_other_type ? 2 : 1);
}

static struct stz_error *import_line(void *context, const struct stz_line *line)
{
    struct importer *importer = context;
    struct stz_span text = line->text, keys = text, name;
    if (stz_span_is_empty(text))
        return NULL;
    if (consume_map_name(&keys, &name)) {
        if (importer->is_in_entry)
            stz_skipped_lines_add_line(&importer->skipped, importer->first_line.number);
        importer->first_line = *line;
        importer->is_in_entry = true;
        importer->has_stack = false;
        stz_dump_entry_clear_keys(&importer->entry);
        STZ_TRY(stz_map_intern_bytes(&importer->entry.output.pool, &importer->map_names, name.start,
                                     stz_span_get_length(name), &importer->map_index));
        text = keys;
    } else if (!importer->is_in_entry) {
        if (line->is_unterminated && *text.start == '@' && !stz_span_find_last(text, ':'))
            return STZ_MALFORMED("the map name %.*s is truncated", STZ_SPAN_QUOTE(text));
        return NULL; /* a banner, or other output of the script */
    } else if (stz_char_is_blank(*text.start)) {
        return add_frame(&importer->entry, text);
    }
    const char *bracket = stz_span_find_last(text, ']');
    struct stz_span amount = {bracket ? bracket : text.end, text.end};
    bool is_last_line = stz_span_consume_prefix(&amount, "]:");
    STZ_TRY(add_keys(importer, (struct stz_span){text.start, is_last_line ? bracket : text.end}));
    return is_last_line ? end_entry(importer, line, amount) : NULL;
}

static struct stz_error *import_entries(struct importer *importer)
{
    STZ_TRY(stz_stream_visit_lines(importer->entry.job->stream, &(struct stz_line){0}, import_line,
                                   importer));
    if (importer->is_in_entry)
        return stz_line_add_error_context(
            &importer->first_line,
            STZ_MALFORMED("the last entry is truncated: expected \"]: VALUE\""));
    if (!importer->entry.sample_count)
        return STZ_MALFORMED("at byte 0: no map has a stack in its key and an integer value, as "
                             "from count() or sum()");
    return NULL;
}

struct stz_error *stz_bpftrace_import(struct stz_import_job *job)
{
    STZ_SCOPED(importer) importer = {0};
    STZ_TRY(stz_dump_entry_init(&importer.entry, job, "bpftrace"));
    struct stz_error *error = import_entries(&importer);
    STZ_TRY(stz_import_job_recover_samples(job, importer.entry.sample_count, error));
    return stz_skipped_lines_add_warning(&importer.skipped, job, importer.entry.source);
}

enum stz_probe_score stz_bpftrace_probe(struct stz_cursor prefix)
{
    struct stz_span remaining = stz_span_from_bytes(prefix.bytes, prefix.size), name;
    while (!stz_span_is_empty(remaining)) {
        struct stz_span text = stz_span_consume_line(&remaining);
        if (stz_span_find_last(text, '\0'))
            break;
        if (consume_map_name(&text, &name) &&
            (stz_span_is_empty(text) || stz_span_has_suffix(text, ",") ||
             stz_span_find_string(text, "]: ")))
            return STZ_PROBE_LIKELY;
    }
    return STZ_PROBE_NONE;
}
