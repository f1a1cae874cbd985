/* Expands STZ_REPORT_CONTEXT_FIELDS into the table of context fields. */
#include "tools/report/context_fields.h"

#define DEFINE_FIELD(dimension, name, query_member, argument_name, help, ...)                      \
    {.by = (dimension),                                                                            \
     .option = {name, STZ_OPTION_TEXT, argument_name, help},                                       \
     .query_offset = offsetof(struct stz_query, query_member),                                     \
     .json_key = #query_member,                                                                    \
     __VA_ARGS__},

const struct stz_report_context_field stz_report_context_fields[STZ_REPORT_CONTEXT_FIELD_COUNT] = {
    STZ_REPORT_CONTEXT_FIELDS(DEFINE_FIELD)};

const struct stz_report_context_field *stz_report_context_field_find(uint32_t by)
{
    for (size_t i = 0; i < STZ_REPORT_CONTEXT_FIELD_COUNT; i++)
        if (stz_report_context_fields[i].by == by)
            return &stz_report_context_fields[i];
    return NULL;
}

size_t stz_report_context_field_count_names(const struct stz_report_context_field *field,
                                            const struct stz_catalog *catalog)
{
    if (field->by == STZ_BY_LABEL)
        return catalog->labels.count;
    size_t name_count = 0;
    for (size_t id = 1; id <= catalog->names.count; id++)
        name_count += catalog->names.rows[id].kind == field->name_kind;
    return name_count;
}
