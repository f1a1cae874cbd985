/*
 * Iterates over the tokenizer's batches. A failure empties the current batch and stops the loading
 * of further ones, so the fast paths need no error checks.
 */
#include "convert/json/json_reader.h"
#include "util/limit_check.h"

#include <math.h>

enum { MAX_QUOTED_LENGTH = 40 }; /* of a key or a number in an error message */

struct stz_error *stz_json_reader_init(struct stz_json_reader *json, struct stz_stream *stream,
                                       const char *const *split_patterns)
{
    *json = (struct stz_json_reader){0};
    STZ_TRY(STZ_RESERVE(&json->pool, &json->key, MAX_QUOTED_LENGTH));
    return stz_json_tokenizer_create(stream, split_patterns, &json->tokenizer);
}

void stz_json_reader_deinit(struct stz_json_reader *json)
{
    stz_json_tokenizer_destroy(json->tokenizer);
    stz_error_destroy(json->error);
    stz_pool_deinit(&json->pool);
}

void stz_json_set_error(struct stz_json_reader *json, struct stz_error *error)
{
    if (!error)
        return;
    if (json->has_failed) {
        stz_error_destroy(error);
        return;
    }
    json->has_failed = true;
    json->error = error;
    json->end = json->next;
}

void stz_json_set_limit_error(struct stz_json_reader *json, const char *subject, uint64_t limit)
{
    stz_json_set_error(json, stz_error_add_offset(stz_error_from_limit(subject, limit),
                                                  stz_json_get_offset(json)));
}

bool stz_json_is_truncated(const struct stz_json_reader *json)
{
    return json->error && strstr(json->error->message, STZ_JSON_TRUNCATION_MESSAGE);
}

struct stz_error *stz_json_take_error(struct stz_json_reader *json)
{
    return STZ_MOVE(json->error);
}

uint64_t stz_json_get_offset(const struct stz_json_reader *json)
{
    if (!json->batch || json->next == json->batch->tokens.items)
        return json->previous_batch_end;
    return json->batch->origin + json->next[-1].end;
}

/* Loads batches until one has a token. Returns false at the end of the input or on failure. */
static bool load_next_batch(struct stz_json_reader *json)
{
    while (!json->has_failed && json->next == json->end) {
        json->previous_batch_end = stz_json_get_offset(json);
        stz_json_set_error(json, stz_json_tokenizer_read_batch(json->tokenizer, &json->batch));
        if (!json->batch)
            break;
        json->next = json->end = json->batch->tokens.items;
        if (json->next)
            json->end += json->batch->tokens.count;
    }
    return json->next != json->end;
}

enum stz_json_kind stz_json_peek_kind(struct stz_json_reader *json)
{
    return json->next != json->end || load_next_batch(json) ? json->next->kind : STZ_JSON_NONE;
}

static int get_quoted_key_length(const struct stz_json_reader *json)
{
    return (int)STZ_MIN(json->key.count, (size_t)MAX_QUOTED_LENGTH);
}

static void set_unexpected_value_error(struct stz_json_reader *json, const char *expected)
{
    int length = get_quoted_key_length(json);
    stz_json_set_error(json,
                       STZ_MALFORMED("at byte %" PRIu64 ": expected %s after \"%.*s\"",
                                     stz_json_get_offset(json), expected, length, json->key.items));
}

/*
 * Consumes the next token if it has `kind`. Otherwise fails, naming `expected`, and returns NULL.
 */
static inline const struct stz_json_token *
consume_token(struct stz_json_reader *json, enum stz_json_kind kind, const char *expected)
{
    json->has_unread_value = false;
    if (stz_json_peek_kind(json) == kind)
        return json->next++;
    set_unexpected_value_error(json, expected);
    return NULL;
}

void stz_json_skip_value(struct stz_json_reader *json)
{
    size_t depth = 0;
    do {
        enum stz_json_kind kind = stz_json_peek_kind(json);
        if (kind == STZ_JSON_NONE)
            return;
        json->next++;
        depth += kind == STZ_JSON_OBJECT || kind == STZ_JSON_ARRAY;
        depth -= kind == STZ_JSON_CLOSE;
    } while (depth > 0);
}

void stz_json_expect_end(struct stz_json_reader *json)
{
    if (stz_json_peek_kind(json) != STZ_JSON_NONE)
        stz_json_set_error(json, STZ_MALFORMED("at byte %" PRIu64 ": a second JSON document: "
                                               "expected the end of the file",
                                               stz_json_get_offset(json)));
}

void stz_json_enter_object(struct stz_json_reader *json)
{
    consume_token(json, STZ_JSON_OBJECT, "an object");
}

void stz_json_enter_array(struct stz_json_reader *json)
{
    consume_token(json, STZ_JSON_ARRAY, "an array");
}

const uint32_t *stz_json_enter_number_array(struct stz_json_reader *json, size_t *count)
{
    const struct stz_json_token *array = consume_token(json, STZ_JSON_ARRAY, "an array");
    *count = array ? array->length : 0;
    return *count ? json->batch->leading_integers.items + array->start : NULL;
}

bool stz_json_next_element(struct stz_json_reader *json)
{
    enum stz_json_kind kind = stz_json_peek_kind(json);
    if (kind == STZ_JSON_CLOSE)
        json->next++;
    return kind != STZ_JSON_CLOSE && kind != STZ_JSON_NONE;
}

bool stz_json_next_member(struct stz_json_reader *json)
{
    do {
        if (json->has_unread_value)
            stz_json_skip_value(json);
        json->has_unread_value = stz_json_next_element(json);
        if (!json->has_unread_value)
            return false;
        const struct stz_json_token *key = json->next++;
        json->key.count = 0;
        stz_json_set_error(json, STZ_APPEND(&json->pool, &json->key,
                                            json->batch->text.items + key->start, key->length));
    } while (stz_json_peek_kind(json) <= STZ_JSON_NULL);
    return true;
}

bool stz_json_accept_null(struct stz_json_reader *json)
{
    return stz_json_peek_kind(json) == STZ_JSON_NULL && consume_token(json, STZ_JSON_NULL, "null");
}

bool stz_json_read_boolean(struct stz_json_reader *json)
{
    const struct stz_json_token *token = consume_token(json, STZ_JSON_BOOLEAN, "true or false");
    return token && token->number;
}

static __attribute__((noinline)) void set_range_error(struct stz_json_reader *json, int64_t value,
                                                      int64_t min, int64_t max)
{
    stz_json_set_error(json, STZ_MALFORMED("at byte %" PRIu64 ": \"%.*s\" is %" PRId64
                                           ": expected an integer from %" PRId64 " to %" PRId64,
                                           stz_json_get_offset(json), get_quoted_key_length(json),
                                           json->key.items, value, min, max));
}

int64_t stz_json_read_integer(struct stz_json_reader *json, int64_t min, int64_t max)
{
    const struct stz_json_token *token = consume_token(json, STZ_JSON_INTEGER, "an integer");
    if (token && token->number >= min && token->number <= max)
        return token->number;
    if (token)
        set_range_error(json, token->number, min, max);
    return 0;
}

struct stz_decimal stz_json_read_decimal(struct stz_json_reader *json)
{
    if (stz_json_peek_kind(json) != STZ_JSON_REAL) {
        const struct stz_json_token *integer = consume_token(json, STZ_JSON_INTEGER, "a number");
        return (struct stz_decimal){.amount = integer ? integer->number : 0};
    }
    json->has_unread_value = false;
    const struct stz_json_token *token = json->next++;
    const char *text = json->batch->text.items + token->start;
    struct stz_decimal number;
    if (stz_decimal_parse(text, token->length, &number) == STZ_DECIMAL_EXACT)
        return number;
    stz_json_set_error(
        json, STZ_MALFORMED("at byte %" PRIu64
                            ": the number %.*s does not fit in 64 bits with at most %d decimals",
                            stz_json_get_offset(json), MAX_QUOTED_LENGTH, text, STZ_MAX_EXPONENT));
    return (struct stz_decimal){0};
}

/* Parses a number that a stz_decimal cannot represent. */
static long double parse_long_number(struct stz_json_reader *json, const char *text)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", NULL);
    stz_json_set_error(json, stz_check_allocation(c_locale));
    if (!c_locale)
        return 0;
    long double number = strtold_l(text, NULL, c_locale);
    freelocale(c_locale);
    return number;
}

long double stz_json_read_real(struct stz_json_reader *json)
{
    if (stz_json_peek_kind(json) != STZ_JSON_REAL)
        return (long double)stz_json_read_decimal(json).amount;
    const struct stz_json_token *token = consume_token(json, STZ_JSON_REAL, "a number");
    const char *text = json->batch->text.items + token->start;
    struct stz_decimal number;
    int64_t divisor;
    if (stz_decimal_parse(text, token->length, &number) == STZ_DECIMAL_EXACT &&
        stz_decimal_rescale((struct stz_decimal){1}, number.decimals, &divisor))
        return (long double)number.amount / (long double)divisor;
    return parse_long_number(json, text);
}

int64_t stz_json_read_scaled(struct stz_json_reader *json, uint32_t scale, int64_t max)
{
    long double number = stz_json_read_real(json);
    if (fabsl(number * scale) <= (long double)max)
        return llrintl(number * scale);
    stz_json_set_error(json,
                       STZ_MALFORMED("at byte %" PRIu64 ": \"%.*s\" is %Lg: expected an absolute "
                                     "value of at most %" PRId64,
                                     stz_json_get_offset(json), get_quoted_key_length(json),
                                     json->key.items, number, max / scale));
    return 0;
}

void stz_json_read_scaled_array(struct stz_json_reader *json, uint32_t scale, int64_t max,
                                struct stz_pool *pool, stz_i64_vector *numbers)
{
    size_t count;
    const uint32_t *integers = stz_json_enter_number_array(json, &count);
    stz_json_set_error(json, STZ_RESERVE(pool, numbers, numbers->count + count));
    for (size_t i = 0; i < count && !json->has_failed; i++)
        numbers->items[numbers->count++] = (int64_t)integers[i] * scale;
    while (stz_json_next_element(json)) {
        int64_t number = stz_json_read_scaled(json, scale, max);
        if (!json->has_failed)
            stz_json_set_error(json, STZ_PUSH(pool, numbers, number));
    }
}

void stz_json_read_decimal_array(struct stz_json_reader *json, struct stz_pool *pool,
                                 stz_decimal_vector *numbers)
{
    size_t count;
    const uint32_t *integers = stz_json_enter_number_array(json, &count);
    for (size_t i = 0; i < count; i++)
        stz_json_set_error(json, STZ_PUSH(pool, numbers, {integers[i]}));
    while (stz_json_next_element(json)) {
        struct stz_decimal number = stz_json_read_decimal(json);
        stz_json_set_error(json, STZ_PUSH(pool, numbers, number));
    }
}

void stz_json_read_byte_array(struct stz_json_reader *json, struct stz_pool *pool,
                              stz_byte_vector *bytes)
{
    const struct stz_json_token *array = consume_token(json, STZ_JSON_ARRAY, "an array");
    for (size_t i = 0; array && i < array->length && !json->has_failed; i++) {
        uint32_t number = json->batch->leading_integers.items[array->start + i];
        if (number <= UINT8_MAX)
            stz_json_set_error(json, STZ_PUSH(pool, bytes, (uint8_t)number));
        else
            stz_json_set_error(json,
                               stz_error_add_offset(
                                   STZ_MALFORMED("element %zu of \"%.*s\" is %" PRIu32
                                                 ": expected an integer from 0 to 255",
                                                 i, (int)json->key.count, json->key.items, number),
                                   stz_json_get_offset(json)));
    }
    while (stz_json_next_element(json)) {
        uint8_t byte = (uint8_t)stz_json_read_integer(json, 0, UINT8_MAX);
        if (!json->has_failed)
            stz_json_set_error(json, STZ_PUSH(pool, bytes, byte));
    }
}

void stz_json_read_stack_indices(struct stz_json_reader *json, struct stz_pool *pool,
                                 stz_u32_vector *indices)
{
    size_t initial_count = indices->count, count;
    const uint32_t *integers = stz_json_enter_number_array(json, &count);
    if (integers)
        stz_json_set_error(json, STZ_APPEND(pool, indices, integers, count));
    while (stz_json_next_element(json)) {
        uint64_t index = (uint64_t)stz_json_read_integer(json, INT64_MIN, INT64_MAX);
        stz_json_set_error(json, STZ_PUSH(pool, indices, (uint32_t)STZ_MIN(index, UINT32_MAX)));
        if (indices->count - initial_count > STZ_MAX_STACK_DEPTH)
            stz_json_set_limit_error(json, "stack depth", STZ_MAX_STACK_DEPTH);
    }
}

const char *stz_json_read_long_string(struct stz_json_reader *json)
{
    const struct stz_json_token *token = consume_token(json, STZ_JSON_STRING, "a string");
    return token ? json->batch->text.items + token->start : "";
}

const char *stz_json_read_string(struct stz_json_reader *json)
{
    if (stz_json_peek_kind(json) == STZ_JSON_STRING && json->next->length > STZ_MAX_NAME_LENGTH)
        stz_json_set_error(
            json, stz_error_add_offset(
                      stz_value_check_limit("name length", json->next->length, STZ_MAX_NAME_LENGTH),
                      stz_json_get_offset(json)));
    return stz_json_read_long_string(json);
}

const char *stz_json_copy_string(struct stz_json_reader *json, struct stz_pool *pool)
{
    const char *text = stz_json_read_string(json);
    const char *copy = stz_pool_duplicate_string(pool, text);
    stz_json_set_error(json, stz_check_allocation(copy));
    return copy ? copy : "";
}
