/* Reads clocks in nanoseconds. Header-only and async-signal-safe. */
#ifndef STZ_UTIL_CLOCK_H
#define STZ_UTIL_CLOCK_H

#include <stdint.h>
#include <time.h>

#define STZ_NS_PER_SECOND INT64_C(1000000000)
#define STZ_NS_PER_MS INT64_C(1000000)
#define STZ_NS_PER_US INT64_C(1000)

/* Returns the value of `clock` in nanoseconds, or 0 if it cannot be read. */
static inline int64_t stz_clock_read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * STZ_NS_PER_SECOND + now.tv_nsec;
}

/* Converts `nanoseconds`, which must not be negative, to a timespec. */
static inline struct timespec stz_timespec_from_ns(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / STZ_NS_PER_SECOND, nanoseconds % STZ_NS_PER_SECOND};
}

#endif
