/* The callbacks of the Firefox Profiler's formats. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_FIREFOX_FIREFOX_H
#define STZ_CONVERT_FIREFOX_FIREFOX_H

#include "convert/exporter.h"
#include "convert/importer.h"
#include "convert/json/json_keys.h"

/* Scores `keys` as those of a Gecko or processed profile, or of a DevTools file that wraps one. */
enum stz_probe_score stz_firefox_probe(const struct stz_json_keys *keys);

/*
 * Imports the samples of all threads of `job`, and symbolizes the frames that have only an address.
 * Fails if it has no thread, or on an index, a time or a weight that is out of range.
 */
STZ_MUST_USE struct stz_error *stz_firefox_import(struct stz_import_job *job);

/*
 * Writes `profile` to `sink` in the processed format. `options` has no effect. Fails like
 * stz_thread_samples_init, or with the sink's error.
 */
STZ_MUST_USE struct stz_error *stz_firefox_export(struct stz_profile *profile,
                                                  const struct stz_export_options *options,
                                                  struct stz_sink sink);

#endif
