/* Entries are only located at first, and are decoded when a sample uses them. */
#include "convert/otlp/dictionary.h"

#include "util/limit_check.h"

struct stz_error *stz_otlp_fields_read(struct stz_cursor message, struct stz_otlp_fields *fields)
{
    *fields = (struct stz_otlp_fields){0};
    uint64_t offset = stz_cursor_get_offset(&message);
    for (struct stz_wire_field field; stz_wire_read_field(&message, &field);
         offset = stz_cursor_get_offset(&message)) {
        if (field.number >= STZ_OTLP_FIELD_END)
            continue;
        if (field.type == STZ_WIRE_BYTES) {
            fields->contents[field.number] = field.content;
            fields->content_mask |= 1u << field.number;
        } else {
            fields->numbers[field.number] = field.value;
            fields->number_mask |= 1u << field.number;
        }
    }
    if (!message.overrun)
        return NULL;
    return STZ_MALFORMED("at byte %" PRIu64 ": a protobuf field is truncated or invalid", offset);
}

bool stz_otlp_message_find_next(struct stz_cursor *message, uint32_t number,
                                struct stz_cursor *content)
{
    for (struct stz_wire_field field; stz_wire_read_field(message, &field);) {
        if (field.number == number && field.type == STZ_WIRE_BYTES) {
            *content = field.content;
            return true;
        }
    }
    return false;
}

bool stz_otlp_message_find_partial(struct stz_cursor *message, uint32_t number,
                                   struct stz_cursor *content)
{
    while (stz_cursor_get_remaining(message)) {
        struct stz_wire_field field = {0};
        bool is_complete = stz_wire_read_field(message, &field);
        if (field.number == number && field.type == STZ_WIRE_BYTES &&
            (is_complete || field.value)) {
            *content = field.content;
            content->size = is_complete ? content->size : message->size;
            return true;
        }
    }
    return false;
}

struct stz_error *stz_otlp_message_read_varints(struct stz_cursor message, uint32_t number,
                                                struct stz_pool *pool, const char *limit_name,
                                                size_t max_count, stz_u64_vector *values)
{
    values->count = 0;
    for (struct stz_wire_field field; stz_wire_read_field(&message, &field);)
        if (field.number == number && stz_cursor_get_remaining(&field.content))
            STZ_TRY(stz_wire_append_varints(pool, field.content, limit_name, max_count, values));
    return stz_cursor_check_overrun(&message, "a protobuf field");
}

struct stz_error *stz_otlp_dictionary_init(struct stz_otlp_dictionary *dictionary,
                                           struct stz_cursor content)
{
    dictionary->content = content;
    for (struct stz_wire_field field; stz_wire_read_field(&content, &field);) {
        if (field.number >= STZ_OTLP_TABLE_END || field.type != STZ_WIRE_BYTES)
            continue;
        if (dictionary->tables[field.number].count == STZ_MAX_OTLP_ENTRIES)
            return stz_error_from_limit("the number of entries in a table", STZ_MAX_OTLP_ENTRIES);
        STZ_TRY(STZ_PUSH(&dictionary->pool, &dictionary->tables[field.number],
                         {(uint32_t)field.content.position, (uint32_t)field.content.size}));
    }
    STZ_TRY(stz_cursor_check_overrun(&content, "the dictionary"));
    /* Producers omit a table that has only the empty entry. */
    for (size_t table = STZ_OTLP_MAPPINGS; table < STZ_OTLP_TABLE_END; table++)
        STZ_TRY(STZ_EXTEND(&dictionary->pool, &dictionary->tables[table], 1));
    return STZ_NEW(&dictionary->pool, dictionary->strings,
                   dictionary->tables[STZ_OTLP_STRINGS].count);
}

void stz_otlp_dictionary_deinit(struct stz_otlp_dictionary *dictionary)
{
    stz_pool_deinit(&dictionary->pool);
}

struct stz_error *stz_otlp_dictionary_get_entry(const struct stz_otlp_dictionary *dictionary,
                                                enum stz_otlp_table table, uint64_t index,
                                                struct stz_otlp_entry **entry)
{
    static const char *const names[STZ_OTLP_TABLE_END] = {
        "", "mapping", "location", "function", "link", "string", "attribute", "stack",
    };
    size_t count = dictionary->tables[table].count;
    *entry = &dictionary->tables[table].items[index < count ? index : 0];
    if (index < count)
        return NULL;
    return STZ_MALFORMED("at byte %" PRIu64 ": the %s index is %" PRId64
                         ": expected less than %zu, the size of this dictionary's table",
                         stz_cursor_get_offset(&dictionary->content), names[table], (int64_t)index,
                         count);
}

struct stz_error *stz_otlp_dictionary_read_entry(const struct stz_otlp_dictionary *dictionary,
                                                 enum stz_otlp_table table, uint64_t index,
                                                 struct stz_otlp_fields *fields)
{
    struct stz_otlp_entry *entry;
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, table, index, &entry));
    return stz_otlp_fields_read(stz_otlp_dictionary_get_content(dictionary, entry), fields);
}

static struct stz_error *copy_string(struct stz_pool *pool, struct stz_cursor content,
                                     const char **string)
{
    size_t length = stz_cursor_get_remaining(&content);
    STZ_TRY(stz_value_check_limit("the length of a string", length, STZ_MAX_NAME_LENGTH));
    const char *text = (const char *)stz_cursor_read_array(&content, length, 1);
    return stz_check_allocation(*string = length ? stz_pool_copy_string(pool, text, length) : "");
}

struct stz_error *stz_otlp_dictionary_get_string(struct stz_otlp_dictionary *dictionary,
                                                 uint64_t index, const char **string)
{
    struct stz_otlp_entry *entry;
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_STRINGS, index, &entry));
    if (!dictionary->strings[index])
        STZ_TRY(copy_string(&dictionary->pool, stz_otlp_dictionary_get_content(dictionary, entry),
                            &dictionary->strings[index]));
    *string = dictionary->strings[index];
    return NULL;
}

static struct stz_error *read_value(struct stz_otlp_dictionary *dictionary,
                                    struct stz_cursor content, struct stz_label *label)
{
    struct stz_otlp_fields value;
    STZ_TRY(stz_otlp_fields_read(content, &value));
    if (value.number_mask >> STZ_OTLP_VALUE_INTEGER & 1) {
        label->number = (int64_t)value.numbers[STZ_OTLP_VALUE_INTEGER];
        return NULL;
    }
    if (value.number_mask >> STZ_OTLP_VALUE_BOOLEAN & 1) {
        label->text = value.numbers[STZ_OTLP_VALUE_BOOLEAN] ? "true" : "false";
    } else if (value.number_mask >> STZ_OTLP_VALUE_DOUBLE & 1) {
        double number;
        memcpy(&number, &value.numbers[STZ_OTLP_VALUE_DOUBLE], sizeof number);
        label->text = stz_pool_format_string(&dictionary->pool, "%.15g", number);
        STZ_TRY(stz_check_allocation(label->text));
    } else if (value.numbers[STZ_OTLP_VALUE_STRING]) {
        STZ_TRY(stz_otlp_dictionary_get_string(dictionary, value.numbers[STZ_OTLP_VALUE_STRING],
                                               &label->text));
    } else {
        STZ_TRY(copy_string(&dictionary->pool, value.contents[STZ_OTLP_VALUE_INLINE_STRING],
                            &label->text));
    }
    if (!*label->text)
        label->key = "";
    return NULL;
}

struct stz_error *stz_otlp_dictionary_get_attribute(struct stz_otlp_dictionary *dictionary,
                                                    uint64_t index, struct stz_label *label)
{
    struct stz_otlp_entry *entry;
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_ATTRIBUTES, index, &entry));
    if (!entry->result) {
        struct stz_otlp_fields fields;
        STZ_TRY(stz_otlp_dictionary_read_entry(dictionary, STZ_OTLP_ATTRIBUTES, index, &fields));
        *label = (struct stz_label){"", ""};
        STZ_TRY(stz_otlp_dictionary_get_string(dictionary, fields.numbers[STZ_OTLP_ATTRIBUTE_KEY],
                                               &label->key));
        STZ_TRY(stz_otlp_dictionary_get_string(dictionary, fields.numbers[STZ_OTLP_ATTRIBUTE_UNIT],
                                               &label->unit));
        STZ_TRY(read_value(dictionary, fields.contents[STZ_OTLP_ATTRIBUTE_VALUE], label));
        STZ_TRY(STZ_PUSH(&dictionary->pool, &dictionary->labels, *label));
        entry->result = (uint32_t)dictionary->labels.count;
    }
    *label = dictionary->labels.items[entry->result - 1];
    return NULL;
}

struct stz_error *stz_otlp_dictionary_read_pair(struct stz_otlp_dictionary *dictionary,
                                                struct stz_cursor pair, struct stz_label *label)
{
    struct stz_otlp_fields fields;
    STZ_TRY(stz_otlp_fields_read(pair, &fields));
    *label = (struct stz_label){"", ""};
    uint64_t key_index = fields.numbers[STZ_OTLP_PAIR_KEY];
    STZ_TRY(key_index ? stz_otlp_dictionary_get_string(dictionary, key_index, &label->key)
                      : copy_string(&dictionary->pool, fields.contents[STZ_OTLP_PAIR_INLINE_KEY],
                                    &label->key));
    return read_value(dictionary, fields.contents[STZ_OTLP_PAIR_VALUE], label);
}
