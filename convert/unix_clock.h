/* The clock of the formats whose times are Unix times. Their captures share one timeline. */
#ifndef STZ_CONVERT_UNIX_CLOCK_H
#define STZ_CONVERT_UNIX_CLOCK_H

#include "util/error.h"

#include <inttypes.h>
#include <sampletrie/model.h>

/* The Unix time of the clock's 0, in nanoseconds. A `wall_origin` of 0 would mean unknown. */
#define STZ_UNIX_CLOCK_ORIGIN 1

/* Returns a source on the clock, for the profiler with the borrowed `name`. */
static inline struct stz_source stz_unix_clock_make_source(const char *name)
{
    return (struct stz_source){name, "Unix time", STZ_UNIX_CLOCK_ORIGIN};
}

/* Converts `unix_time`, in nanoseconds, to `*time` on the clock. Fails if it is out of range. */
static inline STZ_MUST_USE struct stz_error *stz_unix_clock_convert_time(int64_t unix_time,
                                                                         int64_t *time)
{
    if (unix_time < STZ_UNIX_CLOCK_ORIGIN || unix_time > STZ_MAX_TIME)
        return STZ_MALFORMED("the Unix time is %" PRId64 " ns: expected %d to %" PRId64, unix_time,
                             STZ_UNIX_CLOCK_ORIGIN, STZ_MAX_TIME);
    *time = unix_time - STZ_UNIX_CLOCK_ORIGIN;
    return NULL;
}

#endif
