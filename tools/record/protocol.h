/*
 * The protocol between the recorder and its target processes: the layout of their shared memory,
 * and the events that the targets send through it.
 *
 * The memory starts with a stz_shared_header, followed by one sample buffer per channel. A target
 * maps it once and keeps no file descriptor; forked children inherit the mapping.
 *
 * A process image is a process from one fork or exec to its next exec or its exit. Each image has
 * its own address space, so each becomes a separate process in the capture.
 *
 * A sample buffer carries only samples and frees, so events are encoded in their fields. No other
 * file knows that encoding. Everything here but the decoders is async-signal-safe.
 */
#ifndef STZ_TOOLS_RECORD_PROTOCOL_H
#define STZ_TOOLS_RECORD_PROTOCOL_H

#include "util/clock.h"
#include "util/error.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sampletrie/buffer.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

/* The environment variable that contains the path of the shared memory, "/proc/PID/fd/FD". */
#define STZ_SESSION_VARIABLE "SAMPLETRIE_SESSION"
/* The name of the memfd, which a target checks before it opens that path. */
#define STZ_SHARED_MEMORY_NAME "sampletrie-session-1"
/* Without this in ASAN_OPTIONS, AddressSanitizer aborts when a library is preloaded before it. */
#define STZ_ASAN_OPTION "verify_asan_link_order=0"

/* ---- Shared memory ---- */

enum {
    STZ_MAX_RECORDED_DEPTH = 2048, /* frames in one stack */
    /* Threads are assigned to the allocation channels round-robin, to reduce contention. */
    STZ_ALLOCATION_CHANNEL_COUNT = 4,
    STZ_PRODUCER_SLOT_COUNT = 1024,
};

enum stz_channel {
    STZ_CHANNEL_METADATA,         /* mappings and thread names */
    STZ_CHANNEL_CPU,              /* CPU time */
    STZ_CHANNEL_FIRST_ALLOCATION, /* allocations and frees, here and in all later channels */
    STZ_CHANNEL_COUNT = STZ_CHANNEL_FIRST_ALLOCATION + STZ_ALLOCATION_CHANNEL_COUNT
};

/*
 * The state of one thread that sends allocation events. An unfinished record blocks its buffer. The
 * slots tell the recorder whether a live thread can still finish the record, or whether its thread
 * died and the record can be skipped without waiting for a timeout.
 */
struct stz_producer_slot {
    _Alignas(64) pthread_mutex_t liveness_lock; /* robust; the thread holds it until it dies */
    atomic_bool is_writing;                     /* the thread is in the middle of a record */
};

/* Why a target could not be sampled. */
enum stz_gap_cause {
    STZ_GAP_SIGNAL_UNDELIVERED, /* the tick signal was blocked or taken over by a raw system call */
    STZ_GAP_NO_TIMER,           /* a thread's timer or signal stack could not be created */
    STZ_GAP_UNKNOWN_THREAD,     /* a thread was not created through the hooks */
    /* With these, sampling stops for good, so the target cannot report how much time is missing. */
    STZ_GAP_SECCOMP,        /* the process forbids system calls that sampling makes */
    STZ_GAP_THREAD_POINTER, /* a thread replaced glibc's thread-local storage */
    STZ_GAP_CAUSE_COUNT
};

struct stz_gap_report {
    _Atomic int64_t nanoseconds; /* of CPU time that was sent as unsampled for this cause */
    atomic_bool has_occurred;
};

struct stz_shared_header {
    int64_t period_ns;            /* a thread's CPU time between two ticks; 0 samples no CPU time */
    uint64_t allocation_interval; /* mean bytes between sampled allocations */
    bool use_frame_pointers;      /* unwind by frame pointers instead of call frame information */
    /* Only this library may attach. With nested recorders, a process has several preloaded. */
    char library_path[PATH_MAX];
    uint64_t buffer_offsets[STZ_CHANNEL_COUNT]; /* in bytes, from the start of this header */
    _Atomic uint32_t image_count;               /* each new image increments it to get its number */
    _Atomic uint32_t producer_count;            /* threads that have sent an allocation event */
    pthread_mutex_t recorder_lock;              /* robust; held while the recorder drains */
    atomic_bool has_untracked_producers;        /* some thread found no free producer slot */
    struct stz_gap_report gaps[STZ_GAP_CAUSE_COUNT];
    /* The socket to which targets pass the files that they load; its size is 0 if there is none. */
    struct sockaddr_un file_socket_address;
    socklen_t file_socket_address_size;
    struct stz_producer_slot producer_slots[STZ_PRODUCER_SLOT_COUNT];
};

/*
 * Returns whether a live thread holds the robust `mutex`. This reads the futex word, whose owner
 * the kernel clears on death, because pthread_mutex_trylock is not async-signal-safe.
 */
static inline bool stz_robust_mutex_has_owner(const pthread_mutex_t *mutex)
{
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK;
}

/* Returns whether the recorder that created `header` is alive and still drains the buffers. */
static inline bool stz_shared_header_is_recording(const struct stz_shared_header *header)
{
    return stz_robust_mutex_has_owner(&header->recorder_lock);
}

/* Returns the buffer of `channel`, which is in the same mapping as `header`. */
static inline struct stz_buffer *stz_shared_header_get_buffer(struct stz_shared_header *header,
                                                              enum stz_channel channel)
{
    return (void *)((char *)header + header->buffer_offsets[channel]);
}

/* ---- Passing files ---- */

/* The only message on a connection to the file socket: one byte with one file descriptor. */
struct stz_file_message {
    struct msghdr header; /* points to the other members */
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

/* Initializes `message`, which must not move afterwards, to send `fd` or to be overwritten. */
static inline void stz_file_message_init(struct stz_file_message *message, int fd)
{
    *message = (struct stz_file_message){
        .header = {.msg_iov = &message->data,
                   .msg_iovlen = 1,
                   .msg_control = message->control,
                   .msg_controllen = CMSG_LEN(sizeof fd)},
        .data = {&message->byte, sizeof message->byte},
    };
    struct cmsghdr control = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(message->control, &control, sizeof control);
    memcpy(message->control + CMSG_LEN(0), &fd, sizeof fd);
}

/* ---- Events ---- */

/* Each comment starts with the member of stz_record_event that the kind uses. */
enum stz_event_kind {
    STZ_EVENT_TICK,        /* `cpu`: a timer tick, with the CPU time since the previous one */
    STZ_EVENT_UNSAMPLED,   /* `cpu`: CPU time that no tick represents, without a stack */
    STZ_EVENT_STARTUP,     /* `cpu`: the main thread's clock, with earlier images; no stack */
    STZ_EVENT_ALLOCATION,  /* `allocation` */
    STZ_EVENT_MAPPING,     /* `mapping` */
    STZ_EVENT_THREAD_NAME, /* `thread_name` */
    STZ_EVENT_FREE,        /* `freed_serial` */
};

/* Where and when an event occurred. */
struct stz_event_origin {
    uint32_t image_number; /* from 1 */
    uint32_t pid, tid;     /* both 0 in a free; `tid` is 0 in the time of unknown threads */
    int64_t time;          /* nanoseconds on CLOCK_MONOTONIC */
};

/* One executable segment of a loaded module. */
struct stz_event_mapping {
    uint64_t address, size;
    uint64_t file_offset;   /* of `address` */
    uint64_t build_id_size; /* in bytes; 0 if the module has no build id */
    /* Without a build id, these identify the file; otherwise, or if it is not found, they are 0. */
    uint64_t device, inode;
    int64_t modification_time; /* Unix time in nanoseconds */
    uint8_t build_id[64];
    char path[PATH_MAX]; /* must be last: it is sent only up to the word that contains its NUL */
};

union stz_event_thread_name {
    char text[16]; /* NUL-terminated; the size is the kernel's TASK_COMM_LEN */
    uint64_t words[2];
};

/* An event borrows everything that it points to. */
struct stz_record_event {
    enum stz_event_kind kind;
    struct stz_event_origin origin;
    union {
        struct {
            struct stz_sample *sample; /* the stack and its flags */
            int64_t nanoseconds;
        } cpu;
        struct {
            struct stz_sample *sample; /* the stack, its flags and the allocation_* fields */
            int64_t weight;            /* the number of allocations that this one represents */
        } allocation;
        const struct stz_event_mapping *mapping;
        union stz_event_thread_name thread_name;
        uint64_t freed_serial; /* the allocation_serial of the freed allocation */
    };
};

/* Returns whether the event with this `origin` occurred on the main thread of its process. */
static inline bool stz_event_origin_is_main_thread(const struct stz_event_origin *origin)
{
    return origin->tid == origin->pid;
}

/*
 * ---- Encoding ----
 *
 * A target does not know the ids that the writer assigns, so a sample's fields are reused:
 *
 *   context.process   origin.image_number (also in a stz_free)
 *   context.isolate   origin.pid
 *   context.thread    origin.tid
 *   context.task      kind
 *   values[0].amount  cpu.nanoseconds or allocation.weight; metadata events have no values
 *   pcs               the stack, or the bytes of `mapping` or `thread_name`
 */

/* For stz_event_encode: sets the kind and origin of `event` in `sample`, and appends `sample`. */
static inline void stz_event_append_sample(const struct stz_record_event *event,
                                           struct stz_sample *sample, struct stz_buffer *buffer,
                                           const struct stz_waiter *waiter)
{
    sample->context.process = event->origin.image_number;
    sample->context.isolate = event->origin.pid;
    sample->context.thread = event->origin.tid;
    sample->context.task = event->kind;
    sample->time = event->origin.time;
    stz_buffer_add_sample(buffer, sample, waiter);
}

/*
 * Appends `event` to `buffer`. `waiter` runs while the buffer is full; if it gives up, the buffer
 * counts the event as lost. To avoid a copy, the event's sample is encoded in place: its time,
 * values and context (except the flags) are overwritten.
 */
static inline __attribute__((always_inline)) void
stz_event_encode(const struct stz_record_event *event, struct stz_buffer *buffer,
                 const struct stz_waiter *waiter)
{
    if (event->kind == STZ_EVENT_FREE) {
        struct stz_free record = {event->origin.image_number, event->origin.time,
                                  event->freed_serial};
        stz_buffer_add_free(buffer, &record, waiter);
    } else if (event->kind == STZ_EVENT_MAPPING) {
        size_t nul_offset = offsetof(struct stz_event_mapping, path) + strlen(event->mapping->path);
        struct stz_sample sample = {.pcs = &event->mapping->address,
                                    .depth = nul_offset / sizeof(uint64_t) + 1};
        stz_event_append_sample(event, &sample, buffer, waiter);
    } else if (event->kind == STZ_EVENT_THREAD_NAME) {
        struct stz_sample sample = {.pcs = event->thread_name.words,
                                    .depth = STZ_COUNT_OF(event->thread_name.words)};
        stz_event_append_sample(event, &sample, buffer, waiter);
    } else {
        bool is_allocation = event->kind == STZ_EVENT_ALLOCATION;
        struct stz_sample *sample = is_allocation ? event->allocation.sample : event->cpu.sample;
        struct stz_value value = {.amount = is_allocation ? event->allocation.weight
                                                          : event->cpu.nanoseconds};
        sample->values = &value;
        sample->value_count = 1;
        stz_event_append_sample(event, sample, buffer, waiter);
    }
}

/* For the decoders: returns the origin that is encoded in `sample`. */
static inline struct stz_event_origin stz_event_decode_origin(const struct stz_sample *sample)
{
    return (struct stz_event_origin){sample->context.process, (uint32_t)sample->context.isolate,
                                     (uint32_t)sample->context.thread, sample->time};
}

/*
 * Decodes `sample`, from the CPU channel or an allocation channel, into `*event`, which then points
 * to `sample`. Clears the reused fields, so `sample` needs only a process and values to be written.
 * Fails with STZ_ERROR_ARGUMENT if the kind or the weight is invalid. In a valid event, the weight
 * times the allocation size fits in an int64_t.
 */
static inline STZ_MUST_USE struct stz_error *stz_event_decode_sample(struct stz_sample *sample,
                                                                     struct stz_record_event *event)
{
    uint64_t kind = sample->context.task;
    int64_t weight = sample->value_count == 1 ? sample->values->amount : -1, byte_count;
    if (kind > STZ_EVENT_ALLOCATION || weight < 0 || weight > STZ_MAX_TIME ||
        __builtin_mul_overflow(weight, sample->allocation_size, &byte_count))
        return stz_error_create(STZ_ERROR_ARGUMENT,
                                "invalid event of kind %" PRIu64 ", weight %" PRId64
                                " and size %" PRIu64 ": expected a CPU or allocation event with "
                                "a non-negative weight that does not overflow",
                                kind, weight, sample->allocation_size);
    event->kind = (enum stz_event_kind)kind;
    event->origin = stz_event_decode_origin(sample);
    if (kind == STZ_EVENT_ALLOCATION) {
        event->allocation.sample = sample;
        event->allocation.weight = weight;
    } else {
        event->cpu.sample = sample;
        event->cpu.nanoseconds = weight;
    }
    sample->context.process = 0;
    sample->context.isolate = sample->context.task = 0;
    sample->value_count = 0;
    return NULL;
}

/*
 * Decodes `sample`, from the metadata channel, into `*event`. A mapping is stored in
 * `*mapping_buffer`. Strings are NUL-terminated and the build id is in bounds for any input.
 */
static inline void stz_event_decode_metadata(const struct stz_sample *sample,
                                             struct stz_event_mapping *mapping_buffer,
                                             struct stz_record_event *event)
{
    size_t size = sample->depth * sizeof *sample->pcs;
    event->origin = stz_event_decode_origin(sample);
    if (sample->context.task == STZ_EVENT_MAPPING) {
        *mapping_buffer = (struct stz_event_mapping){0};
        memcpy(mapping_buffer, sample->pcs, STZ_MIN(size, sizeof *mapping_buffer - 1));
        mapping_buffer->build_id_size =
            STZ_MIN(mapping_buffer->build_id_size, sizeof mapping_buffer->build_id);
        event->kind = STZ_EVENT_MAPPING;
        event->mapping = mapping_buffer;
    } else {
        event->kind = STZ_EVENT_THREAD_NAME;
        event->thread_name = (union stz_event_thread_name){0};
        memcpy(event->thread_name.text, sample->pcs, STZ_MIN(size, sizeof event->thread_name - 1));
    }
}

/* Decodes `record`, from an allocation channel, into `*event`. */
static inline void stz_event_decode_free(const struct stz_free *record,
                                         struct stz_record_event *event)
{
    event->kind = STZ_EVENT_FREE;
    event->origin =
        (struct stz_event_origin){.image_number = record->process, .time = record->time};
    event->freed_serial = record->serial;
}

#endif
