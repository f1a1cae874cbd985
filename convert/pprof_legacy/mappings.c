/*
 * Parses the memory map at the end of a profile. Its lines are those of /proc/PID/maps, or
 * "START-END: PATH (@OFFSET)", or "NAME=VALUE" to define the path prefix "$NAME".
 */
#include "convert/pprof_legacy/profile.h"

#include <limits.h>

static struct stz_error *define_variable(struct stz_legacy_profile *profile, struct stz_span text)
{
    struct stz_span name;
    if (!stz_span_consume_until(&text, '=', &name) || stz_span_get_length(text) > PATH_MAX)
        return NULL;
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&profile->pool, &profile->variable_names, name.start,
                                 stz_span_get_length(name), &index));
    STZ_TRY(STZ_EXTEND(&profile->pool, &profile->variable_values, profile->variable_names.count));
    return stz_check_allocation(profile->variable_values.items[index] =
                                    stz_span_copy_string(&profile->pool, text));
}

/* Returns `path` with its variable replaced, or NULL when out of memory. */
static const char *expand_path(struct stz_legacy_profile *profile, struct stz_span path)
{
    struct stz_span remaining = path, name;
    if (stz_span_consume_prefix(&remaining, "$")) {
        stz_span_consume_until(&remaining, '/', &name);
        uint32_t index =
            stz_map_find_bytes(&profile->variable_names, name.start, stz_span_get_length(name));
        if (index != STZ_NO_INDEX)
            return stz_pool_format_string(&profile->pool, "%s%.*s",
                                          profile->variable_values.items[index],
                                          (int)(path.end - name.end), name.end);
    }
    return stz_span_copy_string(&profile->pool, path);
}

/* Parses "PERMISSIONS OFFSET DEVICE INODE" at `*text`. Returns whether it is executable. */
static bool consume_proc_fields(struct stz_span *text, struct stz_legacy_mapping *mapping)
{
    return stz_span_find_last(stz_span_consume_word(text), 'x') &&
           stz_span_parse_number(stz_span_consume_word(text), 16, &mapping->offset) &&
           stz_span_find_last(stz_span_consume_word(text), ':') &&
           stz_span_parse_number(stz_span_consume_word(text), 10, &mapping->inode);
}

/* Leaves only the path in `*text`, and parses the offset that may follow it. */
static void consume_brief_fields(struct stz_span *text, struct stz_legacy_mapping *mapping)
{
    struct stz_span path = stz_span_consume_word(text), offset = stz_span_consume_word(text);
    if (stz_span_consume_prefix(&offset, "(@") && stz_span_consume_suffix(&offset, ")"))
        stz_span_parse_number(offset, 16, &mapping->offset);
    *text = path;
}

struct stz_error *stz_legacy_profile_parse_mapping(struct stz_legacy_profile *profile,
                                                   const struct stz_line *line)
{
    struct stz_span text = line->text, end = stz_span_consume_word(&text), start;
    bool is_brief = stz_span_consume_suffix(&end, ":");
    struct stz_legacy_mapping mapping = {0};
    bool has_range = stz_span_consume_until(&end, '-', &start) &&
                     stz_span_parse_number(start, 16, &mapping.start) &&
                     stz_span_parse_number(end, 16, &mapping.end);
    /* The last mapping of a process has a name in brackets, such as "[stack]". */
    if (line->is_unterminated && !stz_span_has_suffix(line->text, "]"))
        return STZ_MALFORMED("the memory map is truncated: expected a line break");
    if (!has_range)
        return define_variable(profile, stz_span_trim_blanks(line->text));
    if (is_brief)
        consume_brief_fields(&text, &mapping);
    else if (!consume_proc_fields(&text, &mapping))
        return NULL;
    text = stz_span_trim_blanks(text);
    if (stz_span_is_empty(text) || mapping.end <= mapping.start ||
        mapping.offset > UINT64_MAX - (mapping.end - mapping.start))
        return NULL;
    STZ_TRY(stz_check_allocation(mapping.path = expand_path(profile, text)));
    return STZ_PUSH(&profile->pool, &profile->mappings, mapping);
}
