/* Formats the frames of raw samples as JSON objects, each distinct one once. */
#ifndef STZ_CONVERT_JSONL_FRAMES_H
#define STZ_CONVERT_JSONL_FRAMES_H

#include "convert/exporter.h"
#include "util/map.h"
#include "util/sort.h"
#include "util/text/json_writer.h"

/* An entry of a direct-mapped cache from a frame to its text. */
struct stz_jsonl_cached_frame {
    struct stz_frame frame;
    uint64_t epoch; /* 1 plus the number of loads that had taken effect; 0 in an unused entry */
    uint32_t text_index;
};

struct stz_jsonl_frames {
    struct stz_pool pool;
    struct stz_profile *profile;
    const struct stz_catalog *catalog;
    stz_sort_entry_vector load_times; /* ascending */
    struct stz_jsonl_cached_frame *cache;
    struct stz_map keys;          /* of the texts */
    struct stz_memory_sink texts; /* concatenated, each with a leading comma */
    stz_u64_vector text_starts;   /* by text, and one more: an offset in `texts` */
    struct stz_output *text_output;
};

/* Initializes the zeroed `frames` for `profile`, which must outlive it. Fails if out of memory. */
STZ_MUST_USE struct stz_error *stz_jsonl_frames_init(struct stz_jsonl_frames *frames,
                                                     struct stz_profile *profile);

/* Frees the memory of `frames`, which may be zeroed. */
void stz_jsonl_frames_deinit(struct stz_jsonl_frames *frames);

/*
 * Writes the frames of `sample` to `json` as the array "stack". Fails like stz_profile_locate.
 */
STZ_MUST_USE struct stz_error *stz_jsonl_frames_write_stack(struct stz_jsonl_frames *frames,
                                                            const struct stz_sample *sample,
                                                            struct stz_json *json);

#endif
