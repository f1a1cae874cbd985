/*
 * The ring buffers into which the kernel writes perf records. Each CPU has one for samples and one
 * for task records, so that a burst of samples cannot displace a mapping or a context switch.
 * Inactive events on the recorder own the buffers, which therefore outlive any profiled thread.
 */
#ifndef STZ_TOOLS_RECORD_RING_BUFFERS_H
#define STZ_TOOLS_RECORD_RING_BUFFERS_H

#include "convert/perf_records/records.h"

struct stz_ring_buffer {
    int fd; /* readable when the buffer is filling up */
    int cpu;
    bool is_for_samples;
    struct perf_event_mmap_page *control; /* the start of the mapping */
    size_t mapping_size;                  /* in bytes */
};

/* A zeroed set is empty. */
struct stz_ring_buffers {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_ring_buffer) list;
    size_t sample_buffer_size;      /* of each, in bytes */
    stz_byte_vector wrapped_record; /* a copy of a record that crosses the end of a buffer */
};

/*
 * Maps the buffers of the empty `buffers` for all online CPUs. Each sample buffer has about
 * `preferred_size` bytes, or less if the limit on locked memory requires it. Fails if even small
 * buffers cannot be mapped. Call stz_ring_buffers_deinit even after a failure.
 */
STZ_MUST_USE struct stz_error *stz_ring_buffers_init(struct stz_ring_buffers *buffers,
                                                     uint64_t preferred_size);

/* Unmaps and closes `buffers`, which become empty. */
void stz_ring_buffers_deinit(struct stz_ring_buffers *buffers);

/* `record` is valid only during the call. */
typedef struct stz_error *stz_record_consumer(void *context, struct stz_perf_record *record);

/*
 * Passes each unread record of `buffers` to `consume_record` with `context`, buffer by buffer.
 * Fails if that does, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_ring_buffers_drain_records(struct stz_ring_buffers *buffers,
                                                              stz_record_consumer *consume_record,
                                                              void *context);

#endif
