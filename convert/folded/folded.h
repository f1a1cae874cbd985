/* The callbacks of the folded stacks format. convert/formats.h specifies them. */
#ifndef STZ_CONVERT_FOLDED_FOLDED_H
#define STZ_CONVERT_FOLDED_FOLDED_H

#include "convert/exporter.h"
#include "convert/importer.h"

/* Scores `prefix` by the fraction of its lines that end in a count. */
enum stz_probe_score stz_folded_probe(struct stz_cursor prefix);

/*
 * Imports the text of `job`, one sample for each line. Skips lines without a count, with a warning.
 * Fails if no line has a count, if a count is out of range, or if the text is a two-column diff.
 */
STZ_MUST_USE struct stz_error *stz_folded_import(struct stz_import_job *job);

/*
 * Writes one line for each distinct stack of functions in `profile` to `sink`. Ignores `options`.
 */
STZ_MUST_USE struct stz_error *stz_folded_export(struct stz_profile *profile,
                                                 const struct stz_export_options *options,
                                                 struct stz_sink sink);

#endif
