/*
 * A pprof file's drop_frames regex selects functions, such as the profiler's own, to be removed
 * from stacks together with their callees. keep_frames lists exceptions. pprof applies both when it
 * loads a file, so the importer must do the same to report the same weights.
 */
#ifndef STZ_CONVERT_PPROF_IMPORT_DROP_FRAMES_H
#define STZ_CONVERT_PPROF_IMPORT_DROP_FRAMES_H

#include "convert/pprof/import_tables.h"

/*
 * Sets the `drop_action` of each location in `tables`, and removes its dropped inline frames. Fails
 * if a regex is invalid or exceeds the match limit, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_pprof_tables_mark_dropped_frames(struct stz_pprof_tables *tables);

/*
 * Returns the number of frames to remove from the leaf end of a stack. `location_rows` is the
 * stack: `depth` indices into `tables->locations`, leaf first.
 */
size_t stz_pprof_tables_count_dropped_frames(const struct stz_pprof_tables *tables,
                                             const uint32_t *location_rows, size_t depth);

#endif
