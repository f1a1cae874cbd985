/* The constants are those of runtime/vm/profiler.h in the Dart SDK. */
#include "tools/record/vm_service/ring_buffer.h"

#include "tools/record/vm_service/sample_merger.h"
#include "util/clock.h"

enum { DEFAULT_CAPACITY = 60000, DEFAULT_PERIOD_US = 1000, DEFAULT_MAX_DEPTH = 128 };
enum { US_PER_SECOND = 1000000 };
/* More isolates than this rarely run at once. If they do, the measured rate shows it. */
enum { MAX_RUNNING_ISOLATES = 16 };
/* Poll this many times per revolution of the ring, at the worst-case and at the measured rate. */
enum { WORST_CASE_POLL_COUNT = 2, MEASURED_POLL_COUNT = 4 };

#define MIN_INTERVAL_NS (10 * STZ_NS_PER_MS)
#define MAX_INTERVAL_NS (10 * STZ_NS_PER_SECOND)

/* Returns the slots per second of one isolate that is always running, with the deepest stacks. */
static double get_worst_case_rate(const struct stz_vm_flags *flags)
{
    int64_t depth = flags->max_depth ? flags->max_depth : DEFAULT_MAX_DEPTH;
    int64_t slots_per_sample = (depth + STZ_VM_FRAMES_PER_SLOT - 1) / STZ_VM_FRAMES_PER_SLOT;
    int64_t period_us = flags->period_us ? flags->period_us : DEFAULT_PERIOD_US;
    return (double)(slots_per_sample * US_PER_SECOND) / (double)period_us;
}

double stz_vm_ring_get_capacity(const struct stz_vm_flags *flags)
{
    return flags->buffer_seconds ? (double)flags->buffer_seconds * get_worst_case_rate(flags)
                                 : DEFAULT_CAPACITY;
}

int64_t stz_vm_ring_compute_max_interval(const struct stz_vm_flags *flags, double capacity,
                                         size_t isolate_count, double slots_per_second)
{
    size_t running_count = STZ_MAX(1, STZ_MIN(isolate_count, MAX_RUNNING_ISOLATES));
    double worst_case_rate = (double)running_count * get_worst_case_rate(flags);
    double rate =
        STZ_MAX(WORST_CASE_POLL_COUNT * worst_case_rate, MEASURED_POLL_COUNT * slots_per_second);
    double interval_ns = capacity / rate * STZ_NS_PER_SECOND;
    return (int64_t)STZ_MAX(MIN_INTERVAL_NS, STZ_MIN(interval_ns, MAX_INTERVAL_NS));
}
