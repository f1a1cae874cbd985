/*
 * A pull parser for JSON, for all importers. Its memory does not grow with the size of the input.
 *
 * Errors are sticky: after the first, every read returns zero or an empty string, and every loop
 * ends. So a decoder reads a complete record, and then calls stz_json_take_error once. Reading a
 * value of the wrong kind is an error.
 *
 *     for (stz_json_enter_object(json); stz_json_next_member(json);)
 *         if (stz_json_is_key(json, "pid"))
 *             pid = stz_json_read_integer(json, 0, UINT32_MAX);
 *
 * A member whose value is not read is skipped. A member whose value is null is treated as absent.
 */
#ifndef STZ_CONVERT_JSON_JSON_READER_H
#define STZ_CONVERT_JSON_JSON_READER_H

#include "convert/json/json_tokenizer.h"
#include "util/decimal.h"

typedef STZ_VECTOR(struct stz_decimal) stz_decimal_vector;

/* A decoder may read `key` and `has_failed`. The other fields are private. */
struct stz_json_reader {
    struct stz_pool pool;
    struct stz_json_tokenizer *tokenizer;
    const struct stz_json_batch *batch;
    const struct stz_json_token *next, *end; /* the unread tokens of `batch` */
    uint64_t previous_batch_end;             /* the input offset after the last token before them */
    STZ_VECTOR(char) key;                    /* of the latest member; not NUL-terminated */
    bool has_unread_value;                   /* the next token starts that member's value */
    bool has_failed;                         /* stays set after `error` has been taken */
    struct stz_error *error;
};

/*
 * Initializes `json` to read the borrowed `stream`. `split_patterns`, which may be NULL, is as for
 * stz_json_tokenizer_create. The caller deinitializes `json`, even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_json_reader_init(struct stz_json_reader *json,
                                                    struct stz_stream *stream,
                                                    const char *const *split_patterns);

/* Frees the memory of `json`, which may be zeroed, and any error that was not taken. */
void stz_json_reader_deinit(struct stz_json_reader *json);

/* Stops `json` with `error`, unless that is NULL or `json` has already failed. Takes ownership. */
void stz_json_set_error(struct stz_json_reader *json, struct stz_error *error);

/* Stops `json` with the error of stz_error_from_limit(`subject`, `limit`), at its offset. */
void stz_json_set_limit_error(struct stz_json_reader *json, const char *subject, uint64_t limit);

/* Returns whether `json` has an error that says that the input ends inside a document. */
bool stz_json_is_truncated(const struct stz_json_reader *json);

/* Returns the error that stopped `json`, or NULL. The caller owns it. */
STZ_MUST_USE struct stz_error *stz_json_take_error(struct stz_json_reader *json);

/* Returns the input offset after the last token that `json` consumed, for error messages. */
uint64_t stz_json_get_offset(const struct stz_json_reader *json);

/* Returns the kind of the next token of `json`, without consuming it. */
enum stz_json_kind stz_json_peek_kind(struct stz_json_reader *json);

/* Stops `json` with an error if another document follows the one that has been read. */
void stz_json_expect_end(struct stz_json_reader *json);

/* Consumes the opening brace of an object from `json`. */
void stz_json_enter_object(struct stz_json_reader *json);

/*
 * Advances `json` to the next member's value. At the end of the object, exits it and returns false.
 */
bool stz_json_next_member(struct stz_json_reader *json);

/* Returns whether the current member of `json` has the name `key` and has not been read. */
static inline bool stz_json_is_key(const struct stz_json_reader *json, const char *key)
{
    return json->has_unread_value && json->key.count == strlen(key) &&
           memcmp(json->key.items, key, strlen(key)) == 0;
}

/*
 * Consumes the opening bracket of an array from `json`. It may skip leading numbers, so read an
 * array of numbers with stz_json_read_stack_indices or stz_json_read_decimal_array instead.
 */
void stz_json_enter_array(struct stz_json_reader *json);

/*
 * Consumes the opening bracket of an array from `json`, and any number of its first elements that
 * are unsigned integers. Returns those, and stores their count in `*count`. The next use of `json`
 * invalidates them. The caller reads the remaining elements as usual.
 */
const uint32_t *stz_json_enter_number_array(struct stz_json_reader *json, size_t *count);

/*
 * Returns whether the array has another element, which the caller must then read from `json`. At
 * the end of the array, exits it and returns false.
 */
bool stz_json_next_element(struct stz_json_reader *json);

/* Consumes the next element of an array from `json` if it is null, and returns whether it was. */
bool stz_json_accept_null(struct stz_json_reader *json);

/* Consumes the next element of an array from `json`, whatever its kind. */
void stz_json_skip_value(struct stz_json_reader *json);

/* Reads true or false from `json`. */
bool stz_json_read_boolean(struct stz_json_reader *json);

/* Reads an integer from `json`. It is an error if the value is below `min` or above `max`. */
int64_t stz_json_read_integer(struct stz_json_reader *json, int64_t min, int64_t max);

/*
 * Reads a number from `json` exactly, whether or not it has a fraction or an exponent. It is an
 * error if its digits do not fit in 64 bits, or if it has more than STZ_MAX_EXPONENT decimal
 * places.
 */
struct stz_decimal stz_json_read_decimal(struct stz_json_reader *json);

/* Reads a number of any precision from `json`. Every int64_t is exact. */
long double stz_json_read_real(struct stz_json_reader *json);

/*
 * Reads a number from `json`, and returns its product with `scale`, rounded to an integer. It is an
 * error if the absolute value of the result is above `max`.
 */
int64_t stz_json_read_scaled(struct stz_json_reader *json, uint32_t scale, int64_t max);

/*
 * Reads an array as by stz_json_read_scaled, and appends it to `numbers`, which is in `pool`. After
 * a failure, `numbers` has the elements that precede it. `max` is at least `scale` * UINT32_MAX.
 */
void stz_json_read_scaled_array(struct stz_json_reader *json, uint32_t scale, int64_t max,
                                struct stz_pool *pool, stz_i64_vector *numbers);

/* Reads an array as by stz_json_read_decimal, and appends it to `numbers`, which is in `pool`. */
void stz_json_read_decimal_array(struct stz_json_reader *json, struct stz_pool *pool,
                                 stz_decimal_vector *numbers);

/*
 * Reads an array of at most STZ_MAX_STACK_DEPTH integers from `json`, and appends it to `indices`,
 * which is in `pool`. An integer that does not fit in a uint32_t becomes UINT32_MAX.
 */
void stz_json_read_stack_indices(struct stz_json_reader *json, struct stz_pool *pool,
                                 stz_u32_vector *indices);

/* Reads an array of integers from 0 to 255 from `json`, and appends it to `bytes`, in `pool`. */
void stz_json_read_byte_array(struct stz_json_reader *json, struct stz_pool *pool,
                              stz_byte_vector *bytes);

/* Reads a string of at most STZ_MAX_NAME_LENGTH bytes. The next use of `json` invalidates it. */
const char *stz_json_read_string(struct stz_json_reader *json);

/* Like stz_json_read_string, but `json` accepts up to STZ_MAX_JSON_TEXT bytes. */
const char *stz_json_read_long_string(struct stz_json_reader *json);

/* Reads a string from `json` like stz_json_read_string, and returns a copy that `pool` owns. */
const char *stz_json_copy_string(struct stz_json_reader *json, struct stz_pool *pool);

#endif
