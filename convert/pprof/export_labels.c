/* Encodes the context of a sample as pprof labels. */
#include "convert/pprof/export_internal.h"
#include "convert/sample_attributes.h"

/* pprof gives keys with this prefix a special meaning. */
#define RESERVED_KEY_PREFIX "pprof::"

static bool has_label(const struct stz_catalog *catalog, stz_id first_label_id, const char *key)
{
    for (stz_id id = first_label_id; id; id = catalog->labels.rows[id].next)
        if (strcmp(catalog->labels.rows[id].key, key) == 0)
            return true;
    return false;
}

/* pprof drops a numeric label that is 0 and has no unit, so use the unit that it would infer. */
static const char *get_label_unit(const struct stz_label *label)
{
    if (label->unit && *label->unit)
        return label->unit;
    bool is_size = strcmp(label->key, "request") == 0 || strcmp(label->key, "alignment") == 0;
    return is_size ? "bytes" : label->key;
}

static void encode_label(struct stz_pprof_encoder *encoder, const struct stz_label *label,
                         stz_byte_vector *sample)
{
    struct stz_pprof_label message = {.key_index =
                                          stz_pprof_encoder_intern_string(encoder, label->key)};
    if (label->text && *label->text) {
        message.text_index = stz_pprof_encoder_intern_string(encoder, label->text);
    } else {
        message.number = (uint64_t)label->number;
        message.unit_index = stz_pprof_encoder_intern_string(encoder, get_label_unit(label));
    }
    stz_pprof_encoder_add_flat_message(encoder, sample, STZ_PPROF_SAMPLE_LABEL, &message,
                                       sizeof message);
}

void stz_pprof_encoder_add_labels(struct stz_pprof_encoder *encoder,
                                  const struct stz_reader *reader,
                                  const struct stz_context *context, stz_byte_vector *sample)
{
    const struct stz_catalog *catalog = stz_reader_catalog(reader);
    stz_id source_id = catalog->processes.rows[context->process].source;
    bool allows_reserved_keys = stz_source_is_pprof(&catalog->sources.rows[source_id]);
    for (stz_id id = context->labels; id; id = catalog->labels.rows[id].next) {
        struct stz_label label = catalog->labels.rows[id];
        bool is_reserved =
            strncmp(label.key, RESERVED_KEY_PREFIX, strlen(RESERVED_KEY_PREFIX)) == 0;
        if (!*label.key || (is_reserved && !allows_reserved_keys))
            label.key = stz_pool_format_string(&encoder->pool, "_%s", label.key);
        if (stz_pprof_encoder_check_error(encoder, stz_check_allocation(label.key)))
            encode_label(encoder, &label, sample);
    }

    /* An attribute is omitted if a label already has its key. */
    struct stz_sample_attribute attributes[STZ_MAX_SAMPLE_ATTRIBUTES];
    size_t attribute_count = stz_context_list_attributes(reader, context, attributes);
    for (size_t i = 0; i < attribute_count; i++) {
        const struct stz_sample_attribute *attribute = &attributes[i];
        if (attribute->name && !has_label(catalog, context->labels, attribute->key))
            encode_label(encoder, &(struct stz_label){attribute->key, attribute->name}, sample);
        if ((!attribute->name || attribute->may_have_duplicate_name) &&
            !has_label(catalog, context->labels, attribute->number_key)) {
            struct stz_label label = {attribute->number_key, .number = (int64_t)attribute->number};
            encode_label(encoder, &label, sample);
        }
    }
}
