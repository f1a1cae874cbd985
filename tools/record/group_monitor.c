/* The helper process, and its one-byte requests and replies. See group_monitor.h. */
#include "tools/record/group_monitor.h"

#include "util/clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A service manager signals the processes of a unit one after another. */
#define DELIVERY_TIMEOUT_NS (20 * STZ_NS_PER_MS)

/* Otherwise `pkill` and `pidof` would find the helper too, and it would seem that the group was
 * meant. */
static void rename_process(const char *last_argument)
{
    prctl(PR_SET_NAME, "signal-monitor");
    char *arguments = program_invocation_name;
    if (last_argument > arguments)
        memset(arguments, 0, (size_t)(last_argument - arguments) + strlen(last_argument));
}

static _Noreturn void answer_requests(int socket)
{
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (uint8_t signal_number; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &signal_number, 1)) == 1;) {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, signal_number);
        struct timespec timeout = stz_timespec_from_ns(DELIVERY_TIMEOUT_NS);
        uint8_t was_pending = TEMP_FAILURE_RETRY(sigtimedwait(&signals, NULL, &timeout)) > 0;
        send(STDIN_FILENO, &was_pending, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

void stz_group_monitor_init(struct stz_group_monitor *monitor, const char *last_argument)
{
    *monitor = (struct stz_group_monitor){0};
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0) {
        rename_process(last_argument);
        answer_requests(sockets[1]);
    }
    close(sockets[1]);
    if (pid < 0)
        close(sockets[0]);
    else
        *monitor = (struct stz_group_monitor){pid, sockets[0]};
}

void stz_group_monitor_deinit(struct stz_group_monitor *monitor)
{
    if (!monitor->pid)
        return;
    close(monitor->socket);
    kill(monitor->pid, SIGKILL);
    waitpid(monitor->pid, NULL, 0);
    monitor->pid = 0;
}

bool stz_group_monitor_consume_signal(const struct stz_group_monitor *monitor, int signal_number)
{
    if (!monitor->pid)
        return false;
    kill(monitor->pid,
         SIGCONT); /* in case the group was stopped, and only the recorder continued */
    uint8_t request = (uint8_t)signal_number, was_pending = false;
    return send(monitor->socket, &request, 1, MSG_NOSIGNAL) == 1 &&
           TEMP_FAILURE_RETRY(read(monitor->socket, &was_pending, 1)) == 1 && was_pending;
}
