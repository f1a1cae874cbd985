/*
 * Decodes the optional fields that an event's sample_type selects. They make up the body of a
 * sample, and the sample_id trailer of the kernel's other records.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_FIELDS_H
#define STZ_CONVERT_PERF_RECORDS_FIELDS_H

#include "convert/perf_records/header.h"

/* The fields that are needed to order a record. */
struct stz_perf_sort_key {
    uint32_t event_index; /* STZ_NO_INDEX for a malformed record, or a sample of an unknown event */
    bool has_time;
    bool skips_ordering; /* neither its event nor the first, which tracks mappings, has times */
    int64_t time;        /* in nanoseconds */
};

/* Returns the sort key of `record`, which must be a kernel record of one of `header`'s events. */
struct stz_perf_sort_key stz_perf_record_get_sort_key(const struct stz_perf_header *header,
                                                      const struct stz_perf_record *record);

struct stz_perf_thread_id {
    uint32_t pid, tid;
};

/* Returns whether `id` is a real thread: neither the idle task nor one whose ids are released. */
static inline bool stz_perf_thread_id_is_valid(struct stz_perf_thread_id id)
{
    return id.tid && id.tid != UINT32_MAX && id.pid != UINT32_MAX;
}

/*
 * Returns the thread that was running when the event `attr` wrote `record`, which must not be a
 * sample. Returns zeros if the record does not say.
 */
struct stz_perf_thread_id stz_perf_record_get_thread_id(const struct perf_event_attr *attr,
                                                        const struct stz_perf_record *record);

/* Returns the thread that the FORK, EXIT or COMM `record` is about; a tid of 0 if it is too short.
 */
struct stz_perf_thread_id stz_perf_record_get_subject_thread(const struct stz_perf_record *record);

/* A decoded PERF_RECORD_SAMPLE. The cursors borrow the record. */
struct stz_perf_sample {
    const struct perf_event_attr *attr;
    uint16_t cpu_mode;           /* see stz_perf_record_get_cpu_mode */
    bool has_joined_chain;       /* the user part of `chain` is from a deferred record */
    uint32_t pid, tid;           /* STZ_PERF_KERNEL_PID if not recorded */
    uint32_t cpu;                /* 0 if not recorded */
    uint64_t ip;                 /* 0 if not recorded */
    uint64_t period;             /* if not recorded, the event's fixed period, or else 1 */
    struct stz_cursor counters;  /* the group's values and ids; unset if `counter_size` is 0 */
    size_t counter_size;         /* bytes per counter; 0 unless a group was read with its ids */
    struct stz_cursor chain;     /* addresses and PERF_CONTEXT_* markers; may be empty */
    struct stz_cursor branches;  /* array of struct perf_branch_entry; may be empty */
    uint64_t register_abi;       /* PERF_SAMPLE_REGS_ABI_*; 0 if there are no user registers */
    struct stz_cursor registers; /* a word per bit of sample_regs_user; unset without an ABI */
    struct stz_cursor stack;     /* copy of the user stack; may be empty */
};

/*
 * Decodes the sample `record` of the event `event_index` of `header` into `sample`. Leaves the
 * record's body overrun if it is malformed.
 */
void stz_perf_record_decode_sample(const struct stz_perf_header *header, uint32_t event_index,
                                   struct stz_perf_record *record, struct stz_perf_sample *sample);

#endif
