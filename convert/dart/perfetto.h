/* Reads samples in Perfetto's format, from a file or from a service response. */
#ifndef STZ_CONVERT_DART_PERFETTO_H
#define STZ_CONVERT_DART_PERFETTO_H

#include "convert/dart/sample_writer.h"

enum stz_perfetto_origin {
    STZ_PERFETTO_STREAMED, /* written while the program ran; it ends with a list of the threads */
    STZ_PERFETTO_FETCHED,  /* copied from the VM's ring buffer into a service response */
};

/*
 * Consumes the packets of `stream`, which has the given `origin`, and writes their samples to
 * `writer`. Stops at the first malformed or truncated packet, and returns an error with its offset;
 * earlier samples remain.
 */
STZ_MUST_USE struct stz_error *stz_perfetto_read_trace(struct stz_stream *stream,
                                                       enum stz_perfetto_origin origin,
                                                       struct stz_dart_writer *writer);

#endif
