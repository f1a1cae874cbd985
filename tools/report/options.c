/* Defines the options that control the layout of tables and trees. */
#include "tools/report/options.h"

#include "tools/report/context_fields.h"

#define CONTEXT_FIELD_CHOICE(dimension, name, ...) {name, dimension},

static const struct stz_option_choice dimensions[] = {
    {"function", STZ_BY_FUNCTION},
    {"code", STZ_BY_CODE},
    {"line", STZ_BY_LINE},
    {"position", STZ_BY_POSITION},
    {"address", STZ_BY_ADDRESS},
    {"file", STZ_BY_FILE},
    {"module", STZ_BY_MODULE},
    {"tag", STZ_BY_VM_TAG}, /* short for vm-tag */
    STZ_REPORT_CONTEXT_FIELDS(CONTEXT_FIELD_CHOICE){0},
};

static const struct stz_option_choice tag_orders[] = {
    {"none", STZ_TAGS_NONE}, {"user", STZ_TAGS_USER},       {"user-vm", STZ_TAGS_USER_VM},
    {"vm", STZ_TAGS_VM},     {"vm-user", STZ_TAGS_VM_USER}, {0},
};

enum sort_column { SORT_BY_SELF, SORT_BY_TOTAL };
static const struct stz_option_choice sort_columns[] = {
    {"self", SORT_BY_SELF}, {"total", SORT_BY_TOTAL}, {0}};

const struct stz_option stz_option_limit = {
    "limit", STZ_OPTION_COUNT, "N",
    "show the N heaviest entries, or all with 0; JSON has all by default", .short_name = 'n'};

const struct stz_option stz_option_by = {"by", STZ_OPTION_CHOICE, "WHAT", "what to group rows by",
                                         dimensions};
static const struct stz_option sort_option = {"sort", STZ_OPTION_CHOICE, "COLUMN",
                                              "the column to sort by", sort_columns};
static const struct stz_option vm_ticks_option = {
    "vm-ticks", STZ_OPTION_FLAG, NULL, "count exclusive and inclusive ticks as the Dart VM does"};

const struct stz_option stz_option_bottom_up = {
    "bottom-up", STZ_OPTION_FLAG, NULL, "start at the leaves and branch into their callers"};
const struct stz_option stz_option_min_percent = {
    "min-percent", STZ_OPTION_PERCENT, "P",
    "prune branches under P percent; in text, 1 unless --limit is given"};
const struct stz_option stz_option_code = {"code", STZ_OPTION_FLAG, NULL,
                                           "show compiled code, not the functions in it"};
static const struct stz_option tags_option = {
    "tags", STZ_OPTION_CHOICE, "ORDER", "insert tags between the root and the stacks", tag_orders};
static const struct stz_option transitions_option = {
    "transitions", STZ_OPTION_FLAG, NULL,
    "mark where the kind of code changes, and where inlining starts and ends"};
static const struct stz_option depth_option = {"depth", STZ_OPTION_COUNT, "N",
                                               "show at most N levels"};

const struct stz_option *const stz_top_options[] = {&stz_option_by, &sort_option, &vm_ticks_option,
                                                    NULL};
const struct stz_option *const stz_tree_options[] = {
    &stz_option_bottom_up, &stz_option_code,        &tags_option, &transitions_option,
    &depth_option,         &stz_option_min_percent, NULL,
};

struct stz_table_options stz_option_values_get_table_options(const struct stz_option_values *values)
{
    return (struct stz_table_options){
        .size = sizeof(struct stz_table_options),
        .by = (uint32_t)stz_option_values_get_integer(values, &stz_option_by, STZ_BY_FUNCTION),
        .vm_ticks = stz_option_values_contains(values, &vm_ticks_option),
    };
}

bool stz_option_values_is_sorted_by_total(const struct stz_option_values *values)
{
    return stz_option_values_get_integer(values, &sort_option, SORT_BY_SELF) == SORT_BY_TOTAL;
}

struct stz_trie_options stz_option_values_get_trie_options(const struct stz_option_values *values)
{
    return (struct stz_trie_options){
        .size = sizeof(struct stz_trie_options),
        .by_code = stz_option_values_contains(values, &stz_option_code),
        .bottom_up = stz_option_values_contains(values, &stz_option_bottom_up),
        .tags = (uint32_t)stz_option_values_get_integer(values, &tags_option, STZ_TAGS_NONE),
        .transitions = stz_option_values_contains(values, &transitions_option),
    };
}

struct stz_pruning_options stz_option_values_get_pruning(const struct stz_option_values *values)
{
    const struct stz_option_value *min_percent =
        stz_option_values_find_last(values, &stz_option_min_percent);
    int64_t max_depth = stz_option_values_get_integer(values, &depth_option, 0);
    return (struct stz_pruning_options){
        .limit = (size_t)stz_option_values_get_integer(values, &stz_option_limit, 0),
        .max_depth = (uint32_t)STZ_MIN(max_depth, UINT32_MAX),
        .min_percent = min_percent ? min_percent->percent : 0,
    };
}

size_t stz_count_apply_limit(size_t count, size_t limit)
{
    return limit ? STZ_MIN(count, limit) : count;
}
