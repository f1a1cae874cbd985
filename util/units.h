/* The units of time and of size that value types can be converted between. */
#ifndef STZ_UTIL_UNITS_H
#define STZ_UTIL_UNITS_H

#include <sampletrie/base.h>
#include <string.h>

enum stz_quantity { STZ_QUANTITY_OTHER, STZ_QUANTITY_TIME, STZ_QUANTITY_SIZE };

struct stz_unit {
    enum stz_quantity quantity;
    int64_t size;         /* in nanoseconds or bytes */
    const char *symbol;   /* NULL if amounts are never displayed in this unit */
    const char *names[4]; /* the full name, then other spellings */
};

/* Returns the static unit that has `name`, ignoring case, or NULL. */
const struct stz_unit *stz_unit_find_by_name(const char *name);

/*
 * Returns the static unit in which to display `magnitude` nanoseconds or bytes: the largest one of
 * `quantity` that has a symbol and does not exceed it, or else the smallest. Returns NULL for
 * STZ_QUANTITY_OTHER.
 */
const struct stz_unit *stz_unit_select_for_display(enum stz_quantity quantity, double magnitude);

/*
 * If the units `a` and `b` measure the same quantity, returns the static, full name of the smaller
 * one, such as "nanoseconds" for "ms" and "ns". Otherwise returns NULL.
 */
const char *stz_unit_find_common(const char *a, const char *b);

/*
 * Returns how many of `target_unit` make one `unit`. Returns 1 unless `target_unit` is a smaller
 * unit of the same quantity.
 */
int64_t stz_unit_get_ratio(const char *unit, const char *target_unit);

/* Returns whether a value with `name` and `unit` is CPU time, which each profiler names
 * differently. */
static inline bool stz_value_is_cpu_time(const char *name, const char *unit)
{
    return stz_unit_find_common(unit, "nanoseconds") &&
           (strcmp(name, "cpu") == 0 || strstr(name, "cpu-clock") || strstr(name, "task-clock"));
}

/* Returns whether two values, each given by its name and unit, measure the same quantity. */
static inline bool stz_values_are_equivalent(const char *name, const char *unit,
                                             const char *other_name, const char *other_unit)
{
    return strcmp(name, other_name) == 0 ||
           (stz_value_is_cpu_time(name, unit) && stz_value_is_cpu_time(other_name, other_unit));
}

#endif
