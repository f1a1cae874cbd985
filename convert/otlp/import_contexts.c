/* Interprets attributes by OpenTelemetry's semantic conventions. */
#include "convert/otlp/import_contexts.h"

#include <stdio.h>

/* These can hold secrets, and are not stored. */
static const char *const omitted_key_prefixes[] = {"process.command_line", "process.command_args",
                                                   "process.environment_variable."};

void stz_otlp_context_importer_deinit(struct stz_otlp_context_importer *importer)
{
    stz_pool_deinit(&importer->pool);
}

static struct stz_error *add_label(struct stz_otlp_context_importer *importer,
                                   struct stz_label label, struct stz_otlp_context *context)
{
    label.next = context->context.labels;
    return stz_writer_add_label(importer->writer, &label, &context->context.labels);
}

struct stz_error *
stz_otlp_context_importer_add_attribute(struct stz_otlp_context_importer *importer,
                                        struct stz_label attribute,
                                        struct stz_otlp_context *context)
{
    const char *key = attribute.key;
    for (size_t i = 0; i < STZ_COUNT_OF(omitted_key_prefixes); i++)
        if (strncmp(key, omitted_key_prefixes[i], strlen(omitted_key_prefixes[i])) == 0)
            return NULL;
    bool is_text = *attribute.text;
    bool is_u32 = !is_text && (uint64_t)attribute.number <= UINT32_MAX;
    if (is_text && strcmp(key, STZ_OTLP_KEY_PROCESS_NAME) == 0) {
        context->process_name = attribute.text;
    } else if (is_text && strcmp(key, STZ_OTLP_KEY_THREAD_NAME) == 0) {
        context->thread_name = attribute.text;
    } else if (!is_text && strcmp(key, STZ_OTLP_KEY_THREAD_ID) == 0) {
        context->context.thread = (uint64_t)attribute.number;
    } else if (is_u32 && strcmp(key, STZ_OTLP_KEY_PID) == 0) {
        context->context.pid = (uint32_t)attribute.number;
    } else if (is_u32 && strcmp(key, STZ_OTLP_KEY_CPU) == 0) {
        context->cpu = (uint32_t)attribute.number;
        context->context.flags |= STZ_SAMPLE_HAS_CPU;
    } else if (*key) {
        attribute.unit = is_text ? NULL : attribute.unit;
        return add_label(importer, attribute, context);
    }
    return NULL;
}

/* Adds `id` as a hexadecimal label, unless it is zero. */
static struct stz_error *add_link_label(struct stz_otlp_context_importer *importer, const char *key,
                                        struct stz_cursor id, struct stz_otlp_context *context)
{
    char text[2 * STZ_OTLP_MAX_LINK_ID_SIZE + 1] = "";
    for (size_t i = 0; i < STZ_OTLP_MAX_LINK_ID_SIZE && stz_cursor_get_remaining(&id); i++)
        snprintf(text + 2 * i, 3, "%02x", (uint8_t)stz_cursor_read_unsigned(&id, 1));
    return text[strspn(text, "0")] ? add_label(importer, (struct stz_label){key, text}, context)
                                   : NULL;
}

struct stz_error *stz_otlp_context_importer_add_link(struct stz_otlp_context_importer *importer,
                                                     const struct stz_otlp_dictionary *dictionary,
                                                     uint64_t index,
                                                     struct stz_otlp_context *context)
{
    struct stz_otlp_fields link;
    STZ_TRY(stz_otlp_dictionary_read_entry(dictionary, STZ_OTLP_LINKS, index, &link));
    STZ_TRY(add_link_label(importer, "span_id", link.contents[STZ_OTLP_LINK_SPAN], context));
    return add_link_label(importer, "trace_id", link.contents[STZ_OTLP_LINK_TRACE], context);
}

static struct stz_error *intern_process(struct stz_otlp_context_importer *importer, uint32_t pid,
                                        const char *name, stz_id *id)
{
    struct {
        uint32_t pid, name;
    } key = {pid};
    uint32_t index;
    STZ_TRY(stz_map_intern_bytes(&importer->pool, &importer->names, name, strlen(name), &key.name));
    STZ_TRY(STZ_INTERN(&importer->pool, &importer->process_keys, &key, &index));
    if (index < importer->process_ids.count) {
        *id = importer->process_ids.items[index];
        return NULL;
    }
    struct stz_process process = {importer->source, pid, .flags = STZ_PROCESS_MADE_UP_ADDRESSES};
    STZ_TRY(stz_writer_add_process(importer->writer, &process, id));
    STZ_TRY(STZ_PUSH(&importer->pool, &importer->process_ids, *id));
    struct stz_name row = {STZ_NAME_PROCESS, .process = *id, .text = name};
    return *name ? stz_writer_add_name(importer->writer, &row) : NULL;
}

struct stz_error *
stz_otlp_context_importer_finish_context(struct stz_otlp_context_importer *importer, int64_t time,
                                         struct stz_otlp_context *context)
{
    STZ_TRY(intern_process(importer, context->context.pid,
                           context->process_name ? context->process_name : "",
                           &context->context.process));
    if (!context->thread_name)
        return NULL;
    if (!context->context.thread)
        return add_label(
            importer, (struct stz_label){STZ_OTLP_KEY_THREAD_NAME, context->thread_name}, context);
    return stz_thread_names_update_name(&importer->thread_names, &importer->pool, importer->writer,
                                        &context->context, context->thread_name, time);
}
