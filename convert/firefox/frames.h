/* Converts the rows of a Firefox Profiler file's frame table to addresses of a capture. */
#ifndef STZ_CONVERT_FIREFOX_FRAMES_H
#define STZ_CONVERT_FIREFOX_FRAMES_H

#include "convert/firefox/libraries.h"

/* Everything that the frames of one thread refer to. All of it is borrowed. */
struct stz_firefox_frames {
    const struct stz_firefox_tables *tables;        /* the thread's own, or the shared ones */
    const struct stz_firefox_tables *string_tables; /* those that have its strings */
    struct stz_firefox_library_range library_range;
    struct stz_firefox_libraries *libraries;
    struct stz_stack_builder *builder;
    bool is_damaged; /* so a row that does not exist may be in the lost part of the file */
};

/*
 * Checks `index`, the value of `field`, against `count`. Fails with STZ_ERROR_MALFORMED if it is
 * not less, unless the file of `frames` is damaged.
 */
STZ_MUST_USE struct stz_error *
stz_firefox_frames_check_index(const struct stz_firefox_frames *frames, const char *field,
                               uint32_t index, size_t count);

/*
 * Stores in `*address` the address of the frame at `index` of `frames`, and writes what it refers
 * to. `is_caller` says that it is not the leaf of its stack. A frame whose definition is lost is
 * [unknown]. Fails like stz_firefox_frames_check_index, or with the writer's error.
 */
STZ_MUST_USE struct stz_error *
stz_firefox_frames_intern_frame(const struct stz_firefox_frames *frames, uint32_t index,
                                bool is_caller, uint64_t *address);

#endif
