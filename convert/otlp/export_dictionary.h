/* Builds the dictionary of an export. Equal entries are stored once. */
#ifndef STZ_CONVERT_OTLP_EXPORT_DICTIONARY_H
#define STZ_CONVERT_OTLP_EXPORT_DICTIONARY_H

#include "convert/exporter.h"
#include "convert/otlp/fields.h"
#include "convert/protobuf/wire.h"
#include "util/map.h"

/* Every function fails when out of memory. */
struct stz_otlp_dictionary_builder {
    struct stz_pool pool;
    const struct stz_reader *reader;
    struct stz_map tables[STZ_OTLP_TABLE_END]; /* of encoded entries */
    stz_byte_vector entry, part, nested_entry; /* being encoded; `entry` refers to `nested_entry` */
    stz_u32_vector location_indices;           /* by index in stz_stacks_locations */
};

/*
 * Initializes `builder` with the locations of `stacks`, which are from the borrowed `reader`. The
 * caller deinitializes `builder`, even after a failure.
 */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_builder_init(struct stz_otlp_dictionary_builder *builder,
                                 const struct stz_reader *reader, const struct stz_stacks *stacks);

/* Frees the memory of `builder`, which may be zeroed. */
void stz_otlp_dictionary_builder_deinit(struct stz_otlp_dictionary_builder *builder);

/* Adds `string` to `builder` as valid UTF-8, and stores its `*index`. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_builder_add_string(struct stz_otlp_dictionary_builder *builder,
                                       const char *string, uint64_t *index);

/* Adds `stack` to `builder`, and stores its `*index`. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_builder_add_stack(struct stz_otlp_dictionary_builder *builder,
                                      const struct stz_stack *stack, uint64_t *index);

/* Adds the attributes of `context` to `builder`, and appends their indices to `varints`. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_builder_add_context(struct stz_otlp_dictionary_builder *builder,
                                        const struct stz_context *context,
                                        stz_byte_vector *varints);

/* Appends the fields of the dictionary to `output`. Here and above, vectors use `builder->pool`. */
STZ_MUST_USE struct stz_error *
stz_otlp_dictionary_builder_encode(struct stz_otlp_dictionary_builder *builder,
                                   stz_byte_vector *output);

#endif
