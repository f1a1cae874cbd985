/*
 * The types that a chunk's metadata event declares. Their IDs and layouts differ between producers
 * and between chunks, so the importer identifies types and fields only by name.
 */
#ifndef STZ_CONVERT_JFR_METADATA_H
#define STZ_CONVERT_JFR_METADATA_H

#include "convert/jfr/encoding.h"
#include "util/map.h"

/* The types that the importer distinguishes. metadata.c has their names. */
enum stz_jfr_type_kind {
    STZ_JFR_OTHER_TYPE,
    /* Primitives */
    STZ_JFR_INTEGER,
    STZ_JFR_BYTE,
    STZ_JFR_FLOAT,
    STZ_JFR_DOUBLE,
    STZ_JFR_STRING,
    /* Events that describe the recording */
    STZ_JFR_ACTIVE_SETTING,
    STZ_JFR_JVM_INFORMATION,
    STZ_JFR_DATA_LOSS,
    STZ_JFR_SAMPLES_LOST,
    /* Events that become samples or frees */
    STZ_JFR_EXECUTION_SAMPLE,
    STZ_JFR_CPU_TIME_SAMPLE,
    STZ_JFR_WALL_CLOCK_SAMPLE,
    STZ_JFR_NATIVE_METHOD_SAMPLE,
    STZ_JFR_LOCK_WAIT,
    STZ_JFR_THREAD_PARK,
    STZ_JFR_ALLOCATION_IN_NEW_TLAB,
    STZ_JFR_ALLOCATION_OUTSIDE_TLAB,
    STZ_JFR_ALLOCATION_SAMPLE,
    STZ_JFR_LIVE_OBJECT,
    STZ_JFR_MALLOC,
    STZ_JFR_FREE,
};

/* The fields that the importer reads. metadata.c has their names. */
enum stz_jfr_field_role {
    STZ_JFR_UNUSED_FIELD,
    STZ_JFR_START_TIME,
    STZ_JFR_DURATION,
    STZ_JFR_THREAD,
    STZ_JFR_STACK_TRACE,
    STZ_JFR_STATE,
    STZ_JFR_CLASS,
    STZ_JFR_AMOUNT,
    STZ_JFR_TLAB_SIZE,
    STZ_JFR_ADDRESS,
    STZ_JFR_ID,
    STZ_JFR_NAME,
    STZ_JFR_VALUE,
    STZ_JFR_JAVA_ID,
    STZ_JFR_JAVA_NAME,
    STZ_JFR_TRUNCATED,
    STZ_JFR_FRAMES,
    STZ_JFR_METHOD,
    STZ_JFR_LINE,
    STZ_JFR_TYPE,
    STZ_JFR_DESCRIPTOR,
    STZ_JFR_ROLE_COUNT,
};

struct stz_jfr_field {
    struct stz_jfr_type *type;
    uint64_t type_id;
    enum stz_jfr_field_role role;
    bool is_reference; /* it is stored as a key of the pool of `type` */
    bool is_array;
    bool is_integer;     /* it, or each element, is stored as one integer */
    uint32_t time_scale; /* of a time span: nanoseconds per unit, or 0 for ticks */
};

/*
 * What a constant was converted to: 1 + an index in its converter, or 0. The metadata can give one
 * type several uses, so each has its own field.
 */
struct stz_jfr_results {
    uint64_t stack;
    uint32_t method, context;
};

/* The constants of one type in the current chunk. */
struct stz_jfr_constant_pool {
    struct stz_map keys;
    stz_u32_vector positions;                   /* in the chunk, by index in `keys` */
    STZ_VECTOR(struct stz_jfr_results) results; /* by index in `keys` */
};

struct stz_jfr_type {
    enum stz_jfr_type_kind kind;
    STZ_VECTOR(struct stz_jfr_field) fields;
    const struct stz_jfr_field *fields_by_role[STZ_JFR_ROLE_COUNT]; /* NULL if it has none */
    bool has_only_integers; /* it has fields, and each is stored as one integer */
    struct stz_jfr_constant_pool constants;
};

/* A zeroed one has no types. */
struct stz_jfr_metadata {
    struct stz_pool pool;
    stz_byte_vector source; /* the bytes that it was parsed from */
    struct stz_map type_ids;
    STZ_VECTOR(struct stz_jfr_type) types; /* by index in `type_ids` */
};

/* Frees the memory of `metadata`, and leaves it without types. */
void stz_jfr_metadata_deinit(struct stz_jfr_metadata *metadata);

/*
 * Replaces `metadata` with that in `event`, the fields of a metadata event, and empties its
 * constant pools. Fails if the event is invalid, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_jfr_metadata_parse_event(struct stz_jfr_metadata *metadata,
                                                            struct stz_cursor event);

/* Returns the type with `id`, which `metadata` owns, or NULL if there is none. */
static inline struct stz_jfr_type *
stz_jfr_metadata_find_type(const struct stz_jfr_metadata *metadata, uint64_t id)
{
    uint32_t index = STZ_FIND(&metadata->type_ids, &id);
    return index == STZ_NO_INDEX ? NULL : &metadata->types.items[index];
}

/* Returns whether values of `type` consist of its fields. */
static inline bool stz_jfr_type_is_struct(const struct stz_jfr_type *type)
{
    return type->kind == STZ_JFR_OTHER_TYPE || type->kind > STZ_JFR_STRING;
}

#endif
