/* Converts Go's comments to functions, lines and labels. See go_comments.h. */
#include "convert/pprof_legacy/go_comments.h"

#include "convert/printed_frames.h"

static struct stz_error *intern_frame(struct stz_legacy_profile *profile, struct stz_span name,
                                      struct stz_span location, uint64_t *address)
{
    struct stz_writer *writer = profile->job->writer;
    if (!profile->builder.process) {
        struct stz_process process = {profile->source, .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
        stz_id process_id;
        STZ_TRY(stz_writer_add_process(writer, &process, &process_id));
        stz_stack_builder_init(&profile->builder, writer, process_id, STZ_LINE_RANGE_SIZE);
    }
    const char *colon = stz_span_find_last(location, ':');
    uint64_t line = 0;
    if (colon && stz_span_parse_number((struct stz_span){colon + 1, location.end}, 10, &line))
        location.end = colon;
    STZ_SCOPED(stz_pool) pool = {0};
    struct stz_function function = {0};
    STZ_TRY(stz_check_allocation(function.name = stz_span_copy_string(&pool, name)));
    STZ_TRY(stz_check_allocation(function.file = stz_span_copy_string(&pool, location)));
    struct stz_position position = {.line = line <= UINT32_MAX ? (uint32_t)line : 0};
    STZ_TRY(stz_writer_add_function(writer, &function, &position.function));
    return stz_stack_builder_intern_position(&profile->builder, &position, STZ_CODE_NATIVE,
                                             address);
}

struct stz_error *stz_legacy_profile_add_go_frame(struct stz_legacy_profile *profile,
                                                  struct stz_span text, uint64_t *address)
{
    struct stz_span printed_address = stz_span_consume_word(&text), digits = printed_address, name;
    if (!stz_span_consume_prefix(&digits, "0x") || !stz_span_parse_number(digits, 16, address) ||
        !*address)
        return NULL;
    struct stz_legacy_record *record = &STZ_LAST(&profile->records);
    if (!record->is_named) {
        record->is_named = true;
        record->depth = 0;
        profile->pcs.count = record->first_pc;
    }
    if (record->depth == STZ_MAX_STACK_DEPTH)
        return stz_error_from_limit("the depth of a stack", STZ_MAX_STACK_DEPTH);
    text = stz_span_trim_blanks(text);
    stz_span_consume_until(&text, '\t', &name);
    name = stz_span_is_empty(name) ? printed_address : stz_symbol_remove_offset(name);
    uint64_t pc;
    STZ_TRY(intern_frame(profile, name, stz_span_trim_blanks(text), &pc));
    STZ_TRY(STZ_PUSH(&profile->pool, &profile->pcs, pc));
    record->depth++;
    return NULL;
}

/*
 * Unquotes the next string of `*text` in place, and returns it, or NULL if there is none. Escapes
 * of unprintable characters stay as they are.
 */
static const char *consume_quoted_string(char **text)
{
    char *quote = strchr(*text, '"');
    if (!quote)
        return NULL;
    char *input = quote + 1, *output = input;
    while (*input && *input != '"') {
        input += *input == '\\' && (input[1] == '"' || input[1] == '\\');
        *output++ = *input++;
    }
    *text = input + (*input != '\0');
    *output = '\0';
    return quote + 1;
}

struct stz_error *stz_legacy_profile_add_go_labels(struct stz_legacy_profile *profile,
                                                   struct stz_span text)
{
    STZ_SCOPED(stz_pool) pool = {0};
    char *remaining = stz_span_copy_string(&pool, text);
    STZ_TRY(stz_check_allocation(remaining));
    stz_id *labels = &STZ_LAST(&profile->records).labels;
    for (;;) {
        struct stz_label label = {consume_quoted_string(&remaining), .next = *labels};
        label.text = consume_quoted_string(&remaining);
        if (!label.text)
            return NULL;
        if (*label.text)
            STZ_TRY(stz_writer_add_label(profile->job->writer, &label, labels));
    }
}
