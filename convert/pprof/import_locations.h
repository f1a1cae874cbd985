/*
 * Assigns each location of a pprof file a pc in one process, and writes the metadata that resolves
 * those pcs.
 *
 * A symbolized location (one with lines) is written as generated code, so it gets exactly the
 * file's names, regardless of which other files are opened with it. An unsymbolized location
 * resolves to its mapping's module, and can be symbolized later. A location keeps its address as
 * its pc. If that is absent, or if a symbolized location's address is already in use, it gets a
 * synthetic one.
 *
 * The file does not contain the start addresses of functions, so every code starts at address 0,
 * and an offset in it equals the pc.
 */
#ifndef STZ_CONVERT_PPROF_IMPORT_LOCATIONS_H
#define STZ_CONVERT_PPROF_IMPORT_LOCATIONS_H

#include "convert/pprof/import_tables.h"

/*
 * Adds a process of the source `source_id` to `writer`, with the modules, functions, codes and
 * loads for `tables`. Stores its id in `*process_id`, and the pc of each location in the array
 * `location_pcs`. Fails if the writer fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *
stz_pprof_tables_import_locations(const struct stz_pprof_tables *tables, struct stz_writer *writer,
                                  stz_id source_id, stz_id *process_id, uint64_t *location_pcs);

#endif
