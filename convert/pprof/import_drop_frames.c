/* Applies drop_frames and keep_frames as pprof does. See import_drop_frames.h. */
#include "convert/pprof/import_drop_frames.h"

#include "util/text/regex.h"

/* Returns the length of `name` without its parameter list. */
static size_t get_length_without_parameters(const char *name)
{
    /* These contain a parenthesis that does not start the parameter list. */
    static const char *const exceptions[] = {"(anonymous namespace)", "operator()"};
    const char *end = name;
    while (*end) {
        size_t exception_length = 0;
        for (size_t i = 0; i < STZ_COUNT_OF(exceptions); i++)
            if (strncmp(end, exceptions[i], strlen(exceptions[i])) == 0)
                exception_length = strlen(exceptions[i]);
        if (!exception_length && *end == '(')
            break;
        end += STZ_MAX(exception_length, 1);
    }
    return (size_t)(end - name);
}

/* Compiles the pattern in `field` to match complete names. Leaves `*regex` NULL if it is empty. */
static struct stz_error *compile_pattern(struct stz_pprof_tables *tables,
                                         enum stz_pprof_profile_field field,
                                         struct stz_regex **regex)
{
    const char *pattern = stz_pprof_tables_get_string(tables, tables->scalars[field]);
    if (!*pattern)
        return NULL;
    const char *anchored_pattern = stz_pool_format_string(&tables->pool, "^(%s)$", pattern);
    STZ_TRY(stz_check_allocation(anchored_pattern));
    return stz_regex_create(anchored_pattern, regex);
}

/* Sets `is_dropped`, which has one item for each function. */
static struct stz_error *find_dropped_functions(struct stz_pprof_tables *tables, bool *is_dropped)
{
    STZ_AUTO(stz_regex) *drop_regex = NULL;
    STZ_AUTO(stz_regex) *keep_regex = NULL;
    STZ_TRY(compile_pattern(tables, STZ_PPROF_DROP_FRAMES, &drop_regex));
    STZ_TRY(compile_pattern(tables, STZ_PPROF_KEEP_FRAMES, &keep_regex));
    STZ_VECTOR(char) short_name = {0};
    for (size_t i = 0; drop_regex && i < tables->functions.count; i++) {
        const char *name =
            stz_pprof_tables_get_string(tables, tables->functions.items[i].name_index);
        name += *name == '.'; /* PowerPC prefixes function symbols with a dot */
        short_name.count = 0;
        STZ_TRY(STZ_APPEND(&tables->pool, &short_name, name, get_length_without_parameters(name)));
        STZ_TRY(STZ_PUSH(&tables->pool, &short_name, '\0'));
        is_dropped[i] = *name && stz_regex_matches(drop_regex, short_name.items) &&
                        !(keep_regex && stz_regex_matches(keep_regex, short_name.items));
    }
    STZ_TRY(stz_regex_check_match_limit(drop_regex));
    return stz_regex_check_match_limit(keep_regex);
}

/* Finds the outermost dropped function of `location`, and removes it and the lines inside it. */
static void mark_location(const struct stz_pprof_tables *tables, const bool *is_dropped,
                          struct stz_pprof_location_row *location)
{
    for (uint32_t dropped_count = location->line_count; dropped_count > 0; dropped_count--) {
        uint64_t function_id =
            tables->lines.items[location->first_line_index + dropped_count - 1].function_id;
        uint32_t row = stz_pprof_id_map_find_row(&tables->function_ids, function_id);
        if (row == STZ_NO_INDEX || !is_dropped[row])
            continue;
        if (dropped_count == location->line_count) {
            location->drop_action = STZ_PPROF_DROP_SELF_AND_CALLEES;
        } else {
            location->drop_action = STZ_PPROF_DROP_CALLEES;
            location->first_line_index += dropped_count;
            location->line_count -= dropped_count;
        }
        return;
    }
}

struct stz_error *stz_pprof_tables_mark_dropped_frames(struct stz_pprof_tables *tables)
{
    if (!tables->scalars[STZ_PPROF_DROP_FRAMES])
        return NULL;
    bool *is_dropped;
    STZ_TRY(STZ_NEW(&tables->pool, is_dropped, tables->functions.count));
    STZ_TRY(stz_error_add_context(find_dropped_functions(tables, is_dropped),
                                  "drop_frames or keep_frames"));
    STZ_EACH (location, &tables->locations)
        mark_location(tables, is_dropped, location);
    return NULL;
}

size_t stz_pprof_tables_count_dropped_frames(const struct stz_pprof_tables *tables,
                                             const uint32_t *location_rows, size_t depth)
{
    if (!tables->scalars[STZ_PPROF_DROP_FRAMES])
        return 0;
    /* Marked frames at the root are ignored, because dropping them would empty the stack. */
    bool has_unmarked_caller = false;
    for (size_t i = depth; i-- > 0;) {
        enum stz_pprof_drop_action action = tables->locations.items[location_rows[i]].drop_action;
        if (action == STZ_PPROF_DROP_NOTHING)
            has_unmarked_caller = true;
        else if (has_unmarked_caller)
            return action == STZ_PPROF_DROP_SELF_AND_CALLEES ? i + 1 : i;
    }
    return 0;
}
