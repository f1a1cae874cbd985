/* Tracks the nesting depth of a token sequence, and records the members at the top level. */
#include "convert/json/json_keys.h"

#include "convert/json/json_tokenizer.h"

void stz_json_keys_init(struct stz_json_keys *keys)
{
    *keys = (struct stz_json_keys){.pending_index = STZ_NO_INDEX};
}

void stz_json_keys_deinit(struct stz_json_keys *keys)
{
    stz_pool_deinit(&keys->pool);
}

/* Returns the next byte that is not white space, or 0 at the end. */
static uint64_t read_nonblank_byte(struct stz_cursor *cursor)
{
    uint64_t byte;
    do
        byte = stz_cursor_read_unsigned(cursor, 1);
    while (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n');
    return byte;
}

enum stz_json_kind stz_json_detect_document_kind(struct stz_cursor prefix)
{
    uint64_t byte = read_nonblank_byte(&prefix);
    bool is_array = byte == '[';
    if (is_array)
        byte = read_nonblank_byte(&prefix);
    if (byte != '{' || read_nonblank_byte(&prefix) != '"')
        return STZ_JSON_NONE;
    return is_array ? STZ_JSON_ARRAY : STZ_JSON_OBJECT;
}

/* Records `token`, which is a top-level key or the first token of its value. */
static struct stz_error *add_member_token(struct stz_json_keys *keys,
                                          const struct stz_json_batch *batch,
                                          const struct stz_json_token *token)
{
    uint32_t index = keys->pending_index;
    keys->pending_index = STZ_NO_INDEX;
    if (token->kind == STZ_JSON_KEY && token->length <= STZ_JSON_KEYS_MAX_LENGTH) {
        STZ_TRY(STZ_EXTEND(&keys->pool, &keys->values, keys->names.count + 1));
        return stz_map_intern_bytes(&keys->pool, &keys->names, batch->text.items + token->start,
                                    token->length, &keys->pending_index);
    }
    if (index == STZ_NO_INDEX || token->kind == STZ_JSON_NULL)
        return NULL;
    struct stz_json_key_values *values = &keys->values.items[index];
    values->kinds |= 1U << token->kind;
    if (token->kind != STZ_JSON_STRING || token->length > STZ_JSON_KEYS_MAX_LENGTH)
        return NULL;
    values->string = stz_pool_duplicate_string(&keys->pool, batch->text.items + token->start);
    return stz_check_allocation(values->string);
}

static struct stz_error *add_batch(struct stz_json_keys *keys, const struct stz_json_batch *batch)
{
    for (size_t i = 0; i < batch->tokens.count && !keys->is_complete; i++) {
        const struct stz_json_token *token = &batch->tokens.items[i];
        if (keys->depth == 0)
            keys->is_array = token->kind == STZ_JSON_ARRAY;
        bool is_top_level = keys->depth == (keys->is_array ? 2 : 1);
        if (is_top_level && token->kind == STZ_JSON_CLOSE)
            keys->is_complete = true;
        else if (is_top_level)
            STZ_TRY(add_member_token(keys, batch, token));
        else if (token->kind == STZ_JSON_KEY && batch->origin + token->end <= STZ_PROBE_SIZE)
            STZ_TRY(stz_map_intern_bytes(&keys->pool, &keys->nested_names,
                                         batch->text.items + token->start, token->length,
                                         &(uint32_t){0}));
        keys->depth += token->kind == STZ_JSON_OBJECT || token->kind == STZ_JSON_ARRAY;
        keys->depth -= token->kind == STZ_JSON_CLOSE;
    }
    return NULL;
}

static struct stz_error *scan_segment(struct stz_json_keys *keys, struct stz_json_parser *parser,
                                      struct stz_cursor segment)
{
    STZ_AUTO(stz_error) *error = stz_json_parser_parse_segment(parser, segment);
    STZ_TRY(add_batch(keys, &parser->batch));
    return keys->is_complete ? NULL : STZ_MOVE(error);
}

struct stz_error *stz_json_keys_scan_prefix(struct stz_json_keys *keys, struct stz_cursor prefix,
                                            bool is_entire_input)
{
    STZ_AUTO(stz_json_parser) *parser = NULL;
    STZ_TRY(stz_json_parser_create(&parser));
    STZ_TRY(scan_segment(keys, parser, prefix));
    if (keys->is_complete || !is_entire_input)
        return NULL;
    return scan_segment(keys, parser, stz_cursor_from_bytes("", 0, prefix.origin + prefix.size));
}

struct stz_error *stz_json_keys_scan_stream(struct stz_json_keys *keys, struct stz_stream *stream,
                                            bool (*is_sufficient)(const struct stz_json_keys *keys))
{
    keys->depth = 0;
    keys->pending_index = STZ_NO_INDEX;
    STZ_AUTO(stz_json_tokenizer) *tokenizer = NULL;
    STZ_TRY(stz_json_tokenizer_create(stream, NULL, &tokenizer));
    while (!keys->is_complete && !is_sufficient(keys)) {
        const struct stz_json_batch *batch;
        STZ_TRY(stz_json_tokenizer_read_batch(tokenizer, &batch));
        if (!batch)
            break;
        STZ_TRY(add_batch(keys, batch));
    }
    return NULL;
}

/* Returns zeroed values if there is no member named `key`. */
static struct stz_json_key_values find_values(const struct stz_json_keys *keys, const char *key)
{
    uint32_t index = stz_map_find_bytes(&keys->names, key, strlen(key));
    return index == STZ_NO_INDEX ? (struct stz_json_key_values){0} : keys->values.items[index];
}

bool stz_json_keys_contain(const struct stz_json_keys *keys, const char *key,
                           enum stz_json_kind kind)
{
    return find_values(keys, key).kinds & 1U << kind;
}

bool stz_json_keys_contain_nested(const struct stz_json_keys *keys, const char *key)
{
    return stz_map_find_bytes(&keys->nested_names, key, strlen(key)) != STZ_NO_INDEX;
}

const char *stz_json_keys_get_string(const struct stz_json_keys *keys, const char *key)
{
    const char *string = find_values(keys, key).string;
    return string ? string : "";
}
