/* The callbacks of the perf.data format. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_PERF_PERF_H
#define STZ_CONVERT_PERF_PERF_H

#include "convert/importer.h"

/* Scores `prefix` by the magic number of perf.data, in either byte order. */
enum stz_probe_score stz_perf_probe(struct stz_cursor prefix);

/*
 * `perf record --threads` writes a directory whose header is in the file "data". If `path` contains
 * that file, stores its path in the `size` bytes at `file_path`, and returns true.
 */
bool stz_perf_resolve_directory(const char *path, char *file_path, size_t size);

/* Imports the recording of `job`. Fails if it is malformed and no sample can be recovered. */
STZ_MUST_USE struct stz_error *stz_perf_import(struct stz_import_job *job);

#endif
