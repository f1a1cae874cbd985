/*
 * Decodes the tables of a Firefox Profiler file into columns. The processed format stores a table
 * as columns, and the Gecko format as rows with a schema. The columns that exist depend on the
 * version, so any of them may be empty.
 */
#ifndef STZ_CONVERT_FIREFOX_TABLES_H
#define STZ_CONVERT_FIREFOX_TABLES_H

#include "convert/json/json_reader.h"
#include "util/map.h"

#include <math.h>

enum stz_firefox_column {
    /* Columns of 32-bit integers. A null or a negative number is STZ_NO_INDEX. */
    STZ_FIREFOX_SAMPLE_STACK,
    STZ_FIREFOX_STACK_FRAME,
    STZ_FIREFOX_STACK_PREFIX,
    STZ_FIREFOX_STACK_PREFIX_OFFSET,
    STZ_FIREFOX_FRAME_LOCATION, /* Gecko only */
    STZ_FIREFOX_FRAME_FUNCTION,
    STZ_FIREFOX_FRAME_ADDRESS,
    STZ_FIREFOX_FRAME_LIBRARY,
    STZ_FIREFOX_FRAME_LINE,
    STZ_FIREFOX_FRAME_COLUMN,
    STZ_FIREFOX_FRAME_FLAGS,
    STZ_FIREFOX_FUNCTION_NAME,
    STZ_FIREFOX_FUNCTION_IS_SCRIPT,
    STZ_FIREFOX_FUNCTION_RESOURCE,
    STZ_FIREFOX_FUNCTION_FILE,
    STZ_FIREFOX_FUNCTION_SOURCE,
    STZ_FIREFOX_FUNCTION_LINE,
    STZ_FIREFOX_FUNCTION_COLUMN,
    STZ_FIREFOX_FUNCTION_FLAGS,
    STZ_FIREFOX_RESOURCE_LIBRARY,
    STZ_FIREFOX_SOURCE_FILE,
    /* Columns of numbers. A null is NaN. */
    STZ_FIREFOX_SAMPLE_TIME,
    STZ_FIREFOX_SAMPLE_TIME_DELTA,
    STZ_FIREFOX_SAMPLE_WEIGHT,
    STZ_FIREFOX_SAMPLE_CPU_DELTA,
    STZ_FIREFOX_COLUMN_COUNT,
};

#define STZ_FIREFOX_FIRST_NUMBER_COLUMN STZ_FIREFOX_SAMPLE_TIME

typedef STZ_VECTOR(double) stz_double_vector;

/* The tables of one thread, or those that all threads share. A zeroed struct is empty. */
struct stz_firefox_tables {
    stz_u32_vector integers[STZ_FIREFOX_FIRST_NUMBER_COLUMN];
    stz_double_vector numbers[STZ_FIREFOX_COLUMN_COUNT - STZ_FIREFOX_FIRST_NUMBER_COLUMN];
    STZ_VECTOR(const char *) strings;
    const char *weight_type;  /* NULL if it is not given */
    bool has_partial_samples; /* the input ends among the columns of the samples */
};

/*
 * If the current member of `json` is a table or the strings, reads it into `tables`, whose memory
 * is in `pool`, and returns true. After an error of `json`, they have the complete cells before it.
 */
bool stz_firefox_tables_read_member(struct stz_firefox_tables *tables, struct stz_pool *pool,
                                    struct stz_json_reader *json);

/* Returns the cell of `tables` at `row` of the integer `column`, or STZ_NO_INDEX if it has none. */
static inline uint32_t stz_firefox_tables_get_integer(const struct stz_firefox_tables *tables,
                                                      enum stz_firefox_column column, size_t row)
{
    const stz_u32_vector *cells = &tables->integers[column];
    return row < cells->count ? cells->items[row] : STZ_NO_INDEX;
}

/* Returns the cells of the number `column` of `tables`, which owns them. */
static inline const stz_double_vector *
stz_firefox_tables_get_numbers(const struct stz_firefox_tables *tables,
                               enum stz_firefox_column column)
{
    return &tables->numbers[column - STZ_FIREFOX_FIRST_NUMBER_COLUMN];
}

#endif
