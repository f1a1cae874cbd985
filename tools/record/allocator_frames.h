/*
 * Removes `operator new` frames from the leaf end of allocation stacks.
 *
 * When the preloaded library does not hook `operator new`, it samples the operator's call to
 * malloc. Without trimming, the operator would be the leaf of every C++ allocation.
 */
#ifndef STZ_TOOLS_RECORD_ALLOCATOR_FRAMES_H
#define STZ_TOOLS_RECORD_ALLOCATOR_FRAMES_H

#include "tools/record/event_reader.h"
#include "tools/record/process_table.h"

enum { STZ_OPERATOR_NEW_CACHE_SIZE = 1021 /* prime, because it is indexed by pc modulo size */ };

struct stz_operator_new_cache_entry {
    uint64_t return_address;
    stz_id process; /* 0 in an empty entry */
    bool is_in_operator_new;
};

struct stz_allocator_frames {
    struct stz_event_reader *reader;
    struct stz_process_table *processes;
    struct stz_operator_new_cache_entry cache[STZ_OPERATOR_NEW_CACHE_SIZE]; /* direct-mapped */
};

/*
 * Initializes `frames` to look up symbols in `processes`, after it has synced the metadata of
 * `reader`. Both must outlive `frames`, which owns no memory.
 */
void stz_allocator_frames_init(struct stz_allocator_frames *frames, struct stz_event_reader *reader,
                               struct stz_process_table *processes);

/* Empties the cache of `frames`. Call it whenever a mapping changes. */
void stz_allocator_frames_clear_cache(struct stz_allocator_frames *frames);

/*
 * Removes the leading `operator new` frames of `sample`, whose process must be set, but keeps at
 * least one frame. Fails if the reader or the symbolizer of `frames` fails.
 */
STZ_MUST_USE struct stz_error *stz_allocator_frames_trim_stack(struct stz_allocator_frames *frames,
                                                               struct stz_sample *sample);

#endif
