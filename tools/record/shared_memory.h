/* The recorder's side of the memory that protocol.h describes. The recorder creates and owns it. */
#ifndef STZ_TOOLS_RECORD_SHARED_MEMORY_H
#define STZ_TOOLS_RECORD_SHARED_MEMORY_H

#include "tools/record/protocol.h"
#include "tools/record/recorder.h"

struct stz_shared_memory {
    struct stz_shared_header *header; /* the start of the mapping; NULL if it is not mapped */
    size_t size;                      /* of the mapping, in bytes */
    int fd;                           /* the memfd */
    /* A private copy of the layout, because any target process can overwrite the header. */
    struct stz_buffer *buffers[STZ_CHANNEL_COUNT];
    size_t buffer_sizes[STZ_CHANNEL_COUNT]; /* in bytes */
};

/*
 * Initializes `memory` with a new mapping that is sized and configured for `options`. The calling
 * thread holds its recorder lock until stz_shared_memory_deinit, which must be called even after a
 * failure. Fails if the memfd cannot be created or mapped.
 */
STZ_MUST_USE struct stz_error *stz_shared_memory_init(struct stz_shared_memory *memory,
                                                      const struct stz_recorder_options *options);

/*
 * Releases the recorder lock, so that running targets stop sampling, and unmaps `memory`. A second
 * call does nothing.
 */
void stz_shared_memory_deinit(struct stz_shared_memory *memory);

/*
 * Returns whether any target process still has `memory` mapped. Once this has returned false, no
 * further process can attach.
 */
bool stz_shared_memory_has_targets(const struct stz_shared_memory *memory);

/* Returns whether a live thread may be writing a record to an allocation buffer of `memory`. */
bool stz_shared_memory_has_active_producer(const struct stz_shared_memory *memory);

#endif
