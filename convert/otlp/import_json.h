/* Transcodes a message from OTLP's JSON encoding to protobuf, so that one decoder serves both. */
#ifndef STZ_CONVERT_OTLP_IMPORT_JSON_H
#define STZ_CONVERT_OTLP_IMPORT_JSON_H

#include "convert/json/json_reader.h"

/*
 * Reads one document from `json`, and replaces `message`, a vector in `pool`, with its protobuf
 * encoding in the layout of 1.10. Fields that the importer does not use are omitted. A failure is
 * left in `json`; `message` then has the samples that were complete.
 */
void stz_otlp_transcode_json(struct stz_json_reader *json, struct stz_pool *pool,
                             stz_byte_vector *message);

#endif
