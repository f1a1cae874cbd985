/* The source, value types and sample values of a recording. See values.h. */
#include "convert/perf_records/values.h"

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

void stz_perf_values_init(struct stz_perf_values *values, struct stz_perf_session *session)
{
    *values = (struct stz_perf_values){.session = session};
}

/* ---- Events ---- */

static bool is_software_event(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool is_clock_event(const struct perf_event_attr *attr)
{
    return is_software_event(attr, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software_event(attr, PERF_COUNT_SW_TASK_CLOCK);
}

/* perf adds a dummy event to receive MMAP and FORK records. It has no samples. */
static bool is_dummy_event(const struct perf_event_attr *attr)
{
    return is_software_event(attr, PERF_COUNT_SW_DUMMY);
}

/* The attributes identify a clock even if the `name` term has renamed it. */
static const char *get_event_unit(const struct perf_event_attr *attr, const char *value_name)
{
    return is_clock_event(attr) ? "nanoseconds" : stz_perf_event_get_unit(value_name);
}

static enum stz_perf_event_priority get_event_priority(const struct perf_event_attr *attr,
                                                       const char *value_name)
{
    bool is_cycles =
        attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
    return is_cycles || is_clock_event(attr) ? STZ_PERF_PRIORITY_CPU_TIME
                                             : stz_perf_event_get_priority(value_name);
}

/* Returns the PMU type in the upper half of a generic hardware event's config, or 0. */
static uint32_t get_extended_type(const struct perf_event_attr *attr)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    return is_generic ? (uint32_t)(attr->config >> 32) : 0;
}

/* Derives a name from the attributes if the file has none. Returns NULL when out of memory. */
static const char *get_event_name(struct stz_perf_session *session, uint32_t event_index)
{
    /* Both are indexed by perf_event_attr.config. */
    static const char *const hardware_names[] = {"cycles",
                                                 "instructions",
                                                 "cache-references",
                                                 "cache-misses",
                                                 "branches",
                                                 "branch-misses",
                                                 "bus-cycles",
                                                 "stalled-cycles-frontend",
                                                 "stalled-cycles-backend",
                                                 "ref-cycles"};
    static const char *const software_names[] = {
        "cpu-clock",      "task-clock",   "page-faults", "context-switches",
        "cpu-migrations", "minor-faults", "major-faults"};
    const struct stz_perf_header *header = &session->header;
    if (event_index < header->event_names.count && header->event_names.items[event_index])
        return header->event_names.items[event_index];

    struct stz_pool *pool = &session->pool;
    const struct perf_event_attr *attr = &header->events.items[event_index];
    const char *modifier = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";
    uint64_t config = get_extended_type(attr) ? (uint32_t)attr->config : attr->config;
    if (attr->type == PERF_TYPE_HARDWARE && config < STZ_COUNT_OF(hardware_names))
        return stz_pool_format_string(pool, "%s%s", hardware_names[config], modifier);
    if (attr->type == PERF_TYPE_SOFTWARE && config < STZ_COUNT_OF(software_names))
        return stz_pool_format_string(pool, "%s%s", software_names[config], modifier);
    return stz_pool_format_string(pool, "event-%" PRIu32 "-%#" PRIx64 "%s", attr->type, config,
                                  modifier);
}

/* A PMU that only the attributes identify is named after its type number. */
static struct stz_error *parse_event_name(struct stz_perf_session *session, uint32_t event_index,
                                          struct stz_perf_event_name *parsed)
{
    const char *name = get_event_name(session, event_index);
    STZ_TRY(stz_check_allocation(name));
    STZ_TRY(stz_perf_event_parse_name(&session->pool, name, parsed));
    uint32_t pmu_type = get_extended_type(&session->header.events.items[event_index]);
    if (pmu_type && !*parsed->pmu)
        parsed->pmu = stz_pool_format_string(&session->pool, "type-%" PRIu32, pmu_type);
    return stz_check_allocation(parsed->pmu);
}

struct stz_error *stz_perf_session_add_source(struct stz_perf_session *session)
{
    const struct stz_perf_header *header = &session->header;
    struct stz_source source = {.name = "perf", .wall_origin = header->wall_origin};
    /* The files of one `perf record --switch-output` have equal origins, so they share a clock. */
    if (header->wall_origin) {
        source.clock = stz_pool_format_string(&session->pool, "perf@%" PRId64, header->wall_origin);
        STZ_TRY(stz_check_allocation(source.clock));
    }
    int max_priority = -1;
    for (uint32_t i = 0; i < header->events.count; i++) {
        const struct perf_event_attr *attr = &header->events.items[i];
        struct stz_perf_event_name name;
        STZ_TRY(parse_event_name(session, i, &name));
        int priority = (int)get_event_priority(attr, name.value_name);
        if (is_dummy_event(attr) || priority <= max_priority)
            continue;
        max_priority = priority;
        source.period = attr->freq ? 0 : (int64_t)STZ_MIN(attr->sample_period, INT64_MAX);
        if (attr->freq && is_clock_event(attr) && attr->sample_freq)
            source.period = (int64_t)(NANOSECONDS_PER_SECOND / attr->sample_freq);
        source.period_type = name.value_name;
        source.period_unit = get_event_unit(attr, name.value_name);
    }
    return stz_writer_add_source(session->writer, &source, &session->source_id);
}

/* ---- Values ---- */

/* Value types with equal names would be summed, so a duplicate gets its position: "cycles#2". */
static struct stz_error *create_unique_name(struct stz_perf_values *values, uint32_t event_index,
                                            const char **name)
{
    struct stz_pool *pool = &values->session->pool;
    for (;;) {
        size_t previous_count = values->used_names.count;
        uint32_t name_index;
        STZ_TRY(stz_map_intern_bytes(pool, &values->used_names, *name, strlen(*name), &name_index));
        if (name_index == previous_count && strcmp(*name, "samples") != 0 &&
            strcmp(*name, STZ_PERF_WALL_VALUE) != 0 && strcmp(*name, STZ_PERF_OFF_CPU_VALUE) != 0)
            return NULL;
        *name = stz_pool_format_string(pool, "%s#%" PRIu32, *name, event_index + 1);
        STZ_TRY(stz_check_allocation(*name));
    }
}

/* Interns `key`, which is NULL if formatting it ran out of memory. */
static struct stz_error *intern_key(struct stz_pool *pool, struct stz_map *map, const char *key,
                                    uint32_t *index)
{
    STZ_TRY(stz_check_allocation(key));
    return stz_map_intern_bytes(pool, map, key, strlen(key), index);
}

/* Assigns a value to the next event. The Nth occurrences of a name on all PMUs share one. */
static struct stz_error *assign_next_event(struct stz_perf_values *values)
{
    struct stz_pool *pool = &values->session->pool;
    uint32_t event_index = (uint32_t)values->event_values.count, key_index, value_index;
    struct stz_perf_event_name name;
    STZ_TRY(parse_event_name(values->session, event_index, &name));
    const char *key = stz_pool_format_string(pool, "%s/%s", name.pmu, name.value_name);
    STZ_TRY(intern_key(pool, &values->event_keys, key, &key_index));
    STZ_TRY(STZ_EXTEND(pool, &values->occurrence_counts, values->event_keys.count));
    /* An event without a PMU counts on every core, so it is never summed with one that has one. */
    key = stz_pool_format_string(pool, "%d/%" PRIu32 "/%s", *name.pmu != 0,
                                 values->occurrence_counts.items[key_index]++, name.value_name);
    STZ_TRY(intern_key(pool, &values->value_keys, key, &value_index));
    STZ_TRY(STZ_PUSH(pool, &values->event_values, {value_index, name.pmu}));
    if (value_index < values->value_list.count)
        return NULL;

    const struct perf_event_attr *attr = &values->session->header.events.items[event_index];
    struct stz_perf_value value = {name.value_name, get_event_unit(attr, name.value_name),
                                   get_event_priority(attr, name.value_name)};
    STZ_TRY(create_unique_name(values, event_index, &value.name));
    STZ_TRY(STZ_PUSH(pool, &values->value_list, value));
    values->non_dummy_value_count += !is_dummy_event(attr);
    if (value.priority > values->value_list.items[values->preferred_index].priority)
        values->preferred_index = value_index;
    return NULL;
}

/* One value type is reserved for "samples", and one for the clock or cycles event. */
static bool has_free_value_type(const struct stz_perf_values *values,
                                const struct stz_perf_value *value)
{
    const struct stz_perf_value *preferred = &values->value_list.items[values->preferred_index];
    size_t reserved_count =
        value != preferred && preferred->priority && !preferred->type_id ? 2 : 1;
    return values->value_type_count + reserved_count < STZ_MAX_VALUE_TYPES;
}

/* Only the preferred clock or cycles event represents running time, so that it counts once. */
static enum stz_perf_sample_role get_event_role(const struct stz_perf_values *values,
                                                uint32_t event_index)
{
    const struct perf_event_attr *attr = &values->session->header.events.items[event_index];
    uint32_t value_index = values->event_values.items[event_index].value_index;
    const struct stz_perf_value *value = &values->value_list.items[value_index];
    if (value_index == values->preferred_index && value->priority)
        return is_clock_event(attr) ? STZ_PERF_ROLE_CLOCK : STZ_PERF_ROLE_CYCLES;
    static const char tracepoint_name[] = "sched:sched_switch";
    bool is_switch = is_software_event(attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
                     strncmp(value->name, tracepoint_name, strlen(tracepoint_name)) == 0;
    return is_switch ? STZ_PERF_ROLE_SWITCH : STZ_PERF_ROLE_OTHER;
}

/* Adds the event's labels and value type to the writer. */
static struct stz_error *register_event(struct stz_perf_values *values, uint32_t event_index)
{
    struct stz_perf_session *session = values->session;
    while (values->event_values.count < session->header.events.count)
        STZ_TRY(assign_next_event(values));
    struct stz_perf_event_value *event = &values->event_values.items[event_index];
    struct stz_perf_value *value = &values->value_list.items[event->value_index];
    event->is_registered = true;
    event->role = get_event_role(values, event_index);
    if (*event->pmu)
        STZ_TRY(stz_writer_add_label(session->writer,
                                     &(struct stz_label){STZ_PERF_PMU_LABEL, event->pmu},
                                     &event->label_id));
    struct stz_label label = {STZ_PERF_EVENT_LABEL, value->name, .next = event->label_id};
    if (values->non_dummy_value_count > 1)
        STZ_TRY(stz_writer_add_label(session->writer, &label, &event->label_id));
    if (value->type_id)
        return NULL;
    if (!has_free_value_type(values, value)) {
        session->warnings[STZ_PERF_WARNING_TOO_MANY_EVENTS] = true;
        return NULL;
    }
    values->value_type_count++;
    struct stz_value_type type = {value->name, value->unit};
    return stz_writer_add_value_type(session->writer, &type, &value->type_id);
}

struct stz_error *
stz_perf_values_prepare_thread_times(struct stz_perf_values *values,
                                     struct stz_perf_thread_times_options *options)
{
    const struct stz_perf_header *header = &values->session->header;
    values->value_type_count += 2; /* "wall" and "off_cpu" */
    while (values->event_values.count < header->events.count)
        STZ_TRY(assign_next_event(values));
    for (uint32_t i = 0; i < header->events.count; i++) {
        enum stz_perf_sample_role role = get_event_role(values, i);
        if (role != STZ_PERF_ROLE_CLOCK && role != STZ_PERF_ROLE_CYCLES)
            continue;
        STZ_TRY(register_event(values, i));
        options->cpu_type = values->value_list.items[values->preferred_index].type_id;
        const struct perf_event_attr *attr = &header->events.items[i];
        options->excludes_kernel = attr->exclude_kernel;
        if (attr->freq && attr->sample_freq)
            options->cpu_period = (int64_t)(NANOSECONDS_PER_SECOND / attr->sample_freq);
        else if (role == STZ_PERF_ROLE_CLOCK)
            options->cpu_period = (int64_t)STZ_MIN(attr->sample_period, STZ_MAX_TIME);
    }
    return NULL;
}

struct stz_error *stz_perf_values_define_event(struct stz_perf_values *values,
                                               enum stz_perf_sample_role role, stz_id type_id)
{
    struct stz_pool *pool = &values->session->pool;
    struct stz_perf_event_value event = {(uint32_t)values->value_list.count, "",
                                         .is_registered = true, .role = role};
    STZ_TRY(STZ_PUSH(pool, &values->value_list, {.type_id = type_id}));
    return STZ_PUSH(pool, &values->event_values, event);
}

/* Adds `amount` to the values of `sample`, unless that already has one for the event. */
static struct stz_error *add_amount(struct stz_perf_values *values, uint32_t event_index,
                                    uint64_t amount, struct stz_sample *sample)
{
    if (event_index >= values->event_values.count ||
        !values->event_values.items[event_index].is_registered)
        STZ_TRY(register_event(values, event_index));
    struct stz_perf_value *value =
        &values->value_list.items[values->event_values.items[event_index].value_index];
    if (value->type_id && value->last_sample_number != values->periods.sample_count)
        values->sample_values[sample->value_count++] =
            (struct stz_value){value->type_id, (int64_t)amount};
    value->last_sample_number = values->periods.sample_count;
    return NULL;
}

/* With `-e '{a,b}:S'` only a is sampled. Each member's amount is the increase of its counter. */
static struct stz_error *add_group_amounts(struct stz_perf_values *values,
                                           const struct stz_perf_sample *perf_sample,
                                           struct stz_sample *sample)
{
    struct stz_pool *pool = &values->session->pool;
    struct stz_cursor counters = perf_sample->counters;
    while (stz_cursor_get_remaining(&counters)) {
        struct stz_cursor counter = stz_cursor_read_slice(&counters, perf_sample->counter_size);
        uint64_t value = stz_cursor_read_u64(&counter), id = stz_cursor_read_u64(&counter);
        uint32_t event_index = stz_perf_header_find_event(&values->session->header, id), key_index;
        if (event_index == STZ_NO_INDEX || value > INT64_MAX)
            continue;
        /* Threads that inherit a counter share its id, but each has a separate value. */
        uint64_t key[] = {id, perf_sample->attr->inherit ? perf_sample->tid : 0};
        STZ_TRY(STZ_INTERN(pool, &values->counter_keys, &key, &key_index));
        STZ_TRY(STZ_EXTEND(pool, &values->last_counter_values, values->counter_keys.count));
        uint64_t last_value = values->last_counter_values.items[key_index];
        values->last_counter_values.items[key_index] = value;
        uint64_t increase = value >= last_value ? value - last_value : value;
        STZ_TRY(add_amount(values, event_index, increase, sample));
    }
    return NULL;
}

struct stz_error *stz_perf_values_fill_sample(struct stz_perf_values *values, uint32_t event_index,
                                              const struct stz_perf_sample *perf_sample,
                                              struct stz_sample *sample)
{
    stz_perf_period_statistics_add_sample(&values->periods, perf_sample->period,
                                          is_clock_event(perf_sample->attr));
    sample->values = values->sample_values;
    if (perf_sample->counter_size)
        STZ_TRY(add_group_amounts(values, perf_sample, sample));
    STZ_TRY(add_amount(values, event_index, perf_sample->period, sample));
    sample->context.labels = values->event_values.items[event_index].label_id;
    return NULL;
}

const char *stz_perf_values_get_default_name(const struct stz_perf_values *values)
{
    const struct stz_perf_value *best = NULL;
    STZ_EACH (value, &values->value_list)
        if (value->type_id && (!best || value->priority > best->priority))
            best = value;
    return stz_perf_event_select_default(best ? best->name : NULL, values->non_dummy_value_count,
                                         &values->periods);
}
