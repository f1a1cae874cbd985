/* The callbacks of the pprof format. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_PPROF_PPROF_H
#define STZ_CONVERT_PPROF_PPROF_H

#include "convert/exporter.h"
#include "convert/importer.h"

/* Scores `prefix` by whether it starts with valid fields of a Profile message. */
enum stz_probe_score stz_pprof_probe(struct stz_cursor prefix);

/* Imports the profile of `job`. Fails if it is malformed; truncation is reported as damage. */
STZ_MUST_USE struct stz_error *stz_pprof_import(struct stz_import_job *job);

/*
 * Writes `profile` to `sink` as a gzip-compressed Profile message. Uses `options->split_inlined`.
 * Fails if reading the profile or writing to `sink` fails, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_pprof_export(struct stz_profile *profile,
                                                const struct stz_export_options *options,
                                                struct stz_sink sink);

#endif
