/*
 * A parsed legacy profile. Its memory map follows its records, so those stay in memory until the
 * end of the input.
 */
#ifndef STZ_CONVERT_PPROF_LEGACY_PROFILE_H
#define STZ_CONVERT_PPROF_LEGACY_PROFILE_H

#include "convert/line_reader.h"
#include "convert/stack_builder.h"
#include "util/map.h"

#define STZ_LEGACY_MAX_VALUES 5

enum stz_legacy_kind {
    STZ_LEGACY_CPU,
    STZ_LEGACY_HEAP,
    STZ_LEGACY_JEMALLOC,
    STZ_LEGACY_COUNT,      /* Go's goroutines, threads, or a program's own profile */
    STZ_LEGACY_CONTENTION, /* Go's block and mutex profiles */
};

/* A stack and its amounts. */
struct stz_legacy_record {
    size_t first_pc, depth;                 /* a range of `pcs` */
    int64_t amounts[STZ_LEGACY_MAX_VALUES]; /* parallel to `value_types` */
    stz_id labels;
    bool is_named; /* its addresses are from `builder` */
};

/* An executable mapping of a file. */
struct stz_legacy_mapping {
    uint64_t start, end, offset;
    uint64_t inode; /* 0 if unknown */
    const char *path;
};

struct stz_legacy_profile {
    struct stz_pool pool;
    struct stz_import_job *job;
    enum stz_legacy_kind kind;
    stz_id source;
    struct stz_value_type value_types[STZ_LEGACY_MAX_VALUES]; /* the last is the default */
    size_t value_count;

    STZ_VECTOR(struct stz_legacy_record) records;
    stz_u64_vector pcs;
    struct stz_stack_builder builder; /* for the names in Go's text */

    STZ_VECTOR(struct stz_legacy_mapping) mappings;
    struct stz_map variable_names;            /* of the memory map, such as "build" */
    STZ_VECTOR(const char *) variable_values; /* parallel to `variable_names` */
};

/*
 * The parsers write the source, and fill in `profile` from the stream of its job. After an error,
 * `records` has those that are complete.
 */

/* Returns whether `prefix` starts with the header of a CPU profile. */
bool stz_legacy_has_cpu_header(struct stz_cursor prefix);

/* Parses a CPU profile. Fails if it is truncated or malformed, or with the writer's error. */
STZ_MUST_USE struct stz_error *stz_legacy_profile_parse_cpu(struct stz_legacy_profile *profile);

/* Returns whether the first line of `prefix` that is not blank is the header of a text profile. */
bool stz_legacy_has_text_header(struct stz_cursor prefix);

/* Parses a text profile. Fails if it is truncated or malformed, or with the writer's error. */
STZ_MUST_USE struct stz_error *stz_legacy_profile_parse_text(struct stz_legacy_profile *profile);

/*
 * Adds the mapping or the variable that `line` of a memory map defines to `profile`. Ignores other
 * lines. Fails if `line` is truncated, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_legacy_profile_parse_mapping(struct stz_legacy_profile *profile,
                                                                const struct stz_line *line);

#endif
