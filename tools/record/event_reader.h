/*
 * Drains the buffers in the shared memory, and passes each decoded event to a handler.
 *
 * Events of one channel arrive in order, but channels are not ordered relative to each other. A
 * handler that depends on earlier mappings calls stz_event_reader_sync_metadata first.
 */
#ifndef STZ_TOOLS_RECORD_EVENT_READER_H
#define STZ_TOOLS_RECORD_EVENT_READER_H

#include "tools/record/shared_memory.h"

struct stz_event_handler {
    /*
     * `event` is valid only during the call, which may modify its sample. STZ_ERROR_ARGUMENT and
     * STZ_ERROR_LIMIT count the event as lost; any other error stops the drain.
     */
    struct stz_error *(*handle_event)(void *context, const struct stz_record_event *event);
    void *context;
};

struct stz_event_reader {
    const struct stz_shared_memory *shared_memory;
    struct stz_event_handler handler;
    struct stz_drain *drains[STZ_CHANNEL_COUNT];
};

struct stz_event_counts {
    uint64_t handled_count;
    uint64_t lost_count; /* overwritten, unfinished or rejected */
};

/*
 * Initializes `reader`, which must not move afterwards, to pass the events in `shared_memory` to
 * `handler`. Losses are noted in `writer` under `source`. `shared_memory` and `writer` must outlive
 * `reader`. Call stz_event_reader_deinit even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_event_reader_init(struct stz_event_reader *reader,
                                                     const struct stz_shared_memory *shared_memory,
                                                     struct stz_writer *writer, stz_id source,
                                                     struct stz_event_handler handler);

/* Frees the drains of `reader`, which may be zeroed. */
void stz_event_reader_deinit(struct stz_event_reader *reader);

/*
 * Handles the events that are ready in every channel of `reader`, without blocking. With
 * `is_final`, unfinished records count as lost. Fails if the handler fails or a buffer is corrupt.
 */
STZ_MUST_USE struct stz_error *stz_event_reader_drain_channels(struct stz_event_reader *reader,
                                                               bool is_final);

/*
 * Like stz_event_reader_drain_channels, for the metadata channel of `reader` only. A target sends a
 * mapping before any stack that refers to it, so afterwards the mappings of every stack received so
 * far have been handled. The handler may call this, except for a metadata event.
 */
STZ_MUST_USE struct stz_error *stz_event_reader_sync_metadata(struct stz_event_reader *reader);

/* Returns the event counts of `reader` so far, summed over all channels. */
struct stz_event_counts stz_event_reader_get_counts(const struct stz_event_reader *reader);

#endif
