/*
 * Matches the native allocations of a process with their frees. Events identify a block only by its
 * address, which is reused, and are not in time order.
 */
#ifndef STZ_CONVERT_JFR_NATIVE_HEAP_H
#define STZ_CONVERT_JFR_NATIVE_HEAP_H

#include "util/vector.h"

#include <sampletrie/writer.h>

struct stz_jfr_heap_event {
    uint64_t address;
    int64_t time;
    uint64_t serial; /* 1 + its index among the events; an allocation's `allocation_serial` */
    bool is_free;
};

/* A zeroed one is empty. */
struct stz_jfr_native_heap {
    struct stz_pool pool;
    STZ_VECTOR(struct stz_jfr_heap_event) events;
};

/* Frees the memory of `heap`. */
void stz_jfr_native_heap_deinit(struct stz_jfr_native_heap *heap);

/*
 * Adds to `heap` the allocation or free of `address` at `time`, and stores its serial number in
 * `*serial`. Fails when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_jfr_native_heap_add_event(struct stz_jfr_native_heap *heap,
                                                             uint64_t address, int64_t time,
                                                             bool is_free, uint64_t *serial);

/*
 * Writes a free of `process` to `writer` for each allocation of `heap` that was freed, and empties
 * `heap`. Fails with the writer's error.
 */
STZ_MUST_USE struct stz_error *stz_jfr_native_heap_write_frees(struct stz_jfr_native_heap *heap,
                                                               struct stz_writer *writer,
                                                               stz_id process);

#endif
