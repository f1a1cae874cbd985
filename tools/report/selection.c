/* Defines the filter options, and converts their values to a query and a profile. */
#include "tools/report/selection.h"

#include "tools/report/context_fields.h"

static const struct stz_option_choice sample_kinds[] = {
    {"cpu", STZ_CPU_SAMPLES}, {"allocation", STZ_ALLOCATION_SAMPLES}, {0}};

const struct stz_option stz_option_from = {
    "from", STZ_OPTION_TIME, "T", "keep samples from this time on, such as 1.5s, 200ms or 40us"};
const struct stz_option stz_option_to = {"to", STZ_OPTION_TIME, "T",
                                         "keep samples up to and including this time"};
static const struct stz_option value_option = {
    "value", STZ_OPTION_TEXT, "NAME", "what to sum: samples, or any other value that info lists"};
static const struct stz_option kind_option = {"kind", STZ_OPTION_CHOICE, "KIND",
                                              "keep samples of this kind", sample_kinds};
const struct stz_option stz_option_live = {
    "live", STZ_OPTION_FLAG, NULL, "keep allocations that were not freed by the window's end"};
static const struct stz_option focus_option = {"focus", STZ_OPTION_TEXT, "REGEX",
                                               "keep samples whose stack has a matching function"};
static const struct stz_option ignore_option = {"ignore", STZ_OPTION_TEXT, "REGEX",
                                                "drop samples whose stack has a matching function"};
static const struct stz_option hide_option = {
    "hide", STZ_OPTION_TEXT, "REGEX", "omit matching functions; their weight goes to the caller"};
static const struct stz_option no_inline_option = {
    "no-inline", STZ_OPTION_FLAG, NULL, "attribute inlined functions to the containing code"};
static const struct stz_option no_fixup_option = {"no-fixup", STZ_OPTION_FLAG, NULL,
                                                  "do not recover the callers of frameless leaves"};
static const struct stz_option show_invisible_option = {
    "show-invisible", STZ_OPTION_FLAG, NULL, "show the functions that the runtime marks invisible"};

#define CONTEXT_FIELD_OPTION(dimension, ...)                                                       \
    &stz_report_context_fields[dimension##_FIELD_INDEX].option,

/* clang-format off */
const struct stz_option *const stz_filter_options[] = {
    &stz_option_from, &stz_option_to, &value_option,
    STZ_REPORT_CONTEXT_FIELDS(CONTEXT_FIELD_OPTION)
    &kind_option, &stz_option_live, &focus_option, &ignore_option, &hide_option,
    &no_inline_option, &no_fixup_option, &show_invisible_option,
    NULL,
};
/* clang-format on */

bool stz_option_values_has_filters(const struct stz_option_values *values)
{
    for (const struct stz_option *const *option = stz_filter_options; *option; option++)
        if (stz_option_values_contains(values, *option))
            return true;
    return false;
}

/* Compiles the alternation of all values of `option`. Leaves `*regex` unchanged without any. */
static struct stz_error *compile_patterns(struct stz_pool *pool,
                                          const struct stz_option_values *values,
                                          const struct stz_option *option, struct stz_regex **regex)
{
    struct stz_choice patterns;
    STZ_TRY(stz_option_values_collect_texts(values, option, pool, &patterns));
    if (!patterns.count)
        return NULL;
    const char *alternation = patterns.values[0];
    for (size_t i = 1; i < patterns.count; i++) {
        /* A branch reset group preserves the group numbers of each pattern. */
        alternation = stz_pool_format_string(pool, "(?|%s|%s)", alternation, patterns.values[i]);
        STZ_TRY(stz_check_allocation(alternation));
    }
    return stz_error_add_context(stz_regex_create(alternation, regex), "--%s", option->name);
}

static struct stz_error *set_context_filters(struct stz_pool *pool,
                                             const struct stz_option_values *values,
                                             struct stz_query *query)
{
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++) {
        const struct stz_report_context_field *field = &stz_report_context_fields[i];
        void *filter = (char *)query + field->query_offset;
        STZ_TRY(stz_option_values_collect_texts(values, &field->option, pool, filter));
    }
    return NULL;
}

struct stz_error *stz_selection_init_query(struct stz_selection *selection,
                                           const struct stz_option_values *values,
                                           struct stz_progress_callback progress)
{
    *selection = (struct stz_selection){0};
    STZ_TRY(compile_patterns(&selection->pool, values, &focus_option, &selection->focus));
    STZ_TRY(compile_patterns(&selection->pool, values, &ignore_option, &selection->ignore));
    STZ_TRY(compile_patterns(&selection->pool, values, &hide_option, &selection->hide));
    struct stz_query *query = &selection->query;
    *query = (struct stz_query){
        .size = sizeof *query,
        .has_from = stz_option_values_contains(values, &stz_option_from),
        .has_to = stz_option_values_contains(values, &stz_option_to),
        .from = stz_option_values_get_integer(values, &stz_option_from, 0),
        .to = stz_option_values_get_integer(values, &stz_option_to, 0),
        .kind = (uint32_t)stz_option_values_get_integer(values, &kind_option, STZ_ANY_SAMPLES),
        .live = stz_option_values_contains(values, &stz_option_live),
        .focus = stz_regex_get_matcher(selection->focus),
        .ignore = stz_regex_get_matcher(selection->ignore),
        .hide = stz_regex_get_matcher(selection->hide),
        .value = stz_option_values_get_text(values, &value_option),
        .no_inline = stz_option_values_contains(values, &no_inline_option),
        .no_fixup = stz_option_values_contains(values, &no_fixup_option),
        .show_invisible = stz_option_values_contains(values, &show_invisible_option),
        .progress = progress.report,
        .progress_context = progress.context,
    };
    if (query->has_from && query->has_to && query->from > query->to)
        return stz_error_create(STZ_ERROR_ARGUMENT, "the window starts at %s, after its end at %s",
                                stz_option_values_get_text(values, &stz_option_from),
                                stz_option_values_get_text(values, &stz_option_to));
    return set_context_filters(&selection->pool, values, query);
}

struct stz_error *stz_selection_init(struct stz_selection *selection, struct stz_reader *reader,
                                     const struct stz_option_values *values,
                                     struct stz_progress_callback progress)
{
    STZ_TRY(stz_selection_init_query(selection, values, progress));
    return stz_profile_create(reader, &selection->query, &selection->profile);
}

void stz_selection_deinit(struct stz_selection *selection)
{
    stz_profile_destroy(selection->profile);
    stz_regex_destroy(selection->focus);
    stz_regex_destroy(selection->ignore);
    stz_regex_destroy(selection->hide);
    stz_pool_deinit(&selection->pool);
}

struct stz_error *stz_selection_check_match_limits(const struct stz_selection *selection)
{
    const struct stz_regex *regexes[] = {selection->focus, selection->ignore, selection->hide};
    for (size_t i = 0; i < STZ_COUNT_OF(regexes); i++)
        STZ_TRY(stz_regex_check_match_limit(regexes[i]));
    return NULL;
}

struct stz_error *stz_option_values_reject_frame_filters(const struct stz_option_values *values)
{
    if (stz_option_values_contains(values, &hide_option))
        return stz_error_create(
            STZ_ERROR_ARGUMENT,
            "--hide does not apply to raw samples, which keep all their frames; "
            "use it with a report, or with a pprof or folded export");
    return NULL;
}

struct stz_error *stz_option_values_reject_frame_options(const struct stz_option_values *values)
{
    const struct stz_option *frame_options[] = {&no_inline_option, &no_fixup_option,
                                                &show_invisible_option};
    bool has_stack_filter = stz_option_values_contains(values, &focus_option) ||
                            stz_option_values_contains(values, &ignore_option);
    for (size_t i = 0; !has_stack_filter && i < STZ_COUNT_OF(frame_options); i++)
        if (stz_option_values_contains(values, frame_options[i]))
            return stz_error_create(STZ_ERROR_ARGUMENT,
                                    "--%s does not apply to a capture, which stores its frames "
                                    "unchanged; use it with a report or an export",
                                    frame_options[i]->name);
    return stz_option_values_reject_frame_filters(values);
}

struct stz_error *stz_profile_create_table(struct stz_profile *profile, enum stz_dimension by,
                                           struct stz_table **table)
{
    struct stz_table_options options = {.size = sizeof options, .by = by};
    return stz_table_create(profile, &options, table);
}

struct stz_error *stz_profile_compute_totals(struct stz_profile *profile, struct stz_totals *totals)
{
    /* This is the cheapest public function that computes the totals. */
    uint32_t used_dimensions;
    return stz_profile_groupings(profile, &used_dimensions, totals);
}
