/* The export callback of speedscope's format. convert/formats.h specifies it. */
#ifndef STZ_CONVERT_SPEEDSCOPE_EXPORT_H
#define STZ_CONVERT_SPEEDSCOPE_EXPORT_H

#include "convert/exporter.h"

/*
 * Writes each thread of `profile` to `sink` as a sampled profile. `options` has no effect. Fails
 * like stz_thread_samples_init, with STZ_ERROR_LIMIT on a negative weight, or with the sink's
 * error.
 */
STZ_MUST_USE struct stz_error *stz_speedscope_export(struct stz_profile *profile,
                                                     const struct stz_export_options *options,
                                                     struct stz_sink sink);

#endif
