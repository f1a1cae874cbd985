/*
 * The runtime's profiler. The SIGPROF handler and the allocator add samples to a ring buffer, which
 * a drain writes to a file. Every function exits the process on error.
 */
#ifndef EXAMPLE_PROFILER_H
#define EXAMPLE_PROFILER_H

#include <sampletrie/buffer.h>

enum class_id { CLASS_POINT = 1, CLASS_STRING, CLASS_ARRAY, CLASS_COUNT };

struct profiler {
    struct stz_writer *writer;
    stz_id source, process;
    struct stz_value tick_value, object_value; /* of a CPU sample and of an allocation sample */
    struct stz_buffer *ring;
    struct stz_drain *drain;
    uint64_t stack_low, stack_high;
    _Atomic unsigned ticks; /* the number of SIGPROF signals so far */
};

/* Global, because a signal handler takes no context argument. */
extern struct profiler profiler;

/* Returns the monotonic time in nanoseconds. Async-signal-safe. */
int64_t profiler_get_time(void);

/* Starts sampling into a capture that is written to `fd`. Stack walks stop at `stack_top`. */
void profiler_start(int fd, const void *stack_top);
/* Samples an allocation if `class_id` is traced. `frame` is the allocator's frame pointer. */
void profiler_sample_allocation(enum class_id class_id, const void *frame);
/* Stops sampling, finishes the capture and frees the profiler. Does not close the file. */
void profiler_stop(void);

#endif
