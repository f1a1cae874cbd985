/* The callbacks of OpenTelemetry's profiles format. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_OTLP_OTLP_H
#define STZ_CONVERT_OTLP_OTLP_H

#include "convert/exporter.h"
#include "convert/importer.h"
#include "convert/json/json_keys.h"

/* Scores `prefix` as a protobuf message, or as the collector's length-prefixed messages. */
enum stz_probe_score stz_otlp_probe(struct stz_cursor prefix);

/* Scores `keys` as those of a message in JSON. */
enum stz_probe_score stz_otlp_probe_json(const struct stz_json_keys *keys);

/* Imports the messages of `job`. Fails with STZ_ERROR_UNSUPPORTED for a layout before 1.8. */
STZ_MUST_USE struct stz_error *stz_otlp_import(struct stz_import_job *job);

/* Writes `profile` to `sink` as one protobuf message. Fails if that would exceed 2 GiB. */
STZ_MUST_USE struct stz_error *stz_otlp_export(struct stz_profile *profile,
                                               const struct stz_export_options *options,
                                               struct stz_sink sink);

#endif
