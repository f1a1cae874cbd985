/*
 * The fields of a sample's context that reports can filter and group by: thread, class, label and
 * so on. The filter options, the values of --by, the sections of `info` and the viewer's filter
 * menus are all derived from the one list in this file.
 */
#ifndef STZ_TOOLS_REPORT_CONTEXT_FIELDS_H
#define STZ_TOOLS_REPORT_CONTEXT_FIELDS_H

#include "tools/report/option_values.h"

#include <sampletrie/table.h>

/*
 * Calls X(dimension, option name, member of stz_query, argument name, help text, initializers of
 * the other members of stz_report_context_field...) for each field, in display order. It is a macro
 * so that static option arrays can be generated from it.
 */
/* clang-format off */
#define STZ_REPORT_CONTEXT_FIELDS(X) \
    X(STZ_BY_PROCESS, "process", processes, "NAME|ID", "keep this process", \
      .title = "Process", .plural_title = "Processes", \
      .name_kind = STZ_NAME_PROCESS, .min_menu_name_count = 2, .is_capture_specific = true) \
    X(STZ_BY_THREAD, "thread", threads, "NAME|ID", "keep this thread", \
      .title = "Thread", .plural_title = "Threads", \
      .name_kind = STZ_NAME_THREAD, .min_menu_name_count = 0, .is_capture_specific = true) \
    X(STZ_BY_ISOLATE, "isolate", isolates, "NAME|ID", "keep this isolate", \
      .title = "Isolate", .plural_title = "Isolates", \
      .name_kind = STZ_NAME_ISOLATE, .min_menu_name_count = 2, .is_capture_specific = true) \
    X(STZ_BY_TASK, "task", tasks, "NAME|ID", "keep threads while they run this task", \
      .title = "Task", .plural_title = "Tasks", \
      .name_kind = STZ_NAME_TASK, .min_menu_name_count = 1) \
    X(STZ_BY_VM_TAG, "vm-tag", vm_tags, "NAME|ID", "keep samples with this VM tag", \
      .title = "VM tag", .plural_title = "VM tags", \
      .name_kind = STZ_NAME_VM_TAG, .min_menu_name_count = 1) \
    X(STZ_BY_USER_TAG, "user-tag", user_tags, "NAME|ID", "keep samples with this user tag", \
      .title = "User tag", .plural_title = "User tags", \
      .name_kind = STZ_NAME_USER_TAG, .min_menu_name_count = 1) \
    X(STZ_BY_CLASS, "class", classes, "NAME|ID", "keep allocations of this class", \
      .title = "Class", .plural_title = "Classes", \
      .name_kind = STZ_NAME_CLASS, .min_menu_name_count = 1) \
    X(STZ_BY_LABEL, "label", labels, "KEY=VALUE", "keep samples with this label", \
      .title = "Label", .plural_title = "Labels", .min_menu_name_count = 1)
/* clang-format on */

/* Indices into stz_report_context_fields, such as STZ_BY_THREAD_FIELD_INDEX. */
enum {
#define STZ_DECLARE_FIELD_INDEX(dimension, ...) dimension##_FIELD_INDEX,
    STZ_REPORT_CONTEXT_FIELDS(STZ_DECLARE_FIELD_INDEX)
#undef STZ_DECLARE_FIELD_INDEX
        STZ_REPORT_CONTEXT_FIELD_COUNT
};

/* The description of one context field. */
struct stz_report_context_field {
    enum stz_dimension by;    /* the dimension that groups samples by the field */
    struct stz_option option; /* the filter option; its name is also the argument of --by */
    size_t query_offset;      /* offset in stz_query of the stz_choice that filters by the field */
    const char *json_key;     /* key of the field's array in `info --json`: that member's name */
    const char *title, *plural_title;
    enum stz_name_kind name_kind; /* kind of its rows in the catalog's names; unused for labels */
    /* The viewer shows a filter menu if the catalog has at least this many names of the field. */
    size_t min_menu_name_count;
    bool is_capture_specific; /* its IDs have no meaning in another capture */
};

extern const struct stz_report_context_field
    stz_report_context_fields[STZ_REPORT_CONTEXT_FIELD_COUNT];

/* Returns the field that the stz_dimension `by` groups by, or NULL if `by` groups stack frames. */
const struct stz_report_context_field *stz_report_context_field_find(uint32_t by);

/* Returns the number of names (for the label field, of labels) that `field` has in `catalog`. */
size_t stz_report_context_field_count_names(const struct stz_report_context_field *field,
                                            const struct stz_catalog *catalog);

#endif
