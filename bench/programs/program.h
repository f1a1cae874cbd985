/* Helpers for the benchmark programs. Each of them exits the process on an error. */
#ifndef STZ_BENCH_PROGRAMS_PROGRAM_H
#define STZ_BENCH_PROGRAMS_PROGRAM_H

#include "examples/check.h"

#include <inttypes.h>
#include <sampletrie/sampletrie.h>
#include <time.h>
#include <unistd.h>

/* Exits with `message` unless `condition` is true. */
static inline void require_condition(bool condition, const char *message)
{
    if (!condition)
        check(stz_error_create(STZ_ERROR_ARGUMENT, "%s", message));
}

/* Parses `text` as a positive decimal integer. */
static inline uint64_t parse_count(const char *text)
{
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    if (!count || *end)
        check(stz_error_create(STZ_ERROR_ARGUMENT,
                               "invalid count \"%s\": expected a positive integer", text));
    return count;
}

/* Returns a writer to standard output, to be passed to finish_writer. */
static inline struct stz_writer *create_stdout_writer(void)
{
    struct stz_writer *writer;
    check(stz_writer_create(stz_sink_from_fd(STDOUT_FILENO), NULL, &writer));
    return writer;
}

/* Finishes and destroys `writer`. */
static inline void finish_writer(struct stz_writer *writer)
{
    check(stz_writer_finish(writer));
    stz_writer_destroy(writer);
}

struct timestamp {
    double wall, cpu; /* seconds */
};

/* Returns the value of `clock` in seconds. */
static inline double read_clock_seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Returns the current wall time and the CPU time of this process. */
static inline struct timestamp read_timestamp(void)
{
    return (struct timestamp){read_clock_seconds(CLOCK_MONOTONIC),
                              read_clock_seconds(CLOCK_PROCESS_CPUTIME_ID)};
}

/* Prints the time since `start`, which bench/run reports instead of the time of the whole run. */
static inline void report_cost_since(struct timestamp start)
{
    struct timestamp end = read_timestamp();
    fprintf(stderr, "timed: %.6f wall, %.6f cpu\n", end.wall - start.wall, end.cpu - start.cpu);
}

#endif
