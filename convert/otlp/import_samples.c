/* Validates samples strictly, so that those of one layout are rejected as the other. */
#include "convert/otlp/import_samples.h"

static const struct {
    uint32_t attributes, link, values;
} field_numbers[] = {
    [STZ_OTLP_LAYOUT_1_10] = {STZ_OTLP_SAMPLE_ATTRIBUTES, STZ_OTLP_SAMPLE_LINK,
                              STZ_OTLP_SAMPLE_VALUES},
    [STZ_OTLP_LAYOUT_1_8] = {.values = 2, .attributes = 3, .link = 4},
};

static struct stz_error *append_times(struct stz_otlp_sample *sample, struct stz_cursor content)
{
    while (stz_cursor_get_remaining(&content))
        STZ_TRY(STZ_PUSH(&sample->pool, &sample->times, stz_cursor_read_u64(&content)));
    return stz_cursor_check_overrun(&content, "a timestamp");
}

static struct stz_error *read_fields(struct stz_otlp_sample *sample, struct stz_cursor message,
                                     enum stz_otlp_layout layout)
{
    sample->stack = sample->link = 0;
    sample->attributes.count = sample->values.count = sample->times.count = 0;
    for (struct stz_wire_field field; stz_wire_read_field(&message, &field);) {
        if (field.number == STZ_OTLP_SAMPLE_STACK || field.number == field_numbers[layout].link) {
            if (field.type != STZ_WIRE_VARINT)
                return STZ_MALFORMED("at byte %" PRIu64 ": a sample's field %" PRIu64
                                     " has wire type %" PRIu32 ": expected 0",
                                     stz_cursor_get_offset(&field.content), field.number,
                                     field.type);
            *(field.number == STZ_OTLP_SAMPLE_STACK ? &sample->stack : &sample->link) = field.value;
        } else if (!stz_cursor_get_remaining(&field.content)) {
            continue;
        } else if (field.number == STZ_OTLP_SAMPLE_TIMES) {
            STZ_TRY(append_times(sample, field.content));
        } else if (field.number < STZ_OTLP_SAMPLE_TIMES) {
            bool is_values = field.number == field_numbers[layout].values;
            STZ_TRY(stz_wire_append_varints(
                &sample->pool, field.content, "the length of a list in a sample",
                STZ_MAX_OTLP_OBSERVATIONS, is_values ? &sample->values : &sample->attributes));
        }
    }
    return stz_cursor_check_overrun(&message, "a sample's field");
}

struct stz_error *stz_otlp_sample_read(struct stz_otlp_sample *sample, struct stz_cursor message,
                                       enum stz_otlp_layout layout,
                                       const struct stz_otlp_dictionary *dictionary)
{
    STZ_TRY(read_fields(sample, message, layout));
    size_t value_count = sample->values.count, time_count = sample->times.count;
    if (value_count && time_count ? value_count != time_count : value_count == time_count)
        return STZ_MALFORMED("at byte %" PRIu64 ": a sample has %zu values and %zu timestamps: "
                             "expected only one of the two, or equal counts above 0",
                             stz_cursor_get_offset(&message), value_count, time_count);
    struct stz_otlp_entry *entry;
    STZ_EACH (index, &sample->attributes)
        STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_ATTRIBUTES, *index, &entry));
    STZ_TRY(stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_LINKS, sample->link, &entry));
    return stz_otlp_dictionary_get_entry(dictionary, STZ_OTLP_STACKS, sample->stack, &entry);
}
