/*
 * Samples CPU time with one timer per thread, on that thread's CPU clock. Each timer expiry (a
 * tick) sends STZ_TICK_SIGNAL to the thread. CPU time that no tick represents is sent as unsampled.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_CPU_SAMPLER_H
#define STZ_TOOLS_RECORD_PRELOAD_CPU_SAMPLER_H

#include "tools/record/preload/thread_table.h"

/* Sends the startup event and starts sampling the main thread. Not async-signal-safe. */
void stz_cpu_sampler_init(void);

/* Starts sampling the only thread of a forked child. Timers are not inherited. */
void stz_cpu_sampler_reset_after_fork(void);

/*
 * Starts sampling the calling thread, which is new, and gives it the reserved `slot`. Sampling
 * stops and the slot is freed when the thread exits. Not async-signal-safe.
 */
void stz_cpu_sampler_start_thread(struct stz_thread_slot *slot);

/* Takes a sample for a tick of the timer of `slot`, which interrupted `signal_context`. */
void stz_cpu_sampler_handle_tick(struct stz_thread_slot *slot, const ucontext_t *signal_context);

/*
 * Sends the CPU time of all threads that no tick has reported. Call it before the image ends; it
 * also runs as a destructor. Sampling continues afterwards.
 */
void stz_cpu_sampler_flush_time(void);

/* Arms the calling thread's timer if `is_armed`, and otherwise disarms it. */
void stz_cpu_sampler_set_armed(bool is_armed);

/* Deletes the timers of all threads. */
void stz_cpu_sampler_delete_timers(void);

/*
 * After the timers are deleted and the workspaces are idle, waits until the other threads have
 * returned from their tick handlers, for at most a second. Not async-signal-safe.
 */
void stz_cpu_sampler_wait_for_handlers(void);

#endif
