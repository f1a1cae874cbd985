/*
 * Converts a stream of JSON documents to batches of tokens. Parsing is the slowest step of an
 * import, so it runs ahead of the caller on up to two worker threads.
 */
#ifndef STZ_CONVERT_JSON_JSON_TOKENIZER_H
#define STZ_CONVERT_JSON_JSON_TOKENIZER_H

#include "convert/io/stream.h"
#include "convert/json/json_parser.h"

/* The text between two objects of an array in compact JSON. */
#define STZ_JSON_OBJECT_SEPARATOR "},{"

struct stz_json_tokenizer;

/*
 * Creates `*tokenizer`, which the caller destroys before `stream`. Fails with the stream's error.
 *
 * `split_patterns` is NULL, or a static NULL-terminated list of strings. Each is
 * STZ_JSON_OBJECT_SEPARATOR followed by the usual first bytes of an element of one of the format's
 * long arrays. A second thread can start parsing at such a point. They affect only speed.
 */
STZ_MUST_USE struct stz_error *stz_json_tokenizer_create(struct stz_stream *stream,
                                                         const char *const *split_patterns,
                                                         struct stz_json_tokenizer **tokenizer);

/* Waits for the worker threads and frees `tokenizer`, which may be NULL. */
void stz_json_tokenizer_destroy(struct stz_json_tokenizer *tokenizer);
STZ_DEFINE_AUTO(stz_json_tokenizer)

/*
 * Stores the next batch of `tokenizer`, which may be empty, in `*batch`. The next call invalidates
 * it. `*batch` is NULL at the end of the input and on failure. An error of the stream or the parser
 * is returned only after all the tokens that precede it.
 */
STZ_MUST_USE struct stz_error *stz_json_tokenizer_read_batch(struct stz_json_tokenizer *tokenizer,
                                                             const struct stz_json_batch **batch);

#endif
