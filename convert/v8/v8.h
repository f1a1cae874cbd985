/* The callbacks of the formats of V8 and Chrome. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_V8_V8_H
#define STZ_CONVERT_V8_V8_H

#include "convert/importer.h"
#include "convert/json/json_keys.h"

/* Scores `keys` as those of a .cpuprofile or a .heapprofile. */
enum stz_probe_score stz_v8_probe_profile(const struct stz_json_keys *keys);

/* Imports the .cpuprofile or .heapprofile of `job`. Fails if it has no call tree. */
STZ_MUST_USE struct stz_error *stz_v8_import_profile(struct stz_import_job *job);

/* Scores `keys` as those of a Chrome trace. */
enum stz_probe_score stz_v8_probe_trace(const struct stz_json_keys *keys);

/*
 * Imports the V8 samples in the Chrome trace of `job`, or its spans if it has no samples. Fails if
 * it has neither.
 */
STZ_MUST_USE struct stz_error *stz_v8_import_trace(struct stz_import_job *job);

#endif
