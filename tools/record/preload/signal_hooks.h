/* Installs the handler for the tick signal, and gives each sampled thread a stack to run it on. */
#ifndef STZ_TOOLS_RECORD_PRELOAD_SIGNAL_HOOKS_H
#define STZ_TOOLS_RECORD_PRELOAD_SIGNAL_HOOKS_H

#include "tools/record/preload/thread_table.h"

/*
 * The signal that a CPU timer sends on each expiry (a tick). It is the real-time signal that glibc
 * reserves for thread cancellation. Real-time signals are queued, so a tick displaces no other
 * signal, and glibc lets no program handle, block or wait for this one.
 */
#define STZ_TICK_SIGNAL __SIGRTMIN

/* The argument of the rt_sigaction system call. */
struct stz_kernel_sigaction {
    void (*handler)(int signal_number, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Installs the handler. The process must be profiled. Not async-signal-safe. */
void stz_tick_signal_init(void);

/*
 * Emulates rt_sigaction for the tick signal: stores the action for signals that are not ticks in
 * `*old_action`, and replaces it with `action`. Either may be NULL.
 */
void stz_tick_signal_exchange_action(const struct stz_kernel_sigaction *action,
                                     struct stz_kernel_sigaction *old_action);

/*
 * Unblocks the tick signal in the calling thread, whose slot is `slot`, and gives the thread an
 * alternate signal stack unless it has one. Returns false if the stack cannot be mapped.
 */
bool stz_tick_signal_init_thread(struct stz_thread_slot *slot);

/* Stops using the signal stack of `slot`, which is the calling thread's. */
void stz_tick_signal_deinit_thread(const struct stz_thread_slot *slot);

#endif
