/*
 * yajl's callbacks append tokens to the current batch. The leading integers of an array bypass
 * yajl, because they are most of a typical profile.
 */
#include "convert/json/json_parser.h"

#include "util/decimal.h"

#include <sampletrie/limits.h>

#include <yajl/yajl_parse.h>

enum {
    PREFETCH_DISTANCE = 1024, /* in bytes */
    MAX_SAFE_DIGITS = 18,     /* a number with this many digits always fits in an int64_t */
    MAX_ROUNDED_LENGTH = 63,  /* in characters; a longer number is never rounded to an integer */
};

/* The results of a yajl callback. */
enum { STOP_PARSING = 0, CONTINUE_PARSING = 1 };

static void *reallocate_block(void *context, void *block, size_t size)
{
    struct stz_json_parser *parser = context;
    void *resized = stz_pool_resize(&parser->pool, block, size, 1);
    if (!resized)
        longjmp(parser->out_of_memory, 1);
    return resized;
}

static void *allocate_block(void *context, size_t size)
{
    return reallocate_block(context, NULL, size);
}

static void free_block(void *context, void *block)
{
    stz_pool_free(&((struct stz_json_parser *)context)->pool, block);
}

static size_t get_segment_offset(const struct stz_json_parser *parser)
{
    return parser->segment.position + yajl_get_bytes_consumed(parser->yajl);
}

static uint64_t get_input_offset(const struct stz_json_parser *parser)
{
    return parser->batch.origin + get_segment_offset(parser);
}

static int stop_with_error(struct stz_json_parser *parser, struct stz_error *error)
{
    parser->error = error;
    return STOP_PARSING;
}

/*
 * Prefetches past `end`. The consumer's CPU last had the batch's cache lines, so a store to them
 * would otherwise stall.
 */
static inline void prefetch_for_write(const void *end)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be past the block
    __builtin_prefetch((const void *)((uintptr_t)end + PREFETCH_DISTANCE), 1);
}

static inline int add_token(struct stz_json_parser *parser, struct stz_json_token token)
{
    token.end = (uint32_t)get_segment_offset(parser);
    struct stz_error *error = STZ_PUSH(&parser->pool, &parser->batch.tokens, token);
    if (error)
        return stop_with_error(parser, error);
    prefetch_for_write(&STZ_LAST(&parser->batch.tokens));
    return CONTINUE_PARSING;
}

static inline int add_text_token(struct stz_json_parser *parser, enum stz_json_kind kind,
                                 const unsigned char *text, size_t length)
{
    struct stz_json_batch *batch = &parser->batch;
    size_t start = batch->text.count;
    struct stz_error *error = STZ_RESIZE(&parser->pool, &batch->text, start + length + 1);
    if (error)
        return stop_with_error(parser, error);
    prefetch_for_write(batch->text.items + start);
    memcpy(batch->text.items + start, text, length);
    STZ_LAST(&batch->text) = '\0';
    return add_token(parser, (struct stz_json_token){kind, .start = (uint32_t)start,
                                                     .length = (uint32_t)length});
}

static int handle_null(void *context)
{
    return add_token(context, (struct stz_json_token){STZ_JSON_NULL});
}

static int handle_boolean(void *context, int value)
{
    return add_token(context, (struct stz_json_token){STZ_JSON_BOOLEAN, .number = value});
}

/* Returns whether the nearest long double to the number in `text` is an int64_t. */
static bool round_to_integer(const struct stz_json_parser *parser, const char *text, size_t length,
                             int64_t *integer)
{
    if (length > MAX_ROUNDED_LENGTH)
        return false;
    char copy[MAX_ROUNDED_LENGTH + 1] = "";
    long double value = strtold_l(memcpy(copy, text, length), NULL, parser->c_locale);
    if (value < -0x1p63L || value >= 0x1p63L)
        return false;
    *integer = (int64_t)value;
    return value == (long double)*integer;
}

/*
 * Adds a number with a sign, a fraction, an exponent or many digits. Tools that rewrite JSON may
 * write an integer as 1.0 or 1e+15, or with a rounding error beyond its 19th digit.
 */
static __attribute__((noinline)) int add_general_number(struct stz_json_parser *parser,
                                                        const char *text, size_t length)
{
    struct stz_decimal number = {0};
    bool is_integer = stz_decimal_parse(text, length, &number) == STZ_DECIMAL_EXACT
                          ? number.decimals == 0
                          : round_to_integer(parser, text, length, &number.amount);
    if (is_integer)
        return add_token(parser,
                         (struct stz_json_token){STZ_JSON_INTEGER, .number = number.amount});
    return add_text_token(parser, STZ_JSON_REAL, (const unsigned char *)text, length);
}

static inline bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static int handle_number(void *context, const char *text, size_t length)
{
    int64_t number = 0;
    for (size_t i = 0; i < length; i++) {
        if (i == MAX_SAFE_DIGITS || !is_digit((uint8_t)text[i]))
            return add_general_number(context, text, length);
        number = number * 10 + (text[i] - '0');
    }
    return add_token(context, (struct stz_json_token){STZ_JSON_INTEGER, .number = number});
}

static int handle_string(void *context, const unsigned char *text, size_t length)
{
    return add_text_token(context, STZ_JSON_STRING, text, length);
}

static int handle_key(void *context, const unsigned char *text, size_t length)
{
    return add_text_token(context, STZ_JSON_KEY, text, length);
}

static int open_container(struct stz_json_parser *parser, enum stz_json_kind kind)
{
    if (++parser->depth > STZ_MAX_JSON_NESTING)
        return stop_with_error(
            parser, stz_error_add_offset(stz_error_from_limit("JSON nesting", STZ_MAX_JSON_NESTING),
                                         get_input_offset(parser)));
    return add_token(parser, (struct stz_json_token){kind});
}

static int handle_object_start(void *context)
{
    return open_container(context, STZ_JSON_OBJECT);
}

static int handle_array_start(void *context)
{
    return open_container(context, STZ_JSON_ARRAY);
}

static int handle_container_end(void *context)
{
    struct stz_json_parser *parser = context;
    parser->depth--;
    return add_token(parser, (struct stz_json_token){STZ_JSON_CLOSE});
}

static struct stz_error *create_yajl(struct stz_json_parser *parser)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = handle_null,
        .yajl_boolean = handle_boolean,
        .yajl_number = handle_number,
        .yajl_string = handle_string,
        .yajl_start_map = handle_object_start,
        .yajl_map_key = handle_key,
        .yajl_end_map = handle_container_end,
        .yajl_start_array = handle_array_start,
        .yajl_end_array = handle_container_end,
    };
    if (setjmp(parser->out_of_memory))
        return stz_error_get_out_of_memory();
    yajl_alloc_funcs allocator = {allocate_block, reallocate_block, free_block, parser};
    parser->yajl = yajl_alloc(&callbacks, &allocator, parser);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    return NULL;
}

static struct stz_error *create_syntax_error(const struct stz_json_parser *parser)
{
    const char *cause = (const char *)yajl_get_error(parser->yajl, 0, NULL, 0);
    return STZ_MALFORMED("at byte %" PRIu64 ": JSON %.*s", get_input_offset(parser),
                         (int)strcspn(cause, "\n"), cause);
}

/*
 * If the input ends inside a string, makes its available part the batch's only token. One base64
 * string may contain all the samples.
 */
static void close_truncated_string(struct stz_json_parser *parser)
{
    static const unsigned char quotes[] = {'"', '"'}; /* a final backslash escapes the first */
    struct stz_json_batch *batch = &parser->batch;
    yajl_parse(parser->yajl, quotes, sizeof quotes);
    const struct stz_json_token *first = batch->tokens.items;
    batch->tokens.count = batch->tokens.count && first->kind == STZ_JSON_STRING && first->length;
}

static struct stz_error *parse_end(struct stz_json_parser *parser)
{
    if (parser->depth == 0 && yajl_complete_parse(parser->yajl) == yajl_status_ok)
        return NULL;
    if (parser->depth > 0)
        close_truncated_string(parser);
    return STZ_MALFORMED("at byte %" PRIu64 ": " STZ_JSON_TRUNCATION_MESSAGE, parser->batch.origin);
}

/*
 * Parses up to 8 digits at `bytes` into `*number`, and returns their count. 8 bytes must be
 * readable. It has no branch per digit, which would often be mispredicted.
 */
static inline size_t parse_short_integer(const uint8_t *bytes, uint32_t *number)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t digits;
    memcpy(&digits, bytes, sizeof digits);
    digits = le64toh(digits) ^ '0' * each_byte;
    uint64_t nondigit_mask = ((digits + (0x80 - 10) * each_byte) | digits) & 0x80 * each_byte;
    size_t count = nondigit_mask ? (size_t)__builtin_ctzll(nondigit_mask) / 8 : sizeof digits;
    /* Pad with leading zeros, then combine adjacent groups: into 2 digits, then 4, then 8. */
    digits <<= (64 - 8 * count) % 64;
    digits = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = (uint32_t)(digits * 10000 + (digits >> 32));
    return count;
}

/*
 * Parses the short unsigned integers that follow an opening bracket, except the last element. Most
 * values are in stacks such as [12,7,3], on which yajl would spend half of its time. yajl parses
 * the remainder, and so sees [3].
 */
static struct stz_error *parse_leading_integers(struct stz_json_parser *parser)
{
    stz_u32_vector *integers = &parser->batch.leading_integers;
    const uint8_t *next = parser->segment.bytes + parser->segment.position;
    const uint8_t *end = parser->segment.bytes + parser->segment.size;
    STZ_TRY(STZ_RESERVE(&parser->pool, integers, integers->count + (size_t)(end - next) / 2));
    uint32_t *first = integers->items + integers->count, *number = first;
    for (; (size_t)(end - next) >= sizeof(uint64_t) + sizeof ",0"; number++) {
        size_t count = parse_short_integer(next, number);
        if (!count || next[count] != ',' || !is_digit(next[count + 1]) ||
            (*next == '0' && count > 1))
            break;
        next += count + 1;
        prefetch_for_write(number);
    }
    struct stz_json_token *array = &STZ_LAST(&parser->batch.tokens);
    array->start = (uint32_t)integers->count;
    array->length = (uint32_t)(number - first);
    integers->count += array->length;
    parser->segment.position = (size_t)(next - parser->segment.bytes);
    return NULL;
}

/*
 * Passes the segment to yajl, pausing after each '[' to call parse_leading_integers. If a '['
 * yields no token, it is inside a string, and yajl gets the remainder of the segment at once.
 */
static struct stz_error *parse_bytes(struct stz_json_parser *parser)
{
    const struct stz_json_batch *batch = &parser->batch;
    for (bool is_in_string = false; parser->segment.position < parser->segment.size;) {
        const uint8_t *start = parser->segment.bytes + parser->segment.position;
        size_t size = parser->segment.size - parser->segment.position,
               previous_token_count = batch->tokens.count;
        const uint8_t *bracket = is_in_string ? NULL : memchr(start, '[', size);
        size = bracket ? (size_t)(bracket + 1 - start) : size;
        yajl_status status = yajl_parse(parser->yajl, start, size);
        if (status != yajl_status_ok)
            return status == yajl_status_error ? create_syntax_error(parser) : NULL;
        parser->segment.position += size;
        is_in_string = batch->tokens.count == previous_token_count;
        if (!is_in_string && STZ_LAST(&batch->tokens).kind == STZ_JSON_ARRAY &&
            STZ_LAST(&batch->tokens).end == parser->segment.position)
            STZ_TRY(parse_leading_integers(parser));
    }
    return NULL;
}

static struct stz_error *parse_with_jump_target(struct stz_json_parser *parser)
{
    if (setjmp(parser->out_of_memory))
        return stz_error_get_out_of_memory();
    return parser->segment.size ? parse_bytes(parser) : parse_end(parser);
}

struct stz_error *stz_json_parser_parse_segment(struct stz_json_parser *parser,
                                                struct stz_cursor segment)
{
    struct stz_json_batch *batch = &parser->batch;
    batch->tokens.count = batch->text.count = batch->leading_integers.count = 0;
    batch->origin = segment.origin;
    parser->segment = segment;
    STZ_AUTO(stz_error) *error = parse_with_jump_target(parser);
    return parser->error ? STZ_MOVE(parser->error) : STZ_MOVE(error);
}

struct stz_error *stz_json_parser_reset(struct stz_json_parser *parser, const char *prefix)
{
    if (parser->yajl)
        yajl_free(STZ_MOVE(parser->yajl));
    parser->depth = 0;
    STZ_TRY(create_yajl(parser));
    return stz_json_parser_parse_segment(parser, stz_cursor_from_bytes(prefix, strlen(prefix), 0));
}

struct stz_error *stz_json_parser_create(struct stz_json_parser **parser)
{
    STZ_AUTO(stz_json_parser) *new_parser =
        STZ_CREATE_OWNER((struct stz_allocator){0}, struct stz_json_parser);
    STZ_TRY(stz_check_allocation(new_parser));
    STZ_TRY(stz_check_allocation(new_parser->c_locale = newlocale(LC_ALL_MASK, "C", NULL)));
    STZ_TRY(create_yajl(new_parser));
    *parser = STZ_MOVE(new_parser);
    return NULL;
}

void stz_json_parser_destroy(struct stz_json_parser *parser)
{
    if (!parser)
        return;
    if (parser->c_locale)
        freelocale(parser->c_locale);
    stz_pool_deinit(&parser->pool);
}
