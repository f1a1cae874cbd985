/* The steps of a pprof export that export.c delegates: the location tables, and labels. */
#ifndef STZ_CONVERT_PPROF_EXPORT_INTERNAL_H
#define STZ_CONVERT_PPROF_EXPORT_INTERNAL_H

#include "convert/pprof/export_encoder.h"
#include "convert/pprof/pprof.h"

/*
 * Adds the mappings, functions and locations of `stacks`, whose metadata is in `catalog`, to the
 * profile. The ids of each table follow those of any earlier call. With `split_inlined`, each
 * inline frame is a separate pprof location.
 *
 * Stores in `*first_location_ids` an array in the encoder's pool: location i of `stacks` has the
 * pprof ids from item i up to item i + 1, innermost first. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_pprof_encoder_add_locations(struct stz_pprof_encoder *encoder,
                                                               const struct stz_catalog *catalog,
                                                               const struct stz_stacks *stacks,
                                                               bool split_inlined,
                                                               uint32_t **first_location_ids);

/*
 * Appends Label fields to the Sample message `sample`: the labels of `context`, followed by its
 * process, thread, tags and class as `reader` names them. An error is stored in `encoder`.
 */
void stz_pprof_encoder_add_labels(struct stz_pprof_encoder *encoder,
                                  const struct stz_reader *reader,
                                  const struct stz_context *context, stz_byte_vector *sample);

/* Returns whether `source` was imported from a pprof file. */
static inline bool stz_source_is_pprof(const struct stz_source *source)
{
    return strcmp(source->name, STZ_PPROF_SOURCE_NAME) == 0;
}

#endif
