/*
 * Runs the recorded program so that it behaves as it would without the recorder: it gets the same
 * file descriptors and signal state, and the signals that are sent to the recorder.
 */
#include "tools/record/child_process.h"

#include "util/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The exit statuses that a shell reports. */
enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

static const int forwarded_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

static sigset_t get_awaited_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < STZ_COUNT_OF(forwarded_signals); i++)
        sigaddset(&signals, forwarded_signals[i]);
    return signals;
}

static bool set_variables(const stz_environment_vector *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        if (setenv(environment->items[i].name, environment->items[i].value, true) < 0)
            return false;
    return true;
}

/* Blocks the signals that the recorder handles synchronously, and returns the previous mask. */
static sigset_t block_signals(void)
{
    sigset_t blocked_signals = get_awaited_signals(), original_mask;
    /* With these two blocked, a failed write of the capture returns an error instead. */
    sigaddset(&blocked_signals, SIGPIPE);
    sigaddset(&blocked_signals, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked_signals, &original_mask);
    return original_mask;
}

/* Runs in the child: awaits a byte on `socket`, and executes `command` or replies with the errno.
 */
static _Noreturn void execute_on_request(int socket, char *const *command,
                                         const stz_environment_vector *environment)
{
    char request;
    if (TEMP_FAILURE_RETRY(read(socket, &request, 1)) == 1) {
        if (set_variables(environment))
            execvp(command[0], command);
        send(socket, &errno, sizeof errno, MSG_NOSIGNAL);
    }
    _exit(EXIT_CANNOT_EXECUTE);
}

/* This does not use posix_spawn, which cannot pause the child or make it ignore SIGCHLD. */
struct stz_error *stz_child_process_fork_program(struct stz_child_process *child,
                                                 char *const *command,
                                                 const stz_environment_vector *environment)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return stz_error_from_errno("cannot run %s", command[0]);
    sigset_t original_mask = block_signals();
    sighandler_t original_sigchld_handler = signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        signal(SIGCHLD, original_sigchld_handler);
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
        execute_on_request(sockets[1], command, environment);
    }
    struct stz_error *error = pid < 0 ? stz_error_from_errno("cannot run %s", command[0]) : NULL;
    close(sockets[1]);
    if (error) {
        close(sockets[0]);
        child->exit_status = EXIT_CANNOT_EXECUTE;
        return error;
    }
    *child = (struct stz_child_process){pid, .is_paused = true, .start_socket = sockets[0]};
    while (command[1])
        command++;
    stz_group_monitor_init(&child->group_monitor, *command);
    return NULL;
}

/*
 * Drops the recorder's references to the files that the program inherited, so that a pipe's reader
 * sees end-of-file when the program closes it. Each descriptor is replaced instead of closed, so
 * that its number is not reused.
 */
static void release_inherited_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char *number_end;
        int fd = (int)strtol(entry->d_name, &number_end, 10);
        if (!*number_end && fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            dup3(dirfd(directory), fd, O_CLOEXEC);
    }
    closedir(directory);
}

struct stz_error *stz_child_process_execute_program(struct stz_child_process *child,
                                                    const char *name)
{
    int error_number = 0;
    send(child->start_socket, "", 1, MSG_NOSIGNAL);
    if (TEMP_FAILURE_RETRY(read(child->start_socket, &error_number, sizeof error_number)) > 0) {
        child->exit_status = error_number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
        errno = error_number;
        return stz_error_from_errno("cannot run %s", name);
    }
    close(child->start_socket);
    child->is_paused = false;
    release_inherited_descriptors();
    return NULL;
}

void stz_child_process_adopt_pid(struct stz_child_process *child, pid_t pid)
{
    *child = (struct stz_child_process){pid, .is_adopted = true};
    block_signals();
}

void stz_child_process_deinit(struct stz_child_process *child)
{
    stz_group_monitor_deinit(&child->group_monitor);
    if (!child->is_paused)
        return;
    close(child->start_socket);
    waitpid(child->pid, NULL, 0);
    child->is_paused = false;
}

static int64_t convert_timeval_to_ns(struct timeval time)
{
    return time.tv_sec * STZ_NS_PER_SECOND + time.tv_usec * 1000;
}

/* A signal from the child itself is either meant for its parent, or was sent to its whole group. */
static bool has_child_received_signal(const struct stz_child_process *child, const siginfo_t *info)
{
    bool was_sent_to_group =
        stz_group_monitor_consume_signal(&child->group_monitor, info->si_signo);
    return (was_sent_to_group && getpgid(child->pid) == getpgrp()) ||
           (info->si_code != SI_KERNEL && info->si_pid == child->pid);
}

static void reap_if_exited(struct stz_child_process *child)
{
    int status;
    struct rusage usage;
    if (wait4(child->pid, &status, WNOHANG, &usage) != child->pid)
        return;
    child->has_exited = true;
    child->fatal_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    child->exit_status =
        WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
    child->cpu_time_ns =
        convert_timeval_to_ns(usage.ru_utime) + convert_timeval_to_ns(usage.ru_stime);
}

void stz_child_process_await_signal(struct stz_child_process *child, int64_t timeout_ns)
{
    sigset_t awaited_signals = get_awaited_signals();
    siginfo_t info;
    struct timespec timeout = stz_timespec_from_ns(timeout_ns);
    if (sigtimedwait(&awaited_signals, &info, &timeout) < 0)
        return;
    if (info.si_signo == SIGCHLD)
        reap_if_exited(child);
    else if (child->is_adopted || child->has_exited)
        child->has_stop_request |= info.si_signo != SIGUSR1 && info.si_signo != SIGUSR2;
    else if (!has_child_received_signal(child, &info))
        kill(child->pid, info.si_signo);
}
