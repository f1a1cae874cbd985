/*
 * A sequential reader of a file, a pipe or memory, with lookahead. It detects and decodes
 * compression and text encodings (codec.h), so its user sees only the decoded bytes.
 */
#ifndef STZ_CONVERT_IO_STREAM_H
#define STZ_CONVERT_IO_STREAM_H

#include "util/cursor.h"

#include <sampletrie/import.h>

/* The number of leading bytes from which an input's encoding and format are detected. */
#define STZ_PROBE_SIZE (64 << 10)

struct stz_stream;

/*
 * Opens `path`, or standard input for "-". `options`, which may be NULL, supplies the progress
 * callback. `path` must outlive `*stream`, which the caller destroys. Fails if the file cannot be
 * read or its first bytes cannot be decoded.
 */
STZ_MUST_USE struct stz_error *stz_stream_open(const char *path,
                                               const struct stz_import_options *options,
                                               struct stz_stream **stream);

/* Like stz_stream_open, for the `size` bytes at `bytes`, which must outlive `*stream`. */
STZ_MUST_USE struct stz_error *stz_stream_from_memory(const void *bytes, size_t size,
                                                      struct stz_stream **stream);

/*
 * Creates a stream of the bytes of `input`, without any decoding. `input` is borrowed, and must
 * outlive `*stream`, which the caller destroys. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_stream_from_input(struct stz_input input,
                                                     struct stz_stream **stream);

/* Closes and frees `stream`, which may be NULL. */
void stz_stream_destroy(struct stz_stream *stream);
STZ_DEFINE_AUTO(stz_stream)

/*
 * Stores the next bytes of `stream` in `*window`, without consuming them: at least `min_size`
 * unless the stream ends first, and often more. Memory use depends on the bytes that exist, not on
 * `min_size`. The next read of `stream` invalidates `*window`. Fails on an I/O error, on invalid
 * compressed data, or if the data expands beyond the limit.
 */
STZ_MUST_USE struct stz_error *stz_stream_peek(struct stz_stream *stream, size_t min_size,
                                               struct stz_cursor *window);

/* Consumes the first `size` bytes of the window that `stream` returned last. */
void stz_stream_consume(struct stz_stream *stream, size_t size);

/*
 * Consumes one line of `stream`, and stores it in `*line` without its newline. `*has_newline` is
 * false for the last line, which may be empty. The next read invalidates `*line`. Fails like
 * stz_stream_peek, or if the line is longer than STZ_MAX_LINE_LENGTH.
 */
STZ_MUST_USE struct stz_error *stz_stream_read_line(struct stz_stream *stream,
                                                    struct stz_cursor *line, bool *has_newline);

/* Consumes the remainder of `stream` and writes it to `sink`. Fails with the error of either. */
STZ_MUST_USE struct stz_error *stz_stream_copy_to_sink(struct stz_stream *stream,
                                                       struct stz_sink sink);

/*
 * Makes `stream` keep all of its stored (still compressed) bytes in memory, for
 * stz_stream_create_rewound. Call it before consuming any.
 */
void stz_stream_retain_stored_bytes(struct stz_stream *stream);

/*
 * Creates a stream that starts again at the first byte that `stream` retained. `stream` must not be
 * used until the caller has destroyed `*rewound`. Fails like stz_stream_from_memory.
 */
STZ_MUST_USE struct stz_error *stz_stream_create_rewound(const struct stz_stream *stream,
                                                         struct stz_stream **rewound);

/*
 * Creates an independent stream of the same content as `stream`, for reading far ahead in bounded
 * memory. Call it before consuming any bytes. A pipe is first read to its end into a spool. The
 * caller destroys `*lookahead` before `stream`. Fails like stz_stream_open.
 */
STZ_MUST_USE struct stz_error *stz_stream_create_lookahead(struct stz_stream *stream,
                                                           struct stz_stream **lookahead);

/*
 * Gives random access to the decoded bytes of `stream`. Call it before consuming any. A pipe or a
 * compressed file is first copied into a spool. The caller closes `*input`. Fails with the error of
 * the stream or the spool.
 */
STZ_MUST_USE struct stz_error *stz_stream_create_input(struct stz_stream *stream,
                                                       struct stz_input *input);

/* Returns whether stz_stream_create_input can read `stream` in place, without a copy. */
bool stz_stream_has_random_access(const struct stz_stream *stream);

/* Returns the file descriptor that `stream` owns and reads, or -1 if it has none. */
int stz_stream_get_fd(const struct stz_stream *stream);

/* An irregular end of compressed data. */
struct stz_stream_damage {
    char description[64];
    uint64_t offset;   /* in the compressed bytes */
    bool is_truncated; /* otherwise the content is complete, and other bytes follow it */
};

/*
 * Truncated compressed data ends the stream without an error. Once `stream` has reached such an
 * end, this returns a description that `stream` owns. Otherwise it returns NULL.
 */
const struct stz_stream_damage *stz_stream_get_damage(const struct stz_stream *stream);

#endif
