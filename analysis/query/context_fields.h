/*
 * The fields of a sample's context that a query can filter by and a table can group by: process,
 * thread, tags, class and so on. This table is the only list of them in the analysis.
 */
#ifndef STZ_ANALYSIS_QUERY_CONTEXT_FIELDS_H
#define STZ_ANALYSIS_QUERY_CONTEXT_FIELDS_H

#include <sampletrie/table.h>

/* Indices into stz_context_field_table. */
enum stz_context_field_id {
    STZ_CONTEXT_PROCESS,
    STZ_CONTEXT_THREAD,
    STZ_CONTEXT_ISOLATE,
    STZ_CONTEXT_TASK,
    STZ_CONTEXT_VM_TAG,
    STZ_CONTEXT_USER_TAG,
    STZ_CONTEXT_CLASS,
    STZ_CONTEXT_LABELS,
    STZ_CONTEXT_FIELD_COUNT, /* also means "no field" */
};

struct stz_context_field_info {
    const char *noun;             /* for messages, and for numbers without a name: "thread 12" */
    enum stz_dimension dimension; /* the dimension that groups by the field */
    size_t filter_offset;         /* of the field's stz_choice in stz_query */
    size_t number_offset, number_size; /* of the field's unsigned integer in stz_context */
    uint32_t required_sample_flags;    /* the field is absent from a context without these */

    /* The number is the ID of a list of labels. It has no name, and the rest does not apply. */
    bool is_label_set;
    enum stz_name_kind name_kind; /* the kind of the rows in the name table that name the number */
    /* Names belong to a process, can change over time, and are displayed with their number. */
    bool is_process_scoped;
    bool is_tag; /* its symbols are STZ_SYMBOL_TAG instead of STZ_SYMBOL_GROUP */
};

extern const struct stz_context_field_info stz_context_field_table[STZ_CONTEXT_FIELD_COUNT];

/* Returns the field that `dimension` groups by, or STZ_CONTEXT_FIELD_COUNT if there is none. */
enum stz_context_field_id stz_context_field_find_by_dimension(enum stz_dimension dimension);

/* Returns the value of `field` in `context`. For a process, that is the pid. */
uint64_t stz_context_get_field_number(const struct stz_context *context,
                                      enum stz_context_field_id field);

/*
 * Returns the row of the name table of `reader` that names `field` of `context` at the time of its
 * samples, or NULL. `field` must not be a label set.
 */
const struct stz_name *stz_context_find_field_name(const struct stz_reader *reader,
                                                   const struct stz_context *context,
                                                   enum stz_context_field_id field);

#endif
