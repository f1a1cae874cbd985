/*
 * Converts JSON text to tokens with yajl, one segment of the input at a time. The input may be a
 * sequence of documents. Strings are not checked for valid UTF-8.
 */
#ifndef STZ_CONVERT_JSON_JSON_PARSER_H
#define STZ_CONVERT_JSON_JSON_PARSER_H

#include "util/cursor.h"
#include "util/vector.h"

#include <locale.h>
#include <setjmp.h>

/* The end of the error message for an input that ends inside a document. */
#define STZ_JSON_TRUNCATION_MESSAGE "the JSON is truncated"

enum stz_json_kind {
    STZ_JSON_NONE, /* no token: the input has ended, or reading has failed */
    STZ_JSON_NULL,
    STZ_JSON_BOOLEAN,
    STZ_JSON_INTEGER, /* a number whose value is an int64_t, in any notation: 1000, 1000.0, 1e3 */
    STZ_JSON_REAL,    /* any other number */
    STZ_JSON_STRING,
    STZ_JSON_KEY,
    STZ_JSON_OBJECT, /* an opening brace */
    STZ_JSON_ARRAY,  /* an opening bracket */
    STZ_JSON_CLOSE,  /* a closing brace or bracket */
};

struct stz_json_token {
    uint32_t kind; /* stz_json_kind */
    uint32_t end;  /* the input offset after the token, relative to the batch's `origin` */
    union {
        int64_t number; /* of an integer or a boolean */
        /*
         * For a string, a key or a real: its range in the batch's `text`, which a NUL follows.
         * For an array: a range in the batch's `leading_integers`. Those first elements have no
         * tokens. The last element of an array always has one.
         */
        struct {
            uint32_t start, length;
        };
    };
};

/* The tokens that end in one segment of the input. */
struct stz_json_batch {
    uint64_t origin; /* the input offset of the segment */
    STZ_VECTOR(struct stz_json_token) tokens;
    STZ_VECTOR(char) text;
    stz_u32_vector leading_integers;
};

struct stz_json_parser {
    struct stz_pool pool;
    struct stz_json_batch batch; /* of the latest segment; the user may swap in an earlier one */
    size_t depth;                /* the number of open objects and arrays */

    /* Private. */
    struct yajl_handle_t *yajl;
    struct stz_cursor segment; /* its position is the start of the bytes that yajl is parsing */
    struct stz_error *error;   /* from a yajl callback */
    locale_t c_locale;
    jmp_buf out_of_memory; /* yajl does not check its allocations, so a failed one jumps here */
};

/* Creates `*parser`, which the caller destroys. Fails when out of memory. */
STZ_MUST_USE struct stz_error *stz_json_parser_create(struct stz_json_parser **parser);

/* Frees `parser`, which may be NULL, and all of its batches. */
void stz_json_parser_destroy(struct stz_json_parser *parser);
STZ_DEFINE_AUTO(stz_json_parser)

/*
 * Resets `parser` to the state that it would have after parsing only `prefix`. Fails like
 * stz_json_parser_parse_segment.
 */
STZ_MUST_USE struct stz_error *stz_json_parser_reset(struct stz_json_parser *parser,
                                                     const char *prefix);

/*
 * Replaces `parser->batch` with the tokens of `segment`, the next bytes of the input. An empty
 * `segment` ends the input. Fails on invalid or truncated JSON, on nesting deeper than
 * STZ_MAX_JSON_NESTING, or when out of memory. The batch then has every token before the error,
 * including the partial string in which a truncated input ends.
 */
STZ_MUST_USE struct stz_error *stz_json_parser_parse_segment(struct stz_json_parser *parser,
                                                             struct stz_cursor segment);

#endif
