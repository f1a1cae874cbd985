/*
 * Loads the chunks of a recording, one at a time, and iterates over their events. A chunk is
 * self-contained: it has its own clock, types and constants.
 */
#ifndef STZ_CONVERT_JFR_CHUNK_H
#define STZ_CONVERT_JFR_CHUNK_H

#include "convert/jfr/metadata.h"

#define STZ_JFR_MAGIC "FLR" /* with its NUL */

/* The type IDs of the events that the metadata does not declare. */
enum { STZ_JFR_METADATA_EVENT, STZ_JFR_CHECKPOINT_EVENT };

struct stz_jfr_event {
    uint64_t offset; /* in the file */
    uint64_t type_id;
    struct stz_cursor fields; /* its positions are those of the chunk */
};

/* A zeroed one is ready for stz_jfr_chunk_load. */
struct stz_jfr_chunk {
    struct stz_pool pool;
    stz_byte_vector buffer;   /* the chunk, and padding for stz_jfr_read_integer */
    struct stz_cursor events; /* the complete events; its origin is the chunk's offset */
    uint64_t end_offset;      /* in the file */
    struct stz_error *damage; /* why events are missing, or NULL */
    int64_t start_time;       /* Unix time, in nanoseconds */
    uint64_t start_ticks, ticks_per_second;
    struct stz_jfr_metadata metadata;
    stz_u64_vector checkpoint_positions;  /* of the checkpoint events */
    stz_u64_vector description_positions; /* of the events that describe the recording */
    uint32_t event_kinds;                 /* bit n is set if an event has stz_jfr_type_kind n */
};

/* Frees the memory of `chunk`. */
void stz_jfr_chunk_deinit(struct stz_jfr_chunk *chunk);

/*
 * Replaces `chunk` with the one at `offset` in `input`, without its constants. A chunk that is
 * truncated or unfinished is loaded as far as possible, and gets a `damage`. Fails if its header or
 * metadata is invalid or missing, on an I/O error, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_jfr_chunk_load(struct stz_jfr_chunk *chunk,
                                                  const struct stz_input *input, uint64_t offset);

/*
 * Consumes the next of `events`, and stores it in `*event`. Returns false, and consumes nothing, at
 * the end or if the event's size is invalid.
 */
static inline bool stz_jfr_read_event(struct stz_cursor *events, struct stz_jfr_event *event)
{
    size_t start = events->position;
    event->offset = stz_cursor_get_offset(events);
    event->fields = *events;
    uint64_t size = stz_jfr_read_integer(&event->fields);
    event->type_id = stz_jfr_read_integer(&event->fields);
    if (event->fields.overrun || size > events->size - start ||
        size < event->fields.position - start)
        return false;
    events->position = event->fields.size = start + size;
    return true;
}

/* Returns a cursor from `position` in `chunk` to the end of its events. */
static inline struct stz_cursor stz_jfr_chunk_get_cursor(const struct stz_jfr_chunk *chunk,
                                                         size_t position)
{
    struct stz_cursor cursor = chunk->events;
    cursor.position = position;
    return cursor;
}

/* Converts the time span `ticks` of `chunk` to `*nanoseconds`. Fails if that overflows. */
STZ_MUST_USE struct stz_error *stz_jfr_chunk_convert_ticks(const struct stz_jfr_chunk *chunk,
                                                           int64_t ticks, int64_t *nanoseconds);

#endif
