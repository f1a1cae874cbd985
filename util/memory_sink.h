/* A sink that appends to a byte vector. */
#ifndef STZ_UTIL_MEMORY_SINK_H
#define STZ_UTIL_MEMORY_SINK_H

#include "util/vector.h"

/* A zero-initialized memory sink is empty. */
struct stz_memory_sink {
    struct stz_pool pool;
    stz_byte_vector bytes; /* everything written so far */
};

/* Frees the contents of `memory`, and leaves it empty. */
void stz_memory_sink_deinit(struct stz_memory_sink *memory);

/* Returns a sink that appends to `memory`, which must outlive it. Writes fail if out of memory. */
struct stz_sink stz_sink_from_memory(struct stz_memory_sink *memory);

#endif
