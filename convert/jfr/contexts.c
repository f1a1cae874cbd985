/* Keys hold for one chunk, so classes are identified by name, and threads by their own IDs. */
#include "convert/jfr/contexts.h"

#include "convert/jfr/class_names.h"

/* Added to the Java ID of a virtual thread, which has no ID in the operating system. */
#define VIRTUAL_THREAD_BASE UINT64_C(10000000000)
#define NATIVE_CLASS_NAME "[malloc]"

void stz_jfr_context_converter_deinit(struct stz_jfr_context_converter *converter)
{
    stz_pool_deinit(&converter->pool);
}

void stz_jfr_context_converter_begin_chunk(struct stz_jfr_context_converter *converter,
                                           const struct stz_jfr_chunk *chunk)
{
    converter->chunk = chunk;
    converter->values.count = 0;
}

/* Stores in `*value` the entry for the constant in a field of `event`, or NULL if it has none. */
static struct stz_error *find_value(struct stz_jfr_context_converter *converter,
                                    const struct stz_jfr_record *event,
                                    enum stz_jfr_field_role role,
                                    struct stz_jfr_context_value **value)
{
    struct stz_jfr_constant constant = stz_jfr_record_find_constant(event, role);
    *value = NULL;
    if (!constant.type)
        return NULL;
    if (!constant.results->context) {
        STZ_TRY(STZ_PUSH(&converter->pool, &converter->values, {0}));
        constant.results->context = (uint32_t)converter->values.count;
    }
    *value = &converter->values.items[constant.results->context - 1];
    return NULL;
}

static struct stz_error *read_text(struct stz_jfr_context_converter *converter,
                                   const struct stz_jfr_record *record,
                                   enum stz_jfr_field_role role)
{
    struct stz_jfr_text_reader *reader = converter->text_reader;
    STZ_TRY(stz_jfr_text_reader_read_field(reader, converter->chunk, record, role));
    return role == STZ_JFR_CLASS ? stz_jfr_normalize_class_name(&reader->pool, &reader->text)
                                 : NULL;
}

/* Stores the ID of the thread of `event` in `*id`. A changed name takes effect at `time`. */
static struct stz_error *convert_thread(struct stz_jfr_context_converter *converter,
                                        const struct stz_jfr_record *event, int64_t time,
                                        uint64_t *id)
{
    const stz_jfr_text *text = &converter->text_reader->text;
    struct stz_jfr_record thread;
    STZ_TRY(stz_jfr_constant_read_record(
        converter->chunk, stz_jfr_record_find_constant(event, STZ_JFR_THREAD), &thread));
    *id = thread.values[STZ_JFR_ID] ? thread.values[STZ_JFR_ID]
                                    : VIRTUAL_THREAD_BASE + thread.values[STZ_JFR_JAVA_ID];
    STZ_TRY(read_text(converter, &thread, STZ_JFR_JAVA_NAME));
    if (!text->count)
        STZ_TRY(read_text(converter, &thread, STZ_JFR_NAME));
    if (!text->count)
        return NULL;
    struct stz_context context = {converter->process, .thread = *id};
    return stz_thread_names_update_name(&converter->thread_names, &converter->pool,
                                        converter->writer, &context, text->items, time);
}

static struct stz_error *intern_class(struct stz_jfr_context_converter *converter, const char *name,
                                      uint64_t *id)
{
    struct stz_map *names = &converter->class_names;
    size_t previous_count = names->count;
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&converter->pool, names, name, strlen(name), &index));
    *id = index + 1;
    struct stz_name row = {STZ_NAME_CLASS, converter->source, .number = *id, .text = name};
    return index < previous_count ? NULL : stz_writer_add_name(converter->writer, &row);
}

static struct stz_error *fill_class(struct stz_jfr_context_converter *converter,
                                    const struct stz_jfr_record *event, uint64_t *class_id)
{
    if (event->type->kind == STZ_JFR_MALLOC)
        return intern_class(converter, NATIVE_CLASS_NAME, class_id);
    struct stz_jfr_context_value *value;
    STZ_TRY(find_value(converter, event, STZ_JFR_CLASS, &value));
    if (value && !value->number) {
        STZ_TRY(read_text(converter, event, STZ_JFR_CLASS));
        STZ_TRY(intern_class(converter, converter->text_reader->text.items, &value->number));
    }
    *class_id = value ? value->number : 0;
    return NULL;
}

struct stz_error *stz_jfr_context_converter_fill_sample(struct stz_jfr_context_converter *converter,
                                                        const struct stz_jfr_record *event,
                                                        struct stz_sample *sample,
                                                        bool *is_default_state)
{
    struct stz_context *context = &sample->context;
    struct stz_jfr_context_value *value;
    STZ_TRY(find_value(converter, event, STZ_JFR_THREAD, &value));
    if (value && !value->number)
        STZ_TRY(convert_thread(converter, event, sample->time, &value->number));
    context->thread = value ? value->number : 0;
    *is_default_state = false;
    if (context->flags & STZ_SAMPLE_ALLOCATION)
        return fill_class(converter, event, &context->class_id);

    bool has_state = event->type->fields_by_role[STZ_JFR_STATE];
    enum stz_jfr_field_role role = has_state ? STZ_JFR_STATE : STZ_JFR_CLASS;
    STZ_TRY(find_value(converter, event, role, &value));
    if (!value)
        return NULL;
    if (!value->label) {
        STZ_TRY(read_text(converter, event, role));
        struct stz_label label = {has_state ? "state" : "lock_class",
                                  converter->text_reader->text.items};
        value->is_default_state = strcmp(label.text, "STATE_DEFAULT") == 0;
        STZ_TRY(stz_writer_add_label(converter->writer, &label, &value->label));
    }
    context->labels = value->label;
    *is_default_state = value->is_default_state;
    return NULL;
}
