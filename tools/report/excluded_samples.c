/* Formats stz_profile_get_excluded_samples as a warning and as JSON. */
#include "tools/report/excluded_samples.h"

#include <inttypes.h>

enum { MAX_LISTED_NAMES = 8 };

struct stz_error *stz_profile_describe_excluded_samples(const struct stz_profile *profile,
                                                        struct stz_pool *pool, const char **message)
{
    struct stz_excluded_samples excluded;
    stz_profile_get_excluded_samples(profile, &excluded);
    *message = NULL;
    if (!excluded.count)
        return NULL;
    const char *list = excluded.value_names[0];
    for (size_t i = 1; list && i < excluded.value_count && i < MAX_LISTED_NAMES; i++)
        list = stz_pool_format_string(pool, "%s, %s", list, excluded.value_names[i]);
    if (list && excluded.value_count > MAX_LISTED_NAMES)
        list = stz_pool_format_string(pool, "%s and %zu more", list,
                                      excluded.value_count - MAX_LISTED_NAMES);
    STZ_TRY(stz_check_allocation(list));
    *message = stz_pool_format_string(
        pool, "summing %s excludes %" PRIu64 " %s only %s: %s", stz_profile_value(profile)->name,
        excluded.count, excluded.count == 1 ? "sample that has" : "samples that have",
        excluded.value_count == 1 ? "another value" : "other values", list);
    return stz_check_allocation(*message);
}

void stz_json_write_excluded_samples(struct stz_json *json, const struct stz_profile *profile)
{
    struct stz_excluded_samples excluded;
    stz_profile_get_excluded_samples(profile, &excluded);
    if (!excluded.count)
        return;
    stz_json_begin_object(json, "excluded");
    stz_json_write_unsigned(json, "records", excluded.count);
    stz_json_begin_array(json, "values");
    for (size_t i = 0; i < excluded.value_count; i++)
        stz_json_write_string(json, NULL, excluded.value_names[i]);
    stz_json_end_array(json);
    stz_json_end_object(json);
}
