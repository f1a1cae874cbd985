/* Parses and classifies perf's event names. See perf_events.h. */
#include "convert/perf_events.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

/* A clock counts as constant if periods above the minimum add at most this much to its total. */
enum { MAX_EXCESS_PERCENT = 1 };

static bool is_core_type_pmu(const char *pmu)
{
    static const char *const patterns[] = {"cpu_*", "armv[0-9]_*", "apple_*_pmu"};
    for (size_t i = 0; i < STZ_COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], pmu, 0) == 0)
            return true;
    return false;
}

struct stz_error *stz_perf_event_parse_name(struct stz_pool *pool, const char *name,
                                            struct stz_perf_event_name *parsed)
{
    *parsed = (struct stz_perf_event_name){name, ""};
    const char *first_slash = strchr(name, '/'), *last_slash = strrchr(name, '/');
    if (!first_slash || last_slash - first_slash < 2)
        return NULL;
    const char *pmu = stz_pool_copy_string(pool, name, (size_t)(first_slash - name));
    STZ_TRY(stz_check_allocation(pmu));
    /* Terms can also follow an event that has no PMU prefix: "cpu_cycles/period=1000/". */
    if (!is_core_type_pmu(pmu) || stz_perf_event_get_priority(pmu) != STZ_PERF_PRIORITY_OTHER)
        return NULL;

    /* Depending on its version, perf writes "PMU/cycles/P", "PMU/cycles/:P" or "PMU/cycles:P/". */
    const char *event =
        stz_pool_copy_string(pool, first_slash + 1, (size_t)(last_slash - first_slash - 1));
    STZ_TRY(stz_check_allocation(event));
    const char *modifiers = last_slash + 1 + (last_slash[1] == ':');
    const char *separator = *modifiers && !strchr(event, ':') ? ":" : "";
    parsed->pmu = pmu;
    parsed->value_name = stz_pool_format_string(pool, "%s%s%s", event, separator, modifiers);
    return stz_check_allocation(parsed->value_name);
}

/* Returns whether `value_name` is `event`, with any terms, modifiers or unit mask. */
static bool is_event(const char *value_name, const char *event)
{
    if (strncmp(value_name, "cpu/", strlen("cpu/")) == 0)
        value_name += strlen("cpu/");
    size_t length = strcspn(value_name, ":/,.");
    return length == strlen(event) && strncasecmp(value_name, event, length) == 0;
}

bool stz_perf_event_is_clock(const char *value_name)
{
    return is_event(value_name, "cpu-clock") || is_event(value_name, "task-clock");
}

enum stz_perf_event_priority stz_perf_event_get_priority(const char *value_name)
{
    if (stz_perf_event_is_clock(value_name) || is_event(value_name, "cycles") ||
        is_event(value_name, "cpu-cycles") || is_event(value_name, "cpu_cycles"))
        return STZ_PERF_PRIORITY_CPU_TIME;
    if (is_event(value_name, "ref-cycles") || is_event(value_name, "cpu_clk_unhalted") ||
        is_event(value_name, "ls_not_halted_cyc"))
        return STZ_PERF_PRIORITY_CYCLES_VARIANT;
    return STZ_PERF_PRIORITY_OTHER;
}

const char *stz_perf_event_get_unit(const char *value_name)
{
    return stz_perf_event_is_clock(value_name) || is_event(value_name, STZ_PERF_OFF_CPU_EVENT)
               ? "nanoseconds"
               : "count";
}

/*
 * Returns whether counting samples gives the same percentages as summing periods. A clock may
 * deviate slightly: its period is a multiple of the nominal one when the kernel misses a tick.
 */
static bool has_constant_period(const struct stz_perf_period_statistics *statistics)
{
    double excess =
        statistics->period_sum - (double)statistics->min_period * (double)statistics->sample_count;
    return !statistics->periods_vary ||
           (statistics->is_clock && excess * 100 <= statistics->period_sum * MAX_EXCESS_PERCENT);
}

const char *stz_perf_event_select_default(const char *preferred_name, size_t value_count,
                                          const struct stz_perf_period_statistics *statistics)
{
    bool prefers_samples = preferred_name && value_count <= 1 && has_constant_period(statistics) &&
                           strcmp(preferred_name, STZ_PERF_OFF_CPU_EVENT) != 0;
    return prefers_samples ? NULL : preferred_name;
}
