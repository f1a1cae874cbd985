/*
 * Distinguishes a signal that was sent to the recorder's process group from one that was sent to
 * the recorder alone. The kernel reports no difference, so a helper process in the same group keeps
 * the signals blocked, and is asked whether it has one pending.
 */
#ifndef STZ_TOOLS_RECORD_GROUP_MONITOR_H
#define STZ_TOOLS_RECORD_GROUP_MONITOR_H

#include <stdbool.h>
#include <sys/types.h>

struct stz_group_monitor {
    pid_t pid; /* of the helper; 0 if there is none */
    int socket;
};

/*
 * Forks the helper of `monitor`. The caller must be single-threaded, and must have blocked the
 * signals of interest. `last_argument` is the last string of its command line. If this fails, no
 * signal counts as sent to the group.
 */
void stz_group_monitor_init(struct stz_group_monitor *monitor, const char *last_argument);

/* Ends and reaps the helper of `monitor`, which may be zeroed. */
void stz_group_monitor_deinit(struct stz_group_monitor *monitor);

/* Returns whether the helper of `monitor` has also received `signal_number`, and consumes that. */
bool stz_group_monitor_consume_signal(const struct stz_group_monitor *monitor, int signal_number);

#endif
