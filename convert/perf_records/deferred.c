/* Keeps samples until their user stack arrives. See deferred.h. */
#include "convert/perf_records/deferred.h"

enum { WORD_SIZE = sizeof(uint64_t) };

struct stz_perf_pending_sample {
    struct stz_sample sample;
    uint32_t event_index;
    uint16_t misc, body_size; /* of its record */
};

void stz_perf_deferred_deinit(struct stz_perf_deferred *deferred)
{
    stz_pool_deinit(&deferred->pool);
}

static size_t count_words(size_t size)
{
    return (size + WORD_SIZE - 1) / WORD_SIZE;
}

/* Replaces the marker and the cookie at the end of the chain of `perf_sample` with `user_chain`. */
static struct stz_error *join_chain(struct stz_perf_deferred *deferred,
                                    struct stz_perf_sample *perf_sample,
                                    struct stz_cursor user_chain)
{
    stz_u64_vector *chain = &deferred->joined_chain;
    size_t marker_index = perf_sample->chain.size / WORD_SIZE - 2;
    STZ_TRY(STZ_RESIZE(&deferred->pool, chain, marker_index + 1 + user_chain.size / WORD_SIZE));
    memcpy(chain->items, perf_sample->chain.bytes, marker_index * WORD_SIZE);
    chain->items[marker_index] = PERF_CONTEXT_USER;
    memcpy(chain->items + marker_index + 1, user_chain.bytes, user_chain.size);
    perf_sample->chain = stz_cursor_from_bytes(chain->items, chain->count * WORD_SIZE, 0);
    perf_sample->has_joined_chain = true;
    return NULL;
}

/* Consumes the pending samples of `thread`. `user_chain` is empty if it is missing. */
static struct stz_error *consume_samples(struct stz_perf_deferred *deferred,
                                         struct stz_perf_pending_thread *thread,
                                         struct stz_cursor user_chain)
{
    size_t word_index = 0, value_index = 0;
    STZ_EACH (pending, &thread->samples) {
        struct stz_perf_record record = {
            PERF_RECORD_SAMPLE, pending->misc,
            stz_cursor_from_bytes(thread->record_words.items + word_index, pending->body_size, 0)};
        word_index += count_words(pending->body_size);
        struct stz_perf_sample perf_sample;
        stz_perf_record_decode_sample(deferred->header, pending->event_index, &record,
                                      &perf_sample);
        /* In pipe mode, a later record can rename the event, which can change its decoding. */
        uint64_t cookie;
        if (user_chain.size && stz_perf_sample_get_cookie(&perf_sample, &cookie))
            STZ_TRY(join_chain(deferred, &perf_sample, user_chain));
        if (pending->sample.value_count)
            pending->sample.values = thread->values.items + value_index;
        value_index += pending->sample.value_count;
        STZ_TRY(deferred->consume_sample(deferred->context, &perf_sample, &pending->sample));
    }
    thread->samples.count = thread->values.count = thread->record_words.count = 0;
    return NULL;
}

struct stz_error *stz_perf_deferred_add_sample(struct stz_perf_deferred *deferred,
                                               const struct stz_perf_record *record,
                                               uint32_t event_index, uint64_t cookie,
                                               const struct stz_sample *sample)
{
    struct stz_pool *pool = &deferred->pool;
    uint32_t tid = (uint32_t)sample->context.thread, tid_index;
    STZ_TRY(STZ_EXTEND(pool, &deferred->threads, deferred->tids.count + 1));
    STZ_TRY(STZ_INTERN(pool, &deferred->tids, &tid, &tid_index));
    struct stz_perf_pending_thread *thread = &deferred->threads.items[tid_index];
    if (thread->cookie != cookie)
        STZ_TRY(consume_samples(deferred, thread, (struct stz_cursor){0}));
    thread->cookie = cookie;

    size_t word_index = thread->record_words.count;
    STZ_TRY(STZ_RESIZE(pool, &thread->record_words, word_index + count_words(record->body.size)));
    memcpy(thread->record_words.items + word_index, record->body.bytes, record->body.size);
    STZ_TRY(STZ_APPEND(pool, &thread->values, sample->values, sample->value_count));
    return STZ_PUSH(pool, &thread->samples,
                    {*sample, event_index, record->misc, (uint16_t)record->body.size});
}

struct stz_error *stz_perf_deferred_handle_record(struct stz_perf_deferred *deferred,
                                                  struct stz_perf_record *record,
                                                  uint32_t event_index)
{
    struct stz_cursor *body = &record->body;
    uint64_t cookie = stz_cursor_read_u64(body), word_count = stz_cursor_read_u64(body);
    struct stz_cursor user_chain =
        stz_cursor_read_slice(body, STZ_MIN(word_count, UINT16_MAX) * WORD_SIZE);
    uint32_t tid = STZ_PERF_KERNEL_PID;
    const struct perf_event_attr *attr = &deferred->header->events.items[event_index];
    if (attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TID) {
        stz_cursor_read_u32(body); /* pid */
        tid = stz_cursor_read_u32(body);
    }
    uint32_t tid_index = STZ_FIND(&deferred->tids, &tid);
    if (body->overrun || tid_index == STZ_NO_INDEX)
        return NULL;
    struct stz_perf_pending_thread *thread = &deferred->threads.items[tid_index];
    return thread->cookie == cookie ? consume_samples(deferred, thread, user_chain) : NULL;
}

struct stz_error *stz_perf_deferred_flush_samples(struct stz_perf_deferred *deferred)
{
    STZ_EACH (thread, &deferred->threads)
        STZ_TRY(consume_samples(deferred, thread, (struct stz_cursor){0}));
    return NULL;
}
