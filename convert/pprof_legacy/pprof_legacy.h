/*
 * The callbacks of the formats that preceded pprof's protobuf: gperftools' CPU and heap profiles,
 * jemalloc's heap profiles, and Go's text. convert/formats.h specifies them.
 */
#ifndef STZ_CONVERT_PPROF_LEGACY_PPROF_LEGACY_H
#define STZ_CONVERT_PPROF_LEGACY_PPROF_LEGACY_H

#include "convert/importer.h"

/* Scores `prefix` by whether it starts with the header of one of these formats. */
enum stz_probe_score stz_pprof_legacy_probe(struct stz_cursor prefix);

/*
 * Imports `job`, and symbolizes its addresses. Reports malformed input after the first record as
 * damage. Fails on malformed input before that, or if a limit is exceeded.
 */
STZ_MUST_USE struct stz_error *stz_pprof_legacy_import(struct stz_import_job *job);

#endif
