/* The frames that stand for time without a stack, in processes with STZ_PROCESS_SOME_MADE_UP. */
#ifndef STZ_NATIVE_SYNTHETIC_FRAMES_H
#define STZ_NATIVE_SYNTHETIC_FRAMES_H

#include "util/vector.h"

#include <sampletrie/writer.h>

#define STZ_UNSAMPLED_NAME "[Unsampled]"

enum stz_synthetic_frame {
    STZ_FRAME_UNSAMPLED,
    STZ_FRAME_PROCESS_START,
    STZ_FRAME_KERNEL_OR_UNSAMPLED,
    STZ_FRAME_UNSAMPLED_WAIT,
    STZ_SYNTHETIC_FRAME_COUNT
};

/* What has been written so far. A zeroed struct is empty. */
struct stz_synthetic_frame_table {
    stz_id codes[STZ_SYNTHETIC_FRAME_COUNT];
    stz_byte_vector loaded_masks; /* by process id: a bit for each frame */
};

/*
 * Stores the address of `frame` in `*address`. Writes its code and its load into `process` to
 * `writer`, unless `table` has already. Allocates in `pool`. Fails if that or the writer fails.
 */
STZ_MUST_USE struct stz_error *stz_synthetic_frame_table_intern_frame(
    struct stz_synthetic_frame_table *table, struct stz_pool *pool, struct stz_writer *writer,
    stz_id process, enum stz_synthetic_frame frame, uint64_t *address);

#endif
