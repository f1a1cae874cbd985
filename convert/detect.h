/* Detects the format of an input from its content. */
#ifndef STZ_CONVERT_DETECT_H
#define STZ_CONVERT_DETECT_H

#include "convert/formats.h"

/*
 * Stores in `*format` the format whose probe gives `stream` the highest score. Nothing may have
 * been consumed from `stream`, and nothing is. Fails with STZ_ERROR_UNSUPPORTED if no probe
 * matches, or with the stream's error.
 */
STZ_MUST_USE struct stz_error *stz_format_detect(struct stz_stream *stream,
                                                 const struct stz_format **format);

#endif
