/*
 * The lock-free table of sampled threads. It lets one thread stop the timers of all others and read
 * their CPU clocks, and it keeps each signal stack for reuse by a later thread.
 */
#ifndef STZ_TOOLS_RECORD_PRELOAD_THREAD_TABLE_H
#define STZ_TOOLS_RECORD_PRELOAD_THREAD_TABLE_H

#include "tools/record/preload/preload.h"

enum stz_thread_slot_state {
    STZ_THREAD_SLOT_FREE,
    STZ_THREAD_SLOT_RESERVED, /* its thread has not started yet */
    STZ_THREAD_SLOT_RUNNING,
};

/* What a thread runs. */
struct stz_thread_start {
    union {
        void *(*posix)(void *);
        int (*c11)(void *);
        void (*notification)(union sigval);
        uintptr_t address; /* 0 for a main thread */
    } routine;
    void *argument;
    size_t stack_size; /* in bytes */
};

struct stz_thread_slot {
    _Alignas(64) _Atomic uint32_t state; /* stz_thread_slot_state */
    struct stz_thread_start start;       /* set by the thread that reserves the slot */
    void *signal_stack;                  /* NULL until a thread with this slot maps it */

    /* The remaining members belong to cpu_sampler.c, and are valid while the thread runs. */
    pid_t tid;
    const void *thread_pointer;
    atomic_int timer_id; /* the kernel's; negative if there is no timer */
    atomic_bool has_ticked;
    /* The thread's clocks when its time was last reported, by clock_kind. */
    _Atomic int64_t reported_ns[3];
};

/* The slot of the calling thread, or NULL if it has none. */
extern STZ_THREAD_LOCAL struct stz_thread_slot *stz_current_slot;

/* Reserves a slot and copies `start` to it. Returns NULL if the table is full. */
struct stz_thread_slot *stz_thread_table_reserve_slot(struct stz_thread_start start);

/* Returns the first running slot after `previous`, or NULL. With NULL, starts from the first. */
struct stz_thread_slot *stz_thread_table_find_next_running(struct stz_thread_slot *previous);

/* Returns whether `pointer`, which may have any value, points into the table. */
bool stz_thread_table_contains_pointer(const void *pointer);

/* Frees every slot except the calling thread's, because a forked child has no other thread. */
void stz_thread_table_reset_after_fork(void);

#endif
