/*
 * The profile in a DevTools export. "stackFrames" is a tree of frames, and each sample in
 * "traceEvents" names its leaf frame. They come in either order, so both are buffered.
 *
 * A frame reference is the frame's index in `frames` plus 1, or 0 for none.
 */
#ifndef STZ_CONVERT_DART_DEVTOOLS_H
#define STZ_CONVERT_DART_DEVTOOLS_H

#include "convert/dart/sample_writer.h"
#include "convert/json/json_reader.h"

struct stz_devtools_frame {
    struct stz_function function; /* its name is NULL if the frame is referenced but not defined */
    uint32_t parent;              /* a frame reference */
    uint64_t address;             /* 0 until a sample uses the frame */
};

struct stz_devtools_event {
    struct stz_dart_sample sample;
    uint32_t leaf; /* a frame reference */
};

struct stz_devtools_profile {
    struct stz_dart_writer *writer;
    struct stz_map frame_ids;                     /* the export's string IDs */
    STZ_VECTOR(struct stz_devtools_frame) frames; /* by index in `frame_ids` */
    STZ_VECTOR(struct stz_devtools_event) events;
    bool has_frames; /* "stackFrames" has been read completely */
};

/* Initializes `profile` to use the borrowed `writer`, whose pool owns all of its memory. */
void stz_devtools_profile_init(struct stz_devtools_profile *profile,
                               struct stz_dart_writer *writer);

/* Adds the "stackFrames" object at `json` to `profile`. Any error is set on `json`. */
void stz_devtools_read_frames(struct stz_json_reader *json, struct stz_devtools_profile *profile);

/*
 * Adds the samples in the "traceEvents" array at `json` to `profile`. Any error is set on `json`.
 */
void stz_devtools_read_events(struct stz_json_reader *json, struct stz_devtools_profile *profile);

/* Writes the samples of `profile`. Fails if frames form a cycle, or with the writer's error. */
STZ_MUST_USE struct stz_error *stz_devtools_write_samples(struct stz_devtools_profile *profile);

#endif
