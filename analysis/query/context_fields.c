/* The table of context fields, and the accessors that it drives. */
#include "analysis/query/context_fields.h"

#include <assert.h>

/* Initializes the offsets of a row from the member names in stz_query and stz_context. */
#define MEMBERS(query_member, context_member)                                                      \
    .filter_offset = offsetof(struct stz_query, query_member),                                     \
    .number_offset = offsetof(struct stz_context, context_member),                                 \
    .number_size = sizeof((struct stz_context){0}.context_member)

const struct stz_context_field_info stz_context_field_table[STZ_CONTEXT_FIELD_COUNT] = {
    [STZ_CONTEXT_PROCESS] = {"process", STZ_BY_PROCESS, MEMBERS(processes, pid),
                             .name_kind = STZ_NAME_PROCESS, .is_process_scoped = true},
    [STZ_CONTEXT_THREAD] = {"thread", STZ_BY_THREAD, MEMBERS(threads, thread),
                            .name_kind = STZ_NAME_THREAD, .is_process_scoped = true},
    [STZ_CONTEXT_ISOLATE] = {"isolate", STZ_BY_ISOLATE, MEMBERS(isolates, isolate),
                             .name_kind = STZ_NAME_ISOLATE, .is_process_scoped = true},
    [STZ_CONTEXT_TASK] = {"task", STZ_BY_TASK, MEMBERS(tasks, task), .name_kind = STZ_NAME_TASK},
    [STZ_CONTEXT_VM_TAG] = {"vm tag", STZ_BY_VM_TAG, MEMBERS(vm_tags, vm_tag),
                            .name_kind = STZ_NAME_VM_TAG, .is_tag = true},
    [STZ_CONTEXT_USER_TAG] = {"user tag", STZ_BY_USER_TAG, MEMBERS(user_tags, user_tag),
                              .name_kind = STZ_NAME_USER_TAG, .is_tag = true},
    [STZ_CONTEXT_CLASS] = {"class", STZ_BY_CLASS, MEMBERS(classes, class_id),
                           .name_kind = STZ_NAME_CLASS,
                           .required_sample_flags = STZ_SAMPLE_ALLOCATION},
    [STZ_CONTEXT_LABELS] = {"label", STZ_BY_LABEL, MEMBERS(labels, labels), .is_label_set = true},
};

enum stz_context_field_id stz_context_field_find_by_dimension(enum stz_dimension dimension)
{
    enum stz_context_field_id field = 0;
    while (field < STZ_CONTEXT_FIELD_COUNT && stz_context_field_table[field].dimension != dimension)
        field++;
    return field;
}

uint64_t stz_context_get_field_number(const struct stz_context *context,
                                      enum stz_context_field_id field)
{
    const struct stz_context_field_info *info = &stz_context_field_table[field];
    const void *member = (const char *)context + info->number_offset;
    return info->number_size == sizeof(uint32_t) ? *(const uint32_t *)member
                                                 : *(const uint64_t *)member;
}

const struct stz_name *stz_context_find_field_name(const struct stz_reader *reader,
                                                   const struct stz_context *context,
                                                   enum stz_context_field_id field)
{
    assert(!stz_context_field_table[field].is_label_set);
    return stz_reader_find_name(reader, stz_context_field_table[field].name_kind, context->process,
                                stz_context_get_field_number(context, field), context->named_at);
}
