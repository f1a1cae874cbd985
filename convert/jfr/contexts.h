/* Converts the threads, thread states and classes of a chunk, each on its first use. */
#ifndef STZ_CONVERT_JFR_CONTEXTS_H
#define STZ_CONVERT_JFR_CONTEXTS_H

#include "convert/jfr/records.h"
#include "convert/thread_names.h"

#include <sampletrie/writer.h>

/* What a constant was converted to. A class can have both a number and a label. */
struct stz_jfr_context_value {
    uint64_t number; /* of a thread or class; 0 until it is converted */
    stz_id label;    /* of a thread state or a lock's class; 0 until it is converted */
    bool is_default_state;
};

/*
 * The user sets the first four fields, and calls stz_jfr_context_converter_begin_chunk. Functions
 * fail if a constant is invalid, with the writer's error, or when out of memory.
 */
struct stz_jfr_context_converter {
    struct stz_writer *writer;
    struct stz_jfr_text_reader *text_reader;
    stz_id source, process;
    struct stz_pool pool;
    const struct stz_jfr_chunk *chunk;
    STZ_VECTOR(struct stz_jfr_context_value) values; /* of the chunk's constants */
    struct stz_map class_names;                      /* a class's ID is 1 + its index */
    struct stz_thread_names thread_names;
};

/* Frees the memory of `converter`. */
void stz_jfr_context_converter_deinit(struct stz_jfr_context_converter *converter);

/* Makes `converter` read the borrowed `chunk`, whose constants have just been indexed. */
void stz_jfr_context_converter_begin_chunk(struct stz_jfr_context_converter *converter,
                                           const struct stz_jfr_chunk *chunk);

/*
 * Sets the thread, class and labels of `sample` from `event`. The time and the flags of `sample`
 * are inputs. Stores in `*is_default_state` whether the thread's state is STATE_DEFAULT.
 */
STZ_MUST_USE struct stz_error *
stz_jfr_context_converter_fill_sample(struct stz_jfr_context_converter *converter,
                                      const struct stz_jfr_record *event, struct stz_sample *sample,
                                      bool *is_default_state);

#endif
