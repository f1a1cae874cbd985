/* The field numbers and messages of pprof's profile.proto, shared by the importer and exporter. */
#ifndef STZ_CONVERT_PPROF_FIELDS_H
#define STZ_CONVERT_PPROF_FIELDS_H

#include <stdint.h>

#define STZ_PPROF_SOURCE_NAME "pprof" /* the stz_source name of an imported profile */

/* The fields of the top-level Profile message. */
enum stz_pprof_profile_field {
    STZ_PPROF_SAMPLE_TYPE = 1,
    STZ_PPROF_SAMPLE,
    STZ_PPROF_MAPPING,
    STZ_PPROF_LOCATION,
    STZ_PPROF_FUNCTION,
    STZ_PPROF_STRING,
    STZ_PPROF_DROP_FRAMES,
    STZ_PPROF_KEEP_FRAMES,
    STZ_PPROF_TIME,
    STZ_PPROF_DURATION,
    STZ_PPROF_PERIOD_TYPE,
    STZ_PPROF_PERIOD,
    STZ_PPROF_COMMENT,
    STZ_PPROF_DEFAULT_TYPE,
    STZ_PPROF_DOC_URL,
    STZ_PPROF_FIELD_END, /* one past the last known field */
};

enum stz_pprof_sample_field {
    STZ_PPROF_SAMPLE_LOCATION = 1,
    STZ_PPROF_SAMPLE_VALUE,
    STZ_PPROF_SAMPLE_LABEL
};

/* The fields of a Location after those of struct stz_pprof_location. */
enum stz_pprof_location_field {
    STZ_PPROF_LOCATION_LINE = 4, /* repeated, innermost first */
    STZ_PPROF_LOCATION_IS_FOLDED,
};

/*
 * Flat messages. In each struct below, member n (from 1) is the varint field n, so one function
 * reads or writes all of them. A member that ends in `_index` is an index into the string table.
 */

struct stz_pprof_value_type {
    /* pprof has only integers. With two decimal places, the unit "count" becomes "count/100". */
    uint64_t name_index, unit_index;
};

struct stz_pprof_label {
    uint64_t key_index, text_index, number, unit_index;
};

struct stz_pprof_mapping {
    uint64_t id, start, limit, offset, path_index, build_id_index;
    uint64_t has_functions, has_files, has_lines, has_inline_frames;
};

struct stz_pprof_function {
    uint64_t id, name_index, system_name_index, file_index, start_line;
};

struct stz_pprof_line {
    uint64_t function_id, line, column;
};

struct stz_pprof_location {
    uint64_t id, mapping_id, address;
};

/* The number of fields in the largest flat message. */
#define STZ_PPROF_MAX_FLAT_FIELDS (sizeof(struct stz_pprof_mapping) / sizeof(uint64_t))

#endif
