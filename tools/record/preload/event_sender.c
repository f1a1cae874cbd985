/* Timestamps each event, selects its channel, and waits while that channel's buffer is full. */
#include "tools/record/preload/event_sender.h"

#include "tools/record/preload/system_call.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { FULL_BUFFER_RETRY_NS = 1000000 };

/* An upper bound on the times of the mappings that this image has sent. */
static _Atomic int64_t last_mapping_time;

/* The callback for a full buffer: sleeps, and returns whether to retry. */
static bool wait_for_drain(void *header)
{
    /* A raw system call, because nanosleep would make malloc a cancellation point. */
    STZ_SYSTEM_CALL(nanosleep, &(struct timespec){.tv_nsec = FULL_BUFFER_RETRY_NS}, NULL, 0, 0);
    return stz_shared_header_is_recording(header);
}

/* The same for an allocation buffer. A waiting thread has no unfinished record in it. */
static bool wait_for_allocation_drain(void *header)
{
    atomic_store_explicit(stz_current_thread.is_writing, false, memory_order_release);
    bool is_recording = wait_for_drain(header);
    atomic_store_explicit(stz_current_thread.is_writing, true, memory_order_relaxed);
    return is_recording;
}

/*
 * Locks a free producer slot for the life of the calling thread, and returns its `is_writing` flag.
 * Not async-signal-safe, but neither is the malloc that calls it.
 */
static atomic_bool *acquire_producer_slot(struct stz_shared_header *header, unsigned first_index)
{
    for (unsigned i = 0; i < STZ_PRODUCER_SLOT_COUNT; i++) {
        struct stz_producer_slot *slot =
            &header->producer_slots[(first_index + i) % STZ_PRODUCER_SLOT_COUNT];
        int error_number = pthread_mutex_trylock(&slot->liveness_lock);
        /* The mutex is never unlocked, so it needs no pthread_mutex_consistent. */
        if (!error_number || error_number == EOWNERDEAD)
            return &slot->is_writing;
    }
    static atomic_bool untracked_flag;
    header->has_untracked_producers = true;
    return &untracked_flag;
}

static void assign_allocation_buffer(struct stz_shared_header *header)
{
    unsigned producer_index = header->producer_count++;
    stz_current_thread.is_writing = acquire_producer_slot(header, producer_index);
    stz_current_thread.allocation_buffer = stz_shared_header_get_buffer(
        header, STZ_CHANNEL_FIRST_ALLOCATION + producer_index % STZ_ALLOCATION_CHANNEL_COUNT);
}

/* Sends `event` on the calling thread's allocation channel. */
static inline __attribute__((always_inline)) void
send_allocation_event(const struct stz_record_event *event)
{
    struct stz_shared_header *header = stz_current_image.header;
    if (!stz_current_thread.allocation_buffer)
        assign_allocation_buffer(header);
    atomic_store_explicit(stz_current_thread.is_writing, true, memory_order_relaxed);
    stz_event_encode(event, stz_current_thread.allocation_buffer,
                     &(struct stz_waiter){wait_for_allocation_drain, header});
    atomic_store_explicit(stz_current_thread.is_writing, false, memory_order_release);
}

/* Sends `event` on `channel`, which is the metadata channel or the CPU channel. */
static void send_event(enum stz_channel channel, const struct stz_record_event *event)
{
    struct stz_shared_header *header = stz_current_image.header;
    stz_event_encode(event, stz_shared_header_get_buffer(header, channel),
                     &(struct stz_waiter){wait_for_drain, header});
}

/*
 * When every allocation is recorded, exact timestamps would be most of the capture's size and much
 * of the overhead. That mode uses the coarse clock, clamped so as not to precede any mapping.
 */
static int64_t read_allocation_time(void)
{
    if (stz_current_image.header->allocation_interval > 1)
        return stz_clock_read_ns(CLOCK_MONOTONIC);
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC_COARSE), min_time = last_mapping_time;
    return STZ_MAX(now, min_time);
}

static inline struct stz_event_origin build_origin(int64_t time)
{
    if (!stz_current_thread.tid)
        stz_current_thread.tid = gettid();
    return (struct stz_event_origin){stz_current_image.number, (uint32_t)stz_current_image.pid,
                                     (uint32_t)stz_current_thread.tid, time};
}

struct stz_event_origin stz_sender_get_origin(void)
{
    return build_origin(stz_clock_read_ns(CLOCK_MONOTONIC));
}

void stz_sender_send_cpu_time(enum stz_event_kind kind, struct stz_event_origin origin,
                              int64_t nanoseconds, struct stz_sample *sample)
{
    struct stz_record_event event = {kind, origin, .cpu = {sample, nanoseconds}};
    send_event(STZ_CHANNEL_CPU, &event);
}

void stz_sender_send_allocation(int64_t weight, struct stz_sample *sample)
{
    struct stz_record_event event = {STZ_EVENT_ALLOCATION, build_origin(read_allocation_time()),
                                     .allocation = {sample, weight}};
    send_allocation_event(&event);
}

void stz_sender_send_free(uint64_t serial)
{
    struct stz_record_event event = {
        .kind = STZ_EVENT_FREE,
        .origin = {.image_number = stz_current_image.number, .time = read_allocation_time()},
        .freed_serial = serial,
    };
    send_allocation_event(&event);
}

void stz_sender_send_mapping(const struct stz_event_mapping *mapping)
{
    struct stz_record_event event = {STZ_EVENT_MAPPING, stz_sender_get_origin(),
                                     .mapping = mapping};
    send_event(STZ_CHANNEL_METADATA, &event);
    /* Reread the clock: the recorder may raise the event's time to that of a concurrent mapping. */
    int64_t now = stz_clock_read_ns(CLOCK_MONOTONIC), old_time = last_mapping_time;
    while (old_time < now)
        if (atomic_compare_exchange_weak(&last_mapping_time, &old_time, now))
            break;
}

void stz_sender_send_thread_name(void)
{
    union stz_event_thread_name name = {0};
    if (STZ_SYSTEM_CALL(prctl, PR_GET_NAME, name.text, 0, 0) < 0 ||
        strcmp(name.text, stz_current_thread.sent_name.text) == 0)
        return;
    stz_current_thread.sent_name = name;
    struct stz_record_event event = {STZ_EVENT_THREAD_NAME, stz_sender_get_origin(),
                                     .thread_name = name};
    send_event(STZ_CHANNEL_METADATA, &event);
}

void stz_sender_report_gap(enum stz_gap_cause cause, int64_t nanoseconds)
{
    stz_current_image.header->gaps[cause].nanoseconds += nanoseconds;
    stz_current_image.header->gaps[cause].has_occurred = true;
}

/* Queues `fd` on a new connection, where it stays until the recorder accepts that. */
static void send_descriptor(int fd)
{
    const struct stz_shared_header *header = stz_current_image.header;
    long socket_fd =
        STZ_SYSTEM_CALL(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, 0);
    if (socket_fd < 0)
        return;
    struct stz_file_message message;
    stz_file_message_init(&message, fd);
    if (STZ_SYSTEM_CALL(connect, socket_fd, &header->file_socket_address,
                        header->file_socket_address_size, 0) == 0)
        STZ_SYSTEM_CALL(sendmsg, socket_fd, &message.header, MSG_NOSIGNAL, 0);
    STZ_SYSTEM_CALL(close, socket_fd, 0, 0, 0);
}

void stz_sender_send_file(const char *path)
{
    /* Closing an O_PATH descriptor does not release the program's record locks on the file. */
    long fd = STZ_SYSTEM_CALL(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC, 0);
    if (fd < 0)
        return;
    send_descriptor((int)fd);
    STZ_SYSTEM_CALL(close, fd, 0, 0, 0);
}
