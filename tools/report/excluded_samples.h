/* Describes the samples that a report excludes because they do not have its value type. */
#ifndef STZ_TOOLS_REPORT_EXCLUDED_SAMPLES_H
#define STZ_TOOLS_REPORT_EXCLUDED_SAMPLES_H

#include "util/pool.h"
#include "util/text/json_writer.h"

#include <sampletrie/profile.h>

/*
 * Stores in `*message` a warning about the samples that the reports of `profile` have excluded, or
 * NULL if there are none. The string is in `pool`. Fails only when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_profile_describe_excluded_samples(const struct stz_profile *profile, struct stz_pool *pool,
                                      const char **message);

/* Writes "excluded", with "records" and "values", if the reports of `profile` excluded samples. */
void stz_json_write_excluded_samples(struct stz_json *json, const struct stz_profile *profile);

#endif
