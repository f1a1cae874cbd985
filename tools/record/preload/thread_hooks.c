/*
 * Hooks the functions that create threads. A new thread first runs a trampoline that records its
 * stack bounds and starts its CPU timer, and then the program's routine.
 */
#include "tools/record/preload/cpu_sampler.h"

#include <mqueue.h>
#include <threads.h>

STZ_DECLARE_NEXT(pthread_create);
STZ_DECLARE_NEXT(thrd_create);
STZ_DECLARE_NEXT(timer_create);
STZ_DECLARE_NEXT(mq_notify);

static bool is_recording(void)
{
    return stz_current_image.header && stz_image_can_send_events();
}

/* Returns the stack size of a thread with `attributes`, which may be NULL. */
static size_t get_stack_size(const pthread_attr_t *attributes)
{
    size_t size = 0;
    pthread_attr_t default_attributes;
    pthread_attr_init(&default_attributes);
    pthread_attr_getstacksize(attributes ? attributes : &default_attributes, &size);
    pthread_attr_destroy(&default_attributes);
    return size;
}

/* Returns NULL if this process is not being recorded or the table is full. */
static struct stz_thread_slot *reserve_slot(uintptr_t routine_address, void *argument,
                                            size_t stack_size)
{
    struct stz_thread_start start = {{.address = routine_address}, argument, stack_size};
    return is_recording() ? stz_thread_table_reserve_slot(start) : NULL;
}

/* Starts sampling the calling thread, for which `slot` is reserved. Returns what it is to run. */
static struct stz_thread_start init_thread(struct stz_thread_slot *slot)
{
    struct stz_thread_start start = slot->start;
    slot->start.argument = NULL; /* a leak checker would count it as a reference */
    /* pthread_self is the thread descriptor, which is within one page of the top of the stack. */
    stz_current_thread.stack_high = pthread_self();
    stz_current_thread.stack_low =
        stz_current_thread.stack_high + STZ_MIN_PAGE_SIZE - start.stack_size;
    if (stz_image_is_sampling_cpu())
        stz_cpu_sampler_start_thread(slot);
    else
        slot->state = STZ_THREAD_SLOT_FREE;
    errno = 0;
    return start;
}

static void *run_posix_thread(void *slot)
{
    struct stz_thread_start start = init_thread(slot);
    return start.routine.posix(start.argument);
}

static int run_c11_thread(void *slot)
{
    struct stz_thread_start start = init_thread(slot);
    return start.routine.c11(start.argument);
}

STZ_HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*routine)(void *),
                            void *arg)
{
    struct stz_thread_slot *slot = reserve_slot((uintptr_t)routine, arg, get_stack_size(attr));
    if (!slot)
        return STZ_NEXT(pthread_create)(thread, attr, routine, arg);
    int error_number = STZ_NEXT(pthread_create)(thread, attr, run_posix_thread, slot);
    if (error_number)
        slot->state = STZ_THREAD_SLOT_FREE;
    return error_number;
}

STZ_HOOK int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct stz_thread_slot *slot = reserve_slot((uintptr_t)func, arg, get_stack_size(NULL));
    if (!slot)
        return STZ_NEXT(thrd_create)(thr, func, arg);
    int result = STZ_NEXT(thrd_create)(thr, run_c11_thread, slot);
    if (result != thrd_success)
        slot->state = STZ_THREAD_SLOT_FREE;
    return result;
}

/*
 * ---- SIGEV_THREAD notifications ----
 *
 * glibc creates these threads internally. Each distinct function gets a trampoline of its own, so
 * the notification's value is passed unchanged and nothing has to be freed.
 */

// clang-format off
#define FOR_EACH_TRAMPOLINE(X)                                                                     \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
// clang-format on
enum { TRAMPOLINE_COUNT = 16 };

static struct notification {
    _Atomic uintptr_t function_address; /* 0 in an unused entry */
    _Atomic size_t min_stack_size;      /* of the threads that run the function */
} notifications[TRAMPOLINE_COUNT];

static void run_notification(const struct notification *notification, union sigval value)
{
    struct stz_thread_start start = {{.address = notification->function_address}};
    struct stz_thread_slot *slot =
        stz_current_slot ? NULL
                         : reserve_slot(start.routine.address, NULL, notification->min_stack_size);
    if (slot)
        init_thread(slot);
    start.routine.notification(value);
}

#define DEFINE_TRAMPOLINE(index)                                                                   \
    static void run_notification_##index(union sigval value)                                       \
    {                                                                                              \
        run_notification(&notifications[index], value);                                            \
    }
FOR_EACH_TRAMPOLINE(DEFINE_TRAMPOLINE)

/* Returns `event`, which may be NULL, or a copy of it in `buffer` that runs a trampoline. */
static struct sigevent *wrap_notification(const struct sigevent *event, struct sigevent *buffer)
{
#define LIST_TRAMPOLINE(index) run_notification_##index,
    static void (*const trampolines[])(union sigval) = {FOR_EACH_TRAMPOLINE(LIST_TRAMPOLINE)};
    bool needs_trampoline = event && event->sigev_notify == SIGEV_THREAD &&
                            event->sigev_notify_function && is_recording();
    for (size_t i = 0; needs_trampoline && i < TRAMPOLINE_COUNT; i++) {
        uintptr_t address = (uintptr_t)event->sigev_notify_function, existing_address = 0;
        if (!atomic_compare_exchange_strong(&notifications[i].function_address, &existing_address,
                                            address) &&
            existing_address != address)
            continue;
        size_t size = get_stack_size(event->sigev_notify_attributes);
        for (size_t old_size = 0; !old_size || size < old_size;)
            if (atomic_compare_exchange_weak(&notifications[i].min_stack_size, &old_size, size))
                break;
        *buffer = *event;
        buffer->sigev_notify_function = trampolines[i];
        return buffer;
    }
    return (struct sigevent *)event;
}

STZ_HOOK int timer_create(clockid_t clock_id, struct sigevent *evp, timer_t *timerid)
{
    struct sigevent buffer;
    return STZ_NEXT(timer_create)(clock_id, wrap_notification(evp, &buffer), timerid);
}

STZ_HOOK int mq_notify(mqd_t mqdes, const struct sigevent *notification)
{
    struct sigevent buffer;
    return STZ_NEXT(mq_notify)(mqdes, wrap_notification(notification, &buffer));
}
