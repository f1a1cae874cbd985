/* Reads regular files in place, by their paths. */
#ifndef STZ_CONVERT_IO_CAPTURE_FILE_H
#define STZ_CONVERT_IO_CAPTURE_FILE_H

#include "util/error.h"

/*
 * Creates an input for the regular file at `path` that keeps no descriptor open. Each read reopens
 * the file, and fails if it has been replaced. `path` must outlive `*input`, which the caller
 * closes. Fails if `path` does not exist or is not a regular file.
 */
STZ_MUST_USE struct stz_error *stz_input_from_path(const char *path, struct stz_input *input);

/* Returns whether `path` is a readable regular file with part of a capture at any offset. */
bool stz_file_contains_capture(const char *path);

#endif
