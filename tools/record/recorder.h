/* The entry point of `sampletrie record`: profiles a program and its descendants. */
#ifndef STZ_TOOLS_RECORD_RECORDER_H
#define STZ_TOOLS_RECORD_RECORDER_H

#include "util/error.h"

#include <sampletrie/writer.h>

#include <sys/types.h>

#if defined(__aarch64__)
#define STZ_HOST_ARCHITECTURE STZ_ARCH_ARM64
#else
#define STZ_HOST_ARCHITECTURE STZ_ARCH_X86_64
#endif

enum stz_backend_choice { STZ_BACKEND_AUTOMATIC, STZ_BACKEND_PERF, STZ_BACKEND_SIGNAL };

struct stz_recorder_options {
    enum stz_backend_choice backend; /* not STZ_BACKEND_SIGNAL with `pid` or `samples_wall_time` */
    pid_t pid;                       /* a running process to profile instead of `command`, or 0 */
    int64_t duration_ns;             /* ends the recording but not the program; 0 is unlimited */
    bool samples_wall_time;
    char *const *command;         /* the program and its arguments, NULL-terminated */
    int64_t period_ns;            /* a thread's CPU time between two samples; 0 takes none */
    uint64_t allocation_interval; /* mean bytes between sampled allocations; 0 samples none */
    bool use_frame_pointers;      /* unwind by frame pointers instead of call frame information */

    /* Called once, after the program has started. An error stops the recording. */
    struct stz_error *(*on_started)(void *context);
    /* Called for each gap in the profile. The capture records the gap too. */
    void (*on_warning)(void *context, const char *message);
    void *context; /* passed to both callbacks */
};

struct stz_recorder_result {
    int exit_status;    /* the program's, as a shell reports it; 126 or 127 if it did not start */
    int fatal_signal;   /* the signal that killed the program, or 0 */
    pid_t running_pid;  /* the started program, if it outlasted the duration; otherwise 0 */
    bool is_fragmented; /* periodic flushes left small blocks, so repacking shrinks the capture */
};

/*
 * Runs `options->command` or attaches to `options->pid`, writes the profile to `writer`, and
 * finishes `writer`. Without a duration, returns only when a started program has exited, even after
 * an error. Always sets `*result`.
 *
 * The calling process must be single-threaded. Signals sent to it are forwarded to the program, and
 * its inherited file descriptors other than standard error become unusable.
 */
STZ_MUST_USE struct stz_error *stz_recorder_run(const struct stz_recorder_options *options,
                                                struct stz_writer *writer,
                                                struct stz_recorder_result *result);

#endif
