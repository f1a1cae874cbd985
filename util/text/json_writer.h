/*
 * A streaming JSON writer that inserts the commas, and has no limit on nesting. In every function,
 * `key` is the name of the member to write into the current object of `json`, or NULL inside an
 * array and at the top level. The output is valid UTF-8 for any input bytes, and is safe to embed
 * in an HTML script element. Write errors are reported by stz_output_flush.
 */
#ifndef STZ_UTIL_TEXT_JSON_WRITER_H
#define STZ_UTIL_TEXT_JSON_WRITER_H

#include "util/text/buffered_output.h"

/* Declare one as `struct stz_json json = {.out = &output};`. It owns no resources. */
struct stz_json {
    struct stz_output *out;
    bool after_value; /* a comma must precede the next value */
};

/* Opens an object as the member `key`. */
void stz_json_begin_object(struct stz_json *json, const char *key);
/* Closes the current object of `json`. */
void stz_json_end_object(struct stz_json *json);
/* Opens an array as the member `key`. */
void stz_json_begin_array(struct stz_json *json, const char *key);
/* Closes the current array of `json`. */
void stz_json_end_array(struct stz_json *json);
/* Terminates a document with a newline. Another document may follow, as in JSON Lines. */
void stz_json_end_line(struct stz_json *json);

/*
 * Writes `text` as a string, or null if it is NULL. See stz_utf8_read_character for invalid UTF-8.
 */
void stz_json_write_string(struct stz_json *json, const char *key, const char *text);
/* Writes `value` as true or false. */
void stz_json_write_bool(struct stz_json *json, const char *key, bool value);
/* Writes the signed integer `number`. */
void stz_json_write_signed(struct stz_json *json, const char *key, int64_t number);
/* Writes the unsigned integer `number`. */
void stz_json_write_unsigned(struct stz_json *json, const char *key, uint64_t number);
/* Writes the number `amount` / 10^`decimals` exactly. */
void stz_json_write_amount(struct stz_json *json, const char *key, int64_t amount,
                           uint32_t decimals);
/* Writes `number` rounded to six decimals, independent of the locale, or null if not finite. */
void stz_json_write_double(struct stz_json *json, const char *key, double number);

/* The next two write strings, because JavaScript rounds numbers above 2^53. */

/* Writes `address` as "0x" followed by hexadecimal digits. */
void stz_json_write_address(struct stz_json *json, const char *key, uint64_t address);
/* Writes `amount` / 10^`decimals` exactly, as a string. */
void stz_json_write_quoted_amount(struct stz_json *json, const char *key, int64_t amount,
                                  uint32_t decimals);

#endif
