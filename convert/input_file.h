/* One input path of an import: opens it, determines its format, and runs its importer. */
#ifndef STZ_CONVERT_INPUT_FILE_H
#define STZ_CONVERT_INPUT_FILE_H

#include "convert/formats.h"

#include <limits.h>

struct stz_input_file {
    const char *name; /* for messages: the caller's path, or "standard input" */
    const char *path; /* of the file that is read: the caller's path, or `resolved_path` */
    const struct stz_import_options *options;
    const struct stz_format *format;
    /* NULL for a capture whose start is so damaged that only a search of the file found it. */
    struct stz_stream *stream;
    char resolved_path[PATH_MAX]; /* the file to read, if the caller's path is a directory */
};

/*
 * Opens `path`, or standard input for "-", and initializes `file`. Its format is `options->format`,
 * or else is detected. `path` and `options` must outlive `file`. An error about the file includes
 * its name. The caller deinitializes `file`, even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_input_file_open(struct stz_input_file *file, const char *path,
                                                   const struct stz_import_options *options);

/* Closes `file`, which may be zeroed. */
void stz_input_file_deinit(struct stz_input_file *file);

/* Returns whether `file` is standard input, which cannot be reopened by its path. */
bool stz_input_file_is_standard_input(const struct stz_input_file *file);

/*
 * Runs the importer of `file`, which must not be a capture, with `writer` and `history`.
 * Initializes `job`, which afterwards has the damage that the importer or the decompression found.
 * Returns their error, without the file name.
 */
STZ_MUST_USE struct stz_error *stz_input_file_convert(const struct stz_input_file *file,
                                                      struct stz_writer *writer,
                                                      struct stz_sample_history *history,
                                                      struct stz_import_job *job);

/*
 * Prefixes `error` with the name of `file`, and with the truncation of its compressed data, if any,
 * as that is the likely cause. Takes ownership of `error`, and returns NULL if it is NULL.
 */
STZ_MUST_USE struct stz_error *stz_input_file_add_error_context(const struct stz_input_file *file,
                                                                struct stz_error *error);

#endif
