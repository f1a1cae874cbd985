/* The callbacks of the text that `perf script` prints. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_PERF_SCRIPT_PERF_SCRIPT_H
#define STZ_CONVERT_PERF_SCRIPT_PERF_SCRIPT_H

#include "convert/importer.h"

/* Scores `prefix` by whether one of its first lines is a sample's header or a frame. */
enum stz_probe_score stz_perf_script_probe(struct stz_cursor prefix);

/*
 * Imports the text of `job` in one pass. Skips unrecognized lines, with a warning, and reports an
 * incomplete last sample as damage. Fails if there is no complete sample, or if a limit is
 * exceeded.
 */
STZ_MUST_USE struct stz_error *stz_perf_script_import(struct stz_import_job *job);

#endif
