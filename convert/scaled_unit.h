/* Formats with only integer amounts carry decimal places as a divisor in the unit: "count/100". */
#ifndef STZ_CONVERT_SCALED_UNIT_H
#define STZ_CONVERT_SCALED_UNIT_H

#include "util/pool.h"

#include <sampletrie/model.h>

#include <string.h>

/*
 * Converts a divisor at the end of the unit of `type` to decimal places. The new unit is in `pool`.
 * Fails when out of memory.
 */
static inline STZ_MUST_USE struct stz_error *
stz_value_type_parse_scaled_unit(struct stz_pool *pool, struct stz_value_type *type)
{
    const char *slash = strrchr(type->unit, '/');
    size_t zero_count = slash && slash[1] == '1' ? strspn(slash + 2, "0") : 0;
    if (!zero_count || zero_count > STZ_MAX_EXPONENT || slash[2 + zero_count])
        return NULL;
    type->decimals = (uint32_t)zero_count;
    type->unit = stz_pool_copy_string(pool, type->unit, (size_t)(slash - type->unit));
    return stz_check_allocation(type->unit);
}

/* The inverse: appends the divisor to the unit of `type`, in `pool`. Fails when out of memory. */
static inline STZ_MUST_USE struct stz_error *
stz_value_type_format_scaled_unit(struct stz_pool *pool, struct stz_value_type *type)
{
    if (type->decimals)
        type->unit = stz_pool_format_string(pool, "%s/1%0*d", type->unit, (int)type->decimals, 0);
    return stz_check_allocation(type->unit);
}

#endif
