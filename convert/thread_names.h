/* Writes thread names for formats that repeat them: only the first name and each change. */
#ifndef STZ_CONVERT_THREAD_NAMES_H
#define STZ_CONVERT_THREAD_NAMES_H

#include "util/map.h"

#include <sampletrie/writer.h>

/* A zeroed one is empty. */
struct stz_thread_names {
    struct stz_map texts;
    struct stz_map threads;       /* keyed by process and thread ID */
    stz_u32_vector current_texts; /* by index in `threads`: 1 + an index in `texts` */
};

/*
 * Records in `names`, whose memory is in `pool`, that the thread of `context` is named `text` at
 * `time`, and writes that to `writer` if it is new. A thread's first name applies from the start.
 * Fails with the writer's error, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_thread_names_update_name(struct stz_thread_names *names,
                                                            struct stz_pool *pool,
                                                            struct stz_writer *writer,
                                                            const struct stz_context *context,
                                                            const char *text, int64_t time);

#endif
