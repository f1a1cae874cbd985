/* Checks a value against one of the limits in limits.h. */
#ifndef STZ_UTIL_LIMIT_CHECK_H
#define STZ_UTIL_LIMIT_CHECK_H

#include "util/error.h"

#include <inttypes.h>
#include <sampletrie/limits.h>

/*
 * Returns NULL if `value` is at most `limit`. Otherwise returns an STZ_ERROR_LIMIT that states
 * both, with `description` as the subject of its message.
 */
static inline STZ_MUST_USE struct stz_error *stz_value_check_limit(const char *description,
                                                                   uint64_t value, uint64_t limit)
{
    if (__builtin_expect(value <= limit, true))
        return NULL;
    return stz_error_create(STZ_ERROR_LIMIT, "%s is %" PRIu64 ", over the limit of %" PRIu64,
                            description, value, limit);
}

#endif
