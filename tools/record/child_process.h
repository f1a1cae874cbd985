/* Starts the recorded program, forwards signals to it, and reaps it. */
#ifndef STZ_TOOLS_RECORD_CHILD_PROCESS_H
#define STZ_TOOLS_RECORD_CHILD_PROCESS_H

#include "tools/record/group_monitor.h"
#include "util/vector.h"

#include <sys/types.h>

struct stz_environment_variable {
    const char *name, *value;
};
typedef STZ_VECTOR(struct stz_environment_variable) stz_environment_vector;

/* The profiled process. A zeroed one has not been started. */
struct stz_child_process {
    pid_t pid;
    bool is_adopted;  /* it was already running, so it is neither reaped nor signaled */
    bool is_paused;   /* it has been forked, and has not executed the program */
    int start_socket; /* to the paused child */
    struct stz_group_monitor group_monitor;
    bool
        has_stop_request; /* a terminating signal arrived, and there is no child to forward it to */

    bool has_exited;     /* it has been reaped, and the fields below are set */
    int exit_status;     /* as a shell reports it; also set, to 126 or 127, if exec failed */
    int fatal_signal;    /* the signal that killed it, or 0 */
    int64_t cpu_time_ns; /* user and system, including the descendants that were waited for */
};

/*
 * Forks the zeroed `child`, which pauses before it executes `command` with `environment` added to
 * the caller's. `command` must be the end of the caller's own arguments. Fails if fork does.
 *
 * The program inherits the caller's signal mask and signal actions. The caller then blocks the
 * signals that it forwards.
 */
STZ_MUST_USE struct stz_error *
stz_child_process_fork_program(struct stz_child_process *child, char *const *command,
                               const stz_environment_vector *environment);

/*
 * Lets the paused `child` execute its program, and gives up every inherited file descriptor except
 * standard error. Fails, with `name` in the message, if the program cannot be run.
 */
STZ_MUST_USE struct stz_error *stz_child_process_execute_program(struct stz_child_process *child,
                                                                 const char *name);

/* Makes `child` represent the running process `pid`, and blocks the caller's terminating signals.
 */
void stz_child_process_adopt_pid(struct stz_child_process *child, pid_t pid);

/* Ends the group monitor of `child`, and `child` itself only if it is still paused. */
void stz_child_process_deinit(struct stz_child_process *child);

/*
 * Waits up to `timeout_ns` for one signal. On SIGCHLD, reaps `child` if it has exited. Forwards any
 * other signal to `child`, unless `child` has received it already, or sets `has_stop_request`.
 */
void stz_child_process_await_signal(struct stz_child_process *child, int64_t timeout_ns);

#endif
