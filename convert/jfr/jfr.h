/* The callbacks of the JDK Flight Recorder format. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_JFR_JFR_H
#define STZ_CONVERT_JFR_JFR_H

#include "convert/importer.h"

/* Scores `prefix` by the magic number of a chunk, whatever its version. */
enum stz_probe_score stz_jfr_probe(struct stz_cursor prefix);

/* Imports the recording of `job`. Fails with STZ_ERROR_UNSUPPORTED for version 0.9. */
STZ_MUST_USE struct stz_error *stz_jfr_import(struct stz_import_job *job);

#endif
