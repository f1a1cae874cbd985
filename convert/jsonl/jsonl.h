/* The callback of the "samples" format. convert/formats.h specifies it. */
#ifndef STZ_CONVERT_JSONL_JSONL_H
#define STZ_CONVERT_JSONL_JSONL_H

#include "convert/exporter.h"

/* Writes one line of JSON for each sample and free of `profile` to `sink`. Ignores `options`. */
STZ_MUST_USE struct stz_error *stz_jsonl_export(struct stz_profile *profile,
                                                const struct stz_export_options *options,
                                                struct stz_sink sink);

#endif
