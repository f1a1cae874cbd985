/* Converts the attributes of resources and samples to processes, threads and labels. */
#ifndef STZ_CONVERT_OTLP_IMPORT_CONTEXTS_H
#define STZ_CONVERT_OTLP_IMPORT_CONTEXTS_H

#include "convert/otlp/dictionary.h"
#include "convert/thread_names.h"

#include <sampletrie/writer.h>

/* The effect of a list of attributes. A zeroed one is that of none. */
struct stz_otlp_context {
    struct stz_context context;
    uint32_t cpu;
    const char *process_name, *thread_name; /* borrowed from the attributes */
};

/*
 * The user sets `writer` and `source`, and zeroes the other fields. It serves all messages of a
 * file. Functions fail with the writer's error, or when out of memory.
 */
struct stz_otlp_context_importer {
    struct stz_writer *writer;
    stz_id source;
    struct stz_pool pool;
    struct stz_map process_keys; /* a pid and an index in `names` */
    stz_u32_vector process_ids;  /* by index in `process_keys` */
    struct stz_map names;        /* of processes */
    struct stz_thread_names thread_names;
};

/* Frees the memory of `importer`. */
void stz_otlp_context_importer_deinit(struct stz_otlp_context_importer *importer);

/* Applies `attribute` to `context`. One that has no field there becomes a label. */
STZ_MUST_USE struct stz_error *
stz_otlp_context_importer_add_attribute(struct stz_otlp_context_importer *importer,
                                        struct stz_label attribute,
                                        struct stz_otlp_context *context);

/* Applies the link at `index` in `dictionary` to `context`. Also fails if the link is invalid. */
STZ_MUST_USE struct stz_error *
stz_otlp_context_importer_add_link(struct stz_otlp_context_importer *importer,
                                   const struct stz_otlp_dictionary *dictionary, uint64_t index,
                                   struct stz_otlp_context *context);

/*
 * Sets the process of `context`, which has all of its attributes, and writes its names. A changed
 * thread name takes effect at `time`.
 */
STZ_MUST_USE struct stz_error *
stz_otlp_context_importer_finish_context(struct stz_otlp_context_importer *importer, int64_t time,
                                         struct stz_otlp_context *context);

#endif
