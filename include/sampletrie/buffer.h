/*
 * Sample buffers pass samples to a writer from code that must not block or allocate, such as a
 * signal handler. A buffer occupies memory that the caller provides and contains no pointers, so
 * another process can map it and drain it.
 *
 * Any number of producers (threads and signal handlers) may add records to one buffer while one
 * drain consumes them. The stz_buffer_* functions link without zstd and protobuf-c. All of them
 * except stz_buffer_init are lock-free and async-signal-safe.
 */
#ifndef SAMPLETRIE_BUFFER_H
#define SAMPLETRIE_BUFFER_H

#include <sampletrie/writer.h>

/* ---- Producing records ---- */

struct stz_buffer;

/*
 * The size of a slot in bytes. A record (a sample or a free) occupies one or more consecutive
 * slots. It needs 24 bytes, plus 8 for each nonzero field, pc and stack word, plus 16 for each
 * value.
 */
#define STZ_SLOT_SIZE 128

enum stz_buffer_kind {
    STZ_BUFFER_RING,       /* when it is full, new records overwrite the oldest */
    STZ_BUFFER_ALLOCATION, /* never overwrites: a slot is reused only after it has been drained */
};

struct stz_buffer_options {
    size_t size;          /* sizeof(struct stz_buffer_options) */
    uint32_t kind;        /* stz_buffer_kind */
    uint32_t slots;       /* the capacity in slots; 65,536 by default */
    uint32_t max_depth;   /* 256 by default; deeper stacks are truncated and flagged as such */
    uint32_t class_count; /* allocation tracing can be enabled for class ids below this */
};

/* Returns the required size in bytes of a buffer with `options`, which may be NULL. */
STZ_API size_t stz_buffer_size(const struct stz_buffer_options *options);
/*
 * Initializes a buffer at the start of the `size` bytes at `memory`, and stores it in `*buffer`.
 * The memory must be zeroed and aligned to 8 bytes, preferably 64. The caller keeps ownership of
 * it, and the buffer needs no cleanup. Fails with STZ_ERROR_ARGUMENT if the memory is misaligned or
 * smaller than stz_buffer_size(options), or if the kind is invalid; and with STZ_ERROR_LIMIT if
 * `max_depth` exceeds STZ_MAX_STACK_DEPTH.
 */
STZ_FALLIBLE stz_buffer_init(void *memory, size_t size, const struct stz_buffer_options *options,
                             struct stz_buffer **buffer);

/* A backpressure callback, which a producer calls while an allocation buffer is full. */
struct stz_waiter {
    /* Pauses, then returns true to retry or false to drop the record. */
    bool (*wait)(void *context);
    void *context; /* passed to the callback */
};

/*
 * Copies `sample` into `buffer` and returns true. Returns false and counts the sample as lost if it
 * is larger than the entire buffer, if it has more stack words or values than limits.h allows, or
 * if an allocation buffer is full and `waiter` is NULL or returns false.
 */
STZ_API bool stz_buffer_add_sample(struct stz_buffer *buffer, const struct stz_sample *sample,
                                   const struct stz_waiter *waiter);
/* Like stz_buffer_add_sample, for the free `record`. */
STZ_API bool stz_buffer_add_free(struct stz_buffer *buffer, const struct stz_free *record,
                                 const struct stz_waiter *waiter);
/* Counts one lost sample in `buffer`, for example because its stack could not be walked. */
STZ_API void stz_buffer_ignore_sample(struct stz_buffer *buffer);

/*
 * Enables or disables allocation tracing for `class_id` in `buffer`; it is initially disabled.
 * Returns false if `class_id` is not below the buffer's `class_count`.
 */
STZ_API bool stz_buffer_trace_class(struct stz_buffer *buffer, uint64_t class_id, bool is_traced);
/* Returns whether `class_id` is traced in `buffer`. Allocators call it before walking the stack. */
STZ_API bool stz_buffer_traces_class(const struct stz_buffer *buffer, uint64_t class_id);

/* ---- Walking stacks, on x86-64 and arm64; async-signal-safe ---- */

/* The bounds of a frame pointer walk, and the caller's arrays that receive its results. */
struct stz_stack_walk {
    uint64_t low, high; /* the address range of the thread's stack; nothing outside it is read */
    uint64_t *pcs;      /* has `max_depth` elements */
    size_t max_depth;
    uint64_t *stack_words; /* has `stack_word_count` elements */
    size_t stack_word_count;
};

/*
 * Sets the pcs, stack words, pc marker and link register of `sample` from `signal_context`, the
 * third argument of an SA_SIGINFO handler. `sample` then points into the arrays of `walk`. Sets
 * STZ_SAMPLE_TRUNCATED if the stack is deeper than `walk->max_depth`, or if the stack pointer is
 * outside the bounds.
 */
STZ_API void stz_sample_from_signal(const void *signal_context, const struct stz_stack_walk *walk,
                                    struct stz_sample *sample);
/*
 * Sets the pcs of `sample` to the return addresses from the frame pointer `frame` upwards, such as
 * an allocator's __builtin_frame_address(0). `walk` is used as in stz_sample_from_signal.
 */
STZ_API void stz_sample_from_frame(const void *frame, const struct stz_stack_walk *walk,
                                   struct stz_sample *sample);

/* ---- Draining ---- */

/* The consumer of a buffer: validates its records and adds them to a writer. */
struct stz_drain;

struct stz_drain_options {
    size_t size;    /* sizeof(struct stz_drain_options) */
    stz_id source;  /* the source of the notes that count lost records */
    stz_id process; /* if not 0, replaces the process of every record */
    /* The timeout after which an unfinished record is counted as lost; 1,000 ms by default. */
    uint32_t patience_ms;
    /*
     * If not NULL, called instead of stz_writer_add_sample and stz_writer_add_free, to modify or
     * redirect records. STZ_ERROR_ARGUMENT and STZ_ERROR_LIMIT count the record as lost; any other
     * error stops the drain.
     */
    struct stz_error *(*add_sample)(void *context, struct stz_sample *sample);
    struct stz_error *(*add_free)(void *context, struct stz_free *record);
    /*
     * If not NULL, called at an unfinished record to check for an active producer. Returning false
     * asserts that every producer that was adding a record before the call has finished or died,
     * and the drain then skips the timeout.
     */
    bool (*is_anyone_adding)(void *context);
    void *context; /* passed to the callbacks */
    struct stz_allocator allocator;
};

/* After stz_drain_finish, written plus lost equals the number that producers tried to add. */
struct stz_drain_counts {
    uint64_t samples, frees; /* written */
    uint64_t lost_samples, lost_frees;
    uint64_t rejected_records; /* the lost records that the writer or a callback rejected */
    /* The error message for the first of them, or NULL. The capture has it as a warning. */
    const char *rejection_reason;
};

/*
 * Stores in `*drain` a new drain for the buffer in the `size` bytes at `memory`, positioned at its
 * oldest record. `memory` and `writer` must outlive the drain. `options` may be NULL. Fails with
 * STZ_ERROR_MALFORMED if the memory does not contain a buffer.
 *
 * The memory is not trusted. A record that is torn, overwritten or rejected by the writer is
 * counted as lost, and the count is added to the capture as a note.
 */
STZ_FALLIBLE stz_drain_create(void *memory, size_t size, struct stz_writer *writer,
                              const struct stz_drain_options *options, struct stz_drain **drain);
/* Frees `drain` without draining. The buffer and the writer are not affected. */
STZ_API void stz_drain_destroy(struct stz_drain *drain);
STZ_DEFINE_AUTO(stz_drain)

/*
 * Writes the complete records of the buffer of `drain`, in the order in which they were started. It
 * never blocks: at an unfinished record that has not timed out, it returns. Fails, without
 * consuming the record, if the writer fails, has failed or is finished, or with STZ_ERROR_MALFORMED
 * if the buffer's header is corrupt.
 */
STZ_FALLIBLE stz_drain_run(struct stz_drain *drain);
/* Like stz_drain_run, for when all producers have stopped or died: unfinished records are lost. */
STZ_FALLIBLE stz_drain_finish(struct stz_drain *drain);
/* Returns the counters of `drain`, which each run updates. Valid until it is destroyed. */
STZ_API const struct stz_drain_counts *stz_drain_counts(const struct stz_drain *drain);

/*
 * Writes the current records of the buffer at `memory` to `writer` without modifying the buffer, as
 * for a flight recorder. The parameters and errors are those of stz_drain_create and
 * stz_drain_finish.
 */
STZ_FALLIBLE stz_drain_dump(const void *memory, size_t size, struct stz_writer *writer,
                            const struct stz_drain_options *options);

#endif
