/* Symbolizes an existing capture, such as one recorded on a server with stripped binaries. */
#ifndef STZ_CONVERT_DEFERRED_SYMBOLIZATION_H
#define STZ_CONVERT_DEFERRED_SYMBOLIZATION_H

#include "util/error.h"

#include <sampletrie/import.h>
#include <sampletrie/profile.h>

/*
 * Copies `profile` to `writer` like stz_profile_copy. Also symbolizes the sampled addresses of
 * every module that has no line information, using the directories in `options`. A missing binary
 * is not an error. Fails with the reader's or the writer's error.
 */
STZ_MUST_USE struct stz_error *
stz_profile_copy_and_symbolize(struct stz_profile *profile,
                               const struct stz_import_options *options, struct stz_writer *writer);

#endif
