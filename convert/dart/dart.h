/*
 * The callbacks of the Dart formats. convert/formats.h specifies them, and docs/dart.md describes
 * the files and the VM's terms.
 */
#ifndef STZ_CONVERT_DART_DART_H
#define STZ_CONVERT_DART_DART_H

#include "convert/importer.h"
#include "convert/json/json_keys.h"

/* Scores `keys` by whether they are those of a VM service response or a DevTools export. */
enum stz_probe_score stz_dart_probe_json(const struct stz_json_keys *keys);

/*
 * Imports the sequence of VM service responses or DevTools exports in `job`. Fails if one has no
 * profile data or is malformed, unless samples precede it; that is then reported as damage.
 */
STZ_MUST_USE struct stz_error *stz_dart_import_json(struct stz_import_job *job);

/* Scores `prefix` by whether it starts with a packet like the first of the Dart VM's traces. */
enum stz_probe_score stz_dart_probe_perfetto(struct stz_cursor prefix);

/*
 * Imports the trace in `job`, as written by NativeRuntime.streamTimelineTo. Fails if it has no
 * samples. A malformed packet that follows some samples is reported as damage.
 */
STZ_MUST_USE struct stz_error *stz_dart_import_perfetto(struct stz_import_job *job);

#endif
