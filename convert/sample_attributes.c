/* The table of exported context fields and their keys. */
#include "convert/sample_attributes.h"

size_t
stz_context_list_attributes(const struct stz_reader *reader, const struct stz_context *context,
                            struct stz_sample_attribute attributes[STZ_MAX_SAMPLE_ATTRIBUTES])
{
    const struct {
        enum stz_name_kind kind;
        struct stz_sample_attribute attribute;
    } fields[STZ_MAX_SAMPLE_ATTRIBUTES] = {
        {STZ_NAME_PROCESS, {"process", "pid", context->pid, true}},
        {STZ_NAME_THREAD, {"thread", "tid", context->thread, true}},
        {STZ_NAME_ISOLATE, {"isolate", "isolate_id", context->isolate}},
        {STZ_NAME_TASK, {"task", "task_id", context->task}},
        {STZ_NAME_VM_TAG, {"vm_tag", "vm_tag_id", context->vm_tag}},
        {STZ_NAME_USER_TAG, {"user_tag", "user_tag_id", context->user_tag}},
        {STZ_NAME_CLASS, {"class", "class_id", context->class_id}},
    };
    size_t count = 0;
    for (size_t i = 0; i < STZ_COUNT_OF(fields); i++) {
        struct stz_sample_attribute attribute = fields[i].attribute;
        const struct stz_name *name = stz_reader_find_name(reader, fields[i].kind, context->process,
                                                           attribute.number, context->named_at);
        /* Only an allocation has a class, even if class 0 has a name. */
        bool is_applicable =
            fields[i].kind != STZ_NAME_CLASS || (context->flags & STZ_SAMPLE_ALLOCATION);
        attribute.name = is_applicable && name && *name->text ? name->text : NULL;
        if (attribute.number || attribute.name)
            attributes[count++] = attribute;
    }
    return count;
}
