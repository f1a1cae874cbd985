/*
 * The `warnings` endpoint: everything that limits the accuracy of the results. That is damage, lost
 * samples and frees, and the weight of code whose symbol is missing or ambiguous.
 */
#include "tools/view/warnings.h"

#include "tools/report/comparison.h"
#include "tools/report/excluded_samples.h"
#include "tools/report/warnings.h"

#include <inttypes.h>

#define MAX_READ_DAMAGE_WARNINGS 10
#define INDEX_DAMAGE_PREFIX "the index is damaged" /* of stz_damage.what */

struct stz_error *stz_json_write_warning(struct stz_json *json, bool is_damage, const char *text)
{
    STZ_TRY(stz_check_allocation(text));
    stz_json_begin_object(json, NULL);
    stz_json_write_bool(json, "isDamage", is_damage);
    stz_json_write_string(json, "text", text);
    stz_json_end_object(json);
    return NULL;
}

/* Returns whether `reader` has damage, all of it in indexes, which contain no samples or frees. */
static bool has_only_index_damage(const struct stz_reader *reader)
{
    const struct stz_damage *damage;
    size_t damage_count = stz_reader_damage(reader, &damage);
    for (size_t i = 0; i < damage_count; i++)
        if (strncmp(damage[i].what, INDEX_DAMAGE_PREFIX, strlen(INDEX_DAMAGE_PREFIX)) != 0)
            return false;
    return damage_count > 0;
}

/* Returns the message for `warning`, which has damage or a count, or NULL if out of memory. */
static const char *format_warning(struct stz_pool *pool, const struct stz_warning *warning,
                                  bool is_base, bool has_damage)
{
    if (warning->damage)
        return stz_pool_format_string(pool, "%s is damaged at byte %" PRIu64 ": %s.",
                                      basename(warning->damage->input), warning->damage->offset,
                                      warning->damage->what);
    const char *owner = is_base ? "base's " : "";
    if (warning->kind == STZ_WARNING_THROTTLED)
        return stz_pool_format_string(
            pool, "The %sprofiler was throttled %" PRIu64 " %s, and took no samples meanwhile.",
            owner, warning->count,
            warning->count == 1 ? warning->singular_noun : warning->plural_noun);
    return stz_pool_format_string(
        pool, "The %s%s %" PRIu64 " of its %s%s.", owner,
        has_damage ? "capture lost at least" : "profiler lost", warning->count,
        warning->plural_noun,
        warning->kind == STZ_WARNING_LOST_FREES ? ", so live memory is overestimated" : "");
}

/* Writes the warnings of `reader` whose kind is in `kind_mask`, up to `max_count` of them. */
static struct stz_error *write_warnings_of_kinds(struct stz_request *request,
                                                 const struct stz_reader *reader,
                                                 uint32_t kind_mask, size_t max_count)
{
    bool is_base = reader == request->viewer->base_reader;
    struct stz_warning_iterator iterator;
    stz_warning_iterator_init(&iterator, reader, kind_mask);
    struct stz_warning warning;
    for (size_t i = 0; i < max_count && stz_warning_iterator_read_next(&iterator, &warning); i++) {
        bool is_damage = warning.kind == STZ_WARNING_READ_DAMAGE && !has_only_index_damage(reader);
        STZ_TRY(stz_json_write_warning(request->json, is_damage,
                                       format_warning(&request->pool, &warning, is_base,
                                                      stz_reader_get_loss(reader)->has_damage)));
    }
    return NULL;
}

/* The page requests the warnings once, so this one does not depend on the `live` filter. */
static struct stz_error *write_unknown_frees_warning(struct stz_request *request,
                                                     struct stz_reader *reader)
{
    if (!stz_reader_describe_unknown_frees(reader) || has_only_index_damage(reader))
        return NULL;
    struct stz_query query = {.size = sizeof query, .live = true};
    STZ_AUTO(stz_profile) *profile = NULL;
    STZ_AUTO(stz_error) *error = stz_profile_create(reader, &query, &profile);
    if (error)
        return error->code == STZ_ERROR_NOT_FOUND ? NULL : STZ_MOVE(error);
    const char *text = stz_reader_describe_unknown_frees(reader); /* the frees have now been read */
    return text ? stz_json_write_warning(
                      request->json, false,
                      stz_pool_format_string(&request->pool, "In live memory, %s.", text))
                : NULL;
}

/* Writes how many samples of the damaged `reader` are intact, and how many records were lost. */
static struct stz_error *write_damage_summary(struct stz_request *request,
                                              struct stz_reader *reader)
{
    struct stz_query query = {.size = sizeof query, .value = "samples"};
    STZ_AUTO(stz_profile) *profile = NULL;
    struct stz_totals totals;
    STZ_TRY(stz_profile_create(reader, &query, &profile));
    STZ_TRY(stz_profile_compute_totals(profile, &totals));
    const struct stz_loss *loss = stz_reader_get_loss(reader);
    bool is_complete = has_only_index_damage(reader);
    const char *lost_text = is_complete ? "The damage cost no samples or frees."
                                        : "The file does not record how many were lost.";
    if (loss->unreadable_samples || loss->unreadable_frees)
        lost_text = stz_pool_format_string(
            &request->pool, "Lost to damage: at least %" PRIu64 " samples and %" PRIu64 " frees.",
            loss->unreadable_samples, loss->unreadable_frees);
    STZ_TRY(stz_check_allocation(lost_text));
    return stz_json_write_warning(
        request->json, !is_complete,
        stz_pool_format_string(&request->pool, "Intact samples%s: %" PRIu64 ". %s",
                               reader == request->viewer->base_reader ? " in the base" : "",
                               totals.samples, lost_text));
}

static struct stz_error *write_reader_warnings(struct stz_request *request,
                                               struct stz_reader *reader)
{
    STZ_TRY(write_warnings_of_kinds(request, reader, STZ_WARNING_READ_DAMAGE,
                                    MAX_READ_DAMAGE_WARNINGS));
    size_t damage_count = stz_reader_damage(reader, &(const struct stz_damage *){NULL});
    if (damage_count > MAX_READ_DAMAGE_WARNINGS)
        STZ_TRY(stz_json_write_warning(
            request->json, true,
            stz_pool_format_string(&request->pool,
                                   "Damaged regions not shown: %zu; sampletrie verify lists them.",
                                   damage_count - MAX_READ_DAMAGE_WARNINGS)));
    if (damage_count)
        STZ_TRY(write_damage_summary(request, reader));
    stz_warning_vector messages = {0};
    STZ_TRY(stz_reader_collect_warning_messages(reader, &request->pool, &messages));
    STZ_EACH (message, &messages)
        STZ_TRY(stz_json_write_warning(request->json, message->kind == STZ_WARNING_DAMAGED_INPUT,
                                       message->text));
    STZ_TRY(write_unknown_frees_warning(request, reader));
    uint32_t kind_mask = STZ_WARNING_LOST_FREES | STZ_WARNING_THROTTLED;
    const struct stz_loss *loss = stz_reader_get_loss(reader);
    if (loss->lost_samples > loss->unreadable_samples) /* otherwise the summary has the count */
        kind_mask |= STZ_WARNING_LOST_SAMPLES;
    return write_warnings_of_kinds(request, reader, kind_mask, SIZE_MAX);
}

/* `profile` must have been scanned. */
static struct stz_error *write_exclusion_warning(struct stz_request *request,
                                                 const struct stz_profile *profile,
                                                 const char *side_name)
{
    const char *message;
    STZ_TRY(stz_profile_describe_excluded_samples(profile, &request->pool, &message));
    return message ? stz_json_write_warning(
                         request->json, false,
                         stz_pool_format_string(&request->pool, "In %s, %s.", side_name, message))
                   : NULL;
}

struct stz_error *stz_request_write_warnings(struct stz_request *request)
{
    const struct stz_viewer *viewer = request->viewer;
    /* The scan comes first, because it may find damage. With a base, the cache has only a diff. */
    const struct stz_table_adapter *functions;
    STZ_TRY(stz_query_cache_ensure_table(request->cache, STZ_BY_FUNCTION, &functions));
    STZ_AUTO(stz_table) *uncached_table = NULL;
    stz_caveat_vector caveats = {0};
    if (functions->diff) {
        STZ_TRY(stz_table_create(request->profile, NULL, &uncached_table));
        STZ_TRY(stz_diff_collect_caveats(functions->diff, &request->pool, &caveats));
    }
    const struct stz_table *table = uncached_table ? uncached_table : functions->table;

    stz_json_begin_array(request->json, "warnings");
    STZ_TRY(write_reader_warnings(request, viewer->reader));
    STZ_TRY(write_exclusion_warning(request, request->profile, "this profile"));
    if (viewer->base_reader) {
        struct stz_profile *base_profile = request->cache->base_selection.profile;
        STZ_TRY(write_reader_warnings(request, viewer->base_reader));
        STZ_TRY(write_exclusion_warning(request, base_profile, "the base"));
    }
    STZ_EACH (caveat, &caveats)
        STZ_TRY(stz_json_write_warning(request->json, false, *caveat));
    STZ_TRY(stz_request_write_symbol_warnings(request, table));
    stz_json_end_array(request->json);
    return NULL;
}
