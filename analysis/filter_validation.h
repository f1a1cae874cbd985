/* Rejects a context filter that cannot match anything, so that a typo is not an empty report. */
#ifndef STZ_ANALYSIS_FILTER_VALIDATION_H
#define STZ_ANALYSIS_FILTER_VALIDATION_H

#include <sampletrie/profile.h>

/*
 * Checks that each context filter string of `query` matches something in `reader`. Scans the
 * samples for a string that is not in the catalog. Fails with STZ_ERROR_NOT_FOUND and a list of the
 * values that the samples have, or with an error of the scan.
 */
STZ_MUST_USE struct stz_error *stz_query_validate_field_filters(struct stz_reader *reader,
                                                                const struct stz_query *query);

#endif
