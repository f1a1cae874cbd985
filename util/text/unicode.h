/*
 * Names in a capture are arbitrary bytes. These functions escape them for outputs that require
 * valid UTF-8, and for terminals. A character is unsafe if a terminal would interpret it or would
 * not display it.
 */
#ifndef STZ_UTIL_TEXT_UNICODE_H
#define STZ_UTIL_TEXT_UNICODE_H

#include "util/text/buffered_output.h"

/* The output for one input character. It may point into itself, so do not copy it. */
struct stz_character {
    const char *bytes; /* points into the input, or to `escape`; not NUL-terminated */
    size_t size;       /* of `bytes` */
    char escape[12];   /* storage for an escape sequence */
};

/*
 * Reads the first character of `text`, which must not be empty, into `*character`, and returns the
 * remaining text. A byte that is not valid UTF-8 is escaped as U+FFFD and two hexadecimal digits.
 * So are the bytes of a literal U+FFFD that looks like such an escape, which keeps distinct inputs
 * distinct.
 */
const char *stz_utf8_read_character(const char *text, struct stz_character *character);

/*
 * Escapes all of `text` as stz_utf8_read_character does. Returns `text` itself if nothing needs
 * escaping, otherwise a copy in `pool`, or NULL if out of memory.
 */
const char *stz_utf8_sanitize_string(struct stz_pool *pool, const char *text);

/* Returns the code point at the start of `text` if it is unsafe, or else 0. */
uint32_t stz_terminal_get_unsafe_character(const char *text);

/* Writes `text` to `output`, with unsafe characters and invalid UTF-8 as \xNN or \uNNNN. */
void stz_output_write_escaped(struct stz_output *output, const char *text);

/*
 * Escapes `text` as stz_output_write_escaped does. Returns `text` itself if nothing needs escaping,
 * otherwise a copy in `pool`, or NULL if out of memory.
 */
const char *stz_terminal_escape_string(struct stz_pool *pool, const char *text);

/* Returns the number of terminal columns that `text` occupies when escaped. */
size_t stz_terminal_measure_width(const char *text);

/*
 * Returns the size in bytes of the longest prefix of `text` that fits `max_columns` when escaped.
 */
size_t stz_terminal_fit_prefix(const char *text, size_t max_columns);

#endif
