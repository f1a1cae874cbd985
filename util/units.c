/* Looks up units by their names and abbreviations. See units.h. */
#include "util/units.h"

#include "util/vector.h"

#include <string.h>
#include <strings.h>

/* Each size is a multiple of the smaller sizes of its quantity. As in pprof, a kB is 1,024 bytes.
 */
static const struct stz_unit units[] = {
    {STZ_QUANTITY_TIME, 1, "ns", {"nanoseconds", "nanosecond", "ns", "nsec"}},
    {STZ_QUANTITY_TIME, 1000, "us", {"microseconds", "microsecond", "us", "usec"}},
    {STZ_QUANTITY_TIME, 1000000, "ms", {"milliseconds", "millisecond", "ms", "msec"}},
    {STZ_QUANTITY_TIME, 1000000000, "s", {"seconds", "second", "s", "sec"}},
    {STZ_QUANTITY_TIME, INT64_C(60000000000), NULL, {"minutes", "minute", "min", "mins"}},
    {STZ_QUANTITY_TIME, INT64_C(3600000000000), NULL, {"hours", "hour", "hr", "hrs"}},
    {STZ_QUANTITY_SIZE, 1, "B", {"bytes", "byte", "B"}},
    {STZ_QUANTITY_SIZE, INT64_C(1) << 10, "KiB", {"kilobytes", "kilobyte", "kB", "KiB"}},
    {STZ_QUANTITY_SIZE, INT64_C(1) << 20, "MiB", {"megabytes", "megabyte", "MB", "MiB"}},
    {STZ_QUANTITY_SIZE, INT64_C(1) << 30, "GiB", {"gigabytes", "gigabyte", "GB", "GiB"}},
    {STZ_QUANTITY_SIZE, INT64_C(1) << 40, "TiB", {"terabytes", "terabyte", "TB", "TiB"}},
    {STZ_QUANTITY_SIZE, INT64_C(1) << 50, "PiB", {"petabytes", "petabyte", "PB", "PiB"}},
};

const struct stz_unit *stz_unit_find_by_name(const char *name)
{
    for (size_t i = 0; i < STZ_COUNT_OF(units); i++)
        for (size_t j = 0; j < STZ_COUNT_OF(units[i].names); j++)
            if (units[i].names[j] && strcasecmp(units[i].names[j], name) == 0)
                return &units[i];
    return NULL;
}

const struct stz_unit *stz_unit_select_for_display(enum stz_quantity quantity, double magnitude)
{
    const struct stz_unit *selected_unit = NULL;
    for (const struct stz_unit *unit = units; unit < units + STZ_COUNT_OF(units); unit++)
        if (unit->quantity == quantity && unit->symbol &&
            (!selected_unit || magnitude >= (double)unit->size))
            selected_unit = unit;
    return selected_unit;
}

const char *stz_unit_find_common(const char *a, const char *b)
{
    const struct stz_unit *first = stz_unit_find_by_name(a), *second = stz_unit_find_by_name(b);
    if (!first || !second || first->quantity != second->quantity)
        return NULL;
    return first->size < second->size ? first->names[0] : second->names[0];
}

int64_t stz_unit_get_ratio(const char *unit, const char *target_unit)
{
    const char *common_unit = stz_unit_find_common(unit, target_unit);
    return common_unit
               ? stz_unit_find_by_name(unit)->size / stz_unit_find_by_name(common_unit)->size
               : 1;
}
