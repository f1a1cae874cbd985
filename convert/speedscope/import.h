/* The import callbacks of speedscope's format. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_SPEEDSCOPE_IMPORT_H
#define STZ_CONVERT_SPEEDSCOPE_IMPORT_H

#include "convert/importer.h"
#include "convert/json/json_keys.h"

/* Scores `keys` as those of a speedscope file. */
enum stz_probe_score stz_speedscope_probe(const struct stz_json_keys *keys);

/*
 * Imports the sampled and evented profiles of `job`, each as a thread. Fails if it has no profile,
 * or on a frame index or a weight that is out of range.
 */
STZ_MUST_USE struct stz_error *stz_speedscope_import(struct stz_import_job *job);

#endif
