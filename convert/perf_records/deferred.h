/*
 * Joins deferred call chains to their samples. With `--call-graph fp,defer`, a sample's chain ends
 * in a marker and a cookie. The kernel walks the user stack once, when the thread returns to user
 * space, and writes it in a CALLCHAIN_DEFERRED record with the same cookie. So a thread has at most
 * one unresolved cookie, and its samples are pending until that record arrives.
 */
#ifndef STZ_CONVERT_PERF_RECORDS_DEFERRED_H
#define STZ_CONVERT_PERF_RECORDS_DEFERRED_H

#include "convert/perf_records/fields.h"

#include <sampletrie/writer.h>

/* Builds the stack of `sample` from `perf_sample`, and writes it. */
typedef struct stz_error *stz_perf_sample_consumer(void *context,
                                                   const struct stz_perf_sample *perf_sample,
                                                   struct stz_sample *sample);

struct stz_perf_pending_sample;

struct stz_perf_pending_thread {
    uint64_t cookie;
    STZ_VECTOR(struct stz_perf_pending_sample) samples;
    STZ_VECTOR(struct stz_value) values; /* of all `samples`, in order */
    stz_u64_vector record_words;         /* their record bodies, each padded to a word */
};

/* Set the first three fields, and zero the others. */
struct stz_perf_deferred {
    const struct stz_perf_header *header;
    stz_perf_sample_consumer *consume_sample;
    void *context; /* of `consume_sample` */

    struct stz_pool pool;
    struct stz_map tids;
    STZ_VECTOR(struct stz_perf_pending_thread) threads; /* parallel to `tids` */
    stz_u64_vector joined_chain;
};

/* Frees the memory of `deferred`, and discards its pending samples. */
void stz_perf_deferred_deinit(struct stz_perf_deferred *deferred);

/* Returns whether the chain of `perf_sample` ends in a cookie, and if so stores it in `*cookie`. */
static inline bool stz_perf_sample_get_cookie(const struct stz_perf_sample *perf_sample,
                                              uint64_t *cookie)
{
    uint64_t last_words[2];
    if (perf_sample->chain.size < sizeof last_words)
        return false;
    memcpy(last_words, perf_sample->chain.bytes + perf_sample->chain.size - sizeof last_words,
           sizeof last_words);
    *cookie = last_words[1];
    return last_words[0] == STZ_PERF_CONTEXT_USER_DEFERRED;
}

/*
 * Keeps a copy of `sample`, which lacks only its stack, and of its `record`, until the user stack
 * for `cookie` arrives. Pending samples of its thread with another cookie are consumed without a
 * user stack. This and the next two functions fail if the consumer does, or when out of memory.
 */
STZ_MUST_USE struct stz_error *stz_perf_deferred_add_sample(struct stz_perf_deferred *deferred,
                                                            const struct stz_perf_record *record,
                                                            uint32_t event_index, uint64_t cookie,
                                                            const struct stz_sample *sample);

/*
 * Consumes the samples that the CALLCHAIN_DEFERRED `record` of the event `event_index` completes.
 * Leaves the body of a malformed record overrun.
 */
STZ_MUST_USE struct stz_error *stz_perf_deferred_handle_record(struct stz_perf_deferred *deferred,
                                                               struct stz_perf_record *record,
                                                               uint32_t event_index);

/* Consumes all samples that are still pending, without a user stack. */
STZ_MUST_USE struct stz_error *stz_perf_deferred_flush_samples(struct stz_perf_deferred *deferred);

#endif
