/*
 * Compresses one gzip member into memory. A worker thread compresses each segment of the data while
 * the caller produces the next.
 */
#ifndef STZ_CONVERT_IO_GZIP_WRITER_H
#define STZ_CONVERT_IO_GZIP_WRITER_H

#include "util/vector.h"

struct stz_gzip_writer;

/* Creates `*writer`, which the caller destroys. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_gzip_writer_create(struct stz_gzip_writer **writer);

/* Waits for the worker thread and frees `writer`, which may be NULL. */
void stz_gzip_writer_destroy(struct stz_gzip_writer *writer);

/*
 * Starts compressing `*segment`, and replaces it with an empty vector that reuses the memory of an
 * earlier segment. The caller's pool owns the memory of all segments, and must outlive `writer`.
 * Returns the error of compressing the previous segment.
 */
STZ_MUST_USE struct stz_error *stz_gzip_writer_add_segment(struct stz_gzip_writer *writer,
                                                           stz_byte_vector *segment);

/*
 * Compresses `last_segment`, and writes the complete member to `sink`. Returns the error of the
 * compression or of `sink`. Afterward, `writer` can only be destroyed.
 */
STZ_MUST_USE struct stz_error *stz_gzip_writer_finish(struct stz_gzip_writer *writer,
                                                      const stz_byte_vector *last_segment,
                                                      struct stz_sink sink);

#endif
