/*
 * A tick's weight is the thread's CPU time since its previous tick, so the total is correct however
 * rarely the kernel checks its timers. It checks them once per jiffy, on the running thread only.
 *
 * The time between a thread's last tick and its exit is unsampled. A thread's first tick is as
 * likely as any other, but follows only part of a jiffy, so short threads would be underweighted.
 * That tick is therefore raised to one jiffy, out of the unsampled time of other threads with the
 * same start routine. This keeps the total exact, and no tick gets more than it represents.
 */
#include "tools/record/preload/cpu_sampler.h"

#include "tools/record/preload/event_sender.h"
#include "tools/record/preload/signal_hooks.h"
#include "tools/record/preload/stack.h"
#include "tools/record/preload/system_call.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_TICK_DELAY_NS = 20000, /* short, but long enough for timer_settime to return first */
    /* A tick is not representative of the time by which it is late, beyond these many jiffies. */
    MAX_LATE_JIFFIES = 10,
    /* A thread that ran in user mode for these many jiffies past two periods got no signal. */
    MAX_UNDELIVERED_JIFFIES = 2,
    MAX_RESERVE_JIFFIES = 32,
    MAX_DONOR_SLOTS = 64, /* the preceding slots that a first tick searches for unsampled time */
    MAX_THREAD_EXIT_NS = 200000, /* a thread's CPU time after its last destructor */
    MAX_START_ROUTINES = 256,
    NO_TIMER = -1,
};

/* The kernel's CPU clocks of a thread. The first two advance by a jiffy when a jiffy ends. */
enum clock_kind { CLOCK_KIND_JIFFIES, CLOCK_KIND_USER_JIFFIES, CLOCK_KIND_EXACT };

static struct start_routine {
    _Atomic uint64_t address;   /* 0 in an unused entry; used entries come first */
    _Atomic int64_t reserve_ns; /* unsampled time that first ticks can draw on */
    _Atomic pid_t last_tid;     /* the last thread that added to the reserve */
} start_routines[MAX_START_ROUTINES];

static int64_t jiffy_ns;
static _Atomic int64_t process_reported_ns; /* the part of the process's CPU clock that is known */
static _Atomic int64_t exited_thread_count;

/* Its destructor, handle_thread_exit, runs in each thread that has set a non-NULL value. */
static pthread_key_t thread_exit_key;

/* Returns NULL for the address 0 of a main thread, and if the table is full. */
static struct start_routine *intern_start_routine(uint64_t address)
{
    for (size_t i = 0; address && i < MAX_START_ROUTINES; i++) {
        uint64_t existing_address = 0;
        if (atomic_compare_exchange_strong(&start_routines[i].address, &existing_address,
                                           address) ||
            existing_address == address)
            return &start_routines[i];
    }
    return NULL;
}

/* ---- Timers ---- */

static void set_timer_armed(const struct stz_thread_slot *slot, bool is_armed)
{
    struct itimerspec schedule = {
        .it_interval = stz_timespec_from_ns(stz_current_image.header->period_ns),
        .it_value.tv_nsec = is_armed ? FIRST_TICK_DELAY_NS : 0,
    };
    int timer_id = slot->timer_id;
    if (timer_id != NO_TIMER)
        STZ_SYSTEM_CALL(timer_settime, timer_id, 0, &schedule, NULL);
}

void stz_cpu_sampler_set_armed(bool is_armed)
{
    if (stz_current_slot && stz_image_is_sampling_cpu())
        set_timer_armed(stz_current_slot, is_armed);
}

static void delete_timer(struct stz_thread_slot *slot)
{
    int timer_id = atomic_exchange(&slot->timer_id, NO_TIMER);
    if (timer_id != NO_TIMER)
        STZ_SYSTEM_CALL(timer_delete, timer_id, 0, 0, 0);
}

void stz_cpu_sampler_delete_timers(void)
{
    for (struct stz_thread_slot *slot = NULL; (slot = stz_thread_table_find_next_running(slot));)
        delete_timer(slot);
}

/* Makes the reserved `slot` the calling thread's, with no timer and no reported time. */
static void init_slot(struct stz_thread_slot *slot)
{
    slot->tid = gettid();
    slot->thread_pointer = __builtin_thread_pointer();
    slot->timer_id = NO_TIMER;
    slot->has_ticked = false;
    for (size_t kind = 0; kind < STZ_COUNT_OF(slot->reported_ns); kind++)
        slot->reported_ns[kind] = 0;
    slot->state = STZ_THREAD_SLOT_RUNNING;
    stz_current_slot = slot;
    pthread_setspecific(thread_exit_key, stz_pointer_from_address(1));
}

static void create_timer(struct stz_thread_slot *slot)
{
    struct sigevent notification = {.sigev_value.sival_ptr = slot,
                                    .sigev_signo = STZ_TICK_SIGNAL,
                                    .sigev_notify = SIGEV_THREAD_ID,
                                    ._sigev_un._tid = slot->tid};
    int timer_id = NO_TIMER;
    if (stz_tick_signal_init_thread(slot))
        STZ_SYSTEM_CALL(timer_create, CLOCK_THREAD_CPUTIME_ID, &notification, &timer_id, 0);
    slot->timer_id = timer_id;
    set_timer_armed(slot, stz_image_can_send_events());
}

void stz_cpu_sampler_start_thread(struct stz_thread_slot *slot)
{
    init_slot(slot);
    create_timer(slot);
}

/* ---- Clocks ---- */

/* Raises `*reported_ns` to `clock_ns`, and returns the increase. */
static int64_t advance_reported_time(_Atomic int64_t *reported_ns, int64_t clock_ns)
{
    for (int64_t old_ns = *reported_ns; old_ns < clock_ns;)
        if (atomic_compare_exchange_weak(reported_ns, &old_ns, clock_ns))
            return clock_ns - old_ns;
    return 0;
}

static int64_t read_thread_clock(const struct stz_thread_slot *slot, enum clock_kind kind)
{
    enum { PER_THREAD_FLAG = 4, TID_SHIFT = 3 }; /* the kernel's encoding of a CPU clock id */
    return stz_clock_read_ns(
        (clockid_t)(~(unsigned)slot->tid << TID_SHIFT | PER_THREAD_FLAG | kind));
}

/* Returns the nanoseconds by which the clock `kind` of `slot` advanced since the previous call. */
static int64_t consume_clock(struct stz_thread_slot *slot, enum clock_kind kind)
{
    return advance_reported_time(&slot->reported_ns[kind], read_thread_clock(slot, kind));
}

/* A thread's CPU time since it was last reported. */
struct cpu_interval {
    int64_t total_ns;
    int64_t representable_ns; /* the part that a tick at its end may be weighted with */
};

/* Consumes the unreported time of `slot`, and reports the cause if ticks did not reach it. */
static struct cpu_interval consume_cpu_time(struct stz_thread_slot *slot)
{
    int64_t period_ns = stz_current_image.header->period_ns;
    int64_t total_ns = consume_clock(slot, CLOCK_KIND_EXACT),
            jiffies_ns = consume_clock(slot, CLOCK_KIND_JIFFIES),
            user_jiffies_ns = consume_clock(slot, CLOCK_KIND_USER_JIFFIES);
    process_reported_ns += total_ns;
    if (slot->timer_id == NO_TIMER) {
        stz_sender_report_gap(STZ_GAP_NO_TIMER, total_ns);
    } else if (STZ_MIN(total_ns, user_jiffies_ns) >
               2 * period_ns + MAX_UNDELIVERED_JIFFIES * jiffy_ns) {
        stz_sender_report_gap(STZ_GAP_SIGNAL_UNDELIVERED, total_ns);
    } else {
        /* A long system call spans many jiffies, and its tick arrives when it returns. */
        int64_t max_ns = STZ_MAX(period_ns, jiffies_ns) + MAX_LATE_JIFFIES * jiffy_ns;
        return (struct cpu_interval){total_ns, STZ_MIN(total_ns, max_ns)};
    }
    return (struct cpu_interval){total_ns, 0};
}

/* Sends `nanoseconds` of the thread `tid`, or of no known thread if that is 0, without a stack. */
static void send_stackless_time(enum stz_event_kind kind, pid_t tid, int64_t nanoseconds)
{
    if (nanoseconds <= 0)
        return;
    struct stz_event_origin origin = stz_sender_get_origin();
    origin.tid = (uint32_t)tid;
    stz_sender_send_cpu_time(kind, origin, nanoseconds, &(struct stz_sample){0});
}

/* Adds up to `change_ns` to the reserve of the routine of `slot`. Returns the amount added. */
static int64_t change_reserve(const struct stz_thread_slot *slot, int64_t change_ns)
{
    struct start_routine *routine = intern_start_routine(slot->start.routine.address);
    if (!routine)
        return 0;
    int64_t old_ns = routine->reserve_ns, new_ns, max_ns = MAX_RESERVE_JIFFIES * jiffy_ns;
    do {
        new_ns = STZ_MAX(old_ns + change_ns, 0);
        new_ns = STZ_MIN(new_ns, max_ns);
    } while (!atomic_compare_exchange_weak(&routine->reserve_ns, &old_ns, new_ns));
    if (new_ns > old_ns)
        routine->last_tid = slot->tid;
    return new_ns - old_ns;
}

/*
 * Returns up to `needed_ns` of unsampled time for the first tick of `slot`. Threads that are still
 * running contribute too, if they have run for less than a jiffy and without a tick.
 */
static int64_t take_unsampled_time(struct stz_thread_slot *slot, int64_t needed_ns)
{
    int64_t taken_ns = -change_reserve(slot, -needed_ns);
    for (size_t distance = 1; taken_ns < needed_ns && distance <= MAX_DONOR_SLOTS; distance++) {
        struct stz_thread_slot *donor = slot - distance;
        if (!stz_thread_table_contains_pointer(donor))
            break;
        if (donor->state != STZ_THREAD_SLOT_RUNNING || donor->has_ticked ||
            donor->start.routine.address != slot->start.routine.address)
            continue;
        int64_t clock_ns = read_thread_clock(donor, CLOCK_KIND_EXACT);
        if (clock_ns >= jiffy_ns)
            continue;
        int64_t donated_ns = advance_reported_time(&donor->reported_ns[CLOCK_KIND_EXACT], clock_ns),
                excess_ns = STZ_MAX(taken_ns + donated_ns - needed_ns, 0);
        process_reported_ns += donated_ns;
        taken_ns += donated_ns - excess_ns;
        send_stackless_time(STZ_EVENT_UNSAMPLED, donor->tid,
                            excess_ns - change_reserve(donor, excess_ns));
    }
    return taken_ns;
}

/* ---- Ticks ---- */

static __attribute__((noinline)) void take_sample(struct stz_thread_slot *slot,
                                                  const ucontext_t *signal_context,
                                                  struct stz_workspace *workspace)
{
    int saved_errno = errno;
    stz_sender_send_thread_name();
    struct cpu_interval interval = consume_cpu_time(slot);
    int64_t weight_ns = interval.representable_ns;
    send_stackless_time(STZ_EVENT_UNSAMPLED, slot->tid, interval.total_ns - weight_ns);
    if (weight_ns) {
        if (!slot->has_ticked && weight_ns < jiffy_ns)
            weight_ns += take_unsampled_time(slot, jiffy_ns - weight_ns);
        struct stz_sample sample = {0};
        stz_stack_sample_from_signal(signal_context, workspace, &sample);
        stz_sender_send_cpu_time(STZ_EVENT_TICK, stz_sender_get_origin(), weight_ns, &sample);
    }
    slot->has_ticked = true;
    errno = saved_errno;
}

void stz_cpu_sampler_handle_tick(struct stz_thread_slot *slot, const ucontext_t *signal_context)
{
    if (stz_current_image.is_stopped || slot->timer_id == NO_TIMER)
        return;
    if (slot->thread_pointer != __builtin_thread_pointer()) {
        /* Thread-local variables are unusable, or a late tick refers to a slot that was reused. */
        if (slot->tid == gettid()) {
            delete_timer(slot);
            stz_sender_report_gap(STZ_GAP_THREAD_POINTER, 0);
        }
        return;
    }
    struct stz_workspace *workspace = stz_workspace_acquire();
    if (!workspace)
        return;
    if (stz_image_can_send_events())
        take_sample(slot, signal_context, workspace);
    else if (!stz_current_image.is_stopped)
        delete_timer(slot);
    stz_workspace_release(workspace);
}

/* Returns the letter of the scheduler state of the thread `tid`, or 0 if it cannot be read. */
static char read_thread_state(pid_t tid)
{
    char path[sizeof "/proc/self/task/-2147483648/stat"], text[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    long fd = STZ_SYSTEM_CALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    STZ_SYSTEM_CALL(read, fd, text, sizeof text - sizeof ") ", 0);
    STZ_SYSTEM_CALL(close, fd, 0, 0, 0);
    const char *name_end = strrchr(text, ')');
    return (char)(name_end ? name_end[2] : 0);
}

/*
 * A thread can be preempted between a signal's delivery and the handler, or just before the return.
 * No flag can show that, but the thread is past it once it sleeps or has made enough progress.
 */
void stz_cpu_sampler_wait_for_handlers(void)
{
    enum { MIN_PROGRESS_NS = 500000, MAX_WAIT_MS = 1000, MAX_WAIT_WITHOUT_PROC_MS = 100 };
    int waited_ms = 0;
    for (struct stz_thread_slot *slot = NULL; (slot = stz_thread_table_find_next_running(slot));) {
        int64_t end_ns = read_thread_clock(slot, CLOCK_KIND_EXACT) + MIN_PROGRESS_NS;
        while (slot != stz_current_slot && read_thread_clock(slot, CLOCK_KIND_EXACT) < end_ns) {
            char state = read_thread_state(slot->tid);
            if (state == 'S' || waited_ms++ >= (state ? MAX_WAIT_MS : MAX_WAIT_WITHOUT_PROC_MS))
                break;
            STZ_SYSTEM_CALL(nanosleep, &(struct timespec){.tv_nsec = STZ_NS_PER_MS}, NULL, 0, 0);
        }
    }
}

/* ---- The start and end of threads and images ---- */

/* Runs once per round of key destructors, and acts in the last, so that the others are sampled. */
static void handle_thread_exit(void *round_number)
{
    if ((uintptr_t)round_number < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(thread_exit_key, (char *)round_number + 1);
        return;
    }
    struct stz_thread_slot *slot = stz_current_slot;
    if (!stz_image_is_sampling_cpu())
        return;
    set_timer_armed(slot, false);
    stz_sender_send_thread_name();
    struct cpu_interval interval = consume_cpu_time(slot);
    send_stackless_time(STZ_EVENT_UNSAMPLED, slot->tid,
                        interval.total_ns - change_reserve(slot, interval.representable_ns));
    delete_timer(slot);
    stz_tick_signal_deinit_thread(slot);
    exited_thread_count++;
    stz_current_slot = NULL;
    slot->state = STZ_THREAD_SLOT_FREE;
}

__attribute__((destructor)) void stz_cpu_sampler_flush_time(void)
{
    if (!stz_image_is_sampling_cpu())
        return;
    int saved_errno = errno;
    /* Read before the threads' clocks, so that their progress does not count as unknown time. */
    int64_t process_clock_ns = stz_clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    stz_sender_send_thread_name();
    for (struct stz_thread_slot *slot = NULL; (slot = stz_thread_table_find_next_running(slot));)
        send_stackless_time(STZ_EVENT_UNSAMPLED, slot->tid, consume_cpu_time(slot).total_ns);
    for (size_t i = 0; i < MAX_START_ROUTINES && start_routines[i].address; i++)
        send_stackless_time(STZ_EVENT_UNSAMPLED, start_routines[i].last_tid,
                            atomic_exchange(&start_routines[i].reserve_ns, 0));
    int64_t unknown_ns = advance_reported_time(&process_reported_ns, process_clock_ns);
    send_stackless_time(STZ_EVENT_UNSAMPLED, 0, unknown_ns);
    unknown_ns -= exited_thread_count * MAX_THREAD_EXIT_NS;
    if (unknown_ns > 0)
        stz_sender_report_gap(STZ_GAP_UNKNOWN_THREAD, unknown_ns);
    errno = saved_errno;
}

void stz_cpu_sampler_init(void)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    jiffy_ns = STZ_MAX(resolution.tv_nsec, STZ_NS_PER_MS);
    pthread_key_create(&thread_exit_key, handle_thread_exit);
    at_quick_exit(stz_cpu_sampler_flush_time);
    stz_tick_signal_init();

    /* The clocks include earlier images, so no tick may arrive before they have been consumed. */
    struct stz_thread_slot *slot = stz_thread_table_reserve_slot((struct stz_thread_start){0});
    init_slot(slot);
    consume_clock(slot, CLOCK_KIND_JIFFIES);
    consume_clock(slot, CLOCK_KIND_USER_JIFFIES);
    send_stackless_time(STZ_EVENT_STARTUP, slot->tid, consume_clock(slot, CLOCK_KIND_EXACT));
    process_reported_ns = stz_clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    create_timer(slot);
}

void stz_cpu_sampler_reset_after_fork(void)
{
    for (size_t i = 0; i < MAX_START_ROUTINES && start_routines[i].address; i++)
        start_routines[i].reserve_ns = 0;
    process_reported_ns = exited_thread_count = 0;
    stz_thread_table_reset_after_fork();
    struct stz_thread_slot *slot = stz_current_slot;
    if (!slot) /* the forking thread was not created through the hooks */
        slot = stz_thread_table_reserve_slot((struct stz_thread_start){0});
    slot->start.routine.address = 0;
    stz_cpu_sampler_start_thread(slot);
}
