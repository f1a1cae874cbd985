/* Imports one ProfilesData message, which has a dictionary and any number of profiles. */
#ifndef STZ_CONVERT_OTLP_IMPORT_MESSAGE_H
#define STZ_CONVERT_OTLP_IMPORT_MESSAGE_H

#include "convert/exact_stack.h"
#include "convert/importer.h"
#include "convert/otlp/import_contexts.h"
#include "convert/otlp/import_locations.h"

/* The state that the messages of a file share. */
struct stz_otlp_importer {
    struct stz_import_job *job;
    struct stz_otlp_context_importer contexts; /* its `source` is 0 before the first profile */
    struct stz_otlp_location_importer locations;
    struct stz_pool pool;
    struct stz_exact_stack stack; /* only its pc kinds are used */
    bool has_old_layout;          /* the previous message had the layout of 1.8 */
    uint64_t sample_count;
};

/*
 * Initializes `importer` to write to the borrowed `job`. Fails when out of memory. The caller
 * deinitializes `importer` in either case.
 */
STZ_MUST_USE struct stz_error *stz_otlp_importer_init(struct stz_otlp_importer *importer,
                                                      struct stz_import_job *job);

/* Frees the memory of `importer`. */
void stz_otlp_importer_deinit(struct stz_otlp_importer *importer);

/*
 * Writes the samples of the protobuf `message` with `importer`. If it is truncated or invalid,
 * writes the complete samples before that point, and then fails. Also fails with the writer's
 * error, or when out of memory. `is_transcoded` says that it is from JSON, so its layout is known.
 */
STZ_MUST_USE struct stz_error *stz_otlp_importer_add_message(struct stz_otlp_importer *importer,
                                                             struct stz_cursor message,
                                                             bool is_transcoded);

#endif
